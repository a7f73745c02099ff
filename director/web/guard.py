"""The page runs commands, so every request passes here first."""

import secrets
from collections.abc import Callable

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_COOKIE = "director"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    # With no-referrer, a browser would send `Origin: null` with the page's own forms.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Access:
    """Who may come in. `announce` is given each new address, once the last one has been used."""

    def __init__(self, port: int, announce: Callable[[str], None]) -> None:
        self.hosts = f"127.0.0.1:{port}", f"localhost:{port}"
        # A browser sends a cookie to every port of its host. Tied to a path that they can't guess, this
        # one never reaches the other servers on this machine.
        self.root = f"/{secrets.token_hex(8)}"
        self.session, self._token = secrets.token_urlsafe(32), secrets.token_urlsafe(24)
        self._announce = announce

    @property
    def address(self) -> str:
        return f"http://{self.hosts[0]}/?token={self._token}"

    def spend(self, token: str) -> bool:
        if not _same(token, self._token):
            return False
        self._token = secrets.token_urlsafe(24)
        self._announce(self.address)
        return True


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app = self._stop(Request(scope)) or self._app
        await app(scope, receive, send_with_headers)

    def _stop(self, request: Request) -> Response | None:
        """The answer for a request that goes no further."""
        access, host = self._access, request.headers.get("host")
        if host not in access.hosts:
            return PlainTextResponse(f"This server answers only as {' or '.join(access.hosts)}.\n", 403)
        origin = request.headers.get("origin")
        if origin != f"http://{host}" and (origin or request.method not in ("GET", "HEAD")):
            return PlainTextResponse("This request didn't come from Director's own page.\n", 403)
        if request.method == "GET" and access.spend(request.query_params.get("token", "")):
            response = RedirectResponse(f"{access.root}/", 303)
            response.set_cookie(_COOKIE, access.session, path=access.root, httponly=True, samesite="strict")
            return response
        if not _same(request.cookies.get(_COOKIE, ""), access.session):
            text = "Open the address that `director serve` printed last. Each address works once.\n"
            return PlainTextResponse(text, 401)
        return None


def _same(given: str, wanted: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), wanted.encode())
