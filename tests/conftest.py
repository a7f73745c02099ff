import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.rigs.sandbox import Sandbox

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--real", action="store_true", help="also run the tests against real servers")


def pytest_configure():
    # Under `&` or nohup these are ignored, which the commands would inherit. A handler is not inherited.
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--real"):
        left_out = {item for item in items if any(map(item.get_closest_marker, ("real", "slow")))}
        config.hook.pytest_deselected(items=list(left_out))
        items[:] = [item for item in items if item not in left_out]


@pytest.fixture
def box(tmp_path):
    """A throwaway HOME and working folder in which to run the installed commands."""
    with Sandbox(tmp_path) as sandbox:
        if bash := os.environ.get("DIRECTOR_TEST_BASH"):
            (tmp_path / "chosen-bash").mkdir()
            (tmp_path / "chosen-bash" / "bash").symlink_to(Path(bash).absolute())
            sandbox.env["PATH"] = sandbox.env["PATH"].replace(":", f":{tmp_path / 'chosen-bash'}:", 1)
        yield sandbox


@pytest.fixture
def quiet(box):
    """Fails the test at any warning that it doesn't expect."""
    box.quiet = True
