"""Keeps other web pages from using or framing the server."""

import re

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dartide_api.errors import refusal

LOOPBACK = re.compile(r"localhost|127(\.\d{1,3}){3}|::1|\[::1\]")

_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
    (b"cross-origin-resource-policy", b"same-origin"),
]


class Guard:
    """A foreign page sends its own Origin or, having rebound its name to us, its own Host.

    Only a `local` server looks at those. Any other asks for a key, which such a page lacks.
    """

    def __init__(self, app: ASGIApp, local: bool) -> None:
        self._app, self._local = app, local

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        checked = self._local and scope["type"] == "http"
        reason = _objection(Headers(scope=scope)) if checked else None
        await (refusal(403, reason) if reason else self._app)(scope, receive, send_guarded)


def _objection(headers: Headers) -> str | None:
    host = headers.get("host", "").lower()
    if not LOOPBACK.fullmatch(re.sub(r":\d+$", "", host)):
        return "without DARTIDE_API_KEYS, this server answers only to localhost and 127.0.0.1"
    if headers.get("origin") not in (None, f"http://{host}"):
        return "pages from another origin may not use this server"
    return None
