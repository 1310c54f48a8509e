"""`pppl train`"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pppl.cli.feedback import Bar, counted, resumable, say
from pppl.errors import Option, PpplError
from pppl.options import DeviceOptions, LoadOptions
from pppl.tables.options import InputOptions
from pppl.training.corpus import Corpus, hold_out
from pppl.training.options import AdaptOptions, CharOptions, Destination, EmbeddingOptions, NgramOptions, Schedule

if TYPE_CHECKING:
    from pppl.training.loop import Example, Outcome, TrainingTask

CorpusFile = Annotated[Path, typer.Argument(metavar="CORPUS", help="Any file or folder that `pppl score` reads.")]
Folder = Annotated[Path, typer.Option("--output", "-o", help="The folder to write, which `-m` then opens.")]
NgramOutput = Annotated[Path, typer.Option("--output", "-o", help="The folder to write, or a file .arpa or .arpa.gz.")]
AnyBase = Annotated[str, typer.Option("--model", "-m", help="A BERT- or GPT-style model; auto picks zh or en.")]
Base = Annotated[str, typer.Option("--model", "-m", help="zh, en or another BERT; auto goes by the corpus.")]


def ngram(
    corpus: CorpusFile, output: NgramOutput, *, options: NgramOptions, destination: Destination, reading: InputOptions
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
    return report_skipped(texts)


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
    from pppl.training.char import CharTraining

    return train_on_corpus(
        CharTraining(options, open_device(machine)), Corpus(corpus, reading), output, schedule, destination
    )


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
    from pppl.training.embedding import EmbeddingTraining

    texts = Corpus(corpus, reading)
    return train_on_corpus(EmbeddingTraining(model, texts.texts, options, load), texts, output, schedule, destination)


def adapt(
    corpus: CorpusFile,
    output: Folder,
    model: AnyBase = "auto",
    *,
    options: AdaptOptions,
    schedule: Schedule,
    destination: Destination,
    reading: InputOptions,
    load: LoadOptions,
) -> int:
    """Fine-tune a BERT- or GPT-style model on your text, or a GPT on the responses to prompts."""
    from pppl.training.adapt import Adaptation
    from pppl.training.preferences.adapt import CausalAdaptation
    from pppl.training.preferences.base import StartingModel, hold_out_prompts, is_left_to_right

    texts = Corpus(corpus, reading)
    if not is_left_to_right(model):
        if reading.context_column:
            raise PpplError(Option("context_column"), " needs a GPT-style model. Name one with ", Option("model"), ".")
        return train_on_corpus(Adaptation(model, texts.texts, options, load), texts, output, schedule, destination)
    task: TrainingTask[Any] = CausalAdaptation(StartingModel(model, load, options.layers, options.segmented))
    if not reading.context_column:
        return train_on_corpus(task, texts, output, schedule, destination)
    corpora = [texts, *([Corpus(schedule.validation, reading)] if schedule.validation else [])]
    examples = hold_out_prompts([list(each.with_contexts()) for each in corpora], task, schedule)
    train_with_progress(task, *examples, output, schedule, destination)
    return max(map(report_skipped, corpora))


def train_on_corpus(
    task: "TrainingTask[Any]", corpus: Corpus, output: Path, schedule: Schedule, destination: Destination
) -> int:
    """Returns the exit status."""
    corpora = [corpus]
    if schedule.validation:
        corpora.append(Corpus(schedule.validation, corpus.reading))
        training, validation = (each.texts for each in corpora)
    else:
        training, validation = hold_out(
            corpus.texts, schedule.validation_share, task.most_validation_texts, schedule.seed
        )
    if set(validation) <= set(training):
        say("Every validation text is also trained on, so the figures below say nothing of new text.")
    train_with_progress(task, training, validation, output, schedule, destination)
    return max(map(report_skipped, corpora))


def train_with_progress(
    task: "TrainingTask[Example]",
    training: "list[Example]",
    validation: "list[Example]",
    output: Path,
    schedule: Schedule,
    destination: Destination,
) -> "Outcome":
    from pppl.training.loop import train

    with resumable(), Bar() as bar:
        on_work = None
        started = False

        def on_step(outcome: "Outcome") -> None:
            nonlocal on_work, started
            if not started:
                resumed = f" Resuming at step {outcome.step}." * bool(outcome.step)
                say(f"Validation {task.criterion} before: {outcome.before:,.3f}.{resumed}")
                on_work, started = bar.watch([outcome.steps - outcome.step]), True
                return
            if outcome.history and outcome.history[-1]["step"] == outcome.step:
                figures = [f"{name} {value:,.3f}" for name, value in outcome.history[-1].items() if name != "step"]
                say(f"step {outcome.step} of {outcome.steps}: {', '.join(figures)}", "dim")
            if on_work:
                on_work(1)

        outcome = train(task, training, validation, output, schedule, destination, on_step)
    say(f"Validation {task.criterion} after: {outcome.after:,.3f}, at step {outcome.best_step}. Wrote {output}.")
    return outcome


def report_skipped(corpus: Corpus) -> int:
    """Returns the exit status."""
    if corpus.skipped:
        rows = f"{counted(corpus.skipped, 'row')} of {corpus.path}"
        say(f"Left out {rows} that could not be read. The first: {corpus.first_error}", "red")
    return int(corpus.skipped > 0)
