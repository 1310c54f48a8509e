"""Binding, loading in the background, and draining."""

import asyncio
import os
import signal
import socket
import threading

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from pppl.errors import Option, PpplError
from pppl.options import LoadOptions
from pppl_service.app import create_app
from pppl_service.errors import log
from pppl_service.executing import Service
from pppl_service.settings import KEY_VARIABLE, Settings


class _ClosingSilentConnections(H11Protocol):
    """uvicorn times a connection only after an answer, so one that stalls before its headers end would stay open."""

    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._time_silence()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._time_silence()

    def _time_silence(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self.cycle is None or self.cycle.response_complete:
            self._timer = self.loop.call_later(self.timeout_keep_alive, self.transport.close)


def _bind(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        advice = "Choose another ", Option("port"), " or ", Option("host"), "."
        raise PpplError(f"Cannot listen: {error.strerror}. ", *advice) from None
    # Connections inherit this. Without it, an answer's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(settings: Settings, load: LoadOptions) -> None:
    key = os.environ.get(KEY_VARIABLE, "").strip() or None
    if not (key or settings.on_loopback or settings.allow_no_key):
        raise PpplError(
            f"On {settings.host} anyone who can reach this machine could use the service. Set {KEY_VARIABLE}, or pass ",
            Option("allow_no_key", True),
            ".",
        )
    listener, service = _bind(settings), Service(settings, load)
    config = uvicorn.Config(
        create_app(service, key),
        http=_ClosingSilentConnections,
        access_log=False,
        timeout_keep_alive=settings.keep_alive_seconds,
        timeout_graceful_shutdown=settings.drain_seconds,
    )
    server, failures = uvicorn.Server(config), []

    def load_models() -> None:
        try:
            service.models.load()
            log.info("Ready, with %s", ", ".join(service.models.all))
        except Exception as error:
            failures.append(error)
            server.should_exit = True

    with listener:
        host, port = listener.getsockname()[:2]
        log.info("Listening on http://%s:%d", f"[{host}]" if ":" in host else host, port)
        threading.Thread(target=load_models, name="loading", daemon=True).start()
        # uvicorn raises the signal again after draining, and a drained stop is a clean one.
        signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
        server.run([listener])
    if failures:
        raise failures[0]
    os._exit(0)  # The drain is over. A normal exit would wait for any thread that is still in a long call.
