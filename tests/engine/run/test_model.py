"""Any mix of applies, failures, outages, edits, kills and teardowns keeps the promise about things.

A thing is a folder. Those that were there first hold the file `theirs`. Each action logs what it makes.
"""

import os
import shutil
import tempfile
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from tests.engine.writing import PlanOnDisk, observe, sh, text_of
from tests.rigs.sandbox import Sandbox, wait_for

NAMES = ["red", "green", "blue"]
PLACES = ["one", "two"]
# The file `fault` says what befalls the next action that makes something, once it has.
BEFALL = """befall() {
  fault=$(cat fault 2>/dev/null) || return 0
  rm fault
  case $fault in
    failure) return 1 ;;
    kill) kill -9 $PPID ;;
    crash) kill -9 $PPID $$ "$(exec sh -c 'echo $PPID')" ;;
  esac
}"""


def step(number, name):
    """Blue's folder has a name by chance, which only its recorded value knows."""
    if name == "blue":
        action = sh('BLUE=$(mktemp -d blue.XXXXXX); echo "$BLUE" >>made; befall')
        parts = observe('test ! -e outage && test -d "$BLUE"'), action, "→ Live State: `blue` = `$BLUE`"
    else:
        folder = f'"$PLACE-{name}"'
        action = sh(f"mkdir {folder}; echo {folder} >>made; befall")
        parts = observe(f"test ! -e outage && test -d {folder}"), action
    return f"## {number}. Make {name} 🟢", *parts


def undo(number, name):
    folder = '"$BLUE"' if name == "blue" else f'"$PLACE-{name}"'
    return f"### Remove {name} (undoes §{number})", sh(f"rm -rf {folder}")


class Things(RuleBasedStateMachine):
    @initialize(theirs=st.sets(st.sampled_from([f"{p}-{n}" for p in PLACES for n in NAMES[:2]])))
    def start(self, theirs):
        self.box = Sandbox(tempfile.mkdtemp())
        self.plan = PlanOnDisk(self.box, "plan.md")
        self.theirs, self.seen = theirs, set()
        for folder in theirs:
            self.box.write(f"{folder}/theirs", "")
        self.box.write("place", "one")
        self.box.write("made", "")
        self.box.write("plan.md", "## Live State\n")
        self.edit(NAMES, renumber_undos=True)

    def teardown(self):
        if hasattr(self, "box"):
            self.edit(self.names, renumber_undos=True)
            self.take_down()
            shutil.rmtree(self.box.root)

    @rule(names=st.lists(st.sampled_from(NAMES), unique=True, min_size=1), renumber_undos=st.booleans())
    def edit(self, names, renumber_undos):
        # An undo that no run has seen with its own step may have been meant for the step that it names.
        if renumber_undos or len(names) < len(self.undos) or not self.undos_seen:
            self.undos, self.undos_seen = names, False
        self.names = names
        steps = [part for number, name in enumerate(names, 1) for part in step(number, name)]
        undos = [part for number, name in enumerate(self.undos, 1) for part in undo(number, name)]
        zero = "## 0. V", sh(f"PLACE=$(cat place)\n{BEFALL}")
        record = self.plan.text[self.plan.text.index("## Live State") :]
        self.box.write("plan.md", text_of(*zero, *steps, "## Teardown", *undos) + "\n" + record)

    @rule(place=st.sampled_from(PLACES))
    def switch(self, place):
        self.box.write("place", place)

    @rule(fault=st.sampled_from(["", "", "failure", "kill", "crash"]), outage=st.booleans())
    def apply(self, fault, outage):
        # An outage can't be told from absence, so a thing is safe only once it has been seen.
        place = self.box.read("place")
        outage = outage and all(f"{place}-{name}" in self.seen for name in self.names if self.is_theirs(name))
        # Nor can it be told from the loss of a thing that was finished, whose value is then replaced unnamed.
        finished = (record.title for _, _, record in self.plan.state.records() if record.finished)
        outage = outage and "Make blue" not in finished
        self.set("fault", fault)
        self.set("outage", "yes" * outage)
        self.plan.apply("--yes", code=None)
        wait_for(lambda: self.plan.verify(code=None).returncode != 4, "a killed run's block to end")
        self.plan.status()
        self.undos_seen |= self.undos == self.names and self.plan.state.status == "live"
        found = (record for _, _, record in self.plan.state.records() if record.claim == "found")
        self.seen = {f"{record.values.get('PLACE')}-{record.title.split()[1]}" for record in found}

    @precondition(lambda self: self.plan.state.up)
    @rule()
    def take_down(self):
        self.set("outage", "")
        if self.plan.teardown("--yes", code=None).returncode:
            assert self.undos != self.names
            return
        self.seen, self.undos_seen = set(), False
        entries = self.plan.state.left_behind
        for folder in self.box.read("made").split():
            assert not self.plan.has(folder) or any(names(entry, folder) for entry in entries), folder

    @invariant()
    def nothing_found_is_ever_removed(self):
        assert all(self.plan.has(f"{folder}/theirs") for folder in self.theirs)

    def is_theirs(self, name):
        return f"{self.box.read('place')}-{name}" in self.theirs

    def set(self, name, text):
        Path(self.box.cwd, name).unlink(missing_ok=True)
        if text:
            self.box.write(name, text)


def names(entry, folder):
    if folder.startswith("blue"):
        return entry.title == "Make blue" and entry.values.get("blue", "(never recorded)") in (
            folder,
            "(never recorded)",
        )
    place, name = folder.split("-")
    return entry.title == f"Make {name}" and entry.values.get("PLACE", place) == place


TestThings = Things.TestCase
TestThings.settings = settings(
    max_examples=int(os.environ.get("MODEL_EXAMPLES", "12")), stateful_step_count=10
)
