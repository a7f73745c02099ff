"""What a guide's prose, and a fence's look, say about the fence."""

import re

from director.plan.grammar import ancestors, parse_shell
from director.plan.guide.outline import Listing
from director.plan.prompts import DOLLAR, opens_with

_PROMPT = re.compile(
    r"[ \t]*(?:\([\w.-]+\) ?)?(?:\$>|[$%❯➜»]|(?:\[[^\[\]\n]*@[^\[\]\n]*\]"
    r"|[\w.-]+@[\w.-]+(?:[: ] ?[^\s$#]*)? ?|(?:ba)?sh-[\d.]+|[~/][\w./-]* ?)[$#%])(?:[ \xa0]+|$)"
)
_ROOT_PROMPT = re.compile(r"[ \t]*# ")
_TIGHT_PROMPT = re.compile(r"[ \t]*\$ ?(?=[a-z])")
_ANGLE_PROMPT = re.compile(r"[ \t]*> ")
# `> `, `mysql> `, `127.0.0.1:6379[1]> `, `MariaDB [shop]> `, `irb(main):001:0> `, `postgres=# `, `>>> `.
_CLIENT_PROMPT = re.compile(
    r"(?m)^[ \t]*(?:>(?![ \t]*(?:[/~$\"]|\./|\S+\.(?:log|txt)$))|>>>|\(gdb\)|[\w-]+[=-]\*?[#>]|PS [^<>\n]*>"
    r"|(?:\[[^\[\]\n]*\] )?(?!cat>|echo>|\d>)\w[\w.:@/()\\-]*(?: ?\[[^\[\]\n]*\](?: \w+)?)?>)(?:[ \xa0]|$)"
)
_ENGLISH = (
    r"(?i)\s(?:the|an?|to|is|are|it|of|or|and|for|with|your?|this|that|sure|first|only|not)(?:\s|$)|[.:]$"
)
_COMMON = (
    r"(?:sudo|cd|ls|cat|echo|export|mkdir|rm|cp|mv|touch|chmod|chown|curl|wget|git|make|ssh|scp|tar|grep"
    r"|find|sed"
    r"|awk|docker|podman|kubectl|oc|helm|az|aws|gcloud|terraform|systemctl|journalctl|apt|apt-get|yum|dnf"
    r"|brew|npm"
    r"|npx|yarn|pip3?|python3?|node|go|cargo|mvn|dotnet|openssl|ip|df|du|ps|mount|source|test|for|if"
    r"|printf|tail"
    r"|date|chroot|crictl|etcdctl|ceph|psql|\.{0,2}/[\w./-]+)(?:\s|$)"
)
_LOOKS_PRINTED = (
    r"[A-Z][A-Z_() -]*  +[A-Z]|[{\[]\s*\"|\[\s*\{|\.\.\.|…|={2,}|[-+|]-{2}|[a-zA-Z][\w./-]*:(?:\s|$)"
    r"|\"[^\"$]*\"[:=]"
    r"|\[?\d{4}[-/]\d\d[-/]\d\d|[IWEF]\d{4} \d\d:|HTTP/\d|(?:time|level|ts)=\S+ \w+=|- \w+(?::| =)|[✅✔ℹ❌⌛]"
)
_PRINTED = r"(?:outputs?|results?|responses?|logs?|messages?|errors?|entry|events)"
# After these a fence is a sample even if it reads like a command.
_SURELY_SAMPLE = (
    r"^\W*(?:(?:an?|the|example|sample|expected|typical|command) )*(?:output|result"
    r"|response)s?(?: examples?)?\W*$"
    rf"|\b(?:example|sample|expected) {_PRINTED}\W*$|\byou(?:'ll| will| should| would)(?: \w+)? (?:see|get)\b"
    rf"|\b(?:output|result|response)s? (?:\w+ ){{0,3}}(?:looks?|resembles?|similar|as follows|like this)\b"
    rf"|\b(?:output|result|response) (?:is|will be|should be)\W*$|\b(?:prints|outputs|returns|displays)\W*$"
    r"|\b(?:should|will) (?:print|output|return|show|display)(?: something)?(?: like)?(?: this"
    r"| the following)?\W*$"
    rf"|\bfollowing {_PRINTED}\W*$"
)
_MAYBE_SAMPLE = (
    rf"\b{_PRINTED}\b|\blooks? (?:something )?like\b|\bsimilar to\b|\b(?:logged|shows|prints|returns)\b"
)
_JUST_THIS = rf"(?:\W|something|similar|like|to|the|following|this|these|below|as|follows|an?|{_PRINTED})*"
_INSTRUCTION = r"\b(?:run|running|execute|executing|use|using|type|enter|try|commands?|with|by|via)\b"
_CLEANUP = (
    r"(?:(?:optional|final|full|complete|manual|emergency|resource|how to|to)\W+)*"
    r"(?:clean(?:ing)?[- ]?up|uninstall\w*|tear(?:ing)?[- ]?down|roll(?:ing)?[- ]?back|deprovision\w*"
    r"|removal$"
    r"|(?:delete|deleting|remove|removing|destroy|destroying)(?: (?:the|all|your))* (?:resources|everything))"
    r"(?!.*\b(?:old|older|previous|existing|stale|unused|conflicting)\b)"
    r"|[\w ]{1,30}(?: and|[&/:]) ?clean[- ]?up$"
)


