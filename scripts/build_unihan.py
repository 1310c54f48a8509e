"""Extracts what `check` needs from Unicode's Unihan database: `python -m scripts.build_unihan /usr/share/unicode`.

Debian's unicode-data package installs the database there.
"""

import bz2
import sys
from collections import defaultdict
from pathlib import Path

import regex

OUTPUT = Path(__file__).parent.parent / "scorer/pppl/tasks/typos/unihan.tsv"
HEADER = """\
# Character, kPhonetic classes, kCangjie code, its simplified and traditional variants, its
# kHanyuPinlu readings that make up a twentieth of its uses, if there are several, and its kFourCornerCode.
# From the Unihan database, copyright Unicode, Inc., under the licence in UNICODE-LICENSE.
"""


def common(frequencies: str) -> str:
    counts = {reading: int(count) for reading, count in regex.findall(r"(\w+)\((\d+)\)", frequencies)}
    readings = [reading for reading, count in counts.items() if 20 * count >= sum(counts.values())]
    return " ".join(readings) if len(readings) > 1 else ""


def main(folder: Path) -> None:
    table: dict[str, dict[str, str]] = defaultdict(lambda: defaultdict(str))
    for part in "DictionaryLikeData", "Variants", "Readings":
        with bz2.open(folder / f"Unihan_{part}.txt.bz2", "rt", encoding="utf-8") as lines:
            for code, field, value in (line.rstrip("\n").split("\t") for line in lines if line.startswith("U+")):
                table[chr(int(code[2:], 16))][field] = value
    rows = []
    for character, fields in sorted(table.items()):
        if character.encode("gb2312", "ignore") or b"\xa4" <= character.encode("big5", "ignore") < b"\xc7":
            codes = regex.findall(r"U\+(\w+)", f"{fields['kSimplifiedVariant']} {fields['kTraditionalVariant']}")
            classes = " ".join(regex.findall(r"\d+[A-D]?", fields["kPhonetic"]))
            variants = "".join(chr(int(code, 16)) for code in codes)
            readings, corners = common(fields["kHanyuPinlu"]), fields["kFourCornerCode"][:4]
            rows.append("\t".join([character, classes, fields["kCangjie"], variants, readings, corners]) + "\n")
    OUTPUT.write_text(HEADER + "".join(rows), "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
