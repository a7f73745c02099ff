"""`write=` blocks. They go through the shell, so that they work on a host and under sudo alike."""

import re
import time
from pathlib import PurePosixPath
from typing import NamedTuple

from director.common.text import digest
from director.plan.model import Block, Role, Step
from director.plan.script import Script
from director.plan.template import braced_variables, empty_variable, fill, fill_braced
from director.run.active import Unset, require_runnable
from director.run.blocks import CHECK_TIMEOUT, BlockResult, is_signal, run_job
from director.run.context import Site
from director.run.diffs import file_diff
from director.run.fingerprints import slow_digest
from director.shell.request import script
from director.shell.shell import Job
from director.shell.state import quote
from director.state import events as ev
from director.state.recovery import timestamp

# The exit codes of read.bash and write.bash.
_ABSENT, _WRONG_MODE, _NOT_A_FILE, _INVALID = 3, 4, 5, 6


class FileState(NamedTuple):
    path: str
    wanted: str
    # None if there is no such file.
    text: str | None
    mode_matches: bool
    # Others can't read it.
    private: bool = False

    @property
    def matches(self) -> bool:
        return self.text == self.wanted and self.mode_matches

    @property
    def as_check(self) -> BlockResult:
        if self.matches:
            return BlockResult("", f"{self.path} is as written")
        how = "differs" if self.text != self.wanted else "has another mode"
        problem = f"{self.path} {'is missing' if self.text is None else how}"
        return BlockResult(problem, problem)


class _Written(NamedTuple):
    """What the record keeps of a file: digests of the template and of the text, and the path."""

    template: str = ""
    text: str = ""
    path: str = ""


def read_file(site: Site, step: Step, block: Block, *, as_written: bool = False) -> FileState:
    """With `as_written`, or where a variable that only the step's own action sets is lacking, a file that
    is just as this template last wrote it is as wanted."""
    assert block.write
    run, values, written = site.run, site.shell.values, _written(site, step, block)
    run.ports.cancel.check()
    as_written = as_written and written.template == digest(block.code, 6)
    try:
        require_runnable(site, step, block)
    except Unset:
        if written.template != digest(block.code, 6):
            raise
        state = _read(site, step, block, site.scopes.read(written.path) or "", "")
        if state.text is None or _digest(site, state.text) != written.text:
            if run.verb.acts:
                raise
            return state._replace(wanted="\0")
        return state._replace(wanted=state.text)
    unset = (name for name in braced_variables(block.code) if block.write.template and name not in values)
    if name := empty_variable(block.write.path, values) or next(unset, None):
        fix = f"Make it an input, set it in step 0, or pass --set {name}=VALUE."
        raise run.failure(step, block.line, f"its file needs ${name}, which has no value", fix)
    wanted = fill_braced(block.code, values) if block.write.template else block.code
    state = _read(site, step, block, fill(block.write.path, values), wanted)
    if as_written and state.text not in (None, wanted) and _digest(site, state.text or "") == written.text:
        return state._replace(wanted=state.text or "")
    return state


def write_file(site: Site, step: Step, block: Block, state: FileState, receipt: str) -> BlockResult:
    """Write the file unless it is already so, and check it."""
    assert block.write
    run, mask = site.run, site.run.masker.mask
    site.ran.add(block)
    replaces = state.text not in (None, state.wanted)
    theirs = replaces and _digest(site, state.text or "") != _written(site, step, block).text
    if theirs:
        text = f"{state.path} has text that Director didn't write:"
        site.emit(ev.Instruction(step.id, text, diff(site, block, state)))

    # Text that isn't Director's is always kept. Its own is kept only for a rollback.
    prefix, back = _backup_prefix(site, state.path), site.record(step).way_back
    first = back and back.backups.get(mask(state.path), "").partition(" ")[2]
    backup = f"{prefix}{timestamp().replace(':', '')}.{receipt[:4]}" if theirs else ""
    for_rollback = (first or backup or f"{prefix}previous") if replaces and back else ""
    how = ",".join(word for word in ("sudo", "local") if getattr(block, word))
    written = _Written(
        digest(block.code, 6), _digest(site, state.wanted), site.scopes.portable(mask(state.path))
    )
    saved = f"{how} {for_rollback}" if for_rollback else ""
    site.emit(ev.FileWritten(step.id, _key(block), " ".join(written), mask(state.path), saved))
    if state.matches:
        return state.as_check

    mode = 0o600 if state.text is None and mask(state.wanted) != state.wanted else None
    settings = {"text": state.wanted, "backup": backup, "first": for_rollback, "stale": "" if first else "1"}
    settings["validate"] = re.sub(r"""(["']?)%s\1""", '"$director_new"', block.write.validate)
    started = time.monotonic()
    code, output = _run(site, step, block, state.path, "write", settings, mode=mode, receipt=receipt)
    output, _, kept_in = output.partition("\0")
    # A validator may quote the line that it rejects.
    site.emit(
        ev.BlockEnded(step.id, block.line, block.role, code, round(time.monotonic() - started, 3), output)
    )
    if code:
        how = "is left as it was, since its new text isn't valid" if code == _INVALID else "can't be written"
        why = f"{state.path} {how}: {run.masker.mask(output).strip()[-400:] or f'exit {code}'}"
        return BlockResult(why, why, cut_off=is_signal(code))
    site.emit(ev.Remark(step.id, f"wrote {state.path}{f'; its old text is in {kept_in}' if kept_in else ''}"))
    return _read(site, step, block, state.path, state.wanted).as_check


