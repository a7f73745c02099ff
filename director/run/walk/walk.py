"""`walk`: a guide's blocks in order. A person chooses for each, or with `--yes` they all run."""

import re
import signal
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import StrEnum
from typing import Protocol

from director.plan.diagnostics import Diagnostic, Refusal
from director.plan.flow import FROM_BASH
from director.plan.guide.model import Entry, Guide, Kind, Question
from director.plan.guide.questions import FROM_ENVIRONMENT
from director.plan.guide.read import read_guide
from director.plan.guide.selection import answers_from, select, unanswered
from director.plan.model import Block, Step
from director.plan.source import Source
from director.run import runner
from director.run.blocks import WITHHELD
from director.run.capture import Capture, for_journal
from director.run.context import End, Inputs, Site, Stop, Verb
from director.run.ports import AT_TERMINAL, Options, Ports
from director.run.walk.history import GuideDeployment, WalkBegan, WalkHistory, keys_of, read_history
from director.run.walk.shell import WalkShell
from director.shell.shell import Job
from director.shell.syntax import check_syntax
from director.state import events as ev
from director.state.model import Outcome

# Commands that ask for a password or a "yes" only now and then.
_MAY_ASK = r"\b(?:sudo|ssh|scp|rsync|git (?:clone|push|pull)|apt|apt-get|yum|dnf|pacman|terraform|npx)\b"
# On the terminal, Ctrl-C makes a block exit with this, so that it ends the block and not the walk.
_STOPPED = 125


class Choice(StrEnum):
    RUN = "run"
    RETRY = "retry"
    SKIP = "skip"
    EDIT = "edit"
    QUIT = "quit"


class Prompter(Protocol):
    """The person who walks the guide."""

    def read_up_to(self, entry: Entry | None) -> None:
        """Show the prose that leads to this block; with None, what follows the last."""

    def show(self, entry: Entry, remarks: Sequence[str]) -> None: ...

    def choose(self, choices: Sequence[Choice], default: Choice | None) -> Choice: ...

    def answer(self, question: Question) -> str | None: ...

    def edit(self, text: str) -> str | None: ...

    def goes_on(self, entry: Entry) -> bool: ...


def walk(
    deployment: GuideDeployment, options: Options, ports: Ports, person: Prompter | None, *, cleanup: bool
) -> runner.RunResult:
    guide, name = deployment.guide, deployment.name
    entries = select(guide, cleanup=cleanup, start=options.start, only=options.only, skip=options.skip)
    answers = answers_from(guide, options.sets)
    if not entries:
        what = "clean-up section with commands" if cleanup else "block to run"
        raise Refusal(Diagnostic(f"there is no {what}", f"`director walk {name} --list` shows why.", name))
    if not (person or options.yes):
        fix = "Run it in one; or add --yes to run every block, after reading them with --list."
        problem = Diagnostic("a walk needs a terminal, so nothing ran", fix, name, severity="waiting")
        raise Refusal(problem, exit_code=3)
    with deployment.locked("walk", ports) as lock:
        history, keys = read_history(deployment.file, cleanup=cleanup), keys_of(guide)
        partial = bool(options.start or options.only)
        left = [entry for entry in entries if keys[entry] not in history.done]
        resumed = bool(person and not partial and 0 < len(left) < len(entries) and person.goes_on(left[0]))
        if not (resumed or partial or cleanup):
            history = WalkHistory()
        if not person:
            known = {*answers, *(name for name, value in history.values.items() if value is not None)}
            _refuse_unattended(guide, entries, known, ports.environ)
        begun = WalkBegan(cleanup, afresh=not (resumed or partial))
        body = _Walk(guide, left if resumed else entries, answers, history, begun, person).run
        return runner.run(deployment, Verb("walk", body), Inputs(), options, ports, lock)


def _refuse_unattended(
    guide: Guide, entries: list[Entry], known: set[str], environ: Mapping[str, str]
) -> None:
    source = guide.plan.source
    problems = [
        source.error(line, f"{question.written} has no answer", f"Add --set {question.name}=VALUE.")
        for question, line in unanswered(guide, entries, known, environ)
    ]
    for entry in entries:
        if entry.reason and entry.kind is not Kind.IGNORED:
            what = "unreadable" if entry.kind is Kind.UNREADABLE else "interactive"
            fix = f"Add --skip {entry.line}, or walk the guide in a terminal without --yes."
            problems.append(source.error(entry.line, f"this block is {what}: {entry.reason}", fix))
    if problems:
        raise Refusal(*sorted(problems, key=lambda problem: problem.line))


