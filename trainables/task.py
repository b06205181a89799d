"""What passes between the loop and a method: what it is given in each task, how it trains, and what it says."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from torch import Tensor, nn

from datagen.common.errors import UserError
from datagen.protocol.source import Kind
from trainables.samples import Inputs, Samples


@dataclass(frozen=True)
class Vocabulary:
    """The names known so far. Later tasks only append to it."""

    kind: Kind
    """That of the data set."""
    outputs: tuple[str, ...]
    """The classes so far; for binary tasks, one name for each task of the stream."""
    concepts: tuple[str, ...] = ()
    """The concepts so far, if the method needs them."""
    table: Tensor | None = None
    """[classes, concepts] 1 where the class has the concept."""
    class_text: Tensor | None = None
    """[classes, text width]"""
    concept_text: Tensor | None = None
    """[concepts, text width]"""
    object_words: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By view, the words for the columns of the input `objects.words.VIEW`."""


@dataclass(frozen=True)
class Task:
    """All the data that a method is given at one step of the stream."""

    index: int
    """Its place in the stream, from 0."""
    joint: bool
    """Whether this one step holds every task."""
    train: Samples
    """The training samples of this step alone."""
    val: Samples
    """Its validation samples."""
    unlabelled: Samples
    """Training samples whose labels are withheld."""
    recall: Callable[[np.ndarray], Samples]
    """The training samples of this or an earlier task that have these ids, for a replay buffer."""
    random: Callable[[str], np.random.Generator]
    """A random stream that depends only on the run's seed, this task and the purpose that you name."""
    taught: Samples | None = None
    """The training samples of this step that the arm's teacher saw. Their `pooled` is the teacher's embedding."""
    part: int | None = None
    """None where each class arrives whole. With `data.blurry` it is 0, and with `data.one_pass` it counts the
    small steps of this task."""


@dataclass(frozen=True)
class Step:
    """One batch. With several workers, `inputs` holds this worker's rows and all else the whole batch."""

    inputs: Inputs
    """This worker's features, each image either as it is or as one of its augmented copies."""
    samples: Samples
    """The whole batch, as `Phase.batches` gave it."""
    labels: Tensor
    """[n] `samples.labels`, on the device."""
    tasks: Tensor
    """[n] `samples.tasks`, on the device."""
    gather: Callable[[Tensor], Tensor]
    """From a tensor with a row for each of `inputs` to one with a row for each of `samples`, with gradients."""
    local: Callable[[Tensor], Tensor]
    """The reverse of `gather`: this worker's rows."""
    rng: np.random.Generator
    """The same on every worker."""
    frozen_inputs: Callable[[], Inputs] = dict
    """Gives `inputs` through a frozen copy of the backbone's tuned blocks, as those were when the task began. It is
    for distillation. Where nothing is tuned, the two are equal."""


@dataclass(frozen=True)
class Phase:
    """Some epochs of an optimiser on some parameters."""

    parameters: Iterable[nn.Parameter]
    """Only these are trained, with any tuned blocks of the backbone."""
    epochs: int
    """How often `batches` is called, unless `stop` ends the phase."""
    lr: float
    """The learning rate at the start."""
    batches: Callable[[np.random.Generator], Iterable[Samples]]
    """Called at the start of each epoch, for that epoch's batches."""
    loss: Callable[[Step], Tensor | Mapping[str, Tensor]]
    """The loss of the whole batch, or named terms that add up to it. Pass what you compute from `step.inputs`
    through `step.gather`."""
    weight_decay: float = 0.0
    """Adam's. Give an `optimizer` its own."""
    final_lr: float | None = None
    """Where cosine decay ends in the last epoch. None keeps `lr`."""
    keep_optimizer: bool = False
    """Go on with the optimiser's state, such as its momentum, from the previous phase that kept it."""
    after_step: Callable[[], None] | None = None
    """Called after each update, for a projection or a proximal step."""
    stop: Callable[[int], bool] | None = None
    """Called after each epoch with the number done; true ends the phase. The leader's answer counts."""
    optimizer: Callable[[Any, float], Any] | None = None
    """Makes a torch optimiser from the parameters and `lr`, as `partial(SGD, momentum=0.9)` does. None is Adam."""
    scheduler: Callable[[Any], Any] | None = None
    """Makes a torch scheduler from the optimiser, as `partial(CosineAnnealingLR, T_max=10)` does, in each phase."""
    schedule: Literal["epoch", "step"] = "epoch"
    """When the scheduler steps. One that waits for a plateau is given the loss."""

    def __post_init__(self) -> None:
        if self.scheduler and self.final_lr is not None:
            raise UserError("A phase has both a `scheduler` and a `final_lr`. Remove one.")
        if self.optimizer and self.weight_decay:
            raise UserError(
                "A phase has both an `optimizer` and a `weight_decay`. Give that to the optimiser."
            )
        if self.schedule not in ("epoch", "step"):
            raise UserError(f"A phase's `schedule` is {self.schedule!r}. Write 'epoch' or 'step'.")
        object.__setattr__(self, "parameters", tuple(self.parameters))  # A generator could be used only once.


@dataclass(frozen=True)
class Prediction:
    """What a model says about n images."""

    logits: Tensor
    """[n, outputs] The largest names the class; in a binary task, above 0 is yes."""
    concepts: Tensor | None = None
    """[n, concepts] Logits: a concept is on above 0."""
    embeddings: Tensor | None = None
    """[n, d] A CEM's mixed embeddings."""
    extras: Mapping[str, Tensor] = field(default_factory=dict)
    """Anything else to store for the metrics, each [n, ...]. `probe` is a linear probe's class logits."""
