"""Reading a code fence's first line: whether it runs, and how."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from director.plan.diagnostics import Diagnostic
from director.plan.markdown import Fence
from director.plan.model import Write
from director.plan.source import Source

SHELLS = ("bash", "sh", "shell", "console")
# These look like commands to a reader, but a plan doesn't run them.
OTHER_SHELLS = (
    *("zsh", "ksh", "dash", "shell-session", "sh-session", "bash-session", "shellsession", "shell-script"),
    *("shellscript", "terminal", "azurecli", "azurecli-interactive", "azure-cli", "bash-interactive"),
)
CHECK_WORDS = frozenset({"observe", "verify", "requires"})
# A fence in a step with one of these belongs to that section.
UNDO_WORDS = {"undo": "teardown", "rollback": "rollback"}

_PYTHONS = ("python", "python3", "py")
_RUN_WORDS = (*sorted(CHECK_WORDS), *UNDO_WORDS, "run")
_FLAGS = (*_RUN_WORDS, "tty", "once", "norun", "local", "sudo", "template", "disconnects", "always", "keeps")
_DURATIONS = ("timeout", "wait", "delay")
_KEYS = (*_DURATIONS, "retry", "watch", "write", "mode", "with", "validate")
# Other tools' attributes that are a letter away from one of ours.
_NO_MISS = (
    "width",
    "locale",
    "model",
    "node",
    "code",
    "templates",
    "runs",
    "match",
    "patch",
    "batch",
    "relay",
)
_MOST_RETRIES = 1000
_UNITS = {"ms": 0.001, "s": 1, "": 1, "m": 60, "min": 60, "h": 3600}
_DURATION = r"(\d{1,9}(?:\.\d+)?)(ms|min|[smh]|$)"
_QUOTED = r"\"(?:\\.|[^\"\\])*\"|'[^']*'"
_WORD = re.compile(
    rf"\{{[^{{}}]*[:=][^{{}}]*\}}|(watch|write|with|validate)=((?:{_QUOTED})(?![^\s,])|\S*)"
    rf"|([^\s,{{}}=]+)(?:=({_QUOTED}|[^\s,{{}}]*))?",
    re.I,
)


class Word(NamedTuple):
    name: str
    # As written, with any quotes; None for a word with no `=`.
    value: str | None

    def __str__(self) -> str:
        return self.name if self.value is None else f"{self.name}={self.value}"

    @property
    def text(self) -> str:
        value = self.value or ""
        if not re.fullmatch(_QUOTED, value):
            return value.removesuffix(",")
        return value[1:-1].replace('\\"', '"') if value[0] == '"' else value[1:-1]


@dataclass(slots=True)
class Info:
    flags: set[str] = field(default_factory=set)
    durations: dict[str, float] = field(default_factory=dict)
    retries: int = 0
    watch: tuple[str, ...] = ()
    write: Write | None = None
    interpreter: str = ""


@lru_cache(maxsize=256)
def words_of(info: str) -> tuple[Word, ...]:
    """The language, which may be empty, and then the other words."""
    words = [
        Word((found[1] or found[3]).lower(), found[2] if found[1] else found[4])
        for found in _WORD.finditer(info[:5000])
        if found[1] or found[3]
    ]
    return tuple(words if words and words[0].value is None else [Word("", None), *words])


def language_of(fence: Fence) -> str:
    return words_of(fence.info)[0].name


def is_shell(fence: Fence) -> bool:
    return language_of(fence) in SHELLS


def is_illustration(fence: Fence) -> bool:
    return Word("norun", None) in words_of(fence.info)


def is_runnable(fence: Fence) -> bool:
    words = words_of(fence.info)
    runs = is_shell(fence) or _is_python(words) or any(_is_key(word, "write", "with") for word in words)
    return runs and not is_illustration(fence)


def asks_to_run(fence: Fence) -> str | None:
    """The word by which a fence says that it is a check, or is to be run."""
    names = (word.name for word in words_of(fence.info) if word.value is None)
    return next((name for name in names if name in _RUN_WORDS), None)


def misspelling(fence: Fence) -> tuple[str, str] | None:
    """On a fence that doesn't run: a slip in the word that would have made it, and the way out."""
    language, *words = words_of(fence.info)
    for word in words:
        flags = ("observe", "verify") if language.name in _PYTHONS else ()
        if meant := _near_miss(word.name, flags if word.value is None else ("write", "with")):
            return f"unknown info word `{word}`", f"Did you mean `{meant}`?"
    return None


def read_info(source: Source, fence: Fence, problems: list[Diagnostic]) -> Info:
    info, words = Info(), words_of(fence.info)
    for word in words[1:]:
        if word.name in ("host", "hosts") and word.value is not None:
            message = f"`{word}` does nothing: this block would run here, not on that host"
            fix = "Put (hosts: NAME) in the step's heading; see docs/fleets.md."
            problems.append(source.error(fence.line, message, fix))
        elif problem := _take(info, word):
            problems.append(source.error(fence.line, *problem))
    if _is_python(words) and not info.interpreter and not info.write:
        info.interpreter = "python3"
    if len(words) > 1 and (problem := _take_file_words(info, words) or _conflict(info, words)):
        problems.append(source.error(fence.line, *problem))
    return info


