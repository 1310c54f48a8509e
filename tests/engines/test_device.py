"""What an engine asks of a GPU, counted on a simulated one. Nothing here says how fast a real one is."""

import random
import threading
from collections import Counter

import pytest
import torch
import transformers
from torch.overrides import TorchFunctionMode

import pppl
from pppl.engines import hardware
from scripts.benchmarks import device
from tests import tiny
from tests.engines.test_architectures import CAUSAL, save

CUDA = torch.device("cuda", 0)
WAITING = {"cpu", "item", "tolist", "__bool__", "nonzero", "new_tensor"}


class SimulatedGpu(TorchFunctionMode):
    """Computes on the CPU what is sent to `CUDA`, and counts the calls at which the host would wait for a GPU."""

    def __init__(self):
        super().__init__()
        self.waits, self.numbers_fetched, self.batches = Counter(), 0, []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        is_sent = any(isinstance(each, torch.device) and each == CUDA for each in (*args, *kwargs.values()))
        if name in WAITING or (is_sent and name in ("to", "tensor") and not kwargs.get("non_blocking")):
            self.waits[name] += 1
        if name == "cpu":
            self.numbers_fetched += args[0].numel()
        return function(*map(on_cpu, args), **{key: on_cpu(value) for key, value in kwargs.items()})

    def load(self, folder):
        with self:
            scorer = pppl.load(folder, device="cuda", check_head=False)
        self.engine = scorer.model.engines["fp32"]
        if model := getattr(self.engine, "_model", None):
            embeddings = model.get_input_embeddings()
            embeddings.register_forward_pre_hook(lambda _, inputs: self.batches.append(inputs[0].shape))
        self.waits, self.numbers_fetched = Counter(), 0
        return scorer.through(self.run)

    def run(self, engine, passes):
        with self:  # A mode holds for one thread, and a GPU's passes run in the background.
            return engine.run(passes)


def on_cpu(value):
    return hardware.CPU if isinstance(value, torch.device) else value


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr(hardware, "open_device", lambda options: CUDA if options.device == "cuda" else hardware.CPU)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (8, 0))
    return SimulatedGpu()


def sentences(count, shortest=5, longest=30):
    choice = random.Random(0)
    words = [word for word in tiny.WORDS if word.isalpha()]
    return [" ".join(choice.choices(words, k=choice.randint(shortest, longest))) for _ in range(count)]


def decoder(folder, kind="gpt2"):
    settings = {"max_position_embeddings": 1024} if kind == "gpt2" else CAUSAL[kind]
    save(folder, transformers.AutoModelForCausalLM, kind, settings)
    return folder


def assert_as_on_the_cpu(folder, scores):
    expected = pppl.load(folder, device="cpu", check_head=False).score_many([score.text for score in scores])
    for score, plain in zip(scores, expected, strict=True):
        assert tiny.logprobs(score) == pytest.approx(tiny.logprobs(plain), abs=1e-4)


def test_unrelated_texts_fill_whole_batches_with_few_waits(gpu, tmp_path):
    scores = list(gpu.load(decoder(tmp_path)).score_many([*sentences(4000), *sentences(1, 900, 900)]))
    tokens, rows = sum(score.length for score in scores), [shape.numel() for shape in gpu.batches]
    assert len(rows) <= 6 and max(rows) <= 32_768 and sum(rows) < 1.25 * tokens
    assert gpu.waits.total() <= 3 * len(rows)
    assert_as_on_the_cpu(tmp_path, scores[::200])


def test_shared_beginnings_still_make_a_tree(gpu, tmp_path):
    texts = [f"{beginning} {ending}" for beginning in sentences(20, 20, 30) for ending in sentences(10, 3, 3)]
    scores = list(gpu.load(decoder(tmp_path)).score_many(texts))
    assert sum(shape.numel() for shape in gpu.batches) < 0.3 * sum(score.length for score in scores)
    assert gpu.waits.total() <= 2 * len(gpu.batches)
    assert_as_on_the_cpu(tmp_path, scores[::20])


