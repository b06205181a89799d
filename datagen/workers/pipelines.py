"""The Ray Data pipeline. Each row is one unit of stored work, and rows that come back are finished."""

import io
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import ray

from datagen.common.errors import UserError
from datagen.common.node import collect_garbage_less_often, prepare_node
from datagen.features.backbones.hub import Access
from datagen.features.cache import npy_files
from datagen.workers.work import Decoders, Pool, Work

Row = dict[str, Any]


def map_items(
    name: str, work: Work, items: int, pool: Pool, node: dict[str, str] | None = None
) -> Iterator[int]:
    """Call `work` for each item, and yield each as it is finished.

    `node` selects the one node that has the work's files. It may be a head that offers no CPU.
    """
    rows, call = _items(items), _Call(work, pool.gpus > 0)
    if pool.decoders:
        rows = _decoded(rows, pool.decoders)
    if pool.actors or pool.gpus:
        rows = _on_actors(rows, call, min(pool.size, items), pool.gpus)
    else:
        rows = _on_tasks(rows, call, pool.size, node)
    rows.set_name(name)
    for batch in rows.iter_batches(batch_size=None, prefetch_batches=0):
        for item, mistake in zip(batch["item"], batch["mistake"], strict=True):
            if mistake:
                raise UserError(str(mistake))
            yield int(item)


class _Call:
    """Work on one row. It carries the driver's access to the hub, which no log or dashboard shows."""

    def __init__(self, work: Work, gpu: bool) -> None:
        self.work, self.gpu, self.access = work, gpu, Access.here()

    def __call__(self, row: Row) -> Row:
        if row.get("mistake"):
            return {"item": row["item"], "mistake": row["mistake"]}
        collect_garbage_less_often()
        self.access.grant()
        pixels = [np.load(io.BytesIO(row["pixels"]))] if "pixels" in row else []
        return _attempt(row, lambda item: self.work(item, *pixels), self.gpu)


class CallWork:
    """An actor. It has a copy of the work, which may keep a model between calls."""

    def __init__(self, call: _Call) -> None:
        self.call = call

    def __call__(self, row: Row) -> Row:
        return self.call(row)


def _on_tasks(rows: Any, call: _Call, size: int, node: dict[str, str] | None) -> Any:
    """Ray keeps the processes of tasks, so the next step finds them started and their libraries loaded."""

    def work(row: Row) -> Row:
        return call(row)

    if node:
        tasks = ray.data.TaskPoolStrategy(size=os.cpu_count())
        return rows.map(work, num_cpus=0, label_selector=node, compute=tasks)
    return rows.map(work, num_cpus=1, compute=ray.data.TaskPoolStrategy(size=size))


def _on_actors(rows: Any, call: _Call, size: int, gpus: float) -> Any:
    free = ray.cluster_resources()
    present = int(free.get("GPU", 0) / gpus if gpus else free.get("CPU", 0))
    strategy = ray.data.ActorPoolStrategy(
        min_size=1, initial_size=max(1, min(size, present)), max_size=size, max_tasks_in_flight_per_actor=1
    )
    # An actor takes one item at a time, so the pool must grow when all are busy, not when items queue up.
    ray.data.DataContext.get_current().autoscaling_config.actor_pool_util_upscaling_threshold = 1.0
    return rows.map(
        CallWork, fn_constructor_args=(call,), compute=strategy, num_cpus=1, num_gpus=gpus or None
    )


def _decoded(rows: Any, decoders: Decoders) -> Any:
    def decode(row: Row) -> Row:
        found = {"pixels": b""}
        done = _attempt(row, lambda item: found.update(pixels=npy_files({"": decoders.decode(item)})[".npy"]))
        return {**done, **found}

    return rows.map(decode, num_cpus=1, compute=ray.data.TaskPoolStrategy(size=decoders.size))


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
