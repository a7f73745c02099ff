"""Fetching a URL that a model or a stranger chose: public addresses only, within a time and a size."""

import asyncio
import socket
import zlib
from contextlib import aclosing, suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx

from director import __version__
from units.magenta.errors import BadInput, MagentaError

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Older releases of Python count most of this reserved block as global.
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")

SECONDS = 30.0
MAX_BYTES = 2_000_000
MAX_REDIRECTS = 5
_HEADERS = {"User-Agent": f"Magenta/{__version__}", "Accept": "*/*", "Accept-Encoding": "gzip"}


def is_public(text: str) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        translated = IPv4Address(int(address) & 0xFFFFFFFF) if address in _NAT64 else None
        if inner := address.ipv4_mapped or address.sixtofour or translated:
            return is_public(str(inner))
        return address.is_global and address in _GLOBAL_UNICAST
    return address.is_global and not address.is_multicast and address not in _PROTOCOL_ASSIGNMENTS


@dataclass(frozen=True)
class Page:
    """`url` is where the redirects ended, and `cut` says that there was more than MAX_BYTES."""

    url: str
    media_type: str
    charset: str | None
    body: bytes
    cut: bool


def fetch(url: str) -> Page:
    try:
        # httpx times each read, so only a cancellation bounds a server that drips.
        return asyncio.run(asyncio.wait_for(_follow(httpx.URL(url)), SECONDS))
    except TimeoutError:
        raise MagentaError(f"{url} did not finish answering in {SECONDS:g} s") from None
    except (httpx.InvalidURL, UnicodeError) as error:
        raise BadInput(f"{url[:200]!r} is not a URL, or redirects to something that isn't: {error}") from None
    except (httpx.HTTPError, OSError, zlib.error) as error:
        raise MagentaError(f"cannot fetch {url}: {str(error) or type(error).__name__}") from None


async def resolve(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


def new_transport() -> httpx.AsyncBaseTransport:
    """With no proxy, which would look the name up again, and no cookies."""
    return httpx.AsyncHTTPTransport()


async def _follow(url: httpx.URL) -> Page:
    for _ in range(MAX_REDIRECTS + 1):
        addresses = await _public_addresses(url)
        # A connection is pooled by its address, so a shared pool could skip the next name's certificate.
        async with new_transport() as transport, aclosing(await _ask(transport, url, addresses)) as response:
            if not response.has_redirect_location:
                return await _read(url, response)
            url = url.join(response.headers["location"])
    raise MagentaError(f"gave up at {url}, after {MAX_REDIRECTS} redirects")


async def _public_addresses(url: httpx.URL) -> list[str]:
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or (url.port or 0) > 65535:
        raise BadInput("only an http:// or https:// URL, with no user name in it, can be fetched")
    host = url.raw_host.decode()
    try:
        addresses = [str(ip_address(host))]
    except ValueError:
        addresses = await resolve(host)
    if not (addresses and all(map(is_public, addresses))):
        raise BadInput(f"refused: {url.host} is a private address, not one on the public internet")
    return addresses


async def _ask(transport: httpx.AsyncBaseTransport, url: httpx.URL, addresses: list[str]) -> httpx.Response:
    """It connects to an address that was checked: a second look-up could give another."""

    def request(address: str, patience: float | None) -> httpx.Request:
        return httpx.Request(
            "GET",
            url.copy_with(host=address),
            headers=_HEADERS | {"Host": url.netloc.decode()},
            extensions={"sni_hostname": url.raw_host.decode(), "timeout": {"connect": patience}},
        )

    for address in addresses[:-1]:
        with suppress(httpx.ConnectError, httpx.ConnectTimeout):
            return await transport.handle_async_request(request(address, 5))
    return await transport.handle_async_request(request(addresses[-1], None))


async def _read(url: httpx.URL, response: httpx.Response) -> Page:
    if not response.is_success:
        raise MagentaError(f"{url} answered {response.status_code} {response.reason_phrase}")
    received = bytearray()
    async for chunk in response.aiter_raw():
        received += chunk
        if len(received) > MAX_BYTES:
            break
    body = bytes(received)
    # Unpacked here, since httpx sets no limit on what a small body may swell to.
    if response.headers.get("content-encoding", "identity").lower() != "identity":
        body = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(body, MAX_BYTES + 1)
    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    cut = max(len(body), len(received)) > MAX_BYTES
    return Page(str(url), media_type, response.charset_encoding, body[:MAX_BYTES], cut)
