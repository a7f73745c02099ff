import json
import sqlite3
from contextlib import closing

import pytest

from units.magenta.core.store import Store
from units.magenta.errors import StoreError


def test_a_failed_transaction_leaves_nothing(agent):
    with pytest.raises(KeyError), agent.store.transaction():
        agent.store.put("outer", 1)
        with agent.store.transaction():
            agent.store.put("inner", 2)
        raise KeyError
    assert (agent.store.get("outer"), agent.store.get("inner")) == (None, None)


def test_only_its_owner_can_read_it(agent):
    assert {path.stat().st_mode & 0o077 for path in agent.home.state.glob("magenta.db*")} == {0}


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: b"text" * 2000, lambda data: data[:6000]])
def test_a_damaged_store_is_named_and_left_as_it_is(world, damage):
    path = world.home.state / "magenta.db"
    Store(path).close()
    path.write_bytes(damaged := damage(path.read_bytes()))
    assert f"{path} is damaged" in world.magenta("status", code=1).stderr
    assert path.read_bytes() == damaged


def test_a_newer_store_is_refused(tmp_path):
    Store(tmp_path / "magenta.db").close()
    with closing(sqlite3.connect(tmp_path / "magenta.db")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(StoreError, match="newer Magenta"):
        Store(tmp_path / "magenta.db")


def test_processes_that_start_together_share_one_new_store(world):
    started = [world.start("heartbeat", "--quiet", "1") for _ in range(3)]
    assert [(child.communicate()[0][:11], child.returncode) for child in started] == [("quiet until", 0)] * 3


def test_an_older_agents_state_is_imported_once(world):
    legacy = world.home.state / "agent_state.json"
    legacy.write_text(
        "\ufeff" + json.dumps({"processed_notifications": ["at://a"], "responded_uris": {"at://b": "2025"}})
    )
    inbox = world.open().inbox
    assert inbox.processed("at://a") and inbox.processed("at://b") and inbox.answered("at://b")
    legacy.write_text(json.dumps({"processed_notifications": ["at://c"]}))
    assert not world.open().inbox.knows("at://c")


@pytest.mark.parametrize("text", ['{"processed_notifications": ["at://a"', "[]", '{"responded_uris": 5}'])
def test_an_older_agents_damaged_state_stops_everything(world, text):
    (world.home.state / "agent_state.json").write_text(text)
    with pytest.raises(StoreError, match=r"cannot read .*agent_state\.json"):
        world.open()
