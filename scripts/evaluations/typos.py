"""How well `check` corrects text that it was not fitted on, and how often it cries wolf. Writes results/typos.*"""

import random
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, get_args

import matplotlib.pyplot as plt
from rapidfuzz.distance import OSA
from scipy.stats import binomtest

import pppl
from pppl.tasks.check import SURE, Checked, Checking, Finding
from pppl.tasks.check.candidates import Kind
from pppl.tasks.check.documents import parsed
from pppl.tasks.statistics import wilson_interval
from pppl.text.edits import EditedText
from pppl.text.language import Language
from scripts.evaluations import typo_manuals, typo_sets
from scripts.evaluations.pass_cache import PassCache
from scripts.evaluations.typo_rivals import PEERS, peer_on_pages, release_on_pages, release_on_sentences
from scripts.evaluations.typo_sets import ARRANGEMENT, Example, Pair, Part
from scripts.measuring import RESULTS, arguments, markdown

_SYNTHETIC = 150
_BANDS = (0.0, 0.7, SURE, 1.0)
_NAMES: dict[Language, str] = {"zh": "Chinese", "en": "English"}
_THIS = "this release"
_REPORT = """# Typos

`python -m scripts.evaluations.typos DATA CACHE --release CHECKOUT...` writes this page, with the default models and
settings. Each set is split into a half that the weights were fitted on and a half that they were not. Every figure is
from the second, unless it says otherwise. Ranges are 95% intervals.

## Manuals

Paragraphs of Markdown, before their authors' own typo fixes, each as a file of its own. About a third of the fixes are
rewordings. A fix is listed if a finding's first suggestion makes it, or if `typos` or codespell flags its word.

{fixes}
Well-edited pages of the same manuals. They may still hold typos, so a finding is not always a false alarm.

{pages}
{flagged}
## Sentences

Each is checked on its own. A hit is a faulty sentence made wholly right, or in English a marked word. A finding that
mends an unmarked typo counts as wrong, and these sets have many. The learners' set marks only wrong characters.

{sentences}
### Against earlier releases

The paired test is McNemar's exact one, on the sentences that only one of two releases leaves wholly right.

{releases}
### Right and wrong findings, by kind

From the manuals' paragraphs and pages, and from the sets of sentences with real typos.

{kinds}
### Findings that are right, by their confidence

{calibration}
![Confidence](typos.png)
"""


class Measured(NamedTuple):
    name: str
    cases: Sequence[tuple[Example, Checked]]
    rows_for_work: float = 0

    @property
    def mended(self) -> tuple[int, int]:
        """Of marked words where only those are known, and else of whole sentences."""
        if any(case.marked for case, _ in self.cases):
            hits = [
                min(len(case.marked), sum(case.is_mended_by(f.edit) for f in got.findings)) for case, got in self.cases
            ]
            return sum(hits), sum(len(case.marked) for case, _ in self.cases)
        faulty = [got.corrected == case.right for case, got in self.cases if case.written != case.right]
        return sum(faulty), len(faulty)

    @property
    def alarms(self) -> tuple[int, int]:
        sound = [bool(got.findings) for case, got in self.cases if case.written == case.right and not case.marked]
        return sum(sound), len(sound)

    @property
    def f1(self) -> str:
        """A hit is a faulty sentence made wholly right."""
        changed = sum(bool(got.findings) for _, got in self.cases)
        return f"{2 * self.mended[0] / (changed + self.mended[1]):.3f}" if self.mended[1] and self.alarms[1] else ""

    @property
    def verdicts(self) -> list[tuple[Finding, bool]]:
        return [(finding, case.is_mended_by(finding.edit)) for case, got in self.cases for finding in got.findings]

    def right_among(self, low: float, high: float) -> tuple[int, int]:
        found = [is_right for finding, is_right in self.verdicts if low <= finding.confidence < high]
        return sum(found), len(found)


def share(count: int, total: int) -> str:
    low, high = wilson_interval(count, total)
    return f"{count / total:.1%} of {total} ({low:.0%} to {high:.0%})" if total else ""


def paired(first: Sequence[bool], second: Sequence[bool]) -> str:
    counts = Counter(zip(first, second, strict=True))
    lost, won = counts[True, False], counts[False, True]
    return f"+{won} −{lost}, p = {binomtest(won, won + lost).pvalue if won + lost else 1:.2g}"


