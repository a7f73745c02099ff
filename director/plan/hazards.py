"""Plans that can be read, but would not do what they seem to say. Each of these is an error."""

import re
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from director.plan.diagnostics import Diagnostic
from director.plan.fences import OTHER_SHELLS, SHELLS, asks_to_run, is_illustration, is_runnable, language_of
from director.plan.grammar import arguments_of, name_of, parse_shell, text_of
from director.plan.markdown import Fence, Hidden, Paragraph
from director.plan.model import Block, Condition, Plan, Role, Step
from director.plan.pitfalls import Pitfall, hides_failure, line_of
from director.plan.sections import Kind, Section
from director.plan.statements import commands_in, folder_at_end, is_bare_ssh, is_fed, statements_of, words_of

_REMOVERS = ("rm", "rmdir", "unlink", "shred", "find")
_SWITCHES_USER = r"sudo (?:-u \S+ )?-[is](?: -u \S+)?|sudo -iu \S+|(?:sudo )?su(?: -l?)?(?: [^\s-]\S*)?"
_SHELL_OPENER = rf"(?:```|~~~) ?(?:{'|'.join(SHELLS)})\b(?!.{{0,40}}norun)"
_RUNNING = (Kind.STEP, Kind.UPDATE, Kind.TEARDOWN, Kind.ROLLBACK, Kind.FINALLY)


def in_plan(plan: Plan, sections: list[Section]) -> list[Diagnostic]:
    found = [*_stray_fences(plan, sections), *_dead_branches(plan), *_destroying_guide(plan, sections)]
    found += _dropped_locks(plan)
    problems = [plan.source.error(*each) for each in found]
    for steps in ([plan.variables], plan.steps, [plan.update], plan.teardown, [plan.final]):
        problems += in_sequence(plan, [step for step in steps if step])
    return problems


def in_sequence(plan: Plan, steps: Sequence[Step]) -> list[Diagnostic]:
    """`steps` are those that one verb takes in turn."""
    # An undo that stands in its step is written apart from the others, so none leads on to it.
    own = {undo.id for step in plan.steps for undo in step.own_undos}
    found: list[Pitfall] = []
    for run in ([step for step in steps if step.id not in own], *([it] for it in steps if it.id in own)):
        blocks = [block for step in run for block in step.blocks if block.is_shell]
        found += _after_session(blocks)
        # Step 0's folder does carry over.
        if run and run[0].id != "0":
            found += _after_cd(blocks)
        for block in blocks:
            if block.role in (Role.VERIFY, Role.OBSERVE) and not block.expected:
                found += hides_failure(block)
    return [plan.source.error(*each) for each in found]


def may_be_a_guide(plan: Plan, sections: list[Section]) -> bool:
    marked = plan.runbook or any(
        step.marks or step.records or step.call or step.each for step in plan.all_steps
    )
    checked = any(block.is_check or block.role is not Role.ACTION for _, block in plan.blocks())
    return bool(plan.steps) and not (marked or checked or any(it.kind is Kind.LIVE_STATE for it in sections))


def fences_outside_steps(sections: list[Section]) -> Iterator[tuple[Fence, bool]]:
    """Each with whether it seems meant to run: it says so, or stands where a step would."""
    steps = [section.line for section in sections if section.kind is Kind.STEP and section.id != "0"]
    for section in (section for section in sections if section.kind not in _RUNNING):
        among_steps = bool(steps) and steps[0] < section.line < steps[-1]
        like_step = among_steps or bool(re.match(r"(?i)\W*step\W*\d", section.heading.text))
        for node in section.nodes:
            if isinstance(node, Fence) and _holds_commands(node):
                yield node, like_step or asks_to_run(node) is not None


def _names(block: Block, *programs: str) -> bool:
    return any(name in block.script.commands or name in block.script.words for name in programs)


