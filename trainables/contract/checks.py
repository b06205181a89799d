"""What the loop, the checkpoints and the reports rely on a method to do."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from torch import Tensor

from datagen.common.notebooks import importable_name
from datagen.common.records import Config
from datagen.protocol.source import Kind
from datagen.storage.folder import Folder
from datagen.storage.result import Result
from trainables.contract.toy import toy_stream
from trainables.evaluation.outputs import read_snapshot, snapshot_name
from trainables.evaluation.run_record import run_record
from trainables.jobs.job import Job, Resources
from trainables.jobs.progress import Progress, TaskReport
from trainables.jobs.run_job import run_job
from trainables.method import Method
from trainables.registry import build_method, locate_method, method_class
from trainables.samples import Inputs
from trainables.saved_model.loading import read_model
from trainables.training.evaluation import evaluate
from trainables.training.loop import Learner, run_tasks
from trainables.training.stream import Stream
from trainables.training.worker_group import WorkerGroup


class ContractError(AssertionError):
    """A method breaks the protocol. The message says how, and what to change."""


def check_method(method: str | type[Method], config: Mapping[str, Any] | None = None) -> list[str]:
    """Train `method`, a class or its name in an experiment, on toy streams, and return the checks that it passed.

    `config` should be small, and able to learn 20 easy samples a task. The first failure raises `AssertionError`.
    """
    method = method if isinstance(method, str) else importable_name(method)
    cls, passed = method_class(method), []
    values = json.loads(cls.Config.model_validate(dict(config or {})).model_dump_json())
    for kind in cls.kinds:
        with TemporaryDirectory() as scratch:
            subject = _Subject(locate_method(method), values, kind, Folder(scratch))
            for check in _CHECKS:
                passed.append(f"{kind}: {check.__name__.strip('_').replace('_', ' ')}")
                if problem := check(subject):
                    raise ContractError(f"{method} fails '{passed[-1]}'. {problem}")
    return passed


class _Interrupted(Exception):
    """Stands for a crash."""


@dataclass
class _Subject:
    """A method on one toy stream, with an undisturbed final run to compare with."""

    method: str
    config: Config
    kind: Kind
    folder: Folder

    @cached_property
    def job(self) -> Job:
        stream = toy_stream(self.folder, self.kind)
        return Job("contract", self.method, self.config, stream, 0, self.folder / "run", scored_on="val")

    @cached_property
    def stream(self) -> Stream:
        cls = method_class(self.method)
        return Stream(self.job.stream, cls.needs(cls.Config.model_validate(self.config)))

    @cached_property
    def result(self) -> Result:
        run_job(self.job, Resources())
        return Result(self.job.folder)

    @property
    def inputs(self) -> Inputs:
        return self.stream.held_out("val").inputs()

    def new(self) -> Method:
        return build_method(self.method, self.config, self.stream.shapes, self.job.seed)

    def saved(self) -> Method:
        return read_model(self.result.folder / "model").method

    def differs_when(self, name: str, interrupt: Progress | None = None) -> bool:
        job = replace(self.job, folder=self.folder / name)
        while not Result(job.folder).is_complete():
            with suppress(_Interrupted):
                run_job(job, Resources(), interrupt)
        return Result(job.folder).entries() != self.result.entries()


def _predicts_before_training(subject: _Subject) -> str | None:
    method, inputs, vocabulary = subject.new(), subject.inputs, subject.stream.vocabulary(0)
    method.grow(vocabulary)
    prediction, rows = method.eval().predict(inputs), len(next(iter(inputs.values())))
    if prediction.logits.shape != (rows, len(vocabulary.outputs)):
        return f"After `grow`, logits must have the shape [images, outputs], not {list(prediction.logits.shape)}."
    concepts, names = prediction.concepts, vocabulary.concepts
    if names and concepts is not None and concepts.shape != (rows, len(names)):
        return (
            "Concept logits must have a row for each image, and a column for each of `vocabulary.concepts`."
        )
    return None


def _learns_an_easy_task(subject: _Subject) -> str | None:
    record = run_record(subject.result)
    if record.status != "completed" or record.val_accuracy[0] < 0.75:
        cause = record.cause or f"Its accuracy is {record.val_accuracy[0]:.2f}, where chance is 0.5."
        return f"{cause} Check the loss, or give a config with more epochs or another rate."
    return None


def _is_a_function_of_its_seed(subject: _Subject) -> str | None:
    if subject.differs_when("again"):
        return "Two runs differ. Draw from torch, `task.random` or `step.rng` only."
    return None


def _resumes_to_the_same_bytes(subject: _Subject) -> str | None:
    def crash(_status: TaskReport) -> None:
        raise _Interrupted

    if subject.differs_when("resumed", crash):
        return "Something does not survive a checkpoint. Keep it in a parameter, or use `register_buffer`."
    return None


def _predicts_the_same_when_saved(subject: _Subject) -> str | None:
    stored = read_snapshot(subject.result, snapshot_name(subject.job.stream.steps - 1))["scored"]
    outputs = evaluate(subject.saved(), subject.stream.held_out("val"), subject.job.stream.scenario)
    for key in ("predictions", "concepts"):
        if key in stored and not np.allclose(outputs[key], stored[key], rtol=2e-3, atol=2e-3):
            return "One `grow` with the last vocabulary, and then the state, must rebuild the model."
    return None


@torch.no_grad()
def _predicts_each_image_alone(subject: _Subject) -> str | None:
    method, inputs = subject.saved(), subject.inputs
    state = {name: tensor.clone() for name, tensor in method.state_dict().items()}
    together = method.predict(inputs)
    alone = method.predict({kind: rows[:1] for kind, rows in inputs.items()})
    now = method.state_dict()
    unchanged = all(_same(tensor, now[name]) for name, tensor in state.items())
    if not (unchanged and _close(together.logits[:1], alone.logits)):
        return "`predict` learns from the images that it is scored on. It must use no statistic of its batch."
    return None


@torch.no_grad()
def _keeps_concepts_that_are_not_set(subject: _Subject) -> str | None:
    method, inputs = subject.saved(), subject.inputs
    plain = method.predict(inputs)
    unset = None if plain.concepts is None else torch.full_like(plain.concepts, torch.nan)
    if unset is not None and not _close(method.predict(inputs, unset).logits, plain.logits):
        return "An intervention of NaN must leave its concept as it is."
    return None


@dataclass(frozen=True)
class _Reversed(WorkerGroup):
    """One worker that, like one of many, is handed other rows than the batch's: reversed, and one more."""

    def rows(self, total: int) -> np.ndarray:
        return np.append(np.arange(total)[::-1], 0)

    def local(self, whole: Tensor) -> Tensor:
        return whole[torch.from_numpy(self.rows(len(whole)))]

    def gather(self, rows: Tensor, total: int) -> Tensor:
        return rows[:total].flip(0)


