"""What counts as a secret: by a variable's name, or by a well-known shape. This is the only list.

There are two widths. `is_secret_name` and `secret_spans` say what is masked, and kept out of plans and logs.
`always_secret_name` and `has_token` are the part of that which is never a plain input or recorded value.
Stored fingerprints depend on that part, so it doesn't grow.
"""

import re
import string
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

MIN_SECRET_LENGTH = 8

_ALWAYS_ENDINGS = ("TOKEN", "SECRET", "PASSWORD", "API_KEY", "ACCESS_KEY")
# Both are POSIX EREs too, for a name in capitals.
SECRET_NAME_ERE = (
    "SECRET($|[^A]|A[^R])"
    "|(TOKEN|PASSWORD|PASSWD|PASSPHRASE|(^|_)PASS|_PWD?|(_|API|ACCESS|PRIVATE|RECORD|INGEST)KEY)$"
)
EXEMPT_NAME_ERE = "(_(ARN|ID|NAME|DIR|FILE|PATH)|PUBLIC_KEY)$"
# The start of a file's name, as `SSH_KEY` often holds. Base64 can start with a slash too, but not like this.
PATH = r"(?:~|\.\.?|/[a-z]{2,12}|/Users)/"

_WORD = "[A-Za-z0-9_-]"
_WORD_CHARACTERS = string.ascii_letters + string.digits + "_-"
# For a prefix that also opens ordinary names, such as hf_hub_download and ASIA-PACIFIC.
_UNBROKEN = "[A-Za-z0-9]"
# A token starts a word. In quoted JSON or in a URL, what comes before that is `\n` or `%20`.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
# Slack's tokens go on with a digit, which tells one inside a word from `linuxapp-config`.
_SLACK_START = rf"(?:{_START}|(?=.{{5}}[0-9]))"


class _Token(NamedTuple):
    prefix: str
    characters: str
    least: int
    start: str = _START

    @property
    def body(self) -> str:
        return f"{_literal(self.prefix)}{self.characters}{{{self.least},}}"

    @property
    def pattern(self) -> re.Pattern[str]:
        return _compiled(self.start + self.body)

    @property
    def begun(self) -> re.Pattern[str]:
        """However little has come after the prefix. Slack's may start anywhere, until its digit is seen."""
        start = "" if self.start == _SLACK_START else self.start
        return _compiled(f"{start}{_literal(self.prefix)}{self.characters}*+")


def _literal(text: str) -> str:
    """For an ERE too, which has no use for `re.escape`'s `\\-`."""
    return text.replace(".", "[.]")


def _tokens(prefixes: str, characters: str, least: int, start: str = _START) -> list[_Token]:
    return [_Token(prefix, characters, least, start) for prefix in prefixes.split()]


_ALWAYS_TOKENS = [
    *_tokens("xoxb- xoxp- xoxa- xoxr- xoxs- xoxe- xapp-", _WORD, 8, _SLACK_START),
    *_tokens("ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- sk- sk_live_ sk_test_ rk_live_", _WORD, 16),
    *_tokens("AKIA ASIA", _UNBROKEN, 16),
    *_tokens("hf_ npm_", _UNBROKEN, 30),
    *_tokens("AIza", _WORD, 30),
]
_TOKENS = [
    *_ALWAYS_TOKENS,
    *_tokens("xoxc- xoxd-", _WORD, 8, _SLACK_START),
    *_tokens("rk_test_", _WORD, 16),
    *_tokens("sk_", "[0-9a-f]", 32),
    # The memory record's own keys.
    *_tokens("mrk_", _UNBROKEN, 12),
    *_tokens("glrt- gldt- glptt- glcbt- dckr_pat_ GOCSPX- pypi-AgE sb_secret_ pscale_ ATATT3", _WORD, 24),
    *_tokens("figd_ glsa_ nvapi- ya29. hvs. hvb. tskey-auth- tskey-api- tskey-client- PMAK-", _WORD, 24),
    *_tokens("dop_v1_ doo_v1_ dor_v1_ shpat_ shpss_ whsec_ sbp_ lin_api_ ntn_ nfp_ vcp_", _UNBROKEN, 30),
    *_tokens("xai- gsk_ r8_ pplx- tvly- tvly-dev- sntryu_ pul- AGE-SECRET-KEY-", _UNBROKEN, 30),
    *_tokens("glc_ sntrys_", "[A-Za-z0-9+/=_]", 40),
    *_tokens("SG. dp.st. dp.pt.", "[A-Za-z0-9_.-]", 40),
]
_TOKEN_CHARACTERS = _WORD_CHARACTERS + ".+/="
_LONGEST_PREFIX = max(len(token.prefix) for token in _TOKENS)
_BEGUN_PREFIXES = {
    prefix[:length]
    for prefix in ("eyJ", *(token.prefix for token in _TOKENS))
    for length in range(len(prefix))
}
_SHORTEST = 6

