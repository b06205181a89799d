"""The data set that an arm's `data` section names, and the order in which its groups are learned."""

from pathlib import Path

import numpy as np

from datagen.errors import UserError, suggest
from datagen.kandy.source import KandySource
from datagen.keys import random_stream
from datagen.photos.sources import KINDS, photo_source
from datagen.source import Description, Source
from orchestrator.experiment.schema import Data

_SIZES = {"seed", "train_size", "val_size", "test_size"}
_PHOTO_KEYS = {"classes", "val_fraction", "test_fraction", "attribute_threshold"}


def source_of(data: Data, downloads: Path) -> Source:
    if data.source in KINDS:
        return photo_source(
            data.source, data.path, downloads=downloads, **data.model_dump(include=_SIZES | _PHOTO_KEYS)
        )
    if data.source != "kandy":
        raise UserError(f"There is no data source {data.source!r}. {suggest(data.source, ['kandy', *KINDS])}")
    if data.curriculum is None:
        raise UserError("`data.curriculum` is missing. Give kandy1, kandy2 or a curriculum file.")
    return KandySource(
        data.curriculum, config=data.config, tasks=data.tasks, **data.model_dump(include=_SIZES)
    )


def tasks_of(data: Data, description: Description) -> list[list[int]]:
    """The groups of each task: one for a binary task, and an even share of the classes for an experience."""
    count = len(description.groups)
    if isinstance(data.order, list):
        order = data.order
        if sorted(order) != list(range(count)):
            raise UserError(f"`data.order` must list each number from 0 to {count - 1} once, or be a seed.")
    elif data.order == "given":
        order = list(range(count))
    else:
        order = random_stream(data.order, "order").permutation(count).tolist()
    if description.kind == "binary":
        return [[group] for group in order]
    experiences = data.experiences or max(1, min(5, count // 2))
    if experiences > count:
        raise UserError(f"`data.experiences` is {experiences}, and there are {count} classes. Lower it.")
    return [part.tolist() for part in np.array_split(order, experiences)]
