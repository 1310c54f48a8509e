"""What pppl can do with each architecture. No other module looks at a model's type."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Literal

from pppl.engines import hardware
from pppl.engines.neural import Blueprint, Config, NeuralEngine, WeightFiles
from pppl.errors import PpplError
from pppl.options import Precision


@dataclass(frozen=True)
class Architecture:
    family: Literal["masked", "causal", "seq2seq", "reward"]
    engine: str
    """The engine's class within `pppl.engines`, imported only when one is built."""
    fast: tuple[Precision, ...] = ("half",)
    """The precisions that the fast mode may pick, best first. int8 is listed only where its error was measured."""
    trainable: bool = False
    """Whether `pppl train` can start from it."""
    positions: int | None = None
    """The most tokens that it can read at once, if it has a limit."""
    first_position: int = 0
    """The row of its position embeddings that a text's first token takes."""

    def build(self, blueprint: Blueprint) -> NeuralEngine:
        engine: Callable[[Blueprint], NeuralEngine] = resolve_name(f"pppl.engines.{self.engine}")
        with hardware.explaining_out_of_memory(blueprint.device), hardware.exact_arithmetic(blueprint.device):
            return engine(blueprint._replace(first_position=self.first_position))


TUNED = Architecture("masked", "tuned:TunedEncoder", fast=("int8", "half"), trainable=True)
MASKED = Architecture("masked", "stock.heads:StockMasked")
CAUSAL = Architecture("causal", "stock.causal:StockCausal")
SEQ2SEQ = Architecture("seq2seq", "stock.heads:StockSeq2Seq")
REWARD = Architecture("reward", "stock.heads:StockReward")

# A type that is not listed here takes the row of the kind of model that transformers makes of it.
_BY_TYPE = {
    "bert": TUNED,
    "roberta": TUNED,
    "xlm-roberta": TUNED,
    "camembert": TUNED,
    "gpt2": replace(CAUSAL, fast=("int8", "half")),
}
_POSITIONS_AFTER_PADDING = (
    "roberta xlm-roberta camembert roberta-prelayernorm xlm-roberta-xl xmod data2vec-text ibert longformer luke "
    "mpnet esm"
).split()
_POSITION_LIMITS = ("max_position_embeddings", "n_positions", "max_seq_len", "max_decoder_position_embeddings")


def architecture(source: WeightFiles) -> Architecture:
    """Raises `PpplError` for a model that would not score as it was trained to."""
    config = source.config
    if str(scheme := config.get("position_embedding_type")).startswith("relative_key"):
        raise PpplError(f"It was trained with {scheme} positions, which transformers no longer computes.")
    if config.get("model_type") == "xlnet":
        raise PpplError("XLNet predicts tokens in any order, so it is neither a masked nor a left-to-right model.")
    row = _BY_TYPE.get(config.get("model_type", ""))
    if len(config.get("id2label") or ()) == 1 and "ForSequenceClassification" in str(config.get("architectures")):
        row = REWARD
    if row is None or (row is TUNED and not _is_plain_encoder(config)):
        row = _stock_row(config)
    if row is not TUNED:
        # transformers fills in defaults, and knows each type's own names for the usual settings.
        filled = source.transformers_config().get_text_config()
        config = {name: getattr(filled, name) for name in _POSITION_LIMITS if hasattr(filled, name)} | dict(config)
    limit = next((config[name] for name in _POSITION_LIMITS if (config.get(name) or 0) > 0), None)
    first = config.get("pad_token_id", 1) + 1 if config["model_type"] in _POSITIONS_AFTER_PADDING else 0
    return replace(row, positions=limit and limit - first, first_position=first)


def _is_plain_encoder(config: Config) -> bool:
    """Whether it has none of the variations that the tuned engine leaves to transformers."""
    return (
        config.get("hidden_act", "gelu") == "gelu"
        and config.get("num_hidden_layers", 0) >= 2
        and not config.get("is_decoder")
        and not config.get("quantization_config")
    )


def _stock_row(config: Config) -> Architecture:
    from transformers.models.auto import modeling_auto as known

    kind, saved_as = config.get("model_type", ""), config.get("architectures") or ()
    causal_class = known.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.get(kind)
    if kind in known.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES and causal_class not in saved_as:
        return SEQ2SEQ
    if kind in known.MODEL_FOR_MASKED_LM_MAPPING_NAMES and not (config.get("is_decoder") or config.get("causal")):
        return MASKED
    if causal_class:
        return CAUSAL
    raise PpplError(f"transformers knows no language model of the type {kind!r}, and a model's own code is never run.")
