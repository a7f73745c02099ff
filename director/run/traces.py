"""What an undo's text shows of its thing: the paths that it removes, and the look-ups that name it."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from director.plan.grammar import arguments_of, descend, name_of, parse_shell, text_of
from director.plan.model import Block, Role, Step
from director.plan.statements import words_of
from director.plan.template import variables_in
from director.run.active import ActiveStep
from director.run.blocks import ask_shell, with_lookups
from director.run.context import Site
from director.run.probe import probe_of
from director.run.scope import looks_secret
from director.shell.state import quote

# In seconds: for the time that it takes to ask.
_LEEWAY = 1


def undo_actions(site: Site, parts: Iterable[Step]) -> list[Block]:
    """A branch on a variable that has no value yet can't be decided, so it counts."""
    values = site.shell.values
    actions = (block for part in parts for block in part.blocks if block.role is Role.ACTION)
    return [
        block for block in actions if all(it.name not in values or it.holds(values) for it in block.branch)
    ]


def removed_paths(site: Site, step: Step, blocks: Iterable[Block]) -> dict[str, bool]:
    """Each path that these would `rm`, as far as today's values tell, and whether it exists.

    The folders that they would `rmdir` end in a `/`.
    """
    values, words = site.shell.values, []
    for block in (block for block in blocks if block.is_shell and not (site.machine and block.local)):
        for word in (with_lookups(site, word) for word in rm_operands(block.code)):
            names = re.findall(r"\$\{?#?(\w+)", word)
            known = all(values.get(name) and name not in block.script.assigns for name in names)
            if known and not re.search(r"`|[$<>]\((?!printf %s \$')", word):
                words.append(word)
    if not words:
        return {}
    loop = 'do if [ -e "$path" ] || [ -L "$path" ]; then printf +; fi; printf "=%s\\0" "$path"; done'
    listed = ask_shell(site, step, f"for path in {' '.join(words)}; {loop}")[1].split("\0")[:-1]
    return {site.run.masker.mask(it.partition("=")[2]).removeprefix("./"): it[0] == "+" for it in listed}


def existing(site: Site, step: Step, paths: Sequence[str]) -> list[str]:
    if not paths:
        return []
    loop = 'do if [ -e "$path" ] || [ -L "$path" ]; then printf "%s\\0" "$path"; fi; done'
    return ask_shell(site, step, f"for path in {' '.join(map(quote, paths))}; {loop}")[1].split("\0")[:-1]


def holds_older(site: Site, step: Step, paths: Sequence[str], seconds: float) -> bool:
    """Whether anything under these paths is from before the last so many seconds, by its change time."""
    if not paths:
        return False
    find = f"find {' '.join(quote(path if path[0] == '/' else f'./{path}') for path in paths)}"
    age = math.ceil(seconds) + _LEEWAY
    # GNU's takes a fraction of a minute, and BSD's a unit.
    code = f"{find} -cmin +{age / 60:.4f} -print -quit || {find} -ctime +{age}s -print -quit"
    return bool(ask_shell(site, step, code)[1])


def look_up(active: ActiveStep, undo: Iterable[Block], earlier: Iterable[str] = ()) -> dict[str, str]:
    """The output of each `$(…)` that stands in both the probe and the undo, as the record keeps it."""
    site, found = active.site, {}
    shared = _substitutions(undo)
    for text in sorted(shared and shared & _substitutions(probe_of(active.blocks))):
        if all(name in site.shell.values for name in variables_in(text)):
            code, output = ask_shell(
                site, active.step, f'output={with_lookups(site, text)} && printf %s "$output"'
            )
            if output and not code:
                secret = looks_secret(text, output)
                found[text] = site.scopes.store("look-up", output, secret=secret, earlier=earlier)
    return found


@lru_cache(maxsize=256)
def rm_operands(code: str) -> tuple[str, ...]:
    """As written. After a `cd`, only those that don't depend on the folder."""
    if not re.search(r"\brm(?:dir)?\b", code):
        return ()
    found, moved = [], False
    for node in descend(parse_shell(code.encode()), stop_at=("function_definition",)):
        moved = moved or name_of(node) in ("cd", "pushd")
        program, *arguments = words_of(node) if node.type == "command" and arguments_of(node) else [""]
        for word in arguments if program in ("rm", "rmdir") else ():
            if word[0] != "-" and (not moved or word.lstrip("\"'").startswith(("/", "~"))):
                found.append(f"{word}/" if program == "rmdir" else word)
    return tuple(found)


def _substitutions(blocks: Iterable[Block]) -> set[str]:
    codes = (block.code for block in blocks if block.is_shell and ("$(" in block.code or "`" in block.code))
    nodes = (node for code in codes for node in descend(parse_shell(code.encode())))
    return {text_of(node).strip() for node in nodes if node.type == "command_substitution"}
