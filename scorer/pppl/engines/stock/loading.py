"""A checkpoint as one of transformers' models."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers

from pppl.engines.source import NO_HEAD, Source
from pppl.errors import PpplError

_CLASSES = {
    "masked": transformers.MODEL_FOR_MASKED_LM_MAPPING,
    "causal": transformers.MODEL_FOR_CAUSAL_LM_MAPPING,
    "seq2seq": transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING,
    "reward": transformers.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING,
}


class _Unread(NamedTuple):
    """Indexed like a slice of a safetensors file, which transformers reads only when it gets to it."""

    read: Callable[[], torch.Tensor]

    def __getitem__(self, index: Any) -> Any:
        return self.read()[index]


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Hides transformers' progress bars and load reports, then gives the host program its settings back."""
    logging = transformers.logging
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
    try:
        yield
    finally:
        logging.set_tqdm_hook(hook)
        logging.set_verbosity(verbosity)


@quiet_transformers()
def load_pretrained(source: Source, family: str, device: torch.device, dtype: torch.dtype = torch.float32) -> Any:
    """Its weights may be shared with `source`."""
    config = source.transformers_config()
    model_class: Any = _CLASSES[family][type(config)]
    if model_class.config_class is config.sub_configs.get("text_config"):
        config = config.get_text_config()  # The class is the text half of a model that also sees or hears.
    model, report = model_class.from_pretrained(
        None,
        config=config,
        state_dict={name: _Unread(read) for name, read in source.tensors().items()},
        dtype=dtype,
        use_kernels=False,  # They are code from the hub.
        output_loading_info=True,
    )
    if missing := sorted(report["missing_keys"]):
        in_body = [name for name in missing if name.startswith(f"{model.base_model_prefix}.")]
        raise PpplError(f"Its weights lack {in_body[0]}." if in_body else NO_HEAD)
    return model.to(device).eval().requires_grad_(False)


def save_pretrained(model: Any, original: Path, lowercase: bool, folder: Path) -> None:
    """Writes the model with the tokenizer of the `original` folder, told to lowercase if ours does."""
    model.save_pretrained(folder)
    case = {"do_lower_case": True} if lowercase else {}
    transformers.AutoTokenizer.from_pretrained(original, **case).save_pretrained(folder)
