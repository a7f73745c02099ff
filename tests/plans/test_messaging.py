import pytest

from tests.rigs.agent_stack import slack, store_tokens
from tests.rigs.slack import APP_TOKEN, BOT_TOKEN

__all__ = ["slack"]
pytestmark = pytest.mark.usefixtures("quiet")
PLAN = "plans/messaging.slack.md"


@pytest.fixture(autouse=True)
def plan(box):
    box.run("director", "init", "messaging.slack.md")


@pytest.mark.slow
def test_a_wrong_token_is_asked_for_again_and_teardown_removes_only_the_one_it_stored(box, slack):
    store_tokens(box, bot=None)
    terminal = box.terminal("director", "apply", PLAN, "--yes")
    terminal.logfile_read = screen = (box.root / "screen").open("w+")
    with screen:
        terminal.expect("under OAuth & Permissions")
        for typed, answer in (
            (APP_TOKEN, "swapped"),
            (BOT_TOKEN[:-1], "invalid_auth"),
            (f" {BOT_TOKEN} ", "stored in"),
        ):
            terminal.expect(r"\(xoxb-…, hidden\)")
            terminal.sendline(typed)
            terminal.expect(answer)
        terminal.read()
        assert terminal.wait() == 0
    assert set(box.results(PLAN).values()) == {"PASS"}
    for text in ((box.root / "screen").read_text(), box.read(PLAN)):
        assert BOT_TOKEN[5:-1] not in text
        assert APP_TOKEN[5:] not in text

    moved = box.run("director", "apply", PLAN, "--set=KEYCHAIN_ACCOUNT=other", code=3)
    assert "Step 2 is about to make a second thing" in moved.output
    assert "Delete App" in box.run("director", "teardown", PLAN, "--yes").output
    box.run("director", "secret", "has", "slack-bot-token", code=1)
    box.run("director", "secret", "has", "slack-app-token")


@pytest.mark.slow
def test_swapped_tokens_with_no_terminal_are_explained_and_kept(box, slack):
    store_tokens(box, bot=APP_TOKEN, app=BOT_TOKEN)
    done = box.run("director", "apply", PLAN, "--yes", code=3)
    assert "the two are swapped" in done.output
    assert box.state(PLAN)["status"] == "waiting"
    assert not slack.calls


@pytest.mark.slow
def test_a_rotated_token_is_asked_for_without_creating_the_app_again(box, slack):
    store_tokens(box)
    slack.bot_token += "2"
    asked = box.run("director", "apply", PLAN, "--yes", code=None).output
    assert "Slack rejects slack-bot-token" in asked and "manifest_json" not in asked
    slack.fail("auth.test", "account_inactive")
    assert "uninstalled or deleted" in box.run("director-slack", "has-app", code=1).stderr
