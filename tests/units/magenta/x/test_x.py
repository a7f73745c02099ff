import pytest
from ruamel.yaml import YAML

from tests.rigs.scripted_ollama import calls
from tests.rigs.x import ADA, BOB, LOSE_ANSWER, ME, problem, signature, too_many
from tests.units.magenta.playing import call
from tests.units.magenta.world import use
from units.magenta.core.clock import DAY, HOUR
from units.magenta.features.x.length import weighted_length
from units.magenta.features.x.posts import link_to, read_posts
from units.magenta.outbox.draft import Draft, thread_text


@pytest.fixture
def agent(world, ollama_rig, x):
    return world.configure(ollama_rig.config, x.config, autonomy="auto").open()


def adding(*texts):
    return [calls(call("add_post_to_x_thread", text=text)) for text in texts]


def pending(agent):
    agent.senses.refresh(ask_mind=False)
    return sum(agent.inbox.pending().values())


def reply(agent, target, *texts, **fields):
    draft = Draft(
        type="reply", target_uri=target, text=thread_text(texts), metadata={"platform": "x"}, **fields
    )
    return agent.outbox.submit(draft).draft


def test_the_fake_signs_the_example_in_xs_documentation():
    parameters = {
        "status": "Hello Ladies + Gentlemen, a signed OAuth request!",
        "include_entities": "true",
        "oauth_consumer_key": "xvz1evFS4wEEPTGEFPHBog",
        "oauth_nonce": "kYjzVBB8Y0ZFabxSWbWovY3uYSQ2pTgmZeNu2VS4cg",
        "oauth_signature_method": "HMAC-SHA1",
        "oauth_timestamp": "1318622958",
        "oauth_token": "370773112-GmHxMAgYyLbNEtIKZeRNFsMKPR9EyMZeS9weJAEb",
        "oauth_version": "1.0",
    }
    secrets = "kAcSOqF21Fu85e7zjz7ZN2U4ZRhfV3WpwPAoE3Z7kBw", "LswwdoUaIvS8ltyTt5jkRh4J50vUPVVHtR2YPi5kE"
    url = "https://api.twitter.com/1.1/statuses/update.json"
    assert signature("POST", url, parameters, *secrets) == "hCtSmYh+iHYCEqBWrE7C7hYmtUk="


@pytest.mark.parametrize(
    ("text", "length"),
    [
        ("cafe\u0301 — “ok”…", 13),
        ("日本語", 6),
        ("👩‍👩‍👧‍👦👍🏽🇵🇹1️⃣❤️", 10),
        ("© 1", 4),
        ("https://example.com/" + "a" * 300, 23),
        ("See example.com, or (https://a.org/b_(c)).", 58),
        ("file.txt a@b.com v1.2", 21),
        ("https://example.com/日本", 27),
    ],
)
def test_weighted_length(text, length):
    assert weighted_length(text) == length


def test_a_mention_becomes_one_reply_chain(world, mind_rig, x):
    agent = world.configure(mind_rig.config, x.config).open()
    use(agent, "x_user_note_set", user_id=ADA, content="keeps bees")
    use(agent, "x_user_note_set", user_id=BOB, content="owes money")
    root = x.post(BOB, "Bees & <wasps>\n- text: not an entry")
    mention = x.mention("which?", parent=root)
    long_link = "https://example.com/" + "a" * 300
    mind_rig.script(
        *adding("Bees.", "蜂" * 141, long_link), calls(call("annotate_ack", note="easy")), "Done."
    )

    assert "held for a person" in agent.responder.run().summary

    shown = mind_rig.shown(0)
    assert YAML(typ="safe").load(shown[shown.index("conversation:\n") : shown.index("The mention from")]) == {
        "conversation": [
            {
                "text": "Bees & <wasps>\n- text: not an entry",
                "author": {"username": "bob", "name": "Bob"},
                "author_id": BOB,
            },
            {"text": "@magenta which?", "author": {"username": "ada", "name": "Ada L."}, "author_id": ADA},
        ]
    }
    assert "keeps bees" in shown and "owes money" not in shown and "You are @magenta on x." in shown
    assert "X counts it as 282" in mind_rig.shown(2)
    assert not [block for block in agent.mind.blocks.attached() if block.label.startswith("x_user_")]
    assert x.replies == []

    draft = agent.outbox.approve(agent.drafts.newest()[0].id).draft
    assert x.replies == [("Bees.", mention), (long_link, str(int(mention) + 1))]
    assert (draft.status, draft.ack_note, len(agent.drafts.newest())) == ("committed", "easy", 1)
    assert pending(agent) == 0


