"""Reading an `Expected` paragraph: which spans must be in the output, and which must not.

The grammar is closed. A sentence is read whole or not at all, and one that isn't read goes to a person:
an unknown word may turn the rest round, as in "the log is clean of `ERROR`".
"""

import re
from collections.abc import Sequence

from director.plan.inline import split_spans
from director.plan.model import Expected, Span

# Every group must be met, by any one of its spans.
Groups = tuple[tuple[Span, ...], ...]

_OPENER = r"(?i)[*_✔✅✓\ufe0f\s]*expected(?![^\W_])[*_]*[:.]?[*_]*\s*"
_SENTENCE_END = r"(?<!\be\.g)(?<!\bi\.e)(?<!\.\.)[.!?][)*_\"]*(?:\s+|$)"
_PERSON = r"(?i)\b(?:human|confirms?)\b"
_ERRORS = ("ERROR", "Error:", "error:")

# These are matched against a sentence's shape: its words in small letters, with § for each span.
_SUBJECT = r"(?:it|(?:the )?output)"
_HAS = rf"(?:{_SUBJECT} )?(?:has|contains|includes|shows|prints|says)"
_LACKS = rf"(?:{_SUBJECT} )?(?:does|must|should) not (?:have|contain|include|show|print|say)"
_LINE = r"lines? (?:with|containing)"
_EITHER = r"§(?:(?:, §)*(?:,? or §)+)?"
_NEITHER = r"§(?:(?:, §)*(?:,? n?or §)+)?"
_BOTH = r"§(?:(?:, §)+,?)? and §"
_THESE = r"(?:these|this|the following)(?: lines?)?"
_AND = r"(?:[,;] (?:and |but )?| and | but )"
_LEAD_IN = r"(?:(?:output|result)s?(?::|$) ?)?(?:(?:and|but|also|then),? )?"
_FOR_A_PERSON = rf"{_AND}(?:a human|confirm)\b[^§]{{0,1000}}+$"

# Each clause, and what it says of its spans. The first that fits is taken.
_CLAUSES = (
    (rf"{_BOTH} (?:are (?:absent|gone)|do not appear)", "none"),
    (r"§ (?:is (?:absent|gone)|does not appear)", "none"),
    (rf"(?:(?:{_HAS} )?no(?: {_LINE})?|not|never|without|neither|{_LACKS}) {_NEITHER}(?: lines?)?", "none"),
    (r"none of §(?:(?:,|,? or|,? and) §)*", "none"),
    (r"§ or no §", "unless"),
    (rf"(?:(?:{_HAS}|{_SUBJECT} is) )?(?:either |a {_LINE} )?{_EITHER}(?: appears| is present)?", "any"),
    (r"no errors?", "no errors"),
    (r"exit (?:code |status )?0", "nothing"),
)
# What may lead up to a list or a fence.
_INTRODUCTIONS = (
    (rf"(?:{_HAS} ?)?(?:all of ?)?(?:{_THESE})?(?:,? in (?:this )?order)?", "all"),
    (rf"(?:{_HAS} )?(?:(?:one|any) of(?: {_THESE})?|either)", "any"),
    (rf"(?:(?:{_HAS} )?none of|{_LACKS}(?: any of)?)(?: {_THESE})?", "none"),
)


def read_expected(
    line: int, paragraph: str, items: Sequence[str] = (), lines: Sequence[str] = ()
) -> Expected | None:
    """`items` is the list that continues the paragraph, and `lines` the text of the fence that does."""
    if (sentences := _sentences(paragraph)) is None:
        return None
    wanted = tuple(text.strip() for text in lines if text.strip() not in ("", "…", "..."))
    lead = sentences.pop() if items or wanted else None
    counted = _counted(sentences)
    readings = [_read_sentence(parts) for parts in counted]
    text = ". ".join(map(_joined, [*counted, lead] if lead else counted))
    if lead:
        before, meaning = _read_introduction(lead)
        readings.append(before)
        if items:
            readings += _read_list(items, meaning)
            text += " " + "; ".join(_item_text(item) for item in items)
        elif meaning == "all":
            text += " " + " / ".join(wanted)
        else:
            readings.append(None)
            wanted = ()
    groups = tuple(group for reading in readings for group in reading or ())
    named = re.search(_PERSON, " ".join(split_spans(text)[::2]))
    needs_person = None in readings or bool(named) or not (wanted or "`" in text)
    return Expected(line, text.strip(), groups, needs_person, wanted)


def is_unfinished(paragraph: str) -> bool:
    """Whether it is an Expected paragraph that a list or a fence may continue."""
    if not (sentences := _sentences(paragraph)):
        return False
    is_bare = len(sentences) == 1 and len(sentences[0]) == 1
    return is_bare or bool(re.search(r"(?:[:,]|\band)[*_\s]*$", sentences[-1][-1]))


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
    return _split_sentences(paragraph[opener.end() :]) if opener else None


