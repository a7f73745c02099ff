"""What Teardown and Rollback share: which undos the claims allow, the gates, and running them."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from director.plan.inline import Marker
from director.plan.model import Block, Role, Step
from director.run.context import End, Site, Stop
from director.run.fleet import hosts_of, prose_of, take_step, within_limit
from director.run.gates import Preview, ask_gate, awaiting_approval, pass_gate
from director.run.ports import UNSURE_GATE
from director.run.steps.active import ActiveStep, Unset, missing
from director.run.steps.leftovers import NEVER_RECORDED, describing, leave_behind
from director.run.verbs.dry_run import DryRun
from director.state import events as ev
from director.state.model import DOUBTS, Claim, Outcome, StepRecord, key_of, split_key, step_label

_LEAVE = "Type go to remove it, or no to leave it: "


class Undo(NamedTuple):
    """One part at one site, with the claims that it would remove."""

    part: Step
    host: str
    keys: list[str]


def creates(step: Step) -> bool:
    return any(marker is Marker.CREATES for marker, _ in step.marks)


class Removal:
    """`held` has the records that may be undone, by key. `doubted` picks those for the `unsure` gate."""

    def __init__(
        self,
        site: Site,
        parts: Sequence[Step],
        held: Mapping[str, StepRecord],
        doubted: Callable[[StepRecord], bool],
    ) -> None:
        self._site, self._run, self._parts, self._held = site, site.run, parts, held
        self._doubted = {
            key for key, record in held.items() if record.claim == Claim.UNSURE and doubted(record)
        }
        self._steps = {step.id: step for step in site.run.plan.steps}
        self._hosts: dict[str, list[str]] = {}
        for name, host in sorted(map(split_key, held)):
            self._hosts.setdefault(name, []).append(host)
        # The claims that stay although the plan made their things, each with why and which values to name.
        self.spared: dict[str, tuple[str, dict[str, str]]] = {}
        self._skipped: dict[Step, str] = {}
        self._due: list[Undo] = []

    def choose(self, abandoned: set[str]) -> None:
        """`abandoned` has the claims whose undo would now remove something else."""
        site, run = self._site, self._run
        for problem in filter(None, map(run.progress.misdirected.get, self._parts)):
            raise Stop(Outcome.REFUSED, f"refused: {problem.message}", problem, status=run.started.status)
        for part in self._parts:
            self._skipped[part] = f"step {', '.join(part.undoes)} made nothing"
            hosts = self._places(part)
            # The hosts that are left out may still need what is on this machine.
            here = run.options.force or not run.options.limit
            allowed = {place.host for place in within_limit(site, hosts) if place.host or here}
            if hosts and not allowed:
                self._skipped[part] = "--limit leaves it out"
            for host in (host for host in hosts if host in allowed):
                keys = [key for step in part.undoes if (key := self._key(step, host))]
                if self._may_run(part, host, keys, abandoned):
                    self._due.append(Undo(part, host, keys))

    def pass_gates(self, text: str) -> None:
        site, run, head = self._site, self._run, self._parts[0]
        lines = [text, *self._prose(), *self._claims()]
        if run.options.dry_run:
            if claimed := self._claims():
                site.emit(ev.Note("\n".join(claimed)))
            return
        preview = self._preview(self._due)
        pass_gate(
            site, head, "\n".join([*lines, f"It will run{':' if preview.lines else ' no action.'}"]), preview
        )
        doubted = list(dict.fromkeys(key for undo in self._due for key in undo.keys if key in self._doubted))
        if doubted:
            self._pass_unsure_gate(doubted)
        if not any(part.undoes for part in self._parts):
            self._doubt_found_steps()

    def _doubt_found_steps(self) -> None:
        """A section that doesn't say what it undoes may remove what a step found."""
        site, head = self._site, self._parts[0]
        code = "\n".join(block.code for part in self._parts for block in part.blocks)

        def at_risk(step: Step) -> bool:
            files = (block.write.path.rpartition("/")[2] for block in step.blocks if block.write)
            return creates(step) or any(name in code for name in files)

        found = [
            key_of(name, host)
            for name, host, record in self._run.state.records()
            if record.once_found and name in self._steps and at_risk(self._steps[name])
        ]
        if not found:
            return
        reason = (
            f"step {', '.join(found)} found its thing already there, and no heading says what it `undoes`"
        )
        how = self._ask_unsure([f"• {reason}"])
        if how is None:
            raise awaiting_approval(site, head, UNSURE_GATE, also=head.id)
        if how == "--yes":
            fix = "Put `(undoes §N)` in its headings, and it removes only what the plan made."
            section = self._run.verb.name.capitalize()
            site.warn(head.line, f"--yes runs this {section}, though it is unsure: {reason}", fix)

    def _ask_unsure(
        self, reasons: Sequence[str], undos: Sequence[Undo] | None = None, prompt: str = ""
    ) -> str | None:
        """How the `unsure` gate was passed; None if it was declined. With nobody to ask, the run waits."""
        site = self._site
        text = "\n".join(
            ["Director can't be sure that this plan made what it would remove.", *reasons, "It will run:"]
        )
        answer = ask_gate(
            site, UNSURE_GATE, text, self._preview(self._due if undos is None else undos), prompt
        )
        if not answer:
            raise awaiting_approval(site, self._parts[0], UNSURE_GATE, also=self._parts[0].id)
        return answer.how if answer.granted else None

    def take(self, undone: Callable[[str], None] = lambda _: None) -> End | None:
        """Run the undos. `undone` is told of each claim whose last one has run. A dry run gives its end."""
        site, run, dry_run = self._site, self._run, DryRun(self._site)
        by_part: dict[Step, list[Undo]] = {}
        for undo in self._due:
            by_part.setdefault(undo.part, []).append(undo)
        last = {key: undo.part for undo in self._due for key in undo.keys}
        for part in self._parts:
            undos = by_part.get(part, [])
            if part is self._parts[0] and not part.blocks and len(self._parts) > 1:
                continue
            if not undos:
                site.start(part)
                site.emit(ev.StepSkipped(part.id, self._skipped[part]))
            elif run.options.dry_run:
                dry_run.take(part, [undo.host for undo in undos])
            else:
                take_step(site, part, [undo.host for undo in undos])
                for key in dict.fromkeys(key for undo in undos for key in undo.keys):
                    if last[key] is part and key not in self.spared:
                        undone(key)
        return dry_run.end() if run.options.dry_run else None

    def name_spared(self) -> None:
        for key, (why, values) in self.spared.items():
            name, host = split_key(key)
            place, step = self._site.on(host), self._steps[name]
            leave_behind(place, step, why, describing(place, step) | values)

    def _places(self, part: Step) -> list[str]:
        """The hosts where its step made something, listed or not; else where its heading says."""
        hosts = list(dict.fromkeys(host for step in part.undoes for host in self._hosts.get(step, ())))
        if any(hosts):
            return [host for host in hosts if host]
        return hosts_of(self._site, part) if hosts or not part.undoes else []

    def _key(self, step: str, host: str) -> str | None:
        return next((key for key in (key_of(step, host), step) if key in self._held), None)

    def _may_run(self, part: Step, host: str, keys: list[str], abandoned: set[str]) -> bool:
        owned = [key for key in keys if self._held[key].owns and key not in abandoned]
        if not (part.undoes and owned):
            if abandoned.intersection(keys):
                self._skipped[part] = f"what step {', '.join(part.undoes)} made is left behind"
            elif any(self._held[key].claim == Claim.FOUND for key in keys):
                self._skipped[part] = f"step {', '.join(part.undoes)} found its thing already there"
            return not part.undoes
        why, values = "", dict[str, str]()
        if others := [key for key in keys if key in abandoned or self._held[key].claim == Claim.FOUND]:
            why = f"its undo would also remove what step {', '.join(others)} didn't make"
        elif all(self._held[key].claim == Claim.UNSURE for key in owned):
            values = dict.fromkeys(self._never_recorded(part, host), NEVER_RECORDED)
            why = "an attempt of unknown outcome, whose undo lacks a value" if values else ""
        if why:
            self._skipped[part] = f"step {', '.join(part.undoes)} is left behind: {why}"
            self.spared |= dict.fromkeys(owned, (why, values))
        return not why

    def _never_recorded(self, part: Step, host: str) -> list[str]:
        flow, place = self._run.flow, self._site.on(host)
        needs = {name for block in self._likely(place, part) for name in flow.of(block).needs} - flow.sets(
            part
        )
        lacking = missing(place, needs & flow.recorded_by.keys())
        return [name for name, variable in flow.recorded.items() if variable in lacking]

    def _pass_unsure_gate(self, doubted: list[str]) -> None:
        reasons = [f"• {self._label(key)}: {DOUBTS.get(self._held[key].doubt, '')}" for key in doubted]
        how = self._ask_unsure(reasons, [undo for undo in self._due if {*undo.keys} & {*doubted}], _LEAVE)
        for key in doubted:
            record, step = self._held[key], self._steps[split_key(key)[0]]
            doubt = DOUBTS.get(record.doubt, "")
            if how is None or (how == "--yes" and record.once_found):
                self._spare(key, f"{doubt}, and its removal was not approved")
            if how == "--yes" and record.once_found:
                fix = f"--yes never removes what was once found; --approve {UNSURE_GATE} would have."
                self._site.warn(step.line, f"{self._label(key)} is left as it is: {doubt}", fix)
            elif how == "--yes":
                message = f"--yes undoes {self._label(key)}, though it is unsure: {doubt}"
                self._site.warn(step.line, message, "Without --yes, that is a gate of its own.")

    def _spare(self, key: str, why: str) -> None:
        for undo in [undo for undo in self._due if key in undo.keys]:
            self._due.remove(undo)
            self._skipped[undo.part] = f"step {', '.join(undo.part.undoes)} is left behind"
            self.spared |= dict.fromkeys(undo.keys, (why, {}))

    def _label(self, key: str) -> str:
        name, host = split_key(key)
        return step_label(name, self._steps[name].title, [host])

    def _claims(self) -> list[str]:
        """Each step's claim, with the hosts that share it on one line."""
        lines: dict[tuple[str, str, str], list[str]] = {}
        for key, record in self._held.items():
            name, host = split_key(key)
            if record.claim and (not record.repeatable or name in self._run.flow.rollbacks):
                title = record.title or self._steps[name].title
                lines.setdefault((name, title, record.claim_in_words), []).append(host)
        return [
            f"• {step_label(name, title, hosts)}: {claim}"
            for (name, title, claim), hosts in sorted(
                lines.items(), key=lambda line: self._steps[line[0][0]].line
            )
        ]

    def _prose(self) -> list[str]:
        texts = []
        for part in dict.fromkeys([self._parts[0], *(undo.part for undo in self._due)]):
            try:
                texts += prose_of(ActiveStep(self._site, part))
            except Unset:
                continue
        return texts

    def _preview(self, undos: Sequence[Undo]) -> Preview:
        site, preview = self._site, Preview(self._site)
        if not any(undo.host for undo in undos):
            return preview.add_blocks([block for undo in undos for block in self._likely(site, undo.part)])
        for part in dict.fromkeys(undo.part for undo in undos):
            places = [site.on(undo.host) for undo in undos if undo.part is part]
            blocks = list(dict.fromkeys(block for place in places for block in self._likely(place, part)))
            if blocks:
                preview.add(*["# on this machine"] * (places == [site])).add_blocks(blocks, places)
        return preview

    def _likely(self, site: Site, part: Step) -> list[Block]:
        """A branch on a variable that an earlier part will set can't be decided yet, so it is shown."""
        values, actions = site.shell.values, (block for block in part.blocks if block.role is Role.ACTION)
        return [
            block
            for block in actions
            if all(values.get(name, want) == want for name, want, _ in block.branch)
        ]
