"""Inputs and recorded values that are secret though the plan doesn't say so, such as DB_PASS.

They are kept in the secret store, and Live State holds only `secret:NAME`. Each value has a name of
its own, so that a run that is killed or rolled back still finds the one that its record speaks of.
"""

import getpass
import hashlib
import os
import re
from collections.abc import Mapping
from contextlib import suppress

from director.common.errors import DirectorError
from director.common.masking import Masker
from director.run.deployment import Deployment
from director.state.bookkeeping import references
from director.state.model import LiveState, WayBack

_REFERENCE = re.compile(r"secret:(plan-[0-9a-f]{16}-[\w-]*)")
# Masking a shorter value wherever it occurs would garble ordinary output.
_SHORTEST_MASKED = 4
_UNMASKED = "--bound"


def is_reference(text: str) -> bool:
    return text.startswith("secret:") and bool(_REFERENCE.fullmatch(text))


class Vault:
    def __init__(
        self, deployment: Deployment, masker: Masker | None = None, *, writing: bool = False
    ) -> None:
        self._env, self._masker, self._writing = deployment.env, masker, writing
        # A copy of an applied plan reads the original's values, but must never delete them.
        self._own = f"secret:plan-{hashlib.sha256(os.fsencode(deployment.file.path)).hexdigest()[:8]}"
        self._values: dict[str, str | None] = {}
        self._before = _references(deployment.file.state) if writing else set()

    def read(self, text: str) -> str | None:
        """What a text in Live State stands for. None if the store doesn't have it."""
        if not is_reference(text):
            return text
        if text not in self._values:
            from director.host.secrets import stored_secret

            value = self._values[text] = stored_secret(
                _name(text), getpass.getuser(), environment=self._env, inherit=False
            )
            self.hide("" if text.endswith(_UNMASKED) else value or "")
        return self._values[text]

    def keep(self, name: str, value: str, stored: str | None, *, mask: bool = True) -> str:
        """The text for Live State, which is `stored` if that already stands for the value.

        One that only might be secret is kept out of the plan, and not off the screen.
        """
        if stored and is_reference(stored) and self.read(stored) == value:
            return stored
        label = re.sub(r"[^a-z0-9]+", "-", name.lower())[:60]
        reference = f"{self._own}{os.urandom(4).hex()}-{label}{'' if mask else _UNMASKED}"
        if self._writing:
            from director.host.secrets import set_secret

            set_secret(_name(reference), value, getpass.getuser(), environment=self._env)
        self._values[reference] = value
        self.hide(value if mask else "")
        return reference

    def hide(self, value: str) -> None:
        if self._masker and len(value) >= _SHORTEST_MASKED:
            self._masker.add(value, declared=False)

    def sweep(self, state: LiveState) -> None:
        """Remove from the store what the saved `state` no longer refers to."""
        unused = (self._before | self._values.keys()) if self._writing else set()
        for reference in unused and unused - _references(state):
            if reference.startswith(self._own):
                from director.host.secrets import remove_secret

                with suppress(DirectorError):
                    remove_secret(_name(reference), getpass.getuser(), environment=self._env)


def _name(reference: str) -> str:
    return reference.removeprefix("secret:")


def _references(state: LiveState) -> set[str]:
    maps: list[Mapping[str, str]] = [
        state.resolved_inputs,
        state.realized,
        state.kept,
        *(entry.values for entry in state.noted),
    ]
    maps += state.checkpoint[1:] if state.checkpoint else ()
    maps += state.final_values[1:] if state.final_values else ()
    used = set[str]()
    for _, record in state.records():
        used.update(references(record))
        back = record.way_back or WayBack()
        maps += (attempt.values for attempt in (record.open, back.first) if attempt)
        maps += (
            it
            for thing in (*record.things, *back.things)
            for it in (thing.values, thing.lookups, thing.shown)
        )
    for scope in (state.scopes[key] for key in used & state.scopes.keys()):
        maps += scope.inputs, scope.variables, scope.host, scope.selectors or {}
    texts = (text.rpartition(" ")[2] for values in maps for text in values.values() if "secret:" in text)
    return set(filter(is_reference, texts))
