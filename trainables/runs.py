"""A job from its last checkpoint to its stored result: a trial, or a final run with its outputs and model."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from datagen.keys import derive_seed
from datagen.storage.result import Result
from trainables.checkpoints import Checkpoints
from trainables.evaluation import Outputs, evaluate
from trainables.export import model_files
from trainables.loop import DivergedError, Learner, run_tasks
from trainables.method import Method
from trainables.metrics.accuracy import task_accuracies
from trainables.outputs import Snapshot, encode_snapshot, snapshot_file, snapshot_name
from trainables.plan import HeldOut, Job, Resources
from trainables.registry import build_method, method_class
from trainables.samples import Samples
from trainables.stream import Stream
from trainables.team import Team

Progress = Callable[[dict[str, Any]], None]


def run_job(job: Job, resources: Resources, progress: Progress | None = None, device: str = "cpu") -> None:
    """Finish `job`, unless its result exists. Every worker of the team calls this."""
    team = Team.current()
    if team.agree(Result(job.folder).is_complete()):
        return
    torch.set_num_threads(resources.cpus)
    torch.set_flush_denormal(True)  # Adam's moments of idle weights decay into denormals, which are slow.
    try:
        (_FinalRun if job.scored_on else _Run)(job, team, progress, device).run(resources.precision)
    finally:
        torch.set_flush_denormal(False)


class _Run:
    """A trial. Its result is `status`, `val_accuracy` after each task, `losses`, `seconds` and any `cause`."""

    def __init__(self, job: Job, team: Team, progress: Progress | None, device: str) -> None:
        self.job, self.team, self.progress = job, team, progress
        cls = method_class(job.method)
        self.stream = Stream(job.stream, cls.needs(cls.Config.model_validate(job.config)), device)
        self.result = Result(job.folder)
        self.checkpoints = Checkpoints(job.folder / "checkpoints")
        self.record: dict[str, Any] = {"val_accuracy": [], "losses": [], "seconds": 0.0, "files": {}}
        self.clock = time.monotonic()

    def run(self, precision: str) -> None:
        try:
            learner = run_tasks(self.stream, self.load, self.report, self.team, precision)
            ending = {"status": "completed" if learner.done == self.job.stream.steps else "pruned"}
            self.finish(learner)
        except DivergedError as error:
            ending = {"status": "failed", "cause": f"Diverged: {error}."}
        if self.team.leads:
            self.result.commit(self.record.pop("files"), {**self.record, **ending})
            self.job.folder.delete("progress.json")
            if not self.job.scored_on:
                self.checkpoints.folder.delete()

    def new_method(self, seed: int) -> Method:
        return build_method(self.job.method, self.job.config, self.stream.shapes, seed)

    def load(self) -> Learner:
        learner = Learner(self.new_method(self.job.seed), self.job.seed)
        if done := self.team.agree(self.checkpoints.newest_intact()):
            self.record = self.checkpoints.restore(learner, self.stream, done)
            self.team.agree(None)  # No checkpoint is removed before all have loaded it.
        return learner

    def report(self, learner: Learner, losses: list[float]) -> bool:
        step, last = learner.done - 1, learner.done == self.job.stream.steps
        accuracy = self.observe(learner.method, step)
        self.record["val_accuracy"].append(accuracy)
        self.record["losses"].append(losses)
        self.record["seconds"] += time.monotonic() - self.clock
        self.clock = time.monotonic()
        floor = self.job.floors[step] if step < len(self.job.floors) else None
        if not last and floor is not None and accuracy < floor:
            return False
        status = {"label": self.job.label, "done": learner.done, "of": self.job.stream.steps}
        status["val_accuracy"] = accuracy
        if self.team.leads:
            if self.job.scored_on or not last:
                self.checkpoints.save(learner, self.record)
            self.job.folder.write_json("progress.json", status)
        if self.progress:
            self.progress(status)
        return True

    def observe(self, method: Method, step: int) -> float:
        """The mean validation accuracy over the tasks seen."""
        samples = self.stream.held_out("val", step)
        return self.mean_accuracy(self.evaluate(method, samples), samples, step)

    def evaluate(self, method: Method, samples: Samples) -> Outputs:
        return evaluate(method, samples, self.job.stream.kind, self.team)

    def mean_accuracy(self, outputs: Outputs, samples: Samples, step: int) -> float:
        accuracies = task_accuracies(
            outputs["predictions"], samples.labels, samples.tasks, self.job.stream.kind
        )
        return float(np.mean(accuracies[: self.stream.last_task(step) + 1]))

    def finish(self, learner: Learner) -> None:
        """Store what the finished run leaves."""


class _FinalRun(_Run):
    """A run that also stores the files of `trainables.outputs`, and its model. Only this reads test labels."""

    def observe(self, method: Method, step: int) -> float:
        samples = self.held_out(None if self.job.stream.kind == "binary" else step)
        snapshot = self.snapshot(method, samples)
        if "embeddings" in snapshot["val"]:
            own = {split: held.tasks == self.stream.last_task(step) for split, held in samples.items()}
            head = self.untrained(derive_seed(self.job.seed, "untrained", step))
            untrained = self.snapshot(head, {split: held[own[split]] for split, held in samples.items()})
            for split, outputs in snapshot.items():
                outputs["embeddings"] = outputs["embeddings"][own[split]]
                outputs["untrained_embeddings"] = untrained[split]["embeddings"]
        self.store(snapshot_file(snapshot_name(step)), encode_snapshot(snapshot))
        return self.mean_accuracy(snapshot["val"], samples["val"], step)

    def finish(self, learner: Learner) -> None:
        samples, method, last = self.held_out(None), learner.method, self.job.stream.steps - 1
        if type(method).analyse is not Method.analyse:
            torch.manual_seed(derive_seed(self.job.seed, "analyse"))
            with torch.no_grad():
                method.analyse(self.stream.task(last, self.job.seed, everything=True))
            self.store(snapshot_file("analysed"), encode_snapshot(self.snapshot(method, samples)))
        if self.stream.needs.concepts:
            steps = range(self.job.stream.steps)
            self.record["concepts_known"] = [len(self.stream.vocabulary(step).concepts) for step in steps]
        untrained = self.snapshot(self.untrained(self.job.seed), samples)
        for outputs in untrained.values():
            outputs.pop("embeddings", None)
        truth = {
            split: {"ids": held.ids, "tasks": held.tasks, "labels": held.labels, "concepts": held.concepts}
            for split, held in samples.items()
        }
        self.store(snapshot_file("untrained"), encode_snapshot(untrained))
        self.store(snapshot_file("truth"), encode_snapshot(truth))
        for name, data in model_files(learner.method, self.job, self.stream).items():
            self.store(f"model/{name}", data)
        self.record.update(
            kind=self.job.stream.kind, joint=self.job.stream.joint, scored_on=self.job.scored_on
        )

    def held_out(self, step: int | None) -> dict[str, Samples]:
        splits: dict[str, HeldOut] = {"val": "val", "scored": self.job.scored_on or "val"}
        return {name: self.stream.held_out(split, step) for name, split in splits.items()}

    def snapshot(self, method: Method, samples: dict[str, Samples]) -> Snapshot:
        val = self.evaluate(method, samples["val"])
        scored = dict(val) if self.job.scored_on == "val" else self.evaluate(method, samples["scored"])
        return {"val": val, "scored": scored}

    def untrained(self, seed: int) -> Method:
        """A model that is ready for its first task, but has an output for every task."""
        method = self.new_method(seed)
        for step in range(self.job.stream.steps if self.job.stream.kind == "classes" else 1):
            torch.manual_seed(derive_seed(seed, "torch", step))
            method.grow(self.stream.vocabulary(step))
            method.to(self.stream.device).eval()
            if step == 0:
                method.begin_task(self.stream.task(0, seed))
        return method

    def store(self, name: str, data: bytes) -> None:
        if self.team.leads:
            self.record["files"][name] = self.result.put(name, data)
