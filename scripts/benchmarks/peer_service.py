"""minicons behind FastAPI, as anyone would write it: `python -m scripts.benchmarks.peer_service PORT`."""

import sys
import threading

import uvicorn
from fastapi import FastAPI

from pppl.loading import ALIASES
from scripts.benchmarks.peer import Minicons

app, peer = FastAPI(), Minicons(ALIASES["en"])
one_at_a_time = threading.Lock()  # Its tokenizer cannot be shared, and parallel calls only fight for cores.


@app.get("/health")
def health() -> str:
    return "ready"


@app.post("/v1/score")
def score(body: dict[str, str]) -> list[float]:
    with one_at_a_time:
        return peer.score([body["text"]])


if __name__ == "__main__":
    uvicorn.run(app, port=int(sys.argv[1]), log_level="error")
