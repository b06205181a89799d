"""The Ray Data pipeline. Each block is one item of stored work, and blocks that come back are finished."""

import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import ray

from datagen.common.errors import UserError
from datagen.common.this_machine import collect_garbage_less_often, prepare_node
from datagen.features.backbones.hub import Access
from datagen.pool_work import Decoders, Pool, Work

Batch = dict[str, np.ndarray]
"""The rows of one item: `item`, then `mistake` once a step has had them, and perhaps `pixels`."""


def map_items(
    name: str, work: Work, items: int, pool: Pool, node: dict[str, str] | None = None
) -> Iterator[int]:
    """Call `work` for each item, and yield each as it is finished.

    `node` selects the one node that has the work's files. It may be a head that offers no CPU.
    """
    rows, call = _blocks(pool.rows or [1] * items), _Call(work, pool.gpus > 0)
    if pool.decoders:
        rows = _decoded(rows, pool.decoders)
    if pool.actors or pool.gpus:
        rows = _on_actors(rows, call, min(pool.size, items), pool.gpus)
    else:
        rows = _on_tasks(rows, call, pool.size, node)
    # Without Prometheus, the dashboard counts only blocks.
    rows.set_name(f"{name}-of-{sum(pool.rows)}-images" if pool.rows else name)
    for batch in rows.iter_batches(batch_size=None, prefetch_batches=0):
        if mistake := batch["mistake"][0]:
            raise UserError(str(mistake))
        yield int(batch["item"][0])


class _Call:
    """Work on one item. It carries the driver's access to the hub, which no log or dashboard shows."""

    def __init__(self, work: Work, gpu: bool) -> None:
        self.work, self.gpu, self.access = work, gpu, Access.here()

    def __call__(self, batch: Batch) -> Batch:
        if "mistake" in batch and batch["mistake"][0]:
            return {"item": batch["item"], "mistake": batch["mistake"]}
        collect_garbage_less_often()
        self.access.grant()
        pixels = [batch["pixels"].swapaxes(0, 1).copy()] if "pixels" in batch else []
        return _attempt(batch, lambda item: self.work(item, *pixels), self.gpu)


class ModelActor:
    """It has a copy of the work, which keeps its model from one batch to the next."""

    def __init__(self, call: _Call) -> None:
        self.call = call

    def __call__(self, batch: Batch) -> Batch:
        return self.call(batch)


def _on_tasks(rows: Any, call: _Call, size: int, node: dict[str, str] | None) -> Any:
    """Ray keeps the processes of tasks, so the next step finds them started and their libraries loaded."""

    def work(batch: Batch) -> Batch:
        return call(batch)

    place = {"num_cpus": 0, "label_selector": node} if node else {"num_cpus": 1}
    tasks = ray.data.TaskPoolStrategy(size=os.cpu_count() if node else size)
    return rows.map_batches(work, batch_size=None, compute=tasks, **place)


def _on_actors(rows: Any, call: _Call, size: int, gpus: float) -> Any:
    free = ray.cluster_resources()
    present = int(free.get("GPU", 0) / gpus if gpus else free.get("CPU", 0))
    strategy = ray.data.ActorPoolStrategy(
        min_size=1, initial_size=max(1, min(size, present)), max_size=size, max_tasks_in_flight_per_actor=1
    )
    # An actor takes one item at a time, so the pool must grow when all are busy, not when items queue up.
    rows.context.autoscaling_config.actor_pool_util_upscaling_threshold = 1.0
    held = {"num_cpus": 1, **({"num_gpus": gpus} if gpus else {})}
    # For a GPU, `map_batches` insists on a number of rows, which would mix items. Ray's `map_groups` does this too.
    map_batches = rows.map_batches_internal if gpus else rows.map_batches
    return map_batches(ModelActor, batch_size=None, fn_constructor_args=(call,), compute=strategy, **held)


def _decoded(rows: Any, decoders: Decoders) -> Any:
    """Before actors on CPUs, Ray Data fuses this step into them, so that they cannot starve it."""

    def decode(batch: Batch) -> Batch:
        found: Batch = {}
        done = _attempt(batch, lambda item: found.update(pixels=decoders.decode(item).swapaxes(0, 1)))
        return {**done, **found}

    tasks = ray.data.TaskPoolStrategy(size=decoders.size)
    return rows.map_batches(decode, batch_size=None, num_cpus=1, compute=tasks)


def _blocks(sizes: list[int]) -> Any:
    """A block for each item. They are materialised, so a pool on every CPU starves no read."""
    rows = ray.data.from_blocks([pa.table({"item": np.full(size, item)}) for item, size in enumerate(sizes)])
    rows.context.target_max_block_size = None  # An item is stored whole, so no block may be split.
    # One slow item, or a wait for a GPU, is no fault. A wait for a node that never comes is watched elsewhere.
    rows.context.execution_no_progress_timeout_s = -1
    return rows


def _attempt(batch: Batch, work: Callable[[int], object], gpu: bool = False) -> Batch:
    """Do `work`, and carry a user's mistake back as data, without Ray's traceback around it."""
    mistake = ""
    try:
        prepare_node(gpu)
        work(int(batch["item"][0]))
    except UserError as error:
        mistake = str(error)
    return {"item": batch["item"], "mistake": np.full(len(batch["item"]), mistake, object)}
