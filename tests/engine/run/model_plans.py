"""The model test's plans. A thing is a folder, and each kind of step comes by its name in another way."""

from typing import NamedTuple

from tests.engine.writing import inputs, observe, sh, text_of, verify

# The file `fault-KIND` says what befalls that kind's next action, before or after it makes its folder.
ZERO = """PLACE=$(cat ../place)
STAMP=$(date +%s)$RANDOM$RANDOM
site() { echo TEXT; }
befall() {
  fault=$(cat "../fault-$1" 2>/dev/null) || return 0
  [ "$fault" = early ] || [ "$2" = after ] || return 0
  rm "../fault-$1"
  case $fault in
    early | failure) return 1 ;;
    signal) sh -c 'kill $PPID' ;;
    kill) kill -9 $PPID ;;
    crash) kill -9 $PPID $$ "$(exec sh -c 'echo $PPID')" ;;
  esac
}"""
FAULTS = "early", "failure", "signal", "kill", "crash"
# Under a list, a folder's name ends in its item.
ITEMS = "+a", "+b"
EACH = " (each: ITEM in $ITEMS)"

# Director can't see into these: `sh ../tool VERB FOLDER`, and one that finds the folder in its environment.
TOOLS = {
    "tool": """[ ! -e ../outage ] || exit 255
case $1 in
  has) test -d "$2" ;;
  make) [ -d "$2" ] || { mkdir "$2"; echo "$PWD/$2" >>../made; } ;;
  new) made=$(mktemp -d "$2"); echo "$PWD/$made" >>../made; echo "$made" ;;
  drop) rm -rf "$2" ;;
esac
""",
    "by-input": 'sh ../tool "$1" "$2/$SITE-script$ITEM"',
    "by-profile": 'sh ../tool "$1" "$2/$AWS_PROFILE-profile$ITEM"',
}


class Kind(NamedTuple):
    # Its folder is `WORD-KIND`, and `source` is what the user changes to give the word another value.
    word: str = ""
    source: str = ""
    # The value that tells its things apart in `left_behind`.
    shown_as: str = ""
    script: str = ""
    probe: str = "observe"
    undone: bool = True


KINDS = {
    "input": Kind("$SITE", "input", "SITE"),
    "script": Kind("", "input", script="by-input"),
    "profile": Kind("", "profile", "AWS_PROFILE", script="by-profile"),
    "environment": Kind("$ZONE", "environment", "ZONE"),
    "variable": Kind("$PLACE", "file", "PLACE"),
    "lookup": Kind("$(cat ../place)", "file", "$(cat ../place)"),
    "function": Kind("$(site)", "text"),
    "literal": Kind("TEXT", "text"),
    "clock": Kind("$STAMP", shown_as="STAMP"),
    "id": Kind(shown_as="id"),
    "checked": Kind("$SITE", "input", "SITE", probe="verify"),
    "unprobed": Kind("$SITE", "input", "SITE", probe=""),
    "lasting": Kind("$SITE", "input", "SITE", undone=False),
}
SOURCES = sorted({kind.source for kind in KINDS.values()} - {""})


class Style(NamedTuple):
    # Where the folders go, from the plan's own.
    base: str
    # Whether an undo stands in its step or under a heading, and whether it shows its `rm`.
    in_step: bool
    plain_rm: bool
    # Whether there is a folder of each kind for each item of a list.
    listed: bool


def commands(name, style):
    """The step's probe, action and undo."""
    kind = KINDS[name]
    if kind.script:
        return [f"sh ../{kind.script} {verb} {style.base}" for verb in ("has", "make", "drop")]
    item = "$ITEM" if style.listed else ""
    folder = '"$ID"' if name == "id" else f'"{style.base}/{kind.word}-{name}{item}"'
    new = f"ID=$(sh ../tool new {style.base}/id.XXXXXX{item})"
    make = new if name == "id" else f"sh ../tool make {folder}"
    return f"sh ../tool has {folder}", make, f"{'rm -rf' if style.plain_rm else 'sh ../tool drop'} {folder}"


def step(number, name, style, options):
    kind, (has, make, drop) = KINDS[name], commands(name, style)
    yield f"## {number}. Make {name} 🟢{options}"
    if kind.probe == "observe":
        yield observe(has)
    yield sh(f"befall {name} before\n{make}\nbefall {name} after")
    if kind.probe == "verify":
        yield verify(has)
    if name == "id":
        yield "→ Live State: `id` = `$ID`"
    if kind.undone and style.in_step:
        yield from (sh(drop, "undo"), sh(drop, "rollback"))


def section(title, names, style):
    yield f"## {title}"
    for number, name in enumerate(names, 1):
        if KINDS[name].undone:
            yield from (f"### Remove {name} (undoes §{number})", sh(commands(name, style)[2]))


def plan_texts(names, undos, style, word, *, called):
    """The plan, and the one that it uses if its steps are `called`.

    `undos` is the order of the steps that the headings were numbered for.
    """
    site, each = ("SITE", "free-text", "`one`"), EACH if style.listed else ""
    asked = inputs(site, ("ITEMS", "free-text", '`""`')) if style.listed else inputs(site)
    steps, sections = ["## 0. Variables", sh(ZERO)], []
    for number, name in enumerate(names, 1):
        steps += step(number, name, style, "" if called else each)
    smoke = f"## {len(names) + 1}. Smoke test", verify("test ! -e ../fault-smoke")
    if not style.in_step:
        sections = [*section("Rollback", undos, style), *section("Teardown", undos, style)]
    if not called:
        return text_of(asked, *steps, *smoke, *sections).replace("TEXT", word), ""
    given = "`SITE=$SITE`, `ITEM=$ITEM`" if style.listed else "`SITE=$SITE`"
    takes = inputs(site, ("ITEM", "free-text", "—")) if style.listed else inputs(site)
    return (
        text_of(asked, f"## 1. Things{each}", f"> **Uses** `used.md` (with {given}).", *smoke),
        text_of(takes, *steps, *sections).replace("TEXT", word),
    )
