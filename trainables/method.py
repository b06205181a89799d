"""The protocol that every method implements, built in or not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict
from torch import Tensor, nn

from datagen.protocol.source import Kind
from trainables.abilities import Planned, Remembers, SharesWork
from trainables.samples import Inputs, Samples
from trainables.task import Phase, Prediction, Task, Vocabulary


class MethodConfig(BaseModel):
    """The base of a method's hyperparameters, and of any section within them. Unknown keys are refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


@dataclass(frozen=True)
class Needs:
    """What a method must be given."""

    inputs: tuple[str, ...] = ("pooled",)
    """Any of `pooled`, `tokens`, `pixels` and `objects`. With `objects` come the arrays of its views."""
    concepts: bool = False
    """Each class's list of concepts."""
    all_concepts: bool = False
    """The whole vocabulary at the start, even the concepts of later classes. Reports say so."""
    text: bool = False
    """Embeddings of the class and concept names."""
    aligned: bool = False
    """Image and text embeddings from one model, in one space."""
    true_concepts: bool = False
    """Each training sample's true concepts. Reports say so."""
    long_runs: bool = False
    """A run takes minutes, so each gets a Ray Train run and a whole GPU of its own."""
    gpu: bool = False
    """It gains from a GPU even though it trains nothing by gradient, as when it solves large systems."""
    takes_teacher: bool = False
    """With `aligned`: a teacher serves too. `shapes` then has `teacher`, and each task has `taught`."""


class Method(Remembers, SharesWork, Planned, nn.Module):
    """A continual learner. For each task, the loop calls `grow`, `begin_task`, the phases and `end_task`.

    Keep all that must survive from one task to the next in parameters, buffers and `artefacts`. They may grow.
    A checkpoint is restored by construction, `grow` with each vocabulary so far, and loading that state.
    Draw random numbers from torch, `task.random` or `step.rng`: all are seeded from the run and the task.

    It is an `nn.Module`, built as `Method(config, shapes)`. `shapes` gives each input's shape for one image, and
    `self.config` keeps the config. `self.artefacts` holds texts by file name, which are saved with the weights.

    These five hooks are all that a method needs. It gains an optional ability by defining that ability's hook.
    """

    version: ClassVar[int]
    """Of a built-in method. It is raised when the same config gives other numbers, or a default changes. A hash of
    its code stands for a method of your own."""
    Config: ClassVar[type[MethodConfig]] = MethodConfig
    """Its fields, each with a default, are the keys that `fixed`, `space` and `--set` take."""
    kinds: ClassVar[tuple[Kind, ...]] = ("binary", "classes")
    """What it can learn: yes-or-no tasks, classes, or both."""
    streams: ClassVar[tuple[Literal["blurry", "one_pass"], ...]] = ()
    """Which of `data.blurry` and `data.one_pass` it is made for. In both, a class's samples come in several
    calls of `begin_task` and `end_task`, and its output may exist before any."""
    chunk: ClassVar[int] = 256
    """How many images `predict` takes at once."""
    learns_descriptions: ClassVar[bool] = False
    """Whether a saved model can be taught a class without any image."""
    only_for_learning: ClassVar[tuple[str, ...]] = ()
    """Its buffers and submodules that `predict` never reads, such as running sums. `save` leaves them out."""
    trains_stacked: ClassVar[bool] = False
    """Whether `begin_task` gives `StackablePhase`s, so that several short runs can take their steps as one."""

    def __init__(self, config: Any, shapes: Mapping[str, tuple[int, ...]]) -> None:
        """`shapes` gives each input's shape for one image, and under `text` that of a text embedding."""
        super().__init__()
        self.config = config
        self.artefacts: dict[str, str] = {}
        """Texts by file name, such as a rule. They are kept like buffers, and saved beside the weights."""

    @classmethod
    def needs(cls, config: Any) -> Needs:
        """What the method must be given. By default, that is the backbone's pooled features alone."""
        return Needs()

    def grow(self, vocabulary: Vocabulary) -> None:
        """Make room for new outputs and concepts, without data. After this, `predict` must work."""

    def begin_task(self, task: Task) -> Sequence[Phase]:
        """Prepare, and say how to train. Fit nothing to labels here: this state is scored as "untrained"."""
        return []

    def end_task(self, task: Task) -> None:
        """Solve what has a closed form, and choose what to remember."""

    def predict(self, inputs: Inputs, interventions: Tensor | None = None) -> Prediction:
        """The outputs for a batch.

        `interventions` [n, concepts] is 0 or 1 where a concept is set, and NaN elsewhere.
        """
        raise NotImplementedError(f"{type(self).__name__} must define predict(inputs, interventions)")


def shuffled_batches(samples: Samples, size: int, rng: np.random.Generator) -> list[Samples]:
    """One epoch over `samples`, in a random order."""
    return list(samples[rng.permutation(len(samples))].chunks(size))