def prompt_of(listing: Listing, *, session: bool) -> re.Pattern[str] | None:
    """What stands before each command, if anything does."""
    code = listing.code
    lines = [line for line in code.split("\n") if line.strip()]
    if opens_with(code, DOLLAR) or opens_with(code, _PROMPT):
        return _PROMPT
    if any(map(_PROMPT.match, lines)) and not re.search(r"<<-?\s*['\"]?\w", code):
        first = next(line for line in lines if not line.lstrip().startswith("#"))
        return None if starts_like_command(first) else _PROMPT
    if lines and re.match(rf"\s*\$(?=[a-z]){_COMMON}", lines[0]):
        return _TIGHT_PROMPT
    angled = [line.lstrip()[2:] for line in lines if _ANGLE_PROMPT.match(line)]
    if angled and _ANGLE_PROMPT.match(lines[0]) and all(map(_is_angled_command, angled)):
        return _ANGLE_PROMPT
    return _ROOT_PROMPT if _is_rooted(lines, session=session) else None


def _is_angled_command(text: str) -> bool:
    """`> /var/log/app.log` empties that file, and is no prompt."""
    return starts_like_command(text) and not re.fullmatch(r"/\S+", text.strip())


def _is_rooted(lines: list[str], *, session: bool) -> bool:
    """Whether `# ` is root's prompt here, and opens no comment."""
    if not lines or not _ROOT_PROMPT.match(lines[0]):
        return False
    for before, line in zip(["", *lines], lines, strict=False):
        if _ROOT_PROMPT.match(line):
            text = re.sub(r"\"[^\"]*\"|'[^']*'| #.*", "x", line.lstrip()[2:])
            has_arguments = re.match(r"[a-z][\w.-]*(?:ctl | (?:.* )?(?:--?[a-z]|/\w))", text)
            is_command = starts_like_command(text) or has_arguments or (session and _is_command_shaped(text))
            if not is_command or re.search(_ENGLISH, text.replace(" .", " x")):
                return False
        elif not before.rstrip().endswith("\\"):
            follows_prompt = not session and _ROOT_PROMPT.match(before)
            if starts_like_command(line) or (follows_prompt and _is_command_shaped(line)):
                return False
    return True


def is_doubtful(prompt: re.Pattern[str] | None, *, session: bool) -> bool:
    """Outside a session, what reads as root's commands may have been commented out."""
    return prompt is _ROOT_PROMPT and not session


def client_lines(code: str) -> tuple[str, str]:
    """The shell text, and then all from the first line that stands behind another program's prompt."""
    candidates = list(_CLIENT_PROMPT.finditer(code))
    root = parse_shell(code.encode()) if candidates else None
    for found in candidates[:100]:
        before = code[: found.start()]
        at = len(code[: found.end()].rstrip().encode()) - 1
        node = root and root.descendant_for_byte_range(at, at + 1)
        around = {each.type for each in (node, *ancestors(node))} if node and before.strip() else set()
        if not (before.endswith("\\\n") or around & {"heredoc_body", "string", "raw_string"}):
            return before, code[found.start() :].strip("\n")
    return code, ""


def typed_lines(text: str) -> str:
    """Of a client's session, the lines that have its prompt."""
    return "\n".join(line.strip() for line in text.split("\n") if _CLIENT_PROMPT.match(line))


