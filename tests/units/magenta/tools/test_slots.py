import json

import pytest

from tests.units.magenta.playing import call, play
from tests.units.magenta.world import use
from units.magenta.features import notes
from units.magenta.features.notes import slot_label
from units.magenta.mind import MindUnavailable


def slots(agent):
    blocks = agent.mind.blocks.attached()
    return {b.label.removeprefix("ctx_slot_"): b.value for b in blocks if b.label.startswith("ctx_slot_")}


def archive(agent):
    return [(passage.text, passage.tags) for passage in agent.mind.passages.recent()]


def test_slots_are_made_written_moved_and_shown_to_the_model(world, mind_rig):
    agent = world.configure(mind_rig.config).open()
    *_, listed, inspected, _ = play(
        agent,
        mind_rig,
        call("create_context_slot", slot_name="To-Do List!", initial_content="b #1", size_limit=500),
        call("create_context_slot", slot_name="done"),
        call("write_to_slot", slot_name="to_do_list", content="c #22 x.x", mode="append"),
        call("write_to_slot", slot_name="ctx_slot_to_do_list", content="a x.x xyx", mode="prepend"),
        call("remove_from_slot", slot_name="to do list", pattern=" x.x", archive_removed=True),
        call(
            "move_between_slots",
            source_slot="to_do_list",
            target_slot="done",
            content_pattern=r"(#)\d+",
            use_regex=True,
        ),
        call("list_context_slots"),
        call("inspect_slot", slot_name="to_do_list"),
        call("update_zeitgeist", content="Owls are back.", mode="replace"),
    )
    assert slots(agent) == {"to_do_list": "a xyx\nb \nc ", "done": "#1\n#22"}
    assert archive(agent) == [(" x.x\n x.x", ("archived_slot", "slot:to_do_list"))]
    assert listed.startswith("2 of 20 slots in use\n\ndone: 6 of 5000 characters\n#1\n#22")
    assert inspected == "to_do_list: 11 of 500 characters (2%)\na xyx\nb \nc "
    assert agent.mind.blocks.get("zeitgeist").value == "Owls are back."
    agent.turns.run("operator", "And now?", only=[])
    assert "#22" in json.dumps(
        [each for each in mind_rig.requests[-1]["messages"] if each["role"] in ("system", "user")]
    )


def test_text_goes_to_the_archive_and_comes_back(world, mind_rig):
    agent = world.configure(mind_rig.config).open()
    stale = agent.mind.passages.add("herons are stale")
    *_, found = play(
        agent,
        mind_rig,
        call("create_context_slot", slot_name="birds", initial_content="herons wade"),
        call("archive_slot_content", slot_name="birds", tags="field, notes", note="from the lake"),
        call("create_context_slot", slot_name="old", initial_content="herons nest"),
        call("delete_context_slot", slot_name="old", archive_tags=["gone"]),
        call("create_archival_passage", content="swifts sleep aloft", tags=["fact"]),
        call("delete_archival_passage", passage_id=stale.id),
        call("restore_from_archival", query="herons", target_slot="back", tags_filter=["gone"]),
        call("restore_from_archival", query="swifts", target_slot="back", mode="append"),
        call("conversation_search", query="herons"),
    )
    assert slots(agent) == {"birds": "", "back": "herons nest\nswifts sleep aloft"}
    assert sorted((hit["text"], hit["tags"]) for hit in json.loads(found)) == [
        ("herons nest", ["archived_slot", "gone", "slot:old"]),
        ("herons wade\n\nNote: from the lake", ["archived_slot", "field", "notes", "slot:birds"]),
    ]


@pytest.mark.parametrize("name", ["My Notes", "my-notes", "ctx_slot_my_notes", "CTX slot ctx_slot_my_notés!"])
def test_a_slots_name_has_one_form(name):
    assert slot_label(name.replace("é", "eé")) == "ctx_slot_my_notes"


@pytest.fixture
def filled(agent):
    assert use(agent, "create_context_slot", slot_name="a", initial_content="keep this").ok
    assert use(agent, "create_context_slot", slot_name="b", initial_content="x" * 495, size_limit=500).ok
    return agent


