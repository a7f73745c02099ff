"""`write=` blocks. They go through the shell, so that they work on a host and under sudo alike."""

import re
import time
from typing import NamedTuple

from director.common.masking import MASK
from director.common.secret_shapes import is_secret_name
from director.plan.model import Block, Step
from director.plan.template import braced_variables, empty_variable, fill, fill_braced
from director.run.context import Site
from director.run.steps.active import require_runnable
from director.run.steps.blocks import CHECK_TIMEOUT, BlockResult, run_job
from director.shell.shell import Job
from director.shell.state import quote
from director.state import events as ev
from director.state.recovery import timestamp

_ABSENT, _WRONG_MODE = 3, 4
_MOST_DIFF_LINES = 200
# A setting's name, and what parts it from its value: `key = `, `"key": `, `key ` or `<key>`.
_SETTING = re.compile(r"""(?<![\w.-])(\w[\w.-]*+)["']?(?:\s*[:=>,]\s*|\s+)(?=\S)""")

# Both run in a subshell with tracing off, so that they set nothing and print no secret.
_PRELUDE = """( {{ set +Cx; }} 2>/dev/null; p={path}; m={mode}
case $p in "~/"*) p=$HOME/${{p#??}} ;; -*) p=./$p ;; esac
"""
_READ = f"""[ -e "$p" ] || exit {_ABSENT}
cat "$p"
[ -z "$m" ] || [ -n "$(find -H "$p" -prune -perm "$m")" ] || exit {_WRONG_MODE} )"""
_WRITE = """n=0
while [ -L "$p" ] && [ $((n += 1)) -lt 40 ]; do
  l=$(readlink "$p"); case $l in /*) p=$l ;; *) p=$(dirname "$p")/$l ;; esac
done
d=$(dirname "$p"); t=$d/.director.$RANDOM$RANDOM.tmp
mkdir -p "$d"
[ -z {backup} ] || cp -p "$p" "$p"{backup}
[ -z "$m" ] || umask 077
if {{ [ ! -e "$p" ] || cp -p "$p" "$t"; }} && {{ : >>"$t" || chmod u+w "$t"; }} 2>/dev/null &&
  {{ [ -z "$m" ] || chmod 600 "$t"; }} && printf %s {text} >"$t" && {{ [ -z "$m" ] || chmod "$m" "$t"; }}
then mv -f "$t" "$p"; else rm -f "$t"; exit 1; fi )"""


class FileState(NamedTuple):
    path: str
    wanted: str
    # None if there is no such file.
    text: str | None
    mode_matches: bool

    @property
    def matches(self) -> bool:
        return self.text == self.wanted and self.mode_matches

    @property
    def as_check(self) -> BlockResult:
        if self.matches:
            return BlockResult("", f"{self.path} is as written")
        how = (
            "is missing"
            if self.text is None
            else "differs"
            if self.text != self.wanted
            else "has another mode"
        )
        return BlockResult(f"{self.path} {how}", f"{self.path} {how}")


def read_file(site: Site, step: Step, block: Block) -> FileState:
    assert block.write
    run, values = site.run, site.shell.values
    run.ports.cancel.check()
    require_runnable(site, step, block)
    unset = (name for name in braced_variables(block.code) if block.write.template and name not in values)
    if name := empty_variable(block.write.path, values) or next(unset, None):
        fix = f"Make it an input, set it in step 0, or pass --set {name}=VALUE."
        raise run.failure(step, block.line, f"its file needs ${name}, which has no value", fix)
    path = fill(block.write.path, values)
    wanted = fill_braced(block.code, values) if block.write.template else block.code
    code, text = _run(site, step, block, path, _READ)
    if code not in (0, _ABSENT, _WRONG_MODE):
        why = f"{path} can't be read: {text.strip()[-200:] or f'exit {code}'}"
        raise run.failure(step, block.line, why, "Mend that, or add `sudo` to the fence.")
    return FileState(path, wanted, None if code == _ABSENT else text, code != _WRONG_MODE)


def exists(site: Site, step: Step, block: Block, path: str) -> bool:
    return _run(site, step, block, path, '[ -e "$p" ] )')[0] == 0


def write_file(site: Site, step: Step, block: Block, state: FileState, *, back_up: bool) -> BlockResult:
    """Write the file unless it is already so, and check it."""
    site.ran.add(block)
    if state.matches:
        return state.as_check
    # Named as editors name theirs, which include patterns and .gitignore files tend to leave out.
    backup = f".{timestamp().replace(':', '')}~" if back_up and state.text not in (None, state.wanted) else ""
    started = time.monotonic()
    code, output = _run(
        site, step, block, state.path, _WRITE.format(backup=quote(backup), text=quote(state.wanted))
    )
    seconds = round(time.monotonic() - started, 3)
    site.emit(ev.BlockEnded(step.id, block.line, block.role, code, seconds, output, block.code))
    if code:
        why = f"{state.path} can't be written: {output.strip()[-200:] or f'exit {code}'}"
        return BlockResult(why, why)
    kept = f"; its old text is in {state.path}{backup}" if backup else ""
    site.emit(ev.Remark(step.id, f"wrote {state.path}{kept}"))
    return read_file(site, step, block).as_check


def diff(site: Site, block: Block, state: FileState) -> list[str]:
    """What writing the file would change, masked."""
    import difflib

    assert block.write
    mask = site.run.masker.mask
    new = mask(state.wanted).splitlines()
    old = _without_old_secrets(mask(state.text or "").splitlines(), new)
    before = state.path if state.text is not None else "/dev/null"
    lines = list(difflib.unified_diff(old, new, before, state.path, lineterm=""))
    lines[2:] = [line if line[0] in "+@" else line[0] + _without_settings(line[1:]) for line in lines[2:]]
    if len(lines) > _MOST_DIFF_LINES:
        lines[_MOST_DIFF_LINES:] = [f"… and {len(lines) - _MOST_DIFF_LINES:,} more lines"]
    if not lines and state.text != state.wanted:
        lines = [f"# {state.path}: only a secret or a line ending changes"]
    if block.write.mode is not None and (state.text is None or not state.mode_matches):
        lines.append(f"# {state.path} gets mode {block.write.mode:o}")
    return lines


def _without_old_secrets(old: list[str], new: list[str]) -> list[str]:
    """A secret that has been replaced is unknown to the masker, but stands where the new one does."""
    starts, kept = {line.partition(MASK)[0].strip() for line in new if MASK in line}, set(new)

    def hidden(line: str) -> str:
        start = max((start for start in starts if line.lstrip().startswith(start)), key=len, default=None)
        return line if line in kept or start is None else line[: line.index(start) + len(start)] + MASK

    return list(map(hidden, old))


def _without_settings(line: str) -> str:
    """The file may hold secrets that the plan never knew, so a setting that is named like one is masked."""
    for setting in _SETTING.finditer(line):
        name = re.sub(r"[.-]", "_", setting[1]).lower()
        if is_secret_name(name) or name in ("pass", "requirepass", "masterauth"):
            return line if line[setting.end() :].startswith(MASK) else line[: setting.end()] + MASK
    return line


def _run(site: Site, step: Step, block: Block, path: str, script: str) -> tuple[int, str]:
    assert block.write
    mode, output = "" if block.write.mode is None else f"{block.write.mode:o}", bytearray()
    code = _PRELUDE.format(path=quote(path), mode=quote(mode)) + script
    result = run_job(site, step, block, Job(code, block.timeout or CHECK_TIMEOUT, output.extend))
    if result.interrupted:
        raise KeyboardInterrupt
    return result.exit_code, output.decode(errors="surrogateescape")
