"""The docs' table of tools is the code's, and their example of adding one works."""

import re
import sys

import pytest

import units.magenta.tools
from scripts.tool_table import PAGE, current_page
from units.magenta.catalogue import all_tools
from units.magenta.pilot.ops import OPS


def test_the_table_of_tools_is_current():
    assert PAGE.read_text(encoding="utf-8") == current_page(), "run: .venv/bin/python -m scripts.tool_table"


def test_the_command_lists_the_same_tools_with_no_account(box):
    listed = [
        line.split()[0] for line in box.run("magenta", "tools", "register", "--list").stdout.splitlines()
    ]
    assert sorted(listed) == sorted(
        re.findall(r"^\| `(\w+)` ", current_page().partition("-->")[2], re.MULTILINE)
    )


def test_every_pilot_op_is_documented():
    page = PAGE.with_name("pilot.md").read_text(encoding="utf-8")
    assert re.findall(
        r"^\| `(\w+)` ", page[page.index("### Ops") : page.index("### Publishing")], re.MULTILINE
    ) == [
        "op",
        *OPS,
    ]


@pytest.fixture
def example(tmp_path, monkeypatch):
    """The page's files, in a folder that is searched as part of Magenta. Gives the text of its test."""
    page = PAGE.with_name("extending.md").read_text(encoding="utf-8")
    files = dict(re.findall(r"```python\n# (\S+)\n(.*?)```", page, re.DOTALL))
    for name, source in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(source)
    packages = (units.magenta, units.magenta.tools)
    for package in packages:
        monkeypatch.setattr(
            package, "__path__", [*package.__path__, str(tmp_path / package.__name__.replace(".", "/"))]
        )
    all_tools.cache_clear()
    yield files["tests/units/magenta/tools/test_tides.py"]
    all_tools.cache_clear()
    for package in packages:
        sys.modules.pop(f"{package.__name__}.tides", None)
        vars(package).pop("tides", None)


def test_the_example_of_adding_a_tool_and_an_api(example, agent, ollama_rig, monkeypatch):
    defined = {}
    exec(example, defined)
    defined["test_the_model_is_told_the_tides"](agent, ollama_rig, monkeypatch)
    assert "get_high_tides" in ollama_rig.offered()
