"""Search by meaning, with the real model."""

import shutil

import pytest

from tests.rigs import embedding
from tests.rigs.sandbox import free_port, wait_for
from tests.units.memory.world import call_over_http, said, session
from units.memory.meaning import indexing, search
from units.memory.meaning.search import Meaning
from units.memory.store.database import opened

FACTS = {
    "db": "We settled on Postgres, since the reports need joins.",
    "dog": "The puppy chewed through my best shoes again.",
    "trip": "Flights to Lisbon are booked for the spring.",
    "bill": "The invoice from the plumber is still unpaid.",
}
LINES = [said(uid, n, text=text, thread=uid) for n, (uid, text) in enumerate(FACTS.items())]
PET = "Which pet destroyed footwear?"
real = pytest.mark.real


@pytest.fixture
def indexed(empty):
    """A record that indexes whatever it is given."""

    def add(*lines):
        empty.add(*lines)
        with opened(empty.path, "write") as db:
            while indexing.embed_some(db, empty.meaning.model(), newest_first=True):
                pass

    empty.meaning, empty.add_indexed = Meaning(embedding.model()), add
    return empty


def vectors(record):
    with opened(record.path, "read") as db:
        rows = db.execute("SELECT uid, vector FROM vectors LEFT JOIN entries e ON e.id = entry")
        return dict(map(tuple, rows))


def test_with_no_model_words_work_and_the_answer_says_so(box, empty):
    empty.add(*LINES)
    answer = box.run("memory-record", "call", "search_messages", "query=puppy").stdout
    assert answer.startswith("[dog]")
    assert "by words alone: the model is not installed; `memory-record model`" in answer
    assert "not installed" in box.run("memory-record", "model", "--check", code=1).stderr
    assert "words alone" not in empty.ask("search_messages", query="puppy", exact=True)


def test_a_failed_download_and_another_models_folder_are_explained(box):
    dead = {"HF_ENDPOINT": f"http://127.0.0.1:{free_port()}", "HF_HUB_OFFLINE": "1"}
    assert "MEMORY_RECORD_MODEL=off" in box.run("memory-record", "model", env=dead, code=1).stderr
    theirs = box.write("theirs/tokenizer.json", "{}")
    refused = box.run("memory-record", "model", env=dead | {"MEMORY_RECORD_MODEL": "theirs"}, code=1)
    assert "choose another" in refused.stderr and theirs.read_text() == "{}"


@real
def test_a_paraphrase_is_found_and_nonsense_is_not(indexed):
    minutes = "The quarterly figures were read out. " * 80 + "My tooth aches, and the gum is swollen. " * 12
    long = said("long", 9, text=minutes, thread="l")
    indexed.add_indexed(*LINES, long)
    for query, uid in {PET: "dog", "holiday in Portugal": "trip", "database choice": "db"}.items():
        assert indexed.ids("search_messages", query=query)[0] == uid
    assert indexed.ids("search_messages", query="dental pain")[0] == "long"
    answer = indexed.ask("search_messages", query=PET)
    assert "(close in meaning)" in answer and "words alone" not in answer
    assert indexed.ask("search_messages", query="xqzzy") == "No message matches."
    assert "reads only English" in indexed.ask("search_messages", query="Где собака?")

    indexed.add(said("new", 20))
    assert "searched by words alone: 1." in indexed.ask("search_messages", query=PET)


@real
@pytest.mark.parametrize("few", [0, 100])
def test_own_memory_and_filters_hold(indexed, monkeypatch, few):
    monkeypatch.setattr(search, "FEW", few)
    thought = said("thought", 7, "nova", "That hound ruined the boots.", kind="thought", thread="shared")
    mine = said("mine", 8, "rex", "A kitten scratched my slippers.", thread="shared", project="/p/home")
    indexed.add_indexed(said("first", -9, "rex", thread="early"), *LINES, thought, mine)
    assert {"dog", "thought", "mine"} <= set(indexed.ids("search_messages", query=PET))
    assert indexed.ids("remember", query=PET) == ["mine"]
    for filters, uid in [
        ({"sender": "nova"}, "thought"),
        ({"kind": "thought"}, "thought"),
        ({"project": "home"}, "mine"),
        ({"since": "mine"}, "mine"),
        ({"before": "trip"}, "dog"),
    ]:
        assert indexed.ids("search_messages", query=PET, **filters) == [uid]


@real
def test_a_crowd_of_closer_messages_does_not_hide_the_callers_own(indexed, monkeypatch):
    monkeypatch.setattr(search, "CANDIDATES", 3)
    crowd = [said(f"c{n}", n, text=FACTS["dog"], thread="theirs") for n in range(1, 9)]
    indexed.add_indexed(said("mine", 0, "rex", "A kitten scratched my slippers.", thread="t"), *crowd)
    assert indexed.ids("remember", query=PET) == indexed.ids("search_messages", query=PET, sender="rex")
    assert indexed.ids("remember", query=PET) == indexed.ids("search_messages", query=PET, before="c1")
    assert indexed.ids("remember", query=PET) == ["mine"]


@real
def test_forgetting_takes_the_vector_from_the_file_even_while_it_is_being_made(box, indexed, monkeypatch):
    indexed.add_indexed(*LINES)
    assert indexed.ids("search_messages", query=PET) == ["dog"]
    vector = vectors(indexed)["dog"]
    assert vector in indexed.path.read_bytes()
    box.run("memory-record", "forget", "--message", "dog")
    assert vector not in indexed.path.read_bytes()
    assert indexed.ids("search_messages", query=PET) == []

    def forget_meanwhile(text):
        box.run("memory-record", "forget", "s0")
        return [text]

    monkeypatch.setattr(indexing, "passages", forget_meanwhile)
    indexed.add_indexed(*session(("user", FACTS["dog"])))
    assert vectors(indexed).keys() == FACTS.keys() - {"dog"}


@real
def test_the_server_takes_up_the_model_and_indexes_and_index_catches_up(box, empty):
    folder, port = box.root / "model", free_port()
    box.env["MEMORY_RECORD_MODEL"] = str(folder)
    empty.add(*LINES)
    key = box.run("memory-record", "key", "add", "rex").stdout.strip()
    server = box.start("memory-record", "serve", "--port", port)
    assert "Serving" in server.stdout.readline()

    def ask():
        return call_over_http(f"http://127.0.0.1:{port}", key, "search_messages", query=PET)

    assert "the model is not installed" in ask()
    shutil.copytree(embedding.model(), folder)
    wait_for(lambda: len(vectors(empty)) == len(LINES), "the server to index")
    assert ask().startswith("[dog]")
    server.terminate()
    assert server.wait() == 0

    empty.add(said("new", 20))
    terminal = box.terminal("memory-record", "index")
    terminal.expect("100%")
    terminal.expect_exact("Indexed 1 message;")
    assert box.run("memory-record", "status", "--json").json()["unindexed"] == 0
