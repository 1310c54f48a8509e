import random
from contextlib import ExitStack, suppress

import pytest

from pppl_service.admission import Admission, Ticket, estimated_work
from pppl_service.errors import Refusal
from pppl_service.metrics import Metrics
from pppl_service.settings import Settings


def admitted(admission, works, kind=None):
    """Those of `works` that get in, if none finishes meanwhile."""
    taken = []
    with ExitStack() as stack:
        for work in works:
            with suppress(Refusal):
                stack.enter_context(admission.admitted(Ticket(work, kind)))
                taken.append(work)
    return taken


def queue(**settings):
    """Until it has measured, it assumes 1,000 rows a second."""
    return Admission(Settings(**settings), Metrics())


@pytest.mark.parametrize("seed", range(5))
def test_an_overload_leaves_no_more_than_the_queues_seconds(seed):
    rng = random.Random(seed)
    works = [rng.randint(3, 50) ** 2 for _ in range(2000)]
    assert 9000 < sum(admitted(queue(queue_seconds=10), works)) <= 10_000


def test_two_long_requests_get_in_and_leave_room_for_short_ones():
    assert admitted(queue(), [90_000, 90_000, 90_000, 120]) == [90_000, 90_000, 120]


def test_a_refusal_says_when_to_come_back_and_an_empty_queue_takes_anything():
    admission = queue(queue_seconds=0)
    with admission.admitted(Ticket(90_000)), pytest.raises(Refusal) as refused, admission.admitted(Ticket(1)):
        pass
    assert (refused.value.status, refused.value.headers) == (429, {"Retry-After": "90"})
    assert admitted(admission, [90_000]) == [90_000]


def test_a_model_that_was_measured_to_be_faster_gets_more_in():
    admission = queue()
    admission.measure([Ticket(0, "quick")], 10**9)
    assert [len(admitted(admission, [1100] * 100, kind)) for kind in ("quick", "other")] == [100, 17]


@pytest.mark.parametrize("seed", range(5))
def test_a_large_requests_work_is_estimated_from_a_few_items(seed):
    rng, counted = random.Random(seed), []
    texts = ["a" * int(rng.lognormvariate(4, 0.6)) for _ in range(1000)] + ["a" * 9000] * (seed % 2)

    def work(text):
        counted.append(text)
        return len(text) * min(len(text), 500)

    estimate = estimated_work(work, texts, 1e12)
    assert len(counted) <= 32
    assert estimate == pytest.approx(sum(map(work, texts)), rel=0.15)


def test_a_small_requests_work_is_counted_exactly():
    assert estimated_work(len, ["ab", "c"] * 100, 1000) == 300