def test_ignoring_and_replying_together_posts_nothing(agent, ollama_rig, x):
    x.mention("hello")
    ollama_rig.script(*adding("Hi."), calls(call("ignore_notification", reason="a bot")), "Done.")
    assert "both ignored it and replied" in agent.responder.run().summary
    ollama_rig.script(calls(call("ignore_notification", reason="a bot")))
    agent.responder.run()
    assert (x.replies, pending(agent)) == ([], 0)


def test_every_page_is_read_once(world, agent, x):
    x.mention("too old", age=30 * DAY)
    ids = [x.mention(f"number {number}") for number in range(250)]
    x.deleted.update(ids[50:150])
    assert pending(agent) == 150
    assert (x.count("/mentions"), x.count("/users/me")) == (3, 1)
    x.mention("itself", author=ME)
    x.mention("edited", edit_history_tweet_ids=[ids[0], "new"])
    x.mention("one more")
    assert pending(world.open()) == 151
    assert x.requests[-1][1]["since_id"] == ids[-1]
    assert (x.count("/mentions"), x.count("/users/me")) == (4, 1)


def test_the_cursor_compares_ids_as_numbers(agent, x):
    newest = [x.mention(str(number)) for number in range(4)][-1]
    assert pending(agent) == pending(agent) == 4
    assert x.requests[-1][1]["since_id"] == newest


def test_a_429_between_pages_is_waited_out_and_loses_no_mention(world, agent, x):
    for number in range(150):
        x.mention(f"number {number}")
    x.fail("/mentions", too_many(world.now() + HOUR), after=1)
    assert pending(agent) == 0
    world.skip(HOUR / 2)
    assert (pending(agent), x.count("/mentions")) == (0, 2)
    world.skip(HOUR / 2 + 1)
    assert pending(agent) == 150


def test_all_processes_share_one_pace_of_reading(world, ollama_rig, x):
    world.configure(ollama_rig.config, x.config, x={"poll_seconds": 900})
    pending(world.open())
    x.mention("hello")
    assert pending(world.open()) == 0
    world.skip(901)
    assert pending(world.open()) == 1


@pytest.mark.parametrize("names", ["tweet.fields", "post.fields"])
def test_a_post_arrives_whole_under_either_set_of_names_and_a_deleted_one_costs_no_turn(
    agent, ollama_rig, x, names
):
    x.fields_parameter, parent = names, None
    for number in range(6):
        parent = x.post(BOB, f"Post {number}.", parent=parent)
    links = {"urls": [{"url": "https://t.co/a", "expanded_url": "https://example.com/"}]}
    whole = {
        "note_tweet": {"text": "whole https://t.co/a", "entities": links},
        "attachments": {"media_keys": ["3_1"]},
    }
    mention = x.mention("cut…", parent=parent, **whole)
    x.posts[mention]["referenced_tweets"].append({"type": "quoted", "id": x.post(BOB, "Quoted.")})
    assert pending(agent) == 1
    context = agent.hooks.sources["x"].context(agent.inbox.get(link_to(mention)))
    first, *_, last = YAML(typ="safe").load(context.text)["conversation"]
    assert (first["text"], last["text"], last["quoted_post"]["text"]) == (
        "Post 0.",
        "whole https://example.com/",
        "Quoted.",
    )
    assert last["media"] == [{"type": "photo", "alt": "A heron."}]
    x.deleted.add(mention)
    assert (agent.responder.run().outcome, pending(agent), ollama_rig.requests) == ("skipped", 0, [])


