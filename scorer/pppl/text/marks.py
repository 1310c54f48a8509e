"""Other ways to type the same mark, as Word, phones and input methods have them.

A model may have a form in its vocabulary and yet hardly have met it. Each variant comes with probes, on which a model
shows whether it reads the variant much worse than the usual form: ASCII in English, and full-width in Chinese.
"""

import unicodedata
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import regex

from pppl.text.characters import is_chinese
from pppl.text.edits import Edit, EditedText
from pppl.text.language import Language

Match = regex.Match[str]


class Variant(NamedTuple):
    name: str
    language: Language | None
    """Of the texts in which it is a variant, or None for both."""
    pattern: str
    usual: str | Callable[[Match], str]
    probes: tuple[str, ...]

    def edits(self, text: str) -> Iterator[Edit]:
        for found in _compiled(self.pattern).finditer(text):
            yield Edit(*found.span(), self.usual if isinstance(self.usual, str) else self.usual(found))


@cache
def _compiled(pattern: str) -> regex.Pattern[str]:
    return regex.compile(pattern, regex.V1)


def _compatible(found: Match) -> str:
    return unicodedata.normalize("NFKC", found[0])


def _spaced_hyphen(found: Match) -> str:
    before, after = found.string[found.start() - 1 : found.start()], found.string[found.end() : found.end() + 1]
    return (" -" if before.strip() else "-") + (" " if after.strip() else "")


def _half_width(found: Match) -> str:
    """A full-width mark has its space built in."""
    text, mark = found.string, _compatible(found).replace("。", ".").replace("、", ",")
    before, after = text[found.start() - 1 : found.start()], text[found.end() : found.end() + 1]
    if mark in "([":
        return f" {mark}" if before.isalnum() else mark
    return f"{mark} " if after.isalnum() and not (before.isdigit() and after.isdigit()) else mark


def _full_width(found: Match) -> str:
    return "。" if found[0] == "." else chr(ord(found[0]) + ord("！") - ord("!"))


def _in_chinese(mark: str) -> str:
    """A mark between Latin letters or digits belongs to them: `1,000`, `12:30`, `example.com`, `Hello, world`."""
    return rf"(?<=\p{{Han}}[\s\p{{P}}]{{0,3}}){mark}|{mark}(?=[\s\p{{P}}]{{0,3}}(?:\p{{Han}}|\Z))"


# Not in an ellipsis, before a file's extension, or after the number of an item in a list.
_STOP = r"(?<!\.|(?<![\w.])\d\d?)\.(?![.a-z]|[A-Z]{2})"
_COLON = r":(?![-)(/\\])"  # Not in an address or a smiley.
_QUESTION = r"\?(?![\w&&\p{ASCII}]+=)"
_BRACKETS = r"|(?<=\p{Han}\s?)\((?=[^()]{0,99}\))|(?<=\p{Han}\s?\([^()]{0,99})\)"

VARIANTS = (
    Variant("apostrophe", None, r"[‘’‚‛]|(?<=\p{Latin})[ʼ´`′＇](?=\p{Latin})", "'",
            ("I don’t think so.", "She’s at home.", "He said, ‘No.’")),
    Variant("quotation mark", None, "[“”„‟＂«»]", '"', ("“Come in,” she said.", "They call it “home”.")),
    Variant("ellipsis", "en", "[…⋯]", "...", ("Well… I am not sure.", "I wish I could…")),
    Variant("dash", "en", r"[—―⸺]+|(?<!\w)–|–(?!\w)", _spaced_hyphen,
            ("He had one goal—to win.", "It was late — very late.", "One thing is clear – we won.")),
    Variant("hyphen", None, r"[‐‑‒−－]|(?<=\w)–(?=\w)", "-",
            ("She is a well‑known writer.", "It takes 10–15 minutes.", "It was a long‐term plan.")),
    Variant("space", None, r"[\p{Zs}--[ ]]", " ", ("It costs 20\xa0dollars.", "I met Mr.\xa0Smith there.")),
    Variant("invisible character", None, r"[\xad\u200b\u2060\ufeff]", "",
            ("It is an impor\xadtant day.", "Thank\u200b you for coming.")),
    Variant("ligature", None, "[ﬀ-ﬆ]", _compatible, ("This is my ﬁrst day.", "She left the oﬃce.")),
    Variant("full-width mark", "en", "[，。、！？：；（）［］]", _half_width,
            ("Yes，I know him。", "How are you？", "It was great（as always）！")),
    Variant("full-width letter", "en", "[０-９Ａ-Ｚａ-ｚ％＄＆＋／＝＠＃．]", _compatible,
            ("He was born in １９８５.", "She works for the ＢＢＣ.")),
    Variant("full-width letter in Chinese", "zh", r"[０-９Ａ-Ｚａ-ｚ％＄＆＋／＝＠＃]|(?<=\d)．(?=\d)", _compatible,
            ("他生于１９８５年。", "价格上涨了５％。", "他去做了ＣＴ检查。")),
    Variant("half-width mark", "zh", _in_chinese(rf"(?:[,!;]|{_STOP}|{_COLON}|{_QUESTION})") + _BRACKETS, _full_width,
            ("天黑了,我们回家吧.", "你叫什么名字?", "他说:太好了!")),
)  # fmt: skip


def with_usual_marks(text: str, unfamiliar: Callable[[Variant], bool]) -> EditedText:
    """`unfamiliar` is asked only about the variants that the text has."""
    if text.isascii():
        return EditedText(text)
    languages = None, "zh" if is_chinese(text) else "en"
    found = [each for each in VARIANTS if each.language in languages and _compiled(each.pattern).search(text)]
    return EditedText(text, sorted(edit for variant in found if unfamiliar(variant) for edit in variant.edits(text)))
