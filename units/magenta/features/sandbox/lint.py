"""A sandbox tool, read from its text and never run here: its JSON Schema, and what would fail in Letta."""

import ast
import builtins
import re
import symtable
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

_TYPES = {
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "list": "array",
    "dict": "object",
}
# Letta passes this itself.
_INJECTED = "agent_state"

# Pydantic's keywords, as JSON Schema has them. A length means something else for a list.
_KEYWORDS = {
    "description": "description",
    "ge": "minimum",
    "le": "maximum",
    "gt": "exclusiveMinimum",
    "lt": "exclusiveMaximum",
    "min_length": "minLength",
    "max_length": "maxLength",
    "pattern": "pattern",
}
_LIST_KEYWORDS = {
    "min_length": "minItems",
    "max_length": "maxItems",
    "min_items": "minItems",
    "max_items": "maxItems",
}

Function = ast.FunctionDef | ast.AsyncFunctionDef

Problem = tuple[int, str]
"""A line number, and the cause with the way out."""

_SANDBOX_LIBRARIES = {"letta_client", "pydantic", "requests"}
_SANDBOX_NAMES = {"client", *dir(builtins)}
_PROJECT = {"director", "units"}
MAX_NAME = 48


def parameters_of(function: Function) -> list[tuple[ast.arg, bool]]:
    """Each parameter that the model fills in, and whether it must."""
    given = function.args
    required = len(given.args) - len(given.defaults)
    listed = [(arg, index < required) for index, arg in enumerate(given.args)]
    listed += [
        (arg, default is None) for arg, default in zip(given.kwonlyargs, given.kw_defaults, strict=True)
    ]
    return [(arg, needed) for arg, needed in listed if arg.arg != _INJECTED]


def type_schema(annotation: ast.expr | None) -> dict[str, Any] | None:
    """None for a type that a model can't write as JSON."""
    match annotation:
        case ast.Name(name) | ast.Attribute(attr=name) if name.lower() in _TYPES:
            # Some providers refuse an array that doesn't say what it holds.
            return {"type": _TYPES[name.lower()]} | ({"items": {}} if name.lower() == "list" else {})
        case ast.BinOp(inner, ast.BitOr(), ast.Constant(None)) | ast.BinOp(
            ast.Constant(None), ast.BitOr(), inner
        ):
            return type_schema(inner)
        case ast.Subscript(ast.Name(name) | ast.Attribute(attr=name), inner):
            return _generic(name.lower(), inner)
    return None


def _generic(name: str, inner: ast.expr) -> dict[str, Any] | None:
    if name == "optional":
        return type_schema(inner)
    if name == "dict":
        return {"type": "object"}
    if name == "list" and (items := type_schema(inner)):
        return {"type": "array", "items": items}
    choices = inner.elts if isinstance(inner, ast.Tuple) else [inner]
    values = [choice.value for choice in choices if isinstance(choice, ast.Constant)]
    kinds = {type(value).__name__ for value in values}
    if name == "literal" and len(values) == len(choices) and len(kinds) == 1 and kinds <= set(_TYPES):
        return {"type": _TYPES[kinds.pop()], "enum": values}
    return None


def schema_of(function: Function, module: ast.Module) -> dict[str, Any]:
    """Of a function that has passed the lint.

    Its parameters are described under `Args:` in its docstring, or by a Pydantic `…Args` class in its file.
    """
    summary, *rest = re.split(r"(?m)^(?=(?:Args|Returns|Raises):$)", ast.get_docstring(function) or "")
    args = next((section for section in rest if section.startswith("Args:")), "")
    entries = re.findall(r"(?m)^( +)(\w+)(?: \(.*?\))?: *(.*(?:\n\1 +.*)*)", args)
    described = {name: " ".join(text.split()) for _, name, text in entries}
    parameters, declared = parameters_of(function), _declared(function, module)
    return {
        "name": function.name,
        "description": " ".join(summary.split()),
        "parameters": {
            "type": "object",
            "properties": {
                arg.arg: (type_schema(arg.annotation) or {})
                | {"description": described.get(arg.arg, arg.arg)}
                | declared.get(arg.arg, {})
                for arg, _ in parameters
            },
            "required": [arg.arg for arg, required in parameters if required],
        },
    }


def _declared(function: Function, module: ast.Module) -> dict[str, dict[str, Any]]:
    """From the class named after the function, else the nearest one whose fields are among its parameters."""
    names = {arg.arg for arg, _ in parameters_of(function)}

    def fields(model: ast.ClassDef) -> dict[str, ast.AnnAssign]:
        return {ast.unparse(node.target): node for node in model.body if isinstance(node, ast.AnnAssign)}

    models = [node for node in module.body if isinstance(node, ast.ClassDef) and node.name.endswith("Args")]
    tools = {f"{node.name.replace('_', '')}args": node for node in module.body if isinstance(node, Function)}
    fitting = [model for model in models if tools.get(model.name.lower()) is function] or sorted(
        (model for model in models if model.name.lower() not in tools and fields(model).keys() <= names),
        key=lambda model: (
            -len(fields(model)),
            model.lineno > function.lineno,
            abs(model.lineno - function.lineno),
        ),
    )
    return (
        {name: _field_schema(field, module) for name, field in fields(fitting[0]).items()} if fitting else {}
    )


def _field_schema(field: ast.AnnAssign, module: ast.Module) -> dict[str, Any]:
    constants = {
        ast.unparse(node.targets[0]): node.value for node in module.body if isinstance(node, ast.Assign)
    }
    annotation = field.annotation
    match annotation:
        case ast.Subscript(ast.Name("Annotated") | ast.Attribute(attr="Annotated"), ast.Tuple([inner, *_])):
            annotation = inner
    schema = type_schema(annotation) or {}
    keywords = _KEYWORDS | (_LIST_KEYWORDS if schema.get("type") == "array" else {})
    for node in ast.walk(field):
        if isinstance(node, ast.keyword) and node.arg in keywords:
            # A value that only running the file would give is left out.
            with suppress(ValueError):
                if (
                    value := ast.literal_eval(constants.get(ast.unparse(node.value), node.value))
                ) is not None:
                    schema[keywords[node.arg]] = value
    return schema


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
