"""The agent's inputs, from the environment. Every mistake is reported at once."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from director.common.errors import DirectorError
from units.agent.persona import BUILT_IN, Persona, load_persona
from units.ollama.address import DEFAULT_HOST, parse_host
from units.slack.address import DEFAULT_URL, check_url
from units.slack.tokens import Tokens, fingerprint

T = TypeVar("T")
_TRIGGERS = {"both": ("dm", "mention"), "dm": ("dm",), "mention": ("mention",)}


@dataclass(frozen=True)
class Settings:
    ollama_url: str
    model: str
    slack_url: str
    triggers: tuple[str, ...]
    persona: Persona
    admin_user: str
    max_input_chars: int
    think_trigger: str
    run_mode: str
    thread_memory: bool = field(repr=False)
    ping_seconds: float = field(repr=False)
    patience_seconds: float = field(repr=False)
    """How long to wait for Ollama at the start, and for Slack at any time, before giving up."""

    def installation(self, tokens: Tokens) -> str:
        """An id that outlasts a restart, and changes with any input, the persona's text or a token."""
        # Left off, the input adds nothing, so an upgrade doesn't ask for a new round trip.
        memory = " THREAD_MEMORY" if self.thread_memory else ""
        return fingerprint(f"{self!r} {tokens.bot} {tokens.app}{memory}")


def read_settings(env: Mapping[str, str]) -> Settings:
    problems = []

    def read(name: str, default: str, parse: Callable[[str], T]) -> T:
        value = env.get(name, "").strip() or default
        try:
            return parse(value)
        except DirectorError as error:
            problems.append(str(error))
        except ValueError as error:
            problems.append(f"{name}={value!r} is not valid: {error}.")
        return parse(default)

    thread_memory = read("THREAD_MEMORY", "off", _switch)
    settings = Settings(
        ollama_url=read("OLLAMA_HOST", DEFAULT_HOST, parse_host).url,
        model=read("AGENT_MODEL", "qwen3.6-coder-64k", str),
        slack_url=read("SLACK_API_URL", DEFAULT_URL, check_url),
        triggers=read("TRIGGERS", "both", _triggers),
        persona=read("PERSONA", BUILT_IN, lambda setting: load_persona(setting, thread_memory)),
        admin_user=read("ADMIN_USER", "", _user_id),
        max_input_chars=read("MAX_INPUT_CHARS", "4000", _count),
        think_trigger=read("THINK_TRIGGER", "!think", _think_trigger),
        run_mode=read("RUN_MODE", "foreground", str),
        thread_memory=thread_memory,
        ping_seconds=read("SLACK_AGENT_PING_SECONDS", "5", _seconds),
        patience_seconds=read("SLACK_AGENT_PATIENCE_SECONDS", "300", _seconds),
    )
    if problems:
        raise DirectorError("\n".join(problems), 2)
    return settings


def _triggers(value: str) -> tuple[str, ...]:
    if value not in _TRIGGERS:
        raise ValueError("choose both, dm or mention")
    return _TRIGGERS[value]


def _switch(value: str) -> bool:
    if value not in ("on", "off"):
        raise ValueError("choose on or off")
    return value == "on"


def _user_id(value: str) -> str:
    if value and not re.fullmatch(r"[UW][A-Z0-9]{2,}", value):
        raise ValueError("it takes a member ID such as U012ABCDEF (in Slack: Profile → ⋮ → Copy member ID)")
    return value


def _count(value: str) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,8}", value):
        raise ValueError("it takes a whole number above 0")
    return int(value)


def _seconds(value: str) -> float:
    if not re.fullmatch(r"[0-9]{1,6}(\.[0-9]+)?", value) or not float(value):
        raise ValueError("it takes a number of seconds above 0")
    return float(value)


def _think_trigger(value: str) -> str:
    if value.startswith("/"):
        raise ValueError("Slack takes a message that starts with / as a command, so use one like !think")
    return value
