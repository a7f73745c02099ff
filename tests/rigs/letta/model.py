"""The scripted Ollama, answering on the OpenAI-style route through which Letta reaches it."""

import json
import uuid

from tests.rigs.scripted_ollama import HANG_UP, STOCK, ScriptedOllama


class ScriptedModel(ScriptedOllama):
    @property
    def chats(self):
        return [body for path, body in self.requests if path in ("/api/chat", "/v1/chat/completions")]

    def forget(self):
        """Drop what an earlier test scripted and asked."""
        self._steps.clear()
        self.requests.clear()
        self.default = STOCK

    def _answer(self, request):
        if request.path == "/api/show":
            # Letta uses this route's older name for the field.
            request.body = request.body.replace(b'"name"', b'"model"')
        return super()._answer(request)

    def _v1_chat_completions(self, name, body):
        answer = self._api_chat(name, body)
        if answer is HANG_UP or "error" in answer:
            return answer
        said = answer["message"]
        calls = [
            {
                "id": f"call_{uuid.uuid4().hex[:12]}",
                "type": "function",
                "function": {"name": call["name"], "arguments": json.dumps(call["arguments"])},
            }
            for call in (each["function"] for each in said.get("tool_calls", ()))
        ]
        message = {
            "role": "assistant",
            "content": said["content"],
            "reasoning_content": said.get("thinking"),
            "tool_calls": calls or None,
        }
        asked, wrote = answer["prompt_eval_count"], answer["eval_count"]
        return {
            "id": f"chatcmpl-{uuid.uuid4().hex}",
            "object": "chat.completion",
            "created": 1_700_000_000,
            "model": body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}],
            "usage": {"prompt_tokens": asked, "completion_tokens": wrote, "total_tokens": asked + wrote},
        }
