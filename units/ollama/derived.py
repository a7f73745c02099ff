"""The derived tag: a base model under another name, with a context size of its own.

A tag counts as ours only while it has the stamp that it had when we made it, so one that was there before,
that someone has rebuilt since, or that is its twin on another daemon, is never replaced or removed.

Newer Ollamas convert a tag's weights on first use, which changes its digest and time and keeps its licences
and parameters. So we leave a note with a random mark among the licences, and the stamp covers those too.
"""

from __future__ import annotations

import hashlib
import os
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from units.ollama.answers import ModelInfo, Tag
from units.ollama.errors import ModelMissing, OllamaError
from units.ollama.names import full_name

if TYPE_CHECKING:
    from units.ollama.client import Ollama

_NOTE = "Derived by Director"


def short_digest(tag: Tag) -> str:
    """The id that `ollama list` shows."""
    return tag.digest[:12]


def stamp(ollama: Ollama, tag: Tag) -> str:
    """`DIGEST@TIME`, then `+CONTENT` if the tag has our note."""
    info = ollama.show(tag.name)
    # One that was rebuilt from itself has inherited the note.
    is_marked = _NOTE in info.license and full_name(info.parent or "-") != full_name(tag.name)
    content = repr((info.license, info.system_prompt, sorted(info.parameters.items()))).encode()
    return f"{short_digest(tag)}@{tag.written}" + is_marked * f"+{hashlib.sha256(content).hexdigest()[:8]}"


def is_ours(ollama: Ollama, tag: Tag, ours: str) -> bool:
    then, _, content_then = ours.partition("+")
    now, _, content_now = stamp(ollama, tag).partition("+")
    # With the same digest at another time it is a copy, and not a conversion.
    converted = bool(content_then) and content_then == content_now and not then.startswith(short_digest(tag))
    return then == now or converted


def _origin(base: ModelInfo) -> str:
    return f"{_NOTE} from the weights [{' '.join(digest[:12] for digest in base.weights)}]"


def lookup(ollama: Ollama, model: str) -> Tag | None:
    try:
        return ollama.find(model)
    except ModelMissing:
        return None


@dataclass(frozen=True)
class Derived:
    name: str
    base: str
    num_ctx: int
    num_thread: int | None

    @classmethod
    def from_inputs(cls, name: str, base: str, num_ctx: str, num_thread: str) -> Self:
        """From a plan's inputs, as typed. Every mistake is reported at once."""
        problems = []
        if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*){0,2}(:\w[\w.-]*)?", name, re.ASCII):
            problems.append(f"AGENT_MODEL={name!r} is not a model's name. Use letters, digits and . _ - :")
        if not base or re.search(r"\s", base):
            problems.append(f"BASE_MODEL={base!r} is not a model's name. For a file, set MODEL_SOURCE=path.")
        if full_name(name) == full_name(base):
            problems.append(f"AGENT_MODEL is the base model itself, {base}. Give it a name of its own.")
        if not re.fullmatch(r"[1-9][0-9]{0,7}", num_ctx):
            problems.append(f"NUM_CTX={num_ctx!r} is not a number of tokens. Write it like 16384.")
        if not re.fullmatch(r"auto|[1-9][0-9]{0,3}", num_thread):
            problems.append(f"NUM_THREAD={num_thread!r} is neither `auto` nor a number above 0.")
        if problems:
            raise OllamaError("\n".join(problems), 2)
        return cls(name, base, int(num_ctx), None if num_thread == "auto" else int(num_thread))

    @property
    def parameters(self) -> dict[str, int]:
        return {"num_ctx": self.num_ctx} | ({"num_thread": self.num_thread} if self.num_thread else {})

    def difference(self, ollama: Ollama) -> str | None:
        """How the existing tag differs from this one, or None."""
        info = ollama.show(self.name)
        if info.parent and full_name(info.parent) != full_name(self.base):
            return f"it is derived from {info.parent}, not {self.base}"
        # An imported tag names no parent, and a base that was pulled again keeps its name.
        base = ollama.show(self.base)
        if info.weights != base.weights and _origin(base) not in info.license:
            return f"its weights are not those of {self.base}"
        for name, wanted in self.parameters.items():
            if float(found := info.parameters.get(name, "0")) != wanted:
                return f"its {name} is {found if name in info.parameters else 'unset'}, not {wanted}"
        return None

    def build(self, ollama: Ollama, ours: str) -> str:
        """Make the tag, replacing the one stamped `ours`. Returns the stamp that is ours now."""
        existing = lookup(ollama, self.name)
        if existing and not is_ours(ollama, existing, ours):
            if difference := self.difference(ollama):
                raise OllamaError(
                    f"{existing.name} exists, this plan didn't make it, and {difference}. It is untouched. "
                    f"Choose another name with --set AGENT_MODEL=NAME, or run `ollama rm {existing.name}`."
                )
            return ours
        note = f"{_origin(ollama.show(self.base))}, mark {os.urandom(6).hex()}."
        ollama.derive(self.name, self.base, self.parameters, note)
        return stamp(ollama, ollama.find(self.name))
