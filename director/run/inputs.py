"""Finding a value for each of a plan's inputs, before anything runs."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from director.common.errors import DirectorError
from director.common.secret_labels import labelled_secrets
from director.common.secret_shapes import (
    always_secret_name,
    has_secret,
    has_token,
    holds_secret,
    is_secret_name,
)
from director.plan.diagnostics import Diagnostic, Refusal
from director.plan.model import Input, Step
from director.run.context import Inputs, Verb
from director.run.deployment import Deployment
from director.run.ports import Options, Ports
from director.run.questions import Questions, invalid, store_name
from director.run.vault import Vault, is_reference
from director.state.model import Status


@dataclass
class Upstream:
    """What a plan gets from the plans around it."""

    # Its required plans' inputs, which its own of the same name follow.
    inputs: dict[str, str] = field(default_factory=dict)
    # What ``Requires … (for `X`)`` names, and which of those are secret. None: the remembered ones stand.
    values: dict[str, str] | None = None
    secret: set[str] = field(default_factory=set)
    # Its dependant's values, which stand in for asking.
    from_dependant: Mapping[str, str] = field(default_factory=dict)


def starts_pass(deployment: Deployment, verb: Verb, options: Options, status: str) -> bool:
    """Whether this run begins a pass. A runbook goes back only to one that waits, or when it is asked to."""
    if not verb.fresh:
        return False
    broke_off = deployment.plan.runbook and status != Status.WAITING and not options.resume
    return options.restart or broke_off or not deployment.file.state.open_pass


class InputResolver:
    """Resolves in one or more rounds, since some inputs wait for the plans that this one requires."""

    def __init__(self, deployment: Deployment, verb: Verb, options: Options, ports: Ports) -> None:
        self._deployment, self._verb, self._options, self._ports = deployment, verb, options, ports
        self._vault = Vault(deployment)
        self._questions = Questions(deployment, ports)
        self.upstream = Upstream()

    def resolve(self, only: Collection[str] | None = None) -> Inputs:
        """Raises Refusal with every input that is bad or missing. What was typed is not asked again."""
        plan, inputs = self._deployment.plan, Inputs(overrides=self._overrides())
        wanted = [question for question in plan.inputs if only is None or question.name in only]
        plain = [question for question in wanted if not question.secret]
        given = {question: self._given(question, inputs) for question in plain}
        problems = [
            problem
            for question, value in given.items()
            if value is not None
            for problem in invalid(self._deployment, question, value)
        ]
        if not problems and self._may_ask and not self._options.yes:
            unanswered = [
                question for question in plain if given[question] is None and self._wanted(question)
            ]
            given |= self._questions.ask(unanswered, self._mentioned, self._default)
        for question, value in given.items():
            if value is None and (value := self._default(question)) is not None and question.closed:
                problems += invalid(self._deployment, question, value)
            if value is not None:
                inputs.values[question.name] = value
            elif self._mentioned(question.name):
                problems.append(self._missing(question))
        # Secrets go last: KEYCHAIN_ACCOUNT may say where they are.
        for question in wanted:
            problems += self._add_secret(question, inputs, ask=not problems) if question.secret else []
        if only is None:
            problems += self._add_received(inputs) + self._refuse_other_inputs(inputs)
        if problems:
            raise Refusal(*problems)
        inputs.prompted = bool(self._questions.answers)
        inputs.private |= {
            name
            for name, value in (inputs.values | inputs.overrides).items()
            if self._is_private(name, value)
        }
        return inputs

    def known(self) -> dict[str, str]:
        """The inputs that have a value without asking, and without their defaults."""
        plain = (question for question in self._deployment.plan.inputs if not question.secret)
        given = {question.name: self._given(question, Inputs()) for question in plain}
        return {name: value for name, value in given.items() if value is not None}

    def held(self) -> dict[str, str]:
        """What the inputs would be, going by Live State and the required plans met so far."""
        upstream = {**self.upstream.from_dependant, **self.upstream.inputs}
        names = (question.name for question in self._deployment.plan.inputs if not question.secret)
        held = {name: self._stored_or_inherited(name, upstream)[0] for name in names}
        return {name: value for name, value in held.items() if value is not None}

    def will_ask(self) -> bool:
        known = self.known() if self._may_ask and not self._options.yes else None
        return known is not None and any(
            q.name not in known and not q.secret for q in self._deployment.plan.inputs
        )

    def warn_of_environment(self, inputs: Inputs) -> None:
        for question in self._deployment.plan.inputs:
            name, value = question.name, self._ports.environ.get(question.name)
            remembered = name not in self._options.sets and self._stored(name) == inputs.values.get(name)
            if value and remembered and value != inputs.values.get(name, value):
                shown = "" if name in inputs.private or has_secret(value) else f", {inputs.values[name]!r}"
                message = (
                    f"the environment gives {name} another value, but the plan keeps the one it has{shown}"
                )
                fix = f'To change it, pass --set {name}="${name}".'
                source = self._deployment.plan.source
                self._ports.report(source.warning(question.line, message, fix), self._deployment.name)

    @property
    def starts_pass(self) -> bool:
        return starts_pass(self._deployment, self._verb, self._options, self._deployment.file.state.status)

    @property
    def _may_ask(self) -> bool:
        return self._ports.console.interactive and self._verb.acts

    def _wanted(self, question: Input) -> bool:
        return self._verb.applies or (self._default(question) is None and self._mentioned(question.name))

    def _stored(self, name: str) -> str | None:
        text = self._remembered.get(name.lower())
        return None if text is None else self._vault.read(text)

    @property
    def _remembered(self) -> Mapping[str, str]:
        state = self._deployment.file.state
        if self._verb.name == "finally" and state.final_values:
            return state.final_values.resolved_inputs
        return {} if self._deployment.plan.runbook and self.starts_pass else state.resolved_inputs

    def _default(self, question: Input) -> str | None:
        """A value that is in a secret store out of reach must not quietly become the default."""
        stored = self._remembered.get(question.name.lower(), "")
        return None if is_reference(stored) else question.default

    def _overrides(self) -> dict[str, str]:
        flow = self._deployment.flow
        stored = {name: self._stored(name) for name in flow.step_zero if not always_secret_name(name)}
        kept = {name: value for name, value in stored.items() if value is not None}
        given = {name: value for name, value in self._options.sets.items() if self._deployment.uses(name)}
        taken = {name.lower() for name in flow.given}
        return {name: value for name, value in (kept | given).items() if name.lower() not in taken}

    def _given(self, question: Input, inputs: Inputs) -> str | None:
        name, upstream = question.name, self.upstream
        if name in self._options.sets:
            return self._options.sets[name]
        inherited = upstream.inputs | (upstream.values or {})
        value, follows = self._stored_or_inherited(name, inherited)
        if self.starts_pass and question.default is None and not (follows and name in inherited):
            value = None
        if value is not None:
            if follows:
                inputs.followed[name.lower()] = value
            return value
        handed = upstream.from_dependant.get(name)
        handed = handed if handed is not None and question.allows(handed) else None
        return self._questions.answers.get(name, self._ports.environ.get(name) or handed)

    def _stored_or_inherited(self, name: str, upstream: Mapping[str, str]) -> tuple[str | None, bool]:
        """An input's value, and whether it follows a required plan's rather than having been set here."""
        state, stored = self._deployment.file.state, self._stored(name)
        if stored is not None and self._remembered[name.lower()] != state.followed.get(name.lower()):
            return stored, False
        return upstream.get(name, stored), True

    def _add_secret(self, question: Input, inputs: Inputs, *, ask: bool) -> list[Diagnostic]:
        from director.host.secrets import stored_secret

        name, mentioned = question.name, self._mentioned(question.name)
        try:
            value = self._ports.environ.get(name) or (self.upstream.values or {}).get(name)
            account = inputs.values.get("KEYCHAIN_ACCOUNT") or None
            value = value or stored_secret(store_name(question), account, environment=self._deployment.env)
        except DirectorError as error:
            unneeded = not mentioned and (self._verb.removes or not self._verb.acts)
            return [] if unneeded else [self._error(question, f"the secret {name} can't be read", str(error))]
        if value is None and ask and self._may_ask and self._wanted(question):
            value = self._questions.ask([question], self._mentioned, self._default)[question]
        if value is not None and question.pattern and not question.allows(value):
            return [self._error(question, f"the secret {name} is not {question.allowed}", "Give another.")]
        if value is not None:
            inputs.secrets[name] = value
        return [self._missing(question)] if value is None and mentioned else []

    def _add_received(self, inputs: Inputs) -> list[Diagnostic]:
        plan, upstream, problems = self._deployment.plan, self.upstream, []
        own = {question.name for question in plan.inputs}
        for requirement in plan.requires:
            remembering = upstream.values is None and self._deployment.file.state.up
            expected = remembering and requirement.applies(inputs.values)
            for name in (name for name in requirement.values if name not in own):
                value = self._stored(name) if upstream.values is None else upstream.values.get(name)
                stored = self._deployment.file.state.resolved_inputs.get(name.lower(), "")
                if (value := self._options.sets.get(name, value)) is not None:
                    inputs.values[name] = value
                    if name in upstream.secret or (upstream.values is None and is_reference(stored)):
                        inputs.private.add(name)
                elif expected and self._mentioned(name):
                    message = f"{name} has yet to come from {requirement.file}"
                    fix = f"Apply this plan first, or pass --set {name}=VALUE."
                    problems.append(plan.source.error(requirement.line, message, fix))
        return problems

    def _refuse_other_inputs(self, inputs: Inputs) -> list[Diagnostic]:
        """An unfinished pass goes on with the inputs that it began with."""
        if not self._verb.fresh or self.starts_pass:
            return []
        problems = []
        for question in (question for question in self._deployment.plan.inputs if not question.secret):
            name, stored = question.name, self._stored(question.name)
            from_environment = self._ports.environ.get(name) if question.default is None else None
            if stored is not None and self._options.sets.get(name, from_environment or stored) != stored:
                was = "another value" if self._is_private(name, stored) else repr(stored)
                fix = "Leave it out to finish that pass, or add --restart to begin a new one."
                problems.append(self._error(question, f"an unfinished pass has {was} for {name}", fix))
        return problems

    def _is_private(self, name: str, value: str) -> bool:
        """Secret by its name or its shape, though the plan doesn't say so and doesn't spell it out."""
        question = next(
            (question for question in self._deployment.plan.inputs if question.name == name), None
        )
        if not value or (question and value in (question.default, *question.options)):
            return False
        if question and always_secret_name(name):
            return False
        if has_token(value):
            return is_secret_name(name)
        return holds_secret(name, value) or has_secret(value) or any(labelled_secrets(value))

    def _mentioned(self, name: str) -> bool:
        plan, flow = self._deployment.plan, self._deployment.flow
        steps: list[Step | None] = list(plan.all_steps)
        if self._verb.name == "finally":
            steps = [plan.variables, plan.final]
        elif self._verb.removes:
            steps = [plan.variables, *(plan.teardown if self._verb.name == "teardown" else plan.rollback)]
            steps += [step for step in plan.steps if step.call and flow.is_secret(name)]
        word = re.compile(rf"\b{name}\b")
        return any(
            name in flow.step_reads(step)
            or any(condition.name == name for condition in step.conditions)
            or any(word.search(block.code) for block in step.blocks)
            for step in filter(None, steps)
        )

    def _missing(self, question: Input) -> Diagnostic:
        name, message = question.name, f"the input {question.name} has no value"
        if question.secret:
            fix = self._questions.how_to_give(question)
        elif self.starts_pass and self._stored(name) is not None:
            message, fix = f"the input {name} must be given anew for each run", f"Pass --set {name}=VALUE."
        elif is_reference(self._remembered.get(name.lower(), "")):
            message, fix = f"{message}: this secret store lacks it", f"Put {name} in the environment."
        elif not self._verb.acts:
            fix = f"Apply the plan first, or put {name} in the environment."
        else:
            fix = f"Pass --set {name}=VALUE."
        return self._error(question, message, fix)

    def _error(self, question: Input, message: str, fix: str) -> Diagnostic:
        return self._deployment.plan.source.error(question.line, message, fix)
