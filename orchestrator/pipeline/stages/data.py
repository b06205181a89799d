"""The data stage: draw or read every sample into the cache, and ask for the concepts of its classes."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from datagen.concepts.files import write_concepts
from datagen.kandy.source import KandySource
from datagen.manifest.hub_files import HubDownload, pending_hub_download
from datagen.manifest.torchvision_sets import pending_torchvision_download
from datagen.photos.download import Download
from datagen.photos.readers import pending_download
from datagen.pool_work import Pool
from datagen.storage.folder import Folder
from orchestrator.engine.executor import Executor
from orchestrator.experiment.arms import CheckedArm
from orchestrator.pipeline.progress.monitor import Monitor
from orchestrator.pipeline.stages.concepts import extract
from orchestrator.pipeline.stages.context import Sweep, holding, say_damage
from orchestrator.plan.arm import ArmPlan
from orchestrator.plan.data_set import DataSet
from orchestrator.plan.vocabulary import Extraction
from orchestrator.run_folder.layout import downloads_folder


def data_sets(plans: Sequence[ArmPlan]) -> list[DataSet]:
    return list({plan.data.stored.key: plan.data for plan in plans}.values())


def extractions(plans: Sequence[ArmPlan]) -> list[Extraction]:
    origins = (plan.concepts.origin for plan in plans if plan.concepts)
    return list({origin.key: origin for origin in origins if isinstance(origin, Extraction)}.values())


def download(
    arms: Sequence[CheckedArm], cache: Folder, monitor: Monitor, dry_run: bool = False
) -> Download | HubDownload | None:
    """Fetch the data sets that cannot be described before that. A dry run returns the first instead."""
    for arm in arms:
        if pending := pending_download(arm.spec.data.source, arm.spec.data.path, downloads_folder(cache)):
            if dry_run:
                return pending
            _fetch(pending, monitor)
    for path in dict.fromkeys(arm.spec.data.path or "" for arm in arms):
        downloads = downloads_folder(cache).absolute()
        if from_hub := pending_hub_download(path, downloads / "datasets") or pending_torchvision_download(
            path, downloads
        ):
            if dry_run:
                return from_hub
            monitor.say(f"Downloading {from_hub.name}.")  # Planning does, as it opens the data set.
    return None


def _fetch(download: Download, monitor: Monitor) -> None:
    received, unit = [0], f"MB of {download.name}"
    with monitor.stage("download"), monitor.tracking(unit, download.bytes / 1e6, lambda: received[0] / 1e6):
        download.fetch(lambda total: received.__setitem__(0, total))


def check_sources(plans: Sequence[ArmPlan], redo: bool) -> None:
    """Have each source that must be read say what it lacks, such as SWI-Prolog."""
    for data in data_sets(plans):
        if hasattr(data.source, "check") and (redo or data.missing_groups()):
            data.source.check()


def run(plan: ArmPlan, sweep: Sweep) -> None:
    redo = "data" in sweep.redo
    if sweep.is_first_to_need(plan.data.stored.key):
        store(plan.data, sweep.executor, sweep.monitor, redo)
    for extraction in extractions([plan]):
        if sweep.is_first_to_need(extraction.key):
            users = (each for each in sweep.plans if each.concepts and each.concepts.origin is extraction)
            gpu = any(each.on_gpus for each in users)
            extract(extraction, sweep.executor, sweep.monitor, redo, gpu)
    if plan.concepts and sweep.arms:  # For the user to read and edit: `--concepts` takes this file.
        with TemporaryDirectory() as scratch:
            write_concepts(file := Path(scratch) / "concepts.json", plan.concepts.lists)
            sweep.arms[plan.arm.name].folder.write(file.name, file.read_bytes())


def store(data: DataSet, executor: Executor, monitor: Monitor, redo: bool = False) -> None:
    if not (redo or data.missing_groups()):
        return
    with holding(data.stored.folder, monitor):
        total, stored, source = len(data.groups), data.stored, data.source
        if not (missing := list(range(total)) if redo else data.missing_groups()):
            return
        say_damage(monitor, map(stored.result, missing))
        executor.start()
        # A generator carries all that it needs. Any other source may read files that only this node has.
        pool = Pool(executor.cpus_without_gpus, local_files=not isinstance(source, KandySource))

        def write_group(item: int) -> None:
            stored.write_group(source, missing[item])

        finished: list[int] = []
        with monitor.tracking(data.scenario.groups, total, lambda: total - len(missing) + len(finished)):
            for item in executor.map("data", write_group, len(missing), pool):
                finished.append(item)
