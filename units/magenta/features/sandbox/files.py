"""Reading tool files, and the environment file beside them."""

import ast
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path
from typing import Any

from director.common.secret_shapes import is_secret_name
from units.magenta.core.home import Home
from units.magenta.errors import BadInput
from units.magenta.features.sandbox.lint import (
    Function,
    Problem,
    problems_in,
    schema_of,
    tools_in,
    variables_read,
)
from units.magenta.mind import Mind, MindError
from units.magenta.turns.tool import Tool

BUNDLED = Path(__file__).parent / "bundled"
MAX_BYTES = 256 * 1024


def read_env(home: Home) -> dict[str, str]:
    """NAME=value lines. No message shows a line, since it may hold a secret."""
    path, env = home.path / "tools" / "env", {}
    try:
        lines = path.read_text("utf-8-sig").splitlines() if path.exists() else []
    except UnicodeError:
        raise BadInput(f"{path} isn't UTF-8; save it as UTF-8") from None
    for number, line in enumerate(map(str.strip, lines), 1):
        if entry := re.fullmatch(r"""(?:export +)?([A-Za-z_]\w*) *= *(["']?)(.*)\2""", line):
            env[entry[1]] = entry[3]
        elif line and not line.startswith("#"):
            raise BadInput(f"{path}:{number}: write each line as NAME=value")
    return env


def secrets_in_env(home: Home) -> set[str]:
    """A tool's error can show the model one of these. A broken file is named when tools are registered."""
    with suppress(BadInput, OSError):
        env = read_env(home)
        # Here any kind of key is one, since the file holds little but credentials.
        return {
            value for name, value in env.items() if is_secret_name(name) or name.upper().endswith("KEY")
        } - {""}
    return set()


def local_only_names(catalogue: Iterable[Tool]) -> set[str]:
    return {tool.name for tool in catalogue} - {path.stem for path in BUNDLED.iterdir()}


@contextmanager
def refuse_name_clashes(mind: Mind, catalogue: Iterable[Tool]) -> Iterator[None]:
    """Letta offers them on every turn, so none is taken while one is attached."""
    uploaded = {tool.name for tool in mind.attached_tools() if tool.uploaded}
    if names := sorted(uploaded & local_only_names(catalogue)):
        more = f" and {len(names) - 3} more" if len(names) > 3 else ""
        raise MindError(
            f"Letta holds its own {', '.join(names[:3])}{more}, which would act without preflight or review. "
            "Run `magenta tools register` to detach such tools."
        )
    yield


@dataclass(frozen=True)
class SandboxTool:
    name: str
    source: str
    schema: dict[str, Any]
    requirements: tuple[str, ...]
    variables: Mapping[str, int]
    path: Path
    line: int

    @property
    def bundled(self) -> bool:
        return self.path.parent == BUNDLED


def read_tools(places: Iterable[Path], taken: Collection[str]) -> list[SandboxTool]:
    """The bundled tools, and those in these files and folders. `taken` names the tools that run here.

    Raises BadInput with every problem at once.
    """
    paths = [path for place in (BUNDLED, *places) for path in _files(place)]
    found: dict[str, SandboxTool] = {}
    complaints = []
    for path in {path.resolve(): path for path in paths}.values():
        tools, problems = _read(path)
        for tool in tools:
            if other := found.get(tool.name):
                problems.append((tool.line, f"{other.path} has a tool {tool.name} too; rename one"))
            elif tool.name in taken and not tool.bundled:
                problems.append((tool.line, f"Magenta has a tool {tool.name} of its own; rename this one"))
            found.setdefault(tool.name, tool)
        complaints += [f"{path}:{line}: {problem}" for line, problem in problems]
    if complaints:
        raise BadInput("\n".join(["nothing was registered:", *complaints]))
    return list(found.values())


def _files(place: Path) -> list[Path]:
    # An editor's lock files, and macOS's resource forks, start with a dot.
    return sorted(place.glob("[!._]*.py")) if place.is_dir() else [place]


def _read(path: Path) -> tuple[list[SandboxTool], list[Problem]]:
    if path.stat().st_size > MAX_BYTES:
        return [], [(1, f"a tool file may have at most {MAX_BYTES // 1024} KB; split it")]
    try:
        text = decode_source(path.read_bytes())
        module = ast.parse(text)
        compile(module, path, "exec", dont_inherit=True)
    except SyntaxError as error:
        return [], [(error.lineno or 1, f"this isn't Python saved as UTF-8: {error.msg}")]
    except (ValueError, RecursionError) as error:
        return [], [(1, f"this isn't Python saved as UTF-8: {error}")]

    # The sandbox runs the file as __main__.
    module.body = [node for node in module.body if not _is_main_guard(node)]
    requirements, problems = _requirements(module)
    problems += problems_in(module, path, bool(requirements))
    variables = variables_read(module)
    tools = [
        SandboxTool(
            each.name,
            _source(module, each),
            schema_of(each, module),
            requirements,
            variables,
            path,
            each.lineno,
        )
        for each in tools_in(module)
    ]
    return tools, problems


def _is_main_guard(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"


def _requirements(module: ast.Module) -> tuple[tuple[str, ...], list[Problem]]:
    for node in module.body:
        match node:
            case ast.Assign([ast.Name("REQUIREMENTS")], value):
                items = value.elts if isinstance(value, ast.List | ast.Tuple) else [node]
                names = [each.value for each in items if isinstance(each, ast.Constant)]
                if len(names) == len(items) and all(isinstance(name, str) for name in names):
                    return tuple(map(str, names)), []
                return (), [
                    (node.lineno, 'REQUIREMENTS should be a list of packages, as in ["httpx==0.28.1"]')
                ]
    return (), []


def _source(module: ast.Module, tool: Function) -> str:
    """The whole file, ending with the tool: wherever Letta guesses a name, it takes the last function's."""
    after = module.body[module.body.index(tool) + 1 :]
    again = [tool] if any(isinstance(node, Function) for node in after) else []
    return ast.unparse(ast.Module([*module.body, *again], [])) + "\n"
