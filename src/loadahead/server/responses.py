"""Messages as HTTP error responses, with their text in `detail`."""

from collections.abc import Mapping

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from loadahead.interfaces import Interface
from loadahead.messages import Message


def build_http_error(
    status: int, message: Message, headers: Mapping[str, str] | None = None
) -> HTTPException:
    """Build an exception for a route to raise."""
    return HTTPException(status, _render_detail(message), headers)


def build_error_response(
    status: int, message: Message, headers: Mapping[str, str] | None = None
) -> JSONResponse:
    """Build the same response directly, for middleware and exception handlers."""
    return JSONResponse({"detail": _render_detail(message)}, status, headers)


def _render_detail(message: Message) -> str:
    # A quoted value may hold a lone surrogate, which UTF-8 cannot encode.
    return message.render(Interface.HTTP).encode(errors="replace").decode()
