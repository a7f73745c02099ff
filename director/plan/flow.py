"""How variables and functions flow between a plan's blocks."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

from director.common.secret_shapes import is_secret_name
from director.plan.model import Block, Plan, Role, Step
from director.plan.script import VOLATILE, Script, Use
from director.plan.template import variables_in

FROM_BASH = re.compile(
    r"_|BASH\w*|COMP_\w+|COPROC\w*|DIRSTACK|EPOCH(?:SECONDS|REALTIME)|E?UID|FUNCNAME|GROUPS|HOSTNAME|IFS|LINENO"
    r"|(?:HOST|MACH|OS)TYPE|MAPFILE|OPT(?:ARG|IND|ERR)|PIPESTATUS|PPID|PS4|(?:OLD)?PWD|S?RANDOM|REPLY|SECONDS"
    r"|SHELL(?:OPTS)?|SHLVL"
)
# These run inside bash. Any other command starts a program, which can read every exported variable.
_BUILTINS = frozenset(
    """: [ break cd continue declare echo exit export false getopts let local mapfile popd printf pushd pwd
    read readarray readonly return set shift shopt test true typeset umask unset""".split()  # noqa: SIM905
)


class Names(NamedTuple):
    """A block's variables, with those of the functions that it calls. A function is named `name()`."""

    reads: frozenset[str]
    needs: frozenset[str]
    sets: frozenset[str]


class Flow:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._functions: dict[str, list[Script]] = defaultdict(list)
        self._defined_at: dict[tuple[str, int], int] = {}
        self._names: dict[Block, Names] = {}
        # The Rollback is read last, so that a function of its own is no part of any other block.
        self._add([block for _, block in plan.blocks()])
        self._add([block for part in plan.rollback for block in part.blocks])
        # The variables that come from outside the blocks: inputs, and the values of required plans.
        self.given = frozenset(question.name for question in plan.inputs).union(
            *(requirement.values for requirement in plan.requires)
        )
        self.setters: dict[str, list[tuple[Step, Block]]] = {}
        for step, block in plan.blocks():
            for name in self._names[block].sets:
                self.setters.setdefault(name, []).append((step, block))
        # By step, a block that never runs. It stands for what its answers or its used plan set.
        self.stand_ins = {step.id: _stand_in(step) for step in plan.steps if step.call or step.asks}
        for step in (step for step in plan.steps if step.id in self.stand_ins):
            for name in self.stand_ins[step.id].script.assigns:
                self.setters.setdefault(name, []).append((step, self.stand_ins[step.id]))
        # What the ids of its calls' steps start with.
        self.call_prefixes = tuple(f"{it.id}{'[' if it.each else '.'}" for it in plan.steps if it.call)
        self.step_zero = self.sets(plan.variables) if plan.variables else frozenset()
        # The variables that later runs set again, by the name that they are recorded under.
        self.recorded: dict[str, str] = {}
        self.recorded_by: dict[str, Step] = {}
        for step in plan.all_steps:
            for value in (value for record in step.records for value in record.values):
                if value.variable:
                    self.recorded[value.name] = value.variable
                    self.recorded_by.setdefault(value.variable, step)
        self.undos, self.rollbacks = _by_undone(plan.teardown), _by_undone(plan.rollback)
        self.undo_blocks = [block for part in (*plan.teardown, *plan.rollback) for block in part.blocks]
        self.once_steps = [step for step in plan.steps if any(block.once for block in step.blocks)]
        self.lists = {name for it in plan.all_steps if it.each for name in variables_in(it.each.items)}
        self.last_needed: dict[str, int] = {}
        for step in plan.steps:
            self.last_needed |= dict.fromkeys(_read_outside_blocks(step), step.line)
            for block in step.blocks:
                self.last_needed |= dict.fromkeys(self._names[block].needs, block.line)

    def of(self, block: Block) -> Names:
        """A block that only the record has, such as a deleted step's undo, is read when it is first met."""
        if block not in self._names:
            self._names[block] = self._trace(block)
        return self._names[block]

    def sets(self, step: Step) -> frozenset[str]:
        given = self.stand_ins[step.id].script.assigns if step.id in self.stand_ins else frozenset()
        return given.union(*(self.of(block).sets for block in step.blocks))

    def reads(self, blocks: Iterable[Block]) -> frozenset[str]:
        return frozenset().union(*(self.of(block).reads for block in blocks))

    def step_reads(self, step: Step) -> frozenset[str]:
        """What its blocks read, the variables in its heading and its `Uses` line, and that plan's answers."""
        hosts = variables_in(step.hosts.names) if step.hosts else ()
        return self.reads(step.blocks).union(
            hosts, _read_outside_blocks(step), step.call.asked if step.call else ()
        )

    @cached_property
    def named(self) -> frozenset[str]:
        """The variables that some step names, and those that step 0 derives them from."""
        plan = self._plan
        steps = [step for step in (*plan.all_steps, *plan.rollback) if step is not plan.variables]
        conditions = {it.name for step in (*plan.all_steps, *plan.rollback) for it in step.conditions}
        conditions.update(requirement.when.name for requirement in plan.requires if requirement.when)
        return frozenset(self.through_step_zero(conditions.union(*map(self.step_reads, steps))))

    def called(self, blocks: Iterable[Block]) -> set[str]:
        """The plan's functions that these blocks may call."""
        bodies = (
            self._reach(block.script, lambda script: script.words) for block in blocks if self._functions
        )
        return {name for reached in bodies for name, _ in reached}

    def starts_program(self, blocks: Iterable[Block]) -> bool:
        for block in (block for block in blocks if not block.write):
            scripts = block.script, *self._reach(block.script, lambda script: script.commands).values()
            commands = (command for script in scripts for command in script.commands)
            if any(command not in _BUILTINS and command not in self._functions for command in commands):
                return True
        return False

    def assignment(self, name: str) -> str:
        """The lines of step 0 that assign a variable."""
        blocks = (block for step, block in self.setters.get(name, ()) if step is self._plan.variables)
        lines = (line.strip() for block in blocks for line in block.code.splitlines())
        return "\n".join(line for line in lines if re.search(rf"\b{name}\b(?:\+?=|:=|\s)", line))

    def is_secret(self, name: str) -> bool:
        return is_secret_name(name) or any(it.secret and it.name == name for it in self._plan.inputs)

    def is_from_secret(self, name: str) -> bool:
        """Whether it is a secret, or step 0 derives it from one."""
        return any(map(self.is_secret, self.through_step_zero([name])))

    def is_volatile(self, name: str) -> bool:
        """Whether a step derives it from the clock or from chance. A look-up such as `$(cat file)` is not."""
        return name in self._volatile

    def sees_effect(self, step: Step, block: Block) -> bool:
        """False if it reads what another step looked up, as `[ "$HAVE" = 2 ]` does. That is from before."""
        names = self.through_step_zero(self.of(block).reads - self.sets(step) - self.given)
        setters = (
            setter for name in names - self.recorded_by.keys() for setter, _ in self.setters.get(name, ())
        )
        return VOLATILE not in names and all(setter is self._plan.variables for setter in setters)

    def unset_reads(self, block: Block) -> list[Use]:
        """Where a block, or a function that it calls, reads a variable that nothing in the plan sets."""
        script, called = block.script, self._reach(block.script, lambda script: script.commands)
        if script.opaque or any(body.opaque for body in called.values()):
            return []
        uses = [use._replace(line=block.line + use.line) for use in script.uses]
        lent = script.lent.union(*(body.lent for body in called.values()))
        for key, body in called.items():
            at = self._defined_at[key]
            uses += [use._replace(line=at + use.line) for use in body.uses if use.name not in lent]
        known = self._rollback_sets.get(block, frozenset())
        return [
            use
            for use in uses
            if not (use.name in self.setters or use.name in self.given or use.name in known)
            and not FROM_BASH.fullmatch(use.name)
        ]

    def definitions(self, blocks: Iterable[Block]) -> list[str]:
        """The text of the functions that these blocks call and don't define themselves."""
        called = {name[:-2] for block in blocks for name in self.of(block).needs if name.endswith("()")}
        return [body.definition for name in sorted(called) for body in self._functions[name]]

    def through_step_zero(self, names: Iterable[str]) -> set[str]:
        """`names`, and every variable that step 0 derives them from."""
        found, waiting = set[str](), list(names)
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                waiting += self._sources.get(name, ())
        return found

    @cached_property
    def _sources(self) -> dict[str, set[str]]:
        sources: dict[str, set[str]] = defaultdict(set)
        for block in self._plan.variables.blocks if self._plan.variables else ():
            for name in self._names[block].sets:
                sources[name] |= block.script.sources.get(name, self._names[block].reads | {VOLATILE})
        return sources

    @cached_property
    def _volatile(self) -> frozenset[str]:
        from director.plan.volatile import volatile_variables

        steps = [step for step in (self._plan.variables, *self._plan.steps) if step]
        blocks = [
            block for step in steps for block in step.blocks if block.is_shell and self._names[block].sets
        ]
        codes = [block.code for block in blocks]
        # Step 0's own result stands even if a later step sets the name again, since it runs anew each time.
        in_step_zero = sum(block in steps[0].blocks for block in blocks) if self._plan.variables else 0
        return (
            volatile_variables(codes[:in_step_zero]) | (volatile_variables(codes) - self.step_zero)
        ) - self.given

    @cached_property
    def _rollback_sets(self) -> dict[Block, frozenset[str]]:
        sets = frozenset[str]().union(*map(self.sets, self._plan.rollback))
        return {block: sets for part in self._plan.rollback for block in part.blocks}

    def _add(self, blocks: list[Block]) -> None:
        for block in blocks:
            for name, body in block.script.functions.items():
                self._defined_at[name, len(self._functions[name])] = block.line
                self._functions[name].append(body)
        self._names |= {block: self._trace(block) for block in blocks}

    def _reach(
        self, script: Script, calls: Callable[[Script], Iterable[str]]
    ) -> dict[tuple[str, int], Script]:
        """The body of each function that a script calls, directly or not, by name and definition."""
        bodies: dict[tuple[str, int], Script] = {}
        waiting = list(calls(script))
        while waiting:
            name = waiting.pop()
            for index, body in enumerate(self._functions.get(name, ())):
                if (name, index) not in bodies:
                    bodies[name, index] = body
                    waiting += calls(body)
        return bodies

    def _trace(self, block: Block) -> Names:
        script = block.script
        reads, needs, sets = script.reads, script.needs, script.assigns
        if self._functions:
            for body in self._reach(script, lambda script: script.words).values():
                reads, sets = reads | body.reads, sets | body.assigns
            called = self._reach(script, lambda script: script.commands)
            set_within = frozenset().union(*(body.assigns for body in called.values()))
            needs = needs.union(*(body.needs - script.assigns for body in called.values())) - set_within
            needs |= {f"{name}()" for name, _ in called if name not in script.functions}
            sets |= {f"{name}()" for name in script.functions}
        if block.branch:
            reads |= {condition.name for condition in block.branch}
        if block.expected:
            texts = [*(span.text for group in block.expected.groups for span in group), *block.expected.lines]
            spans = {name for text in texts for name in variables_in(text)}
            reads, needs = reads | spans, needs | (spans - sets)
        if block.answers:
            replies = {name for answer in block.answers for name in variables_in(answer.reply)}
            reads, needs = reads | replies, needs | replies
        return Names(reads, needs, sets)


def _stand_in(step: Step) -> Block:
    sets = frozenset(step.call.results if step.call else (ask.name for ask in step.asks))
    return Block(step.line, "", Role.ACTION, Script(assigns=sets), step.branch)


def _read_outside_blocks(step: Step) -> list[str]:
    templates = [*(step.call.given.values() if step.call else ()), step.each.items if step.each else ""]
    names = [name for template in templates for name in variables_in(template)]
    return [
        name
        for name in (*names, *(it.name for it in step.branch))
        if not (step.each and name == step.each.name)
    ]


def _by_undone(parts: Iterable[Step]) -> dict[str, list[Step]]:
    found: dict[str, list[Step]] = {}
    for part in parts:
        for undone in part.undoes:
            found.setdefault(undone, []).append(part)
    return found
