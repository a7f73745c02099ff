"""Telling the operator what needs them: a held draft, a halt, a spent budget, a service that stays down."""

from director.common.text import printable
from director.host.notify import flush, notify
from units.magenta.core.backoff import Backoff
from units.magenta.core.clock import DAY, span
from units.magenta.core.core import Core
from units.magenta.core.text import clipped
from units.magenta.errors import MagentaError
from units.magenta.outbox.drafts import Drafts

_SERVICE = "notifying you"
_SHOWN = 10


class Notices:
    """They are worked out from the store, so none is lost to a crash, whichever process caused it."""

    def __init__(self, core: Core, drafts: Drafts) -> None:
        self._core, self._drafts = core, drafts
        self._backoff = Backoff(core.config.budget, core.clock)

    def send_new(self) -> None:
        """One message for all that is new. One that can't be sent is kept by the host, and is an outage."""
        core, now, current = self._core, self._core.clock(), self._current()
        before = core.store.get("notified", {})
        # The budget's window slides, so it runs out again each time that a turn comes free.
        told = {
            key: at
            for key, at in before.items()
            if key in current or (key.startswith("budget ") and now - at < DAY)
        }
        if new := [key for key in current if key not in told]:
            lines = [printable(core.masker.mask(current[key]), one_line=True) for key in new[:_SHOWN]]
            lines += [f"And {len(new) - _SHOWN} more: see `magenta status`."] if len(new) > _SHOWN else []
            self._note(notify(f"{core.config.agent_name} needs you", "\n".join(lines)))
            told |= dict.fromkeys(new, now)
        elif not self._backoff.waiting:
            self._note(flush())
        if told != before:
            core.store.put("notified", told or None)

    def _note(self, failure: str | None) -> None:
        problem = MagentaError(failure) if failure else None
        self._backoff.note(problem)
        self._core.events.outage(_SERVICE, problem)

    def _current(self) -> dict[str, str]:
        core, found = self._core, {}
        if reason := core.halt.reason:
            found["halted"] = f"It is halted: {clipped(reason, 200)}. `magenta resume` lets it go on."
        for what, limit in core.budget.limits.items():
            if limit and not core.budget.left(what):
                found[f"budget {what}"] = f"It has used up budget.daily_{what} ({limit}), and waits for more."
        for service, problem in core.events.outages().items():
            lasted = core.clock() - core.events.down_since(service)
            if service != _SERVICE and lasted >= core.config.notify.down_after_seconds:
                found[f"down {service}"] = (
                    f"{service} has been failing for {span(lasted)}: {clipped(problem, 300)}"
                )
        for draft_id, kind in self._drafts.ids("held").items():
            found[f"held {draft_id}"] = f"A draft ({kind}) is held: `magenta outbox review {draft_id}`"
        return found
