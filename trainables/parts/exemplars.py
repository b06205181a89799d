"""Replay for class-incremental streams: the samples nearest their class's mean, held as ids."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from trainables.method import MethodConfig, Task, shuffled_batches
from trainables.samples import Samples


class Budget(MethodConfig):
    per_class: int = Field(50, ge=0, description="How many exemplars each class keeps.")
    total: int | None = Field(None, ge=0, description="A budget for all classes. It replaces `per_class`.")


class Exemplars(nn.Module):
    """A buffer that is ordered by rank, so that any prefix is balanced over the classes."""

    ids: Tensor
    ranks: Tensor
    """[held] 0 for the sample nearest its class's mean, 1 for the next, and so on."""

    def __init__(self, budget: Budget) -> None:
        super().__init__()
        self.budget = budget
        self.register_buffer("ids", torch.empty(0, dtype=torch.int64))
        self.register_buffer("ranks", torch.empty(0, dtype=torch.int64))

    def __len__(self) -> int:
        return len(self.ids)

    def recall(self, task: Task) -> Samples:
        return task.recall(self.ids.cpu().numpy())

    def remember(self, task: Task) -> None:
        """Add the task's classes. Under a total budget, earlier classes give up their furthest exemplars."""
        most = self.budget.per_class if self.budget.total is None else self.budget.total
        if task.joint or not most:
            return
        ids, ranks = [self.ids], [self.ranks]
        for label in np.unique(task.train.labels):
            nearest = _by_distance_from_mean(task.train[task.train.labels == label])[:most]
            ids.append(torch.from_numpy(nearest).to(self.ids))
            ranks.append(torch.arange(len(nearest)).to(self.ranks))
        kept = torch.cat(ranks).argsort(stable=True)[: self.budget.total]
        self.ids, self.ranks = torch.cat(ids)[kept], torch.cat(ranks)[kept]


def replay_batches(new: Samples, held: Samples, size: int, rng: np.random.Generator) -> Iterator[Samples]:
    """One epoch over `new`. Half of each batch is from `held`, which is gone through evenly, if it has any."""
    if not len(held):
        yield from shuffled_batches(new, size, rng)
        return
    queue = np.empty(0, np.int64)
    for batch in shuffled_batches(new, size - size // 2, rng):
        count = min(len(batch), size // 2)
        while len(queue) < count:
            queue = np.concatenate([queue, rng.permutation(len(held))])
        yield batch + held[queue[:count]]
        queue = queue[count:]


def _by_distance_from_mean(samples: Samples) -> np.ndarray:
    """The ids of `samples`, nearest first. Only the pooled features are read."""
    source = replace(samples.source, shapes={"pooled": samples.source.shapes["pooled"]})
    chunks = list(replace(samples, source=source).chunks())
    mean = torch.stack([chunk.inputs()["pooled"].sum(0) for chunk in chunks]).sum(0) / len(samples)
    distances = torch.cat([(chunk.inputs()["pooled"] - mean).norm(dim=1) for chunk in chunks])
    return samples.ids[np.lexsort((samples.ids, distances.cpu().numpy()))]
