"""Draws a real run of the README's plan: `.venv/bin/python scripts/picture.py >docs/run.svg`."""

import os
import re
import sys
import tempfile
from html import escape
from pathlib import Path

import pexpect
from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

COMMANDS = [
    "director apply greeting.md",
    "echo goodbye >hello.txt; director verify --quiet",
    "director teardown",
]
COLUMNS, LINE_HEIGHT, CHARACTER_WIDTH = 84, 17, 8.0


def record(folder: str) -> list[str]:
    readme = Path(__file__).parents[1].joinpath("README.md").read_text("utf-8")
    Path(folder, "greeting.md").write_text(readme.split("````")[1].removeprefix("markdown\n"), "utf-8")
    path = f"{Path(sys.executable).parent}:{os.defpath}"
    env = {"PATH": path, "HOME": folder, "TERM": "xterm", "LANG": "C.UTF-8"}
    screen = ""
    for command in COMMANDS:
        shell = pexpect.spawn(
            "bash", ["-c", command], cwd=folder, env=env, encoding="utf-8", dimensions=(40, COLUMNS)
        )
        screen += f"\x1b[36m$ {command}\x1b[0m\n"
        while shell.expect([pexpect.EOF, "no to stop: "]):
            screen += f"{shell.before}{shell.after}"
            shell.sendline("go")
        screen += str(shell.before)
    # A slow machine also shows how long a step takes.
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in screen.split("\n"))
    return [line for line in lines if line and not re.search(r"took \d", line)]


def draw(lines: list[str]) -> str:
    console, rows = Console(), []
    for number, line in enumerate(lines, 1):
        spans = ""
        for text, style, _ in Text.from_ansi(line).render(console):
            colour = style.color.get_truecolor(MONOKAI).hex if style and style.color else "#e6e6e6"
            looks = ' font-weight="bold"' if style and style.bold else ""
            looks += ' fill-opacity=".65"' if style and style.dim else ""
            spans += f'<tspan fill="{colour}"{looks}>{escape(text)}</tspan>'
        rows.append(f'<text x="14" y="{8 + number * LINE_HEIGHT}" xml:space="preserve">{spans}</text>')
    size = f'width="{COLUMNS * CHARACTER_WIDTH + 28:.0f}" height="{len(lines) * LINE_HEIGHT + 24}"'
    font = 'font-family="Menlo, DejaVu Sans Mono, monospace" font-size="13"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>\n<rect {size} rx="8" fill="#1b1d23"/>'
    return "\n".join([head, *rows, "</svg>"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        print(draw(record(name)))
