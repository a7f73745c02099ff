"""Searching, through `search_messages` and `remember`."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.units.memory.world import said, session
from units.memory.errors import BadInput
from units.memory.recall import ranking, search


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(
    "query", ['"NEAR(a b)"', "NEAR(", "foo-bar*", "-bar", "*", "東京", "タワー", "🤔", "CAFÉ"]
)
def test_any_query_is_a_search(record, query, exact):
    assert record.ids("search_messages", query=query, exact=exact) == ["garden-6"]


def test_percent_is_no_wildcard_and_cjk_keeps_its_order(record):
    assert record.ids("search_messages", query="%") == ["garden-4"]
    assert record.ids("search_messages", query="100%", exact=True) == ["garden-4"]
    assert record.ids("search_messages", query="京東") == []


def test_no_query_is_a_syntax_error(record):
    pieces = st.sampled_from([*"\"'-*%():^+{}\\\0 ²", "NEAR", "AND", "OR", "NOT", "words", "東"])

    @settings(max_examples=40)
    @given(st.lists(pieces, min_size=1).map("".join).filter(str.strip), st.booleans())
    def check(query, exact):
        assert record.ask("remember", query=query, exact=exact).startswith("You are rex.")

    check()


def apart(*lines):
    """Each in a thread of its own, so that none adds to another's score."""
    return [line | {"thread": line["id"]} for line in lines]


def filler(count, text="nothing of note", start=100):
    return apart(*(said(f"f{n}", n, text=text) for n in range(start, start + count)))


def found(record, query, **arguments):
    return record.ids("search_messages", query=query, **arguments)


def test_words_are_ranked_and_a_phrase_is_newest_first(empty):
    padding = " and so on" * 30
    empty.add(
        *apart(
            said("dense", 1, text="Deploying deploys"),
            said("thin", 2, "rex", f"{padding} we deploy on Friday {padding}"),
            said("newest", 3, text=f"On  friday we DEPLOY {padding}"),
        ),
        *filler(9),
    )
    assert found(empty, "deploy") == ["dense", "newest", "thin"]
    assert set(found(empty, "what about the Friday deploy")) == {"dense", "newest", "thin"}
    assert found(empty, "friday zebra") == ["newest", "thin"]
    assert found(empty, "we deploy", exact=True) == ["newest", "thin"]
    assert found(empty, "we deploys", exact=True) == []
    assert re.search(
        "….* we deploy on Friday .*…", empty.ask("search_messages", query="deploy", sender="REX")
    )
    assert "offset=2" in empty.ask("search_messages", query="deploy", limit=2)
    assert found(empty, "deploy", offset=2) == ["thin"]


def test_an_old_answer_is_found_among_newer_messages_with_its_common_words(empty, monkeypatch):
    monkeypatch.setattr(ranking, "RANKED", 10)
    old = [said("rare", 0, text="a tortoise project"), said("bare", 1, text="a tortoise asleep")]
    old += [said("both", 2, text="the project meeting")]
    empty.add(*apart(*old), *filler(20, "the project"), *filler(20, "a meeting", 200), *filler(60, start=300))
    hits = found(empty, "Which project meeting was about the tortoise?", limit=5)
    assert hits[:3] == ["rare", "bare", "both"]
    assert len(hits) == 5


def test_pages_give_each_match_once(empty, monkeypatch):
    monkeypatch.setattr(ranking, "SEEDS", 4)
    empty.add(*(said(f"m{n}", n, text="word " + "and " * (n * 7 % 11), thread="t") for n in range(15)))
    pages = [found(empty, "word", limit=4, offset=offset) for offset in range(0, 16, 4)]
    assert sorted(uid for page in pages for uid in page) == sorted(f"m{n}" for n in range(15))


