"""The fitted weights that turn a candidate's features into evidence: the log-odds that it is right."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files

from pppl.tasks.typos.slips import Features
from pppl.text.language import Language

GroupWeights = Mapping[str, Mapping[str, float]]
"""By a candidate's group, and then by feature. Each group also has a `bias`."""


@dataclass(frozen=True)
class RankerWeights:
    """Of one language. `scripts/evaluations/typo_weights.py` fits them."""

    probing: GroupWeights
    """For choosing the probes that are worth a pass."""
    screening: GroupWeights
    """For choosing the candidates that are worth confirming."""
    confirming: GroupWeights
    least_evidence: float = -4.0
    """For which a candidate is confirmed. It trades time for the rarer typos."""


def fitted_weights() -> dict[Language, RankerWeights]:
    stored = json.loads(files(__package__).joinpath("weights.json").read_text("utf-8"))
    return {language: RankerWeights(**weights) for language, weights in stored.items()}


def evidence(weights: GroupWeights, group: str, features: Features) -> float:
    own = weights[group]
    for name in features.keys() - own.keys():  # A rare feature may never have occurred in this group.
        if not any(name in others for others in weights.values()):
            raise KeyError(f"The feature {name!r} has no weight. Mend its name, or fit the weights again.")
    return own["bias"] + sum(own.get(name, 0) * value for name, value in features.items())
