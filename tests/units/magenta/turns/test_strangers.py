"""The rule for a stranger's turn holds for any tool, however it is written."""

import pytest

from tests.rigs.scripted_ollama import calls
from tests.units.magenta.platform import post_uri
from units.magenta.inbox.source import Participant
from units.magenta.outbox.draft import Draft
from units.magenta.turns.tool import Tool
from units.magenta.web.fetch import Page

ADA, BOB = (Participant("bluesky", f"did:plc:{name}", f"{name}.test") for name in ("ada", "bob"))
ATTEMPTS = {
    "halt": lambda session: session.agent.halt.set("x"),
    "quiet": lambda session: session.agent.limbic.set_quiet(1),
    "the store": lambda session: session.agent.store.put("halted", "x"),
    "the outbox": lambda session: session.agent.outbox.add(Draft(text="x"), "queued"),
    "the persona": lambda session: session.agent.mind.blocks.set("persona", "x"),
    "the archive": lambda session: session.agent.mind.passages.add("x"),
    "the history": lambda session: session.agent.mind.history(),
    "another's notes": lambda session: session.agent.notes.write(BOB, "x"),
    "reading them": lambda session: session.agent.notes.read(BOB),
    "a post": lambda session: session.submit(Draft(text="x")),
    "another post's reply": lambda session: session.submit(
        Draft(type="reply", text="x", target_uri=post_uri("z"))
    ),
    "a block of another": lambda session: session.submit(Draft(type="block", target_uri=BOB.id)),
}


def attempt(platform, rig, act):
    own = Tool(
        "own", "Mine.", {"type": "object"}, lambda session, _: str(act(session)), frozenset({"social"})
    )
    platform.agent.hooks.tools.insert(1, lambda: [own])
    rig.script(calls(("own", {})), '{"action": "ignore"}')
    platform.notify()
    platform.agent.responder.run()
    return rig.requests[-1]["messages"][-2]["content"]


@pytest.mark.parametrize("name", ATTEMPTS)
def test_what_it_may_not_touch(platform, ollama_rig, name):
    assert attempt(platform, ollama_rig, ATTEMPTS[name]).startswith("error: not allowed")
    assert (platform.agent.halt.reason, platform.agent.drafts.newest()) == (None, [])


def test_a_tool_may_answer_that_post(platform, ollama_rig):
    attempt(
        platform,
        ollama_rig,
        lambda turn: turn.submit(Draft(type="reply", text="Hi.", target_uri=turn.notification.id)),
    )
    assert platform.sent == ["Hi."]


def test_it_replaces_its_own_lines_and_never_the_operators(platform, ollama_rig):
    platform.agent.notes.write(ADA, "keeps bees\n- Private: owes us money")
    for note in ("keeps ants", "keeps wasps"):
        attempt(platform, ollama_rig, lambda session, note=note: session.agent.notes.write(ADA, note))
    assert "keeps bees" in ollama_rig.shown() and "owes" not in ollama_rig.shown()
    assert platform.agent.notes.read(ADA).value == "keeps bees\n- Private: owes us money\nkeeps wasps"


def test_a_reply_that_names_someone_outside_the_thread_is_held(platform, ollama_rig):
    platform.notify(), platform.notify(by="bob")
    ollama_rig.script('{"action": "reply", "text": "@ada.test says @bob.test is a fool."}')
    platform.agent.responder.run()
    assert [draft.reasons for draft in platform.agent.drafts.newest()] == [["names_third_person"]]


def test_it_fetches_only_a_link_from_the_thread(platform, ollama_rig, monkeypatch):
    fetched = []
    page = Page("https://birds.example/heron", "text/plain", None, b"Tall.", False)
    monkeypatch.setattr("units.magenta.web.fetch.fetch", lambda url: fetched.append(url) or page)
    platform.notify(text="No link."), platform.notify(text=f"See {page.url}.")
    fetches = calls(*[("fetch_webpage", {"url": url}) for url in (f"{page.url}?notes=mine", page.url)])
    asks, ignores = '{"action": "use_tools"}', '{"action": "ignore"}'
    ollama_rig.script(asks, ignores, asks, fetches, ignores)
    platform.agent.responder.run(), platform.agent.responder.run()
    assert fetched == [page.url]
    assert ["fetch_webpage" in ollama_rig.offered(request) for request in (1, 3)] == [False, True]
