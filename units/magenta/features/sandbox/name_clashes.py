"""Uploaded tools with the name of a local one. An older agent's `bsky_publish_post` posts by itself."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from units.magenta.features.sandbox.files import BUNDLED
from units.magenta.mind import Mind, MindError
from units.magenta.turns.tool import Tool


def local_only_names(catalogue: Iterable[Tool]) -> set[str]:
    return {tool.name for tool in catalogue} - {path.stem for path in BUNDLED.iterdir()}


@contextmanager
def refuse_name_clashes(mind: Mind, catalogue: Iterable[Tool]) -> Iterator[None]:
    """Letta offers them on every turn, so none is taken while one is attached."""
    uploaded = {tool.name for tool in mind.attached_tools() if tool.uploaded}
    if names := sorted(uploaded & local_only_names(catalogue)):
        more = f" and {len(names) - 3} more" if len(names) > 3 else ""
        raise MindError(
            f"Letta holds its own {', '.join(names[:3])}{more}, which would act without preflight or review. "
            "Run `magenta tools register` to detach such tools."
        )
    yield
