"""Reading a user's sandbox tools, and refusing those that would fail there."""

import pytest

from tests.rigs.sandbox import ROOT
from units.magenta.catalogue import all_tools
from units.magenta.core.home import Home
from units.magenta.errors import BadInput
from units.magenta.features.sandbox.files import read_env, read_tools

GOOD = '''\
import json
from typing import Literal, Optional

REQUIREMENTS = ["httpx==0.28.1"]
UNITS = {"c": "°C"}

def weather(city: str, days: list[int], unit: Literal["c", "f"] = "c", *, note: Optional[str] = None) -> str:
    """Say what the weather
    will be.

    Args:
        city (str): Where, as a name:
            no postcode.
        days: From today.

    Returns:
        A forecast.
    """
    import httpx
    return _shown([city for _ in days], UNITS[unit], client, httpx)

def _shown(*parts):
    return json.dumps(parts)

if __name__ == "__main__":
    import local_thing
    print(weather("Oslo", [1]))
'''
HEAD = 'def mine(text: str) -> str:\n    """Mine."""\n'


@pytest.mark.parametrize(
    "saved", [GOOD, "\ufeff" + GOOD.replace("\n", "\r\n")], ids=["clean", "BOM and CRLF"]
)
def test_a_tool_is_read_without_being_run(tmp_path, saved):
    (tmp_path / "weather.py").write_bytes(saved.encode())
    (tmp_path / "._weather.py").write_bytes(b"\0\5")
    ping, weather = read_tools([tmp_path], ())
    assert (ping.name, ping.bundled, weather.requirements) == ("ping", True, ("httpx==0.28.1",))
    assert weather.schema == {
        "name": "weather",
        "description": "Say what the weather will be.",
        "parameters": {
            "type": "object",
            "properties": {
                "city": {"type": "string", "description": "Where, as a name: no postcode."},
                "days": {"type": "array", "items": {"type": "integer"}, "description": "From today."},
                "unit": {"type": "string", "enum": ["c", "f"], "description": "unit"},
                "note": {"type": "string", "description": "note"},
            },
            "required": ["city", "days"],
        },
    }
    assert "local_thing" not in weather.source
    assert weather.source.rindex("def weather") > weather.source.rindex("def _shown")


@pytest.mark.parametrize(
    ("code", "line", "cause"),
    [
        (HEAD + "    def inner():\n        pass\n", 3, "nested function inner"),
        (HEAD + "    from units.magenta import config\n", 3, "can't import units.magenta"),
        (HEAD + "    from . import x\n", 3, "can't import ."),
        ("import _helper\n" + HEAD, 1, "can't import _helper"),
        ("import numpy\n" + HEAD, 1, "REQUIREMENTS"),
        ("from __future__ import annotations\n" + HEAD, 1, "__future__"),
        (HEAD + "    return json.dumps(text)\n", 3, "json won't exist"),
        (HEAD + "    return [__file__ for _ in text]\n", 3, "__file__ won't exist"),
        ("def mine(text: str):\n    pass\n", 1, "needs a docstring"),
        (HEAD.replace("text: str", "text"), 1, "annotate text"),
        (HEAD.replace("text: str", "text: bytes"), 1, "annotate text"),
        (HEAD.replace("text: str", "**more: str"), 1, "named arguments only"),
        (HEAD.replace("mine", "bsky_like"), 1, "Magenta has a tool bsky_like"),
        (HEAD + HEAD, 3, "has a tool mine too"),
        ("REQUIREMENTS = 'httpx'\n" + HEAD, 1, "should be a list"),
        (HEAD + "    return (\n", 3, "isn't Python"),
        (HEAD + "return 1\n", 3, "isn't Python"),
        (HEAD.encode("utf-16"), 1, "UTF-8"),
        ("#" * 300_000, 1, "at most 256 KB"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_what_would_fail_is_refused_with_its_line(tmp_path, code, line, cause):
    path = tmp_path / "mine.py"
    path.write_bytes(code if isinstance(code, bytes) else code.encode())
    (tmp_path / "_helper.py").touch()
    with pytest.raises(BadInput) as raised:
        read_tools([tmp_path], {"bsky_like"})
    _, complaint = str(raised.value).splitlines()
    assert complaint.startswith(f"{path}:{line}: ")
    assert cause in complaint


def test_the_environment_file(tmp_path):
    path = tmp_path / "tools/env"
    path.parent.mkdir()
    path.write_bytes("\ufeff# keys\r\nA=1=2\r\n\r\nexport B = 'two words'\r\nC=\r\n".encode())
    assert read_env(Home(tmp_path)) == {"A": "1=2", "B": "two words", "C": ""}
    path.write_text("A=1\nhunter2\n")
    with pytest.raises(BadInput, match=r"env:2: write each line as NAME=value$"):
        read_env(Home(tmp_path))


def test_list_names_every_tool_with_no_account(world):
    (world.home.path / "tools").mkdir()
    (world.home.path / "tools/mine.py").write_text(HEAD)
    listed = world.magenta("tools", "register", "--list").stdout.splitlines()
    assert sorted(line.split()[0] for line in listed) == sorted(
        ["mine", *(tool.name for tool in all_tools())]
    )


def test_the_lint_comes_before_any_account_is_needed(world):
    path = world.box.write("mine.py", HEAD + "    return nothing\n")
    assert (
        f"{path}:3: nothing won't exist" in world.magenta("tools", "register", "--tools", path, code=2).stderr
    )
    assert "no tool typo" in world.magenta("tools", "register", "--tools", "ping", "typo", code=2).stderr


def test_the_example_in_the_docs_is_accepted(tmp_path):
    page = (ROOT / "docs/magenta/minds.md").read_text()
    (tmp_path / "tide.py").write_text(page.split("```python\n")[1].split("```")[0])
    _, tide = read_tools([tmp_path], ())
    assert (tide.schema["parameters"]["required"], list(tide.variables)) == (["port"], ["TIDES_URL"])


WITH_ARGS = '''\
from typing import Annotated, Literal
from pydantic import BaseModel, Field

MOST = 100

class FeedArgs(BaseModel):
    limit: int = Field(default=10, ge=1, le=MOST, description="How many posts.")
    tags: Annotated[list[str], Field(max_length=3)] = []
    order: Literal["new", "top"] = "new"

class CountWordsArgs(BaseModel):
    limit: str = Field(..., description="A " "word.", min_length=2)

def get_feed(limit: int = 10, tags: list = [], order: str = "new") -> str:
    """Read."""
    return ""

def count_words(limit: str) -> str:
    """Count."""
    return ""
'''


def test_a_pydantic_args_class_gives_its_descriptions_and_bounds(tmp_path):
    (tmp_path / "feed.py").write_text(WITH_ARGS)
    found = {tool.name: tool.schema["parameters"]["properties"] for tool in read_tools([tmp_path], ())}
    assert found["get_feed"] == {
        "limit": {"type": "integer", "description": "How many posts.", "minimum": 1, "maximum": 100},
        "tags": {"type": "array", "items": {"type": "string"}, "description": "tags", "maxItems": 3},
        "order": {"type": "string", "enum": ["new", "top"], "description": "order"},
    }
    assert found["count_words"] == {"limit": {"type": "string", "description": "A word.", "minLength": 2}}
