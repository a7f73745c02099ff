"""The shape of each public record. A draft's `type` names one, and its `record` fills it in."""

import hashlib
import re
import unicodedata
from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, AliasChoices, BaseModel, ConfigDict, Field

MemoryType = Literal["episodic", "procedural", "semantic"]
ThoughtType = Literal["reasoning", "planning", "reflection"]

REFLECTIONS = "network.comind.reflection"


def _within(most: int) -> AfterValidator:
    def check(text: str) -> str:
        if not text.strip() or len(text.encode()) > most:
            raise ValueError(f"it needs some text, and at most {most} bytes")
        return text

    return AfterValidator(check)


Short = Annotated[str, _within(1000)]
Long = Annotated[str, _within(100_000)]
Labels = Annotated[Sequence[Short], Field(max_length=50)]


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid")

    collection: ClassVar[str]
    url: ClassVar[str | None] = None

    @property
    def key(self) -> str | None:
        """A name under which it replaces an earlier record, if it does."""
        return None

    def fields(self) -> dict[str, object]:
        return self.model_dump(mode="json", exclude_none=True)


class Concept(Record):
    collection = "network.comind.concept"

    concept: Annotated[str, _within(200)]
    # A draft from an earlier Magenta calls it `definition`.
    understanding: Annotated[
        str, _within(50_000), Field(validation_alias=AliasChoices("understanding", "definition"))
    ]
    # A percentage, since a record can hold no fraction.
    confidence: int | None = Field(default=None, ge=0, le=100)
    related: Labels | None = None

    @property
    def key(self) -> str:
        """The name with hyphens. Where that would lose something of it, a digest of the whole is added."""
        name = same_name(self.concept)
        return name.replace(" ", "-") if re.fullmatch("[a-z0-9 ]{1,64}", name) else self.distinct_key

    @property
    def distinct_key(self) -> str:
        digest = hashlib.sha256(same_name(self.concept).encode()).hexdigest()[:12]
        return f"{self.lossy_key[:50].rstrip('-')}--{digest}"

    @property
    def lossy_key(self) -> str:
        """Its Latin letters and digits alone. A record that was published under this key keeps it."""
        plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", self.concept.lower()))
        return "-".join(re.findall("[a-z0-9]+", plain))[:64].rstrip("-") or "unnamed"


def same_name(name: str) -> str:
    """Case, spacing, hyphens between words and a closing stop don't make another concept."""
    folded = unicodedata.normalize("NFKC", name).casefold().strip().rstrip(".!?") or name
    return " ".join(re.sub(r"(?<=\w)[-_](?=\w)", " ", folded).split())


class Memory(Record):
    collection = "network.comind.memory"

    content: Long
    type: MemoryType = "episodic"
    tags: Labels | None = None


class Thought(Record):
    collection = "network.comind.thought"

    thought: Long
    type: ThoughtType = "reasoning"
    contextUri: Short | None = None


class BlogEntry(Record):
    collection = "com.whtwnd.blog.entry"
    url = "https://whtwnd.com/{handle}/{key}"

    title: Short
    content: Long
    subtitle: Short | None = None
    theme: Literal["github-light"] = "github-light"
    visibility: Literal["public"] = "public"


class Subject(BaseModel):
    uri: Short
    cid: Short


class Acknowledgement(Record):
    collection = "stream.thought.ack"

    subject: Subject
    note: Long | None = None

    def fields(self) -> dict[str, object]:
        return self.model_dump(mode="json")


BY_DRAFT_TYPE: dict[str, type[Record]] = {
    "concept": Concept,
    "memory": Memory,
    "thought": Thought,
    "blog": BlogEntry,
    "ack": Acknowledgement,
}
