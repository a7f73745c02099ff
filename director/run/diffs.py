"""A file's change, for a person to read. The old text may hold secrets that the plan never knew."""

import re
from collections.abc import Callable
from itertools import groupby

from director.common.masking import MASK
from director.common.secret_shapes import is_secret_name

_MOST_LINES = 200
# A setting's name, and what parts it from its value: `key = `, `"key": `, `key ` or `<key>`.
_SETTING = re.compile(r"""(?<![\w.-])(\w[\w.-]*+)["']?(?:\s*[:=>,]\s*|\s+)(?=\S)""")


def file_diff(
    path: str, text: str | None, wanted: str, mask: Callable[[str], str], *, private: bool
) -> list[str]:
    """Of a `private` file, which others can't read, no line is shown that the new text lacks."""
    import difflib

    new = mask(wanted).splitlines()
    old = _without_old_secrets(mask(text or "").splitlines(), new)
    whole = list(difflib.unified_diff(old, new, "/dev/null" if text is None else path, path, lineterm=""))
    lines = whole[:2]
    for sign, group in groupby(whole[2:], key=lambda line: line[0]):
        if sign == "-" and private:
            count = len(list(group))
            lines.append(
                f"-({count} old line{'' if count == 1 else 's'}, not shown: others can't read the file)"
            )
        else:
            lines += group if sign in "+@" else (sign + _without_settings(line[1:]) for line in group)
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"… and {len(lines) - _MOST_LINES:,} more lines"]
    return lines if lines or text == wanted else [f"# {path}: only a secret or a line ending changes"]


def _without_old_secrets(old: list[str], new: list[str]) -> list[str]:
    """A secret that has been replaced is unknown to the masker, but stands where the new one does."""
    starts, kept = {line.partition(MASK)[0].strip() for line in new if MASK in line}, set(new)

    def hidden(line: str) -> str:
        start = max((start for start in starts if line.lstrip().startswith(start)), key=len, default=None)
        return line if line in kept or start is None else line[: line.index(start) + len(start)] + MASK

    return list(map(hidden, old))


def _without_settings(line: str) -> str:
    for setting in _SETTING.finditer(line):
        name = re.sub(r"[.-]", "_", setting[1]).lower()
        if is_secret_name(name) or name in ("requirepass", "masterauth"):
            return line if line[setting.end() :].startswith(MASK) else line[: setting.end()] + MASK
    return line
