"""A command's runs as JUnit XML: a suite for each run, and a case for each step on each host.

A test has a suite for each plan, and a case for each property of each step.
"""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from director.cli.renderers import describe
from director.common.secret_shapes import hide_secrets
from director.common.text import printable
from director.plan.diagnostics import Diagnostic, Refusal
from director.run.runner import RunResult
from director.schedule.testing.proof import IN_WORDS, Proof, Result
from director.state import events as ev
from director.state.keys import item_of, machine_of
from director.state.model import Outcome, Verdict

_ELEMENTS = {"error": "failure", "waiting": "skipped"}
_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


@dataclass
class _Case:
    name: str
    seconds: float = 0
    output: list[str] = field(default_factory=list)
    # The element's tag, its message and its text.
    verdict: tuple[str, str, str] | None = None
    # Its step was finished, skipped or checked.
    reached: bool = False


@dataclass
class _Suite:
    plan: str
    verb: str
    started: str = ""
    began: float = field(default_factory=time.monotonic)
    seconds: float = 0
    step: str = "before the first step"
    cases: dict[tuple[str, str], _Case] = field(default_factory=dict)

    def case(self, host: str = "") -> _Case:
        item, machine = item_of(host), machine_of(host)
        name = self.step + (f" [{item}]" if item else "") + (f" on {machine}" if machine else "")
        return self.cases.setdefault((self.step, host), _Case(name))

    def end(self, outcome: str, summary: str, *, failed: bool) -> None:
        """A run that went wrong outside any step, or was interrupted, must not pass for green."""
        tag = {Outcome.WAITING: "skipped", Outcome.REFUSED: "error"}.get(Outcome(outcome), "failure")
        if failed and not any(case.verdict and case.verdict[0] == tag for case in self.cases.values()):
            self.cases["", ""] = _Case(self.verb, verdict=(tag, summary, ""))
        for (step, _), case in self.cases.items():
            if failed and step == self.step and not (case.verdict or case.reached):
                case.verdict = "skipped", "the run stopped before this was done", ""

    def fold_into_hosts(self) -> None:
        """A step on hosts has no case of its own, unless it stopped as a whole, as at its gate."""
        for step in {step for step, host in self.cases if host}:
            if (step, "") in self.cases and not self.cases[step, ""].verdict:
                del self.cases[step, ""]


class JunitReport:
    def __init__(self, path: Path, verb: str) -> None:
        """The file is emptied at once, so that a killed run doesn't leave the last one's report."""
        if path.suffix.lower() == ".md":
            raise Refusal(
                Diagnostic("--junit would overwrite this", "Name the report: --junit out.xml", str(path))
            )
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(b"")
        except OSError as error:
            problem = Diagnostic(
                f"the report can't be written: {error.strerror}", "Nothing was run.", str(path)
            )
            raise Refusal(problem) from None
        self._path, self._verb = path, verb
        self._suites: list[_Suite] = []
        self._running: dict[str, _Suite] = {}

    def add(self, event: ev.Event) -> None:
        if isinstance(event, ev.RunStarted):
            self._running[event.plan] = _Suite(event.plan, event.verb, event.time)
            self._suites.append(self._running[event.plan])
        if not (suite := self._running.get(event.plan)):
            return
        if (
            isinstance(event, ev.StepFinished | ev.StepSkipped)
            or getattr(event, "result", "") == Verdict.PASS
        ):
            suite.case(event.host).reached = True
        match event:
            case ev.StepStarted():
                suite.step = f"{event.step}. {event.title}"
                suite.case()
            case ev.BlockEnded():
                suite.case(event.host).seconds += event.seconds
                suite.case(event.host).output += event.output.splitlines()
            case ev.Problem() if event.severity in _ELEMENTS:
                case, text = suite.case(event.host), f"{event.file}:{event.line}\n{event.source}\n{event.fix}"
                case.verdict = case.verdict or (_ELEMENTS[event.severity], event.message, text)
            case ev.RunEnded():
                suite.fold_into_hosts()
                suite.seconds = time.monotonic() - self._running.pop(event.plan).began
                suite.end(
                    event.outcome,
                    event.summary,
                    failed=event.outcome not in (Outcome.DONE, Outcome.UNCHECKED),
                )
            case _ if text := describe(event):
                suite.case(event.host).output.append(text)

    def write(self, results: Sequence[RunResult]) -> None:
        for result in results:
            suites = [suite for suite in self._suites if suite.plan == result.plan]
            if not suites:
                suites = [_Suite(result.plan, self._verb)]
                self._suites += suites
            if not any(case.verdict for suite in suites for case in suite.cases.values()):
                suites[-1].end(result.outcome, result.summary, failed=bool(result.exit_code))
        self._save()

    def write_proofs(self, proofs: Sequence[Proof]) -> None:
        self._suites += map(_suite_of, proofs)
        self._save()

    def _save(self) -> None:
        root = Element("testsuites", name=f"director {self._verb}")
        root.extend(map(_element, self._suites))
        _count(root)
        indent(root)
        self._path.write_bytes(tostring(root, encoding="utf-8", xml_declaration=True) + b"\n")


def _suite_of(proof: Proof) -> _Suite:
    suite = _Suite(proof.plan, "test")
    for row in proof.rows.values():
        for about, result in row.results.items():
            case = suite.cases[row.step, about] = _Case(f"{row.step}. {row.title}: {IN_WORDS[about]}")
            found = [it.problem for it in proof.findings if it[:3] == (row.step, about, result)]
            if result is not Result.PASS:
                tag = "failure" if result is Result.FAIL else "skipped"
                case.verdict = tag, found[0].message if found else result, _details(found)
    general = [it.problem for it in proof.findings if not it.step]
    # What was not tested is only skipped, and a report of skips would pass for green.
    if general or proof.stopped or (proof.exit_code and not proof.steps_with(Result.FAIL)):
        suite.cases["", ""] = _Case("test", verdict=("failure", proof.summary, _details(general)))
    if proof.left:
        suite.cases["", "left"] = _Case(
            "left behind", output=proof.left, verdict=("skipped", proof.left[0], "")
        )
    return suite


def _details(problems: Sequence[Diagnostic]) -> str:
    return "\n".join(f"{it.place}\n{it.source}\n{it.fix}" for it in problems)


def _element(suite: _Suite) -> Element:
    name = _clean(f"{suite.verb} {suite.plan}".strip())
    element = Element("testsuite", name=name, time=f"{suite.seconds:.3f}")
    if suite.started:
        element.set("timestamp", suite.started.removesuffix("Z"))
    for case in suite.cases.values():
        names = {"name": _clean(case.name), "classname": _clean(suite.plan), "time": f"{case.seconds:.3f}"}
        child = SubElement(element, "testcase", names)
        if case.verdict:
            tag, message, text = case.verdict
            # GitLab shows the text and drops the attribute, so the reason is in both.
            SubElement(child, tag, message=_clean(message)).text = _clean(f"{message}\n{text}".strip())
        if case.output:
            SubElement(child, "system-out").text = _clean("\n".join(case.output))
    _count(element)
    return element


def _count(element: Element) -> None:
    for name, tag in {"tests": "testcase", **_COUNTS}.items():
        element.set(name, str(len(element.findall(f".//{tag}"))))


def _clean(text: str) -> str:
    """XML has no way to hold control characters."""
    return re.sub("[\ufffe\uffff]", "�", printable(hide_secrets(text), replacement="�"))
