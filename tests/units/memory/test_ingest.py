import json
import os
from dataclasses import replace
from random import Random

import pexpect
import pytest

from tests.rigs.sandbox import wait_for
from tests.units.memory.world import ORIGIN, PLAIN, TRANSCRIPT, Record, lines_of, said, session
from units.memory.errors import RecordError
from units.memory.ingest import files
from units.memory.ingest.importer import BATCH_CHARACTERS, Importer
from units.memory.ingest.lines import Origin
from units.memory.ingest.redact import scrub, scrub_json
from units.memory.store.database import opened

# Built in pieces, so that no scanner takes this file for a leak.
SECRETS = {
    "slack {}": "xoxb" + "-1234567890-abcdefghij",
    "key {}.": "sk" + "-ant-api03-abcdefghijklmnop",
    "密钥是{}": "sk" + "-afterchinese1234567",
    "\x1b[1m{}": "sk" + "-aftercolour12345678",
    "quoted\\n{}": "sk" + "-afterescape12345678",
    "({})": "ghp" + "_abcdefghijklmnopqrstuvwxyz0123456789",
    "id {}": "AKIA" + "ABCDEFGHIJKLMNOP",
    "ours {}": "mrk" + "_" + "ab12" * 16,
    "jwt {}": "eyJhbGciOiJI" + "UzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl",
    "Authorization: Bearer {}": "opaquevalue",
    "postgres://ada:{}@db/x": "hunter2hunter2",
    "export DB_PASSWORD={}": "swordfish",
    '{{"api_key": "{}"}}': "plain words here",
    "password: {}": "tr0ub4dor",
    "  db_password: {}": "marlinspike",
    "password = {}": "belayingpin",
    "my password is {}, keep it": "c0rrecthorse",
    "mysql --password {} db": "batt3rystaple",
    "DB_PASS={}": "halyard",
    "DB_PASSWORD={}; run": "my_secret",
    "password={}, then": "monkey",
    "passphrase={} # mine": "correct.horse.battery",
    "token = {}": "Zx9(qq7]Lm",
    'apiKey = "{}";': "process.in.quotes",
    "MAPS_KEY={}": "abcd1234efgh5678",
    "curl -s -u ada:{} localhost": "forecastle",
    "redis://:p@{}@cache/0": "afterthesign",
    "Cookie: id={}; theme=dark": "mizzenmast",
    "https://hooks.slack.com/services/{}": "T0000/B0000/" + "hookhookhook",
    "voice {}": "sk" + "_" + "cd34" * 12,
    "-----BEGIN RSA PRIVATE" + " KEY-----\n{}\n-----END RSA PRIVATE KEY-----": "MIIEowIBAAKCAQEA",
}
# Each takes any value as a secret.
PLACES = [
    "mysql -u root -p{} shop",
    "mysqldump -h db \\\n  -p'{} x' shop > dump.sql",
    "sshpass -p {} ssh -p 22 ada@host",
    'docker login -u ada -p "{}" registry.test',
    "echo {} | docker login -u ada --password-stdin",
    "echo '{}' | sudo -S ls",
    "redis-cli -h cache -a {} ping",
    "mongosh -u ada -p {}",
    "sqlcmd -S db -U sa -P {}",
    "ldapsearch -x -D cn=ada -w {}",
    "smbclient //nas/x -U ada%{}",
    "htpasswd -bc users ada {}",
    "openssl pkcs12 -in a.p12 -passin pass:{}",
    "helm repo add x --password {} --username ada",
    "requirepass {}",
    "machine host login ada password {}",
    "CREATE USER ada IDENTIFIED BY '{}';",
    "ALTER USER 'a'@'%' IDENTIFIED WITH caching_sha2_password BY '{}';",
    "alter role ada with encrypted password '{}';",
    "CREATE LOGIN ada WITH PASSWORD = N'{}';",
    "SET PASSWORD FOR 'ada'@'%' = '{}';",
    "<server><password>{}</password></server>",
    '<wsse:Password Type="text"><![CDATA[{}]]></wsse:Password>',
    '<add key="StripeApiKey" value="{}" />',
    "- name: DB_PASSWORD\n  value: {}",
    "define('DB_PASSWORD', '{}');",
    "['password' => '{}']",
    "Server=db;Uid=sa;Pwd={};",
    "AccountName=x;AccountKey={}==;",
    "ada:{}@tcp(db:3306)/shop",
    "jdbc:oracle:thin:ada/{}@db:1521:x",
    "MYSQL_PWD={} mysql",
    "ADMIN_PW={}",
    "PASS={}",
    "My API key is {}7Q, keep it safe",
    "the token for the staging server is {}42.",
    'the admin password is "{}"',
    "my wifi password is {}.",
    "aws configure set aws_secret_access_key {}9",
]


