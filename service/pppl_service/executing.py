"""Runs a request's library call off the event loop, with its passes going through the scheduler."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from fastapi import Request, Response

from pppl.options import LoadOptions
from pppl.tasks.base import Item, Result, Task
from pppl_service.errors import Refusal, json_response
from pppl_service.metrics import Metrics
from pppl_service.models import Models
from pppl_service.scheduler import MAX_REQUESTS, Abandoned, Scheduler, Ticket
from pppl_service.settings import Settings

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

    def _work(self, task: Task[Item, Result], items: Sequence[Item]) -> float:
        total, most = 0.0, self.settings.max_work
        for item in items:
            if (total := total + task.work(item)) > most:
                raise Refusal(
                    413,
                    "too_much_work",
                    f"The request needs more than {most:,} rows of work, and n tokens take about n² rows. "
                    'Send less, or set "fast", "sentences" or a smaller "window".',
                )
        return total

    async def answer(
        self, request: Request, task: Task[Item, Result], items: Sequence[Item], body: Callable[[list[Result]], Any]
    ) -> Response:
        ticket = Ticket()
        queued = task.with_scorers(lambda scorer: scorer.through(partial(self.scheduler.run, ticket)))

        def work() -> Response:
            # Planning may build an engine. A lasting thread would keep its OpenMP team, and with more of those
            # than cores, all stop spinning between multiplies: inference would stay a sixth slower.
            with self.scheduler.admitted(ticket, self._work(task, items)), ThreadPoolExecutor(1) as passing:
                try:
                    return json_response(body(passing.submit(lambda: list(queued.run(items))).result()))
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
