"""One question to the model, and what may be shown of its answer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from units.agent.settings import Settings
from units.agent.threads import Exchange
from units.ollama.answers import Reply
from units.ollama.client import Ollama
from units.ollama.errors import ContextOverflow, ModelMissing, OllamaError, TimedOut, Unreachable, Unsupported
from units.slack.tokens import redact

TIMEOUT = 240.0
ANSWER_TOKENS = 2048
THINKING_TOKENS = 4096

_TAG = "think|thinking|thought"
# Reasoning that talks about the closing tag puts it in quotes.
_LEADING_THOUGHTS = re.compile(rf"(?is)(?:\s*<({_TAG})>.*?(?:</\1>(?!(?<=[`'\"]</think>)[`'\"])|\Z))+")
# Some templates open the tag themselves. Its end then starts a line or touches the last word, outside code.
_UNOPENED_THOUGHTS = re.compile(
    rf"(?is)(?:(?!```|~~~|</?(?:{_TAG})>)(?:`[^`\n]+`|[^`]))*+(?<=[\n\w.!?])</(?:{_TAG})>"
)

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
    question: str = ""
    """What the model read of the message."""


class Brain:
    def __init__(self, ollama: Ollama, settings: Settings) -> None:
        self._ollama, self._settings = ollama, settings
        self.model = ollama.find(settings.model).name
        trigger = settings.think_trigger
        # `!thinking about it` doesn't start with the trigger `!think`.
        boundary = r"(?!\w)" if trigger[-1].isalnum() else ""
        self._trigger = re.compile(rf"{re.escape(trigger)}{boundary}[:,]?\s*", re.IGNORECASE)

    def answer(
        self, message: str, *, admin: bool, files: int = 0, earlier: Sequence[Exchange] = ()
    ) -> Answer:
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
                reply, seen = self._chat_within_context(question, admin, earlier, think=bool(trigger))
            except Unsupported:
                if not trigger:
                    raise
                notes.append("This model can't think, so it answered without.")
                reply, seen = self._chat_within_context(question, admin, earlier, think=False)
        except OllamaError as error:
            note = _FAILURE_NOTES.get(type(error), "My model failed to answer. Please try again.")
            return Answer("", (note,), str(error))

        text = redact(without_thoughts(reply.content)).strip()
        if not text:
            return Answer(
                "", (*notes, "My model gave an empty answer. Try rewording."), "the answer was empty"
            )
        if seen < len(earlier):
            notes.append("This thread is more than my model can read at once, so I left out its start.")
        if reply.done_reason == "length":
            notes.append("The answer stops here, at its length limit.")
        return Answer(text, tuple(notes), question=question)

    def _chat_within_context(
        self, question: str, admin: bool, earlier: Sequence[Exchange], *, think: bool
    ) -> tuple[Reply, int]:
        """The reply, and how many of the earlier exchanges there was room for."""
        while True:
            try:
                return self._chat(question, admin, earlier, think=think), len(earlier)
            except ContextOverflow:
                if not earlier:
                    raise
                earlier = earlier[(len(earlier) + 1) // 2 :]

    def _chat(self, question: str, admin: bool, earlier: Sequence[Exchange], *, think: bool) -> Reply:
        persona = self._settings.persona
        messages = [{"role": "system", "content": persona.admin if admin else persona.guest}]
        for exchange in earlier:
            messages.append({"role": "user", "content": exchange.question})
            messages.append({"role": "assistant", "content": exchange.answer})
        messages.append({"role": "user", "content": question})
        options = {"num_predict": THINKING_TOKENS if think else ANSWER_TOKENS}
        return self._ollama.chat(self.model, messages, options=options, think=think, truncate=False)


def without_thoughts(text: str) -> str:
    """Remove the reasoning that comes before an answer. A tag inside the answer is part of it."""
    thoughts = _LEADING_THOUGHTS.match(text) or _UNOPENED_THOUGHTS.match(text)
    return text[thoughts.end() :] if thoughts else text
