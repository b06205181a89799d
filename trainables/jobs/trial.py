"""A job from its last checkpoint to its stored result, scored on validation data."""

import time
from collections.abc import Iterator
from dataclasses import replace

from datagen.storage.result import Result
from trainables.evaluation.headline import headline_accuracy
from trainables.evaluation.run_record import FinalRunRecord, RunRecord
from trainables.jobs.checkpoints import Checkpoints
from trainables.jobs.job import Job
from trainables.jobs.progress import Progress, TaskReport
from trainables.jobs.tensorboard import write_curves
from trainables.method import Method
from trainables.registry import build_method, method_class
from trainables.samples import Samples
from trainables.training.evaluation import Outputs, evaluate
from trainables.training.loop import DivergedError, Learner, Training, phases, run_tasks
from trainables.training.stream import Stream
from trainables.training.worker_group import WorkerGroup


class TrialRun:
    """Its result is a `RunRecord`."""

    stored_as: type[RunRecord] = RunRecord

    def __init__(
        self,
        job: Job,
        worker_group: WorkerGroup,
        progress: Progress | None,
        device: str,
        precision: str = "float32",
    ) -> None:
        self.precision = precision
        self.job, self.worker_group, self.progress, self.scenario = (
            job,
            worker_group,
            progress,
            job.stream.scenario,
        )
        cls = method_class(job.method)
        self.stream = Stream(job.stream, cls.needs(cls.Config.model_validate(job.config)), device)
        self.result = Result(job.folder)
        self.checkpoints = Checkpoints(job.folder / "checkpoints")
        self.record = FinalRunRecord()
        self.clock, self.share = time.monotonic(), 1.0
        """`share` is this run's part of the time, where it is one of a stack."""
        self.learning_since = self.clock

    def phases(self) -> Iterator[Training]:
        """The whole job, but for its phases, which the caller carries out."""
        try:
            learner = self.load()
            self.stream.take_caching_seconds()
            self.learning_since = time.monotonic()
            yield from phases(self.stream, learner, self.report)
            self.finish(learner)
            self.record.status = "completed" if learner.done == self.job.stream.steps else "pruned"
        except DivergedError as error:
            if self.job.debug:
                raise
            cause = f"Diverged: {self.first_fault() or error}."
            self.record.status, self.record.cause = "failed", cause
        if self.worker_group.leads:
            record = self.stored_as.model_validate({**dict(self.record), "files": None})
            self.result.commit(self.record.files or {}, record.as_json())
            if self.job.is_trial:
                self.checkpoints.folder.delete()

    def first_fault(self) -> DivergedError | None:
        """Checking each step would slow every run, so only a task that diverged is run again with the checks."""
        record, learner = self.record, replace(self.load(), careful=True)
        self.record = record
        try:
            run_tasks(self.stream, lambda: learner, lambda *_: False, self.worker_group, self.precision)
        except DivergedError as error:
            return error
        return None

    def new_method(self, seed: int) -> Method:
        return build_method(self.job.method, self.job.config, self.stream.shapes, seed)

    def load(self) -> Learner:
        learner = Learner(self.new_method(self.job.seed), self.job.seed, careful=self.job.debug)
        self.stream.start(self.job.seed)
        newest = self.worker_group.leads and self.checkpoints.newest_intact(
            lambda record: self.result.holds(record.files or {})
        )
        if done := self.worker_group.agree(newest):
            self.record = self.checkpoints.restore(learner, self.stream, done)
            self.worker_group.agree(None)  # No checkpoint is removed before all have loaded it.
        return learner

    def report(self, learner: Learner, losses: list[float]) -> bool:
        step, last = learner.done - 1, learner.done == self.job.stream.steps
        learning = (time.monotonic() - self.learning_since - self.stream.take_caching_seconds()) * self.share
        self.record.training_seconds = (self.record.training_seconds or 0) + max(0.0, learning)
        try:
            accuracy = self.observe(learner.method, step)
        except DivergedError as error:
            raise DivergedError(f"{error} after {self.scenario.named(step)}").with_traceback(
                error.__traceback__
            ) from None
        if learner.terms:
            self.record.loss_terms[str(step)] = learner.terms
        self.record.val_accuracy.append(accuracy)
        self.record.losses.append(losses)
        self.record.seconds += (time.monotonic() - self.clock) * self.share
        self.clock = time.monotonic()
        floor = self.job.floors[step] if step < len(self.job.floors) else None
        if not last and floor is not None and accuracy < floor:
            return False
        has_checkpoint = not (self.job.is_trial and last)
        if self.worker_group.leads:
            if self.job.curves:  # Before the checkpoint, after which this task never comes again.
                write_curves(self.job.curves, self.record.val_accuracy, self.record.losses, learner.terms)
            if has_checkpoint:
                self.checkpoints.save(learner, self.stream, self.record)
        self.worker_group.agree(None)  # No worker reports a task before it is stored.
        if self.progress:
            self.progress(self.task_report(step, has_checkpoint))
        self.learning_since = time.monotonic()
        return True

    def task_report(self, step: int, has_checkpoint: bool) -> TaskReport:
        return TaskReport(
            self.job.label,
            self.job.folder,
            self.scenario.named(step),
            self.job.stream.steps,
            list(self.record.val_accuracy),
            list(self.record.losses),
            dict(self.record.loss_terms),
            self.checkpoints.after(step + 1) if has_checkpoint else None,
        )

    def observe(self, method: Method, step: int) -> float:
        """The validation accuracy on the tasks seen."""
        samples = self.stream.held_out("val", step)
        return self.accuracy_so_far(self.evaluate(method, samples), samples, step)

    def evaluate(self, method: Method, samples: Samples) -> Outputs:
        return evaluate(method, samples, self.scenario, self.worker_group)

    def accuracy_so_far(self, outputs: Outputs, samples: Samples, step: int) -> float:
        seen = samples.tasks <= self.stream.last_task(step)
        predictions, labels, tasks = outputs["predictions"][seen], samples.labels[seen], samples.tasks[seen]
        return headline_accuracy(self.scenario, predictions, labels, tasks)

    def finish(self, learner: Learner) -> None:
        """Store what the finished run leaves."""