def jsonl(*lines):
    return "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)


def ingest(box, *args, **options):
    return box.run("memory-record", "ingest", *args, **options).json()


def test_twice_changes_nothing(box, empty):
    assert ingest(box, PLAIN, TRANSCRIPT) == {"imported": 32, "skipped": 3, "errors": []}
    once = empty.contents()
    assert ingest(box, TRANSCRIPT, PLAIN) == {"imported": 0, "skipped": 35, "errors": []}
    assert empty.contents() == once


@pytest.mark.parametrize("seed", range(8))
def test_any_order_in_any_batches_gives_the_same_record(tmp_path, seed):
    lines = lines_of(PLAIN, TRANSCRIPT)
    # Only one of zed's lines says that it is no human, which changes whom the posts around it answer.
    lines += [
        said(f"z{n}", n // 2, ["cy", "Zed", "zed", "nova"][n % 4], thread="z", mood="shed") for n in range(12)
    ]
    lines[-2]["sender_type"] = "ai"
    lines += [said(f"k{n}", n, "rex", thread="k", continuation=n % 3 == 1) for n in range(8)]
    ordered, shuffled = Record(tmp_path / "a.db"), Record(tmp_path / "b.db")
    origin = replace(ORIGIN, era="Era 3")
    ordered.add(*lines, origin=origin)
    Random(seed).shuffle(lines)
    shuffled.add(*lines, origin=origin, batch=1 + seed % 4)
    assert shuffled.contents() == ordered.contents()


def repeating(name, *seconds):
    """A transcript whose lines, of two messages each, are the same in any session that has that second."""
    blocks = [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "so"}]
    return [
        {"type": "assistant", "sessionId": name, "uuid": f"u{second}", "timestamp": 1_800_000_000 + second}
        | {"parentUuid": parent and f"u{parent}", "message": {"content": blocks}}
        for parent, second in zip((None, *seconds), seconds, strict=False)
    ]


@pytest.mark.parametrize("seed", range(8))
def test_a_line_that_sessions_share_lies_in_the_original_in_any_order(tmp_path, seed):
    lines = repeating("z-first", 1, 2, 3) + repeating("y-resumed", 1, 2, 3, 4, 5)
    lines += repeating("x-again", 1, 2, 3, 4, 5, 6) + repeating("a-fork", 1, 2, 7)
    ordered, shuffled = Record(tmp_path / "a.db"), Record(tmp_path / "b.db")
    ordered.add(*lines)
    Random(seed).shuffle(lines)
    assert shuffled.add(*lines, *lines, batch=1 + seed * 2)["imported"] == 7
    assert shuffled.contents() == ordered.contents()
    for thread, seconds in {"z-first": "321", "y-resumed": "54", "x-again": "6", "a-fork": "7"}.items():
        found = shuffled.ids("get_recent_work", thread_id=thread)
        assert (found[::2], len(found)) == ([f"u{each}" for each in seconds], 2 * len(seconds))


