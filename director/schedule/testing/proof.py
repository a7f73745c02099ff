"""What a test found: a table of steps by properties, and a finding for each cell that needs explaining."""

import threading
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from director.plan.diagnostics import Diagnostic, problem_json
from director.state.ledger import id_list


class Property(StrEnum):
    APPLIES = "applies"
    CHECK = "check"
    PROBE = "probe"
    SETTLES = "settles"
    UNDO = "undo"
    RETURNS = "returns"
    AGAIN = "again"
    FINALLY = "finally"
    DRIFT = "drift"
    KILL = "kill"
    ROLLBACK = "rollback"


IN_WORDS = {
    Property.APPLIES: "it applies",
    Property.CHECK: "the check can fail",
    Property.PROBE: "the probe sees the thing",
    Property.SETTLES: "it settles",
    Property.UNDO: "the undo works",
    Property.RETURNS: "it comes back",
    Property.AGAIN: "it runs again",
    Property.FINALLY: "the Finally works",
    Property.DRIFT: "drift is seen and mended",
    Property.KILL: "it survives a kill",
    Property.ROLLBACK: "the rollback works",
}


class Result(StrEnum):
    """From the least to the most serious."""

    PASS = "PASS"
    UNTESTED = "not tested"
    FAIL = "FAIL"


class Finding(NamedTuple):
    """One with no step is about the whole test, such as a required plan that didn't come up."""

    step: str
    about: Property
    result: Result
    problem: Diagnostic


@dataclass
class Row:
    step: str
    title: str
    # The properties that the step should have. One with no verdict was not tested.
    due: set[Property] = field(default_factory=set)
    verdicts: dict[Property, Result] = field(default_factory=dict)

    @property
    def results(self) -> dict[Property, Result]:
        wanted = self.due | self.verdicts.keys()
        return {it: self.verdicts.get(it, Result.UNTESTED) for it in Property if it in wanted}


@dataclass
class Proof:
    plan: str
    rows: dict[str, Row] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    # What no test with these inputs and flags could try. It fails nothing, but a pass doesn't cover it.
    untried: list[str] = field(default_factory=list)
    # What the test made, or may have, and has not removed; and the commands that would.
    left: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    # The exit code and the reason, for a test that never began or was cut short.
    stopped: tuple[int, str] | None = None
    # A step's hosts are judged side by side.
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def row(self, step: str, title: str = "") -> Row:
        return self.rows.setdefault(step, Row(step, title))

    def judge(self, step: str, about: Property, result: Result, problem: Diagnostic | None = None) -> None:
        """A cell keeps the worst that any of the step's blocks or hosts got."""
        with self._lock:
            if step:
                verdicts = self.row(step).verdicts
                verdicts[about] = max(result, verdicts.get(about, result), key=list(Result).index)
            if problem and (finding := Finding(step, about, result, problem)) not in self.findings:
                self.findings.append(finding)

    def steps_with(self, result: Result) -> list[str]:
        return [row.step for row in self.rows.values() if result in row.results.values()]

    @property
    def properties(self) -> list[Property]:
        return [it for it in Property if any(it in row.results for row in self.rows.values())]

    @property
    def exit_code(self) -> int:
        if self.stopped:
            return self.stopped[0]
        flawed = self.findings or self.steps_with(Result.FAIL) or self.steps_with(Result.UNTESTED)
        return 1 if flawed or not self.properties else 0

    @property
    def summary(self) -> str:
        if self.stopped:
            return self.stopped[1]
        if failed := self.steps_with(Result.FAIL):
            return f"failed at step {id_list(failed)}"
        if general := [it for it in self.findings if not it.step and it.result is Result.FAIL]:
            return f"failed: {general[0].problem.message}"
        if untested := self.steps_with(Result.UNTESTED):
            return f"nothing failed, but step {id_list(untested)} was not tested in full"
        return "nothing was tested" if self.exit_code else "passed"

    def as_json(self) -> dict[str, object]:
        steps = [{"step": it.step, "title": it.title, "results": it.results} for it in self.rows.values()]
        findings = [
            {"step": it.step or None, "property": it.about, "result": it.result, **problem_json(it.problem)}
            for it in self.findings
        ]
        return {
            "plan": self.plan,
            "passed": not self.exit_code,
            "summary": self.summary,
            "properties": self.properties,
            "steps": steps,
            "findings": findings,
            "untried": self.untried,
            "left": self.left,
            "advice": self.advice,
        }
