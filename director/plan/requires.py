"""Reading the Provides and Requires clauses of a plan's opening."""

import re
from urllib.parse import unquote

from director.plan.approvers import APPROVERS_CLAUSE
from director.plan.diagnostics import Diagnostic
from director.plan.headings import COMPARISON, CONDITION_WORD
from director.plan.inline import split_spans
from director.plan.markdown import Paragraph
from director.plan.model import Condition, Requirement
from director.plan.script import NAME
from director.plan.sections import Section
from director.plan.source import Source

_BOLD = r"(?:\*\*|__)((?i:provides|requires)):?(?:\*\*|__)"
# With no bold, the word opens a clause only if a plan's name, or a list, comes straight after it.
_PLAIN = (
    r"(?<![\w`])[*_]*(Provides|Requires|REQUIRES|Depends on"
    r"|(?i:^requires|^prerequisites?|this plan requires))"
    r"[*_]*:?[*_]*(?:(?<=Provides)|(?<=Provides:)"
    r"|(?=\s*$|\s+(?:the plans? )?(?:\[[^\[\]]*\]\(<?|`)?[^\s`]+\.md\b))"
)
_OF_OTHERS = r"(?i)\s*(?:this|these|it)\b"
_VARIABLES = r"(?:`[^`]*`|(?-i:[A-Z][A-Z0-9]*_\w+))"
_MENTION = (
    r"(?i)\[[^\[\]]*\]\(<?(?P<link>[^()\s#<>]+\.md)(?:#[^()\s]*)?>?\)"
    r"|`(?P<span>[^`\s]+\.md)`"
    r"|(?<![\w./:-])(?P<bare>[\w./-]+\.md)\b"
    rf"|[(,;]\s*only (?:when|if) `?(?P<name>{NAME})`?=`?(?P<value>[^`)]*)`?(?=[,;)])"
    rf"|[(,;]\s*for (?P<values>{_VARIABLES}(?:(?:, ?|,? and | & | ){_VARIABLES})*)(?=\)|[,;] only)"
)
# What is left of a clause that looks like one of its options. Code spans have lost their ticks.
_UNREAD = (
    rf"(?i)\([^()]*{COMPARISON}[^()]*\)|(?:{CONDITION_WORD}|\bwith\b)\s+(?:not\s+)?{COMPARISON}[^\s)]*"
    r"|\(\s*(?:(?:only|when|if|unless)\b|env(?:ironment)?\s*[:=]"
    r"|(?:for|with|as) \$?(?-i:[A-Z][A-Z0-9]*_))[^()]*\)"
)
_DEFINITION = r"(?m)^[ >]*\[([^\[\]]+)\]:[ \t]*<?([^\s<>]+)"
_REFERENCE = r"\[([^\[\]]+)\](?:\[([^\[\]]*)\]|(?![(:\[]))"
_CONNECTIVE = r"(?i)(?:[\s,.;:&)*_]|\b(?:and|the|plans?)\b)*"


def read_clauses(
    source: Source, opening: list[Section], problems: list[Diagnostic]
) -> tuple[tuple[str, ...], tuple[Requirement, ...]]:
    provides: list[str] = []
    requires: list[Requirement] = []
    clause = ""
    for node in (node for section in opening for node in section.nodes):
        if not isinstance(node, Paragraph) or not (
            clause or re.search(r"(?i)requi|provides|depends", node.text)
        ):
            clause = ""
            continue
        own = re.sub(APPROVERS_CLAUSE, "", node.text)
        pieces = re.split(f"{_BOLD}|{_PLAIN}", _with_inline_links(source, own))
        words = [(bold or plain).lower() for bold, plain in zip(pieces[1::3], pieces[2::3], strict=True)]
        continued = clause if node.listed else ""
        keywords = [continued, *("provides" if word == "provides" else "requires" for word in words)]
        for index, (clause, text) in enumerate(zip(keywords, pieces[::3], strict=True)):
            if index and clause == "requires" and re.match(_OF_OTHERS, text):
                clause = ""
            elif clause == "provides" and (node.quoted or continued):
                provides += [span for span in split_spans(text)[1::2] if not span.endswith(".md")]
            elif clause == "requires":
                found = _requirements(source, text, node.line, problems)
                # Outside a quote it may be prose about a document, unless it says nothing else.
                if node.quoted or continued or re.fullmatch(_CONNECTIVE, re.sub(_MENTION, "", text)):
                    requires += found
                    problems += _unread(source, text, node.line, found)
                    continue
                clause = ""
                if found:
                    message = f"this is not read as a requirement, so {found[0].file} is not checked"
                    fix = f"Write it as a quote: > **Requires** `{found[0].file}`; or reword it."
                    problems.append(source.error(node.line, message, fix))
    return tuple(provides), _merged(source, requires, problems)


