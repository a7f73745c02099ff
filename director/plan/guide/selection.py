"""Which of a guide's blocks a walk takes, and what `--set` answers."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from director.plan.diagnostics import Diagnostic, Refusal
from director.plan.guide.model import Entry, Guide, Question
from director.plan.guide.questions import variable_name
from director.plan.guide.read import title_of
from director.plan.script import Script


def select(
    guide: Guide,
    *,
    cleanup: bool,
    start: str | None = None,
    only: Iterable[str] = (),
    skip: Iterable[str] = (),
) -> list[Entry]:
    part = [entry for entry in guide.entries if entry.in_cleanup == cleanup]
    wanted = {entry for name in only for entry in _named(guide, part, name, "--only", cleanup)}
    unwanted = {
        entry for name in skip for entry in _named(guide, list(guide.entries), name, "--skip", cleanup)
    }
    first = _named(guide, part, start, "--from", cleanup)[0].line if start else 0
    # A block that its author set aside runs only when its own line is named.
    asked_for = {entry for entry in wanted if str(entry.line) in only and entry.block}
    return [
        entry
        for entry in part
        if (entry.is_offered or entry in asked_for)
        and entry.line >= first
        and entry not in unwanted
        and (entry in wanted or not wanted)
    ]


def held_back(entries: Iterable[Entry]) -> list[Entry]:
    """The blocks that nobody should run without choosing to: they may not apply, and can't be taken back."""
    return [entry for entry in entries if entry.destroys and entry.caution]


def answers_from(guide: Guide, sets: Mapping[str, str]) -> dict[str, str]:
    """By variable. A question also goes by its placeholder, so `your-cluster=x` answers `<your-cluster>`."""
    blocks = [entry.block.script for entry in guide.entries if entry.block]
    variables = frozenset[str]().union(*(script.reads | script.assigns for script in blocks))
    answers: dict[str, str] = {}
    for given, value in sets.items():
        exact = [question.name for question in guide.questions if question.name == given]
        loose = [
            question.name
            for question in guide.questions
            if variable_name(given) in (question.name.upper(), *question.aliases)
        ]
        if not (names := exact or loose or ([given] if given in variables else [])):
            listed = ", ".join(question.name for question in guide.questions)
            fix = f"It asks for {listed}." if listed else "It has no questions."
            raise Refusal(
                Diagnostic(f"--set {given}: the guide has no such name", fix, guide.plan.source.name)
            )
        answers |= dict.fromkeys(names, value)
    return answers


def unanswered(
    guide: Guide, entries: Iterable[Entry], answered: Collection[str], environ: Collection[str]
) -> Iterator[tuple[Question, int]]:
    """What these blocks would have to ask, each with its line. A variable counts if its block is left out."""
    questions, known = {question.name: question for question in guide.questions}, set(answered)
    set_somewhere = {name for entry in guide.entries if entry.block for name in entry.block.script.assigns}
    for entry in entries:
        script = entry.block.script if entry.block else Script()
        lines = {use.name: entry.line + use.line for use in reversed(script.uses)}
        for name in dict.fromkeys([*entry.asks, *(name for name in lines if name in set_somewhere)]):
            question = questions.get(name, Question(name, f"${name}", entry.line))
            if name not in known and not (name in environ and question.takes_environment):
                known.add(name)
                yield question, lines.get(name, entry.line)
        known |= script.assigns | (set_somewhere if script.opaque else set())


def _named(guide: Guide, among: list[Entry], name: str, flag: str, cleanup: bool) -> list[Entry]:
    """A number is a fence's line if there is one there, and otherwise a step's, as `§2` always is."""
    steps = guide.plan.teardown if cleanup else guide.plan.steps
    numbered = [step for step in steps if name.removeprefix("§") in (step.id, step.id.rpartition(".")[2])]
    wanted = name.strip().casefold()
    found = (
        [entry for entry in guide.entries if str(entry.line) == name]
        or [entry for step in numbered for entry in among if step.line <= entry.line <= step.end]
        or [
            entry
            for entry in guide.entries
            if wanted in (entry.heading.text.casefold(), title_of(entry.heading).casefold())
        ]
    )
    if within := [entry for entry in found if entry in among]:
        return within
    file = guide.plan.source.name
    if found:
        fix = "Leave out --cleanup." if cleanup else "Add --cleanup."
        raise Refusal(Diagnostic(f"{flag} {name} is {'not ' if cleanup else ''}in the clean-up", fix, file))
    fix = f"Give a block's line, a step's §number or a heading; `director walk {file} --list` shows them."
    raise Refusal(Diagnostic(f"{flag} {name} names no block", fix, file))
