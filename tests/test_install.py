import sys
from zipfile import ZipFile

import pytest

from tests.rigs.cache import sh
from tests.rigs.sandbox import BIN, ROOT, free_port

pytestmark = pytest.mark.real


@pytest.mark.parametrize(
    "platform", ["x86_64-apple-darwin", "aarch64-apple-darwin", "aarch64-manylinux_2_28"]
)
def test_every_locked_library_has_a_wheel(platform):
    target = ["--python-platform", platform, "--python-version", "3.11", "--only-binary", ":all:"]
    wanted = ["--all-extras", "--constraint", "requirements.lock", "pyproject.toml"]
    assert "cryptography==" in sh(BIN / "uv", "pip", "compile", "--native-tls", *target, *wanted, cwd=ROOT)


def test_a_built_wheel_works_outside_the_checkout(box):
    sh(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", box.root / "dist", ROOT)
    sh(sys.executable, "-m", "venv", "--without-pip", box.root / "venv")
    commands = box.root / "venv" / "bin"
    (wheel,) = (box.root / "dist").iterdir()
    install = ["install", "-q", "--no-compile", "-c", ROOT / "requirements.lock", wheel]
    sh(sys.executable, "-m", "pip", "--python", commands / "python", *install)

    # As pipx installs it: only `director` is on PATH, through a symlink.
    (box.root / "bin").mkdir()
    (box.root / "bin" / "director").symlink_to(commands / "director")
    box.env["PATH"] = box.env["PATH"].replace(str(BIN), str(box.root / "bin"))
    box.run("director", "init")
    assert {path.name for path in box.cwd.glob("plans/*")} == {path.name for path in ROOT.glob("plans/*.md")}
    box.run("director", "apply", "plans/web.local.md", "--set", f"PORT={free_port()}")
    assert set(box.results("plans/web.local.md").values()) == {"PASS"}
    box.run("director", "teardown", "--yes")
    box.run("director", "new", "mine")
    assert "[web]" in box.run("director", "serve", code=2).stderr
    page = {
        f"director/web/{it}/{path.name}"
        for it in ("static", "templates")
        for path in ROOT.glob(f"director/web/{it}/*")
    }
    with ZipFile(wheel) as packed:
        assert (
            {"director/web/static/page.js", "director/web/templates/base.html"}
            <= page
            <= {*packed.namelist()}
        )
    for command, extra in [("magenta", "magenta"), ("memory-record", "memory")]:
        assert f"[{extra}]" in box.run(commands / command, "--help", code=2).stderr
    box.run(commands / "slack-agent", "--help")