class _Walk:
    _site: Site
    _shell: WalkShell

    def __init__(
        self,
        guide: Guide,
        entries: list[Entry],
        answers: dict[str, str],
        history: WalkHistory,
        begun: WalkBegan,
        person: Prompter | None,
    ) -> None:
        self._guide, self._entries, self._history, self._begun = guide, entries, history, begun
        self._person = person
        self._questions = {question.name: question for question in guide.questions}
        self._answers = answers
        # As in a plan, `--set` wins over the guide's own assignment.
        self._pinned = {name: value for name, value in answers.items() if name not in self._questions}
        self._answered = {*answers, *(name for name, value in history.values.items() if value is not None)}
        steps = (*guide.plan.steps, *guide.plan.teardown)
        self._steps = {line: step for step in steps for line in range(step.line, step.end + 1)}
        self._line = entries[0].line

    def run(self, site: Site) -> End:
        self._site, self._shell = site, WalkShell(site, self._guide, self._history)
        site.emit(self._begun)
        if lost := [name for name in self._shell.restore() if name not in self._answers]:
            site.emit(ev.Note(f"Secrets aren't kept between walks, so {', '.join(lost)} is not set."))
        for name, value in self._answers.items():
            question = self._questions.get(name)
            self._shell.give(name, value, export=not question or question.is_variable)
        options, first = site.run.options, self._entries[0]
        if options.start:
            self._shell.jump_to(first)
        elif first.in_cleanup and self._begun.afresh:
            self._shell.begin_cleanup(first)
        try:
            ran = [self._take(entry) for entry in self._entries]
        except KeyboardInterrupt:
            return End(Outcome.INTERRUPTED, f"interrupted at line {self._line}", "interrupted")
        if self._person and not options.only:
            self._person.read_up_to(None)
        summary = f"{sum(ran)} of {len(ran)} block{'s' * (len(ran) > 1)} ran"
        if samples := sum(entry.kind is Kind.OUTPUT for entry in self._guide.entries):
            summary += f"; {samples} more {'was' if samples == 1 else 'were'} read as output"
        if not first.in_cleanup and self._guide.plan.teardown:
            summary += f". To clean up: {site.run.command('--cleanup')}"
        return End(Outcome.DONE, summary, "walked")

    def _step_of(self, entry: Entry) -> Step:
        """A block that its author set aside may be in no step."""
        alone = Step(f"0.{entry.line}", entry.heading.text, entry.line, entry.line, (), (), (), ())
        return self._steps.get(entry.line, alone)

    def _take(self, written: Entry) -> bool:
        """Returns whether the block ran."""
        site, person, entry, step = self._site, self._person, written, self._step_of(written)
        if site.run.options.only:
            self._shell.jump_to(entry)
        self._line, began_in, failure = entry.line, site.shell.folder, ""
        site.run.ports.cancel.check()
        if person:
            site.run.progress.step = step.id
            person.read_up_to(entry)
        elif step.id != site.run.progress.step:
            site.start(step)
        choice = self._offer(entry)
        while choice is not Choice.SKIP:
            if choice is Choice.QUIT:
                raise self._stop(entry, failure)
            if choice is Choice.EDIT:
                entry = self._edited(entry)
            elif entry.block and self._fill_in(entry, entry.block):
                failure = self._run(step, entry, entry.block, edited=entry is not written)
                if not failure:
                    self._shell.note(written, entry, began_in, ran=True)
                    return True
                if not person:
                    raise self._stop(entry, failure)
                site.emit(ev.Remark(step.id, f"line {entry.line} failed: {failure}"))
                choice = person.choose([Choice.RETRY, Choice.EDIT, Choice.SKIP, Choice.QUIT], None)
                continue
            choice = self._offer(entry)
        site.emit(ev.StepSkipped(step.id, f"line {entry.line}"))
        self._shell.note(written, entry, began_in, ran=False)
        return False

    def _offer(self, entry: Entry) -> Choice:
        misplaced = self._shell.misplacement(entry)
        if not self._person:
            if misplaced:
                raise self._stop(entry, misplaced)
            self._site.emit(
                ev.Instruction(self._site.run.progress.step, f"line {entry.line}:", [entry.command])
            )
            return Choice.RUN
        values, mask = self._site.shell.values, self._site.run.masker.mask
        doubts = [f"It destroys something: `{entry.destroys}`."] if entry.destroys else []
        doubts += [text for text in (entry.caution, misplaced and f"Careful: {misplaced}.") if text]
        remarks = [f"{name} = {mask(values[name])}" for name in entry.asks if self._is_answered(name)]
        if (folder := entry.folder or self._shell.shown_folder) != ".":
            remarks.append(f"in {folder.rstrip('/')}/")
        if entry.reason:
            remarks.append(f"{entry.reason[0].upper()}{entry.reason[1:]}.")
        if entry.elsewhere:
            remarks.append("The lines for that session never run here: type them there.")
        elif entry.block and entry.block.tty:
            remarks.append("It gets the terminal. Ctrl-C ends it, and the walk goes on.")
        self._person.show(entry, [*remarks, *doubts])
        if not entry.block:
            return self._person.choose([Choice.SKIP, Choice.EDIT, Choice.QUIT], None)
        if doubts:
            self._site.run.ports.console.forget_typing()
        return self._person.choose(
            [Choice.RUN, Choice.SKIP, Choice.EDIT, Choice.QUIT], None if doubts else Choice.RUN
        )

    def _is_answered(self, name: str) -> bool:
        question = self._questions.get(name)
        from_anywhere = not question or question.takes_environment
        return name in self._site.shell.values and (from_anywhere or name in self._answered)

    def _fill_in(self, entry: Entry, block: Block) -> bool:
        """Ask what the block needs, such as a variable whose block was skipped. False if none is given."""
        for name in dict.fromkeys([*entry.asks, *(use.name for use in block.script.uses)]):
            supplied = name not in entry.asks and (
                FROM_BASH.fullmatch(name) or FROM_ENVIRONMENT.fullmatch(name)
            )
            if self._is_answered(name) or supplied:
                continue
            question = self._questions.get(name, Question(name, f"${name}", entry.line))
            if not self._person:
                raise self._stop(entry, f"nothing has set {name}", f"Add --set {name}=VALUE.")
            if (answer := self._person.answer(question)) is None:
                return False
            self._shell.give(name, answer, export=question.is_variable)
            self._answered.add(name)
        return True

    def _edited(self, entry: Entry) -> Entry:
        text = self._person and self._person.edit(entry.command + "\n")
        if not text or text.strip() == entry.command.strip():
            return entry
        fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", text)))
        guide = read_guide(Source("edit", f"{fence}bash\n{text.rstrip()}\n{fence}\n".encode()), check_syntax)
        self._questions = {question.name: question for question in guide.questions} | self._questions
        return replace(guide.entries[0], listing=entry.listing, folder=entry.folder, result=entry.result)

    def _run(self, step: Step, entry: Entry, block: Block, *, edited: bool) -> str:
        """Returns why it failed."""
        site, run, shell = self._site, self._site.run, self._site.shell
        in_background = re.search(r"(?m)(?<![&|>])&\s*(?:$|#)", block.code)
        tty = bool(self._person and (block.tty or (re.search(_MAY_ASK, block.code) and not in_background)))
        how = AT_TERMINAL if self._person else "--yes"
        run.store.record(
            ev.StepActing(step.id, f"line {entry.line}{', as edited' if edited else ''} ({how})", "")
        )
        site.emit(ev.BlockStarted(step.id, entry.line, block.code, "", 0))
        run.require_record(sync=True)
        capture = Capture(run.masker, lambda text: site.emit(ev.Output(step.id, text, tty)), keep_escapes=tty)
        code = f"trap 'exit {_STOPPED}' INT; {block.code}" if tty else block.code
        job = Job(code, None, capture.feed, lambda: site.emit(ev.StillRunning(step.id)), tty, self._pinned)
        job = job._replace(on_secret=lambda secret: run.masker.add(secret, declared=False))
        carried_folder, started = shell.folder, time.monotonic()
        shell.folder = self._shell.folder_for(entry)
        result = shell.run(job)
        stopped = tty and result.exit_code == _STOPPED
        passed = not result.exit_code or (stopped and "never ends" in entry.reason)
        # A block that failed is tried again from where it began.
        shell.folder = result.folder if passed and not entry.folder else carried_folder
        run.masker.learn({name: shell.values[name] for name in shell.changed if name in shell.values})
        shell.changed.clear()
        output, seconds = capture.finish(), round(time.monotonic() - started, 3)
        output = for_journal(run.masker.mask(output)) if result.state_read or not output else WITHHELD
        exit_code = 128 + signal.SIGINT if stopped else result.exit_code
        site.emit(ev.BlockEnded(step.id, entry.line, block.role, exit_code, seconds, output))
        if result.interrupted or (result.exit_code and run.ports.cancel.signals):
            raise KeyboardInterrupt
        if entry.result:
            text = "The guide shows this result. It is not compared:"
            site.emit(ev.Instruction(step.id, text, [entry.result.code]))
        if passed or stopped:
            return "" if passed else "stopped by Ctrl-C"
        return result.complaint(job, entry.line)

    def _stop(self, entry: Entry, failure: str, fix: str = "") -> Stop:
        again = self._site.run.command("--cleanup") if entry.in_cleanup else self._site.run.command()
        if not failure:
            return Stop(Outcome.WAITING, f"stopped at line {entry.line}. To go on: {again}", status="stopped")
        fix = fix or (
            f"{again} offers to go on from here." if self._person else f"Mend it, or add --skip {entry.line}."
        )
        problem = self._guide.plan.source.error(entry.line, f"this block failed: {failure}", fix)
        return Stop(Outcome.FAILED, f"failed at line {entry.line}: {failure}", problem, status="failed")
