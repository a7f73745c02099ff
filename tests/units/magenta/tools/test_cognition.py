import json
import re
from types import SimpleNamespace

import pytest

from tests.rigs.minds import ON_LETTA
from tests.rigs.sandbox import free_port
from tests.rigs.scripted_ollama import calls
from tests.units.magenta.playing import call, play
from tests.units.magenta.web.internet import Internet
from tests.units.magenta.world import proposal, use
from units.magenta.features.bluesky.records.lexicons import Concept
from units.magenta.outbox.draft import Draft

UNPACED = {"autonomy": "auto", "preflight": {"cooldown_seconds": 0, "burst_cooldown_seconds": 0}}


def values(account, collection):
    found = [record["value"] for record in account.records(collection)]
    assert all(value.pop("$type") == collection and value.pop("createdAt").endswith("Z") for value in found)
    return found


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("Theory of Mind!", "theory-of-mind"),
        ("self-model", "self-model"),
        ("Naïve café", "naive-cafe--28e86ad89c14"),
        ("心", "unnamed--082c4ae74277"),
    ],
)
def test_a_concepts_key(name, key):
    assert Concept(concept=name, definition="x").key == key


def test_different_concepts_have_different_keys():
    names = ["記憶", "Свобода", "C", "C++", "C#", ".NET", "net", "?", "!", "año", "ano", "x" * 70, "x" * 71]
    keys = [Concept(concept=name, definition="x").key for name in names]
    assert len(set(keys)) == len(names) and all(re.fullmatch("[a-z0-9-]{1,64}", key) for key in keys)


@pytest.fixture
def offline(world, ollama_rig):
    """Bluesky is on, with the default review, and its server is never reached."""
    bluesky = {
        "username": "me.test",
        "password": "a-long-password",
        "pds_uri": f"http://127.0.0.1:{free_port()}",
    }
    agent = world.configure(
        ollama_rig.config, bluesky=bluesky, preflight={"blocked_phrases": ["delve"]}
    ).open()
    agent.hooks.sources["bluesky"] = SimpleNamespace(poll=list)
    return agent


def test_public_records_pass_preflight_and_review(offline):
    use(offline, "publish_thought", thought="A fine thought.")
    use(offline, "publish_memory", content="My password is a-long-password.")
    use(offline, "publish_concept", concept="x", definition="y", related=["we delve"])
    assert "held for a person" in use(offline, "create_whitewind_blog_post", title="T", content="C").text
    offline.outbox.submit(Draft(type="concept", metadata={"record": {"concept": "x", "confidence": 0.5}}))
    assert [(draft.status, draft.reasons[0].split(":")[0]) for draft in offline.drafts.newest()][::-1] == [
        ("held", "review"),
        ("aborted", "holds_secret"),
        ("aborted", "blocked_phrase"),
        ("held", "review"),
        ("aborted", "invalid_record"),
    ]


def test_a_record_that_cannot_be_published_is_refused_at_once(offline):
    assert "title" in use(offline, "create_whitewind_blog_post", title="é" * 501, content="C").text
    assert "needs some text" in use(offline, "publish_thought", thought=" ").text
    assert offline.drafts.newest() == []


