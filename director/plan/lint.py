"""Warnings: things that run, but are unlikely to do what the plan's author meant."""

import re
from collections.abc import Iterator

from director.common.secret_shapes import MIN_SECRET_LENGTH, has_secret, is_secret_name, secret_spans
from director.plan.diagnostics import Diagnostic
from director.plan.flow import Flow
from director.plan.inline import Marker
from director.plan.lexer import lex
from director.plan.model import Block, Plan, Role, Step
from director.plan.parse import runnable_fences
from director.plan.script import NAME
from director.plan.sections import Kind, Section

_NESTED = re.compile(r"\$\([^()]*+\)|`[^`]*+`|\[\[[^\[\]]*+\]\]|\d?>&\d")
_PRINTS = r"(?:echo|printf|true|:|exit 0)(?![\w-])[^|&;)]*+"
_FALLS_BACK = re.compile(rf"(?:\|\|\s*+\{{?|\belse)\s*+{_PRINTS}(?:;\s*+(?:\}}|fi)?)?$")
_ONLY_PRINTS = re.compile(_PRINTS)
# As a pipe's last command these pass on whatever they get, so the pipe exits 0.
_FILTER = re.compile(
    r"(?<!\|)\|\s*+(?:\S*/)?(head|tail|cat|sort|uniq|wc|tr|cut|sed|awk|tee|column|jq|less|more|xxd|fold)\b[^|&]*+$"
)
_GIVES_VERDICT = re.compile(r"\bexit\b|\s(?:-[a-z]*e[a-z]*|--exit-status)\b")
_ENDS_IN_CD = re.compile(r"(?:^|;|&&)\s*+cd(?:\s[^;&|()]*+)?(?:\|\|\s*+exit[\d\s]*+)?;?$")
_LITERAL = re.compile(rf"(?<![\w=-])({NAME})=(?:\"([^\"$`]*+)\"|'([^']*+)'|([^\s\"'$`(;]*+)(?![^\s;]))")
_EXAMPLE_TOKEN = re.compile(r"your|example|xxxx", re.I)


def warnings(plan: Plan, flow: Flow, sections: list[Section]) -> list[Diagnostic]:
    found = [
        *_literal_secrets(plan),
        *_stray_fences(plan, sections),
        *_teardown(plan, flow),
        *_choices(plan),
    ]
    pipefail = any(
        "pipefail" in block.script.words for block in (plan.variables.blocks if plan.variables else ())
    )
    for step, block in plan.blocks():
        found += _block(step, block, pipefail)
    for step in plan.steps:
        if step.blocks and not any(block.is_check for block in step.blocks) and not _is_manual(step):
            found.append(
                (step.line, f"step {step.id} has no check", "Add a verify block, or an Expected paragraph.")
            )
    return [plan.source.warning(*warning) for warning in found]


# A line, a message and a way out.
_Warning = tuple[int, str, str]


def _is_manual(step: Step) -> bool:
    return any(marker is Marker.MANUAL for marker, _ in step.marks)


def _block(step: Step, block: Block, pipefail: bool) -> Iterator[_Warning]:
    bare = re.sub(r"(\|\||&&|\||\belse)[ \t]*+\n", r"\1 ", _NESTED.sub("x", lex(block.code).bare))
    commands = [
        line.strip()[-1000:] for line in re.sub(r"\n[ \t]*+fi\b", "; fi", bare).split("\n") if line.strip()
    ]
    last, line = "".join(commands[-1:]), block.line + block.code.rstrip().count("\n") + 1
    if block.role in (Role.VERIFY, Role.OBSERVE) and not block.expected:
        fix = "Let its exit code tell, or add an Expected paragraph."
        tidying_up = len(commands) > 1 and re.search(r"\|\|\s*(?:true|:)$", last)
        gives_up = re.search(r"\b(?:exit [1-9]|false)|:\?", block.code)
        only_prints = all(map(_ONLY_PRINTS.fullmatch, commands))
        if (only_prints or _FALLS_BACK.search(last)) and not (tidying_up or (gives_up and "||" not in last)):
            yield line, "this check cannot fail: it ends with exit 0 whatever it finds", fix
        elif (pipe := _FILTER.search(last)) and not (pipefail or "pipefail" in bare):
            decides = pipe[1] in ("jq", "awk") and _GIVES_VERDICT.search(block.code.rpartition(pipe[1])[2])
            if not decides:
                yield (
                    line,
                    f"this check cannot fail: a pipe exits as its last command, `{pipe[1]}`, does",
                    fix,
                )
    if step.id != "0" and _ENDS_IN_CD.search(last):
        message = "this block ends in `cd`, but the next starts in the plan's folder"
        yield line, message, "Put the `cd` in step 0."