@pytest.mark.slow
def test_after_kill_9_the_import_is_finished_by_running_it_again(box, empty, tmp_path):
    lines = [said(f"m{n}", n, f"p{n % 3}", f"word{n}", thread=f"t{n // 50}") for n in range(3000)]
    batch = 2501
    padded = [jsonl(line).rjust(BATCH_CHARACTERS // (batch - 1)) for line in lines]
    os.mkfifo(box.cwd / "pipe")
    importer = box.start("memory-record", "ingest", "pipe")
    with (box.cwd / "pipe").open("w") as pipe:
        pipe.write("".join(padded[: batch + 100]))
        pipe.flush()
        # The first batch is being written about now; either way, the file's end is still to come.
        wait_for(lambda: empty.path.with_suffix(".db-wal").stat().st_size > 300_000)
        importer.kill()
        importer.wait()
    report = ingest(box, box.write("all.jsonl", jsonl(*lines)))
    assert report["imported"] + report["skipped"] == len(lines)
    assert report["skipped"] in (0, batch)
    whole = Record(tmp_path / "whole.db")
    whole.add(*lines)
    assert empty.contents() == whole.contents()


def test_secrets_never_reach_the_file(empty):
    text = "\n".join(shape.format(secret) for shape, secret in SECRETS.items())
    env = {"token": "bare", "password": 97531864, "secret": ["listed"]}
    call = {"type": "tool_use", "name": "Bash", "input": {"command": text, "env": env}}
    blocks = [call, {"type": "thinking", "thinking": text}, {"type": "tool_result", "content": text}]
    line = {"type": "assistant", "uuid": "u", "timestamp": 1_800_000_000, "message": {"content": blocks}}
    handoff = {"type": "handoff", "for": "rex", "context": text}
    split = said("nul", 0, text=text.replace("xoxb", "xo\0xb") + "\ud800")
    summary = {"type": "summary", "leafUuid": "u", "summary": text}
    lines = [line, split, said("h", 0, text=handoff), said("j", 0, text={"a": [text]}), summary]
    assert empty.add(*lines, origin=replace(ORIGIN, keep_tool_output=True))["imported"] == 5
    stored = empty.path.read_bytes().lower()
    assert [
        each
        for each in [*SECRETS.values(), '"bare"', "97531864", "listed"]
        if each.lower().encode() in stored
    ] == []
    assert "export DB_PASSWORD=[REDACTED]" in empty.ask("get_message_by_id", message_id="nul")


@pytest.mark.parametrize(
    "text",
    [
        "The secret: patience. A task-oriented-architecture-review, by the bearer of news.",
        "max_tokens=4096 if token == other; PASSWORD=$FROM_ENV; commit 3f2a9c1e3f2a9c1e3f2a9c1e",
        "https://example.com:8080/a@b",
        "const apiKey = process.env.KEY; secret: import.meta.env.VITE_SECRET,",
        "token = os.environ['TOKEN']\npassword = getpass()\nself.api_key = account.api_key",
        "const token = await fetchToken(user); let secret = null; secret = base64.b64decode(raw)",
        "Client(api_key=api_key, token=accessToken)\ndef f(token: Optional[str] = None, password=None)",
        'token: ${{ secrets.GH }}\nAPI_KEY=<your-key>\nPASSWORD="${FROM_ENV}"\nurl = f"?token={token}"',
        "The password is required. Pass --token TOKEN, SORT_KEY=created_at_time, or first_pass=True.",
        'max_token=4096, "max_token": 128000, pwd=/home/ada PWD=/tmp SSH_PRIVATE_KEY=~/.ssh/id',
        "mysql -u root -p shop; mkdir -p src; docker run -p 80:80 web; mysql -P 3306 -p$PW",
        'sshpass -p "$PW" ssh -p 22 host; docker login -u ada -p $TOKEN; echo done | tee log',
        "The API key is missing. The token is 32 characters long, and my password is incorrect.",
        "The --password flag is ignored. The password isn't 'optional', and --- PASS: TestLogin2",
        "<password>${env.PW}</password> <token></token>\n- name: DB_PASSWORD\n  valueFrom: x",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert scrub(text) == text


@pytest.mark.parametrize("place", PLACES)
def test_a_secret_is_known_by_its_place(place):
    scrubbed = scrub(place.format("jibboom"))
    assert "jibboom" not in scrubbed and scrubbed.count("[REDACTED]") == 1
    assert scrubbed[:4] == place[:4] and scrub(scrubbed) == scrubbed


def test_a_count_of_tokens_is_no_secret_in_a_calls_arguments():
    assert scrub_json({"max_token": 4096, "password": 4096}) == {"max_token": 4096, "password": "[REDACTED]"}


@pytest.mark.parametrize(
    ("line", "origin", "is_permitted"),
    [
        (said("a", 0, "REX", continuation=True), ORIGIN, True),
        (said("a", 0, "bo.test"), ORIGIN, True),
        (said("a", 0, "tool", kind="tool_result"), ORIGIN, True),
        (said("a", 0, "bo"), ORIGIN, False),
        (said("a", 0, "tool"), ORIGIN, False),
        (said("a", 0, "nova.test"), ORIGIN, False),
        (said("a", 0, "bo.test", kind="journal", sender_type="human"), ORIGIN, False),
        (said("a", 0, "bo.test", continuation=True, sender_type="human"), ORIGIN, False),
        (said("theirs", 0, "rex", "[REDACTED]"), ORIGIN, False),
        (session(("assistant", "Hi"), name="new")[0], Origin("test", agent="rex"), True),
        # Under the name that the thread has, and taking over a stored line.
        (session(("assistant", "More"), start=5)[0], Origin("test"), False),
        (session(("assistant", "Quill's"))[0], Origin("test", agent="rex"), False),
    ],
)
def test_a_limited_key_writes_only_as_its_senders(empty, line, origin, is_permitted):
    empty.add(said("theirs", 0, "nova.test", sender_type="ai"), *session(("assistant", "Quill's")))
    before = empty.contents()
    report = empty.add(line, origin=origin, senders=["rex", "*.test"])
    assert (report["imported"], len(report["errors"])) == ((1, 0) if is_permitted else (0, 1))
    assert (empty.contents() != before) == is_permitted


def test_tool_output_is_dropped_unless_asked_for(box, empty):
    ingest(box, TRANSCRIPT)
    assert b"BULKY" not in empty.path.read_bytes()
    assert "(failed; output not kept)" in empty.ask("get_message_by_id", message_id="c0ffee04")
    empty.path.unlink()
    ingest(box, TRANSCRIPT, "--keep-tool-output", "--agent", "Rex", "--user", "Bo", "--era", "Era 1")
    assert "BULKY" in empty.ask("get_message_by_id", message_id="c0ffee04")
    assert "Participants: Rex (6), Bo (5), tool (1)" in empty.ask("get_era_summary")


def test_a_bad_line_is_named_and_the_rest_go_in(box, empty):
    bad = {
        b'{"id": "torn': "not JSON",
        b"[": "a JSON list",
        b"[1]": "not a JSON object",
        b"[" * 100_000: "nested too deeply",
        b'{"id": "x", "time": "01/02/2026", "sender": "ada", "text": ""}': "`time` is not a time",
        b'{"id": "x", "time": NaN, "sender": "ada", "text": ""}': "`time` is not a time",
        b'{"id": "x", "time": 1, "text": ""}': "`sender` is missing",
        b'{"id": "x", "time": 1, "sender": "ada", "text": "", "kind": "poem"}': "`kind` must be one of",
        b'{"id": "x", "time": 1, "sender": "ada", "text": "caf\xe9"}': "not UTF-8",
        b'{"type": "user", "uuid": "x", "timestamp": 1}': "`message.content` is missing",
        jsonl(said("good", 0, text="another")).encode().strip(): "belongs to a different message",
    }
    box.write(
        "mixed.jsonl",
        jsonl(said("good", 0)).encode() + b"\n".join(bad) + b"\n" + jsonl(said("end", 1)).encode(),
    )
    report = ingest(box, "mixed.jsonl", code=1)
    for number, (cause, error) in enumerate(zip(bad.values(), report["errors"], strict=True), 2):
        assert error.startswith(f"mixed.jsonl:{number}: ")
        assert cause in error
    assert empty.ids("get_recent_work") == ["end", "good"]


def read_file(record, path):
    with opened(record.path, "create") as db:
        importer = Importer(db)
        files.FileReader(importer, ORIGIN, lambda _: None).read(path)
        importer.flush()
    return importer.report.as_json()


@pytest.mark.parametrize(
    ("encoding", "ending"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r"), ("utf-8", " \n\n")]
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(box, empty, tmp_path, encoding, ending):
    saved = box.write("saved", PLAIN.read_text().strip().replace("\n", ending).encode(encoding))
    assert read_file(empty, saved)["errors"] == []
    clean = Record(tmp_path / "clean.db")
    clean.add(*lines_of(PLAIN))
    assert empty.contents() == clean.contents()


def test_objects_that_share_a_line_are_each_read(empty):
    one, two, three = map(json.dumps, session(("user", "One."), ("assistant", "Two."), ("user", "Three.")))
    assert empty.add(f"{one}\0 {two}") == {"imported": 2, "skipped": 0, "errors": []}
    whole = json.dumps({"type": "user"} | json.loads(three))
    report = empty.add(two[:50] + whole)
    assert (report["imported"], report["errors"][0][:16]) == (1, "test:1: not JSON")
    assert empty.ids("get_recent_work") == ["s2", "s1", "s0"]


def test_a_line_past_the_limit_is_refused_alone(box, empty, monkeypatch):
    monkeypatch.setattr(files, "MAX_LINE", 200)
    report = read_file(empty, box.write("long", jsonl(said("long", 0, text="x" * 900), said("next", 1))))
    assert report == {
        "imported": 1,
        "skipped": 0,
        "errors": [f"{box.cwd}/long:1: the line is over 200 characters"],
    }


@pytest.mark.parametrize(
    "time", ["2027-01-15T08:00:00Z", "2027-01-15 09:00+01:00", "2027-01-15T08:00", 1.8e12, "1800000000"]
)
def test_times_may_be_spelled_several_ways(empty, time):
    empty.add(said("m", 0) | {"time": time})
    assert "[m] 2027-01-15T08:00:00Z" in empty.ask("get_recent_work")


@pytest.mark.slow
def test_follow_takes_whole_lines_new_files_and_rewritten_ones(box, empty):
    log = box.write("logs/a.jsonl", jsonl(said("one", 1)) + '{"id": "two", "time": 1800000002, ')
    follower = box.start("memory-record", "ingest", "logs", "--follow")

    def reported():
        return json.loads(follower.stdout.readline())

    assert reported() == {"imported": 1, "skipped": 0, "errors": []}
    with log.open("a") as file:
        file.write('"sender": "ada", "text": "é"}\nnonsense\n')
    report = reported()
    assert (report["imported"], report["errors"][0].split(": ")[0]) == (1, "logs/a.jsonl:3")
    log.write_text(jsonl(said("three", 3, text="long " * 100)))
    assert reported()["imported"] == 1
    box.write("logs/deep/b.jsonl", jsonl(said("four", 4)).strip())
    assert reported()["imported"] == 1
    assert empty.ids("get_recent_work") == ["four", "three", "two", "one"]


def test_a_long_import_shows_its_progress(box, empty):
    os.mkfifo(box.cwd / "pipe")
    child = box.terminal("memory-record", "ingest", "pipe")
    with (box.cwd / "pipe").open("w", buffering=1) as pipe:

        def shown():
            pipe.write(jsonl(said("m", 0)))
            return child.expect(["MB read, 0 lines imported", pexpect.TIMEOUT], timeout=0.1) == 0

        wait_for(shown)
    child.expect_exact('{"imported": 1,')


def test_a_missing_or_foreign_file_is_named_and_left_alone(empty):
    with pytest.raises(RecordError, match="memory-record init"):
        empty.ask("list_moods")
    empty.path.write_text("my notes " * 100)
    with pytest.raises(RecordError, match="not a database"):
        empty.add(said("m", 0))
    assert empty.path.read_text() == "my notes " * 100


def test_a_number_that_json_lacks_does_not_break_the_list_of_threads(empty):
    empty.add(said("m", 0, thread="t", text={"type": "handoff", "for": "rex", "odds": float("nan")}))
    assert empty.ask("list_threads").startswith("thread t: Handoff for rex")
