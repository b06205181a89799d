"""Replay buffers, for binary tasks and for classes. They hold sample ids, never images or features."""

from collections.abc import Iterator

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from trainables.method import MethodConfig, shuffled_batches
from trainables.samples import Samples
from trainables.task import Task


class BalancedReservoir(nn.Module):
    """A reservoir that is balanced over (task, label): Chrysakis and Moens (2020).

    Offer each sample once. A class that is not among the largest always gets in, at the cost of a largest one.
    Within a class, every sample offered is equally likely to be held.
    """

    ids: Tensor
    classes: Tensor

    def __init__(self, capacity: int) -> None:
        super().__init__()
        self.capacity = capacity
        self.register_buffer("ids", torch.empty(0, dtype=torch.int64))
        self.register_buffer("classes", torch.empty(0, dtype=torch.int64))

    def __len__(self) -> int:
        return len(self.ids)

    def offer(self, samples: Samples, rng: np.random.Generator) -> None:
        """Offer all the samples of a new task, in a random order."""
        if not self.capacity or not len(samples):
            return
        offered = 2 * samples.tasks + samples.labels
        size = len(self)
        ids, classes = (np.zeros(self.capacity, np.int64) for _ in range(2))
        ids[:size], classes[:size] = self.ids.cpu().numpy(), self.classes.cpu().numpy()
        held = np.bincount(classes[:size], minlength=offered.max() + 1)
        seen = np.zeros_like(held)
        was_largest = np.zeros(len(held), bool)
        for row in rng.permutation(len(samples)):
            new = offered[row]
            seen[new] += 1
            if size < self.capacity:
                slot, size = size, size + 1
            else:
                largest = held == held.max()
                was_largest |= largest
                if was_largest[new] and rng.random() >= held[new] / seen[new]:
                    continue
                candidates = np.flatnonzero(classes == new if was_largest[new] else largest[classes])
                slot = int(candidates[rng.integers(len(candidates))])
                held[classes[slot]] -= 1
            ids[slot], classes[slot] = samples.ids[row], new
            held[new] += 1
        order = np.lexsort((ids[:size], classes[:size]))
        self.ids = torch.from_numpy(ids[order]).to(self.ids.device)
        self.classes = torch.from_numpy(classes[order]).to(self.ids.device)


class Reservoir(nn.Module):
    """Every sample offered so far is equally likely to be held: Vitter's (1985) algorithm R."""

    ids: Tensor
    offered: Tensor

    def __init__(self, capacity: int) -> None:
        super().__init__()
        self.capacity = capacity
        self.register_buffer("ids", torch.empty(0, dtype=torch.int64))
        self.register_buffer("offered", torch.tensor(0))

    def offer(self, samples: Samples, rng: np.random.Generator) -> None:
        """A sample that stays keeps its place in `ids`."""
        held = self.ids.tolist()
        for count, sample in enumerate(rng.permutation(samples.ids).tolist(), int(self.offered) + 1):
            if len(held) < self.capacity:
                held.append(sample)
            elif (slot := rng.integers(count)) < self.capacity:
                held[slot] = sample
        self.ids, self.offered = self.ids.new_tensor(held), self.offered + len(samples)


def spread_over(groups: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Up to `count` distinct positions in `groups`, at random, shared as evenly as can be between the groups."""
    shuffled = rng.permutation(len(groups))
    by_group = shuffled[np.argsort(groups[shuffled], kind="stable")]
    ordered = groups[by_group]
    turn = np.arange(len(groups)) - np.searchsorted(ordered, ordered)
    return by_group[np.argsort(turn + rng.random(len(groups)))[:count]]


def balanced_batches(samples: Samples, size: int, rng: np.random.Generator) -> list[Samples]:
    """One epoch of binary tasks, whose batches alternate between the labels. The rarer label repeats."""
    rows = [np.flatnonzero(samples.labels == label) for label in (0, 1)]
    if not all(map(len, rows)):
        return list(samples[rng.permutation(len(samples))].chunks(size))
    longest = max(map(len, rows))
    columns = [np.resize(rng.permutation(part), longest) for part in rows]
    return list(samples[np.stack(columns, axis=1).ravel()].chunks(size))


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
        ids, ranks, train = [self.ids], [self.ranks], task.train
        if task.part is not None:  # A class that comes again chooses among its exemplars and its new samples.
            held = self.recall(task)
            is_back = np.isin(held.labels, train.labels)
            train, stays = train + held[is_back], torch.from_numpy(~is_back).to(self.ids.device)
            ids, ranks = [self.ids[stays]], [self.ranks[stays]]
        for label in np.unique(train.labels):
            nearest = _by_distance_from_mean(train[train.labels == label])[:most]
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
    chunks = list(samples.reading("pooled").chunks())
    mean = torch.stack([chunk.inputs()["pooled"].sum(0) for chunk in chunks]).sum(0) / len(samples)
    distances = torch.cat([(chunk.inputs()["pooled"] - mean).norm(dim=1) for chunk in chunks])
    return samples.ids[np.lexsort((samples.ids, distances.cpu().numpy()))]
