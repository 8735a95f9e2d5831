"""Access control: the Host and Origin headers, the token and the size of a request body."""

import ipaddress
import secrets
from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.types import Message as AsgiEvent

from loadahead.messages import Message
from loadahead.server.responses import build_error_response, build_http_error

MAX_BODY_BYTES = 50_000_000
# These hold no data, and a browser must load the page before it can prompt for the token.
PUBLIC_PATHS = ("/", "/docs", "/openapi.json")


def is_loopback(host: str) -> bool:
    """Return whether `host` is localhost or a loopback address."""
    return host.lower() == "localhost" or (
        _is_ip_address(host) and ipaddress.ip_address(host).is_loopback
    )


def _is_ip_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


@dataclass(frozen=True)
class AccessControlMiddleware:
    """Rejects unauthorized and oversized requests.

    The Host check prevents DNS rebinding, and the Origin check cross-site requests.
    """

    app: ASGIApp
    token: str | None
    allowed_hosts: Collection[str]
    max_body_bytes: int

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (
            rejection := self._check_request(Headers(scope=scope), scope["path"])
        ):
            return await rejection(scope, receive, send)
        received_bytes = 0

        async def receive_with_limit() -> AsgiEvent:
            nonlocal received_bytes
            event = await receive()
            received_bytes += len(event.get("body", b""))
            if received_bytes > self.max_body_bytes:
                raise build_http_error(413, self._describe_size_limit())
            return event

        return await self.app(scope, receive_with_limit, send)

    def _check_request(self, headers: Headers, path: str) -> JSONResponse | None:
        """Return the response that rejects a request, or None if it is allowed."""
        host = headers.get("host", "").lower()
        try:
            name = urlsplit(f"//{host}").hostname or ""
            origin = urlsplit(headers.get("origin", f"//{host}"))
        except ValueError:
            return build_error_response(400, Message("server.malformed_host"))
        is_allowed_host = name in self.allowed_hosts or (self.token and _is_ip_address(name))
        if not (is_loopback(name) or is_allowed_host):
            return build_error_response(400, Message("server.unknown_host", name=name))
        if origin.netloc.lower() != host:
            return build_error_response(403, Message("server.cross_site"))
        if self.token and path not in PUBLIC_PATHS and not _has_token(headers, self.token):
            challenge = {"WWW-Authenticate": "Bearer"}
            return build_error_response(401, Message("server.missing_token"), challenge)
        length = headers.get("content-length", "")
        if length.isdecimal() and int(length) > self.max_body_bytes:
            return build_error_response(413, self._describe_size_limit())
        return None

    def _describe_size_limit(self) -> Message:
        return Message("server.body_too_large", megabytes=self.max_body_bytes // 10**6)


def _has_token(headers: Headers, token: str) -> bool:
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and secrets.compare_digest(
        credentials.encode(), token.encode()
    )
