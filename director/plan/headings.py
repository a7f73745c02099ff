"""What a heading says in parentheses: its hosts, its list, its conditions, and what it follows or undoes."""

import re
from typing import NamedTuple

from director.plan.conditions import read_conditions
from director.plan.diagnostics import Diagnostic
from director.plan.model import Branch, Each, Hosts
from director.plan.script import NAME
from director.plan.source import Source

_UNDOES = r"(?i)\bundo(?:es)?\s+((?:(?:§+|steps?)?\s*+\d[\w.]*(?:\s|[,&+/–-]|and\b)*)+)"
_STEP_ID = r"(\d+(?:\.\d+)*[a-z]?)(?:\s*[–-]\s*§?(\d+)\b)?"
_OPTION = (
    r"(?i)[(,;]\s*(?:(?:hosts|each)\s*:|approvals\s*[:=]"
    r"|when\s+(?:\$?\w+!?=|\[?(?:§|steps?\s|\d).*\bacts?\b))"
)
_NEXT_OPTION = r"(?i)[,;]\s*(?=\w+\s*[:=]|when\s|undoes\s|batch\s|through\s|tolerate\s)"
_FOLLOWS = r"(?i)(?:(?:§+|steps?)?\s*+\d[\w.]*+(?:\s|[,/–-]|or\b)*+)+acts?"

COMPARISON = r"(?<![\w-])\$?\{?(?-i:[A-Z][A-Z0-9_]*)\}?\s*(?:[!=<>]?=|≠|[<>]\s*\d)"
CONDITION_WORD = r"\b(?:when|if|unless|except)\b"
# What looks like one of ours: a condition in words, and then the kinds of remark in parentheses.
_CONDITION = rf"(?i){CONDITION_WORD}\s+(?:not\s+)?{COMPARISON}\S*|^[^\w(]*(?:not\s+)?{COMPARISON}\s*\S*"
_REMARKS = (
    rf"{COMPARISON}",
    rf"{CONDITION_WORD}.*(?:[§$]|\bsteps? \d|\w=)",
    r"(?:^|[,;]\s*)(?:(?:for ?)?each|hosts?|hots|batch|serial|tolerate"
    r"|timeout|retry|retries|wait|delay|watch|when)\s*[:=]",
    r"(?:^|[,;]\s*)(?:(?:hosts?|on|(?:for )?(?:each )?\w+ in) \$|batch \d+%?$|through §)",
    r"(?:^|[,;]\s*)(?:approv(?:al|er)s?\s*[:=]?\s*\d+|\d+ approv(?:al|er)s?)$",
)
_VALUE = r"(?:\"[^\"]*\"|'[^']*'|(?![=~])[^\s|,]*+(?!\||,\S))"
_BRANCH = (
    rf"[^\w!]*(\w+)(!)?={_VALUE}(?:\s+or\s+(?(2)|(?:\1=)?)(?![^\s\"']*=){_VALUE})*+"
    rf"(?!\s*(?:or\b|[|/])|.*{COMPARISON})"
)


class Options(NamedTuple):
    # The title without them.
    title: str
    hosts: Hosts | None = None
    follows: tuple[str, ...] = ()
    approvals: int = 0
    each: Each | None = None
    when: Branch = ()


def undone_by(heading: str) -> tuple[str, ...]:
    found = re.search(_UNDOES, _plain(heading))
    return _step_ids(found[1]) if found else ()


def unread_option(title: str, *, is_branch: bool = False) -> str:
    """The part of a heading that looks like an option or a condition, given that `read_options` left it.

    Square brackets make it plain text.
    """
    text = re.sub(r"\[([^\[\]]*)\]\([^()]*\)", r"\1", re.sub(r"[`*]", "", title))
    text = re.sub(r"\[[^\[\]]*\]", "", text)
    if is_branch:
        if not (branch := re.match(_BRANCH, text)):
            return text
        text = text[branch.end() :]
    for remark in re.findall(r"\(([^()]*)\)", text):
        if any(re.search(pattern, remark, re.I) for pattern in _REMARKS):
            return f"({remark})"
    found = re.search(_CONDITION, text)
    return found[0].strip() if found else ""