def _after_session(blocks: Sequence[Block]) -> Iterator[Pitfall]:
    for block in blocks:
        if not _names(block, "ssh", "su", "sudo"):
            continue
        commands = list(commands_in(parse_shell(block.code.encode()), apart=False))
        more_blocks = block is not blocks[-1] and block.role is Role.ACTION and not block.tty
        for command in commands:
            if not (more_blocks or commands[-1].start_byte >= command.end_byte):
                continue
            if is_bare_ssh(command):
                message = "the commands after this `ssh` would run here, not on that host"
                fix = "Put (hosts: HOST) in the step's heading, or pass them to ssh: ssh HOST 'COMMAND'."
                yield line_of(block, command), message, fix
            elif re.fullmatch(_SWITCHES_USER, text_of(command)) and not is_fed(command):
                message = f"the commands after `{text_of(command)}` would run as you, not as that user"
                yield (
                    line_of(block, command),
                    message,
                    "Mark the fence `sudo`, or write sudo -u USER COMMAND.",
                )


def _after_cd(blocks: Sequence[Block]) -> Iterator[Pitfall]:
    """Checks in between don't count: an author takes the folder to be where the last action left it."""
    moved: tuple[Block, str] | None = None
    for block in blocks:
        follows = moved and not _are_alternatives(moved[0], block)
        if moved and follows and (problem := _relative_removal(block, *moved) or _wasted_cd(block, moved[0])):
            yield problem
            moved = None
        if _names(block, "cd", "pushd") and (folder := folder_at_end(parse_shell(block.code.encode()))):
            moved = block, folder
        elif block.role is Role.ACTION:
            moved = None


def _are_alternatives(one: Block, other: Block) -> bool:
    pairs = [(a, b) for a in one.branch for b in other.branch if a.name == b.name]
    return any(_excludes(a, b) or _excludes(b, a) for a, b in pairs)


def _excludes(one: Condition, other: Condition) -> bool:
    return not one.negated and not any(other.holds({one.name: value}) for value in one.values)


def _relative_removal(block: Block, earlier: Block, folder: str) -> Pitfall | None:
    for command in commands_in(parse_shell(block.code.encode())) if _names(block, *_REMOVERS) else ():
        if name_of(command) in ("cd", "pushd"):
            break
        for path in _removed_by(command):
            # A path that names that folder was written from outside it.
            if not path.startswith(("/", "~", "$", "`")) and folder.split("/")[0] not in path.split("/")[:2]:
                message = (
                    f"this removes `{path}` from the folder that every block starts in, not from `{folder}`, "
                    f"where the block on line {earlier.line} ended"
                )
                fix = 'Repeat the `cd` here. If it is meant as it stands, start the path with "$PWD"/.'
                return line_of(block, command), message, fix
    return None


def _removed_by(command: Node) -> list[str]:
    program, *arguments = words_of(command)
    if program == "find":
        arguments = arguments[:1] if "-delete" in arguments or "rm" in arguments else []
    return [word.strip("\"'") for word in arguments if program in _REMOVERS and not word.startswith("-")]


def _wasted_cd(block: Block, earlier: Block) -> Pitfall | None:
    """A `cd` that ends an action can be meant only for what follows."""
    if earlier.role is not Role.ACTION or block.role is not Role.ACTION or _names(block, "cd", "pushd"):
        return None
    last = statements_of(parse_shell(earlier.code.encode()))[-1]
    commands = list(commands_in(last, apart=False))
    if commands and name_of(commands[-1]) == "exit":
        commands.pop()
    if last.type in ("command", "list") and commands and name_of(commands[-1]) == "cd":
        message = f"this block ends in `cd`, but the one on line {block.line} starts in the plan's folder"
        return line_of(earlier, last), message, "Repeat the `cd` there, or put it in step 0."
    return None


