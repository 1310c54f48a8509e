"""`pppl train distill`"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pppl.cli.feedback import Bar, counted, say
from pppl.cli.train import Base, CorpusFile, Folder, train_on_corpus
from pppl.loading import open_scorer
from pppl.options import LoadOptions
from pppl.tables.options import InputOptions
from pppl.training.corpus import Corpus
from pppl.training.distill.sample import sample_corpus
from pppl.training.options import Destination, DistillOptions, Schedule

if TYPE_CHECKING:
    from pppl.training.distill.labels import Labelled

_FEWEST_SAMPLED_TEXTS = 10_000
_SOUND_AGREEMENT = 0.9


def distill(
    corpus: CorpusFile,
    output: Folder,
    model: Base = "auto",
    *,
    options: DistillOptions,
    schedule: Schedule,
    destination: Destination,
    reading: InputOptions,
    load: LoadOptions,
) -> int:
    """Train a student that estimates BERT's scores in one pass, for very large corpora."""
    from pppl.training.distill.agreement import measure_agreement
    from pppl.training.distill.task import Distillation

    def with_progress(labelled: "Iterator[Labelled]") -> "Iterator[Labelled]":
        say(f"Labelling up to {counted(options.tokens, 'token')} with {task.teacher.name}.")
        with Bar() as bar:
            advance, tokens = bar.watch([options.tokens]), 0
            for each in labelled:
                tokens += len(each.logprobs)
                if advance:
                    advance(len(each.logprobs))
                yield each
        say(f"Labelled {counted(tokens, 'token')}. Labelling the held-out texts, and preparing the student.")

    texts = Corpus(corpus, reading)
    texts.texts = sample_corpus(texts, max(options.tokens, _FEWEST_SAMPLED_TEXTS), schedule.seed)
    task = Distillation(model, texts.texts, options, schedule.seed, load, with_progress)
    status = train_on_corpus(task, texts, output, schedule, destination)
    found = measure_agreement(open_scorer(output, load), task.teacher, task.held_out)
    order = "unknown" if found.spearman is None else f"{found.spearman:.3f}"
    say(
        f"Agreement with the teacher on {counted(found.texts, 'held-out text')}: Spearman {order}, "
        f"median error of ppl {found.median_error:.0%}."
    )
    say(f"Speed-up over the teacher: {found.speed_up:,.1f}x, at {found.tokens_per_second:,.0f} tokens a second.")
    if (found.spearman or 0) < _SOUND_AGREEMENT:
        say("That agreement is low. Give more text and more --tokens, or use the teacher with --passes 4.", "yellow")
    return status
