"""A service's log. Neither launchd nor a detached process would rotate it, so a keeper process does."""

import fcntl
import os
import signal
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from director.common.locks import is_locked

LIMIT = 2 * 1024 * 1024
MARK = "--- started "


def files(folder: Path) -> tuple[Path, Path]:
    """The current log, and the one before it."""
    return folder / "log", folder / "log.1"


def capture_output(folder: Path) -> None:
    """Send this process's output through a keeper, which lives until the last writer has gone."""
    _append(
        folder, f"{MARK}{time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime())}, pid {os.getpid()}\n".encode()
    )
    source, sink = os.pipe()
    lock = os.open(folder / "keeper.lock", os.O_RDWR | os.O_CREAT, 0o600)
    fcntl.flock(lock, fcntl.LOCK_SH)
    if child := os.fork():
        os.waitpid(child, 0)
    else:
        try:
            # Out of the service's group and deaf to its stop signal, so that its last words are kept.
            os.setsid()
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            if not os.fork():
                os.close(sink)
                _keep(folder, source)
        finally:
            os._exit(0)
    for stream in (1, 2):
        os.dup2(sink, stream)
    for descriptor in (source, sink, lock):
        os.close(descriptor)


def is_kept(folder: Path) -> bool:
    """Whether a keeper is at work: it is for as long as any process of the service can still print."""
    return is_locked(folder / "keeper.lock")


def tail(folder: Path, count: int) -> list[str]:
    data = b"".join(_read(path) for path in reversed(files(folder)))
    return data.decode(errors="replace").splitlines()[-count:] if count else []


def last_words(folder: Path, count: int = 15) -> list[str]:
    """The end of what the latest run printed."""
    lines = tail(folder, count)
    marks = [index for index, line in enumerate(lines) if MARK in line]
    return lines[marks[-1] + 1 :] if marks else lines


def follow(folder: Path) -> Iterator[bytes]:
    """What is logged from this call on, across rotations."""
    return _follow_from(folder, *_position(files(folder)[0]))


def _follow_from(folder: Path, inode: int, offset: int) -> Iterator[bytes]:
    current, previous = files(folder)
    while True:
        now, size = _position(current)
        if now != inode or size < offset:
            if _position(previous)[0] == inode:
                yield _read(previous, offset)
            inode, offset = now, 0
        data = _read(current, offset)
        offset += len(data)
        yield data
        time.sleep(0.2)


def _keep(folder: Path, source: int) -> None:
    os.chdir("/")
    null = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(null, stream)
    while data := os.read(source, 65536):
        _append(folder, data)


def _append(folder: Path, data: bytes) -> None:
    current, previous = files(folder)
    # A full disk costs log lines, never the service.
    with suppress(OSError):
        if _position(current)[1] + len(data) > LIMIT:
            current.replace(previous)
        with open(current, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(data)


def _position(path: Path) -> tuple[int, int]:
    try:
        found = path.stat()
    except FileNotFoundError:
        return 0, 0
    return found.st_ino, found.st_size


def _read(path: Path, offset: int = 0) -> bytes:
    try:
        with path.open("rb") as file:
            file.seek(offset)
            return file.read()
    except FileNotFoundError:
        return b""
