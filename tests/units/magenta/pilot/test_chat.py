import pexpect
import pytest

from tests.rigs.scripted_ollama import Held, calls
from units.magenta.errors import BadInput
from units.magenta.pilot.typed import parse
from units.magenta.turns.rule import MIXED


@pytest.mark.slow
def test_a_conversation_at_a_terminal(world, ollama_rig):
    world.configure(ollama_rig.config)
    remember = calls(("create_context_slot", {"slot_name": "pets", "initial_content": "a cat"}))
    ollama_rig.script(remember, "Noted.\x1b]0;x\x07", slow := Held("Too late."))
    chat = world.box.terminal("magenta", "chat")
    for typed, shown in [
        ("I have a cat.", r"create_context_slot: created pets.*Noted\.\\x1b"),
        ("/get_block ctx_slot_pets", r"  1\| a cat"),
        ("/get_blok", "there is no /get_blok"),
        ("/help", "/replace_block_lines label start_line end_line new_content"),
    ]:
        chat.expect_exact("you> ")
        chat.sendline(typed)
        chat.expect(shown)
    chat.expect_exact("you> ")
    chat.sendline("Think hard.")
    assert slow.reached.wait(60)
    chat.sendintr()
    chat.expect("Interrupted.*you> ")
    slow.release()
    chat.sendline("/quit")
    chat.expect(pexpect.EOF)
    assert chat.wait() == 0


@pytest.mark.slow
def test_one_message_or_piped_lines(world, ollama_rig):
    world.configure(ollama_rig.config)
    ollama_rig.script("Hello.\nAgain.")
    assert "updated: true" in world.magenta("chat", "/set_block", "persona", "It's a=b").stdout
    piped = world.magenta(
        "chat", stdin="\ufeff/get_block nothing\r\nHi\r\n/get_block persona false\r\n", code=1
    )
    assert piped.stdout == "Hello.\nAgain.\nIt's a=b\n"
    assert piped.stderr.startswith("error: There is no block nothing")


def test_a_call_to_a_tool_that_does_not_exist_is_shown_as_failed(world, ollama_rig):
    world.configure(ollama_rig.config)
    ollama_rig.script(calls(("remember_this", {})), "Saved!")
    assert "✗ remember_this failed: There is no tool" in world.magenta("chat", "Remember this.").stderr


def test_after_outside_text_it_asks_there_and_then(world, ollama_rig):
    agent = world.configure(ollama_rig.config).open()
    agent.store.put(MIXED, True)
    writes = [("update_zeitgeist", {"content": text}) for text in ("My biopsy.\x1b[2K", "It rains.")]
    ollama_rig.script(calls(*writes), "Done.")
    chat = world.box.terminal("magenta", "chat", "Go on.")
    for shown, typed in ((r"My biopsy\.\\x1b", "n"), (r"It rains\.", "y")):
        chat.expect(rf"write to zeitgeist.*\+ {shown}.*Allow it\? \[y/N\]")
        chat.sendline(typed)
    chat.expect("your operator said no.*Done")
    chat.expect(pexpect.EOF)
    assert chat.wait() == 0
    assert (agent.mind.blocks.get("zeitgeist").value.splitlines()[1:], agent.drafts.newest()) == (
        ["It rains."],
        [],
    )


@pytest.mark.parametrize(
    ("typed", "args"),
    [
        ("//etc is a folder", {"content": "/etc is a folder"}),
        ("/list_passages query_text='barn owls' 5", {"query_text": "barn owls", "limit": "5"}),
        ('/set_block {"label": "a", "value": "x\\ny"}', {"label": "a", "value": "x\ny"}),
        ('/update_tool_env env=\'{"A": "1"}\'', {"env": {"A": "1"}}),
    ],
)
def test_the_forms_of_a_command(typed, args):
    assert parse(typed)["args"] == args


@pytest.mark.parametrize("typed", ["/set_block persona two words", "/get_block 'a", "/harness_action [1]"])
def test_a_command_that_cannot_be_read(typed):
    with pytest.raises(BadInput, match="cannot read that"):
        parse(typed)
