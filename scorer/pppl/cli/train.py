"""`pppl train`"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pppl.batch.rows import InputOptions
from pppl.cli.feedback import Bar, counted, resumable, say
from pppl.options import DeviceOptions, LoadOptions
from pppl.reports.shading import rounded
from pppl.training.corpus import Corpus
from pppl.training.options import AdaptOptions, CharOptions, Destination, EmbeddingOptions, NgramOptions, Schedule

if TYPE_CHECKING:
    from pppl.training.loop import Lesson, Outcome

CorpusFile = Annotated[Path, typer.Argument(metavar="CORPUS", help="Any file that `pppl score` reads.")]
Folder = Annotated[Path, typer.Option("--output", "-o", help="The folder to write, which `-m` then opens.")]
Base = Annotated[str, typer.Option("--model", "-m", help="zh, en or another BERT; auto goes by the corpus.")]


def ngram(
    corpus: CorpusFile, output: Folder, *, options: NgramOptions, destination: Destination, reading: InputOptions
) -> int:
    """Count an n-gram model."""
    from pppl.training.ngram import train_ngram

    texts = Corpus(corpus, reading)
    with Bar() as bar:
        on_work = bar.watch(None)

        def counting() -> Iterator[str]:
            for number, text in enumerate(texts):
                if on_work and number % 10_000 == 0:
                    on_work(1)
                yield text

        tokens, types = train_ngram(counting(), output, options, destination)
    say(f"Wrote {output}: {counted(tokens, 'token')}, {types:,} of them different.")
    return _status(texts)


def char(
    corpus: CorpusFile,
    output: Folder,
    *,
    options: CharOptions,
    schedule: Schedule,
    destination: Destination,
    reading: InputOptions,
    machine: DeviceOptions,
) -> int:
    """Train a character MLP."""
    from pppl.engines.hardware import open_device
    from pppl.training.char import CharLesson

    return _run(CharLesson(options, open_device(machine)), Corpus(corpus, reading), output, schedule, destination)


def embedding(
    corpus: CorpusFile,
    output: Folder,
    model: Base = "auto",
    *,
    options: EmbeddingOptions,
    schedule: Schedule,
    destination: Destination,
    reading: InputOptions,
    load: LoadOptions,
) -> int:
    """Train a small left-to-right model on BERT's frozen embeddings."""
    from pppl.training.embedding import EmbeddingLesson

    texts = Corpus(corpus, reading)
    return _run(EmbeddingLesson(model, texts.texts, options, load), texts, output, schedule, destination)


def adapt(
    corpus: CorpusFile,
    output: Folder,
    model: Base = "auto",
    *,
    options: AdaptOptions,
    schedule: Schedule,
    destination: Destination,
    reading: InputOptions,
    load: LoadOptions,
) -> int:
    """Continue BERT's pretraining on your text, masking whole words."""
    from pppl.training.adapt import AdaptLesson

    texts = Corpus(corpus, reading)
    return _run(AdaptLesson(model, texts.texts, options, load), texts, output, schedule, destination)


def _run(lesson: "Lesson", corpus: Corpus, output: Path, schedule: Schedule, destination: Destination) -> int:
    from pppl.training.loop import train

    held_out = Corpus(schedule.validation, corpus.reading) if schedule.validation else None
    validation = held_out.texts if held_out else None
    with resumable(), Bar() as bar:
        on_work = None
        started = False

        def on_step(outcome: "Outcome") -> None:
            nonlocal on_work, started
            if not started:
                resumed = f" Resuming at step {outcome.step}." * bool(outcome.step)
                say(f"Validation perplexity before: {rounded(outcome.before)}.{resumed}")
                on_work, started = bar.watch([outcome.steps - outcome.step]), True
                return
            if outcome.best_step == outcome.step:
                say(f"step {outcome.step} of {outcome.steps}: {outcome.after:,.3f}", "dim")
            if on_work:
                on_work(1)

        outcome = train(lesson, corpus.texts, output, schedule, destination, validation, on_step)
    say(f"Validation perplexity after: {outcome.after:,.3f}, at step {outcome.best_step}. Wrote {output}.")
    if not outcome.best_step:
        say("Training never improved on the start. Try more text, or a lower --learning-rate.", "red")
    return max(map(_status, filter(None, [corpus, held_out])))


def _status(corpus: Corpus) -> int:
    if corpus.skipped:
        rows = f"{counted(corpus.skipped, 'row')} of {corpus.path}"
        say(f"Left out {rows} that could not be read. The first: {corpus.first_error}", "red")
    return int(corpus.skipped > 0)
