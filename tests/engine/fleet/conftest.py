import pytest

from tests.rigs.sshd import Fleet


@pytest.fixture(scope="session")
def servers():
    with Fleet(4) as fleet:
        yield fleet


@pytest.fixture
def no_ssh(box):
    """For made-up hosts, whose steps have only `local` blocks."""
    box.env.setdefault("DIRECTOR_SSH", "false")


@pytest.fixture
def fleet(servers, box):
    servers.reset()
    box.env["DIRECTOR_SSH"] = servers.ssh
    return servers
