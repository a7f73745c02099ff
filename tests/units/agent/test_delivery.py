"""The courier and the record, with time passed in."""

import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from director.common.errors import DirectorError
from tests.rigs.sandbox import ROOT
from tests.rigs.slack import CHANNEL, DM, TerseSlack
from units.agent import checks
from units.agent.courier import PAUSES, Courier
from units.agent.messages import Message
from units.agent.record import KEEP_SECONDS, Entry, Outcome, Record, Runner
from units.slack.api import SlackApi
from units.slack.errors import NotSent, SlackError
from units.slack.presence import listening


def courier_for(slack, record, sleep):
    api = SlackApi(slack.url, slack.bot_token)
    return Courier(api, api.identify(), record, sleep)


def taken(record, channel, ts="1.1"):
    record.take(message := Message(channel, ts, ts, "U1"), "here")
    return message


@pytest.fixture
def record(tmp_path):
    with Record(tmp_path / "agent.db") as opened:
        yield opened


@pytest.fixture
def send(slack, record):
    def deliver(channel, *parts):
        courier.send(taken(record, channel), parts)

    deliver.pauses = []
    courier = courier_for(slack, record, deliver.pauses.append)
    return deliver


@pytest.mark.parametrize(
    "faults",
    [
        [429, 429],
        ["lose response"],
        ["lose request"],
        [500, "internal_error", "lose response"],
        [None, None, "lose response"],
        [None, "lose request"],
    ],
)
def test_each_part_of_a_dm_is_posted_once_and_recorded(slack, record, send, faults):
    slack.fail("chat.postMessage", *faults)
    slack.fail("conversations.replies", 429)
    send(DM, "one", "two", "three")
    assert [post["text"] for post in slack.posts] == ["one", "two", "three"]
    assert record.posts(DM, "1.1") == [post["ts"] for post in slack.posts]


def test_in_a_channel_a_post_in_doubt_is_not_repeated_and_the_rest_still_follows(slack, send):
    slack.fail("chat.postMessage", 429, "lose response")
    with pytest.raises(SlackError, match="not sent again"):
        send(CHANNEL, "one", "two")
    assert [post["text"] for post in slack.posts] == ["one", "two"]


def test_so_too_in_a_dm_that_slack_will_not_show(record):
    with TerseSlack() as slack:
        slack.fail("chat.postMessage", "lose response")
        with pytest.raises(SlackError, match="not sent again"):
            courier_for(slack, record, lambda _: None).send(taken(record, DM), ["one", "two"])
    assert [post["text"] for post in slack.posts] == ["one", "two"]


def test_a_held_reply_delays_no_other_thread_and_a_restart_would_know_it_unsent(slack, record):
    def pause(_seconds):
        (held,) = record.unfinished()
        sent.append(courier_for(slack, record, None).was_sent(held))
        courier.send(taken(record, CHANNEL, "2.2"), ["busy"])

    sent, courier = [], courier_for(slack, record, pause)
    slack.fail("chat.postMessage", 429)
    courier.send(taken(record, CHANNEL), ["answer"])
    assert sent == [False]
    assert [post["text"] for post in slack.posts] == ["busy", "answer"]


def test_a_frozen_runner_is_not_connected(record, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    record.report(Runner(4242, "here", True, "connected to Slack", time.time() - 16))
    with listening("tester"), pytest.raises(DirectorError, match="no sign of life"):
        checks.connection(record, "tester", None, None)


def test_a_refusal_is_final_and_an_outage_is_waited_out_for_a_while(slack, send):
    slack.fail("chat.postMessage", "not_in_channel")
    with pytest.raises(SlackError, match="not_in_channel"):
        send(CHANNEL, "one")
    assert not send.pauses
    slack.stop()
    with pytest.raises(NotSent):
        send(CHANNEL, "one")
    assert send.pauses == list(PAUSES)


def test_a_message_stays_claimed_after_a_teardown_until_it_is_old(tmp_path):
    now, message = [0], Message(DM, "1.1", "1.1", "U1")
    with Record(tmp_path / "agent.db", lambda: now[0]) as record:
        assert record.take(message, "first")
        record.add_post(message, "1.2")
        record.retire()
        assert not record.taken_by("first")
        assert not record.take(message, "second")
        now[0] = KEEP_SECONDS + 1
        assert record.take(message, "second")
        assert not record.posts(DM)


def test_the_first_format_opens_whole(tmp_path):
    with closing(sqlite3.connect(tmp_path / "agent.db")) as db:
        db.executescript((ROOT / "tests/samples/agent-1.sql").read_text())
    with Record(tmp_path / "agent.db") as record:
        answered = Entry(Message("D1", "1.1", "1.1", "U1"), 1700000000.0, Outcome.ANSWERED)
        waiting = Entry(Message("C1", "2.2", "2.1", "U2"), 1700000001.0, Outcome.TAKEN)
        assert record.taken_by("0a1b2c3d4e5f") == [answered, waiting]
        assert record.unfinished() == [waiting]
        assert record.posts("D1") == ["1.2"]
        assert record.runner() == Runner(4242, "0a1b2c3d4e5f", True, "connected to Slack", 1700000002.0)


def test_a_newer_or_damaged_record_is_refused_and_kept(tmp_path):
    with closing(sqlite3.connect(tmp_path / "newer.db")) as db:
        db.execute("PRAGMA user_version = 2")
    shutil.copy(__file__, tmp_path / "damaged.db")
    for name, cause in (("newer.db", "newer Director"), ("damaged.db", "move it aside")):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(DirectorError, match=cause):
            Record(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before