def read_options(source: Source, line: int, title: str, problems: list[Diagnostic]) -> Options:
    if "(" not in title or not re.search(_OPTION, re.sub(r"[`*]", "", title)):
        return Options(title)
    given: dict[str, str] = {}

    def refuse(message: str, fix: str) -> None:
        problems.append(source.error(line, message, fix))

    def take(remark: re.Match[str]) -> str:
        kept = []
        for piece in re.split(_NEXT_OPTION, remark[1]):
            option = re.fullmatch(
                r"(?i)(hosts|batch|tolerate|through|when|approvals|each)\b\s*[:=]?\s*(.*)",
                re.sub(r"[`*]", "", piece).strip(),
            )
            name = option[1].lower() if option else ""
            # "(through the proxy)" is a mere remark.
            is_ours = name not in ("through", "tolerate") or "hosts" in remark[1].lower()
            if name == "each":
                is_ours = bool(re.match(r"(?i)\W*each\W*:", piece))
                if is_ours and piece.count("*") % 2:
                    refuse(
                        "a heading's list matches no files", "In step 0, write LIST=(*.md), and name $LIST."
                    )
            elif option and name == "when" and not re.fullmatch(_FOLLOWS, option[2]):
                name, is_ours = "condition", bool(read_conditions(option[2], line))
            if option and is_ours:
                if given.setdefault(name, option[2]) != option[2]:
                    refuse(f"this heading has `{option[1]}` twice", "Keep one.")
                continue
            if "hosts" in remark[1].lower() and re.match(r"\s*\w+\s*[:=]", piece):
                refuse(f"unknown option `{piece.strip()}`", "Write it like (hosts: $WEB, batch: 2).")
            else:
                kept.append(piece.strip())
        return f" ({', '.join(kept)})" if kept else ""

    title = re.sub(r"\s*\(([^()]*)\)", take, re.sub(r"\[([^\[\]]*)\]\(#[^()]*\)", r"\1", title)).strip()
    if re.search(r"(?i)\(\W*hosts\W*:", title):
        fix = "Write it like (hosts: $WEB), and set WEB in step 0."
        refuse("this list of hosts can't be read, so the step would run here", fix)
    hosts, follows = None, _step_ids(given.get("when", ""))
    if "batch" in given and "hosts" not in given:
        refuse("`batch` divides a list of hosts, and there is none", "Write it like (hosts: $WEB, batch: 2).")
    if "hosts" in given:
        names, batch = given["hosts"].replace(",", " ").replace('"', "").split(), given.get("batch")
        size = re.fullmatch(r"([0-9]{1,6}) ?(%?)", batch or "")
        if not names:
            refuse("the list of hosts is empty", "Write it like (hosts: $WEB) or (hosts: web1 web2).")
        elif dashed := next((name for name in names if name.startswith("-")), None):
            refuse(f"the host `{dashed}` begins with `-`, so ssh would take it for an option", "Correct it.")
        if batch is not None and not (size and 0 < int(size[1]) <= (100 if size[2] else 10**6)):
            refuse(f"`batch: {batch}` is not a number of hosts", "Write it like batch: 2 or batch: 25%.")
        hosts = Hosts(" ".join(names), int(size[1]) if size else 0, bool(size and size[2]))
        if "through" in given:
            if last := re.fullmatch(r"(?i)(?:§|step)?\s*(\d+(?:\.\d+)*[a-z]?)", given["through"]):
                hosts = hosts._replace(through=last[1])
            else:
                refuse(f"`through {given['through']}` names no step", "Write it like through §4.")
        if "tolerate" in given:
            most = re.fullmatch(r"([0-9]{1,6}) ?(%?)", given["tolerate"])
            if most and not (most[2] and int(most[1]) > 100):
                hosts = hosts._replace(tolerate=int(most[1]), tolerate_percent=bool(most[2]))
            else:
                fix = "Write it like tolerate: 2 or tolerate: 10%."
                refuse(f"`tolerate: {given['tolerate']}` is not a number of hosts", fix)
    approvals = read_count(given.get("approvals", ""))
    if "approvals" in given and not approvals:
        refuse(f"`approvals: {given['approvals']}` is not a number of people", "Write it like approvals: 2.")
    each = _each(given["each"]) if "each" in given else None
    if "each" in given and not each:
        refuse(
            f"`each: {given['each']}` can't be read",
            "Write it like (each: NAME in $LIST), and make the list, or an array, in step 0.",
        )
    return Options(title, hosts, follows, approvals, each, read_conditions(given.get("condition", ""), line))


def _each(text: str) -> Each | None:
    found = re.fullmatch(rf"\$?({NAME})\s+in\s+(\S.*)", text)
    # Quotes keep no words together here.
    quoted = re.findall(r'"([^"]*)"', text)
    if not found or re.search(r"['“”‘’]", text) or any(" " in it for it in quoted):
        return None
    items = re.sub(rf"\$\{{({NAME})\[@\]\}}", r"$\1", found[2]).replace(",", " ").replace('"', "")
    return (
        None if re.search(rf"\$(?!{NAME}|\{{{NAME}\}})", items) else Each(found[1], " ".join(items.split()))
    )


def read_count(text: str) -> int:
    """The N of `approvals: N`, or 0 if it is no number of people."""
    return int(text) if re.fullmatch(r"[0-9]{1,2}", text.strip()) else 0


def _plain(heading: str) -> str:
    return re.sub(r"\]\([^()]*\)|[`*_\[\]:]", " ", heading)


def _step_ids(text: str) -> tuple[str, ...]:
    ids: list[str] = []
    for first, last in re.findall(_STEP_ID, text):
        spread = last and first.isdigit() and 0 < int(last) - int(first) < 1000
        ids += map(str, range(int(first), int(last) + 1)) if spread else [first]
    return tuple(ids)