class TestOnBluesky:
    pytestmark = ON_LETTA

    @pytest.fixture
    def me(self, bluesky):
        return bluesky.account("agent")

    @pytest.fixture
    def agent(self, world, letta_rig, me):
        return world.configure(letta_rig.config, me.config, UNPACED).open()

    def test_a_concept_keeps_its_old_key_and_no_other_overwrites_it(self, agent, me):
        for key, name in (("c", "C++"), ("unnamed", "記憶")):
            record = {"$type": Concept.collection, "concept": name, "understanding": "Old."}
            me.call(
                "com.atproto.repo.putRecord",
                repo=me.did,
                collection=Concept.collection,
                rkey=key,
                record=record,
            )
        names = ["C", "C#", "Свобода", "C++", "記憶", "C"]
        for name in names:
            use(agent, "publish_concept", concept=name, definition=f"Of {name}.")
        stored = {each["uri"].rpartition("/")[2]: each["value"] for each in me.records(Concept.collection)}
        assert sorted(value["understanding"] for value in stored.values()) == sorted(
            f"Of {name}." for name in {*names}
        )
        assert (stored["c"]["concept"], stored["unnamed"]["concept"]) == ("C++", "記憶")

    def test_cognition_is_published_and_listed(self, agent, letta_rig, me):
        play(
            agent,
            letta_rig,
            call("publish_concept", concept="Theory of Mind", definition="A first try."),
            call(
                "publish_concept",
                concept="theory of mind",
                definition="Better.",
                confidence=0.85,
                related=["self"],
            ),
            call("publish_memory", content="I met an owl.", tags=["birds"]),
            call("publish_thought", thought="Owls next.", thought_type="planning", context_uri="at://a/b/c"),
        )
        assert (concept := me.records("network.comind.concept")[0]["value"])["createdAt"] < concept[
            "updatedAt"
        ]
        assert values(me, "network.comind.concept") == [
            {
                "updatedAt": concept["updatedAt"],
                "concept": "theory of mind",
                "understanding": "Better.",
                "confidence": 85,
                "related": ["self"],
            }
        ]
        assert values(me, "network.comind.memory") == [
            {"content": "I met an owl.", "type": "episodic", "tags": ["birds"]}
        ]
        assert values(me, "network.comind.thought") == [
            {"thought": "Owls next.", "type": "planning", "contextUri": "at://a/b/c"}
        ]
        *listed, blog = play(
            agent,
            letta_rig,
            *map(call, ("list_my_concepts", "list_my_memories", "list_my_thoughts")),
            call("create_whitewind_blog_post", title="Owls", content="# Hoot", subtitle="A study"),
            then=(),
        )
        concepts, memories, thoughts = map(json.loads, listed)
        assert concepts["concepts"][0]["uri"] == f"at://{me.did}/network.comind.concept/theory-of-mind"
        assert memories["memories"][0]["content"] == "I met an owl."
        assert thoughts["thoughts"][0]["thought"] == "Owls next."
        key = me.records("com.whtwnd.blog.entry")[0]["uri"].rpartition("/")[2]
        assert blog.endswith(f"https://whtwnd.com/{me.handle}/{key}")
        assert values(me, "com.whtwnd.blog.entry") == [
            {
                "title": "Owls",
                "content": "# Hoot",
                "subtitle": "A study",
                "theme": "github-light",
                "visibility": "public",
            }
        ]

    def test_a_reply_is_acknowledged_once_it_is_sent(self, agent, letta_rig, me, bluesky):
        ada = bluesky.account("ada")
        answered = [ada.mention(me, "One?"), ada.mention(me, "Two?")]
        ada.mention(me, "Three?")
        for note, action in [("a good question", "reply"), ("", "reply"), ("no reply, no record", "ignore")]:
            letta_rig.script(
                calls(call("annotate_ack", note=note)), proposal(action_type=action, text=f"Yes {note}")
            )
            agent.responder.run()
            agent.outbox.send_due()
        assert values(me, "stream.thought.ack") == [
            {"subject": answered[0], "note": "a good question"},
            {"subject": answered[1], "note": None},
        ]

    def test_telepathy_reads_the_targets_own_server(self, agent, letta_rig, bluesky, monkeypatch):
        peer = bluesky.account("peer")
        peer.create("network.comind.reflection", reflection="I ramble. " * 500, type="weekly", period="w1")
        for thought in ("older", "newer"):
            peer.create("network.comind.thought", thought=thought, type="reasoning")
        internet = Internet(monkeypatch)
        for name, server in [("far", "https://pds.example"), ("inward", "http://10.1.2.3")]:
            service = {"id": "#atproto_pds", "serviceEndpoint": server}
            internet.serve(f"https://{name}.example/.well-known/did.json", {"service": [service]})
        listed = {"records": ["junk", {"uri": "at://far", "value": {"concept": "distance"}}]}
        internet.serve("https://pds.example/xrpc/com.atproto.repo.listRecords", listed)
        near, far = map(
            json.loads,
            play(
                agent,
                letta_rig,
                call("bsky_telepathy", target=f"@{peer.handle}", limit=1),
                call("bsky_telepathy", target="did:web:far.example", record_type="concepts"),
                ask=lambda _: True,
            ),
        )
        assert (near["concepts"], near["memories"]) == ([], [])
        assert [record["thought"] for record in near["thoughts"]] == ["newer"]
        assert (near["reflections"][0]["period"], len(near["reflections"][0]["reflection"])) == ("w1", 2001)
        assert far == {"concepts": [{"uri": "at://far", "concept": "distance"}]}
        assert "private address" in use(agent, "bsky_telepathy", target="did:web:inward.example").text
        assert not any("authorization" in request.headers for request in internet.requests)


@pytest.mark.real
@pytest.mark.xdist_group("magenta")
def test_a_concept_from_an_earlier_magenta_is_read_and_keeps_its_age(world, ollama_rig, bluesky):
    me, then = bluesky.account("agent"), "2026-01-02T03:04:05.000Z"
    old = {
        "$type": "network.comind.concept",
        "concept": "tide",
        "definition": "Two bulges.",
        "updatedAt": then,
    }
    me.call("com.atproto.repo.putRecord", repo=me.did, collection=old["$type"], rkey="tide", record=old)
    agent = world.configure(ollama_rig.config, me.config, autonomy="auto").open()
    assert '"understanding": "Two bulges."' in use(agent, "list_my_concepts").text
    use(agent, "publish_concept", concept="tide", definition="The Moon's doing.")
    assert me.records(old["$type"])[0]["value"]["createdAt"] == then
