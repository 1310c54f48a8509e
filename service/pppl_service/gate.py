"""What a request must pass before it reaches a route: host, key and size."""

import secrets
import time

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pppl_service.errors import Refusal, internal
from pppl_service.metrics import Metrics
from pppl_service.settings import Settings, is_loopback

# Files and their reports are larger than scoring requests, and cost no inference.
_BODY_FACTORS = {"/v1/rows": 4, "/v1/report": 16}


class Gate:
    def __init__(self, app: ASGIApp, settings: Settings, key: str | None, metrics: Metrics) -> None:
        self._app, self._settings, self._key, self._metrics = app, settings, key, metrics
        self._hosts = {_hostname(host) for host in settings.allowed_host or ()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status = time.perf_counter(), None

        async def send_noting_status(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-content-type-options", b"nosniff")]
            await send(message)

        try:
            headers = Headers(scope=scope)
            self._check_host(headers)
            self._check_key(scope["path"], headers)
            limit = self._settings.max_body * _BODY_FACTORS.get(scope["path"], 1)
            await self._app(scope, await _with_body_read(receive, headers, limit), send_noting_status)
        except Exception as error:
            refusal = error if isinstance(error, Refusal) else internal(error)
            if status is None:
                await refusal.response(scope, receive, send_noting_status)
        route = getattr(scope.get("route"), "path", "other")
        self._metrics.latency.labels(route, status).observe(time.perf_counter() - started)

    def _check_host(self, headers: Headers) -> None:
        """Stops a foreign page from reaching a local service by pointing its own name at 127.0.0.1."""
        host = _hostname(headers.get("host", ""))
        if (self._settings.on_loopback or self._hosts) and not is_loopback(host) and host not in self._hosts:
            raise Refusal(403, "forbidden_host", "This Host is not accepted. Name it with --allowed-host.")

    def _check_key(self, path: str, headers: Headers) -> None:
        if self._key and path.startswith(("/v1/", "/metrics")):
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not secrets.compare_digest(given.encode("latin-1"), self._key.encode()):
                message = "Send the service's key as Authorization: Bearer KEY."
                raise Refusal(401, "unauthorized", message, {"WWW-Authenticate": "Bearer"})


def _hostname(host: str) -> str:
    name, colon, port = host.lower().rpartition(":")
    return (name if colon and port.isdigit() else host.lower()).strip("[]")


async def _with_body_read(receive: Receive, headers: Headers, limit: int) -> Receive:
    """Counts the bytes as they come, since a chunked body states no length."""
    too_large = Refusal(413, "body_too_large", f"A body may hold {limit:,} bytes. Send it in parts.")
    if int(headers.get("content-length", 0)) > limit:
        raise too_large
    body, more = bytearray(), True
    while more:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise Refusal(400, "incomplete_body", "The connection closed before the body ended.")
        body += message.get("body", b"")
        more = message.get("more_body", False)
        if len(body) > limit:
            raise too_large
    unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
