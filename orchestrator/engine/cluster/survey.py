"""Questions for the nodes that are up. None of them starts a node."""

import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from datagen.common.this_machine import versions
from datagen.features.backbones.loading import best_precision
from orchestrator.engine.cluster.capacity import Node

T = TypeVar("T")
NodeInfo = Mapping[str, Any]
"""An entry of `ray.nodes()`."""

_WITH_BFLOAT16 = ("A10", "A30", "A40", "L4", "H100", "H20", "B200", "B300", "GB200", "RTX-PRO")
"""How Ray's names for such GPUs begin."""


@dataclass(frozen=True)
class Facts:
    versions: dict[str, str]
    precisions: dict[str, str]
    """By device."""
    is_mac: bool


def facts() -> Facts:
    return Facts(
        versions(), {device: best_precision(device) for device in ("cpu", "cuda")}, sys.platform == "darwin"
    )


def ask_nodes(
    question: Callable[[], T], nodes: list[NodeInfo], with_gpus: bool = False
) -> list[tuple[NodeInfo, T]]:
    """Each of Ray's `nodes` with its answer, but for any that is lost meanwhile. `with_gpus` waits for them."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    def call() -> T:
        return question()

    # Unlike a label selector, this fails when its node is lost, and does not wait for it for ever.
    pending = [
        ray.remote(
            num_cpus=0,
            num_gpus=node["Resources"].get("GPU", 0) if with_gpus else 0,
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False),
        )(call).remote()
        for node in nodes
    ]
    answers = []
    for node, answer in zip(nodes, pending, strict=True):
        with suppress(ray.exceptions.TaskUnschedulableError, ray.exceptions.NodeDiedError):
            answers.append((node, ray.get(answer)))
    return answers


def common_precision(gpu: bool, live: list[tuple[Node, Facts]], startable: list[Node]) -> str:
    """What every node that may get the work supports. One that is not up is judged by its `accelerator_type`."""
    resource, device = ("GPU", "cuda") if gpu else ("CPU", "cpu")
    known = [found.precisions[device] == "bfloat16" for node, found in live if node.get(resource)]
    names = tuple(f"accelerator_type:{name}" for name in _WITH_BFLOAT16)
    known += [gpu and any(key.startswith(names) for key in node) for node in startable if node.get(resource)]
    return "bfloat16" if known and all(known) else "float32"


def nodes_that_are_up() -> list[NodeInfo]:
    import ray

    return [node for node in ray.nodes() if node["Alive"]]
