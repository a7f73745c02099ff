"""`director serve` over HTTP. What needs a browser is in test_browser.py."""

import json
import socket

import httpx
import psutil
import pytest

from director.cli.arguments import plans_in
from director.schedule.folder import Folder
from director.web.plans import Overview
from tests.engine.writing import director, inputs, observe, sh, text_of, verify
from tests.rigs.sandbox import wait_for
from tests.web.serving import Server, visiting, words

pytestmark = pytest.mark.xdist_group("served")

SCREENS = ["", "plan", "source", "run", "gate", "history", "static/page.js", "nowhere"]
ACTIONS = ["start", "again", "reply", "cancel"]
MARKUP = "<script>alert(1)</script><img src=x onerror=alert(1)>"


def touching(name, heading="## 1. Make it 🟢"):
    parts = observe(f"test -e {name}"), sh(f"touch {name}"), verify(f"ls {name}"), sh(f"rm {name}", "undo")
    return "\n\n".join([heading, *parts])


def gated(name):
    return touching(name, "## 1. Make it 🟢 💥")


def until_there(name):
    return sh(f"echo begun; until test -e {name}; do sleep 0.05; done")


@pytest.fixture(scope="module")
def stranger(visitor):
    with httpx.Client(base_url=visitor.http.base_url, trust_env=False) as client:
        yield client


@pytest.mark.slow
def test_every_route_and_stream_needs_the_cookie(server, stranger):
    for cookie in ({}, {"Cookie": "director=guess"}):
        for accept in ("text/html", "text/event-stream"):
            assert {stranger.get(it, headers=cookie | {"Accept": accept}).status_code for it in SCREENS} == {
                401
            }
        posted = (stranger.post(it, headers=cookie | {"Origin": server.origin}) for it in ACTIONS)
        assert {answer.status_code for answer in posted} == {401}


def test_an_address_works_once_and_its_cookie_reaches_no_other_server(server, stranger):
    address = server.take_address()
    assert stranger.get(address + "x").status_code == 401
    first = stranger.get(address)
    stranger.cookies.clear()
    assert (first.status_code, stranger.get(address).status_code) == (303, 401)
    root = first.headers["location"].rstrip("/")
    assert {"HttpOnly", "SameSite=strict", f"Path={root}"} <= set(first.headers["set-cookie"].split("; "))
    assert len(root) > 16 and root not in address + stranger.get(server.origin).text


