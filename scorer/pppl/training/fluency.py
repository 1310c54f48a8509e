"""Fitting a fluency head to sound sentences and damaged copies. The encoder is frozen, so it reads each only once."""

import hashlib
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from pppl.engines.base import Pass
from pppl.engines.small import FluencyNetwork
from pppl.errors import PpplError, TextError
from pppl.io.options import InputOptions
from pppl.io.source import Source
from pppl.models.folder import write_trained
from pppl.options import LoadOptions, Options
from pppl.scorer import Scorer
from pppl.tasks.pairs import PairOptions, read_pairs
from pppl.tasks.statistics import fit_logistic
from pppl.text.language import language_of
from pppl.training.corpus import Corpus
from pppl.training.folder import TrainingError
from pppl.training.labels import GrammarCorrupter
from pppl.training.loop import weights_as_arrays
from pppl.training.on_bert import BertTask, fill_batch
from pppl.training.options import FluencyOptions

_HIDDEN = 64
_EPOCHS = 4
_COPIES = 2
_GIVEN_WEIGHT = 4.0  # A given label is surer than one from damage, which sometimes leaves a sentence sound.
_NOT_PROSE_WEIGHT = 2.5  # With more, short replies are taken for the items of a menu.
_WITHOUT_STOP = 0.25  # So many texts lose their final stop, which people often leave out.
_SENTENCES_PER_LIST = 10
_DROPOUT = 0.3
_TOKEN_LOSS_WEIGHT = 4.0


class _Lesson(NamedTuple):
    text: str
    original: str | None
    """The sound sentence of which the text is a copy, faulty or not. None if it is no prose."""
    weight: float


class _Example(NamedTuple):
    states: Tensor
    sound_tokens: Tensor
    is_prose: bool
    is_sound: bool
    weight: float

    @property
    def rows(self) -> int:
        return len(self.states)


@dataclass
class _States:
    """A `Readout` that keeps all that it reads."""

    layer: int

    def __call__(self, states: Tensor, lengths: Sequence[int]) -> Sequence[Tensor]:
        return torch.split(states.to("cpu", torch.float16), list(lengths))


