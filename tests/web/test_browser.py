"""The page in real Chromium. Any error in its console fails the test, and so does a request to elsewhere."""

import re

import pytest

from tests.engine.writing import PlanOnDisk, inputs, observe, sh, verify
from tests.rigs.chromium import chromium
from tests.rigs.loopback import Loopback
from tests.rigs.sandbox import ROOT, Sandbox
from tests.rigs.sshd import Fleet
from tests.web.serving import Server

pytestmark = [pytest.mark.real, pytest.mark.xdist_group("chromium")]


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


class Tab:
    def __init__(self, page, server):
        self.page, self.complaints = page, []
        page.set_default_timeout(60_000)
        page.on("pageerror", self.complaints.append)
        page.on("console", lambda said: said.type == "error" and self.complaints.append(said.text))
        page.on("request", lambda it: it.url.startswith(server.origin) or self.complaints.append(it.url))

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).or_(
            self.page.get_by_role("link", name=name, exact=True)
        ).first.click()

    def sees(self, text, within="main"):
        self.page.locator(within).filter(has_text=text).first.wait_for()

    def ends(self, state):
        self.page.locator("#back").wait_for()
        assert state in self.page.inner_text("#state .badge"), self.page.inner_text("main")

    def fits_a_phone(self):
        self.page.set_viewport_size({"width": 360, "height": 700})
        assert self.page.evaluate("document.documentElement.scrollWidth") <= 360
        self.page.set_viewport_size({"width": 1200, "height": 700})


def open_tab(context, server):
    tab = Tab(context.new_page(), server)
    tab.page.goto(server.take_address())
    return tab


@pytest.fixture
def tab(browser, server):
    with browser.new_context() as context:
        tab = open_tab(context, server)
        yield tab
        assert tab.complaints == []


def test_a_first_apply_from_the_form_by_keyboard(tab, server):
    asked = inputs(("NAME", "free-text", "—"), ("SIZE", "`small` / `large`", "`small`"))
    step = observe("test -e greeting"), sh('echo "$SIZE hello, $NAME" >greeting'), verify("cat greeting")
    # The overview is open already, and takes the new plan in.
    plan = server.write("first.md", asked, "## 1. Greet 🟢", *step)
    tab.press("first.md")
    tab.fits_a_phone()
    keyboard = tab.page.keyboard
    tab.page.get_by_label("NAME?").fill("you & <me>")
    keyboard.press("Enter")
    tab.ends("done")
    tab.sees("would act")
    assert not plan.has("greeting")

    tab.press("Back to the plan")
    tab.page.get_by_label("NAME?").fill("you & <me>")
    for typed in ("la", "stage", "a first try"):
        keyboard.press("Tab")
        keyboard.type(typed)
    for key in ("Tab", "Tab", "Enter"):
        keyboard.press(key)
    tab.ends("done")
    tab.sees("large hello, you & <me>", ".checks")
    (row,) = PlanOnDisk(server.box, "stage/first.md").state.ledger
    assert (row.outcome, row.reason) == ("live", "a first try")


def test_a_gate_is_declined_and_then_approved(tab, server):
    server.box.write("motd", "old\n")
    plan = server.write("gate.md", "## 1. Write it 💥", "```text write=motd\nnew\n```")
    tab.press("gate.md")
    tab.press("Apply")
    tab.press("Review step 1")
    tab.sees("-old", ".removed")
    tab.fits_a_phone()
    tab.page.get_by_label("Reason").fill("not today")
    tab.page.keyboard.press("Enter")
    tab.press("Decline")
    tab.ends("waiting")
    assert server.box.read("motd") == "old\n"
    assert (plan.state.ledger[-1].outcome, plan.state.ledger[-1].reason) == (
        "step 1 was not approved",
        "not today",
    )

    tab.press("Overview")
    tab.fits_a_phone()
    tab.press("Review step 1")
    tab.press("Approve and go on")
    tab.ends("done")
    assert server.box.read("motd") == "new\n" and "on the page" in plan.state.ledger[-1].approvals
    tab.press("History")
    tab.sees("not today")
    tab.fits_a_phone()


