"""The text that asks a driver to run one job. It goes through a pipe, so it is in no process's arguments."""

import math
import re
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from director.common.secret_shapes import MIN_SECRET_LENGTH, SECRET_ERE, has_token, is_secret_name
from director.shell.failure import Site
from director.shell.job import Job
from director.shell.lone import Lone, lone_command
from director.shell.mirror import Mirror
from director.shell.reach import Reach, reach_of, reads_environment
from director.shell.secrets import VARIABLE
from director.shell.state import Entry, Kind, Scope, quote

PINNED = "DIRECTOR_OVERRIDDEN_"

# In the environment, each of these changes how bash reads and runs a script. No driver starts with them.
BASH_SETTINGS = (
    *(
        "SHELLOPTS",
        "BASHOPTS",
        "BASH_ENV",
        "BASH_COMPAT",
        "BASH_XTRACEFD",
        "POSIXLY_CORRECT",
        "POSIX_PEDANTIC",
    ),
    *("TMOUT", "CDPATH", "GLOBIGNORE", "EXECIGNORE", "FUNCNEST", "GREP_OPTIONS"),
)

# Reads a script and runs it. With no backslash, `!`, `'` or newline, it is the same to sh, csh and fish.
# What comes before the first NUL is dropped: a password that sudo turned out not to want.
BOOT = 'read -r -d "" __d_s; IFS= read -r -d "" __d_s && eval "$__d_s"; unset __d_s; eval "$__d_loop"'

_IN_SESSION = (
    "import fcntl, os, signal, sys, termios; os.setsid(); "
    "fcntl.ioctl(os.open(sys.argv[1], os.O_RDWR), termios.TIOCSCTTY); "
    "[signal.signal(number, signal.SIG_DFL) for number in (signal.SIGPIPE, signal.SIGXFSZ)]; "
    "os.execv(sys.argv[2], sys.argv[2:])"
)
_NO_REACH = Reach(frozenset(), frozenset(), frozenset(), {}, is_open=False, is_inert=True)


class Request(NamedTuple):
    text: str
    # The bash that runs the block: the driver, or one of its own.
    mirror: Mirror
    reach: Reach
    sites: Mapping[str, Site]
    lone: Lone | None = None


class Place(NamedTuple):
    folder: str
    # The pseudo-terminal of a tty block.
    terminal: str = ""
    # On a host, how the paths of the FIFOs to that terminal's bash begin.
    bridge: str = ""


@cache
def script(*names: str) -> str:
    """These bash files as one text, without their comments."""
    text = "".join(Path(__file__).with_name(f"{name}.bash").read_text() for name in names)
    return re.sub(r"(?m)^ *#.*\n", "", text)


def build_request(
    job: Job,
    place: Place,
    scope: Scope,
    mirror: Mirror,
    environment: Mapping[str, str],
    token: str,
    *,
    in_full: bool = False,
) -> Request:
    """`in_full` wraps even a lone command as any other block."""
    head = f"__d_key={job.receipt} __d_limit={math.ceil(job.timeout) if job.timeout else ''} "
    changes = "" if job.sudo or job.tty else mirror.catch_up(scope)
    if not in_full and (lone := lone_command(job, mirror)):
        text = _question(lone, place) if lone.is_question else head + _program(lone, place, mirror)
        return Request(f"{text}; {changes}", mirror, _NO_REACH, {}, lone)

    head += f'{VARIABLE}="{token}:$__d_output" '
    if not (job.sudo or job.tty):
        text, reach, sites = _block(job, place, mirror)
        return Request(f"{head}{text}; {changes}", mirror, reach, sites)

    withheld = _out_of_reach(job, scope, environment) if job.sudo else set()
    inner = Mirror(mirror.version, mirror.skip | withheld)
    changes = inner.catch_up(scope)
    environment = {name: value for name, value in environment.items() if name not in withheld}
    if job.sudo:
        # The receipt is kept free of these, which takes sending them.
        sent = [*environment.values(), *(entry.value or "" for entry in inner.held[Kind.VARIABLE].values())]
        job = job._replace(
            secrets=tuple(secret for secret in job.secrets if any(secret in text for text in sent))
        )
    text, reach, sites = _block(job, place, inner)
    # sudo clears the environment. What root has none of is still there to be read, but isn't exported.
    inherited = "".join(
        f"[[ ${{{name}+set}} ]] || {name}={quote(value)}; " for name, value in environment.items()
    )
    nested = f"{script('rule', 'block', 'nested')}{inherited}{text}; {changes}"
    launcher = (
        [sys.executable, "-IS", "-c", _IN_SESSION, place.terminal] if job.tty and not place.bridge else []
    )
    outer = (
        f"__d_script={quote(nested)} __d_boot_command={quote(BOOT)} __d_sudo={'1' if job.sudo else ''} "
        f"__d_bridge={quote(place.bridge)} "
        f"__d_password={quote(job.sudo_password or '')} __d_launcher=({' '.join(map(quote, launcher))})\n"
        + script("launch")
    )
    return Request(f"{head}__d_setup={quote(outer)}", inner, reach, sites)


def _question(lone: Lone, place: Place) -> str:
    there = f"__d_in={quote(place.folder)} " if place.folder else ""
    return f"{there}__d_question={quote(lone.command)}"


