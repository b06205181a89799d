"""Work that no node can take: say what it waits for and what the autoscaler says, and at last give up."""

import os
import re
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial

from datagen.common.errors import UserError
from orchestrator.engine.cluster.capacity import Node, live_nodes
from orchestrator.engine.cluster.interrupting import interrupted_by

PATIENCE = "ORCHESTRATOR_NODE_WAIT"
_USUAL_PATIENCE, _POLL_SECONDS, _REPEAT_SECONDS = 1200, 5, 30


@dataclass(frozen=True)
class Demand:
    """The least that lets a stage go on: `workers` processes, each with `cpus` and `gpus`."""

    workers: int = 1
    cpus: int = 1
    gpus: float = 0

    def fits(self, nodes: list[Node]) -> bool:
        wanted = {key: amount for key, amount in {"CPU": self.cpus, "GPU": self.gpus}.items() if amount}
        return (
            sum(min(node.get(key, 0) // amount for key, amount in wanted.items()) for node in nodes)
            >= self.workers
        )

    def __str__(self) -> str:
        each = f"{self.cpus} CPU" + (f" and {self.gpus:g} GPU" if self.gpus else "")
        return (
            f"a node with {each}"
            if self.workers == 1
            else f"nodes for {self.workers} workers with {each} each"
        )


def patience() -> int:
    if not (given := os.environ.get(PATIENCE, str(_USUAL_PATIENCE))).isdecimal():
        raise UserError(f"{PATIENCE} is {given!r}. Give whole seconds, such as {_USUAL_PATIENCE}.")
    return int(given)


class NodeWait:
    """Call `check` again and again, with what the work in hand needs."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self.say, self.limit = say, patience()
        self._since = self._checked = time.monotonic()
        self._told = 0.0

    def check(self, demands: Sequence[Demand]) -> None:
        """Says what is waited for, and raises `UserError` once that has taken too long."""
        if (now := time.monotonic()) - self._checked < _POLL_SECONDS:
            return
        self._checked, waited, nodes = now, now - self._since, live_nodes()
        unmet = next((demand for demand in demands if not demand.fits(nodes)), None)
        if unmet is None:
            self._since, self._told = now, 0.0
        elif waited > self.limit:
            raise UserError(
                f"Waited {self.limit} s for {unmet}, in vain. {autoscaler_says()} Check `ray status`, and your "
                "account's quota: a new one has none for spot GPUs. Then run the same command again. "
                f"{PATIENCE} sets the wait."
            )
        elif not self._told or waited - self._told >= _REPEAT_SECONDS:
            self.say(f"Waiting for {unmet}: {waited:.0f} s of at most {self.limit}. {autoscaler_says()}")
            self._told = waited


def watching(demand: Demand, say: Callable[[str], None]) -> AbstractContextManager[None]:
    """A `NodeWait` for a block that cannot check by itself."""
    return interrupted_by(partial(NodeWait(say).check, [demand]), _POLL_SECONDS, say)


def autoscaler_says() -> str:
    import ray
    from ray._private.ray_constants import DEBUG_AUTOSCALING_ERROR, DEBUG_AUTOSCALING_STATUS
    from ray.autoscaler._private.commands import debug_status
    from ray.experimental.internal_kv import _internal_kv_get

    try:
        stored = (_internal_kv_get(key) for key in (DEBUG_AUTOSCALING_STATUS, DEBUG_AUTOSCALING_ERROR))
        return summarise(debug_status(*stored, verbose=True, address=ray.get_runtime_context().gcs_address))
    except ray.exceptions.RayError:
        return "The autoscaler does not answer."


def summarise(status: str) -> str:
    """The launches that failed or are under way, from the text of `ray status`."""
    said = []
    for heading, words in (("Recent failures", "failed to start"), ("Pending", "is starting")):
        section = re.search(rf"^{heading}:\n((?: .*\n?)+)", status, re.MULTILINE)
        if section and not (lines := section[1].splitlines())[0].strip().startswith("(no "):
            said.append(f"The autoscaler {words} {' '.join(lines[0].split())[:400].rstrip('. -')}.")
    return " ".join(said) or "The autoscaler is starting no node."
