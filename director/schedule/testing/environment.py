"""The throwaway environment: making it, finding one that a killed test left, and clearing it away."""

import os
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from director.common.errors import DirectorError
from director.common.locks import is_locked, locked
from director.host.paths import data_dir
from director.run.deployment import Deployment
from director.run.probe import Answer
from director.schedule.graph import PlanGraph
from director.schedule.testing.proof import Proof
from director.schedule.testing.trial import Trial
from director.state.keys import step_label
from director.state.lock import user_lock
from director.state.recovery import catch_up_if_idle

_PREFIX = "test-"


def fresh_name() -> str:
    return f"{_PREFIX}{os.urandom(4).hex()}"


def abandoned(plan: Path) -> list[str]:
    """The environments of this plan's earlier tests, but for those that are still going."""
    folders = sorted(plan.resolve().parent.glob(f"{_PREFIX}*/"))
    marks = {folder.name: _mark(plan, folder.name) for folder in folders}
    return [env for env, mark in marks.items() if mark.exists() and not is_locked(mark)]


@contextmanager
def held(plan: Path, env: str) -> Iterator[None]:
    """The mark tells a test's environment from one that a person named alike, and its lock a live test."""
    mark = _mark(plan, env)
    mark.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    (mark.parent / ".gitignore").write_text("*\n")
    with locked(mark, seconds=1):
        yield


def clear_away(trial: Trial, proof: Proof, *, earlier: bool = False) -> None:
    """Tear down the plan, unless that is done, and those that it requires; and name what stays.

    The record stays too, for as long as a teardown could use it. An undo that is missing today may be
    written for the next test, which meets this one as `earlier`.
    """
    env, required = trial.options.env, PlanGraph().required_by([trial.deployment])
    trials = [trial, *map(trial.of, reversed(required))]
    needed = []
    for each in trials:
        catch_up_if_idle(each.deployment.file)
        if not each.is_torn_down:
            # A dependant whose teardown failed is still up.
            each.tear_down(force=each is not trial and trial.state.up)
        if _name_what_stays(
            each, proof, any_thing=each is trial and not (earlier or each.deployment.plan.runbook)
        ):
            needed.append(each)
    stuck = _remove_services(env)
    proof.left += stuck
    for each in needed:
        command = shlex.join(["director", "teardown", *each.deployment.arguments])
        proof.advice.append(f"Its record stays, for the next `director test` or for `{command}`.")
    if not (needed or stuck):
        _remove_files(trial.path, [each.deployment for each in trials], proof)


def _mark(plan: Path, env: str) -> Path:
    real = plan.resolve()
    return real.parent / env / ".director" / f"{real.name}.test"


def _name_what_stays(trial: Trial, proof: Proof, *, any_thing: bool) -> bool:
    """Returns whether its record is still of use."""
    held = [(at, record, thing) for at, record, thing in trial.state.things() if thing.owned]
    found, needed = trial.look() if held else {}, False
    for at, record, thing in held:
        subject, sight = found.get((trial.deployment.name, at), (None, None))
        # Its undo failed, and then another step's took it along.
        if sight and sight.answer is Answer.ABSENT and thing.seen and not (thing.left or sight.by_checks):
            continue
        has_undo = bool(thing.undo or (subject and subject.undo))
        kept = bool(subject and subject.keeps and (thing.left or not has_undo))
        why = thing.left or ("its undo didn't finish" if has_undo else "it has no undo")
        if kept:
            why = "it is marked `keeps`"
        values = ", ".join(f"{name}={value}" for name, value in thing.shown.items())
        label = f"{trial.path}, {step_label(at.step, record.title, [at.host])}"
        proof.left.append(f"{label}: {why}{f' ({values})' if values else ''}")
        needed = needed or (not kept and (any_thing or has_undo))
    return needed


def _remove_services(env: str) -> list[str]:
    """Returns a line for each that is still installed."""
    stuck = []
    for path in sorted(data_dir("services", environment=env).glob("*/service.json")):
        from director.host.services import lifecycle

        name = f"{env}/{path.parent.name}"
        try:
            outcome = lifecycle.remove(name, purge=True)
        except (DirectorError, OSError) as error:
            outcome = str(error)
        if path.exists():
            stuck.append(f"the service {name}: {outcome}")
    return stuck


def _remove_files(plan: Path, deployments: list[Deployment], proof: Proof) -> None:
    from director.host.secrets import remove_all

    env = deployments[0].env
    try:
        remove_all(env)
    except DirectorError as error:
        proof.left.append(f"the secrets of {env}: {error}")
        return
    with suppress(FileNotFoundError):
        shutil.rmtree(data_dir(environment=env))
    for deployment in deployments:
        deployment.file.path.unlink(missing_ok=True)
        user_lock(deployment.file).unlink(missing_ok=True)
    for folder in {it.file.folder for it in deployments} | {_mark(plan, env).parent}:
        with suppress(FileNotFoundError):
            shutil.rmtree(folder)
        # A plan may have put files of its own in a folder of this name.
        with suppress(OSError):
            folder.parent.rmdir()
