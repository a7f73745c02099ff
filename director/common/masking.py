"""Keeping secrets out of text, whole or as it streams."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

from director.common import secret_labels as labels
from director.common import secret_shapes as shapes
from director.common.secret_shapes import MIN_SECRET_LENGTH

MASK = "•••"
_SHORT = 200
_ALSO_ESCAPED = ("", "|^#", "|^[#~]|(?<=[:=])~", "|[#~]")
_C_ESCAPES = dict(zip("\a\b\x1b\f\n\r\t\v\\'", "abEfnrtv\\'", strict=True))


class Masker:
    """Masks the secrets that it was told of, and whatever is shaped or labelled like one."""

    def __init__(self, plan_text: str = "") -> None:
        self._plan_text = plan_text
        self.secrets: set[str] = set()
        self._spellings: set[str] = set()
        self._declared_secrets: set[str] = set()
        self._learned: dict[str, str] = {}

    def add(self, secret: str, *, declared: bool = True) -> None:
        """A secret of several lines is also masked line by line, since commands reflow and indent them.

        With `declared=False`, `mask_declared` leaves it readable.
        """
        self._spellings |= _quotings(secret.strip())
        secret = _decoded(secret)
        lines = [line.strip() for line in secret.splitlines() if len(line.strip()) >= MIN_SECRET_LENGTH]
        forms = set(filter(None, [secret.strip(), *lines]))
        self.secrets |= forms
        self._spellings |= forms.union(*map(_quotings, forms))
        if declared:
            self._declared_secrets |= forms

    def learn(self, values: Mapping[str, str]) -> None:
        """Take in the variables that are named like secrets. It is enough to give those that changed."""
        for name in filter(shapes.is_secret_name, values):
            value = values[name]
            if self._learned.get(name) != value:
                self._learned[name] = value
                if (
                    len(value) >= MIN_SECRET_LENGTH
                    and value not in self._plan_text
                    and not shapes.is_key_file(name, value)
                ):
                    self.add(value, declared=shapes.always_secret_name(name))

    def mask(self, text: str) -> str:
        if len(text) < _SHORT and _looks_plain(text) and not any(_occurrences(text, self._spellings)):
            return text
        return _masked_whole(text, self.ranges(text))

    def mask_declared(self, text: str) -> str:
        """Mask only what is certainly a secret. A guessed one must still count in a fingerprint."""
        return _masked_whole(text, [*_occurrences(text, self._declared_secrets), *shapes.token_spans(text)])

    def ranges(self, text: str) -> Iterator[tuple[int, int]]:
        yield from _occurrences(text, self._spellings)
        yield from shapes.secret_spans(text)
        for found in labels.labelled_secrets(text):
            # What the plan spells out is no secret, and a gate must show a command as it will run.
            if text[found.name : found.end] not in self._plan_text:
                yield found.start, found.end


class StreamMasker:
    """Masks text that comes in pieces, by holding back any end that could be the start of a secret."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        # The end of what was given out, which tells whether what follows is a secret, as `://user:` does.
        self._context = ""
        self._held = ""
        # How far into the context and the held text the last mask reaches.
        self._covered = 0

    def feed(self, piece: str, *, last: bool = False) -> str:
        text, start = self._context + self._held + piece, len(self._context)
        cut = len(text) if last else self._undecided_from(text, start)
        # A secret that began in the context was whole when it was masked, so `_covered` has all of it.
        ranges = sorted(found for found in self._masker.ranges(text) if found[0] >= start)
        output, covered = _masked(text, ranges, start, cut, self._covered)
        dropped = max(cut - shapes.CONTEXT_LENGTH, 0)
        self._context, self._held, self._covered = text[dropped:cut], text[cut:], max(covered - dropped, 0)
        keep = shapes.RECOGNISED_WITHIN + max(map(len, self._masker._spellings), default=0)
        if len(self._held) > 4 * keep:
            # Only a token or a key is held this long. Its middle will be masked anyway, so memory stays flat.
            self._held = self._held[:keep] + self._held[-keep:]
        return output

    def _undecided_from(self, text: str, start: int) -> int:
        cut = min(shapes.undecided_from(text, start), labels.undecided_from(text, start))
        for secret in tuple(self._masker._spellings):
            at = text.find(secret[0], max(len(text) - len(secret) + 1, start), cut)
            while at >= 0 and not secret.startswith(text[at:]):
                at = text.find(secret[0], at + 1, cut)
            cut = cut if at < 0 else at
        return cut


@lru_cache(maxsize=256)
def _looks_plain(text: str) -> bool:
    """A step's title and its results are in several of its events, and the same on every host."""
    return not (shapes.has_secret(text) or any(labels.labelled_secrets(text)))


def _decoded(text: str) -> str:
    """As output would show it, where it has bytes that aren't UTF-8."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def _quotings(secret: str) -> set[str]:
    """The ways in which bash writes a value, without the quotes around it."""
    as_bytes = secret.encode(errors="surrogateescape").decode("ascii", "surrogateescape")
    quoted = {
        secret,
        # `export -p` and `declare -p`.
        re.sub(r'[\\"$`]', r"\\\g<0>", secret),
        # `printf %q`. Versions differ on `#` and `~`.
        *(re.sub(rf"""[] !"$&'()*,;<>?[\\^`{{|}}]{more}""", r"\\\g<0>", secret) for more in _ALSO_ESCAPED),
        # `set -x`, on the right of `[[ … == "$secret" ]]`. The C locale goes byte by byte.
        *("".join(f"\\{character}" for character in each) for each in (secret, as_bytes)),
        # `$'…'`, in a UTF-8 locale and in the C locale.
        "".join(_in_c_string(character, character.isprintable()) for character in secret),
        "".join(_in_c_string(character, " " <= character <= "~") for character in secret),
    }
    # `set -x`, which may be tracing a command that has one of the others in it.
    traced = {each.replace("'", "'\\''") for each in quoted}
    return {_decoded(each) for each in quoted | traced if each}


def _in_c_string(character: str, is_printable: bool) -> str:
    if character in _C_ESCAPES:
        return f"\\{_C_ESCAPES[character]}"
    if is_printable:
        return character
    return "".join(f"\\{byte:03o}" for byte in character.encode(errors="surrogateescape"))


def _occurrences(text: str, secrets: Iterable[str]) -> Iterator[tuple[int, int]]:
    # A copy, since another thread may be adding one.
    for secret in tuple(secrets):
        at = text.find(secret)
        while at >= 0:
            yield at, at + len(secret)
            at = text.find(secret, at + 1)


def _masked_whole(text: str, ranges: Iterable[tuple[int, int]]) -> str:
    ordered = sorted(ranges)
    return _masked(text, ordered, 0, len(text), 0)[0] if ordered else text


def _masked(text: str, ranges: list[tuple[int, int]], start: int, end: int, covered: int) -> tuple[str, int]:
    """`text[start:end]` with a mask for each group of overlapping ranges, and where the last one reaches."""
    parts = []
    for first, last in ranges:
        if first >= end:
            break
        if first >= covered:
            parts += [text[max(start, covered) : first], MASK]
        covered = max(covered, last)
    return "".join(parts) + text[max(start, covered) : end], covered
