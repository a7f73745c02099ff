"""The one rule for every turn: none both reads strangers and acts freely on what is private.

A *public* turn reads strangers, and is shown nothing private. A *private* turn sees everything; once
outside text is *mixed* in with that, whatever could carry something out waits for the operator.

The rule is in what a turn's tools are handed, so it holds for any tool, and on either mind.
"""

import re
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, NoReturn, cast

from units.magenta.core.text import as_text
from units.magenta.errors import BadInput, MagentaError
from units.magenta.inbox.source import Notification, Participant
from units.magenta.mind import BLOCK_LIMIT, Block, Passage
from units.magenta.mind.prompt import STARTING_BLOCKS
from units.magenta.mind.writes import Author, changed_lines
from units.magenta.outbox.committer import PUBLIC
from units.magenta.outbox.draft import OPERATOR, STRANGERS, Draft
from units.magenta.turns.tool import Kind, Tool

if TYPE_CHECKING:
    from units.magenta.agent import Agent

ANSWERS = ("reply", "quote", "like")
STANDINGS = ("follow", "mute", "block")
# In the store. Neither is ever cleared: a summary or a slot can carry words on for good.
MET_STRANGERS, MIXED = "met_strangers", "mixed"
_PRIVATE = re.compile(r"\W*private\s*[:\]]", re.IGNORECASE)
_NOTES = ("user_", "x_user_")
_OPERATORS_OWN = ("user_sleep_state", "user_quiet_hours")


@dataclass(frozen=True)
class Need:
    """Something that needs the operator's yes: "it wants to `what`". `text` is what would become public."""

    what: str
    text: str = ""


Ask = Callable[[Need], bool]


class Waits(MagentaError):
    """Nobody is there to ask, so the call is to be held."""

    def __init__(self, need: Need) -> None:
        super().__init__(f"it waits for your operator to let it {need.what}")
        self.need = need


