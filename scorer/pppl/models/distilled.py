"""The student that `pppl train distill` writes. Its folder holds all that it needs of its teacher."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from pppl.engines import catalog, hardware
from pppl.engines.base import Pass
from pppl.engines.by_precision import Engines, Precisions
from pppl.engines.student import ESTIMATOR, Estimator, OnePassEngine, TwoStreamEncoder
from pppl.errors import loading
from pppl.model import Model
from pppl.models.folder import Trained
from pppl.models.pretrained import sample_ids
from pppl.models.trained import shipped_head
from pppl.options import LoadOptions, Precision
from pppl.planners.masked import OnePassPlanner
from pppl.text.subwords import SubwordTokenizer


def open_student(trained: Trained, tokenizer: SubwordTokenizer, load: LoadOptions) -> Model:
    settings, device = trained.settings, hardware.open_device(load)

    @loading(trained.name)
    def build(precision: Precision) -> OnePassEngine:
        arrays, estimator = trained.arrays(), Estimator(settings)
        estimator.load_state_dict({name: torch.from_numpy(arrays[ESTIMATOR + name]) for name in estimator.state_dict()})
        with hardware.explaining_out_of_memory(device), hardware.exact_arithmetic(device):
            return OnePassEngine(student_encoder(arrays, settings, tokenizer, device, precision), estimator, device)

    return Model(
        trained.name,
        trained.revision,
        tokenizer,
        OnePassPlanner(frame=tokenizer.frame, longest=settings["window"]),
        Engines(build, student_precisions(device)),
        {"estimates": f"{settings['teacher']}@{settings['teacher_revision']}"},
        rewritten_marks=frozenset(settings["rewritten_marks"]),
        head=shipped_head(settings["teacher_revision"], device),
    )


def student_precisions(device: torch.device) -> Precisions:
    """The fastest is the default, since its rounding is far smaller than the error of the estimate."""
    offered = hardware.precisions(device, catalog.TUNED.fast)
    return offered._replace(default=offered.fastest)


def student_encoder(
    arrays: Mapping[str, np.ndarray],
    settings: Mapping[str, Any],
    tokenizer: SubwordTokenizer,
    device: torch.device,
    precision: Precision,
) -> TwoStreamEncoder:
    frame = tokenizer.frame
    texts = sample_ids(tokenizer, settings["window"] - frame.length)
    samples = [Pass(frame.around(ids), range(len(frame.before), len(frame.before) + len(ids))) for ids in texts]
    return TwoStreamEncoder(arrays, settings, samples, device, precision)
