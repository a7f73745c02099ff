"""Taking secrets out of text before it is stored. It goes by shape and by label, so it can miss one."""

import hashlib
import re
from functools import cache

from director.common.secret_shapes import PATH, SECRET_ERE, hide_secrets

REDACTED = "[REDACTED]"
PASSWORD = r"(?:password|passwd|passphrase)"
KEY_KINDS = "api|access|account|private|secret|record|ingest"
LABEL = rf"(?:{PASSWORD}|(?-i:\bPASS(?==)|_PASS)|_pwd?|(?-i:\b[Pp]wd)|secret|token|(?:{KEY_KINDS})[_-]?key)"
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

# `max_token=4096` counts something, and `pwd=/home/ada` is a folder.
COUNT = re.compile(r"""["']?\d[\d_]{0,8}(?![\w+/=-])""", re.ASCII)
FOLDER = re.compile(rf"""\\?["']?{PATH}""")

# A word of a command, in quotes or not, that is no variable, option or gap.
_WORD = r"""(?:"[^"\n$][^"\n]*"|'[^'\n]+'|[^\s"'`$<\[\\-][^\s"'`;|]*)"""
# The rest of one command, which may go on over lines.
_ON = r"(?:[^\n;|&]|\\\n){0,300}?"
# For each flag that takes a password, the clients that have it. To others it is a port or a path.
_FLAGS = {
    "-p": "mysql mysqldump mysqladmin mysqlimport mysqlcheck mariadb mariadb-dump 7z 7za unrar",
    "-p +": "mongo mongosh mongodump mongorestore mongoexport mongoimport cqlsh cypher-shell",
    "-P +": "sqlcmd bcp zip unzip mosquitto_pub mosquitto_sub ipmitool",
    "(?:-a|--pass) +": "redis-cli valkey-cli",
    "-w +": "ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami add-generic-password",
    "-(?:store|key)pass +": "keytool jarsigner",
    r"(?:-U|--user)[ =][\w.\\/-]+%": "smbclient",
}
_SETTING = rf"[\w.:/@-]{{0,80}}?(?:{LABEL}|(?-i:_KEY))"
_DESCRIPTIONS = (
    r"(?:\w+(?:ed|ing|ly)|wrong|incorrect|invalid|correct|secure|strong|simple|random|secret|optional)"
)

