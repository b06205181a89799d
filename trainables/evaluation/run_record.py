"""What a trial or a final run records beside its files. It is the `meta` of its manifest and its checkpoints."""

from typing import Literal

from datagen.common.records import Record
from datagen.protocol.source import Kind
from datagen.storage.result import FileEntry, Result
from trainables.evaluation.calibration import Calibration
from trainables.training.stream_plan import HeldOut

Status = Literal["running", "completed", "pruned", "failed"]


class RunRecord(Record):
    """The record of a trial or a final run."""

    status: Status = "running"
    """How it ended."""
    cause: str | None = None
    """Why it failed."""
    val_accuracy: list[float] = []
    """After each task."""
    losses: list[list[float]] = []
    """For each task, each epoch's mean loss."""
    loss_terms: dict[str, dict[str, list[float | None]]] = {}
    """By the number of the task and the name of the term, each epoch's mean."""
    seconds: float = 0.0
    """Its time, with scoring."""
    training_seconds: float | None = None
    """The part of that in which it learned."""
    files: dict[str, FileEntry] | None = None
    """In a checkpoint, the size and checksum of each file that the run has stored so far."""


class SamplesKept(Record):
    """Numbers of training samples, after one task."""

    remembered: int
    """Those that the method says it keeps."""
    read: int = 0
    """Those of earlier tasks that it read in this one."""
    seen: int
    """All so far."""


class InterventionCurves(Record):
    """Accuracy as more and more concepts are set to their true values."""

    counts: list[int]
    """How many are set."""
    curves: dict[str, dict[str, list[float]]]
    """`curves[head][order]` has the accuracy at each count."""
    by_group: "InterventionCurves | None" = None
    """The same for whole attributes, where concepts are named `attribute: value`."""


class ParameterCounts(Record):
    """The numbers that a model predicts with."""

    trained: int
    """Those in the tensors that learning has changed."""
    added: int
    """All that it has beside the pretrained backbone."""


class FinalRunRecord(RunRecord):
    """The record of a final run. That of a trial has the keys up to `files`."""

    kind: Kind = "binary"
    """What the data holds."""
    joint: bool = False
    """Whether it learned all tasks at once."""
    scored_on: HeldOut = "val"
    """The split whose outputs it stored as `scored`."""
    tasks: list[list[str]] | None = None
    """The names in each task."""
    fold: int | None = None
    """With folds, which one it was tested on."""
    refused: list[int] | None = None
    """The ids of the scored images that its object finder refused."""
    blurry: bool | None = None
    """Set if its classes' images also arrived in other experiences."""
    few_shot: bool | None = None
    """Set if the experiences after the first had only a few images a class."""
    parameters: ParameterCounts | None = None
    """Without those of the pretrained backbone that stayed frozen."""
    held_out: list[list[str]] = []
    """The combinations of concepts that training never showed."""
    memory: list[SamplesKept] = []
    """After each task."""
    state_bytes: int = 0
    """Of the method's weights and statistics."""
    sample_bytes: int = 0
    """Of one sample's features."""
    calibration: Calibration | None = None
    """The `temperature` and `correction` that were fitted on validation data."""
    concepts_known: list[int] | None = None
    """How many concepts it knew after each task."""
    interventions: InterventionCurves | None = None
    """For a method that is given concepts."""
    concepts_per_class: float | None = None
    """The mean number of concepts with a weight for a class."""
    floor_skipped: list[int] = []
    """The counts of random directions that the control left out."""


def run_record(result: Result) -> RunRecord:
    return RunRecord.model_validate(result.meta())


def final_run_record(result: Result) -> FinalRunRecord:
    return FinalRunRecord.model_validate(result.meta())
