"""Files that outlive a crash, and files that say which format they are in."""

import fcntl
import json
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from director.common.errors import DirectorError

T = TypeVar("T")


def sync(descriptor: int) -> None:
    """Wait until what was written is on the disk. On macOS, fsync stops at the drive's cache."""
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        # Network and FUSE file systems refuse it.
        with suppress(OSError):
            fcntl.fcntl(descriptor, full_sync)
            return
    os.fsync(descriptor)


def write_atomic(
    path: Path,
    data: bytes,
    *,
    mode: int = 0o600,
    scratch: Path | None = None,
    before_replace: Callable[[], None] = lambda: None,
) -> os.stat_result:
    """Replace the file behind `path`, keeping its mode, owner and any symlink to it.

    `mode` applies to a new file only. `scratch` is a folder on the same file system for the temporary
    copy; by default it is the file's own. `before_replace` is the last chance to call it off, by raising.
    """
    target = path.resolve()
    temporary = (scratch or target.parent) / f".{target.name[:100]}.{os.urandom(4).hex()}.tmp"
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            with suppress(FileNotFoundError):
                old = target.stat()
                mode = stat.S_IMODE(old.st_mode)
                with suppress(PermissionError):
                    os.fchown(file.fileno(), old.st_uid, old.st_gid)
            os.fchmod(file.fileno(), mode)
            file.write(data)
            file.flush()
            sync(file.fileno())
            written = os.fstat(file.fileno())
        before_replace()
        temporary.replace(target)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise
    return written


def read_versioned(
    path: Path,
    newest: int,
    parse: Callable[[Any], T],
    *,
    if_damaged: str,
    error: Callable[[str], Exception] = DirectorError,
) -> T | None:
    """`parse` of a JSON document whose `format` is at most `newest`, or None if there is no such file.

    `parse` may simply index and convert: if that fails, the file is damaged, and `if_damaged` is the way out.
    """
    try:
        document = json.loads(path.read_bytes())
        if document["format"] <= newest:
            return parse(document)
    except FileNotFoundError:
        return None
    except OSError as cause:
        raise error(f"cannot read {path}: {cause.strerror}") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise error(f"{path} is damaged; {if_damaged}") from None
    raise error(f"{path} was written by a newer Director; upgrade Director to read it")