def _literal_secrets(plan: Plan) -> Iterator[_Warning]:
    fix = "Make it a `secret` input, and revoke this one if the plan was ever shared."
    for number, line in enumerate(plan.source.lines, 1):
        if any(not _EXAMPLE_TOKEN.search(line[start:end]) for start, end in secret_spans(line)):
            yield number, "this looks like a literal secret", fix
    for _, block in plan.blocks():
        for number, line in enumerate(block.code.split("\n"), block.line + 1):
            for name, *values in _LITERAL.findall(line) if "=" in line and not has_secret(line) else ():
                value = "".join(values)
                if is_secret_name(name) and len(value) >= MIN_SECRET_LENGTH and value[0] not in "/~.<":
                    yield number, f"{name} looks like a literal secret", fix


def _stray_fences(plan: Plan, sections: list[Section]) -> Iterator[_Warning]:
    for section in sections:
        if section.kind not in (Kind.STEP, Kind.UPDATE, Kind.TEARDOWN):
            for fence in runnable_fences(section):
                fix = "Move it into a numbered step, or mark it `norun`."
                yield fence.line, "this shell fence is outside any step, so it never runs", fix


def _teardown(plan: Plan, flow: Flow) -> Iterator[_Warning]:
    if plan.steps and not plan.teardown:
        yield 0, "the plan has no Teardown section", "Add `## Teardown`, to say how to remove what it makes."
    # What step 0 only gives a first value to, such as ID="", is not known.
    known = {name for name in flow.step_zero if all(step.id == "0" for step, _ in flow.setters[name])}
    known |= flow.recorded_by.keys() | {question.name for question in plan.inputs}
    steps = {step.id: step for step in plan.steps}
    for undo in plan.teardown:
        for block in undo.blocks:
            for name in sorted((flow.of(block).needs & flow.setters.keys()) - known):
                setter = next((it.id for it, _ in flow.setters[name] if it in plan.steps), None)
                if setter is None:
                    continue
                if name.endswith("()"):
                    fix = "Define it in step 0."
                else:
                    fix = f"Record it in step {setter}: → Live State: `{name.lower()}` = `${name}`."
                yield block.line, f"teardown needs {name}, which step {setter} sets and nothing records", fix
            known |= flow.of(block).sets
    for undone in dict.fromkeys(undone for undo in plan.teardown for undone in undo.undoes):
        if undone in steps and not any(block.role is Role.OBSERVE for block in steps[undone].blocks):
            message = f"step {undone} is undone by teardown but has no observe block"
            yield (
                steps[undone].line,
                message,
                "Add one, or teardown may remove something that was already there.",
            )


def _choices(plan: Plan) -> Iterator[_Warning]:
    for question in plan.inputs:
        if question.default is not None and not question.allows(question.default):
            yield (
                question.line,
                f"the default of {question.name} is not one of its options",
                "Correct either.",
            )
    inputs = {question.name: question for question in plan.inputs}
    for name, value, line in {condition for step in plan.all_steps for condition in step.conditions}:
        if name in inputs and not inputs[name].allows(value):
            yield (
                line,
                f"this branch never runs: {name} can't be {value!r}",
                f"Use one of {', '.join(inputs[name].options)}.",
            )
