"""Asking a person for inputs, and what makes a value unfit to be one."""

from collections.abc import Callable, Sequence

from director.common.secret_shapes import always_secret_name, has_token, is_secret_name
from director.plan.diagnostics import Diagnostic
from director.plan.model import Input
from director.run.deployment import Deployment
from director.run.ports import Ports
from director.run.values import is_text

# From this many on, the defaults are shown together, for one Enter.
_TOGETHER = 3


class Questions:
    def __init__(self, deployment: Deployment, ports: Ports) -> None:
        self._deployment, self._console = deployment, ports.console
        self.answers: dict[str, str] = {}
        self._asked: set[str] = set()

    def ask(
        self,
        questions: Sequence[Input],
        needed: Callable[[str], bool],
        default: Callable[[Input], str | None],
    ) -> dict[Input, str | None]:
        """Each is asked once. None stands for one that was left empty, and has no default."""
        new = [question for question in questions if question.name not in self._asked]
        self._asked.update(question.name for question in new)
        defaults = {question: value for question in new if (value := default(question)) is not None}
        together = defaults if len(defaults) >= _TOGETHER else {}
        with self._console.floor():
            for question in new:
                if question not in together:
                    self._ask_one(question, defaults.get(question), needed(question.name))
            if together:
                self._ask_together(together)
        return {question: self.answers.get(question.name) for question in questions}

    def how_to_give(self, secret: Input) -> str:
        return how_to_give(self._deployment, secret)

    def _ask_one(self, question: Input, default: str | None, needed: bool) -> None:
        ending = "" if question.closed else " / …"
        lead = question.question + (f" ({' / '.join(question.options)}{ending})" if question.options else "")
        lead += f" ({question.allowed})" if question.pattern else ""
        hidden = question.secret or (is_secret_name(question.name) and not always_secret_name(question.name))
        hidden = hidden and not question.options
        hint = ("" if default is None else f" [{default or 'empty'}]") + (" (hidden)" if hidden else "")
        while True:
            value = self._read(f"{question.name}{hint}: ", lead, hidden=hidden)
            if not value and (default is not None or not needed):
                self.answers |= {} if default is None else {question.name: default}
                return
            lead = self._take(question, value) if value else "This one is needed."
            if not lead:
                return

    def _ask_together(self, defaults: dict[Input, str]) -> None:
        self.answers |= {question.name: value for question, value in defaults.items()}
        by_name, complaint = {question.name.upper(): question for question in defaults}, ""
        while True:
            lines = [f"{self._deployment.name} will use:", *map(self._line, defaults)]
            typed = self._read("Press Enter to go on, or type NAME=value: ", complaint or "\n".join(lines))
            if not typed:
                return
            name, equals, value = typed.partition("=")
            question, complaint = by_name.get(name.strip().upper()), ""
            if not question:
                complaint = f"The names are {', '.join(question.name for question in defaults)}."
            elif equals:
                complaint = self._take(question, value.strip())
            else:
                self._ask_one(question, defaults[question], needed=True)

    def _line(self, question: Input) -> str:
        value = self.answers[question.name]
        shown = "•••" if value != question.default and is_secret_name(question.name) else value or '""'
        choices = f" ({' / '.join(question.options)})" if question.options else ""
        return f"  {question.name}={shown}\n      {question.question}{choices}"

    def _take(self, question: Input, value: str) -> str:
        """Returns what is wrong with the value, if anything."""
        if not question.secret and (problems := invalid(self._deployment, question, value)):
            return f"{problems[0].message}. {problems[0].fix}"
        self.answers[question.name] = value
        return ""

    def _read(self, prompt: str, lead: str, *, hidden: bool = False) -> str:
        answer = self._console.ask(prompt, lead=lead, hidden=hidden)
        if answer is None:
            raise KeyboardInterrupt
        return answer.strip()


def invalid(deployment: Deployment, question: Input, value: str) -> list[Diagnostic]:
    name = question.name
    if question.secret:
        message = f"{name} is a secret, and --set would leave it in your shell history"
        fix = how_to_give(deployment, question)
    elif has_token(value):
        message = f"{name} looks like a token, and inputs are written into the plan"
        fix = "Make its Options cell say `secret`."
    elif not is_text(value):
        message, fix = f"the value of {name} isn't UTF-8 text", f"Pass --set {name}=VALUE."
    elif not question.allows(value):
        message = f"{name} can't be {value!r}"
        fix = f"Choose {question.allowed} with --set {name}=VALUE."
    else:
        return []
    return [deployment.plan.source.error(question.line, message, fix)]


def how_to_give(deployment: Deployment, secret: Input) -> str:
    env = f" --env {deployment.env}" if deployment.env else ""
    return f"Run `director secret set {store_name(secret)}{env}`, or put {secret.name} in the environment."


def store_name(question: Input) -> str:
    return question.name.lower().replace("_", "-")
