"""What a changed value, or an edit to the plan, means for the things that it has already made."""

import shlex
from dataclasses import replace
from typing import NamedTuple

from director.common.masking import MASK
from director.common.secret_shapes import MIN_SECRET_LENGTH
from director.plan.diagnostics import Diagnostic
from director.plan.model import Role, Step
from director.plan.template import variables_in
from director.run.context import Site, Stop
from director.run.gates import Preview, ask_gate
from director.run.ports import INPUTS_GATE
from director.run.steps import claims
from director.run.steps.edits import is_same
from director.run.steps.fingerprints import digest, portable
from director.run.steps.leftovers import leave_behind, name_deleted
from director.run.vault import is_reference
from director.shell.state import as_old_bash_prints
from director.state import events as ev
from director.state.model import SECRET_PRESENT, Claim, Outcome, StepRecord, split_key

_UNKNOWN = "(not recorded)"
_REWRITTEN = "title, actions and undo"


class _Moved(NamedTuple):
    """A claim whose undo would now act on something else."""

    site: Site
    step: Step
    # The variables that have changed, with the values that the step acted with.
    old: dict[str, str]


class InputChange:
    """Made after step 0, whose variables it compares with those that each step acted on."""

    def __init__(self, site: Site) -> None:
        self._site, self._run = site, site.run
        run, flow, inputs = site.run, site.run.flow, site.run.inputs
        kept = {name: value for name, value in inputs.overrides.items() if name in flow.step_zero}
        self._new = inputs.values | kept
        stored = {name: run.state.resolved_inputs.get(name.lower()) for name in self._new}
        old = {name: run.vault.read(text) for name, text in stored.items() if text is not None}
        self.changed = {name: value or "" for name, value in old.items() if value != self._new[name]}
        # A value derived from an input follows it; but an undo must act on what was really made.
        following = set() if run.verb.removes else self.changed.keys()
        derived = {
            value.name
            for step in (run.plan.all_steps if following else ())
            for record in step.records
            for value in record.values
            if following & flow.through_step_zero(variables_in(value.template))
        }
        self.stale = [key for key in run.state.realized if split_key(key)[0] in derived or key in derived]
        self._moved: list[_Moved] = []
        self._refound: list[_Moved] = []

    @property
    def abandoned(self) -> set[str]:
        return {moved.site.key(moved.step.id) for moved in self._moved}

    def compare(self) -> None:
        """Call it once the recorded values are restored."""
        steps = {step.id: step for step in self._run.plan.steps}
        for step_id, host, record in self._run.state.records():
            if record.claim and step_id in steps:
                site, step = self._site.on(host), steps[step_id]
                if old := self._old_values(site, step, record):
                    (self._moved if record.owns else self._refound).append(_Moved(site, step, old))
        for moved in self._moved:
            self.stale += [moved.site.key(name) for name in self._recorded(moved)]

    def pass_gate(self) -> None:
        if not self._moved:
            return
        site, run = self._site, self._run
        steps = list(dict.fromkeys(moved.step.id for moved in self._moved))
        old = {name: value for moved in self._moved for name, value in moved.old.items()}
        read = run.flow.reads(
            block for moved in self._moved for block in claims.undo_blocks(run.flow, moved.step)
        )
        names = ", ".join([name for name in old if name in read] or old)
        listed = ", ".join(steps)
        text = f"Changing {names} leaves behind what step {listed} made: teardown will no longer remove it."
        changes = [self._change(name, value) for name, value in old.items() if name.isidentifier()]
        known = {name: value for name, value in self._roots(old).items() if value != _UNKNOWN}
        known = {name: "ITS_OLD_VALUE" if MASK in value else value for name, value in known.items()}
        sets = shlex.join(word for name, value in known.items() for word in ("--set", f"{name}={value}"))
        restore = f"To keep to what it made, add {sets}." if sets else ""
        if run.options.dry_run:
            site.emit(ev.Note("\n".join([f"{text} That is a gate.", *changes, restore]).rstrip()))
            return
        preview, earlier = Preview(site).add(*changes), run.state.pending.get(INPUTS_GATE)
        # Naming its steps approves it too, but not once it differs from what was shown.
        by_steps = run.options.approve.issuperset(steps) and not (
            earlier and earlier.digest != preview.digest
        )
        name = steps[0] if by_steps else INPUTS_GATE
        answer = ask_gate(site, name, f"{text}\n{restore}".rstrip(), preview)
        if not (answer and answer.granted):
            fix = restore or "Tear the plan down as it was."
            fix += f" To leave it behind, add --approve {INPUTS_GATE}."
            problem = Diagnostic("this change is waiting for approval", fix, run.deployment.name)
            summary = f"waiting for approval to leave step {listed} behind"
            raise Stop(
                Outcome.WAITING, summary, replace(problem, severity="waiting"), status=run.started.status
            )

    def commit(self) -> None:
        site, run = self._site, self._run
        values = self._to_store()
        for moved in self._moved:
            if any(name.endswith(_REWRITTEN) for name in moved.old):
                name_deleted(moved.site, moved.step.id, self._recorded(moved), afresh=True)
                continue
            old = self._roots(moved.old) | self._recorded(moved)
            # The secret store keeps a value for as long as an entry refers to it.
            kept = {name: run.state.resolved_inputs[name.lower()] for name in old if name in self.changed}
            old |= {name: text for name, text in kept.items() if is_reference(text)}
            leave_behind(moved.site, moved.step, "a value that its undo reads has changed", old, afresh=True)
        for moved in () if run.verb.removes else self._refound:
            afresh = {"claim": "", "doubt": "", "acted": False, "finished": False, "fingerprint": ""}
            moved.site.note(moved.step, **afresh, values={}, digests={}, files={})  # type: ignore[arg-type]
        stored = run.state.resolved_inputs
        changed = {
            name: "(a secret)" if name in run.inputs.private else value
            for name, value in self._new.items()
            if name in self.changed or name.lower() not in stored
        }
        stale = list(dict.fromkeys(self.stale))
        site.emit(ev.InputsSettled(values, run.inputs.followed, stale, changed))

    def adopt(self) -> None:
        """Note the values that a claim lacks: its undo is newer than it, or a look-up now has an answer."""
        steps = {step.id: step for step in self._run.plan.steps}
        for step_id, host, record in self._run.state.records():
            if record.claim and step_id in self._run.flow.undos:
                site, step = self._site.on(host), steps[step_id]
                lacking = [
                    name for name in claims.watched(site, step, found=False) if not record.values.get(name)
                ]
                if lacking:
                    filled = {name: value for name, value in record.values.items() if value}
                    site.note(step, values=claims.current_values(site, lacking) | filled, digests={})

    def go_back(self) -> set[str]:
        """Give a Rollback the values that its steps acted with. Returns the claims that it can't serve so."""
        run, home = self._run, self._site
        wanted: dict[str, dict[str, str]] = {}
        for step in run.plan.steps:
            for step_id, host, record in run.state.records() if step.id in run.flow.rollbacks else ():
                if step_id == step.id and record.rollable and record.owns:
                    site = home.on(host)
                    names = claims.watched_by_rollback(site, step) & record.values.keys()
                    before = {name: self._before(site, step, record, name) for name in names}
                    wanted[site.key(step.id)] = {
                        name: site.baseline.get(name, "") if old is None else old
                        for name, old in before.items()
                    }
        # Where two steps of a resumed run differ, the later one's stands.
        values = {name: old for each in wanted.values() for name, old in each.items() if MASK not in old}
        changed = {name: old for name, old in sorted(values.items()) if old != home.baseline.get(name, "")}
        for name, old in changed.items():
            home.emit(ev.Note(f"{name} has changed since the failed run, so the rollback takes {old!r}."))
        home.shell.assign(changed)
        home.baseline.update(changed)
        return {key for key, each in wanted.items() if not each.items() <= values.items()}

    def _old_values(self, site: Site, step: Step, record: StepRecord) -> dict[str, str]:
        """What has changed, of all that tells the step's undo which thing to remove."""
        flow = self._run.flow
        if step.id not in flow.undos and record.claim != Claim.FOUND:
            return {}
        if record.identity and not is_same(record.identity, claims.identity(flow, step)):
            return {f"step {step.id}'s {_REWRITTEN}": _UNKNOWN}
        names = sorted(claims.watched(site, step, found=record.claim == Claim.FOUND))
        before = {name: self._before(site, step, record, name) for name in names}
        differing = {name: old for name, old in before.items() if old is not None}
        if not differing or step.id not in flow.undos:
            return differing
        # An input may change and leave all that the undo reads as it was.
        same = {
            name for name in names if name not in differing and name in {**record.values, **record.digests}
        }
        reaching = flow.through_step_zero(flow.reads(claims.undo_blocks(flow, step)) - same)
        shared = reaching & flow.through_step_zero(flow.reads(step.blocks)) | claims.folder_inputs(site)
        return {name: old for name, old in differing.items() if name in shared}

    def _before(self, site: Site, step: Step, record: StepRecord, name: str) -> str | None:
        """The value that the step acted with, if the variable has another now."""
        run, raw = self._run, site.baseline.get(name, "")
        now, old = claims.comparable(site, raw), record.values.get(name)
        if old is not None:
            folder = record.values.get(".")
            if now in (old, folder and old.replace(folder, run.deployment.folder)):
                return None
        elif name in record.digests:
            texts = map(run.masker.mask_as_released, (raw, as_old_bash_prints(raw)))
            if record.digests[name] in (digest(portable(site, text), 6) for text in texts):
                return None
            old = "" if record.digests[name] == digest("", 6) else self.changed.get(name, _UNKNOWN)
        else:
            return self.changed.get(name)
        # `ID=$(look-up)` is empty until the step has made its thing, and again once that is gone.
        acted_with = run.flow.reads(block for block in step.blocks if block.role is Role.ACTION)
        looked_up = name in run.flow.step_zero - run.flow.given - run.flow.through_step_zero(acted_with)
        return None if looked_up and not (old and (now or run.verb.removes)) else old

    def _roots(self, old: dict[str, str]) -> dict[str, str]:
        """Those that don't merely follow from another of them."""
        through = self._run.flow.through_step_zero
        return {
            name: value for name, value in old.items() if not (through([name]) - {name}) & old.keys()
        } or old

    def _recorded(self, moved: _Moved) -> dict[str, str]:
        realized = self._run.state.realized
        names = (value.name for record in moved.step.records for value in record.values)
        return {name: realized[moved.site.key(name)] for name in names if moved.site.key(name) in realized}

    def _change(self, name: str, old: str) -> str:
        before = "a value that wasn't recorded" if old == _UNKNOWN else repr(old)
        return f"{name} from {before} to {claims.comparable(self._site, self._site.baseline.get(name, ''))!r}"

    def _to_store(self) -> dict[str, str]:
        """The inputs as `resolved_inputs` holds them."""
        run, values = self._run, dict.fromkeys(self._run.inputs.secrets, SECRET_PRESENT)
        for name, value in self._new.items():
            hidden = run.masker.mask(value) != value
            if name in run.inputs.private:
                values[name] = run.vault.keep(name, value, run.state.resolved_inputs.get(name.lower()))
            elif hidden and any(
                len(secret) >= MIN_SECRET_LENGTH and secret in value for secret in run.masker.secrets
            ):
                if run.masker.mask_as_released(value) != value:
                    fix = "Make it a `secret` input."
                    problem = Diagnostic(f"the input {name} holds a secret", fix, run.deployment.name)
                    raise Stop(
                        Outcome.FAILED,
                        f"the input {name} holds a secret, which must not be recorded",
                        problem,
                    )
                run.inputs.private.add(name)
                values[name] = run.vault.keep(name, value, run.state.resolved_inputs.get(name.lower()))
            else:
                values[name] = value
        for name in run.inputs.private & {name for name in values if name.lower() in run.inputs.followed}:
            run.inputs.followed[name.lower()] = values[name]
        order = [*self._new, *run.inputs.secrets]
        return {name.lower(): values[name] for name in order}
