"""What changed inputs mean for a plan that has made things: the `inputs` gate, and recording them."""

import shlex
from dataclasses import replace

from director.common.masking import MASK
from director.common.secret_shapes import MIN_SECRET_LENGTH
from director.plan.diagnostics import Diagnostic
from director.plan.model import Step
from director.plan.template import variables_in
from director.run import changes, probe, things
from director.run.active import ActiveStep, Unset
from director.run.binding import Held
from director.run.blocks import Lost
from director.run.context import Site, Stop
from director.run.gates import Preview, ask_gate, how_to_sign
from director.run.hosts import Fleet
from director.run.ports import INPUTS_GATE
from director.run.presence import Presence, can_probe, presence
from director.run.sites import hosts_of
from director.run.vault import is_reference
from director.state import events as ev
from director.state.keys import At
from director.state.model import SECRET_PRESENT, Outcome, Scope, Thing


class NewInputs:
    def __init__(self, site: Site) -> None:
        self._site, self._run = site, site.run
        run, flow, inputs = site.run, site.run.flow, site.run.inputs
        kept = {name: value for name, value in inputs.overrides.items() if name in flow.step_zero}
        self._new = inputs.values | kept
        stored = {name: run.stored_input(name) for name in self._new}
        old = {name: run.vault.read(text) for name, text in stored.items() if text is not None}
        self.changed = {name for name, value in old.items() if value != self._new[name]}
        derived = {
            value.name
            for step in (run.plan.all_steps if self.changed and not run.verb.removes else ())
            for record in step.records
            for value in record.values
            if self.changed & flow.through_step_zero(variables_in(value.template))
        }
        # The recorded values that followed from the old inputs.
        self.stale = run.realized_under(derived)

    def commit(self) -> None:
        site, run = self._site, self._run
        values, stored = self._to_store(), run.state.resolved_inputs
        if run.call:
            site.emit(ev.InputsSettled(values, run.state.followed, self.stale))
            return
        changed = {
            name: "(a secret)" if name in run.inputs.private else value
            for name, value in self._new.items()
            if name in self.changed or name.lower() not in stored or run.state.open_pass
        }
        site.emit(ev.InputsSettled(values, run.inputs.followed, list(dict.fromkeys(self.stale)), changed))

    def _to_store(self) -> dict[str, str]:
        """The inputs as `resolved_inputs` holds them."""
        run, values = self._run, dict.fromkeys(self._run.inputs.secrets, SECRET_PRESENT)
        for name, value in self._new.items():
            secrets = (secret for secret in run.masker.secrets if len(secret) >= MIN_SECRET_LENGTH)
            if name not in run.inputs.private and any(secret in value for secret in secrets):
                self._refuse_declared_secret(name, value)
                run.inputs.private.add(name)
            values[name] = value
            if name in run.inputs.private:
                values[name] = run.vault.keep(name, value, run.stored_input(name))
                if name.lower() in run.inputs.followed:
                    run.inputs.followed[name.lower()] = values[name]
        return {run.call + name.lower(): values[name] for name in (*self._new, *run.inputs.secrets)}

    def _refuse_declared_secret(self, name: str, value: str) -> None:
        run = self._run
        if run.masker.mask_declared(value) != value:
            problem = Diagnostic(
                f"the input {name} holds a secret", "Make it a `secret` input.", run.deployment.name
            )
            raise Stop(
                Outcome.FAILED, f"the input {name} holds a secret, which must not be recorded", problem
            )


def pass_inputs_gate(site: Site, steps: list[Step]) -> None:
    """Before anything acts: a 🟢 🔴 💥 step that would make a second thing while the first is there."""
    run, second = site.run, dict[tuple[str, str], dict[str, str | None]]()
    holders = {at for at, _, thing in run.things() if thing.owned and not thing.left}
    names = {at.step for at in holders}

    def ask(place: Site, step: Step) -> None:
        if old := _first_of_two(ActiveStep(place, step)):
            second[step.id, place.host] = old

    for step in (step for step in steps if step.id in names and (step.creates or step.gate)):
        try:
            hosts = [host for host in hosts_of(site, step) if (step.id, host) in holders]
            hosts = [host for host in hosts if _may_differ(ActiveStep(site.on(host), step))]
        except (Unset, Lost):
            continue
        fleet = Fleet(site, step, hosts)
        fleet.each(fleet.sites, lambda place, step=step: ask(place, step))  # type: ignore[misc]
    if second:
        _ask_gate(site, [step.id for step in steps if any(step.id == name for name, _ in second)], second)


def _may_differ(active: ActiveStep) -> bool:
    """Without asking its host, for a plan that is unchanged must cost nothing more."""
    site, held = active.site, active.site.record(active.step).things
    changed = any(any(site.scopes.changes(it.scope)) or it.lookups for it in held if not it.left)
    return changed or (not site.machine and not things.current(active))