def without_table(code: str) -> str:
    """A command with no prompt is often followed by the table that it printed."""
    table = None if "<<" in code else re.search(r"(?m)^[A-Z][A-Z_ -]*[A-Z]  +[A-Z][A-Z_()/ -]*$", code)
    return code[: table.start()] if table and table.start() else code


def has_stray_prompt(code: str) -> bool:
    return "<<" not in code and any(DOLLAR.match(line) for line in code.split("\n"))


def starts_like_command(code: str) -> bool:
    return bool(re.match(rf"(?:\s*#.*\n)*[\s{{(]*(?:{_COMMON}|[A-Z_][A-Z0-9_]*=)", code))


def is_sample(code: str, lead: str) -> bool:
    """For a fence with no prompt. `lead` is the paragraph or heading just above it."""
    if re.match(rf"\s*(?:{_LOOKS_PRINTED})", code) or re.search(r"(?m)^[├└]── ", code.partition("<<")[0]):
        return True
    sentence = re.split(r"(?<=[a-z)`][.!?])\s+", re.sub(r"[*_]|\]\([^()]*\)", "", lead))[-1].lower()[-300:]
    sure = list(re.finditer(_SURELY_SAMPLE, sentence))
    maybe = [] if starts_like_command(code) else list(re.finditer(_MAYBE_SAMPLE, sentence))
    if sure:
        # "If you see an error, run:" and "Run this, and you will see the pods:" introduce a command.
        commands = re.search(_INSTRUCTION, sentence[sure[-1].end() :]) or re.match(
            r"\W*(?:if|when) you", sentence
        )
        ordered = re.match(r"\W*(?:(?:now|then|next),? )?(?:run|execute|use)\b", sentence)
        # "You should see the pods:" stands before the command that shows them as often as before the pods.
        vague = starts_like_command(code) and not re.fullmatch(_JUST_THIS, sentence[sure[-1].end() :])
        return not (commands or ordered or vague) or not _is_command_shaped(code)
    return bool(maybe) and not _is_command_shaped(code)


def is_cleanup(heading: str) -> bool:
    name = re.sub(r"^(?:\W|\d|(?:step|part|task|section)\b)+|\W+$", "", heading.lower().replace("_", " "))
    return bool(re.match(_CLEANUP, name))


def caution_for(headings: list[str], prose: list[str], *, conditions: bool = True) -> str:
    """With `conditions` off, a sentence such as "If you no longer need it" is no reason for caution."""
    opening = re.sub(r"[*_]", "", "\n".join([*headings, *prose])).lower()
    conditional = (
        r"(?m)(?:^\W*|[.!:] |\()(?:if|unless|should you|in case)\b|\bonly (?:\w+ ){0,3}(?:if|when)\b"
        r"|\b(?:if|when|as) (?:needed|necessary|required|you (?:want|wish|need|prefer))\b|\blast resort\b"
        r"|\b(?:start|starting) (?:over|again|afresh|fresh|from scratch)\b"
    )
    is_aside = re.search(
        r"(?i)\b(?:troubleshoot\w*|faq|(?:known|common) (?:issues|problems))\b", " ".join(headings)
    )
    if (
        re.search(r"\boptional(?:ly)?\b", opening)
        or is_aside
        or (conditions and re.search(conditional, opening))
    ):
        return "It may not apply: read the text above."
    systems = r"(?:mac ?os|mac|linux|windows|ubuntu|debian|fedora|rhel|centos|arch|homebrew)"
    either = rf"(?m)\balternative(?:ly)?\b|^\W*(?:or|option \w+|method \w+)\b|^\W*(?:on |for )?{systems}\b"
    return "It may be one of several ways." if re.search(either, opening) else ""


def attribute(listing: Listing, name: str) -> str:
    """One of Runme's, from `{"name":"value"}` or `{ name=value }`."""
    found = re.search(rf"(?<![\w-])\"?{name}\"?\s*[:=]\s*(?:\"([^\"]*)\"|([^\s,}}]*))", listing.info)
    return (found[1] or found[2] or "") if found else ""


def _is_command_shaped(code: str) -> bool:
    """A program's name in small letters, which output seldom starts with."""
    return starts_like_command(code) or bool(
        re.match(r"(?:\s*#.*\n)*\s*[a-z][\w.-]*(?: [^\s=]|$|\n|=\S*\n)", code)
    )