@pytest.mark.parametrize("query", ["word", "%"])
def test_a_search_that_stops_early_says_how_to_go_on(empty, monkeypatch, query):
    monkeypatch.setattr(ranking, "RANKED", 2)
    monkeypatch.setattr(search, "SCANNED", 3)
    empty.add(*(said(f"m{n}", n, text="word %") for n in range(6)))
    before = re.search('before="(.*)"', empty.ask("search_messages", query=query))[1]
    assert sorted(found(empty, query) + found(empty, query, before=before)) == [f"m{n}" for n in range(6)]


def test_remember_reaches_past_a_crowd_of_other_peoples_matches(empty, monkeypatch):
    monkeypatch.setattr(ranking, "RANKED", 8)
    empty.add(said("mine", 0, "rex", "kelp", thread="t"), *filler(30, "kelp"))
    assert empty.ids("remember", query="kelp") == ["mine"]


def test_a_question_finds_the_reply_that_has_none_of_its_words(empty):
    call = [{"type": "tool_use", "name": "Bash", "input": {}}]
    asked = ("user", "Which queue for the harvest jobs?")
    empty.add(*session(asked, *[("assistant", call)] * 3, ("assistant", "RabbitMQ.")), *filler(9))
    question = "Which queue did we choose for the harvest jobs?"
    assert found(empty, question) == empty.ids("remember", "quill", query=question) == ["s0", "s4"]
    assert "RabbitMQ.\n  (next to a match)" in empty.ask("search_messages", query=question)
    assert found(empty, "harvest") == found(empty, question, sender="ada") == ["s0"]


def test_a_camel_case_name_is_found_by_its_words_and_they_by_it(empty):
    names = {"camel": "refreshShippingQuote", "snake": "refresh_billing_total", "caps": "parseHTTPHeader2"}
    empty.add(*apart(*(said(uid, 0, text=f"The bug was in {name}.") for uid, name in names.items())))
    assert found(empty, "shipping quote") == found(empty, "refreshshippingquote") == ["camel"]
    assert found(empty, "refreshBillingTotal") == ["snake"]
    assert found(empty, "http") == ["caps"]
    assert found(empty, "shipping quote", exact=True) == []


def test_tool_calls_do_not_crowd_out_what_was_said(empty, monkeypatch):
    monkeypatch.setattr(ranking, "SEEDS", 10)
    calls = [said(f"c{n}", n, "rex", "Read kelp/kelp.py", kind="tool_use") for n in range(40)]
    talk = [said(f"m{n}", n, text=f"The kelp {'and so on ' * 60}") for n in range(4)]
    empty.add(*apart(*calls, *talk), *filler(60))
    hits = found(empty, "kelp", limit=100)
    assert {"m0", "m1", "m2", "m3"} <= set(hits[:6])
    assert len(hits) == len(set(hits)) == 44
    assert [hit[0] for hit in hits[:6]].count("c") == 2
    empty.add(said("exact", 50, "rex", "Bash harvest kelp", kind="tool_use"))
    assert found(empty, "harvest kelp")[0] == "exact"


def test_a_neighbour_outside_the_callers_memory_is_not_remembered(empty):
    posts = [said("other", 1, "bo", "PRIVATE"), said("mine", 2, "rex", "The kelp is dry.")]
    empty.add(said("first", 0, "rex"), *posts)
    assert "other" in found(empty, "Is the kelp dry yet?")
    assert empty.ids("remember", query="Is the kelp dry yet?") == ["mine", "first"]


def test_a_name_in_the_question_favours_its_sender(empty):
    lines = [
        said("hers", 0, "Ada L", "I painted a very large canoe"),
        said("his", 1, "bo", "I painted a canoe"),
    ]
    lines += [said("hello", 2, "bo", "Hello Ada L"), said("table", 3, "user", "the user table")]
    empty.add(*apart(*lines), *filler(9))
    assert found(empty, "canoe") == ["his", "hers"]
    assert found(empty, "What colour is Ada L's canoe?") == ["hers", "his"]
    assert found(empty, "Ada L\u2019s") == ["hello", "hers"]
    assert found(empty, "user") == ["table"]


