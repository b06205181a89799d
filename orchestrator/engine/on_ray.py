"""Work on Ray, which is started only when a stage has some. Importing this does not import Ray."""

from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from datagen.common.errors import UserError
from datagen.common.this_machine import check_versions, versions
from datagen.pool_work import Pool, Work
from datagen.storage.folder import Folder
from orchestrator.engine.assignments import Assignments
from orchestrator.engine.cluster.capacity import (
    Capacity,
    Node,
    autoscaler_capacity,
    autoscaler_nodes,
    bootstrap_file,
    cluster_capacity,
)
from orchestrator.engine.cluster.start import prepare_environment, ray_session
from orchestrator.engine.cluster.survey import Facts, ask_nodes, common_precision, facts
from orchestrator.engine.cluster.waiting import Demand, NodeWait, watching
from orchestrator.engine.executor import Executor
from orchestrator.engine.studies import PlainStudy, Study

if TYPE_CHECKING:
    from optuna.samplers import BaseSampler

    from orchestrator.engine.dispatch import Dispatcher


class EmbeddedRay(Executor):
    """A Ray of our own on this machine. Ray Data runs in the calling thread, and training in others beside it."""

    def __init__(self, name: str, address: str | None, say: Callable[[str], None]) -> None:
        super().__init__(name)
        self.address, self.say = address, say
        self._started = False
        self._dispatcher: Dispatcher | None = None
        self._training = ThreadPoolExecutor(1, "training")
        self._chores = ThreadPoolExecutor(1, "chores")
        prepare_environment(address)

    def start(self) -> None:
        if self._started:
            return
        session = self.enter_context(ray_session(self.address, name=self.name, logs=self.logs))
        self._started = True
        if session.dashboard_url:
            token = f" (its token is in {session.token_path})" if session.token_path else ""
            self.say(f"Ray dashboard: {session.dashboard_url}{token}")

    def map(self, step: str, work: Work, items: int, pool: Pool) -> Generator[int, None, None]:
        self.start()
        from orchestrator.engine.ray_data import map_items

        yield from map_items(f"{self.name}-{step}", work, items, pool)

    def train(self, assignments: Assignments) -> Future[None]:
        self.start()
        if self._dispatcher is None:
            from orchestrator.engine.dispatch import Dispatcher

            self._dispatcher = Dispatcher(self.name, self.holds, self.capacity.cpus, self._node_wait())
            self.callback(self._dispatcher.close)
            self.callback(self._training.shutdown)  # No thread may be inside Ray when it ends.
        return self._training.submit(self._dispatcher.run, assignments)

    def alongside(self, task: Callable[[], None]) -> Future[None]:
        return self._chores.submit(task)

    def new_study(self, space: Mapping[str, Any], sampler: "BaseSampler") -> Study:
        if not space:  # `OptunaSearch` refuses a space without keys.
            return PlainStudy(space, sampler)
        from orchestrator.engine.ray_optuna import TunesStudy

        return TunesStudy(space, sampler)

    def _node_wait(self) -> NodeWait | None:
        return None


class ClusterRay(EmbeddedRay):
    """A Ray that is running already. Its nodes may differ from this machine, and may come and go."""

    place = "the cluster"

    def map(self, step: str, work: Work, items: int, pool: Pool) -> Generator[int, None, None]:
        self.start()
        from orchestrator.engine.cluster.sharing import this_node
        from orchestrator.engine.ray_data import map_items

        node = this_node() if pool.local_files and self.capacity.nodes > 1 else None
        if not pool.gpus and self.capacity.cpus > self.cpus_without_gpus:
            # Whatever its limits, Ray Data asks for one CPU beyond the busy ones. That would start a GPU node.
            pool = replace(pool, size=max(1, min(pool.size, self.cpus_without_gpus - 1)))
        with nullcontext() if node else watching(Demand(gpus=pool.gpus), self.say):
            yield from map_items(f"{self.name}-{step}", work, items, pool, node)

    def check_nodes(self, gpu: bool, out: Folder, cache: Folder, model_folders: Sequence[Path]) -> None:
        if self.capacity.nodes == 1:
            return
        from orchestrator.engine.cluster.sharing import check_shared, nodes_without

        check_shared(out, "--out", "ORCHESTRATOR_RUNS")
        check_shared(cache, "--cache", "ORCHESTRATOR_CACHE")
        for folder in model_folders:
            if lacking := nodes_without(folder.absolute()):
                raise UserError(
                    f"The model {folder} is missing on {', '.join(lacking)}. Copy it there, or share its folder."
                )

    @cached_property
    def capacity(self) -> Capacity:
        return cluster_capacity([node for node, _ in self._nodes])

    def precision(self, gpu: bool) -> str:
        return common_precision(gpu, self._nodes, autoscaler_nodes(bootstrap_file())[0][1:])

    @cached_property
    def cpus_without_gpus(self) -> int:
        up = int(sum(node.get("CPU", 0) for node, _ in self._nodes))
        return max(up, autoscaler_capacity(bootstrap_file(), gpu_nodes=False).cpus) or self.capacity.cpus

    @cached_property
    def _nodes(self) -> list[tuple[Node, Facts]]:
        """Those that are up. One that differs from the driver is refused."""
        self.start()
        import ray

        nodes = []
        for node, found in ask_nodes(facts, [node for node in ray.nodes() if node["Alive"]]):
            check_versions(versions(), found.versions, node["NodeManagerAddress"])
            # Ray also counts the GPU of Apple silicon, which CUDA cannot use.
            nodes.append(({**node["Resources"], **({"GPU": 0} if found.is_mac else {})}, found))
        return nodes

    def _node_wait(self) -> NodeWait:
        return NodeWait(self.say)
