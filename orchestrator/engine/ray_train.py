"""An assignment on Ray Train. Train's controller imports this module, so it must not import torch."""

import os
import re
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

import ray
import ray.train
from ray.train.backend import Backend, BackendConfig
from ray.train.collective import broadcast_from_rank_zero
from ray.train.v2._internal import constants
from ray.train.v2._internal.callbacks import DatasetsCallback
from ray.train.v2._internal.callbacks.placement_group_callback import PlacementGroupCleanerCallback
from ray.train.v2._internal.exceptions import WorkerHealthCheckFailedError
from ray.train.v2._internal.execution.callback import WorkerGroupCallback
from ray.train.v2._internal.execution.storage import StorageContext
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from datagen.common.errors import LostWorkerError, MethodError, UserError
from datagen.common.keys import content_key
from datagen.common.records import Config
from datagen.common.this_machine import collect_garbage_less_often, prepare_node
from datagen.storage.filesystems import explaining_full_disk
from datagen.storage.folder import Folder
from orchestrator.engine.assignment_board import Board, Reserved, Restarted, Started
from orchestrator.engine.assignments import Assignment
from orchestrator.engine.failures import RESTARTS, InterruptionError, out_of_restarts
from orchestrator.engine.ray_tasks import meaning_of

if TYPE_CHECKING:
    from trainables.jobs.progress import TaskReport

_TASK_EVENTS = "RAY_task_events_report_interval_ms"


def fit(assignment: Assignment, board: Board) -> None:
    """One Train run for all its jobs."""
    resources, label = assignment.resources, assignment.label
    held = {"CPU": resources.cpus, **({"GPU": resources.gpus} if resources.gpus else {})}
    # Train polls its workers four times a second, which would crowd the trials out of the dashboard's list.
    os.environ[_TASK_EVENTS] = "0"
    constants.ENV_VARS_TO_PROPAGATE.add(_TASK_EVENTS)
    run_config = ray.train.RunConfig(
        name=re.sub(r"[^A-Za-z0-9_+=-]+", ".", label)[:200],
        failure_config=ray.train.FailureConfig(max_failures=RESTARTS),
        callbacks=[_Failures(label, board), _Reservation(label, board)],
    )
    run_config.storage_context = storage = _JobsStorage(assignment.jobs[0].folder.parent, label)
    run_config.storage_path = storage.storage_fs_path
    trainer = _Trainer(
        partial(_train_worker, label, board),
        train_loop_config=assignment.hyperparameters,
        backend_config=_OwnProcessGroup(),
        scaling_config=ray.train.ScalingConfig(
            num_workers=resources.workers, use_gpu=resources.gpus > 0, resources_per_worker=held
        ),
        run_config=run_config,
    )
    storage.remove_index()
    try:
        with explaining_full_disk(storage.home):
            trainer.fit()
    except ray.train.ControllerError as error:
        raise meaning_of(error.controller_failure) from None
    finally:
        storage.remove_index()


class _Trainer(DataParallelTrainer):
    """Without two processes that Train starts for each run, and that cost more than a small head's training.

    One hands out Ray data sets, while runs read cached features. The other frees the workers' resources if the
    controller dies, which the driver does instead.
    """

    def _create_default_callbacks(self) -> list[Any]:
        needless = DatasetsCallback | PlacementGroupCleanerCallback
        return [each for each in super()._create_default_callbacks() if not isinstance(each, needless)]


class _Reservation(WorkerGroupCallback):
    def __init__(self, label: str, board: Board) -> None:
        self.label, self.board = label, board

    def after_worker_group_start(self, worker_group: Any) -> None:
        held = worker_group.get_worker_group_state().placement_group_handle
        self.board.post(self.label, Reserved(held.placement_group))


class _JobsStorage(StorageContext):
    """The folder that holds an arm's jobs, in which Train registers their checkpoints without a copy.

    Other Train runs share that folder, so each has an index of its own. A job keeps only its last two
    checkpoints, and checks them when it resumes, so no index outlasts its run.
    """

    def __init__(self, home: Folder, label: str) -> None:
        super().__init__(home.parent.path(), home.name, home.filesystem, read_only=True)
        self.home, self._index = home, f".train-{content_key(label)}.json"

    @property
    def checkpoint_manager_snapshot_path(self) -> str:
        return self.home.path(self._index)

    def remove_index(self) -> None:
        self.home.delete(self._index)


class _Failures(ray.train.UserCallback):
    """`FailureConfig` would restart after any exception. An error from here ends the run instead."""

    def __init__(self, label: str, board: Board) -> None:
        self.label, self.board, self.restarts = label, board, 0

    def after_exception(self, run_context: Any, worker_exceptions: dict[int, Exception]) -> None:
        meanings = [
            meaning_of(
                error.health_check_failure if isinstance(error, WorkerHealthCheckFailedError) else error
            )
            for error in worker_exceptions.values()
        ]
        for meaning in meanings:
            if isinstance(meaning, UserError | MethodError):
                raise meaning
        self.restarts += 1
        if self.restarts > RESTARTS:
            raise out_of_restarts(self.label, str(meanings[0]))
        self.board.post(self.label, Restarted(str(meanings[0])))


class _SharedDevices(Backend):
    share_cuda_visible_devices = True  # NCCL copies directly between the GPUs that it can see.


class _OwnProcessGroup(BackendConfig):
    """TorchTrainer's group listens on every interface, and gloo guesses its address from the host's name."""

    @property
    def backend_cls(self) -> type:
        return _SharedDevices


def _train_worker(label: str, board: Board, config: Config) -> None:
    collect_garbage_less_often()
    assignment, access = board.assignment(label)
    access.grant()
    from orchestrator.engine.run_assignment import work
    from trainables.jobs.rendezvous import process_group

    resources, rank = assignment.resources, ray.train.get_context().get_world_rank()
    # `report` waits for the controller's next poll, so one run speaks for its stack.
    speakers = [job.folder for job in assignment.jobs[:: resources.stack]]

    def progress(report: "TaskReport") -> None:
        print(f"{report.label} on worker {rank}, {report}", flush=True)
        if rank == 0:
            board.post(label, report)
        if report.folder in speakers:
            _report(report, leads=rank == 0)

    prepare_node(resources.gpus > 0)
    address, device = ray.util.get_node_ip_address(), _device(assignment)
    joined = process_group(rank, resources.workers, address, device, broadcast_from_rank_zero)
    try:
        with joined if resources.workers > 1 else nullcontext():
            board.post(label, Started())
            work(assignment, progress, device)
    except LostWorkerError as error:
        raise InterruptionError(str(error)) from None


def _report(report: "TaskReport", leads: bool) -> None:
    """The checkpoint holds the method's whole state, and so its replay buffer."""
    checkpoint = None
    if leads and report.checkpoint:
        filesystem = ray.train.get_context().get_storage().storage_filesystem
        checkpoint = ray.train.Checkpoint(report.checkpoint.path(), filesystem)
    metrics = {"run": report.label, **report.metrics}
    ray.train.report(metrics, checkpoint, checkpoint_upload_mode=ray.train.CheckpointUploadMode.NO_UPLOAD)


def _device(assignment: Assignment) -> str:
    if not assignment.resources.gpus:
        return "cpu"
    from ray.train.torch import get_device

    return str(get_device()) if assignment.resources.workers > 1 else "cuda"
