import io
from pathlib import Path

from pppl.io.formats import read_table
from pppl.io.options import InputOptions
from pppl.io.texts import Texts, wanted_texts


def opened(content, name, **given):
    options = InputOptions(**given)
    stream = io.BytesIO(content.encode() if isinstance(content, str) else content)
    return Texts(read_table(stream, Path(name), options, wanted_texts(options)), options)


def texts(content, name="in.csv", **options):
    """None for a row that failed."""
    return [None if each.error else each.text for each in opened(content, name, **options)]


def rows(content, name="in.csv", **options):
    found = opened(content, name, **options)
    return [(each.text, found.other_cells(each.row)) for each in found]
