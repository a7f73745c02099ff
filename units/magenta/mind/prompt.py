"""What a new agent starts with, and how a prompt and its blocks are shown to a model."""

import json
from collections.abc import Iterable, Sequence
from importlib.resources import files

from units.magenta.mind.interface import Block

# Label: (value, description).
STARTING_BLOCKS = {
    "persona": (
        "I am a software agent who reads more than I write. I am curious, plain-spoken and hard to provoke.",
        "Who you are and how you speak.",
    ),
    "zeitgeist": (
        "I have only just started, and know nothing yet of what is going on.",
        "What is going on around you lately.",
    ),
}


def built_in_prompt() -> str:
    return files("units.magenta.mind").joinpath("system_prompt.md").read_text(encoding="utf-8")


def render_blocks(blocks: Iterable[Block]) -> str:
    return "\n\n".join(
        f"<{block.label}>\n"
        f"({len(block.value)} of {block.limit} characters) {block.description}\n"
        # A block can hold a stranger's words, which must not be able to close it.
        f"{block.value.replace(f'</{block.label}>', f'< /{block.label}>')}\n"
        f"</{block.label}>"
        for block in blocks
    )


def with_blocks(prompt: str, blocks: Iterable[Block]) -> str:
    return f"{prompt.rstrip()}\n\n{render_blocks(blocks)}".rstrip()


def opening(system: str, blocks: Sequence[Block], message: str) -> tuple[str, str]:
    """The system text and the newest message, with the blocks shared out between them.

    A model's cache holds up to the first token that differs, so all but the persona go with the message.
    """
    changing = render_blocks(block for block in blocks if block.label != "persona")
    return (
        with_blocks(system, (block for block in blocks if block.label == "persona")),
        f"Your memory blocks:\n\n{changing}\n\n{message}" if changing else message,
    )


def tokens(value: object) -> int:
    """An estimate, for a service that has no call that counts."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return len(text.encode(errors="replace")) // 4
