"""Which of a turn's tools the model is sent in full. It is told the names of the rest, and can load them."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from units.magenta.mind import ToolSpec
from units.magenta.mind.prompt import tokens
from units.magenta.turns.tool import Kind, Tool

LOADER = "load_tools"
# The group of the tools that Letta holds, which can't be left out.
ATTACHED = "sandbox"
# With the prompt and the list of names, a turn then starts under 3,000 tokens.
MAX_TOKENS = 1300
MAX_LOADED = 6

_MEMORY = "conversation_search create_archival_passage create_context_slot write_to_slot"
_FIRST: dict[Kind, str] = {
    "operator": f"{_MEMORY} fetch_webpage get_local_time bsky_get_timeline bsky_publish_post"
    " bsky_user_note_append",
    "curiosity": "bsky_get_timeline bsky_search_posts bsky_get_thread fetch_webpage update_zeitgeist"
    f" bsky_publish_post {_MEMORY}",
    "boredom": f"bsky_publish_post bsky_get_timeline get_my_posts publish_thought {_MEMORY}",
    "anxiety": "load_agent_state list_outbox_drafts postmortem_write halt_activity",
    "drift": "get_my_posts postmortem_write update_zeitgeist conversation_search",
    "stale": "list_outbox_drafts outbox_update_draft outbox_mark_aborted bsky_publish_reply update_zeitgeist"
    " write_to_slot conversation_search",
    "uncanny": "bsky_list_notifications bsky_get_profile bsky_mute bsky_block load_agent_state"
    " postmortem_write halt_activity",
}
# A tool in any other module is someone's own, and is there to be used: it comes before those above.
SHIPPED = (
    *("archive", "bluesky", "cognition", "control", "interoception"),
    *("outbox", "people", "record", "slots", "time", "web"),
)


def specs(kind: Kind, tools: Mapping[str, Tool], loaded: Collection[str] = ()) -> list[ToolSpec]:
    """All of them, with those that are sent `listed`. The order is stable, which keeps a model's cache."""
    every = {name: tool.spec for name, tool in tools.items() if name != LOADER}
    if LOADER not in tools or tokens([spec.wire() for spec in every.values()]) <= MAX_TOKENS:
        return list(every.values())
    own = [name for name in every if tools[name].group not in SHIPPED]
    first, room = [], MAX_TOKENS
    for name in dict.fromkeys([*own, *(_FIRST[kind].split() if kind in _FIRST else every)]):
        if name in every and ((size := tokens(every[name].wire())) <= room or tools[name].group == ATTACHED):
            first.append(name)
            room -= size
    rest = [name for name in every if name not in first]
    loader = replace(
        tools[LOADER].spec, description=f"{tools[LOADER].description} They are: {' '.join(rest)}"
    )
    return [
        *(every[name] for name in first),
        loader,
        *(replace(every[name], listed=name in loaded) for name in rest),
    ]
