"""The operator's settings. Each is a flag of `pppl serve` and a `PPPL_*` variable."""

import ipaddress
from dataclasses import dataclass

from pppl.options import OptionSet, option

KEY_VARIABLE = "PPPL_API_KEY"


@dataclass(frozen=True, kw_only=True)
class Settings(OptionSet):
    """The service."""

    model: list[str] | None = option(
        None, "A model that requests may name; by default zh and en. Repeatable.", flags=["--model", "-m"]
    )
    host: str = option("127.0.0.1", f"Address to bind. Beyond loopback, set {KEY_VARIABLE}.")
    port: int = option(8000, "Port to bind; 0 takes a free one.", ge=0, le=65535)
    allow_no_key: bool = option(False, "Serve beyond loopback without a key.")
    allowed_host: list[str] | None = option(None, "A Host header to accept, as from a proxy. Repeatable.")
    cors_origin: list[str] | None = option(None, "A site whose pages may call the service. Repeatable.")
    max_body: int = option(1_000_000, "Most bytes in a scoring request.", ge=1)
    max_texts: int = option(1000, "Most texts in one request.", ge=1)
    max_work: int = option(800_000, "Most work in one request: n tokens take about n² rows.", ge=1)
    max_queue: int = option(60_000, "Most rows of work that a new request may have to wait for.", ge=0)
    drain_seconds: int = option(300, "How long running requests may take after SIGTERM.", ge=0)

    @property
    def models(self) -> list[str]:
        named = [["zh", "en"] if name == "auto" else [name] for name in self.model or ["auto"]]
        return list(dict.fromkeys(name for names in named for name in names))

    @property
    def on_loopback(self) -> bool:
        return is_loopback(self.host)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