class Guard:
    """For one turn. `view` is the agent as its tools get it."""

    def __init__(
        self,
        agent: "Agent",
        kind: Kind,
        *,
        public: bool = False,
        notification: Notification | None = None,
        participants: Sequence[Participant] = (),
        ask: Ask | None = None,
    ) -> None:
        self._agent, self._kind, self._ask = agent, kind, ask
        self._notification, self._participants = notification, participants
        self._person = notification.author if notification else None
        self.by_stranger = kind in STRANGERS or notification is not None
        self.public = public or self.by_stranger
        name = f"{kind} @{notification.actor}" if notification else "chat" if kind == OPERATOR else kind
        self.author = Author(name, secrets.token_hex(6), self.public)
        self.mixed = False
        self._shown: set[str] = set()
        self.view = cast("Agent", self._public_view() if self.public else self._private_view())

    # What the turn has seen

    def begin(self, prompt: str) -> list[Block] | None:
        """Returns the only blocks that a public turn may see, and None for a private one."""
        agent = self._agent
        self._note_shown(prompt)
        if self.public:
            agent.store.put(MET_STRANGERS, True)
            notes = self._read_notes(self._person) if self._person else None
            blocks = [*self._public_blocks(), *([notes] if notes else [])]
            self._note_shown("\n".join(block.value for block in blocks))
            return blocks
        if agent.store.get(MIXED):
            self.mixed = True
        elif self._kind != OPERATOR:
            # Its prompt has errors, drafts and promises, any of which a stranger may have worded.
            self.recall()
        elif agent.store.get(MET_STRANGERS):
            for block in agent.mind.blocks.attached():
                self._see(block)
        return None

    def mix(self) -> None:
        self.mixed = True
        self._agent.store.put(MIXED, True)

    def recall(self) -> None:
        """The turn looks at something that an earlier, public turn may have written."""
        if self._agent.store.get(MET_STRANGERS):
            self.mix()

    def before_call(self, tool: Tool, arguments: Mapping[str, Any]) -> None:
        if tool.changes_config:
            self._permit(Need(f"use {tool.name} {as_text(arguments)}"))
        if tool.reads_strangers and not tool.private:
            for name, value in arguments.items():
                # A link in any argument, so that a tool which declares no address is covered too.
                links = re.findall(r"https?://\S+", " ".join(_strings(value)), re.IGNORECASE)
                for address in [str(value)] if name in tool.addresses and value is not None else links:
                    self._reach(address)
        if tool.reads_strangers and not self.public:
            self.mix()

    def after_call(self, tool: Tool, result: str) -> None:
        """Only what others wrote counts as shown: any other tool may just repeat the model's own words."""
        if tool.reads_strangers and not tool.private:
            self._note_shown(result)

    def _see(self, block: Block | None) -> Block | None:
        if block and self._agent.writes.outside_lines(block):
            self.mix()
        return block

    def _note_shown(self, text: str) -> None:
        runs = re.findall(r"""[^\s"<>\\]+""", text)
        links = re.findall(r"""\w+://[^\s"<>\\]+""", text)
        for found in (*runs, *links, *re.findall(r"[\w.:%-]+", text)):
            self._shown |= {_bare(found), _bare(found.lstrip("('").rstrip(".,;:!?)'"))}

    # What it may do

    def admit(self, draft: Draft) -> None:
        """Refuse a draft that the rule forbids, and mark one that it leaves to a person."""
        draft.origin, draft.turn, draft.public = self._kind, self.author.turn, self.public
        if self.by_stranger:
            if not self._notification:
                raise BadInput("this turn has no post to answer")
            admit_answer(draft, self._notification, self._participants)
        if self.public or self.mixed:
            draft.approved = draft.bypass_preflight = False
        if self.mixed:
            to = f" to {draft.target_uri}" if draft.target_uri else ""
            try:
                self._permit(Need(f"send a {draft.type}{to}", draft.content))
            except Waits:
                draft.holds = list(dict.fromkeys([*draft.holds, "saw_private"]))
            else:
                draft.approved = True

    def _permit(self, need: Need) -> None:
        if not self.mixed:
            return
        if not self._ask:
            raise Waits(need)
        if not self._ask(need):
            raise BadInput(f"not allowed: your operator said no when you wanted to {need.what}")

    def _reach(self, address: str) -> None:
        """An address can itself carry text out, and so can a handle, which is looked up as a host name."""
        if _bare(address) in self._shown:
            return
        if self.public:
            raise BadInput(
                "not allowed: in this turn you may use only a link or handle that you were shown, exactly as "
                "it was shown"
            )
        self._permit(Need(f"reach {address}"))

    def _permit_public_text(self, where: str, before: str, after: str) -> None:
        if self.mixed and (changes := changed_lines(_without_private(before), _without_private(after))):
            self._permit(Need(f"write to {where}, which strangers' turns see", "\n".join(changes)))

    # The private view: everything, watched

    def _private_view(self) -> "_View":
        agent = self._agent

        def part(real: Callable[[], object], harmless: str, **replaced: object) -> _View:
            return _View(real, harmless, lambda _: self.recall(), **replaced)

        def asking(real: Callable[[], Any], method: str) -> Callable[..., Any]:
            def call(*arguments: Any, **named: Any) -> Any:
                self._permit(Need(f"call {method}", repr([*arguments, *named.values()])))
                return getattr(real(), method)(*arguments, **named)

            return call

        def add_draft(draft: Draft, status: str = "draft") -> Draft:
            if status != "draft":
                self.admit(draft)
            return agent.outbox.add(draft, cast(Any, status))

        blocks = part(
            lambda: agent.mind.blocks,
            "attached get",
            attach=lambda label: self._see(agent.mind.blocks.attach(label)),
            create=self._create_block,
            set=self._set_block,
            detach=self._detach_block,
        )
        passages = part(lambda: agent.mind.passages, "", add=self._add_passage, delete=self._delete_passage)
        sends = {
            name: asking(lambda: agent.outbox, name) for name in ("submit", "queue", "commit", "approve")
        }
        return part(
            lambda: agent,
            "config clock masker halt budget limbic",
            mind=part(
                lambda: agent.mind,
                "context compact system_prompt side_conversation attached_tools",
                blocks=blocks,
                passages=passages,
            ),
            notes=part(
                lambda: agent.notes,
                "",
                read=lambda person: self._see(agent.notes.read(person)),
                pin=lambda person: self._see(agent.notes.pin(person)),
                write=self._write_notes,
            ),
            outbox=part(lambda: agent.outbox, "preflight", add=add_draft, **sends),
            bluesky=part(
                lambda: agent.bluesky,
                "did handle",
                identify=self._identify,
                procedure=asking(lambda: agent.bluesky, "procedure"),
            ),
        )

    # The public view: only what is named

    def _public_view(self) -> "_View":
        agent = self._agent

        def part(real: Callable[[], object], allowed: str, **replaced: object) -> _View:
            return _View(real, allowed, lambda name: self._refuse(f"`{name}`"), **replaced)

        def get(label: str) -> Block | None:
            return next((block for block in self._public_blocks() if block.label == label), None)

        def attach(label: str) -> Block | None:
            agent.mind.blocks.attach(self._writable(label))
            return get(label)

        blocks: dict[str, object] = {"attached": self._public_blocks, "get": get}
        passages: dict[str, object] = {"search": self._search_public}
        if not self.by_stranger:
            blocks |= {"attach": attach, "create": self._create_block, "set": self._set_block}
            passages |= {"add": self._add_passage}
        return part(
            lambda: agent,
            "config clock masker",
            mind=part(object, "", blocks=part(object, "", **blocks), passages=part(object, "", **passages)),
            notes=part(object, "", read=self._read_notes, write=self._write_notes),
            inbox=part(lambda: agent.inbox, "processed"),
            bluesky=part(
                lambda: agent.bluesky, "did handle query resolve post_uri record", identify=self._identify
            ),
        )

    def _public_blocks(self) -> list[Block]:
        labels = self._agent.config.flow.public_blocks
        return [_public(block) for block in self._agent.mind.blocks.attached() if block.label in labels]

    def _search_public(self, query: str, limit: int = 5, tags: Sequence[str] = ()) -> list[Passage]:
        return [
            replace(passage, text=_without_private(passage.text))
            for passage in self._agent.mind.passages.search(query, limit, [PUBLIC])
            if "private" not in passage.tags and (not tags or {*tags} & {*passage.tags})
        ]

    def _read_notes(self, person: Participant) -> Block | None:
        if not self._person or (person.platform, person.id) != (self._person.platform, self._person.id):
            self._refuse("your notes on anyone else")
        block = self._agent.notes.read(person)
        return block and _public(block)

    def _writable(self, label: str) -> str:
        if label != "zeitgeist" or label not in self._agent.config.flow.public_blocks:
            self._refuse(f"writing to {label}")
        return label

    def _added_to(self, old: Block | None, text: str) -> str:
        """`text`, with the lines that a public turn can't take out: the operator's, and the hidden ones."""
        if not old:
            return text
        wanted, had = text.splitlines(), old.value.splitlines()
        removable = self._agent.writes.outside_lines(old) | {value for value, _ in STARTING_BLOCKS.values()}
        kept = [line for line in had if line in wanted or line not in removable or is_private(line)]
        return "\n".join([*kept, *(line for line in wanted if line not in had)])

    def _refuse(self, what: str) -> NoReturn:
        may = (
            "may only answer this post, and change your notes on its author"
            if self.by_stranger
            else "reads strangers, so it has only your public memory"
        )
        raise BadInput(f"not allowed: {what}. This turn {may}")

    # Writes, in either view

    def _is_public_block(self, label: str) -> bool:
        notes = label.startswith(_NOTES) and label not in _OPERATORS_OWN
        return notes or label in self._agent.config.flow.public_blocks

    def _create_block(self, label: str, value: str, limit: int = BLOCK_LIMIT, description: str = "") -> Block:
        if self.public:
            self._writable(label)
        if self._is_public_block(label):
            self._permit_public_text(label, "", f"{description}\n{value}".strip())
        return self._agent.mind.blocks.create(label, value, limit, description)

    def _set_block(self, label: str, value: str) -> Block:
        blocks = self._agent.mind.blocks
        if self.public:
            value = self._added_to(blocks.get(self._writable(label)), value)
        if self._is_public_block(label) and (old := blocks.get(label)):
            self._permit_public_text(label, old.value, value)
        block = blocks.set(label, value)
        return _public(block) if self.public else block

    def _detach_block(self, label: str) -> None:
        block = self._agent.mind.blocks.get(label)
        # Notes that leave the context are still in use.
        gone = block.value if block and not label.startswith(_NOTES) else None
        with self._agent.writes.recording(label, gone, None):
            self._agent.mind.blocks.detach(label)

    def _write_notes(self, person: Participant, text: str) -> Block:
        notes = self._agent.notes
        if self.public:
            self._read_notes(person)
        old = notes.read(person)
        if self.public:
            text = self._added_to(old, text)
        # A new block's first line only names the person.
        before = old.value if old else text.partition("\n")[0] if text.startswith("# ") else ""
        self._permit_public_text(f"your notes on {person.handle or person.id}", before, text)
        block = notes.write(person, text)
        return _public(block) if self.public else block

    def _add_passage(
        self, text: str, tags: Sequence[str] = (), created_at: datetime | None = None
    ) -> Passage:
        if self.public:
            tags = [*tags, PUBLIC]
        if PUBLIC in tags and "private" not in tags:
            self._permit_public_text("a public passage", "", f"{text}\ntags: {', '.join(tags)}")
        return self._agent.mind.passages.add(text, tags, created_at)

    def _delete_passage(self, passage_id: str) -> None:
        self._permit(Need(f"delete {passage_id} for good"))
        self._agent.mind.passages.delete(passage_id)

    def _identify(self, actor: str) -> Participant:
        self._reach(actor)
        return self._agent.bluesky.identify(actor)


