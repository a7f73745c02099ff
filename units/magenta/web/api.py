"""A web service that we have a key for. Its failures become Unavailable or Rejected here."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Self

import httpx

from units.magenta.core.clock import DAY, Clock, span
from units.magenta.errors import Rejected, Unavailable

# A wrong key or an empty balance waits for a person, so asking again soon is useless.
FIX_SECONDS = 900


class Forbidden(Rejected):
    """A 403, which may be about the request or about the account. `body` tells which."""

    def __init__(self, message: str, body: str) -> None:
        super().__init__(message)
        self.body = body


class Api:
    """Never retries: whether that is safe is for the caller to say. `advice` follows a refused key."""

    def __init__(
        self,
        name: str,
        base_url: str,
        *,
        timeout: float,
        advice: str,
        headers: Mapping[str, str] | None = None,
        sign: Callable[[httpx.Request], httpx.Request] | None = None,
        clock: Clock = time.time,
    ) -> None:
        self._name = f"{name} ({base_url})"
        self._advice = advice
        self._clock = clock
        given = {header: value.strip() for header, value in (headers or {}).items()}
        # httpx's own complaint would print the key.
        if not all(value.isascii() and value.isprintable() for value in given.values()):
            raise Unavailable(
                f"the key for {name} holds a character that no key has. {advice}", in_doubt=False
            )
        self._http = httpx.Client(base_url=base_url, timeout=timeout, headers=given, auth=sign)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        """`options` are httpx's. Returns only a success."""
        try:
            response = self._http.request(method, path, **options)
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise Unavailable(f"cannot reach {self._name}: {error}", in_doubt=False) from None
        except httpx.HTTPError as error:
            raise Unavailable(f"{self._name} gave no answer: {str(error) or type(error).__name__}") from None
        if not response.is_success:
            raise self._failure(response)
        return response

    def read(self, response: httpx.Response) -> dict[str, Any]:
        """The JSON object in a response."""
        with suppress(ValueError):
            if isinstance(document := response.json(), dict):
                return document
        raise Unavailable(f"{self._name} answered with something other than JSON; is that its address?")

    def get(self, path: str, **params: Any) -> dict[str, Any]:
        return self.read(self.request("GET", path, params=params))

    def _failure(self, response: httpx.Response) -> Unavailable | Rejected:
        status = response.status_code
        said = f"{self._name} said {status}: {_detail(response)}"
        if status == 429:
            wait = self._wait(response.headers)
            when = f"in {span(wait)}" if wait else "later"
            return Unavailable(f"{said}. Try again {when}.", in_doubt=False, retry_after=wait)
        if status in (401, 402):
            advice = self._advice if status == 401 else "Add credit to the account."
            return Unavailable(f"{said}. {advice}", in_doubt=False, retry_after=FIX_SECONDS)
        if status == 403:
            return Forbidden(said, response.text)
        if status >= 500 or status == 408 or response.is_redirect:
            return Unavailable(said, in_doubt=status >= 500)
        return Rejected(said)

    def _wait(self, headers: httpx.Headers) -> float:
        """Retry-After, or the end of the latest window that is used up: X also has daily ones."""
        waits = [0.0, float(after) if (after := headers.get("retry-after", "")).isdecimal() else 0]
        for name, value in headers.items():
            spent = headers.get(name.replace("-reset", "-remaining"), "0") == "0"
            if name.endswith("-reset") and value.isdecimal() and spent:
                waits.append(float(value) - self._clock())
        return min(max(waits), DAY)


def _detail(response: httpx.Response) -> str:
    found: Any = response.text
    with suppress(ValueError):
        found = response.json()
    while isinstance(found, dict | list) and found:
        keys = ("errors", "detail", "message", "msg", "error", "title")
        found = (
            found[0] if isinstance(found, list) else next((found[key] for key in keys if found.get(key)), "")
        )
    text = " ".join(str(found or "").split())
    return response.reason_phrase if not text or text.startswith("<") else text[:300].rstrip(".")
