"""The data set that an arm's `data` section names, and the order in which its groups are learned."""

import inspect
from collections.abc import Hashable
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from datagen.errors import UserError
from datagen.kandy.concepts import LINE_CONCEPTS
from datagen.kandy.folder_source import KandyFolder
from datagen.kandy.source import KandySource
from datagen.keys import content_key, random_stream
from datagen.photos.sources import KINDS, photo_source
from datagen.plugins import load, locate, source_hash
from datagen.source import Description, Source, Split
from orchestrator.experiment.schema import Data

_SIZES = {"seed", "train_size", "val_size", "test_size"}
_PHOTO_KEYS = {"classes", "val_fraction", "test_fraction", "attribute_threshold"}


def source_of(data: Data, downloads: Path) -> Source:
    if data.source in KINDS:
        return photo_source(
            data.source, data.path, downloads=downloads, **data.model_dump(include=_SIZES | _PHOTO_KEYS)
        )
    return _kandy(data, downloads) if data.source == "kandy" else _own(data)


def describe(source: Source) -> Description:
    """A source of the user's has its code hashed too, so that an edit makes its data anew."""
    description = source.describe()
    if type(source).__module__.startswith("datagen."):
        return description
    if not isinstance(description, Description) or not description.groups:
        raise UserError(
            f"`describe` of {type(source).__name__} must return a datagen.Description with groups."
        )
    return replace(
        description,
        fingerprint=content_key(description.fingerprint, source_hash(cast(Hashable, type(source)))),
    )


def _kandy(data: Data, downloads: Path) -> Source:
    """`path` may be existing data, or a curriculum to draw."""
    is_curriculum = (data.path or "").lower().endswith((".yml", ".yaml"))
    curriculum = data.path if is_curriculum else data.curriculum
    if data.path and not is_curriculum:
        lines = bool(curriculum) and LINE_CONCEPTS[0] in KandySource(str(curriculum)).describe().concepts
        sizes: dict[Split, int | None] = {
            "train": data.train_size,
            "val": data.val_size,
            "test": data.test_size,
        }
        return KandyFolder(data.path, downloads, lines, data.config, data.tasks, sizes)
    if curriculum is None:
        raise UserError(
            "`data.curriculum` is missing. Give kandy1, kandy2 or a curriculum file, or give --data."
        )
    return KandySource(curriculum, config=data.config, tasks=data.tasks, **data.model_dump(include=_SIZES))


def _own(data: Data) -> Source:
    """The constructor gets `options`, and those other keys of `data` that it names."""
    cls = load(locate(data.source, dict.fromkeys(["kandy", *KINDS], ""), "source"))
    if not all(hasattr(cls, name) for name in ("describe", "read_group")):
        raise UserError(f"{data.source!r} is no data source. Give it `describe` and `read_group`.")
    signature = inspect.signature(cls)
    named = data.model_dump(include=set(signature.parameters) - {"source", "options"}, exclude_none=True)
    try:
        signature.bind(**{**named, **data.options})
    except TypeError as error:
        raise UserError(f"`data.options` does not fit {data.source}{signature}: {error}.") from None
    return cls(**{**named, **data.options})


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
