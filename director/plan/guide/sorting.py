"""What each of a guide's fences is: commands for here or for elsewhere, a sample, or a file's text."""

import re
import textwrap
from collections.abc import Iterator

from director.plan.fences import Word, words_of
from director.plan.guide import cues
from director.plan.guide.commands import client_destroyer, destroyer, open_connection, terminal_need
from director.plan.guide.guesses import file_named, promised_output
from director.plan.guide.model import Entry, Kind
from director.plan.guide.outline import Listing
from director.plan.guide.questions import blanked
from director.plan.markdown import Heading, Hidden, Node, Paragraph, Summary
from director.plan.model import Block, Role, Write
from director.plan.prompts import after_prompts, without_stray_spaces
from director.plan.script import Script
from director.plan.source import Source

_STAYS_THERE = r"(?i)\b(?:commands|steps|rest)\b.{0,60}\b(?:run|executed?) (?:on|from|in)\b"
_FOR_A_CLIENT = "it has lines behind another program's prompt"


class Sorter:
    """Goes through a guide in order, since what a fence is depends on what came before it."""

    def __init__(self, source: Source, cleanup: frozenset[int], *, files: bool) -> None:
        self._source, self._cleanup, self._files = source, cleanup, files
        self._heading = Heading(0, 1, "")
        self._above: list[Heading] = []
        self._lead = ""
        # The paragraphs under this heading so far.
        self._prose: list[str] = []
        self._is_result = False
        self._last_run: Entry | None = None
        self._cleanup_began = False
        # The `ssh HOST` that a block left open, and whether later blocks are taken to be for its session.
        self._opener, self._in_session, self._stays = "", False, False

    def sort(self, nodes: list[Node | Listing]) -> Iterator[tuple[Entry, str]]:
        """Each entry, with the shell code that would run here."""
        for index, node in enumerate(nodes):
            if isinstance(node, Heading):
                self._heading, self._lead, self._prose = node, node.text, []
                self._above = [outer for outer in self._above if outer.level < node.level] + [node]
                self._in_session = self._in_session and self._stays
            elif isinstance(node, Paragraph | Summary):
                self._lead, self._is_result = node.text, False
                self._prose.append(node.text)
            elif isinstance(node, Hidden):
                self._is_result |= "expected_similarity" in self._source.lines[node.line - 1]
            elif isinstance(node, Listing):
                if self._is_result and self._last_run:
                    self._last_run.result = node
                if (path := self._file_of(node)) and (self._files or node.is_shell):
                    yield self._file_entry(node, path), ""
                elif node.is_shell:
                    entry, code = self._entry(node)
                    if entry.kind is Kind.RUN:
                        entry.prints = _promised(nodes[index + 1 : index + 3])
                    yield entry, code
                self._lead, self._is_result = "", False

    def _file_of(self, listing: Listing) -> str:
        is_prompted = cues.prompt_of(listing, session=False) and listing.is_shell
        if listing.fault or listing.is_example or is_prompted or self._heading.line in self._cleanup:
            return ""
        path = file_named(self._lead, listing.code)
        # "Create `app.conf`:" may stand over the command that makes it.
        is_script = path.endswith(("sh", "rc", "env")) or listing.code.startswith("#!")
        return path if is_script or not listing.is_shell or re.search(r"(?i)content", self._lead) else ""

    def _file_entry(self, listing: Listing, path: str) -> Entry:
        entry = Entry(listing, self._heading, Kind.IGNORED, listing.code.strip("\n"), writes=path)
        entry.reason = f"it is the text of `{path}`"
        # After `ssh HOST`, the file may belong on that host.
        if self._files and not self._opener:
            entry.kind, entry.reason, entry.caution = Kind.RUN, "", self._caution(destroys=False)
            write = Write(path, None, False)
            entry.block = Block(listing.line, listing.code, Role.ACTION, Script(), write=write)
        return entry

    def _entry(self, listing: Listing) -> tuple[Entry, str]:
        session = "session" in listing.language or listing.language in ("console", "terminal")
        prompt = cues.prompt_of(listing, session=session)
        code = command = text = textwrap.dedent(without_stray_spaces(listing.code))
        if prompt:
            code, command = after_prompts(code, prompt), after_prompts(code, prompt, keep_lines=False)
            # What a command prints may look like a prompt, so this counts only if it opens a session.
            need = terminal_need(blanked(code))
            typed = cues.typed_lines(cues.client_lines(text)[1]) if need and need.opener else ""
        else:
            code, typed = cues.client_lines(code)
            code = command = cues.without_table(code) if cues.starts_like_command(code) else code
        command = f"{command.rstrip()}\n{typed}" if typed else command
        in_cleanup = self._heading.line in self._cleanup
        kind, reason = self._kind(listing, command, prompted=bool(prompt))
        entry = Entry(listing, self._heading, kind, command.strip("\n"), reason, in_cleanup)
        if kind is Kind.OUTPUT or listing.fault or listing.is_example:
            return entry, ""
        entry.folder = cues.attribute(listing, "cwd")
        entry.destroys = destroyer(blanked(code)) or client_destroyer(typed)
        entry.caution = self._caution(destroys=bool(entry.destroys))
        if cues.is_doubtful(prompt, session=session):
            entry.caution = "Its `#` is read as root's prompt, but may open a comment."
        self._cleanup_began = in_cleanup
        if kind is Kind.RUN:
            code, self._last_run = self._here(entry, code, typed), entry
            entry.destroys = entry.destroys or client_destroyer(entry.elsewhere)
        if in_cleanup and entry.kind in (Kind.RUN, Kind.INTERACTIVE):
            entry.kind = Kind.CLEANUP
        return entry, code if kind is not Kind.UNREADABLE else ""

    def _caution(self, *, destroys: bool) -> str:
        headings = [outer for outer in self._above if outer.level > 1]
        if self._heading.line in self._cleanup:
            # Whoever walks the clean-up has chosen it, and met its "If you no longer need this".
            within = [outer.text for outer in headings if outer.line in self._cleanup][1:]
            return cues.caution_for(within, self._prose[-1:], conditions=self._cleanup_began)
        # "If it is corrupt, stop it" also governs the "Then delete it" that follows.
        prose = self._prose if destroys else [self._lead]
        return cues.caution_for([outer.text for outer in headings], prose)

    def _kind(self, listing: Listing, code: str, *, prompted: bool) -> tuple[Kind, str]:
        for name in ("ignore", "excludeFromRunAll"):
            if cues.attribute(listing, name).lower() == "true":
                return Kind.IGNORED, f"it is marked `{name}`"
        if Word("norun", None) in words_of(listing.info):
            return Kind.IGNORED, "it is marked `norun`"
        if listing.is_example:
            return Kind.IGNORED, "it is an example inside another fence"
        if self._is_result:
            return Kind.OUTPUT, "it is the expected result"
        if listing.fault:
            return Kind.UNREADABLE, listing.fault
        if not re.search(r"(?m)^\s*[^\s#]", code):
            return Kind.IGNORED, "it has no command"
        if not prompted and cues.is_sample(code, self._lead):
            return Kind.OUTPUT, "it is sample output"
        if not prompted and cues.has_stray_prompt(code):
            return Kind.UNREADABLE, "only some of its commands have a prompt"
        return Kind.RUN, ""

    def _here(self, entry: Entry, code: str, typed: str) -> str:
        """Mark a block that needs the terminal, and take out of it what is meant for another program."""
        leaves = re.search(r"(?m)^\s*(?:exit|logout)\s*$", code) or re.search(r"(?:exit|quit|\\q)\W*$", typed)
        if self._in_session:
            entry.kind, entry.elsewhere = Kind.INTERACTIVE, entry.command
            entry.reason = f"it is for the session that `{self._opener}` opens"
            self._in_session, self._opener = not leaves, "" if leaves else self._opener
            return ""
        if self._opener:
            entry.caution = f"It may be meant for the session of `{self._opener}`, but would run here."
            entry.after_opener, self._opener = self._opener, "" if leaves else self._opener
        if need := terminal_need(blanked(code)):
            entry.kind, entry.reason = Kind.INTERACTIVE, need.reason
        elif typed:
            entry.kind, entry.reason = Kind.INTERACTIVE, _FOR_A_CLIENT
        elif cues.attribute(entry.listing, "background") == "true":
            entry.kind, entry.reason = Kind.INTERACTIVE, "it is marked `background`, so it never ends"
        if not need or not need.opener:
            entry.elsewhere = typed
            return code
        here, rest = code.encode()[: need.rest].decode(), code.encode()[need.rest :].decode()
        rest = re.sub(r"^[ \t]*(?:#.*|&&|;)?", "", rest)
        entry.elsewhere = re.sub(r"\n{2,}", "\n", f"{rest}\n{typed}").strip()
        if not entry.elsewhere:
            self._opener, self._in_session = here.strip().rpartition("\n")[2], True
            self._stays = bool(re.search(_STAYS_THERE, self._lead))
        elif opener := open_connection(blanked(code)):
            self._opener = re.sub("%{3,}", "…", opener)
        return here + "\n"


def _promised(following: list[Node | Listing]) -> str:
    if not following or not isinstance(following[0], Paragraph):
        return ""
    fence = following[-1]
    # A shell fence after "You should see:" may be the command that shows it.
    is_sample = isinstance(fence, Listing) and not cues.starts_like_command(fence.code)
    return promised_output(following[0].text, fence.code if isinstance(fence, Listing) and is_sample else "")
