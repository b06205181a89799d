"""The Ray Data pipelines. Each row is one unit of stored work, and rows that come back are finished."""

import io
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import ray

from datagen.errors import UserError
from datagen.features.backbones.hub import Access, ModelRef
from datagen.features.cache import FeatureSet, npy_files, resized_pixels
from datagen.features.text_encoders import embed_texts
from datagen.features.texts import write_texts
from datagen.node import prepare_node
from datagen.source import Source
from datagen.storage.data_set import Shard, StoredData
from datagen.storage.folder import Folder
from datagen.work import EmbedImages, Pool, Work, in_order

Row = dict[str, Any]

_MOST_PIXEL_BYTES = 2**28
"""Of one shard in all its views. Beyond this, an actor decodes its own images, a few at a time."""


def write_groups(
    name: str,
    source: Source,
    data: StoredData,
    groups: Sequence[int],
    node: dict[str, str] | None = None,
    cpus: int | None = None,
) -> Iterator[int]:
    """Draw or read `groups` into `data`, and yield each as it is finished.

    `node` selects the one node that has the source's files. It may be a head that offers no CPU.
    """

    def write_group(row: Row) -> Row:
        return _attempt(row, lambda item: data.write_group(source, groups[item]))

    options: dict[str, Any] = {"num_cpus": 1, "compute": ray.data.TaskPoolStrategy(size=cpus)}
    if node:
        tasks = ray.data.TaskPoolStrategy(size=os.cpu_count())
        options = {"num_cpus": 0, "label_selector": node, "compute": tasks}
    dataset = _items(len(groups)).map(write_group, **options)
    for item in _finished(f"{name}-data", dataset):
        yield groups[item]


def write_features(name: str, lacking: Mapping[Shard, Sequence[FeatureSet]], pool: Pool) -> Iterator[Shard]:
    """Embed each shard in one forward pass for all the sets that lack it, and yield it when finished."""
    work = in_order(lacking)
    embed = EmbedImages(work, "cuda" if pool.gpus else "cpu")
    items, preprocessing = _items(len(work)), pool.preprocessing

    def decode(row: Row) -> Row:
        shard, (features, *_) = work[int(row["item"])]
        assert preprocessing
        found = {"pixels": b""}
        done = _attempt(
            row,
            lambda _: found.update(
                pixels=npy_files({"": resized_pixels(features, shard, preprocessing)})[".npy"]
            ),
        )
        return {**done, **found}

    largest = max(shard.rows * sets[0].views(shard) for shard, sets in work)
    if pool.decoders and preprocessing and 3 * largest * preprocessing.size**2 <= _MOST_PIXEL_BYTES:
        items = items.map(decode, num_cpus=1, compute=ray.data.TaskPoolStrategy(size=pool.decoders))
    for item in _map_on_actors(f"{name}-features", embed, items, len(work), pool):
        yield work[item][0]


def write_text_features(
    name: str, folder: Folder, texts: Sequence[str], model: ModelRef, aligned: bool
) -> None:
    """Embed a vocabulary, which is small enough for one CPU."""

    def embed(_: int) -> None:
        write_texts(folder, texts, embed_texts(model.name, model.revision, texts, aligned=aligned))

    call_on_actors(f"{name}-texts", embed, 1, Pool(1))


def call_on_actors(name: str, work: Work, items: int, pool: Pool) -> None:
    """Call `work(i)` for each item. Each actor has a copy of `work`, which may keep a model between calls."""
    list(_map_on_actors(name, work, _items(items), items, pool))


class CallWork:
    """The driver's access to the hub comes as an argument, which no log or dashboard shows."""

    def __init__(self, work: Work, gpu: bool, access: Access) -> None:
        self.work, self.gpu = work, gpu
        access.grant()

    def __call__(self, row: Row) -> Row:
        if row.get("mistake"):
            return {"item": row["item"], "mistake": row["mistake"]}
        pixels = [np.load(io.BytesIO(row["pixels"]))] if "pixels" in row else []
        return _attempt(row, lambda item: self.work(item, *pixels), self.gpu)


def _map_on_actors(name: str, work: Work, rows: Any, items: int, pool: Pool) -> Iterator[int]:
    size = min(pool.size, items)
    free = ray.cluster_resources()
    present = int(free.get("GPU", 0) / pool.gpus if pool.gpus else free.get("CPU", 0))
    strategy = ray.data.ActorPoolStrategy(
        min_size=1, initial_size=max(1, min(size, present)), max_size=size, max_tasks_in_flight_per_actor=1
    )
    # An actor takes one item at a time, so the pool must grow when all are busy, not when items queue up.
    ray.data.DataContext.get_current().autoscaling_config.actor_pool_util_upscaling_threshold = 1.0
    dataset = rows.map(
        CallWork,
        fn_constructor_args=(work, pool.gpus > 0, Access.here()),
        compute=strategy,
        num_cpus=1,
        num_gpus=pool.gpus or None,
    )
    yield from _finished(name, dataset)


def _items(count: int) -> Any:
    """Rows 0 to `count` - 1, a block each. They are materialised, so a pool on every CPU starves no read."""
    return ray.data.from_items([{"item": item} for item in range(count)], override_num_blocks=count)


def _attempt(row: Row, work: Work, gpu: bool = False) -> Row:
    """Do `work`, and carry a user's mistake back as data, without Ray's traceback around it."""
    try:
        prepare_node(gpu)
        work(int(row["item"]))
    except UserError as error:
        return {"item": row["item"], "mistake": str(error)}
    return {"item": row["item"], "mistake": ""}


def _finished(name: str, dataset: Any) -> Iterator[int]:
    dataset.set_name(name)
    for batch in dataset.iter_batches(batch_size=None, prefetch_batches=0):
        for item, mistake in zip(batch["item"], batch["mistake"], strict=True):
            if mistake:
                raise UserError(str(mistake))
            yield int(item)
