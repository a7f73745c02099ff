"""Reading the `## Hosts` table: each host's groups, and its own variables."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from director.common.secret_shapes import always_secret_name
from director.plan.diagnostics import Diagnostic
from director.plan.flow import FROM_BASH, Flow
from director.plan.model import HOST_NAME, Block, Plan, Role, Step
from director.plan.script import NAME, read_script
from director.plan.sections import Kind, Section
from director.plan.source import Source
from director.plan.tables import Table, tables_in

_BLANK = ("", "—", "–", "-")
_RESERVED = re.compile(rf"PATH|HOME|USER|LOGNAME|DIRECTOR_\w+|{FROM_BASH.pattern}")
_OWN_COLUMNS = {
    "HOST": "host",
    "HOSTS": "host",
    "GROUP": "groups",
    "GROUPS": "groups",
    "ENVIRONMENT": "environment",
    "ENVIRONMENTS": "environment",
}


@dataclass
class Inventory:
    """The names are those of every environment, and the hosts those of one."""

    line: int = 0
    groups: dict[str, list[str]] = field(default_factory=dict)
    columns: set[str] = field(default_factory=set)
    values: dict[str, dict[str, str]] = field(default_factory=dict)


def with_inventory(plan: Plan, sections: list[Section], env: str, problems: list[Diagnostic]) -> Plan:
    """The groups become the first action of step 0, so that they are variables like any other."""
    source, found = plan.source, Inventory()
    listed: set[tuple[str, str]] = set()
    for section in sections:
        if section.kind is Kind.PROSE and re.fullmatch(r"(?i)\W*hosts\W*(?:\(.*\))?", section.heading.text):
            for table in tables_in(source, section):
                problems += _read_table(source, table, env, found, listed)
    if not found.line:
        return plan
    problems += _clashes(plan, found)
    zero = plan.variables
    if found.groups:
        code = "".join(f"{name}={shlex.quote(' '.join(hosts))}\n" for name, hosts in found.groups.items())
        zero = zero or Step("0", "Variables", found.line, found.line, (), (), (), ())
        # The `requires` blocks that open step 0 stay first, since they run before any question is asked.
        at = 0
        for block in zero.blocks:
            if block.role is not Role.REQUIRES or block.script.reads & found.groups.keys():
                break
            at += 1
        groups = Block(found.line, code, Role.ACTION, read_script(code))
        zero = replace(zero, blocks=(*zero.blocks[:at], groups, *zero.blocks[at:]))
    return replace(plan, variables=zero, host_values=found.values, host_columns=frozenset(found.columns))


def _read_table(
    source: Source, table: Table, env: str, found: Inventory, listed: set[tuple[str, str]]
) -> Iterator[Diagnostic]:
    names = [_variable(_text(cell)) for cell in table.header]
    own = {_OWN_COLUMNS[name]: at for at, name in enumerate(names) if name in _OWN_COLUMNS}
    others = {
        at: name for at, name in enumerate(names) if name not in _OWN_COLUMNS and re.fullmatch(NAME, name)
    }
    read = set(re.findall(rf"\$\{{?({NAME})", "\n".join(source.lines)))
    read.update(re.findall(rf"(?m)^#+ \W*({NAME})`?=", "\n".join(source.lines)))
    # Any other table under this heading is for the reader alone.
    if "host" not in own or not ("groups" in own or read.intersection(others.values())):
        return
    columns = {at: name for at, name in others.items() if name in read or name == _text(table.header[at])}
    found.line = found.line or table.line
    found.columns.update(columns.values())
    for name in columns.values():
        if _RESERVED.fullmatch(name):
            fix = "Rename it. A login goes in the Host column, as in deploy@web1."
            yield source.error(table.line, f"this column would replace the host's own ${name}", fix)
        elif always_secret_name(name):
            message = f"the column {name} would keep a secret in the plan"
            yield source.error(table.line, message, "Make it a `secret` input.")
        elif names.count(name) > 1:
            yield source.error(table.line, f"the column {name} is there twice", "Remove one.")
            return

    for index, row in enumerate(table.rows):
        line, cells = table.row_line(index), {name: _text(row[at]) for name, at in own.items()}
        if not any(row):
            continue
        host, groups = cells["host"], list(map(_variable, _words(cells.get("groups", ""))))
        environments = (_words(cells["environment"]) or [""]) if "environment" in own else [env]
        if not re.fullmatch(HOST_NAME, host):
            yield source.error(line, f"{host!r} can't be a host's name", "Give one name that ssh takes.")
        elif listed.intersection((host, it) for it in environments):
            fix = "Keep one row, with all its groups in one cell."
            yield source.error(line, f"the host {host} is listed twice", fix)
        elif any(row[len(names) :]):
            yield source.error(
                line, "this row has more cells than the table has columns", "Write a | as \\|."
            )
        listed.update((host, it) for it in environments)
        for group in groups:
            if not re.fullmatch(NAME, group) or _RESERVED.fullmatch(group):
                yield source.error(line, f"a group can't be the variable ${group}", "Give it another name.")
            elif env in environments:
                found.groups.setdefault(group, []).append(host)
            else:
                found.groups.setdefault(group, [])
        if env in environments:
            values = ((name, row[at]) for at, name in columns.items() if row[at] not in _BLANK)
            found.values[host] = {name: _text(cell) for name, cell in values}


def _clashes(plan: Plan, found: Inventory) -> Iterator[Diagnostic]:
    flow, source = Flow(plan), plan.source
    for name in found.groups:
        if name in flow.given or name in flow.setters or name in found.columns:
            message = f"${name} is a group of this table, and the plan also sets it elsewhere"
            yield source.error(found.line, message, "Rename one of them.")
    for name in sorted(found.columns):
        if name in flow.recorded_by or (flow.is_secret(name) and name in flow.given):
            message = f"${name} is a column of this table, and also a secret input or a recorded value"
            yield source.error(found.line, message, "Rename one of them.")
        for other in sorted(it for it in flow.step_zero - {name} if name in flow.through_step_zero([it])):
            message = f"step 0 runs once, so its ${other} can't follow each host's own ${name}"
            fix = f"Set {other} in the step that uses it, or make it a column too."
            yield source.error(flow.setters[other][0][1].line, message, fix)


def _text(cell: str) -> str:
    """A cell may be a code span, or bold."""
    marked = re.fullmatch(r"`([^`]*)`|\*\*(.+)\*\*", cell)
    text = (marked[1] or marked[2] or "") if marked else cell
    return "" if text == '""' else text.replace("\\|", "|")


def _words(cell: str) -> list[str]:
    return [word for word in re.findall(r"[^\s,`]+", cell) if word not in _BLANK]


def _variable(word: str) -> str:
    return re.sub(r"[ .-]", "_", word.removeprefix("$")).upper()
