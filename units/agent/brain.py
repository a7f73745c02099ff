"""One question to the model, and what may be shown of its answer."""

import re
from dataclasses import dataclass

from units.agent.settings import Settings
from units.ollama.answers import Reply
from units.ollama.client import Ollama
from units.ollama.errors import ContextOverflow, ModelMissing, OllamaError, TimedOut, Unreachable, Unsupported
from units.slack.tokens import redact

TIMEOUT = 240.0
ANSWER_TOKENS = 2048
THINKING_TOKENS = 4096

# For whoever asked, who may be a stranger: no addresses, paths or commands.
_FAILURE_NOTES: dict[type[OllamaError], str] = {
    Unreachable: "I can't reach my model just now. Please try again later.",
    TimedOut: "My model took too long to answer. Please try again, or ask for less.",
    ModelMissing: "My model is missing, so I can't answer until my owner restores it.",
    ContextOverflow: "That is more than my model can read at once. Please send less.",
}


@dataclass(frozen=True)
class Answer:
    text: str
    """The model's words; empty when there are none."""
    notes: tuple[str, ...] = ()
    """What the agent has to add: that the input was cut, or why there is no answer."""
    problem: str = ""
    """Why there is no text, in detail, for the owner."""


class Brain:
    def __init__(self, ollama: Ollama, settings: Settings) -> None:
        self._ollama, self._settings = ollama, settings
        self.model = ollama.find(settings.model).name
        trigger = settings.think_trigger
        # `!thinking about it` doesn't start with the trigger `!think`.
        boundary = r"(?!\w)" if trigger[-1].isalnum() else ""
        self._trigger = re.compile(rf"{re.escape(trigger)}{boundary}[:,]?\s*", re.IGNORECASE)

    def answer(self, message: str, *, admin: bool, files: int = 0) -> Answer:
        question, notes = message.strip(), []
        if trigger := self._trigger.match(question):
            question = question[trigger.end() :]
        if files:
            attached = "the attachment" if files == 1 else f"the {files} attachments"
            notes.append(f"I can't read {attached}: I read only your message's text. Paste in what matters.")
            if not question:
                return Answer("", tuple(notes), "the message has only attachments")
        if not question:
            return Answer("", ("I read only text, and found no question in that.",), "the question is empty")
        if len(question) > (cap := self._settings.max_input_chars):
            question = question[:cap]
            notes.append(f"I read only the first {cap:,} characters of your message.")

        try:
            try:
                reply = self._chat(question, admin, think=bool(trigger))
            except Unsupported:
                if not trigger:
                    raise
                notes.append("This model can't think, so it answered without.")
                reply = self._chat(question, admin, think=False)
        except OllamaError as error:
            note = _FAILURE_NOTES.get(type(error), "My model failed to answer. Please try again.")
            return Answer("", (note,), str(error))

        text = redact(without_thoughts(reply.content)).strip()
        if not text:
            return Answer(
                "", (*notes, "My model gave an empty answer. Try rewording."), "the answer was empty"
            )
        if reply.done_reason == "length":
            notes.append("The answer stops here, at its length limit.")
        return Answer(text, tuple(notes))

    def _chat(self, question: str, admin: bool, *, think: bool) -> Reply:
        persona = self._settings.persona
        messages = [
            {"role": "system", "content": persona.admin if admin else persona.guest},
            {"role": "user", "content": question},
        ]
        options = {"num_predict": THINKING_TOKENS if think else ANSWER_TOKENS}
        return self._ollama.chat(self.model, messages, options=options, think=think, truncate=False)


def without_thoughts(text: str) -> str:
    """Remove whole <think> spans, all before a stray closing tag, and all after an unclosed opening one."""
    text = re.sub(r"(?is)<think>.*?(?:</think>|\Z)", "", text)
    text = re.split(r"(?i)</think>", text)[-1]
    return re.split(r"(?i)<think>", text)[0]