def test_a_model_that_cannot_take_a_tree_is_found_out_on_a_gpu_too(gpu, tmp_path):
    texts = [f"{sentences(1, 20, 20)[0]} {ending}" for ending in sentences(5, 2, 2)]
    assert_as_on_the_cpu(tmp_path, list(gpu.load(decoder(tmp_path, "bloom")).score_many(texts)))


@pytest.mark.parametrize("kind", ["bert", "gpt2"])
def test_words_fetches_a_few_numbers_for_a_token_and_no_distribution(gpu, folder_of, kind):
    queries = [pppl.Query(text, word_ends=(len(text),)) for text in sentences(50, 3, 6)]
    scores = list(gpu.load(folder_of(kind)).score_many(queries))
    assert gpu.numbers_fetched <= 6 * sum(score.length for score in scores)
    assert gpu.waits["cpu"] <= 4
    plain = pppl.load(folder_of(kind), device="cpu", check_head=False)
    expected = plain.score(pppl.Query(queries[0].text, distributions=True, word_ends=queries[0].word_ends))
    for token, whole in zip(scores[0].tokens, expected.tokens, strict=True):
        logprobs = torch.from_numpy(whole.distribution.logprobs)
        assert token.entropy == pytest.approx(-(logprobs.exp() @ logprobs).item(), abs=1e-4)


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB"),
        RuntimeError("MPS backend out of memory (MPS allocated: 5.56 GB, other allocations: 1.10 GB)"),
        torch.AcceleratorError("CUDA error: out of memory"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    ],
)
def test_the_batch_is_halved_until_it_fits(gpu, folder_of, monkeypatch, error):
    scorer = gpu.load(folder_of("bert"))
    states, room = gpu.engine.states, 5000

    def cramped(passes):
        if sum(one.rows for one in passes) > room:
            raise error
        return states(passes)

    monkeypatch.setattr(gpu.engine, "states", cramped)
    assert_as_on_the_cpu(folder_of("bert"), list(scorer.score_many(sentences(40)))[::10])
    assert gpu.engine.batch_rows in (4096, 8192)
    room = 0
    with pytest.raises(pppl.PpplError, match="out of memory"):
        scorer.score("the cat")


def test_another_error_leaves_the_batch_as_it_is(gpu, folder_of, monkeypatch):
    scorer = gpu.load(folder_of("bert"))
    monkeypatch.setattr(gpu.engine, "states", lambda passes: torch.ones(2) @ torch.ones(3))
    with pytest.raises(RuntimeError):
        scorer.score("the cat")
    assert gpu.engine.batch_rows == 32_768


def test_two_gpus_run_at_once_and_the_last_to_end_restores_tf32():
    cudnn, has_begun, may_end = torch.backends.cudnn, threading.Event(), threading.Event()

    def on_second_gpu():
        with hardware.exact_arithmetic(torch.device("cuda", 1)):
            has_begun.set()
            may_end.wait(10)

    assert cudnn.conv.fp32_precision == "tf32"
    other = threading.Thread(target=on_second_gpu)
    with hardware.exact_arithmetic(CUDA):
        other.start()
        ran_together = has_begun.wait(5)
    meanwhile = cudnn.conv.fp32_precision
    may_end.set()
    other.join()
    assert (ran_together, meanwhile, cudnn.conv.fp32_precision) == (True, "ieee", "tf32")


def test_the_check_for_users_notices_a_device_that_scores_wrongly(tiny_model, capsys):
    def slightly_off(engine, passes):
        return [output._replace(logprobs=output.logprobs + 1e-3) for output in engine.run(passes)]

    scorer, case = tiny_model("gpt2"), device.Case("exact", [pppl.Query(text) for text in sentences(9, 3, 6)])
    assert device.agrees("GPT-2", case, scorer, scorer)
    assert not device.agrees("GPT-2", case, scorer.through(slightly_off), scorer)
    assert "DIFFERS" in capsys.readouterr().out
