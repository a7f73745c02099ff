"""Keys, Moods and eras, through the `memory-record` command."""

import stat

from tests.units.memory.world import said


def run(box, *args, **options):
    return box.run("memory-record", *args, **options)


def test_a_key_is_printed_alone_once_and_only_its_hash_is_kept(box, empty):
    (key,) = run(box, "key", "add", "rex").stdout.splitlines()
    assert key.encode() not in empty.path.read_bytes()
    assert stat.S_IMODE(empty.path.stat().st_mode) == 0o600
    key_id, purpose, _, name = run(box, "key", "list").stdout.split()
    assert (purpose, name) == ("mcp", "rex")
    assert "Revoked" in run(box, "key", "rm", key_id).stdout
    assert "no key has that name" in run(box, "key", "rm", "rex", code=2).stderr


def test_a_key_in_the_secret_store_replaces_the_one_before(box, empty):
    secret = ("--secret", "agent-key")
    run(box, "key", "add", "rex", *secret)
    assert "mrk_" not in run(box, "key", "add", "nova", *secret).output
    assert "rex" not in run(box, "key", "list").stdout
    run(box, "key", "check", "rex", *secret, code=1)
    assert "revoked and removed" in run(box, "key", "rm", *secret).stdout
    assert "No keys" in run(box, "key", "list").stdout
    box.run("director", "secret", "has", "agent-key", code=1)
    box.run("director", "secret", "set", "agent-key", "--stdin", stdin="some other token")
    for verb in (("add", "rex"), ("rm",)):
        assert "left alone" in run(box, "key", *verb, *secret, code=2).stderr


def test_removing_another_records_key_does_not_claim_to_revoke_it(box, empty):
    other = {"MEMORY_RECORD_DB": str(box.home / "other.db")}
    box.run("memory-record", "key", "add", "rex", "--secret", "agent-key", env=other)
    assert "it was no key to" in run(box, "key", "rm", "--secret", "agent-key").stdout


def test_a_mood_keeps_its_old_slugs_and_claims_threads_with_their_forks(box, record):
    run(
        box, "mood", "web", "--title", "The site", "--description", "Pages and styles", "--thread", "5e551011"
    )
    run(box, "mood", "web", "--rename", "site")
    record.add(said("late", 0, mood="web"))
    posts = record.ids("read_mood", slug="web")
    assert [uid[:8] for uid in posts[-3:]] == ["c0ffee10", "c0ffee11", "late"]
    assert record.ask("list_moods").startswith(
        "site (The site): 7 posts, last at 2027-01-15T08:00:00Z\n  Pages and"
    )
    assert "another Mood's slug" in run(box, "mood", "porch", "--rename", "web", code=2).stderr


def test_one_era_is_current_and_takes_what_names_none(box, record):
    run(box, "era", "Era 2", "--current")
    run(box, "era", "Spring", "--current", "--description", "The thaw", "--thread", "aside")
    assert run(box, "era").stdout == "Era 1\nEra 2\nSpring (current)\n"
    record.add(said("new", 0, thread="new"), said("old", 1, thread="old", era="Era 1"))
    summary = run(box, "call", "get_era_summary", "era_name=spring").stdout
    assert summary.startswith("# Spring (current)\n\nThe thaw\n\n3 messages in 2 heaps")


def test_a_path_or_name_that_cannot_be_used_gets_a_message(box, record):
    under_a_file = {"MEMORY_RECORD_DB": f"{record.path}/inner.db"}
    assert "to another file" in run(box, "init", env=under_a_file, code=1).stderr
    assert "no such home" in run(box, "init", env={"MEMORY_RECORD_DB": "~no-one/r.db"}, code=2).stderr
    assert "not UTF-8" in run(box, "era", "Era 2", "--thread", "\udcff", code=2).stderr


def test_an_environment_has_its_own_keys_even_in_a_shared_record(box, empty):
    secret, staging = ("--secret", "agent-key"), {"DIRECTOR_ENV": "staging"}
    run(box, "key", "add", "rex", *secret)
    run(box, "key", "check", "rex", *secret, env=staging, code=1)
    run(box, "key", "add", "rex", *secret, env=staging)
    assert "revoked and removed" in run(box, "key", "rm", *secret, env=staging).stdout
    assert "was not stored" in run(box, "key", "rm", *secret, env=staging).stdout
    run(box, "key", "check", "rex", *secret)
    del box.env["MEMORY_RECORD_DB"]
    assert run(box, "status", "--path").stdout != run(box, "status", "--path", env=staging).stdout