def test_a_date_in_the_question_favours_that_time(empty):
    days = {"may": "2025-05-03", "june": "2025-06-03", "later": "2026-05-03"}
    empty.add(*apart(*(said(uid, 0, text="we went sailing") | {"time": day} for uid, day in days.items())))
    assert found(empty, "Who went sailing in May 2025?")[0] == "may"
    assert found(empty, "sailing 2025-06")[0] == "june"
    assert found(empty, "Who may have gone sailing in 2025?")[0] == "june"


@pytest.mark.parametrize(
    ("query", "uid"),
    [
        ("Pixel's", "cat"),
        ("the vets' bill, didn't it?", "cat"),
        ("备份放在哪里\uff1f", "zh"),
        ("我的猫叫什么\uff1f", "mao"),
        ("バックアップはどこに置く\uff1f", "ja"),
        ("백업은 어디에 있나요?", "ko"),
        ("marrow", "call"),
        ("nested", "call"),
        ("notes", "call"),
    ],
)
def test_words_are_found_however_they_are_joined(empty, query, uid):
    texts = {"cat": "Pixel saw the vet", "zh": "我们决定把备份放在上海的机房。", "mao": "家里有只猫"}
    texts |= {"ja": "バックアップは大阪のサーバーに置くことにした。", "ko": "백업을 부산에 둡니다"}
    arguments = {"command": 'echo one\nmarrow; printf "a\\nnested"; dir C:\\notes'}
    empty.add(*apart(*(said(key, 0, text=text) for key, text in texts.items())))
    empty.add(
        *session(("assistant", [{"type": "tool_use", "name": "Bash", "input": arguments}], {"uuid": "call"}))
    )
    assert found(empty, query)[0] == uid
    assert found(empty, "one marrow", exact=True) == ["call"]


@pytest.mark.parametrize("tool", ["search_messages", "remember"])
@pytest.mark.parametrize("how", [{"query": "kelp"}, {"query": "kelp", "exact": True}, {"query": "%"}])
def test_filters_narrow_every_way_of_searching(empty, tool, how):
    places = {"a": "/work/site", "b": "/work/site/css", "c": "C:\\work\\site-two"}
    empty.add(*(said(uid, n, "rex", "kelp %", project=at) for n, (uid, at) in enumerate(places.items())))
    empty.add(said("d", 86_400, "rex", "kelp %", kind="thought"))
    for filters, uids in [
        ({"project": "site"}, "ab"),
        ({"project": "/work/site/css"}, "b"),
        ({"project": "C:\\work\\site-two"}, "c"),
        ({"project": "attic"}, ""),
        ({"kind": "Thought"}, "d"),
        ({"since": "2027-01-16"}, "d"),
        ({"since": "2027-01-15T08:00:01Z", "project": "work", "kind": "message", "before": "c"}, "b"),
    ]:
        assert sorted(empty.ids(tool, **how, **filters)) == list(uids), filters
    with pytest.raises(BadInput, match="kind must be one of message"):
        empty.ask(tool, kind="poem", **how)


@pytest.mark.parametrize("exact", [False, True])
def test_a_title_finds_its_session(empty, exact):
    titles = [{"type": "summary", "summary": "Footer repairs", "leafUuid": "s2"}]
    titles += [
        {"type": "custom-title", "customTitle": "Spring cleaning"},
        {"type": "ai-title", "aiTitle": "Tidying"},
    ]
    empty.add(*session(("user", "/clear"), ("user", "Fix it."), ("assistant", "Fixed."), *titles))
    assert found(empty, "footer", exact=exact) == ["s2"]
    assert found(empty, "spring cleaning", exact=exact) == found(empty, "tidying", exact=exact) == ["s1"]
    assert "(its session is titled: Tidying)" in empty.ask("remember", "quill", query="tidying", exact=exact)
    assert empty.ids("remember", "rex", query="tidying") == found(empty, "tidying", project="shop") == []
    assert "Titled: Spring cleaning" in empty.ask("list_threads")