# A JWT's first two parts have limits, so that a stream of plain base64 isn't held back for ever.
_JWT = rf"{_START}eyJ{_WORD}{{8,4000}}+\.{_WORD}{{8,12000}}+\.{_WORD}*"
_OPEN_JWT = rf"{_START}eyJ{_WORD}{{0,4000}}+(?:\.{_WORD}{{0,12000}}+(?:\.{_WORD}*+)?)?\Z"

_URL_USER = r"""://[^\s:/@"\[]{0,200}:"""
_URL_PASSWORD = r"""[^\s/"]"""
# A port before a query, a variable, a place holder and a mask are no passwords.
_NOT_A_PASSWORD = r"\d+[?#,;')]|\$\w+@|\$[{(]|[{<]|(?:\*+|•+|%s|\[\w+\])@"
_IN_URL = rf"{_URL_USER}(?!{_NOT_A_PASSWORD})({_URL_PASSWORD}{{1,4000}})@"
_OPEN_URL = rf"{_URL_USER}({_URL_PASSWORD}{{0,4000}})\Z"
_WEBHOOK_PATHS = ("hooks.slack.com/", "discord.com/api/webhooks/", "discordapp.com/api/webhooks/")
_WEBHOOK = r"(?:(?:services|workflows|triggers)/)?+([A-Za-z0-9_/-]{16,})"

# A key's lines may be indented, numbered or quoted. Its first line alone, as `head -1` prints it, is no key.
_PEM_START = "-----BEGIN "
_PEM_HEADER = rf"{_PEM_START}[A-Z0-9 ]{{0,30}}PRIVATE KEY(?: BLOCK)?-----"
_PEM_FOOTER = "(?P<footer>-----END [A-Z0-9 ]{1,50}-----)"
_PEM_GAP = r"(?:(?!-----END )[\s\S]){0,200}?"
_PEM = (
    rf"{_PEM_HEADER}(?:{_PEM_GAP}[A-Za-z0-9+/=]{{32,}}+|[\s\\]+[A-Za-z0-9+/=\s\\]{{3,200}}(?=-----END ))++"
    rf"(?:{_PEM_GAP}{_PEM_FOOTER})?"
)
_PEM_REACH = 300

# How much of the text before a secret may be needed to recognise it, and how much of its own beginning.
CONTEXT_LENGTH = 300
RECOGNISED_WITHIN = 17_000


def _any_token() -> str:
    """Those that go on alike share their ending, since bash compiles a copy for each repeat."""
    prefixes: dict[str, list[str]] = {}
    for token in _TOKENS:
        prefixes.setdefault(f"{token.characters}{{{token.least},}}", []).append(_literal(token.prefix))
    return "|".join(f"({'|'.join(alike)}){ending}" for ending, alike in prefixes.items())


# For bash's `=~`. An ERE can't look ahead, so this one also takes `://user:$PASSWORD@` and a lone PEM header.
SECRET_ERE = "|".join(
    [
        f"(^|[^A-Za-z0-9]|\\\\[nrt]|%[0-9A-F]{{2}})({_any_token()}|eyJ{_WORD}{{8,}}[.]{_WORD}{{8,}}[.])",
        f"(xox[a-eprs]|xapp)-[0-9]{_WORD}{{7,}}",
        '://[^[:space:]:/@"]*:[^[:space:]/"]+@',
        f"({'|'.join(_WEBHOOK_PATHS).replace('.', '[.]')})[A-Za-z0-9_/-]{{16,}}",
        f"{_PEM_START}[A-Z0-9 ]*PRIVATE KEY",
    ]
)

# Each pattern is compiled when its prefix is first seen, since most commands never see one.
_compiled = cache(re.compile)


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    name = name.upper()
    return bool(re.search(SECRET_NAME_ERE, name)) and not re.search(EXEMPT_NAME_ERE, name)


def always_secret_name(name: str) -> bool:
    return name.upper().endswith(_ALWAYS_ENDINGS)


def is_key_file(name: str, value: str) -> bool:
    """Whether a variable that is named like a secret only says where one is, as `SSH_KEY=~/.ssh/id` does."""
    return name.upper().endswith("_KEY") and not always_secret_name(name) and bool(re.match(PATH, value))


def holds_secret(name: str, value: str) -> bool:
    return is_secret_name(name) and not is_key_file(name, value)


def is_credential_name(name: str) -> bool:
    """Whether another value leaves a thing what it was. A mere `_KEY` may say which thing: `OBJECT_KEY`."""
    name = name.upper()
    vague = name.endswith("_KEY") and not re.search("API|ACCESS|PRIVATE|SECRET", name)
    return is_secret_name(name) and not vague


