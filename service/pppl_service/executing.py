"""Runs a request's library call off the event loop, with its passes going through the scheduler."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from fastapi import Request, Response

from pppl.errors import TextError
from pppl.options import LoadOptions, Options
from pppl.scoring.pipeline import Pipeline
from pppl.types import Query
from pppl_service.errors import Refusal, json_response
from pppl_service.metrics import Metrics
from pppl_service.models import Models
from pppl_service.scheduler import MAX_REQUESTS, Abandoned, Scheduler, Ticket
from pppl_service.settings import Settings

Demand = tuple[Pipeline, Sequence[str | Query], Options]
"""Texts that a request will score. Its work is counted from these before any is done."""
Queued = Callable[[Pipeline], Pipeline]
"""Gives the same scorer, with its passes going through the queue."""
_CLIENT_CLOSED = 499


class Service:
    def __init__(self, settings: Settings, load: LoadOptions) -> None:
        self.settings = settings
        self.metrics = Metrics()
        self.models = Models(settings.models, load)
        self.scheduler = Scheduler(settings.max_queue, self.metrics)
        # The spare threads are for refusing quickly when all the others wait.
        self._threads = ThreadPoolExecutor(MAX_REQUESTS + 16, "request")

    def check_count(self, texts: int) -> None:
        if texts > (most := self.settings.max_texts):
            raise Refusal(413, "too_many_texts", f"A request may hold {most:,} texts. Send them in parts.")

    def _work(self, demands: Iterable[Demand]) -> int:
        total, most = 0, self.settings.max_work
        for scorer, texts, options in demands:
            options = scorer.settle(options)
            for text in dict.fromkeys(texts):
                query = text if isinstance(text, Query) else Query(text)
                # What is far too long is refused without the cost of tokenizing it.
                hopeless = query.span is None and scorer.estimate(query.text, options) > 4 * most
                try:
                    total += most + 1 if hopeless else scorer.plan(query, options).rows
                except TextError:
                    continue
                if total > most:
                    raise Refusal(
                        413,
                        "too_much_work",
                        f"The request needs more than {most:,} rows of work, and n tokens take about n² rows. "
                        'Send less, or set "fast", "sentences" or a smaller "window".',
                    )
        return total

    async def answer(
        self,
        request: Request,
        demands: Callable[[], Iterable[Demand]],
        compute: Callable[[Queued], Any],
    ) -> Response:
        ticket = Ticket()
        runner = partial(self.scheduler.run, ticket)

        def work() -> Response:
            # Counting may build an engine. A lasting thread would keep its OpenMP team, and with more of those
            # than cores, all stop spinning between multiplies: inference would stay a sixth slower.
            with ThreadPoolExecutor(1) as passing:
                rows = passing.submit(self._work, demands()).result()
            with self.scheduler.admitted(ticket, rows):
                try:
                    return json_response(compute(lambda scorer: scorer.through(runner)))
                except Abandoned:
                    return Response(status_code=_CLIENT_CLOSED)

        async def watch_client() -> None:
            await request.receive()  # The body has been read, so the only message left is a disconnect.
            ticket.abandoned = True

        watcher = asyncio.create_task(watch_client())
        try:
            return await asyncio.wrap_future(self._threads.submit(work))
        finally:
            ticket.abandoned = True
            watcher.cancel()
