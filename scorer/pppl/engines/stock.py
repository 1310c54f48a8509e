"""Any model that transformers can load, projecting only the rows being read onto the vocabulary."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

from pppl.engines.base import Pass
from pppl.engines.kernels import make_linear
from pppl.engines.neural import NeuralEngine
from pppl.engines.packing import pack, split_evenly
from pppl.engines.weights import NO_HEAD
from pppl.errors import PpplError
from pppl.options import Precision


def load_pretrained(auto_class: Any, folder: Path, device: torch.device) -> Any:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model, report = auto_class.from_pretrained(
        folder,
        dtype=torch.float32,
        local_files_only=True,
        trust_remote_code=False,
        weights_only=True,
        output_loading_info=True,
    )
    if missing := sorted(report["missing_keys"]):
        in_body = [name for name in missing if name.startswith(f"{model.base_model_prefix}.")]
        raise PpplError(f"Its weights lack {in_body[0]}." if in_body else NO_HEAD)
    return model.to(device).eval().requires_grad_(False)


class _Kernel(nn.Module):
    """One of our multiplies in the place of a stock layer, whose neighbours expect fp32."""

    def __init__(self, layer: nn.Linear | Conv1D, precision: Precision) -> None:
        super().__init__()
        weight = layer.weight.T if isinstance(layer, Conv1D) else layer.weight
        self.weight = weight.new_empty(0)  # T5 asks a layer's weight for its dtype.
        self._linear = make_linear(weight.detach(), layer.bias, precision)

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = self._linear(inputs.reshape(-1, inputs.shape[-1]))
        return outputs.float().reshape(*inputs.shape[:-1], -1)


class StockEngine(NeuralEngine):
    def __init__(self, model: Any, precision: Precision) -> None:
        super().__init__(model.device)
        self._model = model
        self._head: nn.Module = nn.Identity()
        self._speed_up(precision)

    @torch.inference_mode()
    def _speed_up(self, precision: Precision) -> None:
        """Cuts off the head and swaps the multiplies, each only if the model's output bears it out."""
        ids = torch.arange(5, 9, device=self.device)[None]
        inputs = {"input_ids": ids} | ({"decoder_input_ids": ids} if self._model.config.is_encoder_decoder else {})
        expected = self._model(**inputs).logits

        def swap(changes: dict[str, nn.Module], head: nn.Module, exact: bool) -> bool:
            originals = {name: self._model.get_submodule(name) for name in changes}
            for name, module in changes.items():
                self._model.set_submodule(name, module)
            try:
                logits = head(self._model(**inputs).logits)
                works = not exact or torch.allclose(logits, expected, rtol=1e-3, atol=1e-3)
            except (AttributeError, IndexError, RuntimeError):
                works = False
            if not works:
                for name, module in originals.items():
                    self._model.set_submodule(name, module)
            return works

        decoder = self._model.get_output_embeddings()
        layers = {name: layer for name, layer in self._model.named_modules() if type(layer) in (nn.Linear, Conv1D)}
        for name in [name for name, layer in layers.items() if layer is decoder]:
            head = _Kernel(layers.pop(name), "fp32")
            if swap({name: nn.Identity()}, head, exact=True):
                self._head = head
        kernels: dict[str, nn.Module] = {name: _Kernel(layer, precision) for name, layer in layers.items()}
        # The same function as GPT-2's, which spells it out in seven passes over the activations.
        kernels |= {
            name: nn.GELU("tanh") for name, part in self._model.named_modules() if type(part) is NewGELUActivation
        }
        if not swap(kernels, self._head, exact=precision == "fp32") and precision != "fp32":
            raise PpplError("This model runs only at --precision fp32.")

    def logits(self, states: Tensor) -> Tensor:
        logits: Tensor = self._head(states)
        return logits


class StockMasked(StockEngine):
    def __init__(self, folder: Path, mask_id: int, device: torch.device, precision: Precision) -> None:
        super().__init__(load_pretrained(transformers.AutoModelForMaskedLM, folder, device), precision)
        self._mask_id = mask_id

    def batches(self, passes: Sequence[Pass]) -> Iterable[Sequence[Pass]]:
        # Padding changes the scores of some architectures, whatever the attention mask.
        for _, same_length in groupby(passes, lambda one: one.rows):
            yield from split_evenly(list(same_length), self.batch_rows)

    def states(self, passes: Sequence[Pass]) -> Tensor:
        batch = pack(passes, self._mask_id)
        rows: Tensor = self._model(input_ids=self.tensor(batch.ids).view(len(passes), -1)).logits
        return rows.flatten(0, 1)[self.tensor(batch.read_rows)]
