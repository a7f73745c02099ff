"""`--push`: which records a command has touched, and what is said when they can't be pushed."""

import shlex
from collections.abc import Container, Sequence
from contextlib import suppress
from pathlib import Path

from director.common.errors import DirectorError
from director.git.branch import Branch
from director.git.repo import GitError, Repo
from director.plan.diagnostics import Diagnostic, Refusal
from director.schedule.graph import PlanGraph
from director.state.instance import open_record, plan_of
from director.state.lock import is_held
from director.state.plan_file import PlanFile


class Pusher:
    def __init__(self, plans: Sequence[Path], env: str, verb: str, *, named: bool = True) -> None:
        """Takes the plans' records, and those of the plans that they require. Unless they were `named`, it
        passes over the plans that have never run.

        What would plainly stop the push is refused now, before anything has run.
        """
        self._verb = verb
        self._records: dict[Branch, list[PlanFile]] = {}
        self._branches: dict[Path, Branch] = {}
        for plan in plans:
            try:
                file = open_record(plan, env)
            except Refusal:
                # The command itself reports a plan that can't be read.
                continue
            if named or file.state.ledger:
                self._add(file)
        graph = PlanGraph()
        for plan in plans:
            with suppress(Refusal):
                for required in graph.required_by(graph.open_all([plan], env)):
                    # It may be nobody's to push, as a plan for this machine alone is.
                    with suppress(Refusal):
                        self._add(required.file)

    def push(self, ran: Container[str] = ()) -> tuple[list[str], list[Diagnostic]]:
        """What was pushed, and what couldn't be. `ran` names the records that this command has run."""
        notes, problems = [], []
        for branch, files in self._records.items():
            # A run that is under way has yet to finish its record.
            busy = [file for file in files if is_held(file)]
            idle = [file for file in files if file.path.exists() and file not in busy]
            if owed := [file for file in busy if file.name in ran]:
                problems.append(_unpushed(branch, owed, "the record isn't pushed: another run has the plan"))
            records, standing = [file.path for file in idle], "is saved here, but isn't committed"
            try:
                branch.commit(records, self._verb)
                standing = "is committed here, but isn't pushed"
                notes.append(branch.push(records, self._verb))
            except (DirectorError, OSError) as error:
                problems.append(_unpushed(branch, idle, f"the record {standing}: {error}"))
        return list(filter(None, notes)), problems

    def _add(self, file: PlanFile) -> None:
        try:
            if not (repo := Repo.around(file.path.parent)):
                raise GitError("it is in no git repository")
            if repo.root not in self._branches:
                self._branches[repo.root] = Branch(repo)
            branch = self._branches[repo.root]
            branch.require((plan_of(file) or file.path).resolve(), file.path)
        except GitError as error:
            fix = "Nothing was run. Mend that, or leave out --push."
            raise Refusal(Diagnostic(f"--push can't push this record: {error}", fix, file.name)) from None
        files = self._records.setdefault(branch, [])
        if file.path not in (other.path for other in files):
            files.append(file)


def _unpushed(branch: Branch, files: Sequence[PlanFile], message: str) -> Diagnostic:
    remote, name = map(shlex.quote, (branch.remote, branch.name))
    fix = (
        "Other clones don't know of this run, so keep this one until they do. Mend that, then run a command "
        f"with --push again, or commit it and run `git pull --rebase {remote} {name} && "
        f"git push {remote} HEAD:{name}`."
    )
    return Diagnostic(message, fix, files[0].name if len(files) == 1 else "")
