import random
import re

import pytest
import torch
import transformers

import pppl
from pppl.options import LoadOptions
from pppl.training import loop
from pppl.training.on_bert import StartingModel
from pppl.training.options import PolicyOptions, Schedule
from pppl.training.preferences.decoder import CausalAdaptation
from pppl.training.preferences.policy import PolicyTraining
from tests import tiny

PROMPTS = ["the", "on the mat", "playing on", "sat"]
QUICK = ["--max-tokens", 4, "--batch", 64, "--learning-rate", 0.003]


@pytest.fixture(scope="module")
def writer(folder_of, tmp_path_factory):
    """A model that writes the words that the reward model has seen, as step 1 makes one."""
    rng, folder = random.Random(0), tmp_path_factory.mktemp("writer")
    texts = [" ".join(rng.choices("the cat sat on mat playing".split(), k=12)) for _ in range(100)]
    task = CausalAdaptation(StartingModel(str(folder_of("gpt2")), LoadOptions()))
    loop.train(task, texts[5:], texts[:5], folder, Schedule(steps=40, batch=128, learning_rate=0.02))
    return folder


@pytest.fixture
def tune(command, writer, reward_of, tmp_path):
    """Runs the command, and gives its last figures."""
    (tmp_path / "prompts.txt").write_text("\n".join(PROMPTS))

    def run(*flags, reward=None):
        models = ["-m", writer, "--reward", reward or reward_of("gpt2"), "-o", tmp_path / "m", "--overwrite"]
        ran = command("train", "policy", tmp_path / "prompts.txt", *models, *QUICK, *flags)
        last = "".join(re.findall(r"step \d+ of \d+: (.*)", ran.err)[-1:])
        return ran, {name: float(value.replace(",", "")) for name, value in re.findall(r"(\w+) (-?[\d,]+\.\d+)", last)}

    return run


def cats(folder):
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    prompts = torch.tensor([[0, *tokenizer("the mat").input_ids]] * 200)
    drawn = model.generate(prompts, do_sample=True, top_k=0, max_new_tokens=4, pad_token_id=0)
    return "".join(tokenizer.batch_decode(drawn)).count("cat") / 200


def test_the_policy_learns_the_preference_and_the_penalty_holds_it_back(tune, writer, tmp_path):
    _, free = tune("--kl", 0, "--steps", 15)
    assert cats(tmp_path / "m") > cats(writer) + 0.5
    _, held = tune("--kl", 2, "--steps", 15)
    assert held["KL"] < free["KL"] / 3
    assert held["reward"] < free["reward"]


def test_the_corpus_term_keeps_plain_text_likely(tune, tmp_path):
    (corpus := tmp_path / "corpus.txt").write_text("".join(f"on the mat {number} sat\n" for number in range(20)))
    without, with_it = (tune("--steps", 6, "--corpus", corpus, "--corpus-weight", weight)[1] for weight in (0, 1))
    assert with_it["perplexity"] < without["perplexity"] * 0.8


def test_any_scorer_can_be_the_reward(tune, command, tmp_path):
    (corpus := tmp_path / "corpus.txt").write_text("".join(f"cat cat cat {word}\n" for word in PROMPTS * 3))
    command("train", "ngram", corpus, "-o", tmp_path / "ngram")
    ran, last = tune("--steps", 10, reward=tmp_path / "ngram")
    assert last["reward"] > float(re.search(r"before: (-\d+\.\d+)", ran.err)[1]) + 0.2


def test_interrupted_tuning_resumes_to_the_same_model(folder_of, reward_of, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_SAVE_SECONDS", 0)
    reward = pppl.load(reward_of("gpt2"))

    def train(name, stop_at=None, kl=0.2):
        def on_step(outcome):
            if outcome.step == stop_at:
                raise KeyboardInterrupt

        start = StartingModel(str(folder_of("gpt2")), LoadOptions())
        task = PolicyTraining(start, reward, PolicyOptions(kl=kl, max_tokens=4))
        outcome = loop.train(task, PROMPTS, PROMPTS, tmp_path / name, Schedule(steps=4, batch=8), on_step=on_step)
        return outcome.history, (tmp_path / name / "model.safetensors").read_bytes()

    with pytest.raises(KeyboardInterrupt):
        train("resumed", stop_at=2)
    with pytest.raises(pppl.PpplError, match="another kl"):
        train("resumed", kl=1)
    assert train("resumed") == train("unbroken")


def test_a_model_whose_sampling_disagrees_with_its_scoring_is_refused(tune, tmp_path):
    tokenizer = tiny.byte_level(transformers.GPT2Tokenizer, ["<|endoftext|>"])
    config = transformers.MambaConfig(vocab_size=len(tokenizer), hidden_size=32, num_hidden_layers=2)
    ran, _ = tune("-m", tiny.save(tmp_path / "mamba", transformers.MambaForCausalLM, config, tokenizer), "--steps", 1)
    assert (ran.status, "does not sample in batches as it scores" in ran.err) == (2, True)


def test_bad_requests_are_refused(tune, folder_of, reward_of):
    for flags, message in (
        (["-m", folder_of("bert")], "cannot write text"),
        (["-m", reward_of("gpt2")], "cannot write text"),
        (["--max-tokens", 48], "Lower --max-tokens"),
        (["--corpus-weight", 2], "needs --corpus"),
        (["--kl", "nan"], "at least 0"),
    ):
        ran, _ = tune(*flags)
        assert (ran.status, message in ran.err) == (2, True), ran.err
