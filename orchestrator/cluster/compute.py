"""Ray for one sweep, started only when a stage has work for it."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import cached_property
from importlib import import_module
from pathlib import Path
from types import ModuleType

from datagen.errors import UserError
from datagen.features.backbones.loading import best_precision
from datagen.node import check_versions, versions
from orchestrator.cluster.capacity import (
    Capacity,
    Node,
    autoscaler_capacity,
    autoscaler_nodes,
    bootstrap_file,
    cluster_capacity,
    local_capacity,
    will_embed,
)
from orchestrator.cluster.start import prepare_environment, ray_session
from orchestrator.cluster.survey import Facts, ask_nodes, common_precision, facts
from orchestrator.cluster.waiting import Demand, watching
from trainables.jobs.job import Job, Resources, stacks


class Compute(ExitStack):
    """Call `connect` before importing anything that uses Ray. Leaving the `with` block ends the connection."""

    def __init__(
        self, address: str | None, name: str, say: Callable[[str], None], in_process: bool = False
    ) -> None:
        super().__init__()
        if in_process and address not in (None, "local"):
            raise UserError("--in-process uses no Ray, so it cannot use --address. Leave one out.")
        address, self.in_process = "local" if in_process else address, in_process
        self.address, self.name, self.say = address, name, say
        self.embedded = will_embed(address)
        self.logs: Path | None = None
        self.dashboard: str | None = None
        self._connected = False
        prepare_environment(address)

    def connect(self) -> None:
        if self._connected or self.in_process:
            return
        session = self.enter_context(ray_session(self.address, name=self.name, logs=self.logs))
        self._connected, self.dashboard = True, session.dashboard_url
        if session.dashboard_url:
            token = f" (its token is in {session.token_path})" if session.token_path else ""
            self.say(f"Ray dashboard: {session.dashboard_url}{token}")

    @property
    def pipelines(self) -> ModuleType:
        """What hands out the work of the data and feature stages."""
        self.connect()
        return import_module("datagen.in_process" if self.in_process else "datagen.pipelines")

    def run_here(self, jobs: Sequence[Job], resources: Resources) -> None:
        """For `in_process`: finish jobs of one arm."""
        from trainables.jobs.entry import run_stack

        for stack in stacks(jobs, resources.stack):
            run_stack(stack, resources, None, "cuda" if resources.gpus else "cpu")

    @cached_property
    def capacity(self) -> Capacity:
        return local_capacity() if self.embedded else cluster_capacity([node for node, _ in self._nodes])

    @cached_property
    def _nodes(self) -> list[tuple[Node, Facts]]:
        """Those of a cluster that are up. One that differs from the driver is refused."""
        self.connect()
        import ray

        nodes = []
        for node, found in ask_nodes(facts, [node for node in ray.nodes() if node["Alive"]]):
            check_versions(versions(), found.versions, node["NodeManagerAddress"])
            # Ray also counts the GPU of Apple silicon, which CUDA cannot use.
            nodes.append(({**node["Resources"], **({"GPU": 0} if found.is_mac else {})}, found))
        return nodes

    def precision(self, gpu: bool) -> str:
        """The fastest precision of all the GPUs, or all the CPUs, that may run a backbone."""
        if self.embedded:
            return best_precision("cuda" if gpu else "cpu")
        return common_precision(gpu, self._nodes, autoscaler_nodes(bootstrap_file())[0][1:])

    @property
    def cpus_without_gpus(self) -> int:
        """How many CPUs work may ask for without making the autoscaler start a GPU node."""
        if self.embedded:
            return self.capacity.cpus
        up = int(sum(node.get("CPU", 0) for node, _ in self._nodes))
        return max(up, autoscaler_capacity(bootstrap_file(), gpu_nodes=False).cpus) or self.capacity.cpus

    def slots(self, resources: Resources) -> int:
        """How many runs on `resources` fit at once."""
        cpus = self.capacity.cpus if resources.gpus else self.cpus_without_gpus
        by_cpu = cpus // (resources.workers * resources.cpus)
        by_gpu = int(self.capacity.gpus / (resources.workers * resources.gpus)) if resources.gpus else by_cpu
        return max(1, min(by_cpu, by_gpu))

    def needing(self, workers: int = 1, cpus: int = 1, gpus: float = 0) -> AbstractContextManager[None]:
        """Around work that cannot go on without these. On a cluster, a wait for them is told, and has an end."""
        self.connect()
        return nullcontext() if self.embedded else watching(Demand(workers, cpus, gpus), self.say)
