"""What a run tells whoever watches it, after each task."""

from collections.abc import Callable
from dataclasses import dataclass

from datagen.storage.folder import Folder


@dataclass(frozen=True)
class TaskReport:
    """It holds the run's curves from its start, so a watcher who missed a report, or came late, lacks nothing."""

    label: str
    folder: Folder
    """That of the job."""
    task: str
    """Such as `task 3` or `experience 3`."""
    of: int
    val_curve: list[float]
    """The validation accuracy after each task so far."""
    losses: list[list[float]]
    """For each task, each epoch's mean."""
    loss_terms: dict[str, dict[str, list[float | None]]]
    """The same by the task's index and the term's name."""
    checkpoint: Folder | None
    """None after a trial's last task, from which nothing goes on."""

    @property
    def done(self) -> int:
        return len(self.val_curve)

    @property
    def metrics(self) -> dict[str, float]:
        return {"task": self.done, "val_accuracy": self.val_curve[-1]}

    def __str__(self) -> str:
        return f"{self.task} of {self.of}: validation accuracy {self.val_curve[-1]:.3f}"


Progress = Callable[[TaskReport], None]
