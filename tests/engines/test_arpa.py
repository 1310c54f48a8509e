import gzip
import math
import random
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pppl
from pppl.engines import arpa as arpa_reading
from pppl.training.ngram import train_ngram
from pppl.training.options import NgramOptions

DATA = Path(__file__).parents[1] / "data" / "arpa"
SMALL = (DATA / "small.arpa").read_text("utf-8")
WORDS = ["a", "B", "c.", "猫", "d\u00a0e"]
SENTENCES = st.lists(st.sampled_from("abcd"), min_size=1, max_size=6).map(" ".join)


def by_kenlm(path, texts):
    import kenlm

    config = kenlm.Config()
    config.show_progress, config.arpa_complain = False, kenlm.ARPALoadComplain.NONE
    model = kenlm.Model(str(path), config)
    return [[(logprob * math.log(10), unknown) for logprob, _, unknown in model.full_scores(text)] for text in texts]


def assert_scored_as_by_kenlm(path, texts):
    for score, expected in zip(pppl.load(path).score_many(texts), by_kenlm(path, texts), strict=True):
        assert [token.logprob for token in score.tokens] == pytest.approx([each for each, _ in expected], abs=1e-4)
        assert [token.unknown for token in score.tokens] == [unknown for _, unknown in expected]


def random_model(chance, order, unknown):
    """Pruned, so that some n-grams are there without their shorter endings."""
    words = [*WORDS, "<s>", "</s>", *filter(None, [unknown])]
    sections = [[(word,) for word in words]]
    for _ in range(order - 1):
        shorter, longer = set(sections[-1]), [(*start, word) for start, word in product(sections[-1], words)]
        sections.append(
            [ngram for ngram in longer if chance.random() < (0.7 if ngram[1:] in shorter else 0.2 / order**2)]
        )
    lines = ["\\data\\", *(f"ngram {size}={len(section)}" for size, section in enumerate(sections, 1))]
    for size, section in enumerate(sections, 1):
        lines += ["", f"\\{size}-grams:"]
        for ngram in chance.sample(section, len(section)):
            backoff = f"\t{chance.uniform(-2, 0.3):.5f}" * (size < order and chance.random() < 0.7)
            lines.append(f"{chance.uniform(-5, -1):.5f}\t{' '.join(ngram)}{backoff}")
    return "\n".join([*lines, "", "\\end\\", ""])


@pytest.mark.parametrize("unknown", ["<unk>", "<UNK>", None])
@pytest.mark.parametrize("order", [2, 3, 5])
@pytest.mark.extra
def test_random_models_score_as_kenlm_does(tmp_path, order, unknown):
    chance = random.Random(order)
    (path := tmp_path / "m.arpa").write_text(random_model(chance, order, unknown), "utf-8")
    words = [*WORDS * 3, "A", "zebra", "<s>", "</s>", "<unk>", "<UNK>"]
    texts = [chance.choice([" ", "  ", "\t"]).join(chance.choices(words, k=size)) for size in [*range(1, 40), 3000]]
    assert_scored_as_by_kenlm(path, texts)


@pytest.mark.extra
def test_a_context_is_the_start_of_the_sentence():
    (whole,) = by_kenlm(DATA / "small.arpa", ["the cat sat"])
    score = pppl.load(DATA / "small.arpa").score("cat sat", context="the")
    assert score.logprob == pytest.approx(sum(logprob for logprob, _ in whole[1:]), abs=1e-4)


