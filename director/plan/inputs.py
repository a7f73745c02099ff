"""Reading the Provisioning Inputs table."""

import re

from director.common.secret_shapes import always_secret_name
from director.plan.diagnostics import Diagnostic
from director.plan.inline import split_spans
from director.plan.model import NUMBER, Input
from director.plan.script import NAME
from director.plan.sections import Section
from director.plan.source import Source
from director.plan.tables import Table, tables_in

_NO_DEFAULT = ("", "—", "–", "-", "n/a", "required")
_PLACEHOLDER = re.compile(r"<[^<>]+>")


def read_inputs(source: Source, section: Section, env: str, problems: list[Diagnostic]) -> list[Input]:
    inputs: dict[str, Input] = {}
    tables = list(tables_in(source, section))
    usable = [table for table in tables if table.column("sets") is not None]
    if tables and not usable:
        fix = "Its columns are Question, Options, Default and Sets."
        problems.append(source.error(tables[0].line, "the inputs table has no Sets column", fix))
    for table in usable:
        columns = [table.column(name) for name in ("question", "options", "default", "sets")]
        if by_env := _default_columns(table):
            columns[2] = by_env.get("")
        for index, row in enumerate(table.rows):
            line = table.row_line(index)
            question, options, default, sets = (
                "" if at is None else row[at].replace("\\|", "|") for at in columns
            )
            name = (split_spans(sets)[1::2] or [sets])[0].strip("*$ ")
            if not any(row):
                continue
            if not re.fullmatch(NAME, name):
                fix = "Put one shell variable's name under Sets, such as `PORT`."
                problems.append(source.error(line, "this input names no variable", fix))
            elif name.lower() in inputs:
                problems.append(source.error(line, f"the input {name} is listed twice", "Remove one row."))
            else:
                found = _input(name, question, options, _default(default), line)
                if pattern := _pattern(source, line, options, problems):
                    found = found._replace(options=(), closed=True, pattern=pattern)
                if env in by_env and (own := row[by_env[env]]) and not found.secret:
                    found = found._replace(default=_default(own.replace("\\|", "|")))
                inputs[name.lower()] = found
    return list(inputs.values())


def _pattern(source: Source, line: int, cell: str, problems: list[Diagnostic]) -> str:
    """`number`, or `/…/` with something in it that a path such as `/srv/` doesn't have."""
    if re.fullmatch(r"(?i)[`*_]*number[`*_]*(?: *\(.*\))?", cell):
        return NUMBER
    found = re.fullmatch(r"(`?)/([^`]*[\[\\*+?|(^$][^`]*)/\1(?: +\([^`]*\))?", cell)
    try:
        return re.compile(found[2]).pattern if found else ""
    except re.error as error:
        problems.append(source.error(line, f"this pattern can't be read: {error}", "Correct it."))
        return ""


def _default_columns(table: Table) -> dict[str, int]:
    """`Default (production)` and its kin, by environment. A lone one is the Default column, with a remark."""
    headers = (re.fullmatch(r"(?i)default *(?:\((.+)\))?", re.sub(r"[`*]", "", it)) for it in table.header)
    found = {(header[1] or "").strip().lower(): at for at, header in enumerate(headers) if header}
    return found if len(found) > 1 else {}


def _input(name: str, question: str, cell: str, default: str | None, line: int) -> Input:
    parts = split_spans(cell)
    word = cell.strip("`*_ ").lower()
    declared_secret = len(parts) <= 3 and bool(re.match(r"secret\b", word))
    # Only spans that are set apart by slashes are choices; "a path such as `x`" is free text.
    joints = [re.sub(r"\([^()]*\)", "", prose).strip() for prose in parts[:-1:2]]
    listed = (
        bool(joints)
        and not joints[0]
        and all(j.startswith(("/", ",", "|", "or")) or j.endswith("/") for j in joints[1:])
    )
    listed = listed and not declared_secret and not word.startswith(("free-text", "free text"))
    options = tuple(_unquote(span) for span in parts[1::2] if span not in ("…", "...")) if listed else ()
    open_ended = word.endswith(("…", "...")) or "free-text" in word or any(map(_PLACEHOLDER.search, options))
    closed = bool(options) and not open_ended
    # A free-text API_TOKEN would be written into the plan, so it is a secret whether or not it says so.
    secret = declared_secret or (always_secret_name(name) and not options and not default)
    if secret and default:
        default = None
    return Input(name, question or name, options, closed, default, secret, line)


def _default(cell: str) -> str | None:
    cell = cell[2:-2] if cell.startswith("**") and cell.endswith("**") else cell
    parts = split_spans(cell)
    if len(parts) == 3 and not parts[0].strip("*_ ") and re.fullmatch(r"[*_\s]*(\(.*\))?", parts[2]):
        value = parts[1]
    elif (
        len(parts) == 1
        and len(cell.split()) == 1
        and cell.lower() not in _NO_DEFAULT
        and cell[0] not in "(*_"
    ):
        value = cell
    else:
        return None
    return None if _PLACEHOLDER.search(value) else _unquote(value)


def _unquote(value: str) -> str:
    return "" if value in ('""', "''") else value