def _is_key(word: Word, *names: str) -> bool:
    return word.name in names and word.value is not None


def _is_python(words: tuple[Word, ...]) -> bool:
    return words[0].name in _PYTHONS and any(str(word) in _RUN_WORDS for word in words)


def _take(info: Info, word: Word) -> tuple[str, str] | None:
    """Returns what is wrong with the word, and the way out."""
    name, text = word.name, word.text
    if word.value is None and name in _FLAGS:
        info.flags.add(name)
    elif name in _DURATIONS:
        seconds = seconds_in(text.lower())
        if seconds is None or not (seconds or name == "delay"):
            return f"`{word}` is not a length of time", f"Write it like {name}=90s, {name}=2m or {name}=1h."
        info.durations[name] = seconds
    elif name == "retry":
        if not re.fullmatch(r"[0-9]{1,4}", text) or int(text) > _MOST_RETRIES:
            fix = f"Write it like retry=3, with at most {_MOST_RETRIES:,}."
            return f"`{word}` is not a number of further tries", fix
        info.retries = int(text)
    elif _is_key(word, "watch", "write", "with"):
        if not text.strip() or (word.value == text and text[0] in "\"'"):
            example = {"watch": "migrations/*.sql", "write": "conf/app.ini", "with": '"psql $DB_URL"'}[name]
            cause = "has a quote that is never closed" if text.strip() else "has no value"
            return f"`{name}=` {cause}", f"Write it like {name}={example}."
        if name == "watch":
            info.watch += (text,)
        elif name == "with":
            info.interpreter = text
        elif info.write or text.endswith("/"):
            return "a fence is written to exactly one file", "Give one `write=`, with the file's name."
        else:
            info.write = Write(text, None, False)
    elif name not in _KEYS and not (word.value or "").startswith(("'", '"')):
        known = _KEYS if word.value is not None and name not in _FLAGS else _FLAGS
        meant = "retry" if name == "retries" else _near_miss(name, known)
        if meant:
            return f"unknown info word `{word}`", f"Did you mean `{meant}`?"
    return None


def _take_file_words(info: Info, words: tuple[Word, ...]) -> tuple[str, str] | None:
    mode = next((word for word in words if word.name == "mode"), None)
    validate = next((word.text for word in words if _is_key(word, "validate")), None)
    if validate is not None and not (info.write and "%s" in validate):
        fix = 'Write it like write=PATH validate="nginx -t -c %s".'
        return "`validate=` needs `write=`, and a `%s` for the file to try", fix
    if not info.write:
        stray = "template" in info.flags or (mode and mode.text.isdigit())
        if stray and not any(word.name == "write" for word in words):
            return "`mode=` and `template` are for a fence that is written to a file", "Add write=PATH."
        return None
    if mode and not re.fullmatch(r"[0-7]{3,4}", mode.text):
        return f"`{mode}` is not a file mode", "Write it in octal, like mode=600 or mode=755."
    bits = int(mode.text, 8) if mode else None
    info.write = Write(info.write.path, bits, "template" in info.flags, validate or "")
    return None


def _conflict(info: Info, words: tuple[Word, ...]) -> tuple[str, str] | None:
    if len(info.flags & CHECK_WORDS) > 1:
        return "this block has two roles", "Keep one of its role words."
    if info.write and (info.interpreter or info.flags & (CHECK_WORDS | {"tty"})):
        other = "with=" if info.interpreter else min(info.flags & (CHECK_WORDS | {"tty"}))
        return f"a `write=` fence is its own check and runs nothing, so it can't be `{other}`", "Remove one."
    if "delay" in info.durations and not any(word.name == "retry" for word in words):
        return "`delay=` is the pause between tries, and there is no `retry=`", "Add retry=3, or remove it."
    for word, following in zip(words, words[1:], strict=False):  # noqa: RUF007
        cut_short = _is_key(word, "with", "write") and word.value == word.text
        if (
            cut_short
            and following.name not in _FLAGS
            and (following.value is None or following.name[0] == "-")
        ):
            fix = f'Put it in quotes: {word.name}="{word.text} …".'
            return f"`{word}` ends at the space, and leaves out what follows it", fix
    return None


def seconds_in(text: str) -> float | None:
    if not text or re.sub(_DURATION, "", text):
        return None
    return sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_DURATION, text))


def _near_miss(word: str, known: tuple[str, ...]) -> str | None:
    from difflib import get_close_matches

    swapped = [name for name in known if sorted(name) == sorted(word)]
    close = [] if word in _NO_MISS else get_close_matches(word, known, cutoff=0.8)
    return next(iter(swapped + close), None)
