"""Reading an `Expected` paragraph: which spans must be in the output, and which must not."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from itertools import pairwise

from director.plan.inline import split_spans
from director.plan.model import Expected, Span

# The patterns are compiled on first use, since most plans have only the plainest of sentences.
_OPENER = r"(?i)[*_✔✅✓\ufe0f\s]*expected(?![^\W_])[*_]*[:.]?[*_]*\s*"
_SENTENCE_END = r"(?<!\be\.g)(?<!\bi\.e)(?<!\.\.)[.!?][)*_\"]*(?:\s+|$)"
_BREAK = r"[,;—–]|\s--?\s|\b(?:and|but)\b"
_NEGATION = (
    r"\b(?:no|not|never|without|neither|nor|none|nothing|nowhere|cannot|absence|lack(?:s|ing)?|omits?"
    r"|excludes?|(?:free|clear|instead) of|rather than"
    r"|(?:zero|(?:^|(?<=^ )|(?<=are |has ))0)(?= (?:\w+ )?(?:lines|occ|match|mention)|$))\b"
)
# Words that turn a negation round or bound it: "nothing except `ok`", "no errors before `ready`".
_TURNS = r"\b(?:only|just|except|than|besides|apart|before|after|until|then|while|when|because|so|yet)\b"
_HEDGES = (
    r"\b(?:unless|if|except|other than|anything but|absent|missing|gone|fails? to|(?:more|less|fewer) than"
    r"|at (?:least|most)|maybe|perhaps|possibly|optionally)\b"
)
_SEEN = (
    r"(?:appear|occur|show|exist|come up|turn up|present|there|here|listed|shown|seen|found|printed"
    r"|logged|visible|mentioned|reported|included|returned|expected|anywhere|in\b|among)"
)
_HELPERS = (
    r"(?:(?:is|are|was|were|does|do|did"
    r"|should|must|will|may|can|has|have|be|been|now|also|both|all|still)"
    r"\s+)*"
)
_ABSENT = (
    rf"\s*(?:(?:lines?|messages?|entry|entries|rows?)\s+)?{_HELPERS}(?:(?:stays?|remains?)\s+)?"
    rf"(?:absent|missing|gone|disappear\w*|nowhere|(?:appears?|occurs?) nowhere"
    rf"|(?:not|never|no longer)\s+(?:be\s+|ever\s+)?{_SEEN})"
)
_DOUBTFUL_AFTER = (
    r"\b(?:absent|missing|gone|removed|zero|0 times|count (?:is|of) 0"
    r"|(?:means?|indicates?|is) (?:\w+ ){0,2}(?:fail|error|wrong))"
)
_OR = r"\bor(?:\s+(?:else|no|not|never|without))?$"
_PERSON = r"(?i)\b(?:human|confirms?)\b"


class _Sense(Enum):
    PRESENT = auto()
    ABSENT = auto()
    UNSURE = auto()


def read_expected(
    line: int, paragraph: str, items: Sequence[str] = (), lines: Sequence[str] = ()
) -> Expected | None:
    """`items` is the list that continues the sentence, and `lines` the text of the fence that does."""
    if (sentences := _sentences(paragraph)) is None:
        return None
    parts = sentences[0]
    groups, sure = _groups(parts)
    sentence, lead = _joined(parts), _plain(parts[-1])
    prose = parts[::2]
    if items:
        listed = [_split_sentences(split_spans(item))[0] for item in items]
        more, all_read = _list_groups(lead, listed)
        groups, sure = groups + more, sure and all_read
        sentence = f"{sentence} {'; '.join(_joined(item).rstrip(',;') for item in listed)}".strip()
        prose += [text for item in listed for text in item[::2]]
    wanted = tuple(text.strip() for text in lines if text.strip() not in ("", "…", "..."))
    if wanted and re.search(
        rf"{_NEGATION}|{_HEDGES}|\b(?:like|similar|example|roughly|such as|one of)\b", lead
    ):
        wanted, sure = (), False
    if wanted:
        sentence = f"{sentence} {' / '.join(wanted)}".strip()
    needs_person = not sure or not (groups or wanted) or any(re.search(_PERSON, text) for text in prose)
    return Expected(line, sentence, groups, needs_person, wanted)


def is_unfinished(paragraph: str) -> bool:
    """Whether it is an Expected sentence that a list or a fence may continue."""
    sentences = _sentences(paragraph)
    if not sentences or len(sentences) > 1:
        return False
    parts = sentences[0]
    return len(parts) == 1 or bool(re.search(r"(?:[:,]|\band)$", _plain(parts[-1])))


def unread_span(paragraph: str) -> str | None:
    """The span that opens a later sentence, as if that were checked too."""
    opening = rf"(?:(?:and|but|also|then),? ?)?(?:{_NEGATION}(?: \w+){{0,3}})?"
    for parts in (_sentences(paragraph) or [])[1:]:
        if len(parts) > 1 and re.fullmatch(opening, _plain(parts[0])):
            return parts[1]
    return None


def combine(first: Expected | None, second: Expected) -> Expected:
    """Two paragraphs after one block must both hold."""
    if first is None:
        return second
    return Expected(
        first.line,
        f"{first.sentence}; {second.sentence}",
        first.groups + second.groups,
        first.needs_person or second.needs_person,
        first.lines + second.lines,
    )


def _sentences(paragraph: str) -> list[list[str]] | None:
    opener = re.match(_OPENER, paragraph)
    return _split_sentences(split_spans(paragraph[opener.end() :])) if opener else None


def _split_sentences(parts: list[str]) -> list[list[str]]:
    """Each sentence as prose and spans in turn. After a full stop there is always one more, maybe empty."""
    sentences: list[list[str]] = [[]]
    for index, part in enumerate(parts):
        first, *rest = [part] if index % 2 else re.split(_SENTENCE_END, part)
        sentences[-1].append(first)
        sentences += [[text] for text in rest]
    return sentences


def _joined(parts: list[str]) -> str:
    return "".join(f"`{part}`" if index % 2 else part for index, part in enumerate(parts)).strip()


def _plain(prose: str, *, asides: bool = False) -> str:
    prose = prose if asides else re.sub(r"\([^()]*\)", "", prose)
    prose = re.sub(r"n['’]t\b", " not", re.sub(r"[*_]", "", prose.lower()))
    return " ".join(prose.replace("wo not", "will not").replace("ca not", "can not").split())


def _groups(parts: list[str]) -> tuple[tuple[tuple[Span, ...], ...], bool]:
    """The groups, and whether every span could be read. One that couldn't is left for a person."""
    prose, texts = [_plain(text) for text in parts[::2]], parts[1::2]
    # In "`a`, `b` or `c`" the commas mean "or" too.
    alternative = [False] * (len(texts) + 1)
    for index in reversed(range(1, len(texts))):
        joint = prose[index]
        alternative[index] = bool(re.search(_OR, joint)) or (joint == "," and alternative[index + 1])

    senses = _senses(prose, alternative, _plain(parts[-1], asides=True))
    groups: list[list[tuple[str, _Sense]]] = []
    for index, (text, sense) in enumerate(zip(texts, senses, strict=True)):
        # "no `a` or `b`" rules out both, but "`a` or no `b`" is a choice.
        rules_out = sense is _Sense.ABSENT and (prose[index] == "," or not re.search(_NEGATION, prose[index]))
        if alternative[index] and not rules_out:
            groups[-1].append((text, sense))
        else:
            groups.append([(text, sense)])
    read = [group for group in groups if all(sense is not _Sense.UNSURE for _, sense in group)]
    spans = tuple(tuple(Span(text, sense is _Sense.ABSENT) for text, sense in group) for group in read)
    return spans, len(read) == len(groups)