def _dropped_locks(plan: Plan) -> Iterator[Pitfall]:
    """`exec 9>lock; flock 9` holds the lock until the descriptor is closed, which the block's end does."""
    for step, block in plan.blocks():
        if block.is_check or block.role is not Role.ACTION or not _names(block, "flock"):
            continue
        root = parse_shell(block.code.encode())
        last = statements_of(root)[-1]
        # In a step, the lock may be for the commands that follow it in the same block.
        ends_in_it = last.type in ("command", "list") and re.match(r"flock [^&|]*(?:$|\|\|)", text_of(last))
        if step.id != "0" and not ends_in_it:
            continue
        for command in commands_in(root if step.id == "0" else last, apart=False):
            arguments = " ".join(arguments_of(command))
            on_descriptor = re.fullmatch(r"(?:-[^\su]\S* |[\d.]+ )*(?:\d+|\"?\$\S+)", arguments)
            if name_of(command) == "flock" and on_descriptor:
                fix = (
                    "Take it in the block that needs it, or around the whole run: "
                    f"flock LOCKFILE director apply {plan.source.name}"
                )
                yield line_of(block, command), "this lock is let go as soon as its block ends", fix


def _dead_branches(plan: Plan) -> Iterator[Pitfall]:
    inputs = {question.name: question for question in plan.inputs}
    conditions = {condition for step in plan.all_steps for condition in step.conditions}
    conditions |= {requirement.when for requirement in plan.requires if requirement.when}
    for condition in sorted(it for it in conditions if it.name in inputs and not it.otherwise):
        question, what = inputs[condition.name], "always" if condition.negated else "never"
        for value in (value for value in condition.values if not question.allows(value)):
            message = f"this {what} applies: {question.name} can't be {value!r}"
            yield condition.line, message, f"Use {question.allowed}."


def _destroying_guide(plan: Plan, sections: list[Section]) -> Iterator[Pitfall]:
    if not may_be_a_guide(plan, sections):
        return
    from director.plan.guide import cues
    from director.plan.guide.commands import destroyer

    for step in plan.steps:
        prose = [text for text, _ in step.prose]
        is_choice = cues.is_cleanup(step.title) or cues.caution_for([step.title], prose)
        for block in step.blocks if is_choice else ():
            if block.is_shell and (command := destroyer(block.code)):
                message = f"this file may not be a plan, and `{command.split()[0]}` here would run unasked"
                fix = f"Choose block by block with: director walk {plan.source.name}. Or mark this step 🔴."
                yield block.line, message, fix


def _stray_fences(plan: Plan, sections: list[Section]) -> Iterator[Pitfall]:
    for fence, is_meant in fences_outside_steps(sections):
        if is_meant:
            fix = "Give it a heading like `## 2. Title`, or mark it `norun`."
            yield fence.line, "this shell fence is outside any step, so it would be passed over", fix
    for section in sections:
        for node in section.nodes if section.kind in _RUNNING and section.kind is not Kind.ROLLBACK else ():
            if isinstance(node, Paragraph | Hidden):
                yield from _indented_fence(plan, node)


def _holds_commands(fence: Fence) -> bool:
    """A fence that only shows how to run the plan itself is not missed."""
    runs = is_runnable(fence) or (language_of(fence) in OTHER_SHELLS and not is_illustration(fence))
    return runs and not re.fullmatch(
        r"(?:\s*+(?:#|(?:\$ )?director (?:apply|run|verify|teardown) ).*+)*+\s*", fence.code
    )


def _indented_fence(plan: Plan, node: Paragraph | Hidden) -> Iterator[Pitfall]:
    if isinstance(node, Paragraph):
        prose = node.text if "```" in node.text or "~~~" in node.text else ""
        lines = plan.source.lines[node.line - 1 : node.line + 20] if prose else []
    else:
        lines = plan.source.lines[node.line - 1 : node.end]
        lines = [] if lines[0].lstrip(" >").startswith("<") else lines
    for number, line in enumerate(lines, node.line):
        if isinstance(node, Paragraph) and not line.strip(" >"):
            return
        if re.match(rf"[ >]*(?: {{4}}|\t){_SHELL_OPENER}", line, re.I):
            yield number, "this fence is indented too far to be one, so it never runs", "Indent it less."
            return
