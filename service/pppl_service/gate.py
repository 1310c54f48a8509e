"""What a request must pass before it reaches a route: host, key, size and time."""

import asyncio
import secrets
import time

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pppl_service.abandoning import answer_until
from pppl_service.errors import Refusal, internal
from pppl_service.metrics import Metrics
from pppl_service.settings import Settings, as_address, is_loopback

# Every other path needs the key, so a new route or an unforeseen prefix is closed and not open.
_KEYLESS_PATHS = {"", "/", "/health", "/docs", "/openapi.json"}
_KEYLESS_FOLDER = "/static/"
_PROBED_PATHS = {"/health", "/metrics"}
_SLOWEST_BYTES_PER_SECOND = 4000
_CLIENT_CLOSED = 499
# With no-cache a browser asks again for each script, so it never mixes those of two releases.
_ADDED_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"cache-control", b"no-cache")]


class Gate:
    def __init__(self, app: ASGIApp, settings: Settings, key: str | None, metrics: Metrics) -> None:
        self._app, self._settings, self._key, self._metrics = app, settings, key, metrics
        self._hosts = {_hostname(host) for host in settings.allowed_host or ()}
        # Files and their reports are larger than scoring requests, and cost no inference.
        most = settings.max_file
        self._larger_bodies = {"/v1/preview": most, "/v1/rows": most, "/v1/report": 4 * most}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status = time.perf_counter(), None

        async def send_noting_status(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *_ADDED_HEADERS]
            await send(message)

        try:
            headers, path = Headers(scope=scope), self._place_under_root(scope)
            self._check_host(path, headers)
            self._check_key(path, headers)
            body = await self._read_body(path, headers, receive)
            # The body has been read, so the only message left is a disconnect.
            await answer_until(self._app(scope, _replaying(body, receive), send_noting_status), receive())
        except (Exception, asyncio.CancelledError) as error:
            refusal = _as_refusal(error)
            if status is None:
                await refusal.response(scope, receive, send_noting_status)
        route = getattr(scope.get("route"), "path", "other")
        self._metrics.latency.labels(route, status or _CLIENT_CLOSED).observe(time.perf_counter() - started)

    def _place_under_root(self, scope: Scope) -> str:
        """Returns the path that the router will match, whether or not a proxy has removed the prefix."""
        root = (scope.get("root_path") or self._settings.root_path).rstrip("/")
        path: str = scope["path"]
        if f"{path}/".startswith(f"{root}/"):
            path = path.removeprefix(root)
        scope.update(root_path=root, path=root + path)
        return path

    def _check_host(self, path: str, headers: Headers) -> None:
        """Stops a foreign page from reaching a local service by pointing its own name at 127.0.0.1."""
        host = _hostname(headers.get("host", ""))
        # Probes and Prometheus call a replica by its address, or send no Host. A foreign page always sends a name.
        is_probe = path in _PROBED_PATHS and (not host or as_address(host))
        is_restricted = self._settings.on_loopback or self._hosts
        if is_restricted and not (is_probe or is_loopback(host) or host in self._hosts):
            raise Refusal(
                403, "forbidden_host", "This Host is not accepted. Start the service with --allowed-host for it."
            )

    def _check_key(self, path: str, headers: Headers) -> None:
        if not self._key or path in _KEYLESS_PATHS or path.startswith(_KEYLESS_FOLDER):
            return
        scheme, _, given = headers.get("authorization", "").partition(" ")
        challenge = {"WWW-Authenticate": "Bearer"}
        if scheme.lower() != "bearer":
            raise Refusal(
                401, "unauthorized", "Send the service's key as Authorization: Bearer KEY.", headers=challenge
            )
        if not secrets.compare_digest(given.encode("latin-1"), self._key.encode()):
            raise Refusal(401, "unauthorized", "That key is wrong.", headers=challenge)

    async def _read_body(self, path: str, headers: Headers, receive: Receive) -> bytes:
        """Counts the bytes as they come, since a chunked body states no length."""
        limit = self._larger_bodies.get(path, self._settings.max_body)
        too_large = Refusal(413, "body_too_large", f"At most {limit:,} bytes can be sent at once. Send it in parts.")
        if int(headers.get("content-length", 0)) > limit:
            raise too_large
        body, more, started = bytearray(), True, time.monotonic()
        while more:
            # A client that drips bytes falls behind the slowest rate, and so has ever less time for the next.
            behind = max(0, time.monotonic() - started - len(body) / _SLOWEST_BYTES_PER_SECOND)
            try:
                async with asyncio.timeout(self._settings.upload_seconds - behind):
                    message = await receive()
            except TimeoutError:
                raise Refusal(
                    408, "upload_timeout", "The upload stalled. Send it again.", headers={"Connection": "close"}
                ) from None
            if message["type"] == "http.disconnect":
                raise Refusal(400, "incomplete_body", "The connection closed before the body ended.")
            body += message.get("body", b"")
            more = message.get("more_body", False)
            if len(body) > limit:
                raise too_large
        return bytes(body)


def _as_refusal(error: BaseException) -> Refusal:
    if isinstance(error, asyncio.CancelledError):  # The server cancels what is left when the drain ends.
        message = "The service stopped before it had finished this request. Send it again."
        return Refusal(503, "shutting_down", message, headers={"Retry-After": "1", "Connection": "close"})
    return error if isinstance(error, Refusal) else internal(error)


def _hostname(host: str) -> str:
    name, colon, port = host.lower().rpartition(":")
    return (name if colon and port.isdigit() else host.lower()).strip("[]")


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
