"""`pppl train reward` and `pppl train policy`"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pppl.cli.feedback import counted, say
from pppl.cli.train import AnyBase, Folder, report_skipped, train_with_progress
from pppl.errors import Option, PpplError, TextError
from pppl.loading import open_scorer
from pppl.nbest.options import NbestOptions
from pppl.nbest.reading import read_groups
from pppl.options import LoadOptions
from pppl.tables.options import InputOptions
from pppl.tasks.reranking.groups import Group
from pppl.text.characters import VISIBLE
from pppl.text.language import language_of
from pppl.training.corpus import Corpus
from pppl.training.options import Destination, PolicyOptions, Schedule, TopLayers

if TYPE_CHECKING:
    from pppl.training.preferences.reward import Rated, RewardTraining


def reward(
    file: Annotated[Path, typer.Argument(metavar="GROUPS", help="What `pppl rank` reads, with ratings or references.")],
    output: Folder,
    model: AnyBase = "auto",
    *,
    top: TopLayers,
    schedule: Schedule,
    destination: Destination,
    reading: NbestOptions,
    load: LoadOptions,
) -> int:
    """Learn a score from rated candidates, for `pppl rank` and `pppl train policy`."""
    from pppl.training.preferences.base import StartingModel, hold_out_prompts
    from pppl.training.preferences.reward import RewardTraining

    paths = [file, *([schedule.validation] if schedule.validation else [])]
    files = [list(read_groups(path, reading)) for path in paths]
    if model == "auto":
        model = language_of("\n".join(each.text for group in files[0][:200] for each in group.candidates))
    task, problems = RewardTraining(StartingModel(model, load, top.layers)), list[str]()
    rated = [list(_with_pairs(groups, task, problems)) for groups in files]
    if problems:
        say(f"Left out {counted(len(problems), 'group')} that could not be read. The first: {problems[0]}", "red")
    for path, groups, usable in zip(paths, files, rated, strict=True):
        if not usable:
            raise PpplError(f'{path} has no pairs: groups need a "reference", or candidates with different "rating"s.')
        say(f"{len(usable):,} of the {counted(len(groups), 'group')} in {path} have a better and a worse candidate.")
    training, validation = hold_out_prompts(rated, task, schedule)
    train_with_progress(task, training, validation, output, schedule, destination)
    return int(bool(problems))


def _with_pairs(groups: list[Group], task: "RewardTraining", problems: list[str]) -> Iterator["Rated"]:
    """Candidates that are blank or have no rating are in no pair."""
    for group in groups:
        judged = zip(group.candidates, group.merits, strict=True)
        candidates = [(each.text, merit) for each, merit in judged if merit is not None and VISIBLE.search(each.text)]
        if group.error:
            problems.append(group.error)
        elif len({merit for _, merit in candidates}) > 1:
            try:
                task.encode((group.context, candidates))
            except TextError as error:
                problems.append(f"Group {group.id}: {error}")
            else:
                yield group.context, candidates


def policy(
    file: Annotated[Path, typer.Argument(metavar="PROMPTS", help="Any file that `pppl score` reads.")],
    output: Folder,
    model: Annotated[str, typer.Option("--model", "-m", help="The GPT-style model to start from.")],
    reward: Annotated[str, typer.Option(help="A reward model, or any model that `pppl score` takes.")],
    corpus: Annotated[Path | None, typer.Option(help="Plain text whose likelihood the model should keep.")] = None,
    *,
    options: PolicyOptions,
    top: TopLayers,
    schedule: Schedule,
    destination: Destination,
    reading: InputOptions,
    load: LoadOptions,
) -> int:
    """Tune a generator by PPO, so that its responses to prompts earn more reward."""
    if not corpus and options.corpus_weight is not None:
        raise PpplError(Option("corpus_weight"), " needs ", Option("corpus"), ".")
    if reading.context_column:
        raise PpplError("A prompt has no context. Name the prompts' column with ", Option("column"), ".")
    files = [Corpus(path, reading) for path in (file, schedule.validation) if path]
    plain = [Corpus(corpus, InputOptions(encoding=reading.encoding))] if corpus else []
    prompts, texts = [[(text,) for text in each.texts] for each in files], [*(plain[0].texts if plain else ())]

    from pppl.training.preferences.base import StartingModel, hold_out_prompts
    from pppl.training.preferences.policy import PolicyTraining

    scorer = open_scorer(reward, load).for_group(files[0].texts[:1000])
    scorer = scorer.using(fast="fast" not in scorer.family.refused_options)
    task = PolicyTraining(StartingModel(model, load, top.layers), scorer, options, texts)
    training, validation = ([prompt for (prompt,) in part] for part in hold_out_prompts(prompts, task, schedule))
    train_with_progress(task, training, validation, output, schedule, destination)
    return max(map(report_skipped, files + plain))
