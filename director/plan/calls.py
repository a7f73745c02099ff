"""A step that uses a plan: ``> **Uses** `tenant-db.md` (with `TENANT=$NAME`; for `DB_URL`).``"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from urllib.parse import unquote

from director.plan import ids
from director.plan.diagnostics import Diagnostic
from director.plan.flow import Flow
from director.plan.inline import split_spans
from director.plan.markdown import Paragraph
from director.plan.model import Call, Hosts, Plan, Step, StepKind
from director.plan.script import NAME
from director.plan.source import Source
from director.plan.template import variables_in

MAX_DEPTH = 8
# In a used plan's shell, the hosts of the step that uses it.
CALLERS_HOSTS = "DIRECTOR_HOSTS"
_FILE = r"\s*(?:`([^`]+\.md)`|\[[^\[\]]*\]\(<?([^()\s#<>]+\.md)>?\)|([\w./-]+\.md)\b)"
# With no bold, only a quote is a clause, and the rest is prose.
_BOLD, _PLAIN = re.compile(rf"(?i)(?:\*\*|__)uses:?(?:\*\*|__):?{_FILE}"), re.compile(rf"Uses:?{_FILE}")
_FORM = "Write it like this: > **Uses** `db.md` (with `NAME=$VALUE`, `SIZE=2`; for `DB_URL`)."

Fault = tuple[int, str, str]


def opens_call(paragraph: Paragraph) -> re.Match[str] | None:
    return _BOLD.match(paragraph.text) or (_PLAIN.match(paragraph.text) if paragraph.quoted else None)


def read_call(source: Source, paragraph: Paragraph, problems: list[Diagnostic]) -> Call | None:
    opener = opens_call(paragraph)
    if not opener:
        return None
    given, results, clause = dict[str, str](), list[str](), ""
    pieces = split_spans(paragraph.text[opener.end() :])
    words = [word for word in re.findall(r"\w+", " ".join(pieces[::2])) if word not in ("with", "for", "and")]
    readable = not words
    for prose, span in zip(pieces[::2], pieces[1::2], strict=False):
        clause = [clause, *re.findall(r"with|for", prose)][-1]
        name, equals, value = span.partition("=")
        if clause == "with" and equals and re.fullmatch(NAME, name) and name not in given:
            given[name] = value[1:-1] if re.fullmatch(r"\"[^\"]*\"|'[^'$]*'", value) else value
            # Only `$NAME` and `${NAME}` are filled in.
            readable &= not re.search(rf"\$\(|\$\{{(?!{NAME}\}})", value)
        elif clause == "for" and re.fullmatch(rf"\$?{NAME}", span):
            results.append(span.lstrip("$"))
        else:
            readable = False
    if not readable:
        problems.append(source.error(paragraph.line, "this `Uses` line can't be read", _FORM))
    file = opener[1] or unquote(opener[2] or "") or opener[3]
    return Call(file.removeprefix("./"), paragraph.line, given, tuple(results))


def placed(step: Step, used: Plan) -> Step:
    """The step with its used plan, whose ids, titles, rows and values now say which call they are of."""
    assert step.call
    prefix = f"{step.id}{'[]' if step.each else ''}."
    hosts = step.hosts and step.hosts._replace(names=f"${CALLERS_HOSTS}")
    plan = _renamed(
        used, lambda name: ids.within(prefix, name), prefix.__add__, f"{step.title}: ".__add__, hosts
    )
    # They stand for the used plan's undos, in the order of the caller's.
    undos = [
        Step(f"{kind}.step{step.id}", f"Undo: {step.title}", step.line, step.end, (), (), (), (), (step.id,))
        for kind, parts in ((StepKind.TEARDOWN, used.teardown), (StepKind.ROLLBACK, used.rollback))
        if parts
    ]
    return replace(step, call=step.call._replace(plan=plan), own_undos=step.own_undos or tuple(undos))


def for_item(plan: Plan, item: str) -> Plan:
    def fill(name: str) -> str:
        return ids.with_items(name, [item])

    return _renamed(plan, fill, fill, str, None) if item else plan


def goes_to_other_hosts(step: Step) -> bool:
    """Whether a step of its used plan names hosts of its own, which are known only once that runs."""
    used = (step.call.plan, *step.call.plan.used) if step.call and step.call.plan else ()
    return any(it.hosts and CALLERS_HOSTS not in it.hosts.names for plan in used for it in plan.all_steps)


def faults_of(plan: Plan, step: Step, used: Plan, flow: Flow) -> Iterator[Fault]:
    """Where a call doesn't fit the plan that it uses. `flow` is the used plan's."""
    call = step.call
    assert call
    inputs = {question.name: question for question in used.inputs}
    for name in call.given.keys() - flow.given:
        fix = f"Its inputs are: {', '.join(sorted(flow.given)) or 'none'}."
        yield call.line, f"{call.file} has no input {name}", fix
    for name in sorted(flow.given - call.given.keys()):
        if name not in inputs or inputs[name].default is None:
            message = f"{call.file}'s input {name} has no value and no default"
            yield call.line, message, f"Add it: (with `{name}=${name}`)."
    for name, template in call.given.items():
        if name in inputs and not variables_in(template) and not inputs[name].allows(template):
            yield call.line, f"{name} can't be {template!r}", f"{call.file} takes {inputs[name].allowed}."
    for name in call.results:
        if name not in flow.given | flow.step_zero | flow.recorded_by.keys():
            fix = f"Record it there: → Live State: `{name.lower()}` = `${name}`."
            yield call.line, f"{call.file} doesn't give {name}", fix
    if used.runbook and (used.final or not plan.runbook):
        what = "has a Finally, which only a whole pass can run" if used.final else "is a runbook"
        yield (
            call.line,
            f"{call.file} {what}",
            "Use a runbook from a runbook, and keep Finally in the caller.",
        )
    if used.approvers and not plan.approvers:
        message = f"{call.file} names Approvers, but its gates go by this plan's, and it has none"
        yield call.line, message, "Under the title, add > **Approvers** `FILE`."
    required = {(plan.source.folder / it.file).resolve() for it in plan.requires}
    for requirement in used.requires:
        if (used.source.folder / requirement.file).resolve() not in required:
            message = f"{call.file} requires {requirement.file}, and this plan doesn't"
            yield call.line, message, "Add it to this plan's Requires line."


def faults_of_step(step: Step) -> Iterator[Fault]:
    assert step.call
    line, own = step.call.line, "Put that in the used plan, or in a step of its own."
    if step.kind is not StepKind.NUMBERED:
        yield line, "only a numbered step can use a plan", "Move this line to one."
    if step.blocks or step.asks or (step.own_undos and step.own_undos[0].blocks):
        yield line, "a step that uses a plan has no blocks or questions of its own", own
    if step.gate or step.follows:
        yield line, "a step that uses a plan can't be a gate, or follow another step", own
    if step.hosts and (step.hosts.through or step.hosts.tolerate):
        yield line, "a step that uses a plan can't be in a roll, or tolerate failures", own


def _renamed(
    plan: Plan,
    new_id: Callable[[str], str],
    new_label: Callable[[str], str],
    new_title: Callable[[str], str],
    hosts: Hosts | None,
) -> Plan:
    """`hosts` are for the steps that name none."""

    def rename(step: Step) -> Step:
        on = step.hosts
        if on and on.through:
            on = on._replace(through=new_id(on.through))
        elif not on and step.kind is not StepKind.VARIABLES:
            on = hosts
        records = tuple(
            record._replace(
                values=tuple(it._replace(name=new_label(it.name)) for it in record.values),
                rows=tuple(map(new_title, record.rows)),
            )
            for record in step.records
        )
        call = step.call
        if call and call.plan:
            call = call._replace(plan=_renamed(call.plan, new_id, new_label, new_title, hosts))
        return replace(
            step,
            id=new_id(step.id),
            title=new_title(step.title),
            records=records,
            undoes=tuple(map(new_id, step.undoes)),
            follows=tuple(map(new_id, step.follows)),
            hosts=on,
            own_undos=(),
            call=call,
            opens=step.opens or step.kind is StepKind.VARIABLES,
        )

    return replace(
        plan,
        variables=plan.variables and rename(plan.variables),
        steps=tuple(map(rename, plan.steps)),
        update=None,
        teardown=tuple(map(rename, plan.teardown)),
        rollback=tuple(map(rename, plan.rollback)),
    )