def sets(data: Path, language: Language) -> dict[str, list[Example]]:
    def of(pairs: Sequence[Pair]) -> list[Example]:
        return [Example("", *pair) for pair in pairs]

    sound = typo_sets.sound(data, language, "report")
    if language == "zh":
        found = {
            "native Chinese": of(typo_sets.native_chinese(data, "report")),
            "learners' Chinese": of(typo_sets.learners_chinese(data, "report")),
            "Chinese Wikipedia": of([Pair(text, text) for text in sound]),
        }
    else:
        marked = typo_sets.marked_english(data, "report")
        found = {
            "English web text with marked typos": [Example("", text, text, 1, typos) for text, typos in marked.items()],
            "English web text with none marked, or known to codespell": of(
                [Pair(text, text) for text in sound if not typo_sets.listed_typos(text)]
            ),
        }
    for name, corrupt in ARRANGEMENT.items():
        texts = random.Random(name).sample(sound, len(sound))
        found[f"{_NAMES[language]}, synthetic: {name}"] = of(typo_sets.corrupted(texts, corrupt, _SYNTHETIC))
    return found


def measure_sentences(data: Path, cache: Path, language: Language) -> Iterator[Measured]:
    task = Checking((pppl.load().through(passes := PassCache(cache / f"{language}.db")),))
    for name, cases in sets(data, language).items():
        texts, before = [case.written for case in cases], passes.rows
        results = list(zip(cases, task.run(texts), strict=True))
        yield Measured(name, results, (passes.rows - before) / sum(map(task.work, texts)))


def release_rows(now: Measured, releases: Sequence[Path], cache: Path) -> Iterator[list[str]]:
    cases = [case for case, _ in now.cases]
    texts = [case.written for case in cases]
    runs = [
        Measured(each.name, list(zip(cases, release_on_sentences(each, cache, texts), strict=True)))
        for each in releases
    ]
    earlier = None
    for run in [*runs, now._replace(name=_THIS)]:
        right = [got.corrected == case.right for case, got in run.cases]
        by_kind = Counter((finding.kind, is_right) for finding, is_right in run.verdicts)
        kinds = ", ".join(f"{kind} {by_kind[kind, True]}:{by_kind[kind, False]}" for kind in get_args(Kind)[:-1])
        yield [now.name, run.name, run.f1, paired(earlier, right) if earlier else "", kinds]
        earlier = right


def _is_a_step(pair: Pair, after: str) -> bool:
    """Whether all that has changed is a part of the author's fix."""
    done, left = OSA.distance(pair.written, after), OSA.distance(after, pair.right)
    return done > 0 and done + left == OSA.distance(*pair)


def _makes_the_fix(pair: Pair, finding: Finding) -> bool:
    return _is_a_step(pair, EditedText(pair.written, [finding.edit]).text)


def _contenders(pages: Sequence[str], task: Checking, release: Path | None, cache: Path) -> dict[str, list[Checked]]:
    earlier = {release.name: release_on_pages(release, cache, pages)} if release else {}
    return earlier | {_THIS: list(task.run(parsed(page, "markdown") for page in pages))}


def fix_rows(
    language: Language, pairs: Sequence[Pair], results: Mapping[str, Sequence[Checked]]
) -> Iterator[list[object]]:
    label = f"{len(pairs)} {_NAMES[language]} fixes"
    for name in PEERS if language == "en" else ():
        listed = applied = wrong = 0
        for pair, (words, after) in zip(pairs, peer_on_pages(name, [each.written for each in pairs]), strict=True):
            old, new = (Counter(re.findall(r"[A-Za-z]+", text)) for text in pair)
            listed += any(word in old - new for word in words)
            applied += _is_a_step(pair, after)
            wrong += after != pair.written and not _is_a_step(pair, after)
        yield [label, name, listed, "", applied, wrong]
    earlier = None
    for name, checked in results.items():
        judged = [
            [(f, _makes_the_fix(pair, f)) for f in got.findings] for pair, got in zip(pairs, checked, strict=True)
        ]
        is_listed = [any(is_right for _, is_right in own) for own in judged]
        applied = sum(any(is_right and f.is_sure for f, is_right in own) for own in judged)
        wrong = sum(f.is_sure and not is_right for own in judged for f, is_right in own)
        yield [label, name, sum(is_listed), paired(earlier, is_listed) if earlier else "", applied, wrong]
        earlier = is_listed


