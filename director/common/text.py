"""Text from a plan, a command, a model or a stranger, made safe to show."""

import hashlib
import re

_CONTROL_BYTES = bytes([*range(9), *range(11, 32), 127])
# Control characters, the marks that reverse the order of what follows, and halves of a surrogate pair.
_UNSAFE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def printable(text: str, *, one_line: bool = False, replacement: str | None = None, keep: str = "") -> str:
    r"""Text that can't move the cursor or retitle the window: ESC is shown as `\x1b`, or as `replacement`.

    `keep` names control characters to let through, such as the `\r` of a progress bar.
    """
    if one_line:
        text = re.sub(r"\s", " ", text)
    # Bulk output is nearly always clean ASCII, which this finds far faster than the pattern does.
    if text.isascii() and len(text.encode().translate(None, _CONTROL_BYTES)) == len(text):
        return text
    if text.replace("\n", "").isprintable():
        return text

    def shown(found: re.Match[str]) -> str:
        if found[0] in keep:
            return found[0]
        return ascii(found[0])[1:-1] if replacement is None else replacement

    return re.sub(_UNSAFE, shown, text.replace("\r\n", "\n"))


def digest(value: object, length: int = 12) -> str:
    """Of any value that `ascii` writes the same way each time."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:length]
