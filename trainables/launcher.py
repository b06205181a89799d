"""Jobs on Ray Train. Ray's controller process imports this module, so it must not import torch."""

import os
import re
import tempfile
import traceback
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
import ray.train
from ray.train.backend import Backend, BackendConfig
from ray.train.collective import broadcast_from_rank_zero

from datagen.errors import UserError
from datagen.storage.folder import Folder
from trainables.plan import Job, Resources

_TASKS_PER_REPORT = 4
RETRIES = 10
"""How often a run is restarted after it has lost a worker or a node."""


class JobError(RuntimeError):
    """A method's code raised an exception. The message holds its traceback."""


@dataclass(frozen=True)
class Failure:
    """An exception that another attempt would only repeat, as data."""

    message: str
    by_user: bool

    def error(self) -> Exception:
        return UserError(self.message) if self.by_user else JobError(self.message)


def train(
    name: str, jobs: Sequence[Job], resources: Resources, storage: Folder, *, embedded: bool
) -> Failure | None:
    """Finish `jobs` one after the other in one Ray Train run. A restarted run resumes from checkpoints."""
    from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

    # Ray Train would take a finished run of the same name as done, so each attempt has a folder of its own.
    storage = storage / uuid.uuid4().hex[:8]
    name = re.sub(r"[^\w+=-]+", ".", name)[:200]
    options: dict[str, Any] = {
        "train_loop_config": {"jobs": list(jobs), "resources": resources, "embedded": embedded},
        "scaling_config": ray.train.ScalingConfig(
            num_workers=resources.workers,
            use_gpu=resources.gpus > 0,
            resources_per_worker={
                "CPU": resources.cpus,
                **({"GPU": resources.gpus} if resources.gpus else {}),
            },
        ),
        "run_config": ray.train.RunConfig(
            name=name,
            storage_path=storage.path(),
            storage_filesystem=storage.filesystem,
            failure_config=ray.train.FailureConfig(max_failures=RETRIES),
        ),
    }
    if resources.workers > 1 and not embedded:
        from ray.train.torch import TorchTrainer

        trainer = TorchTrainer(_train_worker, **options)
    else:
        # TorchTrainer's rendezvous listens on every interface. On one machine, a file does that job.
        trainer = DataParallelTrainer(_train_worker, backend_config=_OneMachine(), **options)
    failure = trainer.fit().return_value
    storage.delete()
    return failure


class _SharedDevices(Backend):
    share_cuda_visible_devices = True  # NCCL copies directly between the GPUs that it can see.


class _OneMachine(BackendConfig):
    @property
    def backend_cls(self) -> type:
        return _SharedDevices


def _train_worker(config: dict[str, Any]) -> Failure | None:
    def report(status: dict[str, Any]) -> None:
        # `report` waits until the controller has taken the one before, which takes longer than a small task.
        if status["done"] == status["of"] or status["done"] % _TASKS_PER_REPORT == 0:
            ray.train.report(status)

    resources = config["resources"]
    if resources.workers == 1:
        return work(config["jobs"], resources, report)
    lost = None
    with _process_group(resources, config["embedded"]):
        try:
            failure = work(config["jobs"], resources, report)
        except ConnectionError as error:
            failure, lost = None, error
    # If the leader gave up, all do. If a worker died, this waits until Ray Train restarts them all.
    if leaders := broadcast_from_rank_zero(failure):
        return leaders
    if error_here := failure.error() if failure else lost:
        raise error_here
    return None


@contextmanager
def _process_group(resources: Resources, embedded: bool) -> Iterator[None]:
    """Leaving it closes the connections, which wakes the workers that wait for this one."""
    import torch
    import torch.distributed as dist

    if embedded:
        os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
        if resources.gpus:
            torch.cuda.set_device(_device(resources))
        file = broadcast_from_rank_zero(str(Path(tempfile.gettempdir()) / f"rendezvous-{uuid.uuid4().hex}"))
        rank = ray.train.get_context().get_world_rank()
        store = dist.FileStore(file, resources.workers)
        dist.init_process_group(
            "nccl" if resources.gpus else "gloo", store=store, rank=rank, world_size=resources.workers
        )
    try:
        yield
    finally:
        dist.destroy_process_group()


def work(jobs: Sequence[Job], resources: Resources, report: Any = None) -> Failure | None:
    """Finish `jobs` in this process. An error that may pass, such as a lost peer, is raised for Ray to retry."""
    from trainables.runs import run_job

    def progress(status: dict[str, Any]) -> None:
        print(
            "{label}: task {done} of {of}, validation accuracy {val_accuracy:.3f}".format(**status),
            flush=True,
        )
        if report:
            report(status)

    for job in jobs:
        try:
            run_job(job, resources, progress, _device(resources))
        except UserError as error:
            return Failure(str(error), by_user=True)
        except OSError:
            raise
        except Exception:
            return Failure(f"{job.label} failed:\n{traceback.format_exc()}", by_user=False)
    return None


def _device(resources: Resources) -> str:
    if not resources.gpus:
        return "cpu"
    from ray.train.torch import get_device

    return str(get_device()) if resources.workers > 1 else "cuda"