def test_a_distribution_holds_what_each_word_would_score():
    scorer = pppl.load(DATA / "small.arpa")
    expected = scorer.score(pppl.Query("the cat", distributions=True)).tokens[1].distribution
    for word in "the", "cat", "sat":
        assert expected.logprob(word) == pytest.approx(scorer.score(f"the {word}").tokens[1].logprob, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("m.arpa.gz", gzip.compress(SMALL.encode())),
        ("lm.gz", gzip.compress(SMALL.encode())),
        ("m.lm", f"Made by hand.\n\n{SMALL}".encode()),
        ("m.ARPA", SMALL.replace("\n", "\r\n").encode("utf-8-sig")),
        ("m.arpa", SMALL.replace("\t", "  ").replace("=", "= ").rstrip().encode()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_as_other_tools_write_them_score_alike(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    first, second = (pppl.load(path).score("the cat sat on") for path in (DATA / "small.arpa", tmp_path / name))
    assert first.tokens == second.tokens


@pytest.mark.parametrize("block", [2, 100])
@pytest.mark.parametrize(
    ("sound", "damaged", "line", "cause"),
    [
        ("-0.4\tcat sat", "-0,4\tcat sat", 17, "where a number belongs"),
        ("-0.4\tcat sat", "0.4\tcat sat", 17, "not zero or below"),
        ("-0.4\tcat sat", "nan\tcat sat", 17, "not zero or below"),
        ("cat sat\t-0.2", "cat sat\tinf", 17, "not finite"),
        ("-0.4\tcat sat\t-0.2", "-0.4\tcat", 17, "not a 2-gram"),
        ("-0.4\tcat sat", "-0.4\tcat s\x1bt", 17, "`s\ufffdt`, which is not among the 1-grams"),
        ("ngram 2=4", "ngram 2=5", 20, "before all the 2-grams"),
        ("ngram 2=4", "ngram 2=3", 18, "after the 3 2-grams"),
        ("ngram 2=4", "ngram 2=many", 3, "after the header's counts"),
        ("ngram 3=2", "ngram 3=999999999999", 24, "before all the 3-grams"),
        ("-0.1\tthe cat sat\n\n\\end\\\n", "", 21, "ends 1 short"),
        ("\\end\\\n", "", 23, "but the file ends"),
        ("\\end\\\n", "\\end\\\n\\data\\\n", 25, "more after"),
        ("-0.9\t</s>", "-0.9\tdog", 6, "lack </s>"),
        ("-1.1\tsat", "-1.1\ts\udce4t", 12, "not UTF-8"),
        ("\\data\\", "data", 1, "not an ARPA file"),
    ],
)
def test_a_damaged_file_names_its_line(tmp_path, monkeypatch, block, sound, damaged, line, cause):
    monkeypatch.setattr(arpa_reading, "_BLOCK_LINES", block)
    (tmp_path / "m.arpa").write_bytes(SMALL.replace(sound, damaged).encode(errors="surrogateescape"))
    with pytest.raises(pppl.PpplError) as caught:
        pppl.load(tmp_path / "m.arpa")
    assert f"Line {line}: " in str(caught.value)
    assert cause in str(caught.value)


def test_a_missing_or_cut_file_is_named(command, tmp_path):
    assert "no such file" in command("score", "-t", "a", "-m", tmp_path / "m.arpa").err
    (tmp_path / "m.arpa.gz").write_bytes(gzip.compress(SMALL.encode())[:-30])
    status, _, err = command("score", "-t", "a", "-m", tmp_path / "m.arpa.gz")
    assert (status, "not a whole gzip file" in " ".join(err.split())) == (2, True)


@pytest.mark.skipif(sys.byteorder != "little", reason="KenLM's binary files are tied to the byte order")
@pytest.mark.extra
def test_a_binary_model_scores_as_its_arpa_file():
    texts = ["the cat sat", "sat the dog <unk> cat\0s <s> cat", "the cat sat " * 700]
    binary, arpa = (pppl.load(DATA / name).score_many(texts) for name in ("small.klm", "small.arpa"))
    for first, second in zip(binary, arpa, strict=True):
        assert [token.logprob for token in first.tokens] == pytest.approx([each.logprob for each in second.tokens])
        assert first.unknown == second.unknown


@pytest.mark.parametrize("name", ["check", "suggest", "generate"])
@pytest.mark.extra
def test_what_needs_the_list_of_words_refuses_a_binary_model(command, name):
    status, _, err = command(name, "-t", "the cat", "-m", DATA / "small.klm")
    assert (status, "does not list its words" in " ".join(err.split())) == (2, True)


def test_a_binary_model_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "kenlm", None)
    with pytest.raises(pppl.PpplError, match=r"pppl\[kenlm\]"):
        pppl.load(DATA / "small.klm")


@pytest.mark.extra
@pytest.mark.parametrize("smoothing", ["kneser-ney", "add-k", "uniform", "none"])
@settings(max_examples=20)
@given(st.lists(SENTENCES, max_size=6), st.lists(SENTENCES, min_size=1, max_size=4), st.integers(1, 5))
def test_a_written_file_scores_in_kenlm_as_the_folder_does(tmp_path_factory, smoothing, corpus, texts, order):
    folder, corpus = tmp_path_factory.mktemp("written"), [*corpus, "a b c d"]
    for name in "m", "m.arpa":
        train_ngram(corpus, folder / name, NgramOptions(order=order, smoothing=smoothing, k=0.3))
    for score, expected in zip(
        pppl.load(folder / "m").score_many(texts), by_kenlm(folder / "m.arpa", texts), strict=True
    ):
        floor = -200  # The file has -99 for the logarithm of zero.
        ours = np.clip([token.logprob for token in score.tokens], floor, 0)
        assert ours == pytest.approx(np.clip([logprob for logprob, _ in expected], floor, 0), abs=1e-4)


def test_the_command_writes_a_file_and_replaces_none_unasked(command, tmp_path):
    (corpus := tmp_path / "corpus.txt").write_text("ab a\n我 b\n", "utf-8")
    words = "train", "ngram", corpus, "-o", (model := tmp_path / "m.arpa.gz"), "--unit", "char"
    assert command(*words).status == 0
    assert pppl.load(model).score("a b <space> 我").unknown == 0
    assert [command(*words, *more).status for more in ([], ["--overwrite"], ["--overwrite", "--no-boundaries"])] == [
        2,
        0,
        2,
    ]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["corpus.txt", "m.arpa.gz"]


@pytest.mark.parametrize("kind", ["iARPA", "qARPA 2 256 256"])
def test_irstlms_own_formats_are_refused(tmp_path, kind):
    (tmp_path / "model.lm").write_text(f"{kind}\n\n" + (Path(__file__).parents[1] / "data/arpa/small.arpa").read_text())
    with pytest.raises(pppl.PpplError, match=f"IRSTLM's {kind[:5]} file"):
        pppl.load(tmp_path / "model.lm")
