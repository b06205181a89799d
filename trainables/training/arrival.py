"""Streams in which a class arrives in parts: blurry boundaries, and one pass in small steps."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from datagen.common.keys import random_stream
from trainables.samples import Samples
from trainables.task import Task


def blurred(train: Samples, tasks: int, share: float, seed: int) -> Samples:
    """With `share` of each class's samples dealt evenly to the other tasks, as in Bang et al. (2021)."""
    arrivals = train.tasks.copy()
    for task, label in np.unique(np.stack([train.tasks, train.labels], 1), axis=0):
        rows = np.flatnonzero((train.tasks == task) & (train.labels == label))
        rng = random_stream(seed, "blurry", int(train.ids[rows[0]]))
        moved = rng.permutation(rows)[: min(round(share * len(rows)), len(rows) - 1)]
        arrivals[moved] = np.resize(rng.permutation(np.delete(np.arange(tasks), task)), len(moved))
    return replace(train, tasks=arrivals)


def in_steps(task: Task, size: int) -> Iterator[Task]:
    """The task's training samples in a random order, `size` at a time. None can be recalled before it has come."""
    train = task.train[task.random("one pass").permutation(len(task.train))]
    for number, step in enumerate(train.chunks(size)):
        yield replace(
            task,
            part=number,
            train=step,
            taught=task.taught and task.taught[np.isin(task.taught.ids, step.ids)],
            recall=partial(_recall, task.recall, train.ids[(number + 1) * size :]),
            random=partial(_random, task.random, number),
        )


def _recall(recall: Callable[[np.ndarray], Samples], to_come: np.ndarray, ids: np.ndarray) -> Samples:
    if len(early := np.intersect1d(ids, to_come)):
        raise LookupError(f"sample {early[0]} has not arrived yet")
    return recall(ids)


def _random(random: Callable[[str], np.random.Generator], part: int, purpose: str) -> np.random.Generator:
    return random(f"{purpose}, part {part}")
