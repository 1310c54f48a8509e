"""Runs a request's task on one of the listed models, off the event loop, with its passes going through the queue."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

from fastapi import Depends, Request, Response

from pppl.engines.base import Engine, EngineOutput, Pass
from pppl.errors import Option
from pppl.loading import by_language, open_model
from pppl.options import LoadOptions, Options
from pppl.scorer import Scorer
from pppl.tasks import Item, Result, Task
from pppl_service.abandoning import in_thread, stoppable
from pppl_service.admission import Admission, Ticket, estimated_work
from pppl_service.errors import Refusal, json_response
from pppl_service.metrics import Metrics
from pppl_service.scheduler import Scheduler
from pppl_service.schemas import ModelRequest
from pppl_service.settings import Settings


class Models:
    def __init__(self, names: list[str], options: LoadOptions) -> None:
        self._names = names
        self._options = options
        self._loaded: dict[str, Scorer] = {}

    def load(self) -> None:
        models = {name: open_model(name, self._options) for name in self._names}
        for model in models.values():
            model.engines["fp32"]
            # Estimating and planning tokenize each text and sentence, so an abandoned request can stop there.
            model.tokenizer.encode = stoppable(model.tokenizer.encode)  # type: ignore[method-assign]
        auto = {"auto": Scorer(by_language(models.__getitem__, self._options))} if {"zh", "en"} <= models.keys() else {}
        self._loaded = auto | {name: Scorer(model) for name, model in models.items()}

    @property
    def all(self) -> dict[str, Scorer]:
        """The first is the default."""
        if not self._loaded:
            raise Refusal(503, "loading", "The models are loading. Try again shortly.", headers={"Retry-After": "2"})
        return self._loaded

    def get(self, name: str | None) -> Scorer:
        for listed, scorer in self.all.items():
            if name in (None, listed, scorer.name):
                return scorer
        raise Refusal(422, "unknown_model", f"This service has no such model. Use one of: {', '.join(self.all)}.")


_MOST_WAITING_FILES = 16
_SMALL_BODY_BYTES = 4000  # A request this small does not wait behind the estimates of large ones.
_MOST_OVERRUN = 2  # A request's work is an estimate. It is stopped if it comes to this many times the limit.


class Service:
    def __init__(self, settings: Settings, load: LoadOptions) -> None:
        self.settings = settings
        self.metrics = Metrics()
        self.models = Models(settings.models, load)
        self.admission = Admission(settings, self.metrics)
        self.scheduler = Scheduler(self.metrics, self.admission.measure)
        # One thread each, so that however many large requests come at once, inference keeps its share of Python.
        self._estimating, self._files = ThreadPoolExecutor(1, "estimating"), ThreadPoolExecutor(1, "files")
        self._waiting_files = 0

    def scorer_for(self, body: ModelRequest) -> Scorer:
        scorer = self.models.get(body.model)
        return scorer.using(self.options_for(body, [scorer]))

    def options_for(self, body: ModelRequest, scorers: Sequence[Scorer]) -> Options:
        fast = body.fast
        if fast is None:
            fast = self.settings.fast and not any("fast" in scorer.family.refused_options for scorer in scorers)
        return Options.of(Options.within(body) | {"fast": fast})

    def check_count(self, texts: int) -> None:
        if texts > (most := self.settings.max_texts):
            raise Refusal(413, "too_many_texts", f"A request may hold {most:,} texts. Send them in parts.")

    async def answer(
        self,
        request: Request,
        task: Task[Item, Result],
        items: Sequence[Item],
        body: Callable[[list[Result]], Any],
    ) -> Response:
        """Admits the request by the task's work, runs it, and answers with what `body` makes of the results."""
        self.check_count(len(items))
        threads = self._estimating if len(await request.body()) > _SMALL_BODY_BYTES else None
        work = await in_thread(threads, lambda: estimated_work(task.work, items, self.settings.max_work))
        if work > self.settings.max_work:
            raise self._too_much_work()
        ticket = Ticket(work, frozenset((scorer.name, scorer.options.precision) for scorer in task.scorers))
        queued = task.with_scorers(self._queueing(ticket))
        with self.admission.admitted(ticket):
            # Planning may build an engine. A lasting thread would keep its OpenMP team, and with more of those
            # than cores, all stop spinning between multiplies: inference would stay a sixth slower.
            own_thread = ThreadPoolExecutor(1, "request")
            try:
                return await in_thread(own_thread, lambda: json_response(body(list(queued.run(items)))))
            finally:
                ticket.abandoned = True
                own_thread.shutdown(wait=False)

    def _queueing(self, ticket: Ticket) -> Callable[[Scorer], Scorer]:
        rows = 0

        def run(engine: Engine, passes: Sequence[Pass]) -> list[EngineOutput]:
            nonlocal rows
            if (rows := rows + sum(one.rows for one in passes)) > _MOST_OVERRUN * self.settings.max_work:
                raise self._too_much_work()
            return self.scheduler.run(ticket, engine, passes)

        return lambda scorer: scorer.through(run)

    def _too_much_work(self) -> Refusal:
        return Refusal(
            413,
            "too_much_work",
            f"The request needs more than {self.settings.max_work:,} rows of work, and n tokens take about n² rows. ",
            *("Send less, or set ", Option("fast"), ", ", Option("sentences"), " or a smaller ", Option("window"), "."),
        )

    async def in_file_turn(self, respond: Callable[[], Response]) -> Response:
        """Files are read, and reports written, one at a time."""
        if self._waiting_files >= _MOST_WAITING_FILES:
            raise Refusal(429, "overloaded", "Too many files are waiting. Try again.", headers={"Retry-After": "2"})
        self._waiting_files += 1
        try:
            return await in_thread(self._files, respond)
        finally:
            self._waiting_files -= 1


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Serving = Annotated[Service, Depends(_service)]
