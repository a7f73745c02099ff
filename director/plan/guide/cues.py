"""What a guide's prose, and a fence's look, say about the fence."""

import re

from director.plan.guide.outline import Listing
from director.plan.prompts import DOLLAR, opens_with

_PROMPT = re.compile(
    r"[ \t]*(?:\([\w.-]+\) ?)?(?:[$%❯➜»]|(?:\[[^\[\]\n]*@[^\[\]\n]*\]|[\w.-]+@[\w.-]+(?:[: ] ?[^\s$#]*)? ?"
    r"|(?:ba)?sh-[\d.]+|[~/][\w./-]* ?)[$#%])(?:[ \xa0]+|$)"
)
_ROOT_PROMPT = re.compile(r"[ \t]*# ")
_TIGHT_PROMPT = re.compile(r"[ \t]*\$ ?(?=[a-z])")
_ANGLE_PROMPT = re.compile(r"[ \t]*> ")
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
    if lines and re.match(rf"\s*> +{_COMMON}", lines[0]):
        return _ANGLE_PROMPT
    hashed = [line.lstrip()[2:] for line in lines if _ROOT_PROMPT.match(line)]
    rooted = session and hashed and _ROOT_PROMPT.match(lines[0]) and all(map(starts_like_command, hashed))
    return _ROOT_PROMPT if rooted and not any(map(starts_like_command, lines)) else None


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


def caution_for(headings: list[str], lead: str) -> str:
    opening = "\n".join([*headings, lead]).lower()
    if re.search(r"\boptional(?:ly)?\b|(?m:^\W*if\b)", opening):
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
