"""Reading a question as it was typed: the words to look for, the people it names and the dates it gives."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import date
from sqlite3 import Connection

from units.memory.names import key_of, name_pattern
from units.memory.store.words import UNSPACED, camel_case_words

MAX_TERMS = 48
# Beside other words these say nothing, and they are the slowest to score.
STOP_WORDS = frozenset(
    """a about after again all also am an and any are as at be because been before being both but by can could
    did do does doing during each for from had has have having he her here hers him his how i if in into is it
    its just me might more most much many my no nor not of on once only or other our out over own same shall
    she should so some such than that the their them then there these they this those through to too under
    until up us very was we were what when where which while who whom whose why will with would you
    your""".split()  # noqa: SIM905
)
CLITIC = re.compile(r"\b\w+n['\u2019]t\b|(?<=\w)['\u2019](?:s|re|ve|ll|d|m)\b", re.IGNORECASE)
RUN = re.compile(f"[{UNSPACED}]+")
CJK_PUNCTUATION = re.compile("[\u3000-\u3004\u3008-\u3020\u30fb]")
HAN = re.compile("[\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]")
# Japanese writes its grammar in hiragana, and Chinese with a few characters.
GRAMMAR = re.compile("[\u3040-\u309f的了吗嗎呢吧是在我你他她它们們这這那哪什么麼怎和把被个個何]+")
MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
# These name a role, or are too often just words, to be taken for a sender.
ROLES = frozenset({"user", "assistant"})


@dataclass(frozen=True)
class Query:
    terms: list[str]
    """Words and phrases, any of which may match."""
    senders: list[str]
    in_first_person: str
    """With "I" for those names, as their owners would. To the model, a name is closest to a greeting."""
    is_sentence: bool
    months: frozenset[int]
    years: frozenset[int]

    def mentions_date(self, day: date) -> bool:
        is_in_month = day.month in self.months if self.months else bool(self.years)
        return is_in_month and (not self.years or day.year in self.years)


def read_query(db: Connection, typed: str) -> Query:
    text = CLITIC.sub("", unicodedata.normalize("NFKC", typed))
    unnamed, in_first_person, senders = text, typed, []
    people = "SELECT key FROM participants WHERE instr(?, key) AND type NOT IN ('tool', 'system')"
    for (key,) in db.execute(f"{people} ORDER BY length(key) DESC, key", (key_of(text),)):
        if key not in ROLES and key not in STOP_WORDS:
            unnamed, count = re.subn(name_pattern(key), " ", unnamed, flags=re.IGNORECASE)
            if count:
                senders.append(key)
                for ending, word in (("['\u2019]s\\b", "my"), ("", "I")):
                    in_first_person = re.sub(f"(?i){name_pattern(key)}{ending}", word, in_first_person)
    terms = _terms(unnamed, STOP_WORDS) or ([] if senders else _terms(text) or _terms(typed) or [typed])
    # `May` is a month only with its capital, and not as a question's first word.
    words = re.findall(r"\w+", re.sub(r"\bmay\b(?! ?\d)|^May\b(?! ?\d)", "", text).lower())
    months = {MONTHS.index(word) + 1 for word in words if word in MONTHS}
    months.update(map(int, re.findall(r"\b\d{4}-(0[1-9]|1[0-2])\b", text)))
    years = frozenset(int(word) for word in words if re.fullmatch(r"(19|20)\d\d", word))
    return Query(terms, senders, in_first_person, len(typed.split()) > 2, frozenset(months), years)


def _terms(text: str, stop_words: frozenset[str] = frozenset()) -> list[str]:
    text = CJK_PUNCTUATION.sub(" ", text)
    terms = []
    for piece in RUN.sub(" ", text).lower().split():
        words = re.findall(r"(?:[^\W_]|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff])+", piece)
        terms += [word for word in words if word not in stop_words]
        # `main.py` is found by either word, and best by both together.
        if len(words) > 1:
            terms.append(" ".join(words))
    # `refreshQuote` finds `refresh_quote` too.
    terms += [words.lower() for words in camel_case_words(text)]
    for run in RUN.findall(text):
        terms += _unspaced_terms(run, drop_grammar=bool(stop_words))
    return list(dict.fromkeys(terms))


def _unspaced_terms(run: str, drop_grammar: bool) -> list[str]:
    """With no spaces to show where words end, each pair of characters is taken for one."""
    terms = [run[start : start + 2] for start in range(max(len(run) - 1, 1))]
    # In more than a word, a character alone can be one too.
    if len(run) > 3 or GRAMMAR.search(run):
        terms += HAN.findall(run)
    return [term for term in terms if not (drop_grammar and GRAMMAR.fullmatch(term))]
