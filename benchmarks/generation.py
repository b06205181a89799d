"""KANDY scenes a second: sampled, judged by Prolog, drawn and stored.

    python -m benchmarks.generation

First on one core without Ray. Then through Ray Data with one CPU and with two, by the wall clock, each after a
pass that starts the workers.
"""

import time
from functools import partial
from tempfile import TemporaryDirectory

import psutil

from datagen.kandy.source import KandySource
from datagen.pool_work import Pool
from datagen.storage.data_set import StoredData
from datagen.storage.folder import Folder
from orchestrator.engine.executor import Executor
from orchestrator.engine.on_ray import EmbeddedRay


def family_seconds() -> float:
    """The CPU time of this process and of Prolog's, which is its child."""
    me = psutil.Process()
    return sum(sum(process.cpu_times()[:2]) for process in (me, *me.children(recursive=True)))


def on_one_core(source: KandySource) -> float:
    description = source.describe()
    with TemporaryDirectory() as home:
        data, started = StoredData.in_cache(Folder(home), description), family_seconds()
        for group in range(len(description.groups)):
            data.write_group(source, group)
        return description.images / (family_seconds() - started)


def on_ray(source: KandySource, executor: Executor) -> float:
    description = source.describe()
    with TemporaryDirectory() as home:
        data, started = StoredData.in_cache(Folder(home), description), time.monotonic()
        pool = Pool(executor.capacity.cpus)
        executor.run_all("data", partial(data.write_group, source), len(description.groups), pool)
        return description.images / (time.monotonic() - started)


def main() -> None:
    for name in ("kandy1", "kandy2"):
        print(f"{name}: {on_one_core(KandySource(name)):,.0f} scenes a CPU second")
    sources = {
        "kandy2": KandySource("kandy2"),
        "kandy2, five times as large": KandySource("kandy2", train_size=800, val_size=100, test_size=100),
    }
    rates: dict[str, list[float]] = {name: [] for name in sources}
    with EmbeddedRay("benchmark", "local", lambda _: None) as executor:
        executor.start()
        from ray.util.placement_group import placement_group, remove_placement_group

        for workers in (1, 2):
            spare = executor.capacity.cpus - workers
            held = placement_group([{"CPU": spare}]) if spare > 0 else None
            if held:
                held.wait(60)
            on_ray(sources["kandy2"], executor)  # Ray ends idle workers, so each count starts its own.
            for name, source in sources.items():
                rates[name].append(on_ray(source, executor))
            if held:
                remove_placement_group(held)
    for name, (one, two) in rates.items():
        print(f"{name}, on Ray Data: {one:,.0f} a second on 1 CPU, {two:,.0f} on 2: {two / one:.2f} times.")


if __name__ == "__main__":
    main()
