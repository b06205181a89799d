"""One config in this process, without Ray."""

import pdb
from collections.abc import Mapping, Sequence
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

from datagen.common.errors import UserError
from datagen.common.keys import derive_seed
from datagen.storage.folder import Folder
from datagen.storage.result import Result
from orchestrator.engine.in_process import InProcess
from orchestrator.experiment.arms import load_experiment
from orchestrator.experiment.files import Setting, override
from orchestrator.pipeline.progress.monitor import Monitor
from orchestrator.pipeline.stages import data, features
from orchestrator.pipeline.stages.context import Sweep
from orchestrator.plan.arm import ArmPlan
from orchestrator.plan.model_size import model_size
from orchestrator.plan.planner import plan_arms
from orchestrator.run_folder.layout import default_cache, safe_name
from trainables.evaluation.run_record import run_record
from trainables.jobs.run_job import run_job
from trainables.training.loop import DivergedError


def train_once(
    experiment: str,
    arm: str | None,
    settings: Sequence[Setting],
    cache: str | None,
    smoke: bool,
    debug: bool = False,
) -> None:
    """Print the validation accuracy after each task of the whole stream. Nothing is kept but the cache."""
    plan = ready_arm(experiment, arm, settings, cache, smoke)
    seed = derive_seed(plan.arm.spec.seed, "search", 0)
    with TemporaryDirectory() as scratch:
        job = plan.job(
            plan.label, plan.arm.defaults, plan.stream.without_test(), seed, Folder(scratch), debug=debug
        )
        try:
            run_job(job, plan.resources, partial(print, flush=True), "cuda" if plan.resources.gpus else "cpu")
        except Exception as error:
            if not debug:
                raise
            problem = (
                f"Diverged: {error}."
                if isinstance(error, DivergedError)
                else f"{type(error).__name__}: {error}"
            )
            print(problem, flush=True)
            pdb.post_mortem(error.__traceback__)
            raise UserError(problem) from None
        if cause := run_record(Result(job.folder)).cause:
            raise UserError(f"{cause} Try a lower `lr`.")


def ready_arm(
    experiment: str | Mapping[str, Any],
    arm: str | None,
    settings: Sequence[Setting] = (),
    cache: str | None = None,
    smoke: bool = False,
) -> ArmPlan:
    """The plan of one arm on one worker, with its data and features in the cache."""
    settings = [*settings, *override("workers", 1, "train")]
    loaded = load_experiment(experiment, smoke=smoke, overrides=settings, only=[arm] if arm else ())
    if len(loaded.arms) > 1:
        raise UserError(f"Name one arm with --arm: {', '.join(repr(each.name) for each in loaded.arms)}.")
    cache_folder, monitor = Folder(cache) if cache else default_cache(), Monitor()
    cache_folder.check_writable("--cache")
    with InProcess(safe_name(loaded.name)) as executor:
        data.download(loaded.arms, cache_folder, monitor)
        (plan,) = plans = plan_arms(loaded, cache_folder, executor, {})
        model_size(plan)
        data.check_sources(plans, redo=False)
        sweep = Sweep(plans, {}, executor, monitor, "val", redo=())
        for name, stage in (("data", data.run), ("features", features.run)):
            with monitor.stage(name):
                stage(plan, sweep)
    return plan