def _program(lone: Lone, place: Place, mirror: Mirror) -> str:
    """One that isn't there is run as written, on its own line, for bash's usual words."""
    become = f"! builtin hash {lone.name} 2>/dev/null || builtin exec {lone.command}"
    code = "\n" * (lone.line - 1) + lone.command
    return f"__d_setup={quote(_entering(place) + mirror.setup + become)} __d_code={quote(code)} __d_dump="


def _entering(place: Place) -> str:
    return f"builtin cd -- {quote(place.folder)} || builtin exit 126; " if place.folder else ""


def _out_of_reach(job: Job, scope: Scope, environment: Mapping[str, str]) -> set[str]:
    """The variables with a secret in them that a block can't read. sudo may log all that it is sent."""

    def function(name: str) -> str | None:
        entry = scope.entries.get((Kind.FUNCTION, name))
        return entry.value if entry else None

    variables = {name: Entry("", value) for name, value in environment.items()}
    variables |= {
        name: entry for (kind, name), entry in scope.entries.items() if kind is Kind.VARIABLE and entry
    }
    reach = reach_of(job.code, function)
    if reach.is_open or any("n" in variables[word].flags for word in reach.words if word in variables):
        return set()
    exports_count = reads_environment(job.code, reach, function)
    named = (entry.value or "" for name, entry in variables.items() if is_secret_name(name))
    secrets = [*job.secrets, *(value for value in named if len(value) >= MIN_SECRET_LENGTH)]
    return {
        name
        for name, entry in variables.items()
        if name not in reach.words and not (exports_count and "x" in entry.flags)
        if is_secret_name(name)
        or has_token(entry.value or "")
        or any(secret in (entry.value or "") for secret in secrets)
    }


def _block(job: Job, place: Place, mirror: Mirror) -> tuple[str, Reach, Mapping[str, Site]]:
    """The assignments that block.bash expects."""
    code = job.code
    if job.pinned:
        # A read-only variable couldn't be put back.
        code = re.sub(rf"\b(?:readonly|declare -r)\s+(?=(?:{'|'.join(job.pinned)})=)", "", code)
    reach = reach_of(code, mirror.function)
    if job.pinned:
        reach = reach._replace(words=reach.words.union(job.pinned, (PINNED + name for name in job.pinned)))
    keep = _keeping(job, reach)
    # bash 3.2 needs the EXIT trap for its exit code.
    if job.pinned or job.sudo or job.tty or keep or mirror.old:
        reach = reach._replace(is_inert=False)
    dump = "" if reach.is_inert else mirror.dump_commands(reach) or ":"

    # Ignoring HUP lets what a tty block put in the background outlive its terminal.
    setup = f"builtin trap '' HUP; exec <>{quote(place.terminal)} >&0 2>&0; " if job.tty else ""
    setup += _entering(place) + mirror.setup
    if job.sudo or job.tty or (dump and mirror.needs_baseline(reach)):
        setup += 'builtin eval "$__d_baseline"; '
    setup += f"builtin export {VARIABLE}; __d_on=$$ __d_strict={'1' if job.strict else ''}; "
    # A block's own ERR trap must not be inherited by its functions. block.bash adds ours to it.
    # On bash 3.2 any trap overwrites PIPESTATUS.
    if "ERR" not in reach.words and not (mirror.old and "PIPESTATUS" in reach.words):
        setup += 'builtin eval "$__d_watch"; '
    setup += _pinning(job.pinned)

    # Tracing starts inside the eval, or the traced source would be there for Expected to find.
    rewritten = mirror.rewrite(code, strict=job.strict)
    code = ("set -x; " if mirror.tracing else "") + rewritten.text
    parts = {"setup": setup, "code": code, "dump": dump, "keep": keep}
    return " ".join(f"__d_{name}={quote(text)}" for name, text in parts.items()), reach, rewritten.sites


def _pinning(pinned: Mapping[str, str]) -> str:
    if not pinned:
        return ""
    pins = "".join(
        f"[[ ${{{name}-}} = {quote(value)} ]] || {{ {PINNED}{name}=${{{name}-}}; {name}={quote(value)}; }}; "
        for name, value in pinned.items()
    )
    # Not inside a function, where the name may be a local.
    pin = f"{{ [[ ${{FUNCNAME-}} ]] || {{ {pins}}}; }} 2>/dev/null"
    return f'builtin set -T; __d_pin={quote(pin)}; builtin trap "$__d_pin" DEBUG'


def _keeping(job: Job, reach: Reach) -> str:
    names = [name for name in job.keep if name.isidentifier() and not is_secret_name(name)]
    if not (job.receipt and names):
        return ""
    # The block may have made a secret of its own, which Director hasn't seen yet.
    fresh = "".join(
        f'((${{#{name}}} < {MIN_SECRET_LENGTH})) || __d_secrets+=("${name}"); '
        for name in reach.words
        if is_secret_name(name)
    )
    return (
        f"{{ __d_shapes={quote(SECRET_ERE)} __d_secrets=(); "
        + "".join(f"__d_secrets[{index}]={quote(secret)}; " for index, secret in enumerate(job.secrets))
        + f'{fresh}__d_record {" ".join(names)} >>"$__d_receipts"; }} 2>/dev/null; '
    )
