import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from pppl.engines.base import EngineOutput, Pass
from pppl_service.abandoning import Abandoned
from pppl_service.admission import Ticket
from pppl_service.metrics import Metrics
from pppl_service.scheduler import Scheduler
from tests.service.clients import until


class Recording:
    """An engine that notes whose passes each batch holds, and waits to be let go."""

    token_budget = 4096

    def __init__(self):
        self.batches, self.go = [], threading.Event()

    def run(self, passes):
        self.batches.append([int(one.ids[0]) for one in passes])
        assert self.go.wait(30)
        return [EngineOutput(one.ids[:1]) for one in passes]


@pytest.fixture
def queue():
    scheduler, engine = Scheduler(Metrics(), lambda tickets, rows: None), Recording()
    scheduler.start()
    with ThreadPoolExecutor(64) as pool:

        def submit(name, copies, length):
            ticket, waiting = Ticket(copies * length), len(scheduler._orders)
            future = pool.submit(scheduler.run, ticket, engine, [Pass(np.full(length, name), [0])] * copies)
            until(lambda: len(scheduler._orders) > waiting and engine.batches)
            return ticket, future

        yield engine, submit
        engine.go.set()
    scheduler.stop()


def test_short_requests_overtake_a_long_one_and_share_a_batch(queue):
    engine, submit = queue
    futures = [submit(*request)[1] for request in [(1, 300, 302), (2, 4, 12), (3, 2, 12)]]
    engine.go.set()
    assert [{reading.logprobs[0] for reading in future.result()} for future in futures] == [{1}, {2}, {3}]
    assert engine.batches[:3] == [[1], [3, 3, 2, 2, 2, 2], [1]]


def test_a_long_request_is_not_starved(queue):
    engine, submit = queue
    futures = [submit(2, 1, 10)[1], submit(1, 300, 400)[1], *(submit(2, 10, 100)[1] for _ in range(40))]
    engine.go.set()
    [future.result() for future in futures]
    assert any(1 in batch for batch in engine.batches[1:20])
    assert any(2 in batch for batch in engine.batches[20:])


def test_abandoned_work_is_dropped(queue):
    engine, submit = queue
    ticket, future = submit(1, 300, 302)
    ticket.abandoned = True
    engine.go.set()
    with pytest.raises(Abandoned):
        future.result()
    assert len(engine.batches) == 1
