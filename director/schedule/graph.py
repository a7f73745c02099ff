"""The plans that a command works on, and which requires which."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from director.plan.diagnostics import Diagnostic, Refusal
from director.plan.model import Requirement
from director.run.deployment import Deployment
from director.run.vault import Vault
from director.state.model import SECRET_PRESENT


class PlanGraph:
    """Opens each plan once in each environment, however it is named."""

    def __init__(self) -> None:
        self._by_name: dict[tuple[str, str], Deployment] = {}
        self._by_record: dict[Path, Deployment] = {}
        self._edges: dict[Deployment, dict[Requirement, Deployment | None]] = {}

    def open(self, path: Path, env: str = "") -> Deployment:
        key = os.path.realpath(path), env
        if key not in self._by_name:
            deployment = Deployment(path, env)
            self._by_name[key] = self._by_record.setdefault(deployment.file.path, deployment)
        return self._by_name[key]

    def open_all(self, paths: Iterable[Path], env: str) -> list[Deployment]:
        return list(dict.fromkeys(self.open(path, env) for path in paths))

    def requirements(self, deployment: Deployment) -> dict[Requirement, Deployment | None]:
        """In the same environment. None stands for a file that is missing."""
        if deployment not in self._edges:
            paths = {
                requirement: deployment.required_path(requirement) for requirement in deployment.plan.requires
            }
            self._edges[deployment] = {
                requirement: self.open(path, deployment.env) if os.path.lexists(path) else None
                for requirement, path in paths.items()
            }
        return self._edges[deployment]

    def required_by(self, deployments: Iterable[Deployment]) -> list[Deployment]:
        """Every plan that these require, directly or not, under any condition. Refuses a cycle."""
        found: dict[Deployment, None] = {}
        for root in deployments:
            chain = {root: iter(self.requirements(root).items())}
            while chain:
                last = next(reversed(chain))
                requirement, required = next(chain[last], (None, None))
                if requirement is None:
                    del chain[last]
                    found |= {last: None} if chain else {}
                elif required in chain:
                    raise Refusal(
                        _cycle(last, requirement, [*list(chain)[list(chain).index(required) :], required])
                    )
                elif required and required not in found:
                    chain[required] = iter(self.requirements(required).items())
        return list(found)

    def outdated_values(self, deployment: Deployment, taken: Mapping[str, str]) -> dict[str, str]:
        """Those that a required plan's record now has another value for, each with that plan's name."""
        found = {}
        with suppress(Refusal):
            wanted = any(requirement.values for requirement in deployment.plan.requires)
            for requirement, required in self.requirements(deployment).items() if wanted else ():
                state, offered = required and required.file.state, offers(required) if required else {}
                for name in taken.keys() & requirement.values if required and state and state.up else ():
                    assert required and state
                    key = offered.get(name, offered.get(name.lower()))
                    text = state.realized.get(key) if key else state.resolved_inputs.get(name.lower())
                    now = None if text in (None, SECRET_PRESENT) else Vault(required).read(text or "")
                    own = (
                        name in (it.name for it in deployment.plan.inputs)
                        and name.lower() not in deployment.file.state.followed
                    )
                    if now not in (None, taken[name]) and not own:
                        found[name] = required.name
        return found

    def missing_values(self, deployment: Deployment) -> Iterator[Diagnostic]:
        """Each name in a ``(for `X`)`` that the required plan can never give."""
        for requirement, required in self.requirements(deployment).items():
            offered = offers(required) if required and requirement.values else {}
            for name in (
                name for name in requirement.values if name not in offered and name.lower() not in offered
            ):
                lack = (
                    f"has no input or recorded value {name}"
                    if required
                    else f"is missing, so {name} has no source"
                )
                fix = (
                    f"Record it there, in a step with no hosts: → Live State: `{name.lower()}` = `${name}`."
                    if required
                    else "Put it there."
                )
                yield deployment.plan.source.error(requirement.line, f"{requirement.file} {lack}", fix)


def offers(deployment: Deployment) -> dict[str, str]:
    """The names under which a plan hands values on, each with its key in `realized`; none for an input."""
    values = [
        v
        for step in deployment.plan.all_steps
        if not step.hosts
        for part in step.records
        for v in part.values
    ]
    recorded = {value.name.lower(): value.name for value in values}
    recorded |= {value.variable: value.name for value in values if value.variable}
    return recorded | dict.fromkeys(deployment.flow.given, "")


def required_paths(deployment: Deployment) -> set[Path]:
    """The plans that it requires, with the inputs that it was applied with."""
    stored = deployment.file.state.resolved_inputs
    values = {q.name: stored.get(q.name.lower(), q.default or "") for q in deployment.plan.inputs}
    wanted = (requirement for requirement in deployment.plan.requires if requirement.applies(values))
    return {Path(os.path.realpath(deployment.required_path(requirement))) for requirement in wanted}


def _cycle(deployment: Deployment, requirement: Requirement, chain: list[Deployment | None]) -> Diagnostic:
    names = " → ".join(member.text.path.name for member in chain if member)
    message = f"these plans require each other in a cycle: {names}"
    return deployment.plan.source.error(requirement.line, message, "Remove one requirement.")
