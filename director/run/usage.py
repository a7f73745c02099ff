"""Checking a command's --set and step flags against the plans that it names."""

from collections.abc import Sequence

from director.common.secret_shapes import always_secret_name, has_token
from director.plan.diagnostics import Diagnostic, Refusal
from director.run.deployment import Deployment
from director.run.ports import OTHER_GATES, Options
from director.run.questions import invalid
from director.run.selection import is_name
from director.run.values import is_text


def check_usage(named: Sequence[Deployment], required: Sequence[Deployment], options: Options) -> None:
    problems = [problem for name in options.sets for problem in _set(name, named, required, options)]
    plans = [plan for each in named for plan in (each.plan, *each.plan.used)]
    steps = [step for plan in plans for step in (*plan.all_steps, *plan.rollback)]
    numbered = [step for plan in plans for step in plan.steps]
    # With the steps that it may name, and whether it may name one item.
    flags = {
        "--approve": (options.approve - {"teardown", *OTHER_GATES}, steps, False),
        "--confirm": (options.confirm, steps, False),
        "--redo": (options.redo, steps, True),
        "--only": (options.only, numbered, True),
        "--skip": (options.skip, numbered, True),
        "--from": (frozenset([] if options.start is None else [options.start]), numbered, False),
    }
    for flag, (names, known, of_item) in flags.items():
        for step in sorted(name for name in names if not is_name(name, known, of_item=of_item)):
            fix = f"`director show {named[0].text.name}` lists its steps."
            problems.append(Diagnostic(f"{flag} {step}: there is no such step", fix, named[0].name))
    if problems:
        raise Refusal(*problems)


def _set(
    name: str, named: Sequence[Deployment], required: Sequence[Deployment], options: Options
) -> list[Diagnostic]:
    value, file = options.sets[name], named[0].name
    inputs = [(each, question) for each in (*named, *required) for question in each.plan.inputs]
    if takers := [(each, question) for each, question in inputs if question.name == name]:
        return [problem for each, question in takers for problem in invalid(each, question, value)]
    if not any(each.uses(name) for each in named):
        known = sorted({question.name for _, question in inputs})
        variables = {variable for each in named for variable in each.variables}
        import difflib

        meant = difflib.get_close_matches(name.upper(), [*known, *variables], 1)
        fix = f"Did you mean {meant[0]}?" if meant else f"The inputs are: {', '.join(known) or 'none'}."
        return [Diagnostic(f"--set {name}: there is no such input or variable", fix, file)]
    if always_secret_name(name) or has_token(value):
        fix = "Make it a `secret` input of the plan."
        return [Diagnostic(f"--set {name}: a secret can't be given as an argument", fix, file)]
    return [] if is_text(value) else [Diagnostic(f"--set {name}: the value isn't UTF-8 text", "", file)]