def _senses(prose: list[str], alternative: list[bool], ending: str) -> list[_Sense]:
    if not any(text.strip(".:") for text in (*prose, ending)):
        return [_Sense.PRESENT] * (len(prose) - 1)
    senses: list[_Sense] = []
    governing, used_up = "", 0
    for index, (before, after) in enumerate(pairwise(prose)):
        clauses = re.split(_BREAK, before[used_up:])
        sense = _from_clause(clauses[-1])
        if (used_up and len(clauses) == 1) or before.endswith("anything but"):
            sense = _Sense.UNSURE  # the `log` of "`ERROR` does not appear in `log`"
        elif senses and senses[-1] is not _Sense.PRESENT and sense is _Sense.PRESENT and not used_up:
            if alternative[index] or before == "/" or (_is_bare(before) and "none" in governing):
                sense = senses[-1]
            elif before in ("and", ",") and re.search(r"\b(?:not|never) \w", governing):
                sense = _Sense.UNSURE  # "does not contain `a` and `b`"
        if not _is_bare(before):
            governing = clauses[-1]
        is_last = index == len(prose) - 2
        predicate = re.match(_ABSENT, after)
        used_up = predicate.end() if predicate else 0
        if predicate:
            hedged = re.search(r"\b(?:unless|if|except|until|twice|more than)\b", re.split(_BREAK, after)[0])
            sense = _Sense.ABSENT if sense is _Sense.PRESENT and not hedged else _Sense.UNSURE
            _share_predicate(senses, prose, predicate[0], sense)
        elif _is_doubtful(ending if is_last else after, is_last):
            sense = _Sense.UNSURE
        senses.append(sense)
    return senses


