import contextlib

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from ruamel.yaml import YAML

from director.plan.diagnostics import Refusal
from director.plan.lint import warnings
from director.plan.parse import parse
from director.plan.sections import read_sections
from director.state import events as ev
from director.state.cells import tidy
from director.state.fold import Fold
from tests.engine.writing import NOTES, read, sh, verify

AWKWARD = [
    "|",
    "`",
    "```",
    "\\",
    "\n",
    "\r",
    "## 9. Step",
    "<b>",
    "<!--",
    "&lt;",
    "*",
    "_",
    "[a](b)",
    "#",
    ": ",
    '"',
]
AWKWARD += [
    "\x00",
    "\x85",
    "\u2028",
    "\ufeff",
    "—",
    "007",
    "no",
    "null",
    "12e45678",
    "<<<<<<< x",
    "~~",
    "$a$",
    " ",
]
texts = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=4), max_size=8).map("".join)

SECTIONS = [
    "",
    "## Live State\n",
    "Live State\n---\nProse.\n",
    "## 📌 live state\n```yml\nstatus: gone # c\nrealized:\n  k: v\n```\n",
    "## Live State\n| check | observed | result |\n|-|-|-|\n| row | a | b |\n\n***\n",
    "## Live State\n\n- a list\n\n> a quote\n",
    NOTES[NOTES.index("## Live State") : NOTES.index("## Teardown")],
]
PARTS = [
    sh("echo a"),
    verify("b"),
    "Expected: `x`.",
    "> 🔴 gate",
    "- item",
    "### Sub",
    "---",
    "<!-- note -->",
    "é",
]


@st.composite
def plans(draw):
    """The text before Live State, the section, and the text after it."""
    steps = draw(st.lists(st.lists(st.sampled_from(PARTS), max_size=4), min_size=1, max_size=3))
    before = draw(st.sampled_from(["", "\ufeff"])) + "# T\n\n"
    before += "".join(
        f"## {n}. S\n\n" + "".join(f"{part}\n\n" for part in parts) for n, parts in enumerate(steps, 1)
    )
    parts = [
        before,
        draw(st.sampled_from(SECTIONS)),
        draw(st.sampled_from(["", f"## Teardown\n{sh('c')}\n"])),
    ]
    if not parts[1]:
        parts = [before + parts[2], "", ""]
    if draw(st.booleans()):
        last = max(index for index, part in enumerate(parts) if part)
        parts[last] = parts[last].rstrip("\n")
    newline = draw(st.sampled_from(["\n", "\r\n"]))
    return [part.replace("\n", newline).encode() for part in parts]


def steps_of(plan):
    return [
        (step.id, step.title, step.gate, [(it.role, it.code) for it in step.blocks])
        for step in plan.all_steps
    ]


@settings(max_examples=150)
@given(plans(), st.lists(st.tuples(texts.filter(str.strip), texts, texts), min_size=1, max_size=2))
def test_any_observed_text_stays_text_inside_live_state(parts, runs):
    data = b"".join(parts)
    original = read(data)[0]
    for name, value, observed in runs:
        section = read(data)[2]
        fold = Fold(
            section.state.copy(), ev.RunStarted("p", "apply", observed, "2026-01-01T00:00:00Z", "gone")
        )
        fold.add(ev.InputsSettled({"v": observed}, {}, []))
        fold.add(ev.StepActing("1", "", "abc"))
        fold.add(ev.ValueRecorded(name, value))
        fold.add(ev.Checked("1", "row", value, observed, "PASS"))
        fold.add(ev.RunEnded("failed", "failed", observed, "2026-01-01T00:00:00Z"))
        data = section.splice(fold.state)

        assert data.startswith(parts[0]) and data.endswith(parts[2])
        plan, _, again = read(data)
        assert steps_of(plan) == steps_of(original)
        assert again.state == fold.state
        tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(data.decode())
        block = next(token.content for token in tokens if token.info in ("yaml", "yml"))
        assert YAML(typ="safe").load(block)["realized"][name] == value
        cells = [token.children for token in tokens if token.type == "inline"]
        assert [("text", tidy(observed))] in [[(it.type, it.content) for it in cell] for cell in cells]


LINES = [
    *dict.fromkeys(NOTES.encode().splitlines(keepends=True)),
    *(it.encode() for it in AWKWARD),
    b"a: &x [*x]\n",
]
scrambles = st.lists(st.sampled_from(LINES) | st.binary(max_size=3), max_size=40).map(b"".join)
mutations = st.builds(
    lambda at, cut, new: NOTES.encode()[:at] + new + NOTES.encode()[at + cut :],
    st.integers(0, len(NOTES.encode())),
    st.integers(0, 30),
    st.sampled_from(LINES) | st.binary(max_size=3),
)


@settings(max_examples=400)
@given(st.binary() | scrambles | mutations)
def test_any_bytes_give_a_plan_or_a_diagnostic(data):
    with contextlib.suppress(Refusal):
        section = read(data)[2]
        sections = read_sections(section.source)
        plan, flow, problems = parse(section.source, sections)
        assert all(found.message and found.fix for found in problems + warnings(plan, flow, sections))
        assert plan.steps or problems
