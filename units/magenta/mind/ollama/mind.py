"""Turns on Ollama's /api/chat, with the context assembled from Magenta's store."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from units.magenta.core.store import Store
from units.magenta.mind.checks import storable
from units.magenta.mind.interface import (
    MAX_STEPS,
    TOOL_ENV,
    Answer,
    AttachedTool,
    Block,
    Blocks,
    ContextUse,
    DoesNotFit,
    Message,
    Meter,
    Passages,
    RunTool,
    ToolSpec,
    Turn,
)
from units.magenta.mind.ollama.memory import Chat, History, StoredBlocks, StoredPassages
from units.magenta.mind.ollama.model import (
    Model,
    TooLong,
    UnreadableCall,
    all_but_the_last_step,
    older_turns,
    summarise,
)
from units.magenta.mind.prompt import (
    STARTING_BLOCKS,
    built_in_prompt,
    opening,
    render_blocks,
    tokens,
    with_blocks,
)
from units.magenta.mind.turn_loop import INTERRUPTED, Compacting, Request, TurnLoop
from units.ollama.answers import Reply
from units.ollama.client import Ollama


class OllamaMind:
    def __init__(
        self, client: Ollama, model: str, store: Store, now: Callable[[], datetime], meter: Meter
    ) -> None:
        self._meter = meter
        self._client = client
        self._model_name = model
        self._store = store
        self._history = History(store, now)
        self.blocks: Blocks = StoredBlocks(store.db)
        self.passages: Passages = StoredPassages(store.db, now)
        self._compacting = Compacting(self._compact)
        if self._store.get("mind.system_prompt") is None:
            self._be_born()

    def model(self) -> Model:
        """As Ollama has it now: a tag can be rebuilt under a running heartbeat."""
        return Model.look_up(self._client, self._model_name, self._meter)

    def turn(
        self,
        prompt: str,
        tools: Sequence[ToolSpec] = (),
        run: RunTool | None = None,
        max_steps: int = MAX_STEPS,
        *,
        answer: Answer | None = None,
        apart: Sequence[Block] | None = None,
        on_mixed: Callable[[], None] = lambda: None,
    ) -> Turn:
        model, loop = self.model(), TurnLoop(tools, run, max_steps, answer)
        if apart is not None:
            self._take_steps_apart(model, loop, storable(prompt), apart)
            return loop.finish(kept_apart=True)
        self._close_open_calls()
        with self._compacting.after_this_turn():
            _take_steps(
                model,
                loop,
                storable(prompt),
                ask=lambda unsaved: self._step(model, unsaved, _specs(loop), loop.schema),
                keep=self._history.append,
            )
        return loop.finish()

    @contextmanager
    def side_conversation(self) -> Iterator[Callable[[str], str]]:
        model = self.model()
        messages = [{"role": "system", "content": with_blocks(self.system_prompt(), self.blocks.attached())}]

        def say(text: str) -> str:
            question = {"role": "user", "content": storable(text)}
            answer = storable(model.chat([*messages, question]).content).strip()
            messages.extend([question, {"role": "assistant", "content": answer}])
            return answer

        yield say

    def history(self, limit: int = 20) -> list[Message]:
        return self._history.last(limit)

    def compact(self) -> bool:
        return self._compacting.ask()

    def context(self) -> ContextUse:
        system = tokens(self.system_prompt())
        blocks = tokens(render_blocks(self.blocks.attached()))
        conversation = self._conversation()
        messages = tokens(self._history.summary) + sum(map(tokens, conversation))
        window = self.model().window
        return ContextUse(window, system + blocks + messages, system, blocks, messages, len(conversation))

    def system_prompt(self) -> str:
        return str(self._store.get("mind.system_prompt", ""))

    def set_system_prompt(self, text: str) -> None:
        self._store.put("mind.system_prompt", storable(text))

    def attached_tools(self) -> list[AttachedTool]:
        return []

    def update_tool_env(self, env: Mapping[str, str]) -> list[str]:
        """Ollama has no sandbox. The values wait here for `magenta tools register` on a Letta mind."""
        with self._store.transaction():
            merged = self._store.get(TOOL_ENV, {}) | dict(env)
            self._store.put(TOOL_ENV, merged)
        return sorted(merged)

    def close(self) -> None:
        self._client.close()

    def _compact(self) -> bool:
        model, messages = self.model(), self._history.in_context()
        return self._fold(model, older_turns(messages, model.window // 8))

    def _be_born(self) -> None:
        with self._store.transaction():
            self.set_system_prompt(built_in_prompt())
            for label, (value, description) in STARTING_BLOCKS.items():
                if not self.blocks.attach(label):
                    self.blocks.create(label, value, description=description)

    def _take_steps_apart(self, model: Model, loop: TurnLoop, prompt: str, blocks: Sequence[Block]) -> None:
        system, first = opening(self.system_prompt(), blocks, prompt)
        head = [{"role": "system", "content": system}, {"role": "user", "content": first}]
        said: list[Chat] = []

        def ask(unsaved: list[Chat]) -> Reply:
            tools = _specs(loop)
            try:
                return model.chat([*head, *map(_unthought, [*said, *unsaved][1:])], tools, loop.schema)
            except TooLong:
                raise self._no_room(model, [*said, *unsaved], tools) from None

        def keep(messages: list[Chat]) -> None:
            said.extend(messages)
            self._history.append(messages, in_context=False)

        _take_steps(model, loop, prompt, ask, keep)

    def _step(
        self, model: Model, unsaved: list[Chat], tools: list[Chat], schema: Mapping[str, Any] | None
    ) -> Reply:
        """Ask the model, first making room if the estimate, or Ollama itself, says that it is needed."""
        if unsaved and tokens([unsaved, tools]) + self._fixed_tokens() > model.window * 2:
            raise self._no_room(model, unsaved, tools)
        ways = self._ways_to_make_room(model, in_first_step=bool(unsaved))
        while True:
            messages = self._assembled(unsaved)
            if not model.has_room_for(messages, tools) and any(ways):
                continue
            try:
                return model.chat(messages, tools, schema)
            except TooLong:
                if not any(ways):
                    raise self._no_room(model, unsaved, tools) from None

    def _ways_to_make_room(self, model: Model, in_first_step: bool) -> Iterator[bool]:
        """The mildest first. Each says whether it changed anything."""
        yield self._fold(model, older_turns(self._history.in_context(), model.window // 8))
        rest = self._history.in_context()
        yield self._fold(model, list(rest) if in_first_step else all_but_the_last_step(rest))

    def _fold(self, model: Model, positions: list[int]) -> bool:
        if positions:
            messages = self._history.in_context()
            summary = summarise(model, self._history.summary, [messages[each] for each in positions])
            self._history.fold(positions, summary)
        return bool(positions)

    def _no_room(self, model: Model, unsaved: list[Chat], tools: list[Chat]) -> DoesNotFit:
        return DoesNotFit(
            f"This turn doesn't fit the {model.window} tokens of {model.name}: the prompt and blocks take "
            f"about {self._fixed_tokens()}, the tools {tokens(tools)} and the message "
            f"{tokens(unsaved or self._conversation())}. Shorten the message, delete context slots, or raise "
            "NUM_CTX in plans/inference.ollama.md."
        )

    def _fixed_tokens(self) -> int:
        return tokens(with_blocks(self.system_prompt(), self.blocks.attached()) + self._history.summary)

    def _assembled(self, unsaved: list[Chat]) -> list[Chat]:
        messages = [*self._conversation(), *unsaved]
        newest = max(index for index, message in enumerate(messages) if message["role"] == "user")
        system, text = opening(self.system_prompt(), self.blocks.attached(), messages[newest]["content"])
        messages[newest] = {"role": "user", "content": text}
        if summary := self._history.summary:
            system += f"\n\nA summary of the conversation before the messages that follow:\n{summary}"
        return [{"role": "system", "content": system}, *messages]

    def _conversation(self) -> list[Chat]:
        return [_unthought(message) for message in self._history.in_context().values()]

    def _close_open_calls(self) -> None:
        """Answer the calls that a crash left without a result."""
        newest_first = self._conversation()[::-1]
        if newest_first:
            calls = newest_first[0].get("tool_calls", ())
            self._history.append(_result(call["function"]["name"], INTERRUPTED) for call in calls)


def _take_steps(
    model: Model,
    loop: TurnLoop,
    prompt: str,
    ask: Callable[[list[Chat]], Reply],
    keep: Callable[[list[Chat]], None],
) -> None:
    # A message is kept with its first answer, so that an outage doesn't pile up copies of it.
    unsaved = [{"role": "user", "content": prompt}]
    while not loop.stop:
        loop.steps_left -= 1
        try:
            reply = ask(unsaved)
        except UnreadableCall:
            if correction := loop.correction(unreadable_call=True):
                unsaved.append({"role": "user", "content": correction})
            continue
        loop.hear(reply.content, reply.thinking)
        requests = [
            Request(call.id or f"call_{index}", call.name, {} if call.arguments is None else call.arguments)
            for index, call in enumerate(reply.tool_calls)
        ]
        keep(unsaved + _remembered(reply, requests))
        unsaved = []
        if requests:
            # One step's results get at most a quarter of the context between them.
            room = model.window // len(requests)
            pairs = zip(requests, loop.answer(requests), strict=True)
            keep([_result(request.name, _clipped(result.text, room)) for request, result in pairs])
            if loop.expected and loop.expected.reminder and loop.schema:
                unsaved = [{"role": "user", "content": storable(loop.expected.reminder)}]
        elif correction := loop.correction():
            unsaved = [{"role": "user", "content": correction}]
        else:
            return


def _specs(loop: TurnLoop) -> list[Chat]:
    """None while the model is held to a schema: it couldn't call one, and a small one is misled by them."""
    return [] if loop.schema else [{"type": "function", "function": tool} for tool in loop.listed]


def _unthought(message: Chat) -> Chat:
    """As the model sees it again. Its thinking is kept for the history alone."""
    return {key: value for key, value in message.items() if key != "thinking"}


def _remembered(reply: Reply, requests: Sequence[Request]) -> list[Chat]:
    message: Chat = {"role": "assistant", "content": storable(reply.content)}
    if reply.thinking:
        message["thinking"] = reply.thinking
    if requests:
        # Ollama refuses a whole conversation in which one call's arguments aren't an object.
        message["tool_calls"] = [
            {
                "function": {
                    "name": each.name,
                    "arguments": each.arguments if isinstance(each.arguments, dict) else {},
                }
            }
            for each in requests
        ]
    return [message] if reply.content or reply.thinking or requests else []


def _result(name: str, text: str) -> Chat:
    return {"role": "tool", "tool_name": name, "content": text}


def _clipped(text: str, room: int) -> str:
    kept = text.encode()[:room].decode(errors="ignore")
    return (
        text if kept == text else f"{kept}\n[cut to fit the context: {len(text) - len(kept)} more characters]"
    )
