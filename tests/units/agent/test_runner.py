"""`slack-agent run`, with the real slack-bolt between a fake Slack and a scripted Ollama."""

import re
import signal
import threading

import pytest

from tests.rigs.agent_stack import TOKENS
from tests.rigs.sandbox import wait_for
from tests.rigs.scripted_ollama import Held, fails
from tests.rigs.slack import APP_TOKEN, BOT_TOKEN, BOT_USER, DM, PERSON

pytestmark = pytest.mark.slow


class Agent:
    def __init__(self, box, slack):
        self.box, self.slack, self.path = box, slack, box.root / "agent.log"
        box.env |= TOKENS

    def start(self, **env):
        with self.path.open("a") as log:
            self.process = self.box.start("slack-agent", "run", env=env, stdout=log)

    def connect(self, **env):
        before = self.log.count("INFO connected")
        self.start(**env)
        self.logs("INFO connected", before + 1)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def logs(self, text, times=1):
        wait_for(
            lambda: self.log.count(text) >= times or self.process.poll() is not None, f"{text!r} in the log"
        )
        assert self.log.count(text) >= times, self.log

    def settles(self, replies):
        """Wait until it has finished with that many messages, and acknowledged everything."""
        self.logs("INFO replied", replies)
        wait_for(lambda: not self.slack.unacknowledged, "every acknowledgement")

    @property
    def log(self):
        return self.path.read_text() if self.path.exists() else ""


@pytest.fixture
def agent(box, slack, ollama):
    running = Agent(box, slack)
    yield running
    assert not any(secret in running.log for secret in (BOT_TOKEN, APP_TOKEN, "Traceback"))


def test_it_answers_people_in_their_threads_and_acknowledges_everything_else(agent, slack, ollama, box):
    agent.connect(ADMIN_USER="U0OWNER")
    assert "No message has reached" in box.run("slack-agent", "round-trip", code=1).stderr
    ollama.script(f"<think>private</think>**Hi** <!channel> {BOT_TOKEN}", "Second.", "word " * 1000)

    direct = slack.dm("is 1 &lt; 2, my confidant?")
    assert slack.reply(direct) == "*Hi* &lt;!channel&gt; [redacted]"
    mention = slack.mention(f"so <@{BOT_USER}> what now?", user="U0OWNER", thread_ts="1600000000.000001")
    assert slack.reply(mention) == "Second."
    slack.dm("from a bot", bot_id="B0OTHER")
    slack.dm("", subtype="message_changed")
    slack.dm("", subtype="message_deleted")
    slack.emit(type="reaction_added")
    slack.deliver({"command": "/think", "ts": "1"}, kind="slash_commands")
    long = slack.dm("at length")
    agent.settles(3)

    assert len(slack.posts) == 4
    assert " ".join(slack.replies(long)).split() == ["word"] * 1000
    assert not any(post["unfurl_links"] or post["unfurl_media"] for post in slack.posts)
    (guest, question), (admin, other), _ = (chat["messages"] for chat in ollama.chats)
    assert (question["content"], other["content"]) == ("is 1 < 2, my confidant?", "so what now?")
    assert "this is a guest" in guest["content"]
    assert "this is your owner" in admin["content"]
    assert f"user={PERSON} channel={DM} length=26" in agent.log
    kept = b"".join(file.read_bytes() for file in box.home.rglob("*") if file.is_file())
    assert "confidant" not in agent.log
    assert b"confidant" not in kept
    assert long["ts"] in box.run("slack-agent", "round-trip").stdout

    agent.process.terminate()
    assert agent.process.wait() == 0
    assert "not running" in box.run("slack-agent", "status", code=1).stderr


def test_it_says_that_it_cannot_read_an_attachment_and_has_its_app_to_itself(agent, slack, ollama, box):
    agent.connect()
    with_text = slack.dm("summarise this", subtype="file_share", files=[{"id": "F1"}, {"id": "F2"}])
    assert re.fullmatch(r"(?s)Scripted answer\..*can't read the 2 attachments.*", slack.reply(with_text))
    agent.settles(1)
    assert "can't read the attachment" in slack.reply(slack.dm("", subtype="file_share"))
    assert len(ollama.chats) == 1
    second = box.run("slack-agent", "run", env={"DIRECTOR_ENV": "staging"}, code=1)
    assert "has the same Slack app" in second.stderr


def test_a_message_that_overlaps_is_told_at_once_and_a_note_proves_no_round_trip(agent, slack, ollama, box):
    agent.connect()
    ollama.script(held := Held(fails(500, "out of memory at /home/owner")))
    first = slack.dm("slow one")
    assert held.reached.wait(60)

    assert "busy" in slack.reply(slack.dm("second"))
    assert not slack.replies(first)
    held.release()
    assert slack.reply(first) == "_My model failed to answer. Please try again._"
    agent.settles(2)
    assert len(ollama.chats) == 1
    assert "out of memory" in agent.log
    assert "a note in place" in box.run("slack-agent", "round-trip", code=1).stderr
    assert slack.reply(slack.dm("third")) == "Scripted answer."

    # With a revoked bot token, it exits at the first reply.
    slack.bot_token = "revoked"
    slack.dm("fourth")
    assert agent.process.wait(60) == 1
    assert "error: Slack rejects slack-bot-token" in agent.log


