"""plans/social.bluesky.md, on a real Bluesky network."""

import pytest

from director.host.secrets import stored_secret
from tests.rigs.minds import ON_LETTA

pytestmark = [*ON_LETTA, pytest.mark.usefixtures("quiet")]

PLAN = "plans/social.bluesky.md"


@pytest.fixture
def account(world, bluesky):
    del world.box.env["MAGENTA_HOME"]
    world.box.run("director", "init", "social.bluesky.md")
    return bluesky.account("agent")


def apply(account, server):
    inputs = {
        "INSTANCE": "iris",
        "BSKY_USERNAME": f"@{account.handle}",
        "PDS_URI": server,
        "KEYCHAIN_ACCOUNT": "",
    }
    return ["director", "apply", PLAN, *(f"--set={name}={value}" for name, value in inputs.items())]


def stored():
    return stored_secret("iris-bsky-password")


def test_it_stores_only_a_password_that_works_changes_it_and_removes_it_again(box, account, proxy):
    refused = box.run(*apply(account, proxy.url), env={"BSKY_PASSWORD": "not-the-password"}, code=1)
    assert "Invalid identifier or password" in refused.output and not stored()

    terminal = box.terminal(*apply(account, proxy.url))
    terminal.expect("App password for")
    terminal.waitnoecho()
    terminal.sendline(account.password)
    screen = terminal.read()
    assert terminal.wait() == 0, screen
    state = box.state(PLAN)
    assert [row["result"] for row in state["checks"]] == ["PASS"] * 3
    assert state["realized"] == {"did": account.did} and proxy.count("createSession") == 2
    written = [path.read_bytes() for path in box.cwd.rglob("*") if path.is_file()]
    assert not any(account.password.encode() in text for text in [screen.encode(), *written])

    account.call("com.atproto.server.revokeAppPassword", name="agent")
    new = account.call("com.atproto.server.createAppPassword", name="new")["password"]
    box.run("director", "update", PLAN, env={"BSKY_PASSWORD": "a-wrong-one"}, code=1)
    assert stored() == account.password
    box.run("director", "update", PLAN, env={"BSKY_PASSWORD": new})
    assert (stored(), box.state(PLAN)["status"]) == (new, "live")

    box.run("director", "teardown", PLAN, "--yes")
    assert not stored()
    assert box.run("magenta", "config", "get", "bluesky.username", env={"INSTANCE": "iris"}).stdout == "\n"


def test_a_password_that_was_there_is_borrowed_and_stays(box, account, bluesky):
    box.run("director", "secret", "set", "iris-bsky-password", "--stdin", stdin=account.password)
    box.run(*apply(account, bluesky.pds), env={"BSKY_PASSWORD": "only in this shell"})
    box.run("director", "teardown", PLAN, "--yes")
    assert stored()


def test_it_passes_director_test(box, account, bluesky):
    command = "director", "test", *apply(account, bluesky.pds)[2:], "--yes"
    box.run(*command, env={"BSKY_PASSWORD": account.password})
    assert not stored()