def _with_inline_links(source: Source, text: str) -> str:
    """`[the base][b]`, `[base][]` and `[base]`, each with the address that the file defines for it."""
    if "[" not in text:
        return text
    addresses = {label.casefold(): url for label, url in reversed(re.findall(_DEFINITION, source.text))}

    def inline(link: re.Match[str]) -> str:
        address = addresses.get((link[2] or link[1]).casefold())
        return f"[{link[1]}]({address})" if address else link[0]

    return re.sub(_REFERENCE, inline, text)


def _unread(source: Source, text: str, line: int, found: list[Requirement]) -> list[Diagnostic]:
    if link := re.search(r"\[[^\[\]]+\]\[[^\[\]]*\]", " ".join(split_spans(text)[::2])):
        return [source.error(line, f"the link {link[0]} has no definition", "Add one, or name the file.")]
    # A value such as "on or B=off" is more conditions.
    rest = re.sub(_MENTION, lambda it: it[0] if re.search(r"=| or ", it["value"] or "") else " ", text)
    if found and (option := re.search(_UNREAD, rest.replace("`", ""))):
        fix = "A requirement reads (for `NAME`) and (only when `NAME=value`). Give its inputs with --set."
        return [source.error(line, f"`{option[0]}` is not read, so it would be ignored", fix)]
    return []


def _requirements(source: Source, text: str, line: int, problems: list[Diagnostic]) -> list[Requirement]:
    found: list[Requirement] = []
    position = 0
    for mention in re.finditer(_MENTION, text):
        # A name with no markup counts only in a plain list of them, and not in "see notes.md".
        listed = re.fullmatch(_CONNECTIVE, text[position : mention.start()])
        file = mention["span"] or unquote(mention["link"] or "") or (mention["bare"] if listed else "")
        position = mention.end()
        if file and "://" not in file and "\0" not in file:
            found.append(Requirement(file.removeprefix("./"), line, None))
        elif mention["name"] and found and found[-1].when:
            problems.append(source.error(line, "a requirement takes one `only when`", "Keep one."))
        elif mention["name"] and found:
            found[-1] = found[-1]._replace(when=Condition(mention["name"], (mention["value"],), line))
        elif mention["values"] and found:
            names = tuple(name.strip("`$") for name in re.findall(_VARIABLES, mention["values"]))
            if all(re.fullmatch(NAME, name) for name in names):
                found[-1] = found[-1]._replace(values=found[-1].values + names)
            elif any(name.isupper() for name in names):
                fix = "Name shell variables, as in (for `DB_URL`, `DB_PORT`)."
                problems.append(source.error(line, f"(for {mention['values']}) can't be read", fix))
    return found


def _merged(
    source: Source, requires: list[Requirement], problems: list[Diagnostic]
) -> tuple[Requirement, ...]:
    unique: dict[tuple[str, str], Requirement] = {}
    giver: dict[str, str] = {}
    for found in requires:
        earlier = unique.get((found.file, str(found.when)), found)
        values = tuple(dict.fromkeys(earlier.values + found.values))
        unique[found.file, str(found.when)] = found._replace(values=values)
        for name in found.values if found.when is None else ():
            if giver.setdefault(name, found.file) != found.file:
                message = f"{name} is taken from both {giver[name]} and {found.file}"
                problems.append(source.error(found.line, message, "Take it from one."))
    return tuple(unique.values())