def secret_spans(text: str) -> list[tuple[int, int]]:
    """Where the secrets are, in order and without overlap. Of a URL, only the password is one."""
    merged: list[tuple[int, int]] = []
    for start, end in sorted(_spans(text)):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def has_secret(text: str) -> bool:
    return any(_spans(text))


def hide_secrets(text: str, mask: str = "•••") -> str:
    parts, done = [], 0
    for start, end in secret_spans(text):
        parts += [text[done:start], mask]
        done = end
    return "".join(parts) + text[done:]


def token_spans(text: str) -> list[tuple[int, int]]:
    """Where the tokens of the narrower rule are."""
    if not any(token.prefix in text for token in _ALWAYS_TOKENS):
        return []
    pattern = _compiled(f"(?<![A-Za-z0-9])(?:{'|'.join(token.body for token in _ALWAYS_TOKENS)})")
    return [found.span() for found in pattern.finditer(text)]


def has_token(text: str) -> bool:
    return bool(token_spans(text))


def undecided_from(text: str, start: int) -> int:
    """The first place, from `start` on, where more text could complete a secret or make one longer."""
    return min((max(place, start) for place in _open_ends(text, start)), default=len(text))


def _spans(text: str) -> Iterator[tuple[int, int]]:
    if len(text) < _SHORTEST:
        return
    for token in _tokens_in(text):
        yield from (found.span() for found in _matches(text, token.prefix, token.pattern))
    if "J" in text and "eyJ" in text:
        yield from (found.span() for found in _matches(text, "eyJ", _compiled(_JWT)))
    if "@" in text and "://" in text:
        yield from (found.span(1) for found in _compiled(_IN_URL).finditer(text))
    if "/" in text and "hooks" in text:
        for path in _WEBHOOK_PATHS:
            yield from (found.span(1) for found in _compiled(re.escape(path) + _WEBHOOK).finditer(text))
    if "K" in text and _PEM_START in text:
        yield from (found.span() for found in _compiled(_PEM).finditer(text))


def _tokens_in(text: str) -> list[_Token]:
    """Those whose prefix is there."""
    # Looking for one character is many times faster than looking for a word, and rules out most prefixes.
    return [token for token in _TOKENS if token.prefix[-1] in text and token.prefix in text]


def _matches(text: str, prefix: str, pattern: re.Pattern[str], start: int = 0) -> Iterator[re.Match[str]]:
    at = text.find(prefix, start)
    while at >= 0:
        if found := pattern.match(text, at):
            yield found
        at = text.find(prefix, found.end() if found else at + 1)


def _open_ends(text: str, start: int) -> Iterator[int]:
    word = max(len(text.rstrip(_TOKEN_CHARACTERS)), start)
    for at in range(max(len(text) - _LONGEST_PREFIX, word), len(text)):
        if text[at:] in _BEGUN_PREFIXES and (text[at] == "x" or _compiled(_START).match(text, at)):
            yield at
    for token in _tokens_in(text[word:]):
        begun = _matches(text, token.prefix, token.begun, word)
        yield from (found.start() for found in begun if found.end() == len(text) and _may_grow(token, found))
    yield from (found.start() for found in _matches(text, "eyJ", _compiled(_OPEN_JWT), word))
    if "/" in text:
        if (at := text.rfind("://")) >= 0 and (found := _compiled(_OPEN_URL).match(text, at)):
            yield found.start(1)
        last_run = len(text.rstrip(_WORD_CHARACTERS + "/"))
        for path in _WEBHOOK_PATHS:
            if (at := text.find(path, max(last_run - len(path), 0))) >= 0:
                yield at + len(path)
    if "-" in text:
        yield from _open_keys(text, start)


def _may_grow(token: _Token, begun: re.Match[str]) -> bool:
    return begun[0] == token.prefix or bool(_compiled(token.start).match(begun.string, begun.start()))


def _open_keys(text: str, start: int) -> Iterator[int]:
    for at in range(max(len(text) - len(_PEM_START), start), len(text)):
        if _PEM_START.startswith(text[at:]):
            yield at
    at = text.find(_PEM_START, start)
    while at >= 0:
        if header := _compiled(_PEM_HEADER).match(text, at):
            key = _compiled(_PEM).match(text, at)
            if not (key and key["footer"]) and len(text) - (key or header).end() < _PEM_REACH:
                yield at
        elif _compiled(rf"{_PEM_START}[A-Z0-9 ]{{0,50}}-{{0,4}}\Z").match(text, at):
            yield at
        at = text.find(_PEM_START, at + 1)
