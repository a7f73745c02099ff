"""`director graph`."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import click

from director.cli.arguments import PLAN, env_option, example, find_unapplied_too, json_option
from director.cli.screen import Screen, wants_json
from director.plan.diagnostics import Refusal
from director.schedule.documents import is_edited
from director.schedule.graph import PlanGraph
from director.state.instance import instances_of

_STYLES = {
    "good": ("fill:#d3f2d9,stroke:#1a7f37,color:#000", ("live", "done")),
    "bad": ("fill:#ffd8d3,stroke:#cf222e,color:#000", ("drifted", "failed", "missing", "unreadable")),
    "absent": ("fill:#eee,stroke:#888,stroke-dasharray:4,color:#000", ("not-created", "gone")),
    "unfinished": ("fill:#fff1b8,stroke:#9a6700,color:#000", ()),
}


@dataclass
class _Node:
    plan: str
    env: str | None
    status: str
    edited: bool = False
    requires: list[dict[str, str]] = field(default_factory=list)


@click.command(epilog=example("director graph", "director graph plans/agent.local.md --env staging"))
@click.argument("plans", metavar="[PLAN]...", nargs=-1, type=PLAN)
@env_option
@json_option
def graph(plans: Sequence[Path], env: str) -> int:
    """Print the plans, what they require and their status, as Mermaid. Runs nothing."""
    paths, out = find_unapplied_too(plans), Screen(sys.stdout)
    wanted = [(path, env) for path in paths]
    if not (plans or env):
        wanted += [(path, record.parent.name) for path in paths for record in instances_of(path)]
    nodes, code = _explore(wanted, named=len(plans))
    if wants_json():
        out.json([asdict(node) for node in nodes.values()])
    else:
        out.line("\n".join(_mermaid(nodes)))
    return code


def _key(path: Path | str, env: str | None) -> tuple[str, str]:
    return os.path.realpath(path), env or ""


def _explore(wanted: list[tuple[Path, str]], named: int) -> tuple[dict[tuple[str, str], _Node], int]:
    """A broken plan is drawn as such, since the picture is most wanted when something is wrong."""
    plans, nodes, code = PlanGraph(), dict[tuple[str, str], _Node](), 0
    for count, (path, env) in enumerate(wanted):
        if _key(path, env) in nodes:
            continue
        if count >= named and not os.path.lexists(path):
            nodes[_key(path, env)] = _Node(str(path), env or None, "missing")
            continue
        try:
            deployment = plans.open(path, env)
        except Refusal as refusal:
            Screen(sys.stderr).problem(refusal.diagnostics[0])
            nodes[_key(path, env)], code = _Node(str(path), env or None, "unreadable"), refusal.exit_code
            continue
        file, env = deployment.file, deployment.env
        node = _Node(deployment.text.name, env or None, file.state.status, is_edited(file))
        nodes[_key(node.plan, env)] = node
        for requirement in deployment.plan.requires:
            required = deployment.required_path(requirement)
            when, values = str(requirement.when or ""), ", ".join(requirement.values)
            node.requires.append({"plan": str(required), "when": when, "for": values})
            wanted.append((required, env))
    return nodes, code


def _mermaid(nodes: dict[tuple[str, str], _Node]) -> Iterator[str]:
    ids = {key: f"p{number}" for number, key in enumerate(nodes, 1)}
    yield "flowchart TD"
    for number, env in enumerate(sorted({env for _, env in nodes})):
        if env:
            yield f'  subgraph e{number}["{_text(env)}"]'
        for key, node in ((key, node) for key, node in nodes.items() if key[1] == env):
            style = next((name for name, (_, words) in _STYLES.items() if node.status in words), "unfinished")
            label = f"{_text(Path(node.plan).name)}<br>{node.status}{', edited' if node.edited else ''}"
            yield f'{"    " if env else "  "}{ids[key]}["{label}"]:::{style}'
        if env:
            yield "  end"
    for key, node in nodes.items():
        for edge in node.requires:
            label = ", ".join(f"{word} {edge[word]}" for word in ("when", "for") if edge[word])
            arrow = "-.->" if edge["when"] else "-->"
            if label:
                arrow += f'|"{_text(label)}"|'
            if target := ids.get(_key(edge["plan"], node.env)):
                yield f"  {ids[key]} {arrow} {target}"
    yield from (f"  classDef {name} {style}" for name, (style, _) in _STYLES.items())


def _text(text: str) -> str:
    """With Mermaid's own entities for whatever it, HTML or Markdown would take for syntax."""
    return re.sub(r"[^\w .,=/-]|(?<![^\W_])_|_(?![^\W_])", lambda found: f"#{ord(found[0])};", text)