def test_the_plain_answer_works_on_x_too(agent, ollama_rig, x):
    mention = x.mention("hello")
    ollama_rig.script('{"action": "reply", "text": "Hi."}')
    agent.responder.run()
    assert x.replies == [("Hi.", mention)]


def test_an_answer_reads_the_same_under_xs_newer_field_names():
    item = {
        "id": "12",
        "text": "cut…",
        "author_id": ADA,
        "created_at": "2026-08-01T00:00:00.000Z",
        "note_post": {"text": "whole"},
        "edit_history_post_ids": ["11", "12"],
        "referenced_posts": [{"type": "replied_to", "id": "10"}],
    }
    (post,) = read_posts({"data": [item]})
    assert (post.text, post.first_id, post.parent_id) == ("whole", "11", "10")


@pytest.mark.parametrize("wrong", ["api_key", "api_secret", "access_token", "access_token_secret"])
def test_a_wrong_credential_is_named(world, ollama_rig, x, wrong):
    agent = world.configure(ollama_rig.config, x.config, x={wrong: "not-the-right-one"}).open()
    pending(agent)
    assert "401: Unauthorized" in agent.events.outages()["x"]
    assert "magenta x login" in agent.events.outages()["x"]


def test_a_chain_that_meets_the_daily_limit_resumes_where_it_stopped(world, agent, x):
    mention = x.mention("hello")
    x.fail("POST", too_many(world.now() + 5 * HOUR, "x-user-limit-24hour"), after=1)
    assert reply(agent, f"https://x.com/ada/status/{mention}?s=20", "One.", "Two.").status == "sending"
    world.skip(4 * HOUR)
    assert agent.outbox.send_due() == []
    world.skip(HOUR + 1)
    assert agent.outbox.send_due()[0].draft.status == "committed"
    assert x.replies == [("One.", mention), ("Two.", str(int(mention) + 1))]
    assert pending(agent) == 0


@pytest.mark.parametrize("fault", [LOSE_ANSWER, problem(503, "Service Unavailable")], ids=["lost", "503"])
def test_a_send_in_doubt_is_held_and_never_repeated(world, agent, x, fault):
    x.fail("POST", fault)
    draft = reply(agent, x.mention("hello"), "One.")
    assert draft.status == "held" and draft.reasons[0].startswith("outcome_unknown")
    world.skip(DAY)
    agent.outbox.send_due()
    assert x.count("POST") == 1


def test_a_problem_with_the_account_keeps_the_draft_and_one_with_the_post_ends_it(agent, x):
    x.fail("POST", problem(402, "Your enrolled account does not have any credits."))
    assert "Add credit" in reply(agent, x.mention("a"), "One.").reasons[0]
    x.deleted.add(gone := x.mention("b"))
    assert reply(agent, gone, "Two.").status == "aborted"
    x.access_level = "read"
    assert "Read and Write" in reply(agent, x.mention("c"), "Three.").reasons[0]
    assert agent.drafts.count("queued") == 2


def test_preflight_sees_the_whole_chain_before_any_of_it_is_sent(agent, x):
    mention, stranger = x.mention("hello"), x.post(BOB, "not for the agent")
    assert reply(agent, mention, "Fine.", "蜂" * 141).reasons == ["text_too_long"]
    assert reply(agent, "at://elsewhere", "Fine.").reasons == ["invalid_target"]
    assert reply(agent, stranger, "Fine.", origin="social").reasons == ["unsolicited"]
    assert reply(agent, mention, "Ask @bob.", origin="social").reasons == ["unsolicited"]
    assert x.count("POST") == 0


def test_x_is_off_by_default(world, ollama_rig, x):
    agent = world.configure(ollama_rig.config, x={"base_url": x.url}).open()
    assert "platform_off" in reply(agent, x.mention("hello"), "Hi.").reasons
    assert x.requests == []
