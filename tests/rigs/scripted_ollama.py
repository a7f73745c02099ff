"""A loopback stand-in for Ollama whose answers a test scripts. Shapes and errors follow Ollama 0.24.

    with ScriptedOllama() as ollama:
        ollama.script(calls(("remember", {"text": "x"})), "Done.", fails(500, "out of memory"))
        ...  # point OLLAMA_HOST at ollama.host, and use the model MODEL
        assert ollama.chats[0]["think"] is False

A step is a string, `says`, `calls`, `fails`, `HANG_UP`, a `Held`, or a function from the request's
body to one of those. When the script runs out, `default` answers.
"""

import hashlib
import json
import threading
from collections import deque

from tests.rigs.loopback import Loopback
from units.ollama.names import full_name

MODEL = "scripted:latest"
STOCK = "Scripted answer."
HANG_UP = object()


def says(content, *, thinking=None, **counts):
    """`counts` override the answer's top-level fields, such as `done_reason` or `prompt_eval_count`."""
    message = {"role": "assistant", "content": content} | ({"thinking": thinking} if thinking else {})
    return {"message": message} | counts


def calls(*pairs, content="", **counts):
    """Tool calls, each `(name, arguments)`."""
    answer = says(content, **counts)
    answer["message"]["tool_calls"] = [
        {"id": f"call_{index}", "function": {"index": index, "name": name, "arguments": arguments}}
        for index, (name, arguments) in enumerate(pairs)
    ]
    return answer


def fails(status, error):
    return {"status": status, "error": error}


class Held:
    """Delays a step until `release()`, or for `seconds`. `reached` is set once the request has come."""

    def __init__(self, step, seconds=120):
        self.step, self.seconds = step, seconds
        self.reached, self._released = threading.Event(), threading.Event()

    def release(self):
        self._released.set()

    def __call__(self, _body):
        self.reached.set()
        self._released.wait(self.seconds)
        return self.step


def prompt_tokens(body):
    """What this server counts: a token for every four bytes of the messages and tools."""
    return (
        len(
            json.dumps([body["messages"], body.get("tools", [])], ensure_ascii=False).encode(errors="replace")
        )
        // 4
    )


class ScriptedOllama:
    def __init__(self, port=0):
        self.models = {}
        self.library = {}
        """What `/api/pull` can download: name to size."""
        self.requests = []
        """Every `(path, body)`, in order."""
        self.modified_at = "2026-01-01T09:30:00.123456789-08:00"
        self.default = STOCK
        self._steps = deque()
        self._loaded = {}
        self.add_model(MODEL, num_ctx=8192)
        self._port = port
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        """Serve; after `stop()`, on the same port."""
        self._server = Loopback(self._answer, self._port)
        self._port = self._server.port
        self.host = f"127.0.0.1:{self._port}"

    def stop(self):
        self._server.stop()

    def add_model(
        self,
        name,
        capabilities=("completion", "tools", "thinking"),
        max_context=131072,
        size=1000,
        **parameters,
    ):
        self.models[full_name(name)] = {
            "capabilities": list(capabilities),
            "max_context": max_context,
            "size": size,
            "parameters": parameters,
            "parent": "",
            "weights": hashlib.sha256(f"{name} {size}".encode()).hexdigest(),
        }

    def script(self, *steps):
        self._steps.extend(steps)

    @property
    def chats(self):
        """The body of each `/api/chat` request."""
        return [body for path, body in self.requests if path == "/api/chat"]

    def _answer(self, request):
        body = json.loads(request.body or "{}")
        self.requests.append((request.path, body))
        route = getattr(self, request.path.replace("/", "_"), None)
        if not route:
            return request.send(b"404 page not found", 404)
        name = full_name(body.get("model", ""))
        if request.path in ("/api/show", "/api/chat", "/api/delete") and name not in self.models:
            return request.send({"error": f"model '{body['model']}' not found"}, 404)
        answer = route(name, body)
        if answer is HANG_UP:
            return request.hang_up()
        if isinstance(answer, list):
            return request.send("".join(json.dumps(event) + "\n" for event in answer).encode())
        if "error" in answer:
            return request.send({"error": answer["error"]}, answer["status"])
        return request.send(answer)

    def _api_version(self, *_):
        return {"version": "0.24.0"}

    def _api_tags(self, *_):
        return {
            "models": [
                {
                    "name": name,
                    "size": model["size"],
                    "modified_at": self.modified_at,
                    "digest": hashlib.sha256(repr(model).encode()).hexdigest(),
                }
                for name, model in self.models.items()
            ]
        }

    def _api_ps(self, *_):
        return {"models": [{"name": name, "context_length": size} for name, size in self._loaded.items()]}

    def _api_show(self, name, _body):
        model = self.models[name]
        return {
            "capabilities": model["capabilities"],
            "parameters": "\n".join(f"{key:<30} {value}" for key, value in model["parameters"].items()),
            "modelfile": f"# FROM {name}\n\nFROM /models/blobs/sha256-{model['weights']}\n",
            "license": model.get("license", ""),
            "details": {"parent_model": model["parent"]},
            "model_info": {"general.architecture": "llama", "llama.context_length": model["max_context"]},
        }

    def _api_pull(self, name, _body):
        if name not in self.library:
            return [{"status": "pulling manifest"}, {"error": "pull model manifest: file does not exist"}]
        size = self.library[name]
        self.add_model(name, size=size)
        layer = {"status": "pulling 0123456789ab", "digest": "sha256:0123456789ab", "total": size}
        parts = [layer | {"completed": size * part // 4} for part in range(1, 5)]
        return [{"status": "pulling manifest"}, layer, *parts, {"status": "success"}]

    def _api_create(self, name, body):
        parent = full_name(body["from"])
        base = self.models[parent]
        self.models[name] = base | {"parent": parent, "parameters": base["parameters"] | body["parameters"]}
        self.models[name]["license"] = base.get("license", "") + body.get("license", "")
        return [{"status": "writing manifest"}, {"status": "success"}]

    def _api_delete(self, name, _body):
        del self.models[name]
        return {}

    def _api_chat(self, name, body):
        model = self.models[name]
        for field, capability in (("think", "thinking"), ("tools", "tools")):
            if body.get(field) and capability not in model["capabilities"]:
                return fails(400, f'"{body["model"]}" does not support {capability}')
        settings = model["parameters"] | body.get("options", {})
        context = self._loaded[name] = min(settings.get("num_ctx", 4096), model["max_context"])
        if prompt_tokens(body) > context and body.get("truncate") is False:
            return fails(400, "the input length exceeds the context length")

        step = self._steps.popleft() if self._steps else self.default
        if step == STOCK and "format" in body:
            # Ollama lets the model write nothing else.
            step = json.dumps({"action": body["format"]["properties"]["action"]["enum"][0], "text": STOCK})
        while callable(step):
            step = step(body)
        if step is HANG_UP:
            return step
        step = says(step) if isinstance(step, str) else step
        return {
            "model": body["model"],
            "done": True,
            "done_reason": "stop",
            "prompt_eval_count": min(prompt_tokens(body), context),
            "eval_count": 1 + len(json.dumps(step)) // 16,
            "eval_duration": 100_000_000,
        } | step
