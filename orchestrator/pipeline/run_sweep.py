"""A whole sweep: check everything, then take each arm through the five stages."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, cast

from datagen.common.errors import UserError
from datagen.common.records import Config
from datagen.manifest.in_memory import stored
from datagen.photos.readers import holds_rows
from datagen.storage.folder import Folder
from datagen.storage.lock import hold
from orchestrator.engine.executor import Executor
from orchestrator.engine.open_executor import open_executor
from orchestrator.experiment.arms import Experiment, load_experiment
from orchestrator.experiment.dotted import flatten
from orchestrator.experiment.files import flag_settings, plain, read_settings
from orchestrator.pipeline.bookkeeping import Bookkeeper
from orchestrator.pipeline.expected_seconds import cheapest_first
from orchestrator.pipeline.forecast import Forecast, forecast, what_was_read
from orchestrator.pipeline.keeping_source import KeptSource
from orchestrator.pipeline.options import Options
from orchestrator.pipeline.progress.monitor import Monitor
from orchestrator.pipeline.repeating import Original, is_a_run
from orchestrator.pipeline.resuming import Admission
from orchestrator.pipeline.schedule import Schedule
from orchestrator.pipeline.stages import data as data_stage
from orchestrator.pipeline.stages.context import Sweep
from orchestrator.pipeline.tracking.trackers import check_tracker
from orchestrator.plan.arm import ArmPlan
from orchestrator.plan.planner import plan_arms
from orchestrator.report.results.collecting import write_results
from orchestrator.report.results.own_metrics import check_search_metric, load_metrics
from orchestrator.report.run import Run
from orchestrator.run_folder.layout import RunFolder, default_cache, default_runs, downloads_folder, safe_name
from orchestrator.upgrade.run_folders import open_run
from trainables.training.stream_plan import HeldOut


def run_sweep(
    experiment: str | Path | Mapping[str, Any],
    *,
    out: str | Path | None = None,
    cache: str | Path | None = None,
    data: Any = None,
    concepts: str | Path | Sequence[str | Path] | None = None,
    arms: Sequence[str] = (),
    overrides: Mapping[str, Any] | Sequence[str] = (),
    seeds: int | None = None,
    first_seed: int | None = None,
    trials: int | None = None,
    workers: int | None = None,
    address: str | None = None,
    smoke: bool = False,
    until: str = "report",
    redo: str | None = None,
    evaluate_on: str | None = None,
    dry_run: bool = False,
    quiet: bool = False,
    in_process: bool = False,
    trust_code: bool = False,
) -> Run | None:
    """Run `experiment`, a built-in name, a YAML file or a dict with the same keys, reusing all that has finished.

    The arguments are the flags of `orchestrator sweep`. `overrides` is a map of dotted keys, or a list of
    `KEY=VALUE`. With `dry_run` it prints the plan and returns None. A mistake raises `UserError`.
    An exception in a method ends only its arm, and is raised as `MethodError` once the others have finished.

    `experiment` may also be a run folder, which is then repeated in `out`. `evaluate_on` is by default `test`, or
    what that run was scored on.

    In a dict, a method may be a class. `data` may be a torch `Dataset`, a DataFrame, a pair `(inputs, labels)`, a
    dict of arrays, or a dict of those by split.
    """
    cache_folder, monitor = Folder(cache) if cache else default_cache(), Monitor(quiet)
    if not isinstance(data, str | Path | None):
        data = stored(data, downloads_folder(cache_folder).absolute() / "given")
    flags = {"seeds": seeds, "first_seed": first_seed, "trials": trials, "workers": workers}
    settings = flag_settings(**flags, data=data, concepts=concepts)
    original = _original(experiment, out, trust_code)
    options = Options(
        experiment=_with_a_source(plain(experiment), data)
        if isinstance(experiment, Mapping)
        else str(experiment),
        arms=[arms] if isinstance(arms, str) else arms,
        settings=[*settings, *read_settings(overrides)],
        smoke=smoke,
        until=until,
        redo=redo,
        evaluate_on=evaluate_on or (original.evaluated_on if original else "test"),
    )
    loaded = _load(options, original)
    run = open_run(Folder(out) if out else default_runs() / (loaded.name + ("-smoke" if smoke else "")))
    executor = open_executor(safe_name(loaded.name), address, in_process, monitor.say)
    if dry_run:
        with executor:
            print(_dry_run(loaded, options, run, cache_folder, executor, monitor))
        return None

    cache_folder.check_writable("--cache")
    with _holding(run.folder), executor:
        executor.logs = run.folder.local_path / "logs" if run.folder.is_local else None
        admission, source = Admission(run, loaded.name, options.redo), KeptSource(run, loaded.arms)
        data_stage.download(loaded.arms, cache_folder, monitor)
        sweep = _planned(loaded, options, admission, cache_folder, executor, monitor)
        admission.notices += original.differences(sweep.plans) if original else ()
        outlook = forecast(sweep, run.folder, cache_folder, options.stages)
        outlook.check_disk({cache_folder: "--cache", run.folder: "--out"})
        gpu = any(plan.on_gpus for plan in sweep.plans)
        executor.check_nodes(gpu, run.folder, cache_folder, _model_folders(sweep.plans))
        admission.record.description = loaded.description
        _run_stages(sweep, admission, options, outlook, source)
        return Run(str(run.folder), write_results(run).as_json())


def _with_a_source(experiment: Config, data: str | Path | None) -> Config:
    """A dict need not say that its table or arrays are no KANDY scenes."""
    is_stated = not {"extend", "data.source", "data.curriculum"}.isdisjoint(flatten(experiment))
    return (
        {"data.source": "folder", **experiment}
        if data and holds_rows(str(data)) and not is_stated
        else experiment
    )


def _original(experiment: object, out: str | Path | None, trust_code: bool) -> Original | None:
    if not is_a_run(experiment):
        return None
    if not out:
        raise UserError(f"{experiment} is a run. To repeat it, name the new run's folder with --out.")
    return Original(str(experiment), trust_code)


def _load(options: Options, original: Original | None) -> Experiment:
    if original:
        loaded = original.experiment(options)
    else:
        loaded = load_experiment(
            options.experiment, smoke=options.smoke, overrides=options.settings, only=options.arms
        )
    for arm in loaded.arms:
        load_metrics(arm.spec.metrics)
        check_search_metric(arm.spec.search.metric)
        check_tracker(arm.spec.track)
    return loaded


@contextmanager
def _holding(folder: Folder) -> Iterator[None]:
    """Hold the run folder. One that was made for a sweep that is then refused is removed again."""
    with ExitStack() as stack:
        if folder.is_local and not folder.exists():
            stack.callback(_remove_if_empty, folder.local_path)
        folder.check_writable("--out")
        stack.enter_context(hold(folder, wait=False))
        yield


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _planned(
    loaded: Experiment,
    options: Options,
    admission: Admission,
    cache: Folder,
    executor: Executor,
    monitor: Monitor,
) -> Sweep:
    plans = plan_arms(loaded, cache, executor, {} if "features" in options.redone else admission.precisions())
    admission.admit(plans)
    data_stage.check_sources(plans, "data" in options.redone)
    return Sweep(
        plans, admission.folders, executor, monitor, cast(HeldOut, options.evaluate_on), options.redone
    )


def _dry_run(
    loaded: Experiment, options: Options, run: RunFolder, cache: Folder, executor: Executor, monitor: Monitor
) -> str:
    admission = Admission(run, loaded.name, options.redo)
    if download := data_stage.download(loaded.arms, cache, monitor, dry_run=True):
        size = f"{download.bytes / 1e6:,.0f} MB" if download.bytes else "size unknown"
        return f"download  {download.name} ({size}), before the rest is planned"
    sweep = _planned(loaded, options, admission, cache, executor, monitor)
    outlook = forecast(sweep, run.folder, cache, options.stages)
    return "\n".join([what_was_read(sweep.plans) + outlook.text(), *admission.take_notices()])


def _model_folders(plans: Sequence[ArmPlan]) -> list[Path]:
    names = {model.name for plan in plans for model in plan.models}
    return [Path(name) for name in sorted(names) if Path(name).is_dir()]


def _run_stages(
    sweep: Sweep, admission: Admission, options: Options, outlook: Forecast, source: KeptSource
) -> None:
    books = Bookkeeper(sweep, admission, options, source)
    books.save()
    sweep.monitor.folder = admission.run.folder
    try:
        with sweep.monitor.showing():
            failures = Schedule(sweep, options.stages, books).run(
                cheapest_first(sweep.plans, outlook.seconds)
            )
            sweep.executor.close()  # The report needs no workers.
            books.finish(failures)
    except BaseException:
        sweep.executor.close()
        books.stopped_early()
        raise
