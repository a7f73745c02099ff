"""Whatever a user does, nothing is removed that was there before, and all that was made is removed or named.

Each seed is one history. It is judged by the folders on disk and by the actions' own log, never by a claim.
"""

import os
import random
import re
import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest

from director.run.vault import is_reference
from director.state.model import NEVER_RECORDED
from tests.engine.run.model_plans import FAULTS, ITEMS, KINDS, SOURCES, TOOLS, Style, plan_texts
from tests.engine.writing import PlanOnDisk
from tests.rigs.sandbox import wait_for

SITES = "one", "two"
MOVES = {
    "apply": 6,
    "fail": 6,
    "switch": 4,
    "edit": 3,
    "prune": 2,
    "teardown": 2,
    "rollback": 1,
    "vanish": 1,
    "appear": 1,
    "copy": 1,
    "branch": 1,
    "visit": 2,
}
# Whether the steps are under a list, and whether they are in a used plan.
FORMS = (False, False), (True, False), (True, True), (False, True)
LENGTH = 10
WAITING, REFUSED = 3, 4


@dataclass(eq=False)
class Version:
    """The plan in one folder, on one branch."""

    folder: str
    names: list
    undos: list
    # Whether its steps are in a plan that it uses.
    called: bool
    # The text, while another branch is checked out.
    text: str = ""
    # Whether a run has seen each undo's heading with its own step.
    undos_seen: bool = False
    # What was there when its last run ended well.
    settled: set = field(default_factory=set)
    # Another branch has made something since this one last acted.
    behind: bool = False