def _gathers_for_several_workers(subject: _Subject) -> str | None:
    def first_loss(worker_group: WorkerGroup) -> list[float]:
        found: list[float] = []

        def note_and_stop(_learner: Learner, losses: list[float]) -> bool:
            found.extend(losses[:1])
            return False

        run_tasks(subject.stream, lambda: Learner(subject.new(), 0), note_and_stop, worker_group)
        return found

    expected, fix = first_loss(WorkerGroup()), "Pass all that comes from `step.inputs` through `step.gather`."
    try:
        same = np.allclose(first_loss(_Reversed()), expected, rtol=1e-2)
        return None if same else f"The loss changes. {fix}"
    except (RuntimeError, ValueError, IndexError) as error:
        return f"The loss raises '{error}'. {fix}"


def _same(first: Tensor, second: Tensor) -> bool:
    """A state may well hold NaN, for what has not been seen yet."""
    return first.shape == second.shape and bool(((first == second) | (first.isnan() & second.isnan())).all())


def _close(first: Tensor, second: Tensor) -> bool:
    return torch.allclose(first, second, rtol=1e-3, atol=1e-3)


_CHECKS: tuple[Callable[[_Subject], str | None], ...] = (
    _predicts_before_training,
    _learns_an_easy_task,
    _is_a_function_of_its_seed,
    _resumes_to_the_same_bytes,
    _predicts_the_same_when_saved,
    _predicts_each_image_alone,
    _keeps_concepts_that_are_not_set,
    _gathers_for_several_workers,
)