class FluencyTraining(BertTask):
    steps, batch, learning_rate, most_validation_texts = 100, 1024, 0.001, 400
    criterion = "loss"
    model: FluencyNetwork

    def __init__(self, model: str, texts: Sequence[str], options: FluencyOptions, seed: int, load: LoadOptions) -> None:
        super().__init__(model, texts, load)
        self._rng, self._scorer = random.Random(seed), Scorer(self.base, Options(fast=True))
        self._sound_share = options.sound_share
        self._pairs = list(_read_pairs(options.pairs)) if options.pairs else []
        self._not_prose = Corpus(options.not_prose, InputOptions()).texts if options.not_prose else []
        self._settings: dict[str, Any] = {
            "base": self.checkpoint.location,
            "base_revision": self.base.revision,
            "lowercase": self.tokenizer.lowercase,
            "language": _shared_language(texts),
            "layer": self.checkpoint.config["num_hidden_layers"] * 2 // 3,  # Higher layers know no more of grammar.
            "width": self.checkpoint.config["hidden_size"],
            "hidden": _HIDDEN,
        }
        given = hashlib.sha256(orjson.dumps([self._pairs, self._not_prose])).hexdigest()
        self.identity = {"family": "fluency", "given_labels": given, **self._settings}

    def prepare(self, training: list[str], validation: list[str]) -> None:
        corrupter, unseen = GrammarCorrupter(training, self._rng), set(validation)
        taught = self._lessons(training, [pair for pair in self._pairs if pair[0] not in unseen], corrupter)
        not_prose = (_Lesson(text, None, _NOT_PROSE_WEIGHT) for text in self._not_prose)
        self._training = self._examples([*taught, *not_prose])
        held_pairs = [pair for pair in self._pairs if pair[0] in unseen]
        self._validation = self._examples(list(self._lessons(validation, held_pairs, corrupter)))
        for examples in self._training, self._validation:
            if len({each.is_sound for each in examples if each.is_prose}) < 2:
                raise TrainingError(f"The corpus has too few sentences that {self.base.name} can read.")
        self.steps = max(self.steps, _EPOCHS * sum(each.rows for each in self._training) // self.batch)
        self.model = FluencyNetwork(self._settings).to(self.device)
        states = torch.cat([each.states for each in self._training[:: len(self._training) // 1000 + 1]]).float()
        self.model.mean.copy_(states.mean(0))
        self.model.spread.copy_(states.std(0) + 1e-3)

    def _lessons(
        self, sentences: Sequence[str], pairs: Iterable[tuple[str, str]], corrupter: GrammarCorrupter
    ) -> Iterator[_Lesson]:
        """A sound sentence weighs as much as its faulty copies, so that its subject says nothing."""
        faulty = {sound: dict.fromkeys([corrupter.damaged(sound) for _ in range(_COPIES)], 1.0) for sound in sentences}
        for sound, given in pairs:
            faulty.setdefault(sound, {})[given] = _GIVEN_WEIGHT
        for sound, copies in faulty.items():
            stops = ".?!。？！" if self._rng.random() < _WITHOUT_STOP else ""
            for text, weight in [(sound, sum(copies.values())), *(each for each in copies.items() if each[0] != sound)]:
                yield _Lesson(text.rstrip(stops), sound.rstrip(stops), weight)
        yield from (_Lesson(corrupter.keywords(), None, 1.0) for _ in sentences[::_SENTENCES_PER_LIST])

    def _examples(self, lessons: Sequence[_Lesson]) -> list[_Example]:
        readout, options = _States(self._settings["layer"]), self._scorer.options
        planned = {text: self.base.unmasked_passes(text, readout, options) for text, _, _ in lessons}
        passes = {text: some[0] for text, some in planned.items() if len(some) == 1}
        outputs = self.base.engines[options.precision or "fp32"].run(list(passes.values()))
        states = {text: torch.tensor(output.readout) for text, output in zip(passes, outputs, strict=True)}
        examples = []
        for text, original, weight in lessons:
            if text in passes and (original or text) in passes:
                sound = _sound_tokens(passes[text], passes[original or text])
                examples.append(_Example(states[text], sound, original is not None, bool(sound.all()), weight))
        return examples

    def _logits(self, examples: Sequence[_Example]) -> tuple[Tensor, Tensor, Tensor]:
        states = torch.cat([each.states for each in examples]).to(self.device, torch.float32)
        if self.model.training:  # Dropping the same channels from all rows is as good, and far quicker.
            kept = torch.nn.functional.dropout(torch.ones_like(self.model.mean), _DROPOUT)
            states = self.model.mean.lerp(states, kept)
        return self.model.logits(states, [each.rows for each in examples])

    def _loss(self, examples: Sequence[_Example]) -> Tensor:
        tokens, prose, cues = self._logits(examples)
        is_prose, is_sound, weights = prose.new_tensor([each[2:] for each in examples]).T
        sound_tokens = torch.cat([each.sound_tokens for each in examples]).to(self.device)
        rows = torch.tensor([each.rows for each in examples], device=self.device)
        token_loss = cross_entropy(tokens, sound_tokens, (weights * is_prose).repeat_interleave(rows))
        sound_loss = cross_entropy(cues[:, 0], is_sound, weights * is_prose)
        return cross_entropy(prose, is_prose, weights) + sound_loss + _TOKEN_LOSS_WEIGHT * token_loss

    def losses(self, batch: int, rng: np.random.Generator) -> Iterator[Tensor]:
        yield self._loss(fill_batch(lambda: self._training[rng.integers(len(self._training))], batch))

    def validate(self) -> dict[str, float]:
        return {"loss": self._loss(self._validation).item()}

    @torch.no_grad()
    def _calibrate(self) -> None:
        """Platt scaling, on the held-out sentences."""
        examples = [each for each in self._validation if each.is_prose]
        is_sound, weights = np.array([each.is_sound for each in examples]), np.array([each.weight for each in examples])
        share = np.where(is_sound, self._sound_share, 1 - self._sound_share)
        weights *= share / np.where(is_sound, weights[is_sound].sum(), weights[~is_sound].sum())
        rows = self._logits(examples)[2].cpu().numpy() * np.where(is_sound, 1, -1)[:, None]
        self.model.calibration.copy_(torch.from_numpy(fit_logistic(rows, len(examples) * weights, penalty=0.3)))

    def save(self, folder: Path) -> None:
        self.model.eval()
        self._calibrate()
        write_trained(folder, "fluency", self._settings, [], weights_as_arrays(self.model))


def _read_pairs(path: Path) -> Iterator[tuple[str, str]]:
    with read_pairs(PairOptions(), Source(path)) as opened:
        for entry in opened.entries:
            if entry.item is None:
                raise PpplError(f"{path}: {entry.error}")
            yield entry.item.good, entry.item.bad


def _shared_language(texts: Sequence[str]) -> str | None:
    """Chinese or English, if nine texts in ten are in it."""
    counts = Counter[str]()
    for text in texts:
        with suppress(TextError):
            counts[language_of(text)] += 1
    return next((language for language, count in counts.items() if count >= 0.9 * len(texts)), None)


def _sound_tokens(one: Pass, original: Pass) -> Tensor:
    """0 for the tokens that the original lacks, and for those on both sides of a gap."""
    sound = torch.ones(one.rows)
    for change, _, _, start, stop in SequenceMatcher(
        None, original.ids.tolist(), one.ids.tolist(), False
    ).get_opcodes():
        if change == "delete":
            sound[start - 1 : stop + 1] = 0
        elif change != "equal":
            sound[start:stop] = 0
    return sound