def test_a_loud_run_outlives_a_reload_and_its_tab_and_can_be_cancelled(tab, server):
    loud = sh("seq 100000; until test -e more; do sleep 0.1; done; echo then $((6 * 7)); sleep 600")
    plan = server.write("loud.md", "## 1. Begin", sh("echo once >>did"), "## 2. Shout", loud)
    tab.press("loud.md")
    tab.press("Apply")
    tab.sees("99999", ".output")
    tab.page.reload()
    tab.sees("99999", ".output")
    assert len(tab.page.content()) < 20_000

    second = open_tab(tab.page.context, server)
    tab.page.close()
    second.press("Follow")
    # What the person opens, and where their focus is, both outlast the updates.
    second.page.locator("summary", has_text="Begin").click()
    server.box.write("more", "")
    second.sees("then 42", ".output")
    assert second.page.evaluate("document.activeElement.parentNode.open") is True
    assert second.page.evaluate("[...document.querySelectorAll('.output')].at(-1).scrollTop") > 0
    second.press("Cancel")
    second.ends("interrupted")
    assert (plan.did, plan.state.status, second.complaints) == (["once"], "failed", [])


def test_a_roll_on_real_sshd_fails_and_is_rolled_back(browser, tmp_path):
    with Sandbox(tmp_path) as box, Fleet(3) as fleet, browser.new_context() as context:
        box.env["DIRECTOR_SSH"] = fleet.ssh
        box.write("release.md", (ROOT / "docs" / "examples" / "release.md").read_text())
        box.write("orders.db", "orders")
        box.write("dist/shop-1.0", "#!/bin/sh\necho 1.0 healthy\n")
        sick = '[ "$DIRECTOR_HOST" != h2 ] || { echo "no libfoo here"; exit 1; }'
        box.write("dist/shop-2.0", f"#!/bin/sh\n{sick}\necho 2.0 healthy\n")
        plan = PlanOnDisk(box, "release.md")
        plan.run("--set", "APP=h1 h2 h3", "--set", "VERSION=1.0", "--yes")

        def versions():
            return [(fleet.home(host) / "shop" / "current").readlink().name[:3] for host in fleet.hosts]

        server = Server(box)
        tab = open_tab(context, server)
        tab.press("release.md")
        tab.page.get_by_label("Which version?").fill("2.0")
        tab.press("Run")
        tab.press("Review step 3")
        tab.sees("# on h1, h2, h3", "#commands")
        tab.sees("A rollback runs")
        tab.press("Approve and go on")
        tab.ends("failed")
        assert versions() == ["2.0", "2.0", "1.0"]
        tab.fits_a_phone()
        cells = [it.get_attribute("aria-label") for it in tab.page.get_by_label("Step 3 on").all()]
        assert cells == ["Step 3 on h1: done", "Step 3 on h2: failed", "Step 3 on h3: no action"]
        tab.press("Step 3 on h2: failed")
        tab.sees("no libfoo here", "#chosen")
        tab.page.get_by_role("link", name=re.compile(r"release\.md:\d+")).click()
        tab.sees("shop --health", ".line:target + .line")
        tab.page.go_back()

        tab.press("Roll back")
        tab.press("Review rollback")
        tab.press("Approve and go on")
        tab.ends("done")
        assert (versions(), plan.state.status) == (["1.0"] * 3, "rolled-back")
        assert (tab.complaints, server.stop()) == ([], 0)


def test_each_guard_refuses(browser, server):
    plan = server.write(
        "guarded.md", "<script>document.title = 'ran'</script>", "## 1. Do", sh("touch reached")
    )
    address, cookies = server.take_address(), []
    with browser.new_context() as context, browser.new_context() as strangers:
        page, other = context.new_page(), strangers.new_page()
        page.goto(address)
        root = page.url
        assert (other.goto(address).status, other.goto(root).status) == (401, 401)
        # Chromium takes any name under localhost for this machine.
        assert page.goto(root.replace("127.0.0.1", "other.localhost")).status == 403
        assert page.goto(f"{root}start?plan=guarded.md&verb=apply").status == 405
        assert page.goto(f"{root}plan?plan=../guarded.md").status == 404

        page.goto(f"{root}plan?plan=guarded.md")
        assert "<script>document.title" in page.inner_text("main")
        with page.expect_console_message(lambda said: "Content Security Policy" in said.text):
            page.evaluate(
                "document.body.append(Object.assign(document.createElement('script'), {text: 'x = 1'}))"
            )
        assert (page.title(), page.evaluate("typeof x")) == ("guarded.md · Director", "undefined")

        # Another server on this machine is of the same site, so the browser would let the cookie go.
        neighbour = Loopback(lambda request: (cookies.append(request.headers["Cookie"]), request.send({})))
        try:
            page.goto(f"http://127.0.0.1:{neighbour.server_address[1]}/")
            fields = '<input name="plan" value="guarded.md"><button name="verb" value="apply">Go</button>'
            page.set_content(f'<form method="post" action="{root}start">{fields}</form>')
            with page.expect_response(f"{root}start") as answer:
                page.click("button")
            assert (answer.value.status, set(cookies)) == (403, {None})
        finally:
            neighbour.stop()
    assert not plan.has("reached")