# What the shared list of shapes can't know: a value is a secret because of the label before it, which is
# each rule's first group. A rule runs only on text that has one of its hints, which keeps an import quick.
RULES = [
    (hints, re.compile(pattern, re.ASCII))
    for hints, pattern in [
        (("bearer ",), r"(?i)(\bbearer +)(?=[\w.~+/-]{0,200}\d)[\w.~+/-]{12,}=*"),
        (("authorization",), r"""(?i)(authorization["']?: *["']?(?:bearer|basic|token) +)[\w.~+/-]{6,}=*"""),
        (("curl ",), r"""(\bcurl [^\n]{0,500}?(?<= )(?:-u|--user) +["']?[^\s:]{0,200}:)[^\s"'$][^\s"']+"""),
        *(
            (clients.split(), rf"(\b(?:{clients.replace(' ', '|')})(?= ){_ON} {flag}){_WORD}")
            for flag, clients in _FLAGS.items()
        ),
        (("sshpass ",), rf"(\bsshpass +(?:-v +)?-p *){_WORD}"),
        ((" login ",), rf"(\b(?:docker|podman|skopeo|registry|oras|oc|az|cf) login(?= ){_ON} -p *){_WORD}"),
        (
            ("htpasswd ",),
            rf"(\bhtpasswd +(?:-\w+ +)*-\w*b\w* +(?:[^\s;|&>]+ +){{1,4}}?){_WORD}(?= *(?:[\n;|&>]|$))",
        ),
        ((" pass:",), rf"( -pass(?:in|out|word)? +pass:){_WORD}"),
        (
            ("echo ",),
            rf"(\becho +(?:-n +)?){_WORD}(?= *\| *(?:sudo +-S|chpasswd|sudo chpasswd|{_ON}--password-stdin))",
        ),
        ((" set ",), rf"(?i)(\b(?:config|configure|secrets?) set +{_SETTING} +)(?=\S{{0,200}}\d){_WORD}"),
        (("requirepass", "masterauth"), rf"(?m)(\b(?:requirepass|masterauth) +){_WORD}(?= *(?:--|\r?$))"),
        (("machine ",), rf"(\bmachine +\S+\s+login +\S+\s+password +){_WORD}"),
        (
            ("identified ",),
            r"""(?i)(\bidentified +(?:with +\S+ +)?by +(?:password +)?)(?:'[^'\n]+'|"[^"\n]+"|\w+(?=;))""",
        ),
        (
            ("password",),
            r"""(?i)(\bpassword(?: +for +\S+ *= *| *= *(?=N')| *\( *| +))[NE]?'[^'\s][^'\n]*'(?!\w)""",
        ),
        # Addresses with no `://` before the password: Go's for MySQL, Oracle's, and Azure's signed links.
        (("@tcp(", "@unix("), r"""(\b[\w.-]{1,60}:)[^\s"'$%]{1,200}(?=@(?:tcp|unix)\()"""),
        (("oracle:", "sqlplus "), r"""((?:\boracle:thin:|\bsqlplus +(?:-\w+ +)?)\w+/)[^\s"'@$]+"""),
        (("sig=",), r"([?&]sig=)[\w%+/=]{20,}"),
        # XML's elements, and pairs of a name and a value as XML, Kubernetes and PHP write them.
        (
            ("</",),
            rf"(?i)(<{_SETTING}(?: [^<>]{{0,200}})?>(?:<!\[CDATA\[)?)[^<>\s$][^<>\n]*?(?=(?:\]\]>)?</)",
        ),
        (
            ("value", "<string>", "define("),
            rf"""(?i)((?:\b(?:name|key)(?:=|"?: *|>)|define\( *)["']?{_SETTING}["']?"""
            rf"""(?:,?\s+"?value(?:=|"?: *)|, *(?=')|</(?:name|key)>\s*<(?:value|string)>))"""
            r"""(?:"[^"\n]+"|'[^'\n]+'|[^\s"'<$]+)""",
        ),
        (
            ("passw", "passp", "secret", "token", "key"),
            # In prose it needs a digit, quotes or a great length.
            rf"""(?i)((?:{LABEL}|\b(?:{KEY_KINDS}|licen[cs]e) key)"""
            r"""(?: (?:for|to|of|on)(?: [^\s,]{1,40}){1,4}?)?"""
            r"""(?: is(?: now)?:?| was|(?<= key):) +)"""
            r"""(?:(?=\S{0,200}\d)(?![\d.,-]{1,5}\s|\d+-?[a-z]+\b)[^\s"'`$<]{5,}[^\s"'`.,;)]|[a-z]{20,}|"""
            r""""[^"\s]{6,}"|'[^'\s]{6,}'|`[^`\s]{6,}`)""",
        ),
        (
            ("password is",),
            rf"""(?im)(\b(?:my|our) (?:\w+ )?password is:? +)(?!{_DESCRIPTIONS}\b)"""
            r"""[^\s"'$<\[]{6,}?(?=[.,]?(?:\r?$)|[.,] )""",
        ),
        (("--password ",), rf"""(?m)((?<=\S) +--password +)(?![A-Z_]+\b){_WORD}(?= +-|\r?$)"""),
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
            ("pass", "secret", "token", "key", "pw"),
            # Quoted, or after `=`, any value is one. After a colon, a plain word is more likely prose.
            rf"""(?i)({LABEL}\\?["']?[ \t]{{0,20}}(?:=>(?= *["'])|[:=])[ \t]{{0,20}})"""
            r"""(?!\W{0,2}\[REDACTED)"""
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
    is_code = CODE.match(value) or (VARIABLE.match(value) and not is_shell)
    return found[0] if is_code or _is_harmless(label, value) else label + REDACTED


def _is_harmless(label: str, value: str) -> bool:
    name = label.lower().rstrip("\\\"' \t:=>")
    if name.endswith("token"):
        return bool(COUNT.match(value))
    return name.endswith(("pwd", "key")) and bool(FOLDER.match(value))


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
            scrub(key): REDACTED if _is_secret_field(key, each) else scrub_json(each)
            for key, each in value.items()
        }
    return value


def _is_secret_field(key: str, value: object) -> bool:
    if not value or value is True or not SECRET_FIELD.search(key):
        return False
    return not _is_harmless(key, str(value))


@cache
def rules_digest() -> str:
    """Changes when any rule does."""
    patterns = [SECRET_ERE, SECRET_FIELD.pattern, *(rule.pattern for _, rule in RULES)]
    return hashlib.sha256("\n".join(patterns).encode()).hexdigest()[:16]
