"""What only earlier releases stored. docs/architecture.md lists the formats and their versions."""

import os
import re
from itertools import islice
from pathlib import Path

from pppl.io.options import TableOptions
from pppl.io.source import Source
from pppl.io.table import Wanted
from pppl.types import Record

_LINES_WITH_A_SIGNATURE = 10_000
_RELEASES_PARTS = re.compile(r"\|(rules|fluency):[^|]*")
TSV_ESCAPES = str.maketrans({"\t": "\\t", "\n": "\\n", "\r": "\\r"})
"""As 0.2.0's TSV reports, which have no quoting, wrote a text."""


def is_quoted_report(path: Path) -> bool:
    """Reports from before the scoring rules were numbered have no quoting."""
    with Source(path).open(TableOptions(input_format="txt"), Wanted()) as table:
        return any("|rules:" in row.raw for row in islice(table.rows, _LINES_WITH_A_SIGNATURE))


def migrated_job(asked: Record) -> Record:
    """Training names its base by a signature, of which other releases wrote parts that do not bear on training."""
    if asked.get("family") == "adapt" and "|masking:word" in (signature := asked["base"]):  # Format 1, on BERT.
        return asked | {"base": signature.partition("|")[0], "lowercase": "|case:lower" in signature}
    signatures = {name: asked[name] for name in ("base", "teacher", "reward") if isinstance(asked.get(name), str)}
    return asked | {name: _RELEASES_PARTS.sub("", signature) for name, signature in signatures.items()}


def is_same_judge(name: str, fitted_with: str) -> bool:
    """Ranking weights of format 1 know their model only as `NAME, M masking`, where the name may be a path."""
    (model, _, masking), (fitted, _, fitted_masking) = name.rpartition(", "), fitted_with.rpartition(", ")
    # Not pathlib's `resolve`, since a request must not make the service read its disk.
    return masking == fitted_masking and os.path.abspath(model) == os.path.abspath(fitted)  # noqa: PTH100