def _from_clause(clause: str) -> _Sense:
    negations = list(re.finditer(_NEGATION, clause))
    if re.search(_HEDGES, clause) or len(negations) > 1:
        return _Sense.UNSURE
    if not negations:
        return _Sense.PRESENT
    return _Sense.UNSURE if re.search(_TURNS, clause[negations[0].end() :]) else _Sense.ABSENT


def _is_bare(joint: str) -> bool:
    return joint in (",", "/", "and", "or", ", and", ", or")


def _share_predicate(senses: list[_Sense], prose: list[str], predicate: str, sense: _Sense) -> None:
    """In "`a` and `b` are absent" it is said of both; in "`a` and `b` is absent", of `b` alone."""
    plural = re.search(r"\b(?:are|were|do|have|both|all)\b", predicate)
    singular = re.search(r"\b(?:is|was|does|has|appears|occurs)\b", predicate)
    listing = False
    for index in reversed(range(len(senses))):
        joint = prose[index + 1]
        new_clause = (
            not (plural and prose[index] == ",") if joint == ", and" else joint == "," and not listing
        )
        if not _is_bare(joint) or new_clause or (joint == "and" and singular):
            return
        certain = (plural or joint != "and") and senses[index] is _Sense.PRESENT
        senses[index], listing = sense if certain else _Sense.UNSURE, True


def _is_doubtful(after: str, is_last: bool) -> bool:
    """Whether what follows a span says something against it that isn't a plain "is absent"."""
    if re.fullmatch(r"\W*(?:absent|missing|gone|none|never|not (?:present|there|found))\W*", after):
        return is_last
    own, *others = re.split(rf"{_BREAK}|\(|\b(?:with|without|or)\b", after)
    # A negation that runs on to the next span is that one's: "`state` is not `failed`".
    if not (others or is_last):
        return False
    return bool(re.search(_DOUBTFUL_AFTER, own) or re.search(r"\b(?:not|never|no longer|nowhere)\b", own))


def _list_groups(lead: str, items: list[list[str]]) -> tuple[tuple[tuple[Span, ...], ...], bool]:
    clause = re.split(_BREAK, lead.rstrip(":, "))[-1]
    excludes = re.search(
        rf"\b(?:none|neither) of\b|\bno (?:\w+ )?(?:with|of|containing)$"
        rf"|\b(?:not|never) (?:contain|have|include|print|mention|{_SEEN})"
        r"|\babsent$|\b(?:no|not|never|without)$",
        clause,
    )
    if len(re.findall(rf"{_NEGATION}|{_HEDGES}", clause)) > bool(excludes):
        return (), False
    read = [_groups([("no " if excludes else "") + item[0], *item[1:]]) for item in items]
    groups = tuple(group for found, _ in read for group in found)
    sure = all(certain and found for found, certain in read)
    choice = re.search(r"\b(?:one of|any of|either)\b", clause) or any(
        re.search(r"\bor$", _plain(item[-1])) or _plain(item[0]) == "or" for item in items
    )
    if choice and not excludes:
        whole = sure and len(groups) == len(items)
        return ((tuple(span for group in groups for span in group),), True) if whole else ((), False)
    return groups, sure
