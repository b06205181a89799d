"""A curriculum through the data stage, and out of the cache into the public folder format."""

from dataclasses import replace
from pathlib import Path

from datagen.kandy.folder import ENTRIES, write_annotations, write_task
from datagen.kandy.source import KandySource
from datagen.storage.folder import Folder
from datagen.storage.staging import check_usable, staged_folder
from orchestrator.engine.open_executor import open_executor
from orchestrator.pipeline.progress.monitor import Monitor
from orchestrator.pipeline.stages.data import store
from orchestrator.plan.data_set import DataSet
from orchestrator.run_folder.layout import default_cache


def export_folder(
    source: KandySource, out: Path, cache: str | None, address: str | None, in_process: bool
) -> int:
    """Returns the number of images. `out` is whole or absent, however this ends."""
    cache_folder = Folder(cache or default_cache())
    data = DataSet(source, cache_folder, with_fresh_scenes=False)
    description = data.description
    if data.missing_groups():
        source.check()
    cache_folder.check_writable("--cache")
    check_usable(Folder(out), "--out")
    monitor = Monitor()
    for note in (*description.notes, *(flaw.text for flaw in data.census().flaws)):
        monitor.say(note)
    with open_executor("generate", address, in_process, monitor.say) as executor, monitor.stage("data"):
        store(data, executor, monitor)
    with staged_folder(Folder(out), "--out", ENTRIES) as draft:
        return _write(draft, data, source)


def _write(folder: Path, data: DataSet, source: KandySource) -> int:
    names, annotations = data.description.groups, []
    for task in range(len(names)):
        samples = data.stored.samples(task)
        write_task(folder, task, samples)
        annotations.append([replace(sample, image=b"") for sample in samples])
    write_annotations(folder, annotations, names, data.notes(), source.truth.predicates)
    return sum(map(len, annotations))
