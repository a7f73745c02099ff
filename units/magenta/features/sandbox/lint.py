"""What would fail in Letta's sandbox, which has a tool's own file and nothing else of this machine."""

import ast
import builtins
import symtable
import sys
from collections.abc import Iterator
from pathlib import Path

from units.magenta.features.sandbox.schema import Function, parameters_of, type_schema

Problem = tuple[int, str]
"""A line number, and the cause with the way out."""

_SANDBOX_LIBRARIES = {"letta_client", "pydantic", "requests"}
_SANDBOX_NAMES = {"client", *dir(builtins)}
_PROJECT = {"director", "units"}
MAX_NAME = 48


def tools_in(module: ast.Module) -> list[Function]:
    return [node for node in module.body if isinstance(node, Function) and not node.name.startswith("_")]


def problems_in(module: ast.Module, path: Path, has_requirements: bool) -> list[Problem]:
    found = [*_imports(module, path, has_requirements), *_nested_functions(module), *_undefined_names(module)]
    for function in tools_in(module):
        found += _signature(function)
    return sorted(set(found))


def variables_read(module: ast.Module) -> dict[str, int]:
    """The environment variables that the code reads with no default, and a line for each."""
    found = {}
    for node in ast.walk(module):
        match node:
            case ast.Subscript(
                ast.Attribute(attr="environ") | ast.Name("environ"), ast.Constant(str(name)), ast.Load()
            ) if not name.startswith("LETTA_"):
                found[name] = node.lineno
    return found


def _imports(module: ast.Module, path: Path, has_requirements: bool) -> Iterator[Problem]:
    for node in ast.walk(module):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names = ["." * node.level + (node.module or "")]
        else:
            continue
        for name in names:
            top = name.split(".")[0]
            if top == "__future__":
                yield (
                    node.lineno,
                    "the sandbox puts its own code first, so `from __future__` fails; remove it",
                )
            elif top in sys.stdlib_module_names or top in _SANDBOX_LIBRARIES:
                continue
            elif not top or top in _PROJECT or _is_beside(top, path):
                yield node.lineno, f"the sandbox can't import {name} from this machine; copy the code in"
            elif not has_requirements:
                yield node.lineno, f'the sandbox has no {top}; name its package in REQUIREMENTS = ["{top}"]'


def _is_beside(name: str, path: Path) -> bool:
    return name != path.stem and (path.with_name(f"{name}.py").exists() or path.with_name(name).is_dir())


def _nested_functions(module: ast.Module) -> Iterator[Problem]:
    for node in ast.walk(module):
        if isinstance(node, Function) and node not in module.body:
            yield (
                node.lineno,
                f"Letta may register the nested function {node.name} in the tool's place; "
                f"move it to the top level as _{node.name.lstrip('_')}",
            )


def _undefined_names(module: ast.Module) -> Iterator[Problem]:
    if any(isinstance(node, ast.alias) and node.name == "*" for node in ast.walk(module)):
        return
    top = symtable.symtable(ast.unparse(module), "tool", "exec")
    defined, wanted = set(_SANDBOX_NAMES), set[str]()
    scopes = [top]
    for scope in scopes:
        scopes += scope.get_children()
        for symbol in scope.get_symbols():
            if scope is top or symbol.is_global():
                (defined if symbol.is_assigned() or symbol.is_imported() else wanted).add(symbol.get_name())
    for node in ast.walk(module):
        if isinstance(node, ast.Name) and node.id in wanted - defined:
            yield node.lineno, f"{node.id} won't exist in the sandbox; define or import it in this file"


def _signature(function: Function) -> Iterator[Problem]:
    name, given = function.name, function.args
    if not name.isascii() or len(name) > MAX_NAME:
        yield function.lineno, f"a tool's name is at most {MAX_NAME} ASCII characters; rename {name}"
    if not ast.get_docstring(function):
        yield function.lineno, f"{name} needs a docstring for the model, or a leading _ if it is no tool"
    if given.vararg or given.kwarg or given.posonlyargs:
        yield function.lineno, f"{name} is called with named arguments only; remove *args, **kwargs or /"
    for arg, _ in parameters_of(function):
        if type_schema(arg.annotation) is None:
            yield (
                arg.lineno,
                f"annotate {arg.arg} as str, int, float, bool, list, dict or Literal, or optional",
            )