class History:
    def __init__(self, box, seed):
        self.box, self.chance = box, random.Random(seed)
        listed, called = FORMS[seed % len(FORMS)]
        self.style = Style(self.chance.choice([".", "../world"]), self.maybe(), self.maybe(), listed)
        self.items = self.chance.sample(ITEMS, self.chance.randint(1, 2)) if listed else [""]
        # Each kind has its turn.
        self.pool = list(dict.fromkeys([list(KINDS)[seed % len(KINDS)], *self.chance.sample(list(KINDS), 3)]))
        self.words = dict.fromkeys(SOURCES, "one")
        self.version = Version("first", self.pool[:3], self.pool[:3], called)
        self.versions, self.checked_out = [self.version], {"first": self.version}
        self.theirs, self.vanished = set(), set()
        for name, text in {**TOOLS, "made": "", "place": "one", "first/plan.md": ""}.items():
            box.write(name, text)
        for folder in ("world", "second"):
            (box.cwd / folder).mkdir()
        for path in self.possible():
            if self.maybe(0.25):
                self.make_theirs(path)
        print(
            self.style, f"{called=}", self.items, self.pool, "theirs:", *sorted(map(self.short, self.theirs))
        )
        self.write_plan()

    def play(self):
        self.chance.choice([self.apply, self.apply, self.fail])()
        for move in self.chance.choices(list(MOVES), list(MOVES.values()), k=LENGTH):
            getattr(self, move)()
        named = []
        for version in self.chance.sample(self.versions, len(self.versions)):
            self.go_to(version)
            self.remove("teardown", "teardown", insist=True)
            named += self.plan.state.left_behind
        self.expect_named(named)

    # What a user does.

    def apply(self, *flags):
        verb = self.chance.choice([["apply"], ["apply"], ["run"], ["run", "--restart"]])
        result = self.director(*verb, "--yes", *self.inputs(), *flags)
        if result.returncode == 0:
            self.ended_well(result)
        return result

    def fail(self):
        if self.maybe():
            self.switch()
        fault = self.chance.choice([*FAULTS, "outage", "smoke", "smoke"])
        number, name = self.chance.choice(list(enumerate(self.version.names, 1)))
        file = {"outage": "outage", "smoke": "fault-smoke"}.get(fault, f"fault-{name}")
        print(f"{file}: {fault}")
        path = self.box.write(file, fault)
        step = f"1.{number}" if self.version.called else number
        code = self.apply(*(["--redo", step] if self.maybe(0.3) else [])).returncode
        path.unlink(missing_ok=True)
        if code and self.maybe(0.4):
            self.rollback()

    def prune(self):
        if (result := self.remove("prune", "apply", "--prune", *self.inputs())).returncode == 0:
            self.ended_well(result)

    def teardown(self):
        if self.remove("teardown", "teardown").returncode == 0 and len(self.versions) == 1:
            self.expect_named(self.plan.state.left_behind)

    def rollback(self):
        self.remove("rollback", "rollback", spare=self.version.settled)

    def switch(self):
        if self.style.listed and self.maybe():
            self.items = self.chance.sample(ITEMS, self.chance.choice([0, 1, 1, 1, 2, 2]))
            print("items:", self.items)
            return
        sources = sorted({KINDS[name].source for name in self.version.names} - {""})
        for source in self.chance.sample(sources, min(len(sources), self.chance.randint(1, 3))):
            self.words[source] = "two" if self.words[source] == "one" else "one"
        print("switch:", self.words)
        self.box.write("place", self.words["file"])
        self.write_plan()

    def edit(self):
        version = self.version
        names = self.chance.sample(self.pool, self.chance.randint(2, len(self.pool)))
        # An undo that no run has seen with its own step may have been meant for the step that it names.
        moved = self.maybe(0.2)
        if moved or self.maybe() or {*names} != {*version.undos} or not version.undos_seen:
            version.undos, version.undos_seen = names, False
        version.names, version.called = names, version.called != moved
        print("edit:", names, "with undos for", version.undos, f"{version.called=}")
        self.write_plan()

    def copy(self):
        if "second" not in self.checked_out:
            self.fork("second")

    def branch(self):
        if len(self.versions) < 3:
            self.fork(self.version.folder)

    def visit(self):
        self.go_to(self.chance.choice(self.versions))

    # What somebody else does.

    def vanish(self):
        if there := sorted(self.there()):
            path = self.chance.choice(there)
            print("vanish:", self.short(path))
            shutil.rmtree(path)
            self.vanished.add(path)
            self.forget_what_is_gone()

    def appear(self):
        """Not where a record may still claim a folder: no probe could tell the two apart."""
        claimed = self.made() if len(self.versions) > 1 else self.vanished & self.made()
        if free := [path for path in self.possible() if not path.exists() and path not in claimed]:
            path = self.chance.choice(free)
            print("appear:", self.short(path))
            self.make_theirs(path)

    # The judge.

    def director(self, verb, *flags, spare=frozenset(), unsure=""):
        """Only the things of the steps that `unsure` names may go, of theirs and of those to `spare`."""
        before, logged, version = self.there(), self.box.read("made"), self.version
        environment = {"ZONE": self.words["environment"], "AWS_PROFILE": self.words["profile"]}
        result = getattr(self.plan, verb)(*flags, code=None, env=environment)
        if result.returncode < 0:
            wait_for(lambda: not self.box.processes(), "a killed run's block to end")
        removed, made = before - self.there(), self.box.read("made") != logged
        print(f"$ director {verb}", *flags, f"-> {result.returncode}\n{result.output}")
        print("there:", *sorted(map(self.short, self.there() - self.theirs)))

        lost = {path for path in removed & (self.theirs | spare) if f"Make {kind_of(path)})" not in unsure}
        assert not lost, "it removed what was there before"
        assert not (removed and result.returncode == WAITING), "it removed something, and then asked"
        assert not (made and version.behind), "it acted on a branch that lacks a run"
        self.forget_what_is_gone()
        for other in self.versions if made else ():
            other.behind = other.behind or (other.folder == version.folder and other is not version)
        if result.returncode == REFUSED:
            assert len(self.versions) > 1
            self.plan.unlock("--yes")
            version.behind = False
            return self.director(verb, *flags, spare=spare, unsure=unsure)
        if verb == "teardown" and result.returncode == 0:
            for other in self.versions:
                other.behind = False
        return result

    def remove(self, gate, verb, *flags, insist=False, spare=frozenset()):
        result = self.director(verb, *flags, "--yes", spare=spare)
        if result.returncode == WAITING and (insist or self.maybe()):
            doubts = result.stdout.partition("can't be sure")[2]
            flags = *flags, "--yes", "--approve", f"{gate},unsure"
            result = self.director(verb, *flags, spare=spare, unsure=doubts)
        assert result.returncode == 0 or not insist
        if result.returncode == 0 and verb != "apply":
            self.version.undos_seen = False
        return result

    def ended_well(self, result):
        version = self.version
        version.settled = self.there()
        version.undos_seen |= version.undos == version.names and bool(self.items)
        for name in version.names:
            # A resumed pass never goes back to a finished step, even one that has changed.
            passed = re.search(rf"Make {name}(\n[ \[].*)* earlier in this pass", result.stdout)
            if KINDS[name].source and KINDS[name].probe == "observe" and not passed:
                for item in self.items:
                    path = self.base(version.folder) / f"{self.words[KINDS[name].source]}-{name}{item}"
                    assert path.exists(), "it ended well without what the plan wants"

    def expect_named(self, entries):
        entries = list(entries)
        for path in sorted(self.made() & self.there() - self.theirs):
            entry = next((it for it in entries if names(it, path)), None)
            entry = entry or next((it for it in entries if may_name(it, path)), None)
            assert entry, f"{self.short(path)} is neither removed nor named"
            entries.remove(entry)

    # The world.

    @property
    def plan(self):
        return PlanOnDisk(self.box, f"{self.version.folder}/plan.md")

    def inputs(self):
        items = [f"--set=ITEMS={' '.join(self.items)}"] if self.style.listed else []
        return f"--set=SITE={self.words['input']}", *items

    def write_plan(self):
        version, record = self.version, "".join(self.plan.text.partition("## Live State")[1:])
        text, used = plan_texts(
            version.names, version.undos, self.style, self.words["text"], called=version.called
        )
        self.box.write(f"{version.folder}/used.md", used)
        self.box.write(self.plan.name, f"{text}\n{record}")

    def fork(self, folder):
        self.plan.status()
        self.versions.append(replace(self.version, folder=folder, text=self.plan.text))
        print(f"version {len(self.versions) - 1} is forked, in {folder}")
        if folder not in self.checked_out or self.maybe():
            self.go_to(self.versions[-1])

    def go_to(self, version):
        print(f"go to version {self.versions.index(version)}")
        self.version, leaving = version, self.checked_out.get(version.folder)
        if leaving is not version:
            if leaving:
                # A killed run is caught up before its branch is committed.
                self.plan.status()
                leaving.text = self.plan.text
            self.box.write(self.plan.name, version.text)
            self.checked_out[version.folder] = version
        self.write_plan()

    def base(self, folder):
        return (self.box.cwd / folder / self.style.base).resolve()

    def possible(self):
        folders = [f"{site}-{name}" for site in SITES for name in self.pool if KINDS[name].source]
        if self.style.listed:
            folders = [folder + item for folder in folders for item in ITEMS]
        return sorted({self.base(plan) / folder for plan in ("first", "second") for folder in folders})

    def there(self):
        return {path for path in self.box.cwd.resolve().glob("*/[!.]*") if path.is_dir()}

    def made(self):
        return {Path(line).resolve() for line in self.box.read("made").splitlines()}

    def make_theirs(self, path):
        path.mkdir()
        self.theirs.add(path)

    def forget_what_is_gone(self):
        there = self.there()
        self.theirs &= there
        for version in self.versions:
            version.settled = version.settled & there

    def maybe(self, odds=0.5):
        return self.chance.random() < odds

    @staticmethod
    def short(path):
        return f"{path.parent.name}/{path.name}"


def kind_of(path):
    return "id" if path.name.startswith("id.") else path.name.partition("-")[2].partition("+")[0]


def is_of_step(entry, path):
    item = "".join(path.name.partition("+")[1:])
    return entry.title.endswith(f"Make {kind_of(path)}") and item in entry.step + entry.host


def names(entry, path):
    key, word = KINDS[kind_of(path)].shown_as, path.name.partition("-")[0]
    # A call's recorded value has the call's id before its name.
    values = {re.sub(r"^\d\S*\.", "", name): value for name, value in entry.values.items()}
    return is_of_step(entry, path) and Path(values.get(key, "")).name == word


def may_name(entry, path):
    """By its step alone, where the name is in the plan or the secret store, or was never learnt."""
    key = KINDS[kind_of(path)].shown_as
    unknown = not key or NEVER_RECORDED in entry.values.values() or is_reference(entry.values.get(key, ""))
    return is_of_step(entry, path) and unknown


@pytest.mark.parametrize("seed", range(int(os.environ.get("MODEL_EXAMPLES", "3"))))
@pytest.mark.slow
def test_a_history(box, seed):
    History(box, seed).play()