def _split_sentences(text: str) -> list[list[str]]:
    """Each sentence as prose and spans in turn. After a full stop there is always one more, maybe empty."""
    sentences: list[list[str]] = [[]]
    for index, part in enumerate(split_spans(text)):
        first, *rest = [part] if index % 2 else re.split(_SENTENCE_END, part)
        sentences[-1].append(first)
        sentences += [[prose] for prose in rest]
    return sentences


def _counted(sentences: list[list[str]]) -> list[list[str]]:
    """A later sentence with no span is a remark."""
    return sentences[:1] + [parts for parts in sentences[1:] if len(parts) > 1]


def _joined(parts: list[str]) -> str:
    return "".join(f"`{part}`" if index % 2 else part for index, part in enumerate(parts)).strip()


def _item_text(item: str) -> str:
    return ". ".join(map(_joined, _counted(_split_sentences(item)))).rstrip(",;")


def _shape(parts: list[str]) -> str:
    shape = "§".join(prose.replace("§", "?") for prose in parts[::2]).lower()
    shape = re.sub(r"n['’]t\b", " not", re.sub(r"[*_]", "", shape))
    # Brackets and dashes part clauses, as commas do.
    shape = re.sub(r"[()—–]| --? ", ", ", " ".join(shape.split()))
    shape = " ".join(re.sub(r" ?,[ ,]*", ", ", shape).split()).strip(",;: ")
    return re.sub(f"^{_LEAD_IN}", "", shape)


def _read_sentence(parts: list[str]) -> Groups | None:
    return _read_clauses(re.sub(_FOR_A_PERSON, "", _shape(parts)), parts[1::2])


def _read_clauses(shape: str, texts: list[str]) -> Groups | None:
    """None unless the whole of it is in the grammar."""
    groups: list[tuple[Span, ...]] = []
    joint = previous = ""
    while True:
        if not (first := _first_clause(shape)):
            return None
        clause, meaning = first
        if shape.startswith("§") and _is_ambiguous(previous, joint.strip(), meaning):
            return None
        count = clause[1].count("§")
        groups += _groups(texts[:count], meaning)
        shape, texts, joint, previous = shape[clause.end() :], texts[count:], clause[2], meaning
        if not joint:
            return tuple(groups)


def _first_clause(shape: str) -> tuple[re.Match[str], str] | None:
    for pattern, meaning in _CLAUSES:
        if clause := re.match(
            rf"({pattern})(?: in the output)?($|,? with |{_AND}| on | (?=without ))", shape
        ):
            return clause, meaning
    return None


def _is_ambiguous(previous: str, joint: str, meaning: str) -> bool:
    """Whether a negation may reach both spans, as in "no `a` and `b`" or "`a` on `b` is absent"."""
    if joint.endswith(("with", "on")):
        return "none" in (previous, meaning)
    return joint in (",", "and") and previous == "none" and meaning != "none"


def _groups(texts: Sequence[str], meaning: str) -> Groups:
    if meaning == "any":
        return (tuple(Span(text, absent=False) for text in texts),)
    if meaning == "unless":
        return ((Span(texts[0], absent=False), Span(texts[1], absent=True)),)
    return tuple((Span(text, absent=True),) for text in (_ERRORS if meaning == "no errors" else texts))


def _read_introduction(parts: list[str]) -> tuple[Groups | None, str]:
    """What the sentence asks for by itself, and what it says of the list or fence: nothing, if unread."""
    shape = _shape(parts)
    for pattern, meaning in _INTRODUCTIONS:
        if re.fullmatch(pattern, shape):
            return (), meaning
        if found := re.fullmatch(rf"(.*§)(?:,? and|{_AND}(?:{pattern}))?", shape):
            before = _read_clauses(found[1], parts[1::2])
            # After "no `a`, and:" the list may be of more things to rule out.
            is_open = found[0].endswith(("§", "and")) and any(group[0].absent for group in before or ())
            return before, "" if before is None or is_open else meaning
    return None, ""


def _read_list(items: Sequence[str], meaning: str) -> list[Groups | None]:
    sentences = [parts for item in items for parts in _counted(_split_sentences(item))]
    shapes = [_shape(parts) for parts in sentences]
    if meaning == "all" and any(re.search(r"^or\b|\bor$", shape) for shape in shapes):
        meaning = "any"
    if meaning == "all":
        return [
            _read_clauses(re.sub(r",? and$", "", shape), parts[1::2])
            for shape, parts in zip(shapes, sentences, strict=True)
        ]
    if meaning and all(re.fullmatch(r"(?:or )?§(?:,? or)?", shape) for shape in shapes):
        return [_groups([parts[1] for parts in sentences], meaning)]
    return [None]
