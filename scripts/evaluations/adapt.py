"""What `pppl train adapt` gains on held-out text, and what it does to SLING. Writes results/adapt.md."""

import random
from pathlib import Path

import pppl
from scripts.evaluations.families import ADAPTED, pooled, split, trained
from scripts.evaluations.pairs import run_pairs
from scripts.evaluations.typo_sets import learners_chinese
from scripts.measuring import RESULTS, arguments, markdown

_HELD_OUT = 200


def adapting(data: Path, models: Path) -> str:
    """One model for each field, with the default settings. BERT was pretrained on the first of them."""
    wikipedia = split(data, "zh", models)
    earlier = [right for _, right in learners_chinese(data, "tune")]
    learners = earlier + [right for _, right in learners_chinese(data, "report")]
    later = sorted(set(learners) - set(earlier))
    held_out = random.Random(0).sample(later, _HELD_OUT)
    training = [text for text in dict.fromkeys(learners) if text not in held_out]
    (models / "learners.txt").write_text("\n".join(training), "utf-8")
    fields = {
        "Wikipedia": wikipedia,
        "learners' essays, corrected": (models / "learners.txt", held_out),
    }

    def word_ppl(model: str, texts: list[str]) -> float:
        scores = pppl.load(model).score_many(texts, masking="word", precision="half")
        return pooled([word.logprob for score in scores for word in score.words or ()])

    def sling(model: str) -> str:
        return f"{run_pairs(data / 'sling.jsonl', [model, '--precision=half'])[0]['accuracy']:.1%}"

    rows, sling_before = [], sling("zh")
    for field, (corpus, texts) in fields.items():
        folder = str(trained(corpus, *ADAPTED))
        before, after = word_ppl("zh", texts), word_ppl(folder, texts)
        sizes = f"{len(corpus.read_text('utf-8').splitlines())}, {len(texts)}"
        rows.append([field, sizes, f"{before:.2f}", f"{after:.2f}", f"{after / before - 1:+.1%}", sling(folder)])
        print(rows[-1], flush=True)
    header = ["field", "sentences: trained on, measured on", "word_ppl before", "after", "change", "SLING after"]
    return f"At half precision, at which SLING's accuracy before is {sling_before}.\n\n{markdown(header, rows)}"


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("models", type=Path, help="folder that keeps the trained models between runs")
    given = parser.parse_args()
    (RESULTS / "adapt.md").write_text("# Adapting the Chinese model\n\n" + adapting(given.data, given.models), "utf-8")


if __name__ == "__main__":
    main()
