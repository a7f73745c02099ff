import signal
import stat
import sys

import pexpect
import pytest
from keyring import errors

from director.host import keychain
from director.host.errors import HostError
from tests.rigs.keyring import gnome_keyring
from tests.rigs.managers import use_manager
from tests.rigs.sandbox import ROOT

VALUE = "correct horse battery"


def secret(box, *args, **options):
    done = box.run("director", "secret", *args, **options)
    assert VALUE not in done.output
    return done


def put(box, *args, value=VALUE, **options):
    return secret(box, "set", "api-token", "--stdin", *args, stdin=value, **options)


def value_of(box, name="api-token", **options):
    read = f"from director.host.secrets import get_secret; print(get_secret({name!r}), end='')"
    return box.run(sys.executable, "-c", read, **options).stdout


def store_file(box):
    return next(box.home.rglob("secrets.json"))


@pytest.mark.parametrize("backend", ["fail", "null"])
@pytest.mark.slow
def test_with_no_keyring_it_is_a_private_file_and_says_so(box, backend):
    box.env["PYTHON_KEYRING_BACKEND"] = f"keyring.backends.{backend}.Keyring"
    said = put(box, value=f"\ufeff{VALUE}\r\n").stdout
    assert f"{store_file(box)}, a file that only you can read (there is no keyring here)" in said
    assert stat.S_IMODE(store_file(box).stat().st_mode) == 0o600
    assert value_of(box) == VALUE
    assert secret(box, "rm", "api-token").stdout == "api-token: removed\n"
    assert secret(box, "has", "api-token", code=1).stdout == "api-token: missing\n"
    assert VALUE not in store_file(box).read_text()


def test_accounts_are_apart_and_the_environment_overrides(box):
    put(box, "--account", "other")
    secret(box, "has", "api-token", code=1)
    assert value_of(box, env={"KEYCHAIN_ACCOUNT": "other"}) == VALUE
    assert value_of(box, env={"KEYCHAIN_ACCOUNT": "other", "API_TOKEN": "mine"}) == "mine"
    secret(box, "has", "api-token", "--stored", env={"API_TOKEN": "mine"}, code=1)


@pytest.mark.slow
def test_an_environment_reads_the_unscoped_store_and_never_changes_it(box):
    staging = {"DIRECTOR_ENV": "staging"}
    put(box, value="shared")
    assert "from the unscoped store" in secret(box, "has", "api-token", env=staging).stdout
    secret(box, "has", "api-token", "--stored", "--absent", env=staging)
    assert "was not stored" in secret(box, "rm", "api-token", env=staging).stdout
    put(box, "--env", "staging", value="two\nlines")
    secret(box, "has", "api-token", "--stored", "--absent", env=staging, code=1)
    assert secret(box, "get", "api-token", env=staging).stdout == "two\nlines\n"
    assert value_of(box, env={"DIRECTOR_ENV": "production"}) == "shared"
    assert "set other --env staging" in secret(box, "get", "other", env=staging, code=1).stderr
    assert "letters, digits and hyphens" in put(box, "--env", "../up", code=2).stderr


@pytest.mark.parametrize(
    ("status", "way_out"),
    [(-128, "Always Allow"), (-25308, "security unlock-keychain"), (-25244, "delete-generic-password")],
)
def test_each_of_the_keychains_refusals_has_its_own_way_out(monkeypatch, status, way_out):
    # As keyring's macOS backend raises them.
    class Keychain:
        def set_password(self, *_):
            kind = errors.KeyringLocked if status == -128 else errors.PasswordSetError
            raise kind("Can't store password on keychain") from Exception(status, "Unknown Error")

    monkeypatch.setattr("keyring.get_keyring", Keychain)
    with pytest.raises(HostError, match=way_out):
        keychain.write("api-token", "tester", VALUE)


def test_the_prompt_is_hidden(box):
    child = box.terminal("director", "secret", "set", "api-token")
    child.expect_exact("(hidden)")
    child.waitnoecho()
    child.sendline(VALUE)
    child.expect(pexpect.EOF)
    assert VALUE not in child.before
    assert value_of(box) == VALUE


