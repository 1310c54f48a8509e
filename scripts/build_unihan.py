"""Builds the table of Chinese characters for `check`: `python -m scripts.build_unihan UNIHAN_FOLDER FONT`.

Debian's unicode-data installs the Unihan database in /usr/share/unicode, and fonts-noto-cjk has the font,
NotoSansCJK-Regular.ttc.
"""

import bz2
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import regex
from PIL import Image, ImageDraw, ImageFilter, ImageFont

OUTPUT = Path(__file__).parent.parent / "scorer/pppl/tasks/check/unihan.tsv"
HEADER = """\
# Character, kPhonetic classes, kCangjie code, its simplified and traditional variants, and its
# kHanyuPinlu readings that make up a twentieth of its uses, if there are several.
# These are from the Unihan database, copyright Unicode, Inc., under the licence in UNICODE-LICENSE.
# Last come the common characters that look most like it in the font Noto Sans CJK, nearest first.
"""
_SIMPLIFIED_FACE = 2
_LOOKALIKES = 10


def lookalikes(characters: list[str], font_file: Path) -> list[str]:
    """By the correlation of blurred pictures, among the 3,755 characters that GB 2312 lists as common."""
    font = ImageFont.truetype(font_file, 48, _SIMPLIFIED_FACE)

    def picture(character: str) -> np.ndarray:
        ImageDraw.Draw(image := Image.new("L", (56, 56))).text((28, 28), character, 255, font, anchor="mm")
        return np.asarray(image.filter(ImageFilter.GaussianBlur(1.5)).resize((28, 28)), np.float32).ravel()

    pictures = np.stack(list(map(picture, characters)))
    pictures -= pictures.mean(0)
    pictures /= np.linalg.norm(pictures, axis=1, keepdims=True)
    likeness = pictures @ pictures.T
    likeness[:, [not b"" < character.encode("gb2312", "ignore") < b"\xd8" for character in characters]] = -1
    np.fill_diagonal(likeness, -1)
    return ["".join(characters[at] for at in np.argsort(-row)[:_LOOKALIKES]) for row in likeness]


def common(frequencies: str) -> str:
    counts = {reading: int(count) for reading, count in regex.findall(r"(\w+)\((\d+)\)", frequencies)}
    readings = [reading for reading, count in counts.items() if 20 * count >= sum(counts.values())]
    return " ".join(readings) if len(readings) > 1 else ""


def main(folder: Path, font_file: Path) -> None:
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
            rows.append([character, classes, fields["kCangjie"], variants, common(fields["kHanyuPinlu"])])
    alike = lookalikes([row[0] for row in rows], font_file)
    written = ("\t".join([*row, others]) + "\n" for row, others in zip(rows, alike, strict=True))
    OUTPUT.write_text(HEADER + "".join(written), "utf-8")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
