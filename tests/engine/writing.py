"""Writing small plans in tests, and running `director` on them."""

import pexpect

from director.plan.parse import parse
from director.plan.sections import read_sections
from director.plan.source import Source
from director.state.section import StateSection
from tests.rigs import forker
from tests.rigs.sandbox import ROOT, Result

SAMPLES = ROOT / "tests" / "samples"
NOTES = (SAMPLES / "plans" / "notes.local.md").read_text()


def sh(code, info=""):
    return f"```bash {info}".rstrip() + f"\n{code}\n```"


def verify(code, info=""):
    return sh(code, f"verify {info}")


def observe(code):
    return sh(code, "observe")


def inputs(*rows):
    """Each row is (name, options, default)."""
    lines = [f"| {name}? | {options} | {default} | `{name}` |" for name, options, default in rows]
    return "\n".join(
        ["## Provisioning Inputs\n", "| Question | Options | Default | Sets |", "|-|-|-|-|", *lines]
    )


def text_of(*parts):
    return "\n\n".join(["# A plan", *parts]) + "\n"


def read(data):
    """The plan, its problems and its Live State section, without running anything."""
    source = Source("plan.md", data if isinstance(data, bytes) else data.encode())
    sections = read_sections(source)
    plan, _, problems = parse(source, sections)
    return plan, problems, StateSection(source, sections)


def director(box, *args, code=0, env=None, **options):
    """Run a command to its end, and assert its exit code (any, when `code` is None)."""
    if options:
        return box.run("director", *args, code=code, env=env, **options)
    exit_code, *streams = forker.run(list(map(str, args)), box.env | (env or {}), box.cwd)
    result = Result(args, exit_code, *(stream.decode(errors="replace") for stream in streams))
    assert "Traceback (most recent call last)" not in result.output, result.output
    assert code in (None, exit_code), f"exit {exit_code}, not {code}:\n{result.output}"
    return result


class PlanOnDisk:
    def __init__(self, box, name):
        self.box, self.name, self.path = box, name, box.cwd / name

    def __getattr__(self, command):
        return lambda *flags, **options: director(self.box, command, self.name, *flags, **options)

    @property
    def text(self):
        return self.path.read_bytes().decode()

    @property
    def state(self):
        """Live State as the file holds it now, with no catching up."""
        return read(self.path.read_bytes())[2].state

    @property
    def results(self):
        return {check.name: check.result for check in self.state.checks}

    @property
    def claims(self):
        return {entry["step"]: entry["claim"] for entry in self.status("--json").json()[0]["claims"]}

    @property
    def left_behind(self):
        return [str(entry) for entry in self.state.left_behind]

    def has(self, name):
        return (self.path.parent / name).exists()

    @property
    def did(self):
        """The words that the plan's blocks have appended to the file `did`."""
        log = self.path.with_name("did")
        return log.read_text().split() if log.exists() else []

    @property
    def journal(self):
        return "".join(path.read_text() for path in sorted(self.path.parent.glob(".director/*.runs/*.jsonl")))

    def edit(self, old, new):
        assert old in self.text
        self.path.write_bytes(self.text.replace(old, new).encode())

    def start(self, command, *flags):
        return self.box.start("director", command, self.name, *flags)

    def terminal(self, command, *flags, **options):
        return self.box.terminal("director", command, self.name, *flags, **options)


def exit_code(terminal):
    terminal.expect(pexpect.EOF)
    terminal.close()
    return terminal.exitstatus
