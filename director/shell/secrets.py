"""How `director secret get` tells the run about a value, before the block can print it.

It writes the value into the block's own output, in a frame that Director takes out again. So the order is
certain, here and on a host.
"""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress

# Exported to each block: a token for this run, a colon, and the FIFO that takes its output.
VARIABLE = "__d_secrets_to"

# A frame this short is never mixed with what another process writes, even on macOS.
_PIECE = 200
_LONGEST_FRAME = 512


def announce(secret: str, environment: Mapping[str, str] = os.environ) -> None:
    """Does nothing outside a block, or once that block's run has ended."""
    token, _, path = environment.get(VARIABLE, "").partition(":")
    data = os.fsencode(secret)
    with suppress(OSError), os.fdopen(os.open(path, os.O_WRONLY | os.O_NONBLOCK), "wb", 0) as output:
        # A daemon keeps the variable after the FIFO has gone, and another user could make one in its place.
        if str(os.fstat(output.fileno()).st_uid) not in (str(os.geteuid()), environment.get("SUDO_UID")):
            return
        os.set_blocking(output.fileno(), True)
        for start in range(0, len(data), _PIECE):
            more = "+" if start + _PIECE < len(data) else ""
            output.write(f"\x1e{token} {os.getpid()} {data[start : start + _PIECE].hex()}{more}\n".encode())


class Listener:
    """Passes a block's output on without the frames."""

    def __init__(
        self, token: str, on_output: Callable[[bytes], None], on_secret: Callable[[str], None]
    ) -> None:
        self._on_output, self._on_secret = on_output, on_secret
        self._mark = b"\x1e%s " % token.encode()
        self._frame = re.compile(self._mark + rb"(\d+) ((?:[0-9a-f]{2})+)(\+?)\n")
        self._held = b""
        self._unfinished: dict[bytes, bytes] = {}

    def feed(self, data: bytes) -> None:
        data, self._held = self._held + data, b""
        if b"\x1e" in data:
            data = self._frame.sub(self._take, data)
            at = data.rfind(b"\x1e", -_LONGEST_FRAME)
            if at >= 0 and self._mark.startswith(data[at : at + len(self._mark)]):
                data, self._held = data[:at], data[at:]
        if data:
            self._on_output(data)

    def finish(self) -> None:
        if self._held and not self._held.startswith(self._mark):
            self._on_output(self._held)

    def _take(self, frame: re.Match[bytes]) -> bytes:
        writer, piece, more = frame.groups()
        self._unfinished[writer] = self._unfinished.get(writer, b"") + bytes.fromhex(piece.decode())
        if not more:
            self._on_secret(os.fsdecode(self._unfinished.pop(writer)))
        return b""
