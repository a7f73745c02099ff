"""plans/social.x.md, through the installed commands."""

import pytest

from director.host.secrets import set_secret, stored_secret
from tests.rigs.managers import use_manager
from tests.rigs.sandbox import wait_for
from tests.rigs.scripted_ollama import MODEL
from tests.rigs.x import CREDENTIALS, ENVIRONMENT

PLAN = "plans/social.x.md"
# Each applies a plan, which starts a dozen commands: too slow for the quick suite.
pytestmark = [pytest.mark.real, pytest.mark.usefixtures("quiet")]


@pytest.fixture
def box(box):
    box.run("director", "init")
    return box


def test_it_is_gated_stores_what_x_accepts_and_removes_only_that(world, box, x):
    apply = ("director", "apply", PLAN, "--set", f"X_BASE_URL={x.url}")
    assert "X bills for every post" in box.run(*apply, env=ENVIRONMENT, code=3).output
    assert x.requests == []
    wrong = box.run(*apply, "--yes", env=ENVIRONMENT | {"X_API_SECRET": "not-the-secret"}, code=1)
    assert "401" in wrong.output and stored_secret("magenta-x-api-key") is None

    box.run(*apply, "--yes", env=ENVIRONMENT)
    assert set(box.results(PLAN).values()) == {"PASS"}
    assert box.state(PLAN)["realized"] == {"account": "@magenta (1000)"}
    written = "".join(path.read_text() for path in box.cwd.rglob("*") if path.is_file())
    assert not [value for value in CREDENTIALS.values() if value in written]

    x.access_level = "read"
    assert "Read and Write" in box.run("director", "verify", PLAN, code=1).output
    box.run("director", "teardown", PLAN, "--yes")
    assert box.run("magenta", "x", "check", "--stored", code=1).stdout == "credentials are missing\n"
    assert x.count("POST") == 0


def test_credentials_that_were_there_are_neither_replaced_nor_removed(world, box, x):
    apply = ("director", "apply", PLAN, "--set", f"X_BASE_URL={x.url}", "--yes")
    set_secret("magenta-x-api-key", "someone-elses-key")
    assert "though the rest are there" in box.run(*apply, env=ENVIRONMENT, code=1).output
    assert stored_secret("magenta-x-api-key") == "someone-elses-key"

    login = box.terminal("magenta", "x", "login")
    for value in CREDENTIALS.values():
        login.expect(r"(key|secret|token): ")
        login.sendline(value)
    login.expect("logged in as @magenta")
    box.run(*apply)
    box.run("director", "teardown", PLAN, "--yes")
    box.run("magenta", "x", "check", "--stored")


def test_with_x_on_the_agents_plan_answers_a_mention(box, x, ollama_rig):
    use_manager(box, "launchd")
    mention = x.mention("Hello?")
    ollama_rig.model.default = '{"action": "reply", "text": "Hello."}'
    inputs = {"X": "on", "X_BASE_URL": x.url, "RUN_MODE": "launchd", "OLLAMA_HOST": ollama_rig.model.host}
    inputs |= {"BASE_MODEL": MODEL, "AGENT_MODEL": "mind"}
    settings = [f"--set={name}={value}" for name, value in inputs.items()]
    box.run(
        "director", "apply", "plans/magenta.ollama.md", "--with-deps", "--yes", *settings, env=ENVIRONMENT
    )

    (draft,) = wait_for(lambda: box.run("magenta", "outbox", "list", "--json").json(), "the reply")
    assert x.replies == []
    box.run("magenta", "outbox", "approve", draft["id"])
    assert x.replies == [("Hello.", mention)]
    box.run("director", "teardown", "plans/magenta.ollama.md", "--yes")
    assert box.processes() == []
