"""What a model or the page may reach: the plans of one folder, and the inputs that they declare."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from director.common.secret_shapes import has_secret, is_secret_name
from director.plan.diagnostics import Diagnostic, Refusal
from director.plan.model import Input
from director.plan.parse import parse
from director.plan.sections import read_sections
from director.plan.source import Source
from director.run.deployment import Deployment
from director.run.ports import ANSWER
from director.schedule.graph import PlanGraph
from director.state.instance import open_record, plan_of


@dataclass(frozen=True)
class Folder:
    # With its symlinks resolved.
    path: Path
    # The only environment that may be reached. Empty for any.
    env: str
    find: Callable[[Path], list[Path]]

    def plans(self) -> list[Path]:
        return [path for path in self.find(self.path) if self._holds(path)]

    def name_of(self, path: Path | str) -> str:
        return str(path).removeprefix(f"{self.path}/")

    def environment(self, name: str | None) -> str:
        if self.env and name and name != self.env:
            raise Refusal(
                Diagnostic(f"this server reaches only the environment {self.env}", "Leave out env.")
            )
        return name or self.env

    def locate(self, name: str, env: str) -> Path:
        """The name is only looked up, and never made into a path."""
        plans = {path.name: path for path in self.plans()}
        path = plans.get(name) or plans.get(f"{name}.md")
        if not path:
            raise Refusal(
                Diagnostic("there is no such plan", f"The plans are: {', '.join(plans) or 'none'}.")
            )
        self.require_inside(path, env, PlanGraph())
        return path

    def require_inside(self, path: Path, env: str, graph: PlanGraph) -> list[Path]:
        """Returns the files that the plan reaches."""
        reached = [path, self.path / env / path.name]
        try:
            deployments = [graph.open(path, env)]
            for each in deployments:
                reached += [each.file.path, each.text.path, *map(each.required_path, each.plan.requires)]
                reached += (used.source.path for used in each.plan.used)
                deployments += [
                    it for it in graph.requirements(each).values() if it and it not in deployments
                ]
        except Refusal as refusal:
            # A plan that can't be read runs nothing, but its problems quote the files that it led to.
            reached += _quoted_in(refusal.diagnostics) + _used_by(path)
            with suppress(Refusal):
                reached += filter(None, [plan_of(open_record(path, env))])
        if not all(map(self._holds, reached)):
            fix = "A person has to run it, or serve a folder that holds them all."
            raise Refusal(
                Diagnostic(
                    "its record, or a plan that it requires or uses, is outside the folder", fix, path.name
                )
            )
        return reached

    def _holds(self, path: Path) -> bool:
        try:
            return path.resolve().is_relative_to(self.path)
        except (OSError, RuntimeError, ValueError):
            return False


def _quoted_in(problems: Iterable[Diagnostic]) -> list[Path]:
    return [Path(problem.file) for problem in problems if problem.file]


def _used_by(path: Path) -> list[Path]:
    try:
        source = Source.read(path)
        plan, _, _ = parse(source, read_sections(source))
    except Refusal as refusal:
        return _quoted_in(refusal.diagnostics)
    return [used.source.path for used in plan.used]


def is_settable(question: Input) -> bool:
    return not (question.secret or is_secret_name(question.name))


def check_sets(deployment: Deployment, sets: Mapping[str, str]) -> None:
    """On the command line any variable can be set, which would be a way to change what a block runs."""
    inputs = {question.name: question for question in deployment.plan.inputs}
    # A step's question can be answered only once it has been put.
    asked = {gate.shown for gate in deployment.file.state.pending.values() if gate.kind == ANSWER}
    for name, value in sets.items():
        if name not in inputs.keys() | asked:
            known = ", ".join(known for known in inputs if is_settable(inputs[known])) or "none"
            raise Refusal(Diagnostic(f"{name} is no input of this plan", f"Its inputs are: {known}."))
        if is_secret_name(name) or (name in inputs and inputs[name].secret) or has_secret(value):
            raise Refusal(
                Diagnostic(f"{name} is secret, so it can't be set here", "A person has to give it.")
            )