def _first_of_two(active: ActiveStep) -> dict[str, str | None]:
    """What has changed since it made its thing, with the old values, if it is now about to make another."""
    site, step, run, record = active.site, active.step, active.site.run, active.site.record(active.step)
    thing = next((it for it in reversed(record.things) if it.owned and not it.left), None)
    has_undo = step.id in run.flow.undos
    # A pass is meant to make things anew, and only an undo shows that they are for keeping.
    if not (thing and active.unsafe_to_repeat and things.has_thing(active)) or (
        run.verb.fresh and not has_undo
    ):
        return {}
    if changes.is_passed(active):
        return {}
    change = changes.since_it_acted(active, active.fingerprint(active.actions))
    if things.current(active):
        # A new secret makes it act again, and with nothing to observe, nothing would stop a second thing.
        rotated = (
            site.scopes.changes(record.done.scope).rotated if record.done and not active.observes else ()
        )
        return (
            dict.fromkeys(changes.changed_inputs(active, record.done) & rotated)
            if record.done and rotated
            else {}
        )
    names = {name for name in things.differences(active, thing) if not run.flow.is_volatile(name)}
    has_probe = bool(probe.probe_of(active.blocks))
    if (
        not names
        or not (has_probe or has_undo)
        or not (change or active.observes or active.verifies or run.verb.fresh)
    ):
        return {}
    if probe.look(active).answer is probe.Answer.PRESENT:
        return {}
    if (
        can_probe(site, step, thing)
        and presence(site, Held(step, site.host, thing), earlier=True) is Presence.GONE
    ):
        return {}
    return {name: _old_value(site, thing, name) for name in sorted(names)}


def _old_value(site: Site, thing: Thing, name: str) -> str | None:
    scope = site.run.state.scopes.get(thing.scope, Scope())
    text = {
        **(scope.selectors or {}),
        **scope.variables,
        **scope.inputs,
        **scope.host,
        **thing.values,
        **thing.lookups,
    }.get(name)
    return None if text is None else MASK if is_reference(text) else site.scopes.read(text)


def _ask_gate(site: Site, steps: list[str], second: dict[tuple[str, str], dict[str, str | None]]) -> None:
    run, listed = site.run, ", ".join(steps)
    old = {name: value for values in second.values() for name, value in values.items()}
    # An input, and not what step 0 derives from it.
    moved = {name for at, _, it in run.things() for name in site.on(at.host).scopes.changes(it.scope).moved}
    roots = {root for name in old for root in run.flow.through_step_zero([name]) & (moved | {name})}
    roots = {name for name in roots if not (run.flow.through_step_zero([name]) - {name}) & roots} or set(old)
    first = next(it for it in reversed(run.state.step(At(*min(second))).things) if it.owned)
    old = {name: old.get(name) or _old_value(site, first, name) for name in sorted(roots)}

    # A host's own variable has a value for each host, and `--set` can't give it.
    lines = [
        f"{name} on {host} from {value!r} to {site.on(host).shell.values.get(name, '')!r}"
        for (_, host), values in sorted(second.items())
        for name, value in values.items()
        if name in run.plan.host_columns
    ]
    old = {name: value for name, value in old.items() if name not in run.plan.host_columns}
    for name, value in old.items():
        now = "" if name not in site.baseline else f" to {site.baseline[name]!r}"
        lines.append(f"{name} has changed" if value in (None, MASK) else f"{name} from {value!r}{now}")
    known = {
        name: value for name, value in old.items() if value not in (None, MASK) and run.deployment.uses(name)
    }
    sets = shlex.join(word for name, value in known.items() for word in ("--set", f"{name}={value}"))
    restore = f"To keep to what it made, add {sets}." if sets else ""
    if run.call and sets:
        # `--set` reaches only the caller's inputs.
        given = shlex.join(f"{name}={value}" for name, value in known.items())
        restore = f"To keep to what it made, have step {run.call[:-1]} give {given} again."
    subject = f"Each of steps {listed}" if "," in listed else f"Step {listed}"
    text = f"{subject} is about to make a second thing, while the first is still there."
    if run.options.dry_run:
        site.emit(ev.Note("\n".join([f"{text} That is a gate.", *lines, restore]).rstrip()))
        return
    answer = ask_gate(site, INPUTS_GATE, f"{text}\n{restore}".rstrip(), Preview(site).add(*lines))
    if not (answer and answer.granted):
        then = (
            "teardown will remove both" if {*steps} <= run.flow.undos.keys() else "the first stays on record"
        )
        fix = f"{restore} To make it, add --approve {INPUTS_GATE}: {then}.".strip()
        if signing := how_to_sign(site, INPUTS_GATE):
            fix = f"{restore} {signing}".strip()
        problem = Diagnostic("this change is waiting for approval", fix, run.deployment.name)
        summary = f"waiting for approval to make a second thing at step {listed}"
        # A caller has stored its own new inputs by now, so it is no longer as it was.
        status = None if run.call else run.started.status
        raise Stop(Outcome.WAITING, summary, replace(problem, severity="waiting"), status=status)
