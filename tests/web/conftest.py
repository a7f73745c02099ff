import pytest

from tests.rigs.sandbox import Sandbox
from tests.web.serving import Server, visiting


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Shared by a file's tests, each of which writes plans of its own."""
    with Sandbox(tmp_path_factory.mktemp("served")) as box:
        box.env["DIRECTOR_SSH"] = "false"
        server = Server(box)
        yield server
        server.stop()


@pytest.fixture(scope="module")
def visitor(server):
    with visiting(server) as visitor:
        yield visitor
