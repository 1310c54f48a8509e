"""Masked, GPT-style and T5-style models, from a pretrained checkpoint."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from pppl.checkpoints.checkpoint import Checkpoint
from pppl.engines import encoder, hardware
from pppl.engines.base import Engine, Pass
from pppl.engines.by_precision import Engines, Precisions
from pppl.errors import Option, PpplError, loading
from pppl.families import control_tokens
from pppl.model import Model
from pppl.options import LoadOptions, Precision
from pppl.planners.base import Planner
from pppl.planners.left_to_right import LeftToRightPlanner
from pppl.planners.masked import FAST_PASSES, FAST_PASSES_BY_CHARACTER, MaskedPlanner
from pppl.planners.seq2seq import Seq2SeqPlanner
from pppl.text.subwords import SubwordTokenizer

_USUAL_WINDOW = 512
_PROBES = ("The children went to the park with their mother .", "我们今天在学校学习中文。")
_CALIBRATION = (
    *_PROBES,
    "On 3 May, the committee (led by Dr. Okafor) said that it wouldn't approve the $40 million plan.",
    "thanks so much, I really love this place! Can you call me back tomorrow?",
    "这座桥建于1957年，全长约一千六百米，是连接两岸的主要通道。",
    "他问：“你为什么不早点告诉我？”可是没有人回答。",
)
_TRAINED_HEAD = 0.4  # Trained heads reproduce 86 to 100% of unmasked tokens, and random ones none.


@dataclass(frozen=True)
class _Parts:
    """What every family is made from."""

    checkpoint: Checkpoint
    tokenizer: SubwordTokenizer
    longest: int
    device: torch.device
    load: LoadOptions


Build = Callable[[Precision], Engine]


def precisions_on(device: torch.device, int8: bool) -> Precisions:
    formats: dict[Precision, str] = {"fp32": "fp32", "half": "half"}
    if int8 and hardware.has_int8(device):
        formats["int8"] = "int8"
    return Precisions(formats, hardware.fast_precision(device, int8))


def open_pretrained(checkpoint: Checkpoint, load: LoadOptions) -> Model:
    """Its weights are read when the first text needs them."""
    with loading(checkpoint.name):
        config = checkpoint.config
        family = _FAMILIES[_family_name(config)]
        tokenizer, device = checkpoint.tokenizer(load.lowercase), hardware.open_device(load)
        positions = config.get("max_position_embeddings") or config.get("n_positions") or _USUAL_WINDOW
        stated = checkpoint.tokenizer_config.get("model_max_length") or positions
        longest = int(min(positions - encoder.first_position(config), stated))
        planner, build, end_id = family(_Parts(checkpoint, tokenizer, longest, device, load))
        engines = Engines(loading(checkpoint.name)(build), precisions_on(device, encoder.supports(config)))
        settings = {"case": "lower" if tokenizer.lowercase else "kept"}
        return Model(checkpoint.name, checkpoint.revision, tokenizer, planner, engines, settings, end_id)


def _masked(parts: _Parts) -> tuple[Planner, Build, None]:
    checkpoint, tokenizer = parts.checkpoint, parts.tokenizer
    mask_id = control_tokens.mask_id(checkpoint, tokenizer)

    def build(precision: Precision) -> Engine:
        engine: Engine
        if encoder.supports(checkpoint.config):
            engine = encoder.TunedEncoder(checkpoint.tensors(), checkpoint.config, mask_id, parts.device, precision)
        else:
            from pppl.engines.stock import StockMasked  # Importing transformers' models takes seconds.

            engine = StockMasked(checkpoint.folder, mask_id, parts.device, precision)
        if precision == "int8":
            engine.run([probe._replace(hide=probe.read[2::8]) for probe in _probes(parts, _CALIBRATION)])
        if parts.load.check_head:
            _check_head(engine, _probes(parts, _PROBES))
        return engine

    chinese = tokenizer.encode("喜欢").ids
    by_character = len(chinese) == 2 and tokenizer.unknown_id not in chinese
    fast_passes = FAST_PASSES_BY_CHARACTER if by_character else FAST_PASSES
    return MaskedPlanner(frame=tokenizer.frame, longest=parts.longest, fast_passes=fast_passes), build, None


def _causal(parts: _Parts) -> tuple[Planner, Build, int | None]:
    from pppl.engines.stock_decoders import StockCausal

    checkpoint, tokenizer = parts.checkpoint, parts.tokenizer
    planner = LeftToRightPlanner(start_id=control_tokens.start_id(checkpoint, tokenizer), longest=parts.longest)
    end_id = control_tokens.end_id(checkpoint, tokenizer)
    return planner, lambda precision: StockCausal(checkpoint.folder, parts.device, precision), end_id


def _seq2seq(parts: _Parts) -> tuple[Planner, Build, int | None]:
    from pppl.engines.stock_decoders import StockSeq2Seq

    checkpoint, tokenizer = parts.checkpoint, parts.tokenizer
    planner = Seq2SeqPlanner(
        frame=tokenizer.frame,
        longest=parts.longest,
        # BART's targets begin with <s> as its sources do, and T5's with nothing.
        opening=[checkpoint.config["decoder_start_token_id"], *tokenizer.frame.before],
        end_id=control_tokens.end_id(checkpoint, tokenizer),
        sentinels=control_tokens.sentinel_ids(tokenizer),
    )
    return planner, lambda precision: StockSeq2Seq(checkpoint.folder, parts.device, precision), planner.end_id


_FAMILIES: dict[str, Callable[[_Parts], tuple[Planner, Build, int | None]]] = {
    "masked": _masked,
    "causal": _causal,
    "seq2seq": _seq2seq,
}


def _probes(parts: _Parts, texts: Sequence[str]) -> list[Pass]:
    """Unmasked passes over as much of these texts as the model can read."""
    tokenizer, frame, probes = parts.tokenizer, parts.tokenizer.frame, []
    for text in texts:
        known = [token for token in tokenizer.encode(text).ids if token != tokenizer.unknown_id]
        if ids := known[: parts.longest - frame.length]:
            first = len(frame.before)
            probes.append(Pass(frame.around(ids), range(first, first + len(ids)), distributions=True))
    return probes


def _check_head(engine: Engine, probes: Sequence[Pass]) -> None:
    share = max(
        float(np.mean(np.argmax(np.asarray(reading.distributions), 1) == probe.ids[list(probe.read)]))
        for probe, reading in zip(probes, engine.run(probes), strict=True)
    )
    if share < _TRAINED_HEAD:
        raise PpplError(
            f"Its language-model head looks untrained: it reproduces {share:.0%} of unmasked tokens, so "
            "its scores would be meaningless. Use ",
            Option("check_head", False),
            " to load it anyway.",
        )


def _family_name(config: dict[str, Any]) -> str:
    if encoder.supports(config):
        return "masked"
    from transformers.models.auto import modeling_auto as known

    kind, built_as = config.get("model_type", ""), set(config.get("architectures") or ())
    masked, causal = known.MODEL_FOR_MASKED_LM_MAPPING_NAMES, known.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
    if kind in known.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES and causal.get(kind) not in built_as:
        return "seq2seq"
    if kind in masked and not config.get("is_decoder"):
        return "masked"
    if kind in causal:
        return "causal"
    raise PpplError(f"transformers knows no language model of the type {kind!r}, and a model's own code is never run.")