def test_one_reply_across_redelivery_and_restarts(agent, slack, ollama):
    agent.connect()
    answered = slack.dm("one")
    slack.deliver(answered)
    agent.settles(1)

    # Killed with one message still at the model, and with another's reply posted but not yet confirmed.
    ollama.script(held := Held("Too late."))
    thinking = slack.dm("two")
    assert held.reached.wait(60)
    killed = threading.Event()
    slack.fail("chat.postMessage", lambda: killed.wait(60))
    posted = slack.dm("three")
    slack.reply(posted)
    agent.kill()
    killed.set()
    held.release()

    while_down = slack.dm("four")
    for event in (answered, thinking, posted):
        slack.deliver(event)
    agent.connect()
    agent.settles(3)
    agent.logs("had got through")
    assert [slack.replies(event) for event in (answered, thinking, posted, while_down)] == [
        ["Scripted answer."],
        ["_I was restarted before I could answer. Please ask again._"],
        ["_I'm busy with another message. Please ask again in a moment._"],
        ["Scripted answer."],
    ]


def test_one_reply_whatever_happens_to_the_socket_or_the_post(agent, slack):
    agent.connect(SLACK_AGENT_PING_SECONDS="0.2")
    # This reply's pauses pass while the socket is silent.
    slack.fail("chat.postMessage", 429, "lose response")
    events = [slack.dm("hello")]
    agent.logs("reply held")
    for fault in (slack.go_silent, slack.drop_socket, slack.ask_to_reconnect):
        made = slack.connections_made
        fault()
        events.append(slack.dm("anyone there?"))
        wait_for(lambda made=made: slack.connections_made > made, "a new connection")
        agent.settles(len(events))
    assert [slack.replies(event) for event in events] == [["Scripted answer."]] * 4
    assert agent.log.count("reply held") == 2
    assert "disconnected from Slack" in agent.log


def test_with_a_revoked_app_token_it_reports_being_deaf_and_then_exits(agent, slack, box):
    agent.connect(SLACK_AGENT_PING_SECONDS="0.2", SLACK_AGENT_PATIENCE_SECONDS="2")
    slack.app_token = "revoked"
    slack.drop_socket()
    agent.logs("disconnected from Slack")
    box.run("slack-agent", "status", code=1)
    assert agent.process.wait(60) == 1
    assert "Slack rejects slack-app-token" in agent.log


def test_it_waits_for_ollama_and_status_follows_it(agent, slack, ollama, box):
    ollama.stop()
    agent.start()
    agent.logs("waiting for Ollama")
    assert "is waiting for Ollama" in box.run("slack-agent", "status", code=1).stderr
    ollama.start()
    pid = agent.process.pid
    assert f"(pid {pid}) is connected" in box.run("slack-agent", "status", "--wait=60", "--current").stdout
    assert (
        "other inputs" in box.run("slack-agent", "status", "--current", env={"TRIGGERS": "dm"}, code=1).stderr
    )

    agent.process.send_signal(signal.SIGINT)
    assert agent.process.wait() == 0


def test_it_keeps_its_connection_to_itself_and_notices_a_drop_without_pings(agent, slack, box):
    agent.connect(SLACK_AGENT_PING_SECONDS="3600")
    second = box.start("slack-agent", "run")
    assert "left unopened" in box.run("director-slack", "socket").stdout
    assert "already running" in second.communicate()[0]
    assert (second.returncode, slack.connections_made) == (1, 1)
    slack.drop_socket()
    agent.logs("disconnected from Slack")


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"AGENT_MODEL": "scripted:v2"}, "has no model scripted:v2 (it has: scripted:latest)"),
        ({"SLACK_BOT_TOKEN": BOT_TOKEN + "x"}, "Slack rejects slack-bot-token (invalid_auth)"),
        ({"SLACK_APP_TOKEN": ""}, "There is no slack-app-token"),
    ],
)
def test_it_fails_loudly_at_the_start(agent, slack, box, env, cause):
    assert cause in box.run("slack-agent", "run", env=env, code=1).stderr
    assert slack.connections_made == 0


def test_with_thread_memory_a_follow_up_sees_its_own_thread_until_a_restart(agent, slack, ollama, box):
    def asked(text, replies, **fields):
        event = slack.mention(text, **fields)
        agent.settles(replies)
        return event["ts"], [message["content"] for message in ollama.chats[-1]["messages"][1:]]

    agent.connect(THREAD_MEMORY="on")
    ollama.script("<think>hm</think>Lisbon.")
    thread, _ = asked("!think Capital of Portugal?", 1)
    assert asked("Elsewhere", 2)[1] == ["Elsewhere"]
    assert asked("And Spain?", 3, thread_ts=thread)[1] == ["Capital of Portugal?", "Lisbon.", "And Spain?"]
    assert "no memory" not in ollama.chats[-1]["messages"][0]["content"]
    assert not [path for path in box.root.rglob("*") if path.is_file() and b"Portugal" in path.read_bytes()]

    agent.kill()
    agent.connect(THREAD_MEMORY="on")
    assert asked("And France?", 4, thread_ts=thread)[1] == ["And France?"]
    assert ["no longer have" in post["text"] for post in slack.posts] == [False, False, False, True]

    agent.kill()
    agent.connect()
    for replies in (5, 6):
        assert asked("And Italy?", replies, thread_ts=thread)[1] == ["And Italy?"]