def test_a_refused_call_says_why_and_changes_nothing(filled):
    filled.mind.passages.add("a long passage " * 50)
    before = slots(filled), archive(filled)
    for (name, arguments), why in [
        (call("create_context_slot", slot_name="A"), "already a block"),
        (call("create_context_slot", slot_name="日本"), "needs at least one of"),
        (call("create_context_slot", slot_name="c", size_limit=499), "size_limit"),
        (call("create_context_slot", slot_name="c", size_limit=500, initial_content="x" * 501), "holds 500"),
        (call("write_to_slot", slot_name="b", content="12345", mode="append"), "holds 500"),
        (call("write_to_slot", slot_name="a", content="x", mode="apend"), "mode"),
        (call("write_to_slot", slot_name="persona", content="x"), "Your slots: a, b"),
        (
            call("move_between_slots", source_slot="a", target_slot="b", content_pattern="keep this"),
            "holds 500",
        ),
        (call("move_between_slots", source_slot="a", target_slot="A", content_pattern="keep"), "same slot"),
        (call("move_between_slots", source_slot="a", target_slot="c", content_pattern="keep"), "no slot"),
        (call("remove_from_slot", slot_name="a", pattern="z*", use_regex=True), "nothing in a matches"),
        (call("remove_from_slot", slot_name="a", pattern="(", use_regex=True), "not a regular expression"),
        (call("remove_from_slot", slot_name="a", pattern="p ", use_regex=False, extra=1), "extra"),
        (call("restore_from_archival", query="zebra", target_slot="a"), "no passage matches"),
        (call("restore_from_archival", query="passage", target_slot="b"), "holds 500"),
        (call("delete_archival_passage", passage_id="passage-0"), "no passage"),
    ]:
        result = use(filled, name, **arguments)
        assert not result.ok and why in result.text, result.text
    assert (slots(filled), archive(filled)) == before


def test_there_are_at_most_twenty_slots(agent):
    made = [use(agent, "create_context_slot", slot_name=f"s{number}").ok for number in range(21)]
    assert made == [True] * 20 + [False]
    assert use(agent, "delete_context_slot", slot_name="s0").text == "deleted s0"
    assert use(agent, "create_context_slot", slot_name="s20").ok


@pytest.mark.parametrize("failing", [1, 2], ids=["the copy fails", "the removal fails"])
@pytest.mark.parametrize("landed", [False, True], ids=["refused", "answer lost"])
def test_a_failure_in_the_middle_loses_no_text(agent, monkeypatch, failing, landed):
    writes = []

    def breaking(real):
        def write(*args):
            writes.append(args)
            if len(writes) != failing:
                return real(*args)
            if landed:
                real(*args)
            raise MindUnavailable("the mind went away")

        return write

    use(agent, "create_context_slot", slot_name="b")
    for number, (name, arguments) in enumerate(
        [
            call(
                "move_between_slots", source_slot="a", target_slot="b", content_pattern=".+", use_regex=True
            ),
            call("remove_from_slot", slot_name="a", pattern=".+", use_regex=True, archive_removed=True),
            call("archive_slot_content", slot_name="a"),
            call("delete_context_slot", slot_name="a"),
            call("compact_context", preserve_slots=False),
        ]
    ):
        agent.mind.blocks.detach("ctx_slot_a")
        agent.mind.blocks.create("ctx_slot_a", text := f"precious {number}")
        writes.clear()
        with monkeypatch.context() as patch:
            for part, method in [("blocks", "set"), ("blocks", "detach"), ("passages", "add")]:
                owner = getattr(agent.mind, part)
                patch.setattr(owner, method, breaking(getattr(owner, method)))
            result = use(agent, name, **arguments)
        assert not result.ok and "went away" in result.text
        assert text in str([slots(agent), archive(agent)]), name
        assert ("the text is now in" in result.text) == (failing == 2 and name != "compact_context")


@pytest.mark.parametrize("pattern", [r"(x+x+)+y", r"(?:(?:z?){60000}){60000}y"])
def test_a_regex_cannot_hang_the_process(filled, monkeypatch, pattern):
    monkeypatch.setattr(notes, "CPU_SECONDS", 0.1)
    result = use(filled, "remove_from_slot", slot_name="b", pattern=pattern, use_regex=True)
    assert not result.ok and "takes too long" in result.text
    assert slots(filled)["b"] == "x" * 495
