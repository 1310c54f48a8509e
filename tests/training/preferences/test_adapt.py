import math
import re
import shutil

import pytest
import torch
import transformers

import pppl
from pppl.options import LoadOptions
from pppl.training.corpus import hold_out
from pppl.training.on_bert import StartingModel
from pppl.training.preferences.decoder import windows

QUICK = ["--steps", 30, "--batch", 64, "--learning-rate", 0.005]


def test_the_loss_is_on_the_response_and_its_end_alone(command, folder_of, tmp_path, exact):
    (path := tmp_path / "pairs.tsv").write_text("prompt\tresponse\nthe cat\tsat on the mat\n")
    columns = ["--context-column", "prompt", "--column", "response"]
    ran = command("train", "adapt", path, "-m", folder_of("gpt2"), "-o", tmp_path / "m", *columns, *QUICK)

    def stock_perplexity(folder):
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        ids = torch.tensor([[0, *tokenizer("the cat sat on the mat").input_ids, 0]])
        labels = ids.masked_fill(torch.arange(ids.shape[1]) <= len(tokenizer("the cat").input_ids), -100)
        return math.exp(transformers.AutoModelForCausalLM.from_pretrained(folder)(ids, labels=labels).loss.item())

    before, after = (float(each.replace(",", "")) for each in re.findall(r"(?:before|after): ([\d,]+\.\d+)", ran.err))
    assert (before, after) == pytest.approx([*map(stock_perplexity, (folder_of("gpt2"), tmp_path / "m"))], rel=1e-3)
    assert after < before / 10


def test_plain_text_gives_a_scorer_for_its_field(command, folder_of, tiny_model, tmp_path):
    (path := tmp_path / "corpus.txt").write_text("".join(f"{number} cats sat on the mat\n" for number in range(30)))
    assert command("train", "adapt", path, "-m", folder_of("gpt2"), "-o", tmp_path / "m", "--layers", 1, *QUICK)[0] == 0
    text = "a cat sat on the mat"
    assert pppl.load(tmp_path / "m").score(text).ppl < tiny_model("gpt2").score(text).ppl / 2
    old, new = (
        transformers.AutoModel.from_pretrained(each).state_dict() for each in (folder_of("gpt2"), tmp_path / "m")
    )
    assert {name[:4] for name in old if not old[name].equal(new[name])} == {"h.1.", "ln_f"}


def test_a_text_longer_than_the_window_has_each_token_read_once(folder_of):
    start, text = StartingModel(str(folder_of("gpt2")), LoadOptions()), "the cat sat on the mat, " * 40 + "playing"
    read = [token for one in windows(start, [text]) for token in one.ids[list(one.read)]]
    assert read == start.tokenizer.encode(text).ids


@pytest.mark.parametrize(("prompts", "held"), [(50, 10), (1, 10)])
def test_held_out_examples_are_not_trained_on(prompts, held):
    examples = [(f"prompt {number % prompts}", f"response {number}") for number in range(100)]
    training, validation = hold_out(examples, 0.1, 100, 0)
    assert (len(validation), sorted(training + validation)) == (held, sorted(examples))
    assert prompts == 1 or not dict(training).keys() & dict(validation).keys()


@pytest.mark.parametrize(
    ("kind", "flags", "message"),
    [
        ("bert", ["--context-column", "prompt"], "needs a GPT-style model"),
        ("gpt2", ["--layers", 3], "has only 2 layers"),
        ("gemma2", [], "caps"),
    ],
)
def test_what_cannot_be_trained_is_refused(command, folder_of, tmp_path, kind, flags, message):
    (path := tmp_path / "pairs.tsv").write_text("prompt\ttext\nthe cat\tsat on the mat\n")
    ran = command("train", "adapt", path, "-m", folder_of(kind), "-o", tmp_path / "m", *flags)
    assert (ran.status, message in ran.err, (tmp_path / "m").exists()) == (2, True, False)


def test_the_bases_settings_for_generating_and_its_chat_template_are_kept(command, folder_of, tmp_path):
    base = shutil.copytree(folder_of("gpt2"), tmp_path / "base")
    (base / "generation_config.json").write_text('{"do_sample": true, "temperature": 0.6, "eos_token_id": [0, 5]}')
    (base / "chat_template.jinja").write_text("{{ messages[0].content }}!")
    (path := tmp_path / "corpus.txt").write_text("the cat sat on the mat\n" * 9)
    assert command("train", "adapt", path, "-m", base, "-o", tmp_path / "m", *QUICK).status == 0
    assert transformers.GenerationConfig.from_pretrained(tmp_path / "m").temperature == 0.6
    assert transformers.AutoTokenizer.from_pretrained(tmp_path / "m").chat_template == "{{ messages[0].content }}!"
