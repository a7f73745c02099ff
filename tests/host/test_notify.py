"""Real Apprise, against a receiver on loopback."""

import json
import os
import shutil
from unittest.mock import patch

import pytest
from keyring.backends import fail

from director.host import notify as module
from director.host.errors import HostError
from director.host.notify import flush, notify
from director.host.paths import data_dir, private_dir
from director.host.secrets import set_secret
from tests.rigs.receiver import Receiver
from tests.rigs.sandbox import ROOT


@pytest.fixture
def receiver(box, monkeypatch):
    monkeypatch.setattr(module, "PAUSES", (0, 0))
    monkeypatch.setattr("keyring.get_keyring", fail.Keyring)
    server = Receiver()
    with patch.dict(os.environ, box.env, clear=True):
        yield server
    server.stop()


def test_a_message_goes_to_the_stored_url_masked_and_pinging_no_one(receiver):
    assert notify("nobody", "listens") is None
    set_secret("notify-url", receiver.url, environment="staging")
    body = f"@channel <!here> x@everyone <@U1> me@example.org db://a:pw@db {receiver.url}"
    assert notify("web drifted", body, environment="staging") is None
    ((title, heard),) = receiver.heard
    assert (title, heard.replace("\u200b", "|")) == (
        "web drifted",
        "@|channel <|!here> x@|everyone <|@|U1> me@example.org db://a:•••@db •••",
    )


def test_a_locked_keyring_is_a_failure_only_once_a_url_was_stored(receiver):
    with patch("director.host.keychain.read", side_effect=HostError("locked")):
        assert notify("nobody", "listens") is None
        with patch("director.host.keychain.write"):
            set_secret("notify-url", receiver.url)
        assert notify("somebody", "listens", environment="staging") == "locked"


def test_a_message_is_tried_again_then_kept_and_no_one_hears_it_twice(receiver):
    other = Receiver()
    both = f"{receiver.url}, {other.url}"
    receiver.refusals = 2
    assert notify("a", "1", both) is None
    receiver.refusals = 4
    why = notify("b", "2", both)
    assert "it is kept" in why and flush(both) == why
    assert "private-topic" not in why + data_dir("notifications.json").read_text()
    assert notify("c", "3", both) is None
    assert flush(both) is None
    other.stop()
    assert receiver.heard == other.heard == [("a", "1"), ("b", "2"), ("c", "3")]


def test_a_bad_url_is_not_quoted_and_a_damaged_queue_stops_nothing(receiver):
    assert "private" not in notify("a", "1", "nonsense://private")
    (private_dir(data_dir()) / "notifications.json").write_text("{")
    assert notify("a", "1", receiver.url) is None
    assert receiver.heard == [("a", "1")]


def test_a_message_keeps_its_type_while_it_waits_and_stays_text(receiver):
    receiver.refusals = 3
    assert "it is kept" in notify("a", "1", receiver.url, kind="success")
    assert notify("b", "<b> & c", f"{receiver.url}?format=html") is None
    assert flush(receiver.url) is None
    assert receiver.types == ["failure", "success"]
    assert "&lt;b&gt;" in receiver.heard[0][1]


@pytest.mark.parametrize("version", [1, 2])
def test_the_stored_sample_is_kept_for_its_own_receiver(receiver, monkeypatch, version):
    monkeypatch.setattr(module, "KEEP_SECONDS", 10**10)
    queue = private_dir(data_dir()) / "notifications.json"
    shutil.copy(ROOT / f"tests/samples/notifications-{version}.json", queue)
    assert notify("a", "1", receiver.url) is None
    assert json.loads(queue.read_text()) == json.loads(
        (ROOT / "tests/samples/notifications-2.json").read_text()
    )