def put_back(site: Site, step: Step, path: str, saved: str) -> None:
    """Return a file to the text that it had before the run that is being rolled back."""
    how, _, name = saved.partition(" ")
    block = Block(step.line, "", Role.ACTION, Script(), sudo="sudo" in how, local="local" in how)
    now = _read(site, step, block, path, "").text
    digests = {text.split(" ")[1] for text in site.record(step).files.values()}
    ours = now is not None and _digest(site, now) in digests
    backup = "" if ours or now is None else f"{_backup_prefix(site, path)}{timestamp().replace(':', '')}"
    code, output = _run(site, step, block, path, "write", {"source": name, "backup": backup})
    # With no copy, and other text than was to be written, it was never replaced.
    if code and (ours or code != _ABSENT):
        why = (
            f"{path} can't be put back: {output.strip()[-200:] or 'its old text is no longer in the backups'}"
        )
        raise site.run.failure(step, step.line, why, "Mend that, then run this again.")
    if not code:
        site.emit(ev.Remark(step.id, f"put back {path}"))
    site.emit(ev.FileRestored(step.id, path))


def diff(site: Site, block: Block, state: FileState) -> list[str]:
    """What writing the file would change, masked."""
    assert block.write
    lines = file_diff(state.path, state.text, state.wanted, site.run.masker.mask, private=state.private)
    if block.write.mode is not None and (state.text is None or not state.mode_matches):
        lines.append(f"# {state.path} gets mode {block.write.mode:o}")
    return lines


def _read(site: Site, step: Step, block: Block, path: str, wanted: str) -> FileState:
    code, text = _run(site, step, block, path, "read")
    if code == _NOT_A_FILE:
        raise site.run.failure(
            step, block.line, f"{path} is not a regular file", "Give `write=` a file's path."
        )
    if code not in (0, _ABSENT, _WRONG_MODE):
        why = f"{path} can't be read: {text.strip()[-200:] or f'exit {code}'}"
        raise site.run.failure(step, block.line, why, "Mend that, or add `sudo` to the fence.")
    return FileState(
        path, wanted, None if code == _ABSENT else text[1:], code != _WRONG_MODE, text[:1] == "-"
    )


def _key(block: Block) -> str:
    return digest(block.write and block.write.path, 6)


def _written(site: Site, step: Step, block: Block) -> _Written:
    return _Written(*site.record(step).files.get(_key(block), "").split(" ", 2))


def _digest(site: Site, text: str) -> str:
    """The same text must give the same digest once its secret is rotated and unknown, so the plan decides."""
    run = site.run
    return slow_digest(text, run.state.plan_id)[:10] if run.deployment.templates_secrets else digest(text, 10)


def _backup_prefix(site: Site, path: str) -> str:
    run = site.run
    name = re.sub(r"[^\w.-]", "_", PurePosixPath(run.masker.mask(path)).name)[:80]
    return f"{name}.{digest((run.state.plan_id, run.deployment.env, site.host, path), 6)}."


def _run(
    site: Site,
    step: Step,
    block: Block,
    path: str,
    task: str,
    settings: dict[str, str] | None = None,
    *,
    mode: int | None = None,
    receipt: str = "",
) -> tuple[int, str]:
    if block.write and block.write.mode is not None:
        mode = block.write.mode
    given = {"path": path, "mode": "" if mode is None else f"{mode:o}", "sudo": "1" if block.sudo else ""}
    given |= dict.fromkeys(("text", "source", "backup", "first", "stale", "validate"), "") | (settings or {})
    # In a subshell with tracing off, so that it sets nothing and prints no secret.
    assignments = " ".join(f"director_{name}={quote(value)}" for name, value in given.items())
    code, output = (
        f"( {{ set +Ceux +o pipefail; }} 2>/dev/null; {assignments}\n"
        f"builtin eval {quote(script('path', task))})",
        bytearray(),
    )
    result = run_job(
        site, step, block, Job(code, block.timeout or CHECK_TIMEOUT, output.extend, receipt=receipt)
    )
    if result.interrupted:
        raise KeyboardInterrupt
    return result.exit_code, output.decode(errors="surrogateescape")