def test_bad_input_stores_and_echoes_nothing(box):
    assert "never an argument" in secret(box, "set", "api-token", VALUE, code=2).stderr
    assert "--stdin" in secret(box, "set", "api-token", code=2).stderr
    assert "name is letters" in secret(box, "has", VALUE, code=2).stderr
    put(box, value="\n", code=2)
    put(box, value="x" * 70_000, code=2)
    assert not list(box.home.rglob("secrets.json"))


def test_writers_at_once_lose_nothing(box):
    write = "import sys; from director.host.secrets import set_secret\n"
    write += "for n in '0123': set_secret(sys.argv[1] + n, 'v')"
    for writer in [box.start(sys.executable, "-c", write, name) for name in "abc"]:
        assert writer.wait() == 0
    assert store_file(box).read_text().count('"value"') == 12


def test_a_keyring_that_loses_a_write_is_caught(box):
    box.write(
        "lossy.py",
        "from keyring.backend import KeyringBackend\nclass Ring(KeyringBackend):\n    priority = 1\n"
        "    get_password = set_password = lambda *_: None\n",
    )
    env = {"PYTHONPATH": str(box.cwd), "PYTHON_KEYRING_BACKEND": "lossy.Ring"}
    assert "did not keep it" in put(box, env=env, code=1).stderr


def test_the_stored_sample_opens_and_a_newer_or_damaged_file_is_left_whole(box):
    put(box)
    sample = (ROOT / "tests/samples/secrets-1.json").read_text()
    store_file(box).write_text(sample)
    assert value_of(box, "in-file") == "sample value"
    assert "out of reach" in secret(box, "has", "in-keyring", code=126).stderr
    for text, cause in [(sample.replace('"format": 1', '"format": 2'), "newer"), (sample[:50], "damaged")]:
        store_file(box).write_text(text)
        assert cause in put(box, code=1).stderr
        assert store_file(box).read_text() == text


@pytest.mark.real
def test_a_real_keyring_holds_it_and_is_never_replaced_by_the_file(box):
    with gnome_keyring(box) as ring:
        assert put(box).stdout == "api-token: stored in the system keyring\n"
        assert box.run("keyring", "get", "api-token", "tester").stdout == f"{VALUE}\n"
        put(box, "--env", "staging", value="two\nlines")
        assert value_of(box, env={"DIRECTOR_ENV": "staging"}) == "two\nlines"
        assert value_of(box, env={"DIRECTOR_ENV": "production"}) == VALUE
        box.run("keyring", "set", "by-hand", "tester", stdin="theirs\n")
        assert value_of(box, "by-hand") == "theirs"
        cron = {"DBUS_SESSION_BUS_ADDRESS": ""}
        assert "out of reach" in secret(box, "has", "by-hand", env=cron, code=126).stderr
        assert secret(box, "rm", "by-hand").stdout == "by-hand: removed\n"
        secret(box, "has", "by-hand", code=1)

        assert "out of reach" in secret(box, "has", "api-token", env=cron, code=126).stderr
        assert "out of reach" in put(box, env=cron, code=1).stderr
        assert "out of reach" in secret(box, "rm", "api-token", env=cron, code=1).stderr

        for mode in ("systemd", "launchd"):
            use_manager(box, mode)
            box.run(
                "director", "service", "exec", "--mode", mode, "--", "director", "secret", "has", "api-token"
            )

        ring.daemon.send_signal(signal.SIGSTOP)
        hung = secret(box, "has", "api-token", env={"DIRECTOR_KEYRING_TIMEOUT": "1"}, code=126)
        assert "did not answer in 1 s" in hung.stderr
        ring.daemon.send_signal(signal.SIGCONT)

        ring.lock()
        assert "locked" in secret(box, "has", "api-token", code=126).stderr
        assert "locked" in secret(box, "set", "new", "--stdin", stdin=VALUE, code=1).stderr
        assert VALUE not in store_file(box).read_text()
