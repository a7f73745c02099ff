"""Taking secrets out of text before it is stored. It goes by shape and by label, so it can miss one."""

import re

from director.common.secret_shapes import hide_secrets

REDACTED = "[REDACTED]"
PASSWORD = r"(?:password|passwd|passphrase)"
LABEL = rf"(?:{PASSWORD}|(?-i:_PASS)|secret|token|(?:api|access|private|secret|record|ingest)[_-]?key)"
SECRET_FIELD = re.compile(rf"(?:{LABEL}|authorization|cookie)$", re.IGNORECASE)
COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


# Code that fetches a secret, declares its type or leaves a gap for it. A name with dots could be a password,
# so it counts as code only when it starts or ends as code does.
_NAME = r"[A-Za-z_$][\w$]*"
_ROOT = (
    "process|import|os|self|this|env|config|conf|cfg|settings|secrets|req|request|args|opts|options|var|vars"
)
_LABELLED = r"(?:[A-Za-z_]*_|[A-Za-z]+(?=(?-i:[KTSP][a-z])))?(?:api_?key|key|token|secret|password)"
CODE = re.compile(
    rf"""(?:none|null|nil|true|false|undefined|await|async|function|lambda|string|optional)(?=[\s,;)`|]|$)
    | (?:{_ROOT})[?!]?\.{_NAME}
    | (?:{_NAME}(?:\??\.|::|->))+{_LABELLED}(?![\w.@-])
    | (?:{_NAME}(?:\??\.|::|->))+{_NAME}[(\[]
    | [A-Za-z_]+\((?:[)"'\n]|[A-Za-z_][\w.]*[),(=]|\d+\)|$)
    | [A-Za-z_]+\[(?:["']|[A-Za-z_.]+[\],]|\d\])
    | \{{\{{|\{{[A-Za-z_.]+\}}|<[A-Za-z_ -]+>
    | ["'](?:\$\{{[^}}]+\}}+|\$[A-Z_]+|\$\([^)]+\)|<[A-Za-z_ -]+>)["']""",
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)
# A variable that is passed on, as in `Client(api_key=api_key)`. After a shell's `PASSWORD=`, it is the value.
VARIABLE = re.compile(rf"{_LABELLED}(?:[,;](?:\s|$)|\s*[)}}])", re.ASCII | re.IGNORECASE)

# What the shared list of shapes can't know: a value is a secret because of the label before it, which is
# each rule's first group. A rule runs only on text that has one of its hints, which keeps an import quick.
RULES = [
    (hints, re.compile(pattern, re.ASCII))
    for hints, pattern in [
        (("bearer ",), r"(?i)(\bbearer +)(?=[\w.~+/-]{0,200}\d)[\w.~+/-]{12,}=*"),
        (("authorization",), r"""(?i)(authorization["']?: *["']?(?:bearer|basic|token) +)[\w.~+/-]{6,}=*"""),
        (("curl ",), r"""(\bcurl [^\n]{0,500}?(?<= )(?:-u|--user) +["']?[^\s:]{0,200}:)[^\s"'$][^\s"']+"""),
        (("cookie:",), r"""(?i)(cookie: *)[\w.-]+=[^\n"']+"""),
        (("_key=",), r"""([A-Z]_KEY=["']?)(?=[\w+/-]{0,200}\d)[\w+-][\w+/=-]{11,}"""),
        (("--",), rf"""(--(?:[a-z]{{1,20}}-)?{LABEL} +["']?)(?=[^\s"']{{0,200}}\d)[^\s"'$<-][^\s"']{{5,}}"""),
        (
            ("passw", "passp"),
            # A password can be a plain word: one that ends its line. In prose it needs a digit.
            rf"""(?im)({PASSWORD}(?:: +(?=\w+\r?$)| += +(?=\w+\r?$)| is:? +["']?(?=\S{{0,200}}\d)))"""
            r"""[^\s"']{6,}""",
        ),
        (
            ("pass", "secret", "token", "key"),
            # Quoted, or after `=`, any value is one. After a colon, a plain word is more likely prose.
            rf"""(?i)({LABEL}\\?["']?[ \t]{{0,20}}[:=][ \t]{{0,20}})(?!\W{{0,2}}\[REDACTED)"""
            r"""(?:\\?"[^"\n]{4,}"|'[^'\n]{4,}'|(?<==)[^\s"'&;,=$][^\s"'&;,]{3,}|"""
            r"""(?=[^\s"',]{0,200}(?:\d|[_!@#%+/-]\w))[^\s"',$=][^\s"',]{5,})""",
        ),
    ]
]


def scrub(text: str) -> str:
    """Text that is safe to store. NULs and colour codes go first, since they can hide a secret's shape."""
    text = text.replace("\0", "")
    if "\x1b" in text:
        text = COLOUR.sub("", text)
    if not text.isascii():
        # JSON can hold half a surrogate pair, and SQLite can't.
        text = text.encode(errors="replace").decode()
    text = hide_secrets(text, REDACTED)
    lowered = text.lower()
    for hints, rule in RULES:
        for hint in hints:
            if hint in lowered:
                text = rule.sub(_redact, text)
                break
    return text


def _redact(found: re.Match[str]) -> str:
    label, value = found[1], found.string[found.end(1) : found.end(1) + 300]
    is_shell = label.isupper() and label.endswith("=")
    return found[0] if CODE.match(value) or (VARIABLE.match(value) and not is_shell) else label + REDACTED


def same_but_for_redaction(one: str, other: str) -> bool:
    """Whether two texts could be one, scrubbed by different rules: they agree outside what was taken out."""
    if REDACTED not in one and REDACTED not in other:
        return one == other
    heads = sorted((text.partition(REDACTED)[0].rstrip('"') for text in (one, other)), key=len)
    tails = sorted((text.rpartition(REDACTED)[2].lstrip('"') for text in (one, other)), key=len)
    return heads[1].startswith(heads[0]) and tails[1].endswith(tails[0])


def scrub_json(value: object) -> object:
    if isinstance(value, str):
        return scrub(value)
    if isinstance(value, list):
        return [scrub_json(each) for each in value]
    if isinstance(value, dict):
        return {
            scrub(key): REDACTED
            if each and each is not True and SECRET_FIELD.search(key)
            else scrub_json(each)
            for key, each in value.items()
        }
    return value
