"""Runs a job from its sources to its output, carrying on from wherever an earlier run stopped."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, tee
from pathlib import Path
from typing import IO, Any

from pppl.errors import Option, PpplError
from pppl.io.files import writing
from pppl.io.source import Source, output_mode
from pppl.jobs.job import Entry, Input, Job, Outcome, Results, pooled
from pppl.jobs.output import Output, Target
from pppl.jobs.progress import Listener, Progress
from pppl.jobs.receipts import STATE
from pppl.jobs.shards import Shard, check_shards, left_over, note_output, shards_of, with_partitions
from pppl.jobs.workers import Workers
from pppl.jobs.workspace import Journal, Workspace
from pppl.reports import Format
from pppl.reports.summary import Summary
from pppl.score import RULES_VERSION
from pppl.types import Record

RECORDS = "records.jsonl"
_FINISHED_SHARDS = "finished.txt"


@dataclass(frozen=True)
class Runner:
    restart: bool = False
    workers: Workers = field(default_factory=Workers)
    listener: Listener | None = None

    def run(self, job: Job, sources: Sequence[Source], target: Target) -> Outcome:
        """A folder gets an output for each source. Anything else gets one for them all.

        An `Output` takes a report. A plain `Target` takes the user's own rows, in a format that the writer picks.
        """
        target.check(*(source.path for source in sources if not source.texts))
        if target.folder:
            outcome = self.run_shards(job, shards := shards_of(sources, target))
            self.note(left_over(shards))
            return outcome
        format = target.chosen if isinstance(target, Output) else "jsonl"
        with ExitStack() as stack:
            whole = bool(target.file) or job.reads_twice or len(sources) > 1
            sources = [stack.enter_context(source.copied(whole)) for source in with_partitions(sources)]
            stamps = [source.stamp() for source in sources]
            opened = stack.enter_context(_opened(job, sources))
            run = _Run(job, self.workers, stack.enter_context(self._progress(job, sources)))
            if target.file:
                workspace = Workspace(target.file)
                with workspace.held(RECORDS):
                    job = self._begin(job, workspace, {"input": [source.digest() for source in sources]})
                    outcome = replace(run, job=job).to_file(opened, sources, stamps, format, workspace)
                    note_output(target.file, sources)
                    workspace.finish()
                    return self._noted(outcome)
            if self.workers.are_remote:
                run = replace(run, job=replace(job, precisions=self._resolved(job)["precisions"]))
            with writing(target.path) as stream:
                make_way = self.listener.make_way if self.listener and target.on_terminal else None
                return replace(run, before_output=make_way).to_stream(opened, sources, format, stream)

    def run_shards(self, job: Job, shards: Sequence[Shard]) -> Outcome:
        check_shards(shards)
        for shard in shards:
            _check_readable(job, shard.source)
        folder, total = shards[0].folder, Outcome()
        workspace = Workspace(folder, folder / STATE / "unfinished")
        with workspace.held(_FINISHED_SHARDS), self._progress(job, [shard.source for shard in shards]) as progress:
            job = self._begin(job, workspace, {})
            if progress and self.workers.are_remote and (due := [each for each in shards if not each.output.exists()]):
                progress.try_on(self.workers, job, min(len(due), self.workers.count()), len(due) / len(shards))
            run_one = partial(_run_shard, job, self.restart, None if self.workers.are_remote else progress)
            for outcome in self.workers.map(partial(run_one, shard) for shard in shards):
                total.summary.merge(outcome.summary)
                total.totals += outcome.totals
                total.skipped += outcome.skipped
                if not outcome.skipped:
                    (workspace.folder / _FINISHED_SHARDS).write_text(str(len(total.totals)))
                if progress and (outcome.skipped or self.workers.are_remote):
                    progress.reused(outcome.summary.resumed)
                    progress.finished(outcome.summary.rows - outcome.summary.resumed)
            workspace.finish()
        if not total.summary.rows:
            raise PpplError(f"The input has no {job.items}.")
        return self._noted(total)

    def note(self, message: str | None) -> None:
        if message and self.listener:
            self.listener.note(message)
        elif message:
            warnings.warn(message, stacklevel=2)

    def _noted(self, outcome: Outcome) -> Outcome:
        if self.listener and outcome.summary.resumed:
            self.listener.resumed(outcome.summary.resumed, outcome.skipped)
        return outcome

    def _progress(self, job: Job, sources: Sequence[Source]) -> AbstractContextManager[Progress | None]:
        if not self.listener or sources[0].is_typed:
            return nullcontext()
        return closing(Progress(job.task, job.read, sources, self.listener))

    def _resolved(self, job: Job) -> Record:
        return next(self.workers.map([job.resolved]))

    def _begin(self, job: Job, workspace: Workspace, inputs: Record) -> Job:
        """The job with the precisions of its unfinished work. Raises if that work cannot be joined."""
        stored = {} if self.restart else workspace.stored()
        outdated = bool(stored) and stored["asked"].get("rules", 0) < RULES_VERSION
        if outdated and self.listener:
            self.listener.note("An earlier pppl began this job, and scored by other rules. Its rows are scored again.")
        asked, resolved = {**inputs, **job.asked(), "rules": RULES_VERSION}, self._resolved(job)
        if "quoting" in asked:  # A reader may ask for it halfway, and a record is reused only for its own item.
            asked["quoting"] = None
        chosen = workspace.begin(asked, resolved, self.restart or outdated, job.defaults())
        job = replace(job, precisions=chosen["precisions"])
        if chosen != resolved and chosen != self._resolved(job):
            raise workspace.conflict(f"was begun with another version or setting of {job.task.scorer.name}")
        return job


@contextmanager
def _opened(job: Job, sources: Sequence[Source]) -> Iterator[Input]:
    with pooled(job.read, sources) as opened:
        if (first := next(opened.entries, None)) is None:
            raise PpplError(f"The input has no {job.items}.")
        yield opened._replace(entries=chain([first], opened.entries))


def _check_readable(job: Job, source: Source) -> None:
    """A wrong column, or a file that is no shard, fails now and not hours into the job."""
    try:
        with job.read(source):
            pass
    except PpplError as error:
        advice = " If it is not one of the inputs, start its name with _ to leave it out." * bool(source.inner_path)
        raise PpplError(*error.parts, advice, line=error.line) from None


def _run_shard(job: Job, restart: bool, progress: Progress | None, shard: Shard) -> Outcome:
    source, workspace = shard.source, shard.workspace
    if not (shard.folder / STATE).is_dir():
        raise PpplError(f"A worker cannot see {shard.folder.absolute()}. Every node needs it at that path.")
    with workspace.held(RECORDS):
        stamps, inputs = [source.stamp()], {"input": [source.digest()]}
        made_from = {**inputs, **job.asked(), **job.resolved(), "rules": RULES_VERSION, "format": shard.format}
        if not restart and (stored := shard.receipt.outcome(made_from, job.defaults())):
            outcome = Outcome(Summary.of(stored["summary"]), stored["totals"], skipped=1)
        else:
            job = Runner(restart)._begin(job, workspace, inputs)
            with job.read(source) as opened:
                outcome = _Run(job, Workers(), progress).to_file(opened, [source], stamps, shard.format, workspace)
            shard.receipt.write(made_from, {"summary": outcome.summary.to_dict(), "totals": outcome.totals})
        workspace.finish()
    if outcome.summary.first_error:
        outcome.summary.first_error = f"{source.name}: {outcome.summary.first_error}"
    return outcome


@dataclass(frozen=True)
class _Run:
    """One pass over an input: each entry goes through the task, into the journal and on to the writer."""

    job: Job
    workers: Workers
    progress: Progress | None
    before_output: Callable[[], None] | None = None

    def to_file(
        self, opened: Input, sources: Sequence[Source], stamps: Sequence[object], format: Format, workspace: Workspace
    ) -> Outcome:
        output = writing(workspace.output, workspace.draft, output_mode(sources))
        with (workspace.folder / RECORDS).open("a+b") as file, output as stream:
            outcome = self.to_stream(opened, sources, format, stream, Journal(file), workspace.output)
            for source, stamp in zip(sources, stamps, strict=True):
                if source.stamp() != stamp:
                    raise PpplError(
                        f"{source.name} changed while it was being read. Restore it and run the same command, or pass ",
                        *(Option("restart", True), "."),
                    )
        return outcome

    def to_stream(
        self,
        opened: Input,
        sources: Sequence[Source],
        format: Format,
        stream: IO[bytes],
        journal: Journal | None = None,
        output: Path | None = None,
    ) -> Outcome:
        summary, save = Summary(), journal.save if journal else stream.flush
        # Someone who is typing wants each answer at once, and not when a batch is full.
        parts = ([entry] for entry in opened.entries) if sources[0].is_typed else [opened.entries]
        pairs = chain.from_iterable(self._pairs(iter(part), summary, journal, save) for part in parts)
        totals = self.job.write(Results(pairs, format, sources, opened, output), stream)
        for _ in pairs:  # The writer may have needed only some, but all count.
            pass
        return Outcome(summary, [totals or {}])

    def _pairs(
        self, entries: Iterator[Entry], summary: Summary, journal: Journal | None, save: Callable[[], None]
    ) -> Iterator[tuple[Entry, Record]]:
        if journal:
            for entry in entries:
                if (record := {} if entry.item is None else journal.replay(entry.item)) is None:
                    entries = chain([entry], entries)
                    break
                yield entry, _counted(entry, record, summary)
            if journal.replayed_bytes:
                summary.mark_resumed()
            if self.progress:
                self.progress.reused(summary.rows)
        if self.progress and self.workers.are_remote:
            self.progress.try_on(self.workers, self.job, self.workers.count())
        unsaved = 0

        def pause() -> None:
            nonlocal unsaved
            count, unsaved = unsaved, 0
            save()
            if self.progress:
                self.progress.finished(count)

        def items(ahead: Iterable[Entry]) -> Iterator[Any]:
            for entry in ahead:
                if entry.item is not None:
                    yield entry.item
                if unsaved:  # The task asks for more, so it is about to spend time on its next batch.
                    pause()

        listed, ahead = tee(entries)
        records = self.workers.records(self._watched_job(), items(ahead))
        for entry in listed:
            record = _counted(entry, {} if entry.item is None else next(records), summary)
            if journal and entry.item is not None:
                journal.add(entry.item, record)
            if self.before_output:
                self.before_output()
            unsaved += 1
            yield entry, record
        pause()

    def _watched_job(self) -> Job:
        if not self.progress or self.workers.are_remote:
            return self.job
        return replace(self.job, task=self.job.task.with_scorers(self.progress.watching))


def _counted(entry: Entry, record: Record, summary: Summary) -> Record:
    if entry.error:
        record["error"] = str(entry.error)
    place = ""
    if record.get("error"):  # A reader's error names its own line.
        place = f"{entry.file}: " * bool(entry.file) + f"Line {entry.line}: " * bool(entry.line and not entry.error)
    summary.add(record, place)
    return record
