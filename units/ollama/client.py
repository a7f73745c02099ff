"""Ollama's HTTP API, with its failures translated into `units.ollama.errors`."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Self

import httpx

from director.common.retry import retry
from units.ollama.address import DEFAULT_HOST, parse_host
from units.ollama.answers import Json, ModelInfo, Reply, Tag
from units.ollama.errors import (
    ContextOverflow,
    ModelMissing,
    OllamaError,
    TimedOut,
    Unreachable,
    Unsupported,
)
from units.ollama.names import full_name

CONNECT_TIMEOUT = 5.0
QUICK_TIMEOUT = 30.0
# Checking the digest of a large download sends nothing for minutes.
STREAM_TIMEOUT = 1800.0


class Ollama:
    """One daemon. `timeout` is how long a chat may take, loading the model included."""

    def __init__(self, host: str = DEFAULT_HOST, *, timeout: float = 240.0) -> None:
        self.address = parse_host(host)
        self._chat_timeout = timeout
        self._http = httpx.Client(
            base_url=self.address.url,
            # A proxy in the environment must not see the prompts for a local daemon.
            trust_env=not self.address.is_loopback,
            # Loading the CA bundle is most of the cost of a client, and plain HTTP never uses it.
            verify=self.address.scheme == "https",
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def version(self) -> str:
        with self._call("GET", "/api/version") as response:
            return str(_document(response)["version"])

    def wait_until_up(self, seconds: float) -> str:
        """The version, once a daemon that may still be starting answers."""
        return retry(self.version, Unreachable, seconds, pause=0.2)

    def tags(self) -> list[Tag]:
        with self._call("GET", "/api/tags") as response:
            return [Tag.from_json(entry) for entry in _document(response)["models"] or ()]

    def find(self, model: str) -> Tag:
        """The tag of exactly this name; never a similar one."""
        tags = self.tags()
        for tag in tags:
            if full_name(tag.name) == full_name(model):
                return tag
        raise self._missing(model, f" (it has: {', '.join(tag.name for tag in tags) or 'no models'})")

    def show(self, model: str) -> ModelInfo:
        with self._call("POST", "/api/show", {"model": model}) as response:
            return ModelInfo.from_json(_document(response))

    def loaded_context(self, model: str) -> int | None:
        """The context that the model is running with now, or None if it isn't loaded."""
        with self._call("GET", "/api/ps") as response:
            running = {full_name(entry["name"]): entry for entry in _document(response)["models"] or ()}
            context: int | None = running.get(full_name(model), {}).get("context_length")
            return context

    def chat(
        self,
        model: str,
        messages: Sequence[Mapping[str, Any]],
        *,
        tools: Sequence[Mapping[str, Any]] = (),
        options: Mapping[str, Any] | None = None,
        think: bool = False,
        truncate: bool = True,
        schema: Mapping[str, Any] | None = None,
    ) -> Reply:
        """One whole answer. With `truncate=False`, an overlong prompt raises ContextOverflow.

        `schema` is a JSON Schema that the answer is held to.
        """
        # `think` is always sent: left out, a thinking model thinks and may leave `content` empty.
        body = {"model": model, "messages": list(messages), "stream": False, "think": think}
        body |= {"tools": list(tools)} if tools else {}
        body |= {"options": dict(options)} if options else {}
        body |= {"format": dict(schema)} if schema else {}
        body |= {} if truncate else {"truncate": False}
        with self._call("POST", "/api/chat", body, self._chat_timeout) as response:
            return Reply.from_json(_document(response))

    def pull(self, model: str) -> Iterator[Json]:
        """Download a model, yielding Ollama's progress: `status`, and `digest`, `completed` and `total`."""
        return self._stream("/api/pull", {"model": model})

    def derive(self, model: str, base: str, parameters: Mapping[str, Any], note: str = "") -> None:
        """Make a tag that shares the base's weights and template, and so its capabilities.

        `note` is added after the base's licences, the one free text in a tag that the model never sees.
        """
        self.find(base)  # Ollama would silently download a missing base.
        body = {"model": model, "from": base, "parameters": dict(parameters)}
        for _ in self._stream("/api/create", body | ({"license": note} if note else {})):
            pass

    def upload(self, path: Path) -> str:
        """Copy a file into Ollama's store, for `assemble`. Returns its digest."""
        with path.open("rb") as file:
            digest = f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
            file.seek(0)
            with self._call("POST", f"/api/blobs/{digest}", timeout=STREAM_TIMEOUT, file=file):
                return digest

    def assemble(self, model: str, digests: Mapping[str, str]) -> Iterator[str]:
        """Make a model from uploaded files: one GGUF, or safetensors. Yields what Ollama is doing."""
        return (event["status"] for event in self._stream("/api/create", {"model": model, "files": digests}))

    def delete(self, model: str) -> None:
        with self._call("DELETE", "/api/delete", {"model": model}):
            pass

    def _stream(self, path: str, body: Json) -> Iterator[Json]:
        status = None
        with self._call("POST", path, body, STREAM_TIMEOUT) as response:
            for line in filter(None, response.iter_lines()):
                event = json.loads(line)
                # Once a stream has begun with 200, a failure arrives as a line of it.
                if "error" in event:
                    raise OllamaError(f"Ollama failed on {body['model']}: {event['error']}")
                status = event.get("status")
                yield event
        if status != "success":
            raise Unreachable(f"Ollama stopped before it finished with {body['model']}. Try again.")

    @contextmanager
    def _call(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        timeout: float = QUICK_TIMEOUT,
        file: BinaryIO | None = None,
    ) -> Iterator[httpx.Response]:
        """Make a request. Failures while the caller reads the response are translated too."""
        url = self.address.url
        try:
            with self._http.stream(
                method,
                path,
                # ASCII escapes, so that a lone surrogate in someone's text can't fail the encoding.
                content=json.dumps(body) if body else file,
                headers={"Content-Type": "application/json"},
                timeout=httpx.Timeout(timeout, connect=CONNECT_TIMEOUT),
            ) as response:
                if not response.is_success:
                    raise self._refusal(response, (body or {}).get("model"))
                yield response
        except (httpx.ReadTimeout, httpx.WriteTimeout):
            raise TimedOut(
                f"Ollama at {url} gave no answer in {timeout:g} s. "
                "It may be busy, or the model too large for this machine."
            ) from None
        except httpx.RequestError as error:
            raise Unreachable(
                f"Ollama does not answer at {url} ({error}). Start it with "
                "`director apply plans/inference.ollama.md` or `ollama serve`, or correct OLLAMA_HOST."
            ) from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise self._not_ollama_error(path, "an answer that Ollama wouldn't give") from None

    def _refusal(self, response: httpx.Response, model: str | None) -> OllamaError:
        try:
            reason = str(_document(response)["error"])
        except (ValueError, LookupError, TypeError):
            return self._not_ollama_error(response.url.path, f"HTTP {response.status_code}")
        if response.status_code == 404 and model:
            return self._missing(model)
        if "does not support" in reason:
            return Unsupported(f"{reason}. Choose a model that does: `ollama show` lists capabilities.")
        if "context length" in reason or "context size" in reason:
            return ContextOverflow(f"The prompt doesn't fit {model}: {reason}. Shorten it, or raise NUM_CTX.")
        return OllamaError(f"Ollama refused {model or 'the request'} (HTTP {response.status_code}): {reason}")

    def _missing(self, model: str, others: str = "") -> ModelMissing:
        return ModelMissing(
            f"Ollama at {self.address.url} has no model {model}{others}. "
            "Make it with `director apply plans/inference.ollama.md`, or correct the name."
        )

    def _not_ollama_error(self, path: str, what: str) -> OllamaError:
        return OllamaError(
            f"What listens at {self.address.url} doesn't look like Ollama: {path} gave {what}. "
            "Correct OLLAMA_HOST, or free the port."
        )


def _document(response: httpx.Response) -> Json:
    document: Json = json.loads(response.read())
    return document