def _in_context(page: Checked, finding: Finding) -> str:
    before, after = page.text[max(0, finding.start - 25) : finding.start], page.text[finding.end : finding.end + 25]
    shown = " ".join(f"{before}[{finding.original} → {finding.suggestions[0].text}]{after}".split())
    return "`" + shown.replace("`", "").replace("|", "\\|").replace("](", "] (") + "`"


def measure_manuals(data: Path, cache: Path, release: Path | None) -> tuple[dict[str, str], list[tuple[Finding, bool]]]:
    """The tables, and this release's findings with whether each is right."""
    task = Checking((pppl.load().through(PassCache(cache / "manuals.db")),))
    fixes, counts, flagged, verdicts = list[list[object]](), [], [], []
    for language in "en", "zh":
        pairs = typo_manuals.fixes(data, language, "report")
        results = _contenders([pair.written for pair in pairs], task, release, cache)
        fixes += fix_rows(language, pairs, results)
        verdicts += [
            (f, _makes_the_fix(p, f)) for p, got in zip(pairs, results[_THIS], strict=True) for f in got.findings
        ]
    halves: dict[Part, str] = {"report": "not fitted on", "tune": "fitted on"}
    for part, label in halves.items():
        results = _contenders(pages := typo_manuals.pages(data, part), task, release, cache)
        for name, checked in results.items():
            findings = [finding for page in checked for finding in page.findings]
            counts.append([f"{len(pages)} pages, {label}", name, len(findings), sum(f.is_sure for f in findings)])
        own = [(page, finding) for page in results[_THIS] for finding in page.findings]
        flagged += [[label, _in_context(page, finding), f"{finding.confidence:.2f}"] for page, finding in own]
        verdicts += [(finding, False) for _, finding in own] if part == "report" else []
    header = ["set", "checker", "listed", "against the row above", "applied by the fix", "other changes by the fix"]
    return {
        "fixes": markdown(header, fixes),
        "pages": markdown(["set", "checker", "findings", "applied by the fix"], counts),
        "flagged": markdown(["pages", "finding of this release", "confidence"], flagged),
    }, verdicts


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("cache", type=Path, help="folder that keeps the model's output between runs")
    parser.add_argument("--release", type=Path, nargs="*", default=[], help="checkouts named by version, oldest first")
    given = parser.parse_args()
    tables, in_manuals = measure_manuals(given.data, given.cache, given.release[-1] if given.release else None)
    measured = [each for language in _NAMES for each in measure_sentences(given.data, given.cache, language)]
    faulty = [each for each in measured if each.mended[1] and "synthetic" not in each.name]

    header = ["set", "mended", "F1", "sound sentences changed", "rows computed, over the stated work"]
    rows = [[m.name, share(*m.mended), m.f1, share(*m.alarms), f"{m.rows_for_work:.2f}"] for m in measured]
    tables["sentences"] = markdown(header, rows)
    header = ["set", "release", "F1", "against the row above", "findings by kind, right:wrong"]
    tables["releases"] = markdown(
        header, [row for m in faulty if m.f1 for row in release_rows(m, given.release, given.cache)]
    )
    rows = []
    for name, verdicts in [("manuals", in_manuals), *((each.name, each.verdicts) for each in faulty)]:
        counts = Counter((finding.kind, is_right) for finding, is_right in verdicts)
        rows.append([name, *(f"{counts[kind, True]}:{counts[kind, False]}" for kind in get_args(Kind))])
    tables["kinds"] = markdown(["set", *get_args(Kind)], rows)
    labels = [f"{low} to {high}" for low, high in pairwise(_BANDS)]
    bands = list(pairwise([*_BANDS[:-1], float("inf")]))
    rows = [[each.name, *(share(*each.right_among(*band)) for band in bands)] for each in faulty]
    (RESULTS / "typos.md").write_text(_REPORT.format(**tables, calibration=markdown(["set", *labels], rows)), "utf-8")

    figure, panel = plt.subplots(figsize=(6, 3.5), layout="constrained")
    for each in faulty:
        shares = [right / total if total else float("nan") for right, total in (each.right_among(*b) for b in bands)]
        panel.plot(labels, shares, "o-", label=each.name)
    panel.set(xlabel="confidence", ylabel="share of findings that are right", ylim=(0, 1.03))
    panel.legend(loc="lower right")
    figure.savefig(RESULTS / "typos.png", dpi=110)


if __name__ == "__main__":
    main()
