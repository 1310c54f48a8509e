"""The time that `pppl check` takes on a clean document, against `pppl score --fast --sentences`."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

from pppl.text.characters import UNIT
from scripts.evaluations.typo_sets import marked_english
from scripts.measuring import PPPL, arguments, interleaved, machine


def document(data: Path, language: str, words: int) -> str:
    """Paragraphs of five sentences with no marked typo. A Chinese character counts as a word."""
    marked, lines, count = marked_english(data), list[str](), 0
    for text in (data / f"corpus.{language}.txt").read_text("utf-8").splitlines():
        if count < words and text not in marked:
            lines.append(text + ("\n\n" if len(lines) % 5 == 4 else " " * (language == "en")))
            count += sum(map(str.isalnum, UNIT.findall(text)))
    return "".join(lines)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--words", type=int, default=3000)
    parser.add_argument("--rounds", type=int, default=1)
    given = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        for language in "en", "zh":
            (path := Path(folder, "document.txt")).write_text(document(given.data, language, given.words), "utf-8")
            commands = {"score": ["score", "--fast", "--sentences"], "check": ["check"]}
            run = partial(subprocess.run, capture_output=True, check=True)
            times = interleaved(
                {name: partial(run, [*PPPL, *words, path]) for name, words in commands.items()}, given.rounds
            )
            print(
                language,
                {name: round(each, 1) for name, each in times.items()},
                f"{times['check'] / times['score']:.2f}x",
            )


if __name__ == "__main__":
    main()
