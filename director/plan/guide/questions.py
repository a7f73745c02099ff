"""A guide's placeholders as variables, so that an answer is data and never shell syntax."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from director.plan.flow import FROM_BASH
from director.plan.grammar import ancestors, text_of
from director.plan.guide.model import Question
from director.plan.placeholders import (
    ANGLED,
    ASKS_READER,
    Placeholder,
    Quoting,
    find_placeholders,
    is_markup,
    is_only_printed,
)
from director.plan.template import escape_braced

# Every account has these, or a program sets them, so they are never asked for, nor overwritten by an answer.
FROM_ENVIRONMENT = re.compile(
    r"HOME|PATH|USER(?:NAME)?|LOGNAME|SHELL|TERM|LANG|LC_\w+|TMPDIR|EDITOR|VISUAL|PAGER|DISPLAY|XDG_\w+"
    r"|ENV|TZ"
    r"|(?:DY)?LD_\w+|CDPATH|MANPATH|PYTHONPATH|VIRTUAL_ENV|KUBECONFIG|PS[1-4]|PROMPT_COMMAND|DIRECTOR_\w+"
)

_BRACED = rb"(?<![$\\{])\{\{ *(?!(?:end|else|range|json|println)\b)(?:\$labels\.)?[A-Za-z_][\w.-]* *\}\}"
_EITHER = re.compile(ANGLED.pattern + b"|" + _BRACED)
_REFERENCE = {Quoting.NONE: '"${%s}"', Quoting.SINGLE: "'\"${%s}\"'"}


def variable_name(text: str) -> str:
    name = re.sub(r"[^A-Za-z0-9]+", "_", text.replace("$labels.", "")).strip("_").upper()
    return name if name[:1].isalpha() else f"VALUE_{name}"


def placeholders_in(code: str) -> list[Placeholder]:
    if "<" not in code and "{{" not in code:
        return []
    return [found for found in find_placeholders(code, _EITHER) if _is_question(found, code)]


def placeholders_in_file(text: str) -> list[Placeholder]:
    """Those that the same text would have in a here-document, less the likes of `List<String>`."""
    opener, data = "cat <<'DIRECTOR_FILE'\n", text.encode()
    found = placeholders_in(f"{opener}{text}\nDIRECTOR_FILE\n")
    moved = (it._replace(start=it.start - len(opener), end=it.end - len(opener)) for it in found)
    return [it for it in moved if ASKS_READER.match(it.text) or not data[: it.start][-1:].isalnum()]


def as_template(text: str, found: Sequence[Placeholder], names: Sequence[str]) -> str:
    """Each placeholder becomes `${NAME}`, and the file's own `${NAME}` stays as it is once written."""
    data, pieces, position = text.encode(), [], 0
    for each, name in zip(found, names, strict=True):
        pieces += [escape_braced(data[position : each.start].decode()), f"${{{name}}}"]
        position = each.end
    return "".join([*pieces, escape_braced(data[position:].decode())])


def blanked(code: str) -> str:
    """With each placeholder a plain word of its own length, so that it parses and offsets hold."""
    data = bytearray(code.encode())
    for found in placeholders_in(code):
        data[found.start : found.end] = b"%" * (found.end - found.start)
    return data.decode()


class Namer:
    """Gives each placeholder its variable. The same words get the same one, so that they are asked once."""

    def __init__(self, every: Iterable[Placeholder], taken: Iterable[str]) -> None:
        """`taken` are the variables that the guide itself sets."""
        self.questions: dict[str, Question] = {}
        self._targets: dict[str, set[str]] = defaultdict(set)
        for found in every:
            if found.is_whole_value:
                self._targets[variable_name(found.text)].add(found.variable)
        self._taken = set(taken)

    def name(self, found: Placeholder, line: int) -> str:
        plain = variable_name(found.text)
        name, targets = plain, self._targets[plain]
        # `A=<value>` and `B=<value>` are two questions, and a whole sentence makes a poor name.
        if found.is_whole_value and (len(targets) > 1 or plain.count("_") > 3):
            name = found.variable.upper()
        own = found.is_whole_value and name == found.variable
        if _is_reserved(name) or (name in self._taken and name not in targets and not own):
            name += "_VALUE"
        aliases = {plain, re.sub(r"^(?:YOUR|MY)_", "", plain)}
        if found.is_whole_value:
            aliases.add(found.variable.upper())
        first = self.questions.get(name, Question(name, found.text, line))
        self.questions[name] = Question(name, first.written, first.line, first.aliases | aliases - {""})
        return name


def with_variables(code: str, found: Sequence[Placeholder], names: Sequence[str]) -> str:
    data = code.encode()
    edits = [
        (each.start, each.end, (_REFERENCE.get(each.quoting, "${%s}") % name).encode())
        for each, name in zip(found, names, strict=True)
    ]
    # Nothing expands in a quoted here-document, so it loses its quotes and the rest of it is escaped.
    bodies = {
        node
        for each in found
        if each.quoting is Quoting.LITERAL_HEREDOC
        for node in (each.node, *ancestors(each.node))
        if node.type == "heredoc_body"
    }
    for body in bodies:
        word = next(part for part in (body.parent or body).children if part.type == "heredoc_start")
        edits.append((word.start_byte, word.end_byte, re.sub(r"['\"\\]", "", text_of(word)).encode()))
        for special in re.compile(rb"[\\$`]").finditer(data, body.start_byte, body.end_byte):
            if not any(each.start <= special.start() < each.end for each in found):
                edits.append((special.start(), special.start(), b"\\"))
    pieces, position = [], 0
    for start, end, text in sorted(edits):
        pieces += [data[position:start], text]
        position = end
    return b"".join([*pieces, data[position:]]).decode()


def _is_reserved(name: str) -> bool:
    return bool(FROM_ENVIRONMENT.fullmatch(name) or FROM_BASH.fullmatch(name))


def _is_question(found: Placeholder, code: str) -> bool:
    if found.quoting is Quoting.NONE:
        return True
    before = code.encode()[max(found.start - 40, 0) : found.start].decode(errors="replace")
    if found.is_searched_for and re.search(r"(?<![\w/])s([/|#@,])(?:(?!\1).)*$", before):
        return False
    if found.text.startswith("{{"):
        # Among other template syntax, or in a file that is written as it stands, it belongs to that language.
        return found.quoting is not Quoting.LITERAL_HEREDOC and not re.search(r"\{\{[- ]*\.|\{%", code)
    if ASKS_READER.match(found.text) or found.is_whole_value:
        return not re.fullmatch(r"<(?:html|none|nil)>", found.text)
    in_markup = found.quoting in (Quoting.HEREDOC, Quoting.LITERAL_HEREDOC) and re.search(
        r"</\w|#include", code
    )
    is_usage = is_only_printed(found) and "usage" in before.lower()
    return not (is_markup(found, code) or (in_markup and not found.text.isupper()) or is_usage)
