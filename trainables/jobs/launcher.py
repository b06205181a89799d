"""Jobs on Ray Train. Ray's controller process imports this module, so it must not import torch."""

import re
import tempfile
import traceback
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import ray
import ray.train
from ray.train.backend import Backend, BackendConfig
from ray.train.collective import broadcast_from_rank_zero

from datagen.common.errors import UserError
from datagen.common.node import collect_garbage_less_often, prepare_node
from datagen.features.backbones.hub import Access
from trainables.jobs.job import Job, Resources, stacks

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


def out_of_retries(name: str, last: BaseException) -> Failure:
    return Failure(
        f"{name} was interrupted {RETRIES + 1} times. Finished work is intact: check the nodes' memory and the "
        f"storage, and run the same command again. The last cause: {last}",
        by_user=True,
    )


def train(
    name: str, jobs: Sequence[Job], resources: Resources, access: Access | None = None
) -> Failure | None:
    """Finish `jobs` one after the other in one Ray Train run. A restarted run resumes from checkpoints.

    An error on any worker makes Ray Train end them all, so none is left waiting for a peer. Its own retries
    cannot tell a lost node from a full disk, and do not cover its controller: they are made here.
    """
    for _ in range(RETRIES + 1):
        try:
            _fit(name, jobs, resources, access or Access({}))
            return None
        except ray.train.WorkerGroupError as error:
            for cause in error.worker_failures.values():
                if isinstance(cause, UserError | JobError):
                    return Failure(str(cause), by_user=isinstance(cause, UserError))
            last: Exception = error
        except ray.exceptions.RayActorError as error:
            last = error
    return out_of_retries(name, last)


def _fit(name: str, jobs: Sequence[Job], resources: Resources, access: Access) -> None:
    from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

    held = {"CPU": resources.cpus, **({"GPU": resources.gpus} if resources.gpus else {})}
    # Jobs keep their own checkpoints, so Ray's folder holds nothing that another node or attempt needs.
    with tempfile.TemporaryDirectory(prefix="ray-train-", ignore_cleanup_errors=True) as scratch:
        DataParallelTrainer(
            _train_worker,
            train_loop_config={"jobs": list(jobs), "resources": resources, "access": access},
            backend_config=_OwnProcessGroup(),
            scaling_config=ray.train.ScalingConfig(
                num_workers=resources.workers, use_gpu=resources.gpus > 0, resources_per_worker=held
            ),
            run_config=ray.train.RunConfig(
                name=re.sub(r"[^A-Za-z0-9_+=-]+", ".", name)[:200], storage_path=scratch
            ),
        ).fit()


class _SharedDevices(Backend):
    share_cuda_visible_devices = True  # NCCL copies directly between the GPUs that it can see.


class _OwnProcessGroup(BackendConfig):
    """TorchTrainer's group listens on every interface, and gloo guesses its address from the host's name."""

    @property
    def backend_cls(self) -> type:
        return _SharedDevices


def _train_worker(config: dict[str, Any]) -> None:
    config["access"].grant()
    from trainables.jobs.rendezvous import process_group

    def report(status: dict[str, Any]) -> None:
        # `report` waits until the controller has taken the one before, which takes longer than a small task.
        if status["done"] == status["of"] or status["done"] % _TASKS_PER_REPORT == 0:
            ray.train.report(status)

    resources, rank = config["resources"], ray.train.get_context().get_world_rank()
    prepare_node(resources.gpus > 0)
    address, device = ray.util.get_node_ip_address(), _device(resources)
    joined = process_group(rank, resources.workers, address, device, broadcast_from_rank_zero)
    with joined if resources.workers > 1 else nullcontext():
        if failure := work(config["jobs"], resources, report):
            raise failure.error()


def work(
    jobs: Sequence[Job], resources: Resources, report: Callable[[dict[str, Any]], None] | None = None
) -> Failure | None:
    """Finish `jobs` in this process. An error that may pass, such as a lost peer, is raised for a retry."""
    collect_garbage_less_often()
    from trainables.jobs.entry import run_stack

    def progress(status: dict[str, Any]) -> None:
        line = "{label}: {task} of {of}, validation accuracy {val_accuracy:.3f}"
        print(line.format(**status), flush=True)
        if report:
            report(status)

    for stack in stacks(jobs, resources.stack):
        try:
            run_stack(stack, resources, progress, _device(resources))
        except UserError as error:
            return Failure(str(error), by_user=True)
        except (OSError, ray.exceptions.RayError):
            raise
        except Exception:
            return Failure(f"{stack[0].label} failed:\n{traceback.format_exc()}", by_user=False)
    return None


def _device(resources: Resources) -> str:
    if not resources.gpus:
        return "cpu"
    from ray.train.torch import get_device

    return str(get_device()) if resources.workers > 1 else "cuda"
