"""A function's JSON Schema, read from its text: a user's tool is never run on this machine."""

import ast
import re
from contextlib import suppress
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
