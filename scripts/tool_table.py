"""Rewrites the table in docs/magenta/tools.md from the code.

Run: .venv/bin/python -m scripts.tool_table
"""

import json
from itertools import groupby
from pathlib import Path

from units.magenta.catalogue import all_tools
from units.magenta.turns.tool import EVERY_TURN, Tool

PAGE = Path(__file__).resolve().parents[1] / "docs" / "magenta" / "tools.md"
MARK = "<!-- From here on, scripts/tool_table.py writes this page. -->"


def current_page() -> str:
    lines = [PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK]
    for group, tools in groupby(sorted(all_tools(), key=lambda tool: tool.group), lambda tool: tool.group):
        lines += [
            "",
            f"### {group}",
            "",
            "| Tool | Arguments | Does | Turns | Rules |",
            "|---|---|---|---|---|",
        ]
        lines += map(_row, tools)
    return "\n".join([*lines, ""])


def _row(tool: Tool) -> str:
    arguments = ", ".join(_argument(tool, name) for name in tool.parameters["properties"])
    kinds = [kind for kind in EVERY_TURN if kind in tool.kinds]
    rules = {
        f"needs {tool.needs}": tool.needs,
        f"cap {tool.max_calls}": tool.max_calls,
        "ends turn": tool.ends_turn,
        "reads others": tool.reads_strangers,
        "private": tool.private,
        "config": tool.changes_config,
    }
    cells = [
        f"`{tool.name}`",
        arguments,
        tool.description,
        "all" if len(kinds) == len(EVERY_TURN) else ", ".join(kinds),
        ", ".join(rule for rule, applies in rules.items() if applies),
    ]
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _argument(tool: Tool, name: str) -> str:
    schema = tool.parameters["properties"][name]
    if name in tool.parameters["required"]:
        shown = f"`{name}`"
    elif (default := schema.get("default")) in (None, "", []):
        shown = f"`{name}?`"
    else:
        shown = f"`{name}={default if isinstance(default, str) else json.dumps(default)}`"
    if "enum" in schema:
        return f"{shown} ({' / '.join(schema['enum'])})"
    if "minimum" in schema and "maximum" in schema:
        return f"{shown} ({schema['minimum']:g}–{schema['maximum']:g})"
    return shown


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
