"""Ray for one sweep, started only when a stage has work for it."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from datagen.features.backbones.loading import best_precision
from orchestrator.cluster.capacity import Capacity, cluster_capacity, local_capacity, will_embed
from orchestrator.cluster.start import prepare_environment, ray_session
from trainables.jobs.job import Resources


class Compute(ExitStack):
    """Call `connect` before importing anything that uses Ray. Leaving the `with` block ends the connection."""

    def __init__(self, address: str | None, name: str, say: Callable[[str], None]) -> None:
        super().__init__()
        self.address, self.name, self.say = address, name, say
        self.embedded = will_embed(address)
        self.logs: Path | None = None
        self.dashboard: str | None = None
        self._connected = False
        prepare_environment(address)

    def connect(self) -> None:
        if self._connected:
            return
        session = self.enter_context(ray_session(self.address, name=self.name, logs=self.logs))
        self._connected, self.dashboard = True, session.dashboard_url
        if session.dashboard_url:
            token = f" (its token is in {session.token_path})" if session.token_path else ""
            self.say(f"Ray dashboard: {session.dashboard_url}{token}")

    @cached_property
    def capacity(self) -> Capacity:
        if self.embedded:
            return local_capacity()
        self.connect()
        return cluster_capacity()

    @cached_property
    def precision(self) -> str:
        """The fastest precision of the hardware that will run the backbones."""
        device = "cuda" if self.capacity.gpus else "cpu"
        if self.embedded:
            return best_precision(device)
        import ray

        if device == "cuda" and not ray.cluster_resources().get("GPU"):
            self.say("Waiting for the autoscaler to start a GPU worker.")
        return ray.get(ray.remote(num_gpus=0.01 if device == "cuda" else 0)(best_precision).remote(device))

    def slots(self, resources: Resources) -> int:
        """How many runs on `resources` fit at once."""
        by_cpu = self.capacity.cpus // (resources.workers * resources.cpus)
        by_gpu = int(self.capacity.gpus / (resources.workers * resources.gpus)) if resources.gpus else by_cpu
        return max(1, min(by_cpu, by_gpu))
