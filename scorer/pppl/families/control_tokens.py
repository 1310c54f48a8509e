"""Which of a pretrained model's control tokens plays which role.

The tokenizer's names come first, since a configuration often keeps the ids of the model that it was copied from.
"""

from pppl.checkpoints.checkpoint import Checkpoint
from pppl.errors import PpplError
from pppl.text.subwords import SubwordTokenizer

# Chat models rename their start and end tokens to the marks of a turn, but were pretrained with this between documents.
_DOCUMENT_SEPARATOR = "<|endoftext|>"


def mask_id(checkpoint: Checkpoint, tokenizer: SubwordTokenizer) -> int:
    if (found := tokenizer.control_id(checkpoint.control_token("mask_token"), "[MASK]", "<mask>")) is None:
        raise PpplError("Its tokenizer has no mask token.")
    return found


def end_id(checkpoint: Checkpoint, tokenizer: SubwordTokenizer) -> int | None:
    named = tokenizer.control_id(_DOCUMENT_SEPARATOR, checkpoint.control_token("eos_token"))
    return _first_control(tokenizer, named, *tokenizer.frame.after, checkpoint.token_id("eos_token_id"))


def start_id(checkpoint: Checkpoint, tokenizer: SubwordTokenizer) -> int:
    """A model with no start token saw each document after the end of the one before."""
    named = tokenizer.control_id(_DOCUMENT_SEPARATOR, *map(checkpoint.control_token, ("bos_token", "eos_token")))
    configured = map(checkpoint.token_id, ("bos_token_id", "eos_token_id"))
    if (found := _first_control(tokenizer, *tokenizer.frame.before, named, *configured)) is None:
        raise PpplError("Its tokenizer has no start or end token to score a first token from.")
    return found


def sentinel_ids(tokenizer: SubwordTokenizer) -> list[int]:
    ids: list[int] = []
    while (found := tokenizer.control_id(f"<extra_id_{len(ids)}>")) is not None:
        ids.append(found)
    return ids


def _first_control(tokenizer: SubwordTokenizer, *ids: int | None) -> int | None:
    return next((index for index in ids if index in tokenizer.control_ids), None)
