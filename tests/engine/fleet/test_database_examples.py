"""The plans in docs/examples that build on tenant-db.md, on a PostgreSQL that asks for passwords."""

import shutil
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.engine.writing import PlanOnDisk, director
from tests.rigs import postgres
from tests.rigs.sandbox import ROOT, wait_for

pytestmark = pytest.mark.real
EXAMPLES = ROOT / "docs" / "examples"


@pytest.fixture(scope="module")
def cluster():
    with postgres.postgres() as url:
        rules = Path(postgres.psql(url, "-Atc", "show hba_file").strip())
        rules.write_text("host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n")
        postgres.psql(url, "-c", "select pg_reload_conf()")
        yield url


class Server:
    def __init__(self, url):
        self.address = urlsplit(url).netloc.partition("@")[2]
        self.flag = f"--set=SERVER={self.address}"

    def url(self, database, user="postgres"):
        return f"postgresql://{user}@{self.address}/{database}"

    def sql(self, query, database="postgres"):
        return postgres.psql(self.url(database), "-Atc", query).split()

    def databases(self):
        return self.sql("select datname from pg_database where datname !~ '^(postgres|template)' order by 1")

    def users(self):
        return self.sql("select rolname from pg_roles where rolname !~ '^(postgres|pg_)' order by 1")


@pytest.fixture
def server(cluster, box):
    box.env["PATH"] = box.env["PATH"].replace(":", f":{postgres.programs()}:", 1)
    shutil.copytree(EXAMPLES, box.cwd, dirs_exist_ok=True)
    server = Server(cluster)
    for name in server.databases():
        server.sql(f'drop database "{name}" with (force)')
    for name in server.users():
        server.sql(f'drop role "{name}"')
    return server


@pytest.fixture
def billing(server, box):
    plan = PlanOnDisk(box, "billing.md")
    assert plan.apply(server.flag).stderr == ""
    return plan


def password(box, name):
    return director(box, "secret", "get", f"{name}-password").stdout.strip()


def test_they_pass_strict_lint(box):
    names = "tenant-db.md", "tenants.md", "billing.md", "nightly.md", "incident.md"
    director(box, "lint", "--strict", *(EXAMPLES / name for name in names))


@pytest.mark.parametrize("name", ["tenants.md", "nightly.md"])
def test_it_passes_director_test(server, box, name):
    """The second brings billing.md up and down."""
    flags = ["--set=TENANTS=crm"] if name == "tenants.md" else []
    assert "Left behind" not in PlanOnDisk(box, name).test("--yes", server.flag, *flags).output
    assert server.databases() == server.users() == []


def test_a_tenant_is_added_and_one_is_pruned_beside_another_caller(server, billing, box):
    plan = PlanOnDisk(box, "tenants.md")
    assert plan.apply(server.flag).stderr == ""
    assert server.databases() == server.users() == ["billing", "blog", "crm", "shop"]
    assert box.read("crm.env") == f"DATABASE_URL={server.url('crm', 'crm')}\n"
    server.sql("create table kept as select 7", "crm")
    secret = password(box, "crm")

    plan.apply("--set", "TENANTS=wiki blog crm")
    assert server.databases() == ["billing", "blog", "crm", "shop", "wiki"]
    assert len(plan.left_behind) == 4 and all("[shop]" in entry for entry in plan.left_behind)
    assert plan.apply("--prune", "--approve", "prune").stderr == ""
    assert server.databases() == server.users() == ["billing", "blog", "crm", "wiki"]
    assert not plan.has("shop.env") and not plan.left_behind
    assert {check.observed for check in plan.state.checks} == {"3 of 3 PASS"}
    assert (server.sql("table kept", "crm"), password(box, "crm")) == (["7"], secret)
    assert secret not in plan.text + plan.journal

    assert plan.teardown("--yes").stderr == ""
    assert server.databases() == server.users() == ["billing"] and not plan.left_behind
    billing.verify()
    assert box.read("tenant-db.md") == (EXAMPLES / "tenant-db.md").read_text()


def test_five_nights_of_which_the_third_fails_and_rolls_back(server, billing, box):
    plan, app, passwords = PlanOnDisk(box, "nightly.md"), box.cwd / "app", []
    app.mkdir()
    for night in range(1, 6):
        server.sql("insert into invoices (cents) values (100)", "billing")
        # On the third night the app's volume is not mounted.
        folder, code = ("unmounted", 1) if night == 3 else ("app", 0)
        said = plan.apply("--set", f"APP_FOLDER={folder}", "--rollback", "--yes", code=code)
        assert f"{night} invoices" in said.stdout and (code or not said.stderr)
        assert plan.state.status == ("rolled-back" if code else "done")
        assert server.databases() == ["billing"] and len(list(box.cwd.glob("backups/*"))) == night
        as_app = {"PGPASSFILE": str(app / "billing.pgpass")}
        box.run("psql", "-w", server.url("billing", "billing"), "-c", "table invoices", env=as_app)
        passwords.append(password(box, "billing"))
    assert len(set(passwords)) == 4 and passwords[2] == passwords[1]
    assert not any(it in plan.text + plan.journal for it in passwords) and not plan.left_behind
    billing.verify()


def test_an_incident_is_diagnosed_announced_and_mended_by_its_cause(server, billing, box):
    plan = PlanOnDisk(box, "incident.md")

    def session(*commands):
        return box.start("psql", server.url("billing"), *(f"--command={it}" for it in commands))

    def sessions(event):
        return server.sql(f"select pid from pg_stat_activity where wait_event = '{event}'")

    holder = session("begin", "lock invoices", "select pg_sleep(600)")
    wait_for(lambda: sessions("PgSleep"), "the lock")
    waiter = session("insert into invoices (cents) values (5)")
    wait_for(lambda: sessions("relation"), "a session to wait for it")
    said = " ".join(plan.apply(server.flag, "--yes", code=3).output.split())
    assert "`billing` is down. The cause is `lock`." in said and "--set LINK=" in said
    gate = plan.apply("--set", "LINK=https://status.example.org/1", code=3).stdout
    assert "pg_terminate_backend" in gate and "alter database" not in gate and holder.poll() is None
    plan.apply("--approve", "3")
    assert holder.wait() != 0 and waiter.wait() == 0 and plan.state.status == "done"

    assert plan.apply(server.flag).stderr == ""
    server.sql("alter database billing set default_transaction_read_only = on")
    plan.apply(server.flag, "--set", "LINK=https://status.example.org/2", "--yes")
    server.sql("revoke insert on invoices from billing", "billing")
    plan.apply(server.flag, "--set", "LINK=https://status.example.org/3", "--yes", code=1)
    assert "client backend" in box.read("billing-activity.txt")
    assert [line.split()[2:] for line in box.read("incidents.log").splitlines()] == [
        ["lock", "https://status.example.org/1"],
        ["none"],
        ["read-only", "https://status.example.org/2"],
        ["unknown", "https://status.example.org/3"],
    ]
    server.sql("grant insert on invoices to billing", "billing")
    plan.test("--yes", server.flag)
