"""Core and archival memory in Letta."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain

from letta_client import Letta, omit
from letta_client.types import BlockResponse
from letta_client.types import Passage as LettaPassage
from letta_client.types.agents import Block as AttachedBlock

from units.magenta.mind.checks import (
    checked_label,
    checked_passage,
    checked_value,
    label_in_use,
    no_block,
    no_passage,
    search_words,
    storable,
)
from units.magenta.mind.interface import BLOCK_LIMIT, Block, Passage, Refused
from units.magenta.mind.letta.connection import read_agent, translated
from units.magenta.mind.prompt import STARTING_BLOCKS

BLOCK_PAGE = 100
MADE_HERE = "made-by-magenta"
Raw = BlockResponse | AttachedBlock

PASSAGE_PAGE = 200
MAX_WORDS = 6


class LettaBlocks:
    """A detached block belongs to no agent in Letta, so it carries a tag by which its agent finds it."""

    def __init__(self, client: Letta, agent_id: str) -> None:
        self._client = client
        self._agent_id = agent_id
        self._tag = f"magenta:{agent_id}"

    def attached(self) -> list[Block]:
        return _by_label(self._attached().values())

    def detached(self) -> list[Block]:
        attached = self._attached()
        return _by_label(block for block in self._tagged() if block.label not in attached)

    def get(self, label: str) -> Block | None:
        block = self._attached().get(label)
        return _block(block) if block else None

    @translated()
    def create(self, label: str, value: str, limit: int = BLOCK_LIMIT, description: str = "") -> Block:
        value = checked_value(checked_label(label), value, limit)
        if label in self._attached():
            raise label_in_use(label)
        blocks, about = self._client.blocks, storable(description)
        if old := self._tagged(label):
            block = blocks.update(old[0].id, value=value, limit=limit, description=about)
        else:
            block = blocks.create(
                label=label, value=value, limit=limit, description=about, tags=[self._tag, MADE_HERE]
            )
        return self._attach(block)

    @translated()
    def set(self, label: str, value: str) -> Block:
        block = self._attached().get(label)
        if not block:
            raise no_block(label)
        if block.read_only:
            raise Refused(f"Block {label} is read-only. Its owner can change that in Letta.")
        value = checked_value(label, value, _block(block).limit)
        return _block(self._client.blocks.update(_block(block).id, value=value))

    @translated()
    def detach(self, label: str) -> None:
        if block := self.get(label):
            tags = self._client.blocks.retrieve(block.id).tags or []
            if self._tag not in tags:
                self._client.blocks.update(block.id, tags=[*tags, self._tag])
            self._client.agents.blocks.detach(block.id, agent_id=self._agent_id)
            self._show()

    @translated()
    def attach(self, label: str) -> Block | None:
        if block := self.get(label):
            return block
        kept = self._tagged(storable(label)) if label else []
        return self._attach(kept[0]) if kept else None

    @translated()
    def made_here(self) -> list[str]:
        """The ids of the blocks that Magenta made for this agent, and that no other agent uses."""
        ours = {block.id for block in self._tagged() if MADE_HERE in (block.tags or ())}
        ours |= {block.id for block in self.attached() + self.detached() if block.label in STARTING_BLOCKS}
        return [block_id for block_id in ours if not self._shared(block_id)]

    def _shared(self, block_id: str) -> bool:
        users = self._client.blocks.agents.list(block_id, limit=2).items
        return any(agent.id != self._agent_id for agent in users)

    def _attached(self) -> dict[str, AttachedBlock]:
        agent = read_agent(self._client, self._agent_id, "agent.blocks")
        return {block.label: block for block in agent.blocks if block.label}

    @translated()
    def _tagged(self, label: str | None = None) -> list[BlockResponse]:
        return list(self._client.blocks.list(tags=[self._tag], label=label, order="asc", limit=BLOCK_PAGE))

    def _attach(self, block: BlockResponse) -> Block:
        self._client.agents.blocks.attach(block.id, agent_id=self._agent_id)
        self._show()
        return _block(block)

    def _show(self) -> None:
        """Letta rebuilds the prompt when a block's value changes, but not when one comes or goes."""
        self._client.agents.recompile(self._agent_id)


def _block(block: Raw) -> Block:
    limit = block.limit or max(BLOCK_LIMIT, len(block.value))
    return Block(block.id or "", block.label or "", block.value, limit, block.description or "")


def _by_label(blocks: Iterable[Raw]) -> list[Block]:
    return sorted(map(_block, blocks), key=lambda block: block.label)


class LettaPassages:
    def __init__(self, client: Letta, agent_id: str) -> None:
        self._passages = client.agents.passages
        self._agent_id = agent_id

    @translated()
    def add(self, text: str, tags: Sequence[str] = (), created_at: datetime | None = None) -> Passage:
        made = self._passages.create(
            self._agent_id,
            text=checked_passage(text),
            tags=sorted({storable(tag) for tag in tags}),
            created_at=created_at or omit,
        )
        return _passage(made[0])

    @translated()
    def recent(self, limit: int | None = 20) -> list[Passage]:
        if limit is None or limit > PASSAGE_PAGE:
            return list(self._oldest_first())[::-1][:limit]
        if limit < 1:
            return []
        return [_passage(each) for each in self._passages.list(self._agent_id, ascending=False, limit=limit)]

    @translated()
    def search(self, query: str, limit: int = 5, tags: Sequence[str] = ()) -> list[Passage]:
        query = storable(query).strip()
        if not query or limit < 1:
            return []
        # Letta applies the limit first and the tags afterwards.
        found = self._search(query, PASSAGE_PAGE if tags else limit, tags)
        if not found:
            # With no embedding model Letta looks only for the whole phrase.
            words = sorted(set(search_words(query)) - {query.lower()}, key=lambda word: (-len(word), word))
            hits = Counter(
                hit for word in words[:MAX_WORDS] for hit in self._search(word, PASSAGE_PAGE, tags)
            )
            found = [passage for passage, _ in hits.most_common()]
        return found[:limit]

    @translated()
    def delete(self, passage_id: str) -> None:
        # Letta would delete any agent's passage that has this id.
        if not any(passage.id == passage_id for passage in chain(self.recent(), self._oldest_first())):
            raise no_passage(passage_id)
        self._passages.delete(passage_id, agent_id=self._agent_id)

    def _search(self, query: str, limit: int, tags: Sequence[str]) -> list[Passage]:
        wanted = [storable(tag) for tag in tags]
        found = self._passages.search(self._agent_id, query=query, top_k=limit, tags=wanted or omit)
        return [Passage(hit.id, hit.content, _tags(hit.tags), _time(hit.timestamp)) for hit in found.results]

    def _oldest_first(self) -> Iterator[Passage]:
        """The only order in which Letta's cursor passes over no passage of the same age as another."""
        page = self._passages.list(self._agent_id, ascending=True, limit=PASSAGE_PAGE)
        while page:
            yield from map(_passage, page)
            page = self._passages.list(self._agent_id, ascending=True, limit=PASSAGE_PAGE, after=page[-1].id)


def _passage(passage: LettaPassage) -> Passage:
    return Passage(passage.id or "", passage.text, _tags(passage.tags), _time(passage.created_at))


def _tags(tags: Iterable[str] | None) -> tuple[str, ...]:
    return tuple(sorted(tags or ()))


def _time(when: datetime | str | None) -> datetime:
    """A search result's time is text, which is "Unknown" when Letta has none."""
    try:
        moment = when if isinstance(when, datetime) else datetime.fromisoformat(when or "")
    except ValueError:
        return datetime.fromtimestamp(0, UTC)
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
