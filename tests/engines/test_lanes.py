import subprocess
import sys
import threading

import pytest
import torch

import pppl
from pppl.engines import neural
from pppl.engines.lanes import have_lanes, side_by_side
from tests.engines.test_kernels import needs_int8


@pytest.fixture(autouse=True)
def four_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(4)
    yield
    torch.set_num_threads(before)


def test_lanes_run_at_once_on_half_of_the_threads_each():
    both_started = threading.Barrier(2, timeout=10)
    assert sorted(side_by_side([both_started.wait] * 2)) == [0, 1]
    assert side_by_side([torch.get_num_threads] * 2) == [2, 2]


def test_the_program_keeps_its_threads():
    side_by_side([int, int])
    seen = [torch.get_num_threads()]
    later = threading.Thread(target=lambda: seen.append(torch.get_num_threads()))
    later.start()
    later.join()
    assert seen == [4, 4]


def test_an_odd_number_of_threads_is_not_split():
    torch.set_num_threads(3)
    assert not have_lanes()


def test_an_error_reaches_the_caller_and_the_lanes_go_on():
    with pytest.raises(ZeroDivisionError):
        side_by_side([int, lambda: 1 / 0])
    assert side_by_side([int, float]) == [0, 0.0]


def test_a_thread_that_outlives_the_main_one_can_use_them():
    code = (
        "import threading, torch; from pppl.engines.lanes import side_by_side; torch.set_num_threads(2)\n"
        "threading.Thread(target=lambda: (threading.main_thread().join(), print(side_by_side([int, str])))).start()"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True, timeout=100).strip() == "[0, '']"


@needs_int8
@pytest.mark.parametrize("kind", ["bert", "gpt2"])
def test_lanes_give_each_text_its_own_score(folder_of, kind, monkeypatch):
    scorer = pppl.load(folder_of(kind), check_head=False, precision="int8")
    texts = [" ".join(["the cat sat on the mat", *["the dog"] * (n % 9), *["sat"] * (n // 9)]) for n in range(60)]
    splits = []
    monkeypatch.setattr(neural, "side_by_side", lambda works: splits.append(len(works)) or side_by_side(works))
    in_lanes = [score.logprob for score in scorer.score_many(texts)]
    assert set(splits) == {2}
    assert in_lanes == pytest.approx([scorer.score(text).logprob for text in texts], rel=2e-3)


@needs_int8
def test_a_single_long_pass_keeps_all_the_threads(folder_of, monkeypatch):
    scorer = pppl.load(folder_of("gpt2"), check_head=False, precision="int8")
    monkeypatch.setattr(neural, "_FEWEST_ROWS_FOR_LANES", 1)
    monkeypatch.setattr(neural, "side_by_side", lambda works: pytest.fail("The pass was given to one lane."))
    assert scorer.score("the cat sat on the mat").error is None
