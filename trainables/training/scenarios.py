"""How a stream's tasks, labels and evaluation relate. A data set's `kind` names its scenario."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol, TypeVar

import numpy as np

from datagen.protocol.source import Kind

if TYPE_CHECKING:
    from torch import Tensor


class _Named(Protocol):
    @property
    def name(self) -> str: ...


Group = TypeVar("Group", bound=_Named)


class Scenario(ABC):
    """A data set comes in groups, and a task of the stream is one or more of them. Each group gets an output."""

    summary: str
    groups: str
    """What a group is called, in the plural."""
    step: str
    """What a task is called."""
    kind: Kind
    """What a method must be able to learn."""
    outputs_grow: bool
    """Whether an output appears only with its task. Its group then has a list of concepts, which arrive with it."""

    def named(self, task: int) -> str:
        """People read tasks counted from 1. Indices in code and files start at 0."""
        return f"{self.step} {task + 1}"

    def outputs(self, tasks: Sequence[Sequence[Group]], last: int) -> list[Group]:
        """The groups that have an output once task `last` has come."""
        return [group for task in (tasks[: last + 1] if self.outputs_grow else tasks) for group in task]

    def output_of(self, groups: Sequence[Group]) -> list[int]:
        """The output of each of a stream's groups."""
        return list(range(len(groups)))

    @abstractmethod
    def labels(self, stored: np.ndarray, output: int) -> np.ndarray:
        """What a method is to predict for the samples of one group, which has that output."""

    @abstractmethod
    def decide(self, logits: np.ndarray, tasks: np.ndarray) -> np.ndarray:
        """[n] The predicted labels, from logits [n, outputs]."""

    @abstractmethod
    def choices(self, logits: np.ndarray, tasks: np.ndarray) -> np.ndarray:
        """[n, labels] The logits of the labels that each sample could get."""

    @abstractmethod
    def accuracies(self, predictions: np.ndarray, labels: np.ndarray, tasks: np.ndarray) -> list[float]:
        """For tasks 0 to the last present; NaN for one that has none."""

    @abstractmethod
    def weights(self, labels: np.ndarray, tasks: np.ndarray) -> np.ndarray:
        """[n] What a right answer on each sample adds to its task's accuracy."""

    @abstractmethod
    def chance(self, labels: np.ndarray, weights: np.ndarray) -> float:
        """The best score of a model that ignores the image, where right answers have these `weights` [n]."""

    def mean_accuracy(self, accuracies: Sequence[float]) -> float:
        """What a search compares. Where no task has an accuracy, all trials are alike."""
        defined = [accuracy for accuracy in accuracies if not np.isnan(accuracy)]
        return float(np.mean(defined)) if defined else 0.5

    @abstractmethod
    def before_forgetting(self, accuracies: np.ndarray) -> np.ndarray:
        """[j] What each task's last accuracy is compared with, from the accuracies [z, j] after earlier tasks."""

    @abstractmethod
    def probabilities(self, logits: "Tensor") -> "Tensor":
        """[n, outputs]"""

    @abstractmethod
    def explained(self, logits: "Tensor") -> int:
        """The output to explain when none is asked for, from one image's logits."""


class BinaryTasks(Scenario):
    """Each task asks yes or no, and is scored by balanced accuracy. A sample's task is known at test time."""

    summary, groups, step, outputs_grow = "binary tasks, such as KANDY's", "tasks", "task", False
    kind = "binary"

    def labels(self, stored: np.ndarray, output: int) -> np.ndarray:
        return stored

    def decide(self, logits: np.ndarray, tasks: np.ndarray) -> np.ndarray:
        return (logits[np.arange(len(logits)), tasks] > 0).astype(np.int64)

    def choices(self, logits: np.ndarray, tasks: np.ndarray) -> np.ndarray:
        return np.stack([np.zeros(len(logits)), logits[np.arange(len(logits)), tasks]], 1)

    def accuracies(self, predictions: np.ndarray, labels: np.ndarray, tasks: np.ndarray) -> list[float]:
        cells, size = 2 * tasks + labels, 2 * (int(tasks.max()) + 1)
        hits = np.bincount(cells, predictions == labels, size).reshape(-1, 2)
        counts = np.bincount(cells, minlength=size).reshape(-1, 2)
        return np.where(counts.all(1), (hits / counts.clip(min=1)).sum(1) / 2, np.nan).tolist()

    def weights(self, labels: np.ndarray, tasks: np.ndarray) -> np.ndarray:
        counts = np.bincount(2 * tasks + labels, minlength=2 * (int(tasks.max()) + 1)).reshape(-1, 2)
        return (counts.min(1) > 0)[tasks] / (2 * counts[tasks, labels])

    def chance(self, labels: np.ndarray, weights: np.ndarray) -> float:
        return 0.5

    def before_forgetting(self, accuracies: np.ndarray) -> np.ndarray:
        return np.fmax.reduce(accuracies, axis=0)

    def probabilities(self, logits: "Tensor") -> "Tensor":
        return logits.sigmoid()

    def explained(self, logits: "Tensor") -> int:
        return len(logits) - 1


class GrowingClasses(Scenario):
    """Class-incremental: each experience brings new classes, and a prediction chooses among all so far."""

    summary = "classes, such as folders of photographs"
    groups, step, outputs_grow = "classes", "experience", True
    kind = "classes"

    def labels(self, stored: np.ndarray, output: int) -> np.ndarray:
        return np.full_like(stored, output)

    def decide(self, logits: np.ndarray, tasks: np.ndarray) -> np.ndarray:
        return logits.argmax(1)

    def choices(self, logits: np.ndarray, tasks: np.ndarray) -> np.ndarray:
        return logits

    def accuracies(self, predictions: np.ndarray, labels: np.ndarray, tasks: np.ndarray) -> list[float]:
        return (np.bincount(tasks, predictions == labels) / np.bincount(tasks)).tolist()

    def weights(self, labels: np.ndarray, tasks: np.ndarray) -> np.ndarray:
        return 1 / np.bincount(tasks)[tasks]

    def chance(self, labels: np.ndarray, weights: np.ndarray) -> float:
        """That of always naming the class that counts most."""
        return float(np.bincount(labels, weights).max())

    def before_forgetting(self, accuracies: np.ndarray) -> np.ndarray:
        """The accuracy when learned, as in MC²'s AF."""
        return accuracies.diagonal()

    def probabilities(self, logits: "Tensor") -> "Tensor":
        return logits.softmax(1)

    def explained(self, logits: "Tensor") -> int:
        return int(logits.argmax())


class ChangingDomains(GrowingClasses):
    """Domain-incremental: a group is one class in one domain. Its name is the class's, and gives its output."""

    groups, step = "folders", "domain"

    def outputs(self, tasks: Sequence[Sequence[Group]], last: int) -> list[Group]:
        return list({group.name: group for group in super().outputs(tasks, last)}.values())

    def output_of(self, groups: Sequence[Group]) -> list[int]:
        names = list(dict.fromkeys(group.name for group in groups))
        return [names.index(group.name) for group in groups]


SCENARIOS: dict[str, Scenario] = {
    "binary": BinaryTasks(),
    "classes": GrowingClasses(),
    "domains": ChangingDomains(),
}
