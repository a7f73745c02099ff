"""A block's output on its way to the screen, and the end of it kept for Expected and the journal."""

import codecs
import re
from collections import deque
from collections.abc import Callable

from director.common.masking import Masker, StreamMasker

EXPECTED_SEES = 8 * 1024 * 1024
JOURNAL_KEEPS = 64 * 1024

_ESCAPE = re.compile(
    r"\x1b(?:\[[0-?]{0,64}[ -/]{0,4}[@-~]|\][^\x07\x1b\n]{0,500}(?:\x07|\x1b\\)|[()][0-9A-Z]|[=>78])"
)
_UNFINISHED_ESCAPE = re.compile(r"\x1b(?:\[[0-?]{0,64}[ -/]{0,4}|\][^\x07\x1b\n]{0,500}\x1b?|[()])?\Z")


def without_colour(text: str) -> str:
    return _ESCAPE.sub("", text) if "\x1b" in text else text


class Capture:
    """With `keep_escapes` the block's own terminal codes reach the screen, as a `tty` block needs."""

    def __init__(self, masker: Masker, show: Callable[[str], None], *, keep_escapes: bool = False) -> None:
        self._stream, self._show, self._keep_escapes = StreamMasker(masker), show, keep_escapes
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unfinished = ""
        self._tail: deque[bytes] = deque()
        self._size = 0
        self.clipped = False

    def feed(self, data: bytes, *, last: bool = False) -> None:
        self._tail.append(data)
        self._size += len(data)
        self.clipped = self.clipped or self._size > EXPECTED_SEES
        while self._size - len(self._tail[0]) >= EXPECTED_SEES:
            self._size -= len(self._tail.popleft())

        text, self._unfinished = self._unfinished + self._decoder.decode(data, last), ""
        if "\x1b" in text and not self._keep_escapes:
            # Colour goes before masking, since a code in the middle of a secret would hide it.
            if not last and (unfinished := _UNFINISHED_ESCAPE.search(text, max(len(text) - 600, 0))):
                text, self._unfinished = text[: unfinished.start()], unfinished[0]
            text = without_colour(text)
        if text := self._stream.feed(text, last=last):
            self._show(text)

    def finish(self) -> str:
        """The last of the output, without colour and not yet masked."""
        if not self._size:
            return ""
        self.feed(b"", last=True)
        return without_colour(b"".join(self._tail)[-EXPECTED_SEES:].decode(errors="replace"))


def for_journal(masked: str) -> str:
    return masked[-JOURNAL_KEEPS:].encode()[-JOURNAL_KEEPS:].decode(errors="ignore")
