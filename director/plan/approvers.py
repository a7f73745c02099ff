"""Reading who may approve a plan's gates: ``> **Approvers** `approvers` (approvals: 2)``."""

import re
from urllib.parse import unquote

from director.plan.diagnostics import Diagnostic
from director.plan.headings import read_count
from director.plan.markdown import Paragraph
from director.plan.model import Approvers
from director.plan.sections import Kind, Section
from director.plan.source import Source

# It runs to the end of its line, or to the next clause.
APPROVERS_CLAUSE = r"(?i)(?:\*\*|__)approvers?[.:]?(?:\*\*|__):?\s*((?:`[^`\n]*`|(?!\*\*|__)[^\n])*)"
_FILE = r"`([^`]+)`|\[[^\[\]]*\]\(<?([^()\s<>]+)>?\)"
_COUNT = r"(?i)\(approvals\s*[:=]\s*([^()]*)\)"


def read_approvers(source: Source, sections: list[Section], problems: list[Diagnostic]) -> Approvers | None:
    """A clause that can't be read is an error, since the gates would otherwise be open to anyone."""
    found = None
    paragraphs = ((it, node) for it in sections for node in it.nodes if isinstance(node, Paragraph))
    for section, node in paragraphs:
        for clause in re.finditer(APPROVERS_CLAUSE, node.text) if "pprover" in node.text.lower() else ():
            text, is_opening = clause[1], section.kind is Kind.OPENING
            file, count = re.match(_FILE, text), re.search(_COUNT, text.replace("`", ""))
            if not (node.quoted and is_opening) and not (file and (node.quoted or is_opening)):
                continue
            rest = re.sub(_COUNT, "", text[file.end() :].replace("`", "")) if file else ""
            fix = "Under the title, name one allowed-signers file: > **Approvers** `approvers` (approvals: 2)"
            if not is_opening:
                message = "Approvers counts only under the plan's title"
            elif found:
                message = "the plan names its Approvers twice"
            elif not file or rest.strip(" .") or (count and not read_count(count[1])):
                message = "this Approvers line can't be read, so it would guard nothing"
            else:
                found = Approvers(
                    file[1] or unquote(file[2]), node.line, read_count(count[1]) if count else 1
                )
                continue
            problems.append(source.error(node.line, message, fix))
    return found
