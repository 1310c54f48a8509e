"""A score as its heat map, for a notebook."""

from pppl.reports.page import TEMPLATES, shortened
from pppl.types import Record

_LONGEST_SHOWN = 10_000


def heat_map(record: Record) -> str:
    return TEMPLATES.get_template("notebook.html").render(record=shortened(record, _LONGEST_SHOWN))
