"""Which of a table's columns tells people what row they are looking at."""

import re
from collections.abc import Iterable

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uid|uuid|key)$)|[a-z](Id|ID)$|编号|序号")


def id_column(columns: Iterable[str]) -> str | None:
    """One that is named as an id, or else the first."""
    return min(columns, key=lambda name: (name.lower() != "id", not _ID_NAME.search(name)), default=None)
