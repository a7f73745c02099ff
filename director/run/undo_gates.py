"""The two gates of a removal: its own, and then `unsure`, for what the plan may not have made."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from director.common.masking import MASK
from director.plan.model import DELETED, Block, Step
from director.run.active import ActiveStep, Unset
from director.run.binding import under
from director.run.context import Site, Stop
from director.run.gates import Preview, approved_beforehand, ask_gate, how_to_sign, pass_gate
from director.run.hosts import prose_of
from director.run.ports import PRUNE_GATE, ROLLBACK_GATE, UNSURE_GATE
from director.run.signed_gates import default_approvals
from director.run.targets import Job, Target, label_of
from director.run.traces import undo_actions
from director.run.vault import is_reference
from director.state import events as ev
from director.state.claims import claim_lines
from director.state.keys import At, item_of, key_of, machine_of, number_of, site_key

DECLINED = "its removal was not approved"


class UndoGates:
    """`doubts` are about the parts that say no `undoes`."""

    def __init__(
        self,
        site: Site,
        gate: str,
        parts: Sequence[Step],
        targets: Sequence[Target],
        jobs: Sequence[Job],
        doubts: Sequence[str],
    ) -> None:
        self._site, self._run, self._gate = site, site.run, gate
        self._parts, self._targets, self._jobs, self._doubts = parts, targets, jobs, doubts
        head = replace(parts[0], id=gate, hosts=None) if parts else Step(gate, gate, 0, 0, (), (), (), ())
        self._head = replace(head, approvals=self._approvals())

    def pass_both(self, text: str, also: Sequence[str] = ()) -> None:
        """`also` is what else the gate covers."""
        site, claims = self._site, self._claims()
        if self._run.options.dry_run:
            if lines := [*claims, *(f"• unsure: {doubt}" for doubt in self._all_doubts()), *also]:
                site.emit(ev.Note("\n".join(lines)))
            return
        preview = self._preview([job for job in self._jobs if job.due]).add(*also)
        ending = f"It will run{':' if preview.lines else ' no action.'}"
        pass_gate(site, self._head, "\n".join([text, *self._prose(), *claims, ending]), preview)
        self._pass_unsure_gate()

    def _approvals(self) -> int:
        """What the section's heading asks for, or more if a part that is to run does, or its used plan."""
        due, callers = [job for job in self._jobs if job.due], default_approvals(self._run)
        asked = [job.part.approvals for job in due]
        for home in {self._site, *(job.home for job in due)}:
            plan, default = home.run.plan, default_approvals(home.run)
            section = plan.rollback if self._gate == ROLLBACK_GATE else plan.teardown
            if section and section[0].approvals:
                asked.append(section[0].approvals)
            elif home is self._site or default > callers:
                asked.append(default)
        return max(asked)

    def _unsure(self) -> list[Target]:
        due = (target for job in self._jobs if job.due for target in job.targets)
        return [target for target in dict.fromkeys(due) if target.due and target.doubts]

    def _all_doubts(self) -> list[str]:
        return [*(f"{label_of(it.held)}: {'; '.join(it.doubts)}" for it in self._unsure()), *self._doubts]

    def _pass_unsure_gate(self) -> None:
        """A flag, a recorded approval or a signature passes it whole. At a terminal, each doubt is asked."""
        site, run, unsure = self._site, self._run, self._unsure()
        if not (unsure or self._doubts):
            return
        lead = "Director can't be sure that this plan made what it would remove."
        plain = [job for job in self._jobs if self._doubts and not job.targets]
        jobs = [job for job in self._jobs if job in plain or (job.due and {*job.targets} & {*unsure})]
        preview = self._preview(jobs, self._all_doubts())
        if self._head.approvals or not run.attended or approved_beforehand(site, UNSURE_GATE, preview):
            text = "\n".join([lead, *(f"• {doubt}" for doubt in self._all_doubts()), "It will run:"])
            if not ask_gate(site, UNSURE_GATE, text, preview, approvals=self._head.approvals):
                raise self._waiting(unsure)
            return
        for target in (target for target in unsure if target.due):
            own = [job for job in jobs if target in job.targets]
            text = f"{lead}\n• {label_of(target.held)}: {'; '.join(target.doubts)}\nIt will run:"
            answer = ask_gate(
                site, UNSURE_GATE, text, self._preview(own), "Type go to remove it, or no to leave it: "
            )
            if not answer:
                raise self._waiting(unsure)
            for other in () if answer.granted else (it for job in own for it in job.targets if it.due):
                other.spared = f"{target.doubts[0].partition(':')[0]}, and {DECLINED}"
        if self._doubts:
            text = "\n".join([lead, *(f"• {doubt}" for doubt in self._doubts), "It will run:"])
            answer = ask_gate(site, UNSURE_GATE, text, self._preview(plain))
            if not (answer and answer.granted):
                raise self._waiting(unsure)

    def _waiting(self, unsure: Sequence[Target]) -> Stop:
        run = self._run
        by_flag = f"To remove it: {run.command('--approve', f'{self._gate},{UNSURE_GATE}')}."
        ways = [how_to_sign(self._site, UNSURE_GATE) or by_flag]
        for step, host, thing in (target.held for target in unsure[:5]):
            alone = not step.id.startswith(DELETED) and len(run.state.step(At(step.id, host)).things) == 1
            name = key_of(number_of(step.id), site_key("", item_of(host))) + ("" if alone else f":{thing.id}")
            host = machine_of(host)
            ways.append(
                f"To leave it: {run.command(name, *(('--limit', host) if host else ()), verb='forget')}."
            )
        if self._doubts:
            ways.append("To decide step by step, move each command into its step, as a `bash undo` block.")
        stop = run.wait(self._head, self._head.line, f"approval of what is {UNSURE_GATE}", "\n".join(ways))
        stop.status = None if self._gate == PRUNE_GATE else run.started.status
        return stop

    def _claims(self) -> list[str]:
        held = [target.held for target in self._targets]
        lines = claim_lines(self._run.state, {(At(it.step.id, it.host), it.thing.id) for it in held})
        lines += (f"{label_of(it)}: {it.thing.left}" for it in held if it.thing.left)
        return [f"• {line}" for line in lines]

    def _prose(self) -> list[str]:
        texts = []
        due = ((job.home, job.part) for job in self._jobs if job.due)
        for home, part in dict.fromkeys([*((self._site, it) for it in self._parts[:1]), *due]):
            with suppress(Unset):
                texts += prose_of(ActiveStep(home, part))
        return list(dict.fromkeys(texts))

    def _preview(self, jobs: Sequence[Job], bound: Sequence[str] = ()) -> Preview:
        """Each part with the values that it will have. What several hosts would run alike is shown once."""
        preview = Preview(self._site).bind(*bound)
        shown: dict[tuple[Step, tuple[str, ...]], tuple[Preview, list[str]]] = {}
        on_hosts = any(machine_of(job.host) for job in jobs)
        for job in jobs:
            site = job.home.on(job.host)
            with under(site, job.bound, job.given):
                blocks = undo_actions(site, [job.part])
                own = Preview(job.home).add(*_looked_up(site, job)).add_blocks_at(site, blocks)
            if blocks:
                shown.setdefault((job.part, tuple(own.lines)), (own, []))[1].append(site.machine)
        for own, hosts in shown.values():
            if on_hosts:
                preview.add(f"# on {', '.join(filter(None, dict.fromkeys(hosts))) or 'this machine'}")
            preview.extend(own)
        unbound: dict[Site, list[Block]] = {}
        for job in (job for job in jobs if not job.bound):
            unbound.setdefault(job.home, []).extend(job.part.blocks)
        for site, blocks in unbound.items():
            preview.extend(Preview(site).add_scope(blocks, shown=False))
        given = {name: value for job in jobs for name, value in job.given.items()}
        return preview.bind(*(it.thing.scope for job in jobs for it in job.bound), *map(str, given.items()))


def _looked_up(site: Site, job: Job) -> list[str]:
    """What each `$(…)` gave when the thing was made, since the undo gets that and not today's answer."""
    found = {text: output for held in job.bound for text, output in held.thing.lookups.items()}
    return [
        f"# {text}={MASK if is_reference(output) else site.scopes.read(output)}"
        for text, output in found.items()
    ]
