"""Digests that tell whether a step, or a check, is what it was."""

import glob
import hashlib
from collections.abc import Iterable, Mapping, Sequence, Set
from functools import lru_cache
from pathlib import Path

from director.common.text import digest
from director.plan.diagnostics import Refusal
from director.plan.model import Block, Step
from director.plan.rows import rows_of
from director.plan.sections import Kind, read_sections
from director.plan.source import Source
from director.plan.template import fill
from director.run.context import Site

# Among the patterns that a plan watches, this comes before the path of a plan that it uses.
USED = "uses "


def portable(site: Site, text: str) -> str:
    """A plan may move along with its folder, or be cloned, so that part of a path is left out."""
    folder = site.run.deployment.folder
    return text.replace(folder, ".") if len(folder) > 1 else text


def code_of(blocks: Iterable[Block]) -> list[str]:
    """The text that counts. In shell, blank lines and trailing spaces don't."""
    lines: list[str] = []
    for block in blocks:
        if block.is_shell:
            lines += [line.rstrip() for line in block.code.split("\n") if line.strip()]
        else:
            lines.append(ascii((block.code, block.interpreter, block.write and block.write[:3])))
    return lines


def known_values(site: Site, step: Step, names: Iterable[str]) -> list[tuple[str, str]]:
    """Of these, the inputs, step 0 variables and values recorded by earlier steps."""
    run, found = site.run, []
    for name in sorted(names):
        recorder = run.flow.recorded_by.get(name)
        own = recorder and name in run.flow.sets(step) and name not in run.inputs.values
        if recorder and recorder.line < step.line and not own:
            found.append((name, site.shell.values.get(name, "")))
        elif name in site.own:
            found.append((name, site.own[name]))
        elif name in site.settled and name in site.baseline and not run.flow.is_volatile(name):
            found.append((name, site.baseline[name]))
    return found


def fingerprint(
    site: Site,
    step: Step,
    blocks: Sequence[Block],
    *texts: str,
    less: Set[str] = frozenset(),
    as_if: Mapping[str, str] = {},
) -> str:
    """Covers the blocks' text, the values that they read, and the files that they watch."""
    known = known_values(site, step, site.run.flow.reads(blocks) - less)
    values = [(name, as_if.get(name, value)) for name, value in known]
    watched = [digest(watched_contents(site, block)) for block in blocks if block.watch]
    return digest(
        (code_of(blocks), [(name, for_digest(site, value)) for name, value in values], (*texts, *watched))
    )


def check_digest(site: Site, step: Step, name: str) -> str | None:
    """Covers a row's checks, their Expected and what they read. None if the step can't fill that row."""
    run = site.run
    rows = [row for row in rows_of(step, step.blocks, step.records) if row.name == name]
    if not rows and name != step.title:
        return None
    checks = [block for row in rows for block in row.checks] or [b for b in step.blocks if b.is_check]
    values = []
    for variable in sorted(run.flow.reads(checks) - {"PATH"}):
        recorder = run.flow.recorded_by.get(variable)
        if recorder and recorder.line <= step.line and variable not in run.inputs.values:
            key = next(v.name for record in recorder.records for v in record.values if v.variable == variable)
            values.append(run.state.realized.get(site.key(key)) or run.state.realized.get(key, ""))
        elif not (run.flow.is_volatile(variable) or variable == "DIRECTOR_PLAN"):
            value = site.own.get(variable, site.baseline.get(variable, ""))
            values.append(for_digest(site, portable(site, value)))
    expected = [block.expected.sentence for block in checks if block.expected]
    prose = [text.split() for text, _ in step.prose] if not step.blocks else []
    return digest((code_of(checks), expected, values, prose), 8)


def watched_files(folder: str, pattern: str) -> list[str]:
    """The files that a `watch=` pattern matches, by their names as matched. A folder stands for its files."""
    pattern = str(Path(pattern).expanduser())
    patterns = pattern, f"{pattern}/**"
    found = {
        name
        for each in patterns
        for name in glob.glob(each, root_dir=folder, recursive=True, include_hidden=True)  # noqa: PTH207
    }
    # These change with every run or commit.
    passed_over = {".director", ".git", ".DS_Store"}.difference(Path(pattern).parts)
    return sorted(it for it in found if passed_over.isdisjoint(Path(it).parts) and Path(folder, it).is_file())


def authored_digest(source: Source) -> str:
    """A used plan may also be applied alone, and its own Live State is no edit."""
    states = [it for it in read_sections(source) if it.kind is Kind.LIVE_STATE]
    lines = (it for at, it in enumerate(source.lines, 1) if not any(s.line <= at <= s.end for s in states))
    return digest(list(filter(None, map(str.rstrip, lines))))


def watch_digest(folder: str, pattern: str) -> str:
    """The same wherever the folder is."""
    if pattern.startswith(USED):
        try:
            return authored_digest(Source.read(Path(folder, pattern.removeprefix(USED))))
        except Refusal:
            return ""
    return digest(
        [(name.removeprefix(folder), _contents(folder, name)) for name in watched_files(folder, pattern)]
    )


def watched_contents(site: Site, block: Block) -> list[tuple[str, str]]:
    folder, patterns = site.home.shell.folder, (fill(pattern, site.shell.values) for pattern in block.watch)
    names = (name for pattern in patterns for name in watched_files(folder, pattern))
    return [(portable(site, name), _contents(folder, name)) for name in names]


def _contents(folder: str, name: str) -> str:
    with Path(folder, name).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def for_digest(site: Site, value: str) -> str:
    """A declared secret is left out. Any other still counts as changed when it changes."""
    masker = site.run.masker
    if not value or masker.mask(value) == value:
        return value
    value = masker.mask_declared(value)
    return value if masker.mask(value) == value else slow_digest(value)


@lru_cache(maxsize=256)
def slow_digest(secret: str, salt: str = "") -> str:
    """The digest is written in the plan, so guessing the secret from it must be slow."""
    data = secret.encode(errors="surrogateescape")
    return hashlib.pbkdf2_hmac("sha256", data, f"director{salt}".encode(), 200_000).hex()