def test_another_host_or_origin_is_refused_and_only_a_post_acts(server, visitor):
    plan, http = server.write("guarded.md", touching("guarded")), visitor.http
    form = {"plan": plan.name, "verb": "apply"}
    assert http.get("", headers={"Host": "other.example"}).status_code == 403
    for origin in ("http://other.example", "null", "http://127.0.0.1"):
        assert http.post("start", data=form, headers={"Origin": origin}).status_code == 403
        assert http.get("", headers={"Origin": origin}).status_code == 403
    unsigned = http.build_request("POST", "start", data=form)
    del unsigned.headers["Origin"]
    assert http.send(unsigned).status_code == 403
    assert {http.get(action, params=form).status_code for action in ACTIONS} == {405}
    assert plan.journal.count(plan.name) == 0
    policy = http.get("").headers["content-security-policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy


def test_it_listens_on_loopback_alone(server):
    sockets = psutil.Process(server.process.pid).net_connections()
    assert [it.laddr.ip for it in sockets if it.status == psutil.CONN_LISTEN] == ["127.0.0.1"]


@pytest.mark.parametrize(
    ("form", "said"),
    [
        ({"plan": "../outside.md"}, "there is no such plan"),
        ({"plan": "link.md"}, "there is no such plan"),
        ({"plan": "needy.md"}, "outside the folder"),
        ({"plan": "caller.md"}, "outside the folder"),
        ({"plan": "miscaller.md"}, "outside the folder"),
        ({"env": "../home"}, "outside the folder"),
        ({"env": "a b"}, "can't be an environment's name"),
        ({"verb": "reset"}, "there is no such verb"),
        ({"input.TOOL": "rm"}, "TOOL is no input of this plan"),
        ({"input.WORD": "a\0b"}, "NUL"),
    ],
)
def test_it_reaches_only_the_folders_plans_and_their_inputs(server, visitor, form, said):
    box, body = server.box, ["## 0. Variables", sh("TOOL=touch"), "## 1. Do", sh("$TOOL reached$WORD")]
    server.write("inside.md", inputs(("WORD", "free-text", "`x`")), *body)
    server.write("needy.md", "> **Requires** `link.md`.", *body)
    server.write("caller.md", "## 1. Call", "> **Uses** `../outside.md`.", "## Live State")
    server.write("miscaller.md", "## 1. Call", "> **Uses** `../outside.md` (with `NO=1`).", "## Live State")
    box.write("../outside.md", text_of(*body))
    if not (box.cwd / "link.md").is_symlink():
        (box.cwd / "link.md").symlink_to("../outside.md")
    assert said in words(visitor.post("start", 400, **{"plan": "inside.md", "verb": "apply"} | form))
    assert not list(box.root.rglob("reached*"))


@pytest.mark.slow
def test_what_a_plan_or_a_command_writes_stays_text(server, visitor):
    prose = f"{MARKUP} [a](javascript:alert(1)) ![b](https://other.example/b.png)\n\n<div>{MARKUP}</div>"
    step = [f"## 1. {MARKUP} 💥", prose, sh(f"echo '{MARKUP}' # \u202e"), verify(f"echo '{MARKUP}'; false")]
    plan = server.write("<b>&x.md", inputs(("WORD", "free-text", "—")), *step)
    waiting = visitor.run(plan, "apply", {"WORD": f'">{MARKUP}'}, reason=MARKUP)
    gate = visitor.follow(waiting, "Review")
    failed = visitor.submit(gate, "reply", choice="approve")
    pages = [visitor.get(screen, plan=plan.name).text for screen in ("plan", "source", "history")]
    director(server.box, "report", plan.name, "-o", "x.html")
    for page in [*pages, waiting.text, gate.text, failed.text, server.box.read("x.html")]:
        assert MARKUP in words(page)
        assert not any(it in page for it in ("<script>", "<img", "<b>", 'href="javascript', "\u202e"))


def test_a_typed_secret_reaches_the_run_and_is_never_sent_back(server, visitor):
    asked = inputs(("API_TOKEN", "secret", "—"), ("DB_PASS", "free-text", "—"))
    block = sh('echo "$API_TOKEN $DB_PASS" | tee got; NEW_TOKEN=$(rev <<<"$API_TOKEN"); echo "$NEW_TOKEN"')
    plan = server.write("secret.md", asked, "## 1. Use it 💥", block)
    waiting = visitor.run(plan, "apply", {"API_TOKEN": "hunter2-typed", "DB_PASS": "swordfish-typed"})
    gate = visitor.follow(waiting, "Review")
    done = visitor.submit(gate, "reply", choice="approve")
    assert server.box.read("got") == "hunter2-typed swordfish-typed\n"
    others = [visitor.get(screen, plan=plan.name) for screen in ("", "plan", "source", "history")]
    everything = "".join([*(page.text for page in (waiting, gate, done, *others)), plan.text, plan.journal])
    assert not any(it in everything for it in ("hunter2", "swordfish", "2retnuh"))


def test_a_gate_that_a_terminal_reached_is_answered_here_and_nothing_runs(server, visitor):
    plan = server.write("theirs.md", gated("theirs"))
    plan.apply("--env", "prod", code=3)
    overview = words(visitor.get(""))
    assert overview.index("theirs.md prod Step 1 is a gate") < overview.index("Last verified")
    gate = visitor.get("gate", plan=plan.name, env="prod", step="1")
    for part in ("It will run: touch theirs", "checked ls theirs", "Teardown runs: rm theirs"):
        assert part in words(gate)
    assert "approved for the next run" in words(visitor.submit(gate, "reply", choice="approve"))
    assert not plan.has("theirs")
    assert "on the page" in plan.apply("--env", "prod").stdout
    assert "not waiting" in words(visitor.get("gate", 404, plan=plan.name, env="prod", step="1"))


def test_an_approval_holds_only_for_what_the_page_showed(server, visitor):
    plan = server.write("moved.md", "## 1. Do 💥", sh("touch shown"))
    gate = visitor.follow(visitor.run(plan, "apply"), "Review")
    assert "Director can't take back this step" in words(gate)
    plan.edit("touch shown", "touch unseen")
    assert "waiting at step 1" in words(visitor.submit(gate, "reply", choice="approve"))
    # Now the record has the new gate, and the old page is sent again.
    assert "the gate has changed" in words(visitor.submit(gate, "reply", choice="approve", job=""))
    plan.apply(code=3)
    assert not plan.has("unseen")


def test_a_gate_that_needs_a_signature_says_how_and_is_not_passed(server, visitor):
    server.box.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key")
    server.box.write("approvers", f"signer {server.box.read('key.pub')}")
    plan = server.write("signed.md", "> **Approvers** `approvers`", gated("signed"))
    waiting = visitor.run(plan, "apply")
    gate = visitor.follow(waiting, "Review")
    assert "director approve signed.md 1" in words(gate) and "<form" not in gate.text
    (pending,) = plan.state.pending.values()
    form = {"step": "1", "digest": pending.digest, "choice": "approve", "job": waiting.url.params["job"]}
    assert "needs a signature" in words(visitor.end_of(visitor.post("reply", plan=plan.name, **form)))
    assert not plan.has("signed")


@pytest.mark.slow
def test_a_person_confirms_and_does_a_task_but_a_tty_block_needs_a_terminal(server, visitor):
    task = ["## 2. Plug it in ✉", "Use the blue cable.", verify("test -e plugged")]
    plan = server.write("hand.md", "## 1. Look ✉", "Is it on?", *task, "## 3. Log in", sh("true", "tty"))
    gate = visitor.follow(visitor.run(plan, "apply"), "Review")
    assert "Is it on?" in words(gate)
    asked = visitor.submit(gate, "reply", choice="approve")
    assert "Use the blue cable." in words(asked)
    server.box.write("plugged", "")
    assert "step 3 is waiting for a terminal" in words(visitor.submit(asked, "again"))


@pytest.mark.slow
def test_a_runbook_with_calls_and_a_question_is_taken_to_its_end(server, visitor):
    server.write("lib/one.md", inputs(("NAME", "free-text", "—")), gated("db-$NAME"))
    call = "## 1. Each (each: ITEM in $ITEMS)", "> **Uses** `lib/one.md` (with `NAME=$ITEM`)."
    rest = "## 2. Post ✉", "Ask: Which link? → `LINK`", "## Finally", sh('echo "$LINK" >link')
    plan = server.write("book.md", "> **Runbook**", inputs(("ITEMS", "free-text", "—")), *call, *rest)
    gate = visitor.follow(visitor.run(plan, "run", {"ITEMS": "crm"}), "Review step 1[crm].1")
    assert "checked ls db-$NAME" in words(gate) and "Teardown runs: rm db-$NAME" in words(gate)
    question = visitor.follow(visitor.submit(gate, "reply", choice="approve"), "Review step 2")
    sent = visitor.submit(question, "reply", choice="approve", asked="ITEMS", value="x", job="")
    assert "Which link?" in words(question) and "waits for an answer" in words(sent)
    visitor.submit(question, "reply", choice="approve", value="a $(link)")
    assert (server.box.read("link"), plan.state.status) == ("a $(link)\n", "done")
    said = words(visitor.get("plan", plan=plan.name))
    assert "1.1 Each: Make it – acted crm made" in said and "touch db-$NAME" in said


def test_a_failed_pass_can_be_resumed_and_says_that_the_other_way_starts_anew(server, visitor):
    steps = "## 1. Mail", sh("echo sent >>mailed"), "## 2. Ship", sh("test -e shippable")
    plan = server.write("twice.md", "> **Runbook**", *steps)
    failed = visitor.run(plan, "run")
    assert "Resume Start a new pass" in words(failed)
    server.box.write("shippable", "")
    visitor.end_of(visitor.post("again", job=failed.url.params["job"], resume="on"))
    assert (server.box.read("mailed"), plan.state.status) == ("sent\n", "done")


def test_answering_a_terminals_question_runs_nothing(server, visitor):
    asking = "## 1. Post ✉", "Ask: Which link? → `LINK`"
    plan = server.write("asks.md", *asking, "## 2. Left out", sh("touch left-out"))
    plan.apply("--only", "1", code=3)
    question = visitor.get("gate", plan=plan.name, step="1")
    assert "has its answer" in words(visitor.submit(question, "reply", choice="approve", value="here"))
    assert (plan.state.realized, plan.has("left-out")) == ({"link": "here"}, False)
    assert plan.state.ledger[-1].approvals == "answered 1 (on the page)"


def test_a_required_plans_question_is_answered_on_the_way(server, visitor):
    server.write("asker.md", "## 1. Post ✉", "Ask: Which link? → `LINK`")
    plan = server.write("needs.md", "> **Requires** `asker.md`", "## 1. Do", sh("touch needs"))
    question = visitor.follow(visitor.run(plan, "apply", with_deps="on"), "Review step 1")
    visitor.submit(question, "reply", choice="approve", value="here")
    assert plan.has("needs")


def test_a_step_that_failed_and_was_then_found_in_place_is_not_shown_failed(server, visitor):
    plan = server.write("half.md", touching("half").replace("touch half", "touch half; false"))
    visitor.run(plan, "apply")
    assert "✕ failed made" in words(visitor.get("plan", plan=plan.name))
    visitor.run(plan, "apply")
    assert plan.state.status == "live" and "failed" not in words(visitor.get("plan", plan=plan.name))


def test_the_overview_parses_only_the_plans_whose_files_have_changed(box):
    used = box.write("lib/used.md", text_of("## 1. Do", sh("true")))
    box.write("caller.md", text_of("## 1. Call", "> **Uses** `lib/used.md`"))
    box.write("other.md", text_of("## 1. Do", sh("true")))
    overview = Overview(Folder(box.cwd.resolve(), "", plans_in))
    overview.summaries()
    before = overview.summaries()
    used.write_text(text_of("## 1. Do", sh("true", "retry=x")))
    caller, other = overview.summaries()
    assert "retry=x" in caller.problem.message and other.state is before[1].state


@pytest.mark.slow
def test_a_test_runs_only_once_approved_and_shows_what_it_found(server, visitor):
    plan = server.write("proved.md", touching("made-$DIRECTOR_ENV").replace("ls made-$DIRECTOR_ENV", "ls ."))
    asking = visitor.run(plan, "test")
    assert "It will run" in words(asking) and "touch made-" in words(asking)
    plan.edit("touch made-", "touch did made-")
    asking = visitor.submit(asking, "again")
    assert "touch did" in words(asking) and not plan.has("did")
    result = words(visitor.submit(asking, "again"))
    assert "unproven failed at step 1" in result and "1. Make it ✓ PASS ✕ FAIL ✓ PASS" in result
    assert plan.has("did") and not list(server.box.cwd.glob("made-*"))


@pytest.mark.slow
def test_a_run_from_a_terminal_shows_up_and_streams_to_its_end(server, visitor):
    plan = server.write("outer.md", "## 1. Wait", until_there("outer"), "## 2. Say", sh("echo $((6 * 7))"))
    running = plan.start("apply")
    page = visitor.follow(visitor.once(visitor.get(""), lambda it: "another command" in it.text), "Follow")
    assert "running" in words(page) and "Cancel" not in words(page)
    assert "locked by" in words(visitor.run(plan, "apply"))
    with visitor.http.stream("GET", page.url, headers={"Accept": "text/event-stream"}) as stream:
        server.box.write("outer", "")
        last = stream.read().decode().rpartition("<!doctype")[2]
    assert ("\ndata: 42<" in last, "data-live" in last, running.wait()) == (True, False, 0)


def test_the_overview_and_the_plan_follow_the_record(server, visitor):
    base = server.write("base.md", touching("base"))
    top = server.write("top.md", "> **Requires** `base.md`.", touching("top"))
    assert "would act" in words(visitor.run(base, "dry run", env="stage")) and not base.has("stage")
    assert "✓ done" in words(visitor.run(top, "apply", env="stage", with_deps="on"))
    top.edit("touch top", "touch -m top")
    overview = words(visitor.get("")).partition("In stage")[2]
    assert "Required by top.md" in overview and "✓ live ! edits to apply" in overview
    assert "– acted made ✓ PASS Make it base" in words(visitor.get("plan", plan=base.name, env="stage"))
    (server.box.cwd / "base").unlink()
    assert "✕ drifted" in words(visitor.run(base, "verify", env="stage"))
    assert "✕ failed made ✕ FAIL Make it" in words(visitor.get("plan", plan=base.name, env="stage"))


def test_history_is_filtered_and_a_row_opens_its_run(server, visitor):
    plan = server.write("past.md", "## 1. Try", sh("echo $((40 + 2)); test -e past"))
    plan.apply("--reason", "a first try", code=1, env={"DIRECTOR_ACTOR": "cron"})
    server.box.write("past", "")
    visitor.run(plan, "apply", reason="mended")
    failed, live = plan.state.ledger

    def reasons(**filters):
        said = words(visitor.get("history", plan=plan.name, **filters))
        return [reason for reason in ("a first try", "mended") if reason in said]

    assert reasons(since=failed.time[:10], until=live.time[:10]) == ["a first try", "mended"]
    assert (reasons(outcome="failed"), reasons(who=live.who)) == (["a first try"], ["mended"])
    assert reasons(since="2999-01-01") == reasons(until="2001-01-01") == []
    listed = visitor.get("history", plan=plan.name, outcome="failed")
    run = visitor.follow(listed, "apply past.md")
    assert "test -e past 42 (exit 1)" in words(run) and "source?plan=past.md#L5" in run.text
    for journal in server.box.cwd.glob(".director/past.md.runs/*"):
        journal.unlink()
    pruned = words(visitor.follow(visitor.get("history", plan=plan.name, outcome="failed"), "apply past.md"))
    assert "a first try" in pruned and "Its output is pruned" in pruned


def test_a_plan_with_errors_shows_them_at_their_lines(server, visitor):
    plan = server.write("broken.md", "## 1. One", sh("true", "retry=x"))
    assert "5 ```bash retry=x ✕ error retry=x is not a number" in words(visitor.get("plan", plan=plan.name))
    plan.path.write_bytes(text_of(touching("x"), "## Live State").encode("utf-16"))
    assert "Save it as UTF-8" in words(visitor.get("plan", plan=plan.name))
    assert "broken.md the file isn't UTF-8" in words(visitor.get(""))
    plan.path.unlink()


@pytest.mark.slow
def test_ending_the_server_is_like_ctrl_c(box):
    server = Server(box, "--env", "stage")
    with visiting(server) as visitor:
        assert "director new" in words(visitor.get(""))
        plan = server.write("long.md", "## 1. Wait", until_there("never"))
        assert "only the environment stage" in words(visitor.start(plan, "apply", env="prod", status=400))
        assert "no such verb" in words(visitor.start(plan, "test", status=400))
        visitor.once(visitor.start(plan, "apply"), lambda page: "\nbegun<" in page.text)
        assert server.stop() == 130
    assert plan.log("--env", "stage", "--json").json()[0]["outcome"] == "interrupted at step 1 by SIGINT"
    wait_for(lambda: not box.processes(), "its blocks to end")


def test_a_port_that_is_taken_is_named(box):
    with socket.create_server(("127.0.0.1", 0)) as own:
        port = own.getsockname()[1]
        said = director(box, "serve", "--no-open", "--port", port, code=1).stderr
    assert f"port {port} can't be used: Address already in use" in said


@pytest.mark.slow
def test_it_opens_the_browser_at_its_address(box):
    box.write("browser", '#!/bin/sh\necho "\\"$1\\"" >opening; mv opening opened\n').chmod(0o755)
    serving = box.start("director", "serve", env={"BROWSER": str(box.cwd / "browser")})
    wait_for((box.cwd / "opened").exists, "the browser")
    serving.terminate()
    assert json.loads(box.read("opened")) in serving.communicate()[0].split() and serving.returncode == 0
