import json
import random

import pytest

from pppl.cli.main import main
from pppl.engines import hardware

WORDS = "the cat sat on mat playing".split()


def rated_groups(count, seed):
    """A candidate is rated by its cats."""
    rng = random.Random(seed)
    for number in range(count):
        texts = [" ".join(rng.choices(WORDS, k=rng.randint(1, 5))) for _ in range(4)]
        candidates = [{"text": text, "rating": text.count("cat")} for text in texts]
        yield {"id": number, "context": " ".join(rng.choices(WORDS, k=2)), "candidates": candidates}


@pytest.fixture(scope="session")
def groups_file(tmp_path_factory):
    def write(groups=None, count=150, seed=0):
        path = tmp_path_factory.mktemp("groups") / "groups.jsonl"
        path.write_text("".join(json.dumps(group) + "\n" for group in groups or rated_groups(count, seed)))
        return path

    return write


@pytest.fixture(scope="session")
def reward_of(folder_of, groups_file, tmp_path_factory):
    """The folder of a reward model that likes cats, by the kind of its base."""

    def train(kind):
        if not (folder := tmp_path_factory.getbasetemp() / f"reward-{kind}").exists():
            flags = ["--steps", "60", "--batch", "128", "--learning-rate", "0.005"]
            with pytest.raises(SystemExit, match="0"):
                main(["train", "reward", str(groups_file()), "-m", str(folder_of(kind)), "-o", str(folder), *flags])
        return folder

    return train


@pytest.fixture
def exact(monkeypatch):
    """Training multiplies in fp32, as it does on a CPU without bf16."""
    monkeypatch.setattr(hardware, "has_bf16", lambda *_: False)
