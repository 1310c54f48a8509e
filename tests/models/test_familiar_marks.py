from dataclasses import replace

import pytest
from huggingface_hub import constants

import pppl
from pppl.models import familiar_marks
from tests import tiny

TEXT = "the cat’s mat"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    return tmp_path / "assets"


def runs_for(model, text=TEXT, **options):
    """How often a newly loaded model calls its runner, which in the service is the queue."""
    runs = []
    scorer = pppl.load(model, check_head=False, **options)
    assert not scorer.through(lambda engine, passes: runs.append(1) or engine.run(passes)).score(text).error
    return len(runs)


def test_probes_go_through_the_runner_once_for_the_same_weights(cache, tmp_path):
    folder = tiny.bert(tmp_path / "model")
    assert (runs_for(folder), runs_for(folder)) == (3, 1)
    assert runs_for(folder.rename(tmp_path / "moved")) == 1
    assert runs_for(tmp_path / "moved", precision="half") == 3
    assert runs_for(tiny.bert(tmp_path / "moved", num_hidden_layers=2)) == 3


def test_a_damaged_cache_is_mended_and_an_unwritable_one_stops_nothing(cache, folder_of, monkeypatch):
    runs_for(folder_of("bert"))
    (kept,) = cache.glob("pppl/marks-1/*")
    kept.write_bytes(b"tr")
    assert (runs_for(folder_of("bert")), runs_for(folder_of("bert"))) == (3, 1)
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(kept))
    assert runs_for(folder_of("bert")) == 3


def test_what_was_found_is_read_back(cache):
    one, other = familiar_marks.Variant("one", None, "", "", ()), familiar_marks.Variant("other", None, "", "", ())
    for measured in True, False:
        assert familiar_marks.remembered("model", one, lambda measured=measured: measured)
        assert not familiar_marks.remembered("model", other, lambda measured=measured: not measured)


def test_a_default_model_runs_no_probe(cache):
    assert runs_for("en", "It’s fine…") == 1


@pytest.mark.extra
@pytest.mark.parametrize("name", ["en", "zh"])
def test_the_shipped_marks_are_what_the_probes_find(cache, real, name):
    model, options = real(name).model, real(name).options
    assert replace(model, rewritten_marks=None).marks_to_rewrite(options) == model.rewritten_marks