class _View:
    """An object's `plain` attributes, with some `replaced`. `otherwise` hears of any other, and may raise."""

    def __init__(
        self, real: Callable[[], object], plain: str, otherwise: Callable[[str], None], /, **replaced: object
    ) -> None:
        self._real, self._plain, self._otherwise = real, plain.split(), otherwise
        vars(self).update(replaced)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name not in self._plain:
            self._otherwise(name)
        return getattr(self._real(), name)


def is_private(line: str) -> bool:
    return _PRIVATE.match(line) is not None


def may_do(action: str, notification: Notification) -> bool:
    """The agent never starts on someone who didn't address it, and only a post can be liked."""
    if action in ANSWERS:
        return notification.addressed or (action, notification.reason) == ("like", "quote")
    return action in STANDINGS


def admit_answer(draft: Draft, notification: Notification, others: Sequence[Participant]) -> None:
    """A stranger's turn may answer that post, and change its standing with that author."""
    target = notification.actor_id if draft.type in STANDINGS else notification.id
    is_theirs = (draft.platform, draft.target_uri) == (notification.platform, target)
    if not (is_theirs and may_do(draft.type, notification)):
        raise BadInput(f"not allowed: a {draft.type} there. This turn may only answer this post")
    if draft.named - {person.handle.lower() for person in (notification.author, *others)}:
        draft.holds.append("names_third_person")


def _public(block: Block) -> Block:
    return replace(block, value=_without_private(block.value))


def _without_private(text: str) -> str:
    return "\n".join(line for line in text.splitlines() if not is_private(line))


def _bare(address: str) -> str:
    """Without what may differ between two ways to write one address. Only a host's case may."""
    host, _, path = re.sub(r"^(https?://|@)", "", address.strip()).partition("/")
    return f"{host.lower()}/{path}".rstrip("/")


def _strings(value: object) -> list[str]:
    if isinstance(value, dict | list):
        return [
            text for item in (value.values() if isinstance(value, dict) else value) for text in _strings(item)
        ]
    return [value] if isinstance(value, str) else []
