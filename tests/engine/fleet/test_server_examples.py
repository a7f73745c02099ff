"""The plans in docs/examples that run PostgreSQL and nginx."""

import os
import shutil

import httpx
import pytest

from tests.engine.writing import PlanOnDisk, director
from tests.rigs import postgres
from tests.rigs.cache import conda
from tests.rigs.sandbox import ROOT, free_port, wait_for

pytestmark = pytest.mark.real


@pytest.fixture
def example(box):
    programs = box.root / "programs"
    programs.mkdir()
    box.env["PATH"] = f"{programs}:{box.env['PATH']}"
    # PostgreSQL refuses to run as root, and nginx would change its user.
    as_user = "unshare --map-user=nobody --map-group=nogroup" if os.getuid() == 0 else ""
    folders = dict.fromkeys(("initdb", "postgres", "psql"), postgres.programs())
    for name, folder in (folders | {"nginx": conda("nginx", "nginx").with_name("sbin")}).items():
        (programs / name).write_text(f'#!/bin/sh\nexec {as_user} {folder / name} "$@"\n')
        (programs / name).chmod(0o755)
    shutil.copytree(ROOT / "docs" / "examples", box.cwd, dirs_exist_ok=True)
    return lambda name: PlanOnDisk(box, name)


def page(port):
    return httpx.get(f"http://127.0.0.1:{port}", trust_env=False).text


def test_staging_and_production_stand_side_by_side(example, box):
    names, proxy, ports, passwords = ("proxy.md", "app.md", "db.md"), example("proxy.md"), {}, {}
    for env in ("production", "staging"):
        ports[env] = {name: free_port() for name in ("DB_PORT", "APP_PORT", "PROXY_PORT")}
        flags = [f"--set={name}={port}" for name, port in ports[env].items()]
        assert proxy.apply("--with-deps", "--env", env, *flags).stderr == ""
        passwords[env] = director(box, "secret", "get", "db-password", "--env", env).stdout.strip()

    def order(env, password, code=0):
        url, env = example(f"{env}/db.md").state.realized["url"], {"PGPASSWORD": password}
        box.run("psql", url, "-c", "insert into orders (item) values ('tea')", env=env, code=code)

    order("staging", passwords["staging"])
    order("production", passwords["staging"], code=2)
    pages = ["orders in the production shop: 0\n", "orders in the staging shop: 1\n"]
    assert [page(each["PROXY_PORT"]) for each in ports.values()] == pages

    moved = free_port()
    assert proxy.apply("--with-deps", "--env", "staging", "--set", f"DB_PORT={moved}").stderr == ""
    assert f":{moved}/" in box.read("data/staging/app.py")
    assert [page(each["PROXY_PORT"]) for each in ports.values()] == pages

    assert director(box, "teardown", *names, "--env", "staging", "--yes").stderr == ""
    assert not (box.cwd / "data" / "staging").exists()
    director(box, "verify", *names, "--env", "production")
    assert director(box, "teardown", "--env", "production", "--yes").stderr == ""
    wait_for(lambda: not box.processes(), "the servers to end", 10)
    for name in names:
        assert example(name).text == (ROOT / "docs" / "examples" / name).read_text()
        for env, password in passwords.items():
            record = example(f"{env}/{name}")
            assert (record.state.status, record.left_behind) == ("gone", [])
            assert password not in record.text + record.journal


@pytest.mark.parametrize("name", ["nginx.md", "db.md", "app.md", "proxy.md"])
def test_it_passes_director_test(example, box, name):
    plan = example(name)
    wanted = {"nginx.md": ["PORT"], "db.md": ["DB_PORT"], "app.md": ["DB_PORT", "APP_PORT"]}
    ports = wanted.get(name, ["DB_PORT", "APP_PORT", "PROXY_PORT"])
    assert "Left behind" not in plan.test("--yes", *(f"--set={it}={free_port()}" for it in ports)).stdout
    wait_for(lambda: not box.processes(), "the servers to end", 10)
    assert [*box.cwd.glob("data/*"), *box.cwd.glob("test-*"), *box.cwd.glob("nginx/")] == []


def test_editing_the_fence_reloads_nginx_exactly_once(example, box):
    plan, port = example("nginx.md"), free_port()

    def reloads():
        return director(box, "service", "logs", "nginx", "-n", "1000").stdout.count("(SIGHUP) received")

    assert plan.apply("--set", f"PORT={port}").stderr == ""
    pid, before = director(box, "service", "status", "nginx", "--pid").stdout, reloads()
    assert page(port) == "We are open at 127.0.0.1\n"

    plan.edit('200 "We are open', '200 oops "We are closed')
    assert "invalid number of arguments" in plan.apply(code=1).stdout
    plan.edit("oops ", "")
    assert '+    return 200 "We are closed' in plan.apply("--dry-run", "--exit-code", code=1).stdout
    assert plan.apply().stderr == ""
    wait_for(lambda: page(port) == "We are closed at 127.0.0.1\n", "the new page", 10)
    assert "nothing needed doing" in plan.apply().stdout
    assert (reloads() - before, director(box, "service", "status", "nginx", "--pid").stdout) == (1, pid)

    assert plan.teardown("--yes").stderr == ""
    assert not plan.has("nginx")
