"""What goes wrong on the first day with GPUs, shown with a made-up nvidia-smi and a made-up cluster."""

import json
import os
import subprocess
import sys
import time
from contextlib import nullcontext
from importlib import metadata
from types import SimpleNamespace

import pytest
import torch

from datagen.common import this_machine as node
from datagen.common.errors import UserError
from datagen.features.backbones.hub import Access
from datagen.features.backbones.loading import best_precision
from datagen.pool_work import Pool
from orchestrator.engine import on_ray
from orchestrator.engine.cluster import waiting
from orchestrator.engine.cluster.capacity import Capacity
from orchestrator.engine.cluster.start import worker_variables
from orchestrator.engine.cluster.survey import Facts
from orchestrator.engine.on_ray import ClusterRay
from tests.commands import ROOT, environment, run_command
from tests.photo_experiment import write_photo_experiment
from tests.without_ray import plans, sweep_here
from trainables.jobs.job import Resources
from trainables.jobs.rendezvous import process_group
from trainables.jobs.run_job import run_job


@pytest.fixture
def gpus(tmp_path, monkeypatch):
    """Puts GPUs of these compute capabilities into the machine, as far as nvidia-smi tells."""

    def install(*capabilities, driver="590.1"):
        cases = {
            "-L": [f"GPU {i}: A (UUID: GPU-{i})" for i in range(len(capabilities))],
            "*compute_cap": capabilities,
            "*": [driver],
        }
        script = "".join(
            f"{key}) printf '%s\\n' {' '.join(map(repr, lines))};; " for key, lines in cases.items()
        )
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\ncase $1 in {script}esac\n")
        (tmp_path / "nvidia-smi").chmod(0o755)

    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    node.prepare_node.cache_clear()
    yield install
    node.prepare_node.cache_clear()
    torch.use_deterministic_algorithms(False)


def pretend_cuda(monkeypatch, capability):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90a", "sm_120", "compute_120"])
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "Tesla V100")


def test_an_old_gpu_is_refused_and_a_good_one_asked_for_repeatable_kernels(gpus, monkeypatch):
    pretend_cuda(monkeypatch, (7, 0))
    with pytest.raises(
        UserError, match=r"V100 has compute capability 7\.0, and this torch needs 7\.5.*gpus=0"
    ):
        node.prepare_node(True)
    assert not torch.are_deterministic_algorithms_enabled()
    pretend_cuda(monkeypatch, (8, 6))
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    node.prepare_node(True)
    assert torch.are_deterministic_algorithms_enabled() and not torch.backends.cudnn.allow_tf32


def test_an_old_driver_stops_a_sweep_before_any_work_unless_every_stage_does_without_gpus(
    gpus, tmp_path, monkeypatch
):
    gpus("8.6", driver="535.183")
    pools, experiment = [], write_photo_experiment(tmp_path)
    monkeypatch.setattr(
        "orchestrator.pipeline.stages.features.Pool",
        lambda size, gpus=0, **_: pools.append(gpus) or Pool(size),
    )
    options = {
        "arms": "ncm",
        "out": tmp_path / "run",
        "cache": tmp_path / "cache",
        "address": "local",
        "until": "features",
    }
    with pytest.raises(UserError, match=r"driver is 535\.183, and this torch, for CUDA 13\.0, needs 580"):
        sweep_here(experiment, **options)
    assert not (tmp_path / "cache" / "data").exists()
    run = sweep_here(experiment, overrides={"gpus": 0}, **options)
    assert pools == [0] and run.results["provenance"]["arms"]["ncm"]["precision"][
        "features"
    ] == best_precision("cpu")


def test_one_old_gpu_in_a_machine_decides_its_precision(gpus):
    gpus("8.6", "12.0")
    assert best_precision("cuda") == "bfloat16"
    gpus("8.6", "7.5")
    assert best_precision("cuda") == "float32"


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """An executor for nodes that are (resources, facts), which may start those of `cluster.yaml`."""
    import ray

    monkeypatch.setattr(on_ray.ClusterRay, "start", lambda _: None)
    monkeypatch.setattr(on_ray, "prepare_environment", lambda _: None)
    monkeypatch.setenv("HOME", str(tmp_path))

    def make(*nodes, scaling=None):
        if scaling:
            (tmp_path / "ray_bootstrap_config.yaml").write_text(scaling)
        listed = [
            ({"Resources": own, "Alive": True, "NodeManagerAddress": "10.0.0.7"}, found)
            for own, found in nodes
        ]
        monkeypatch.setattr(ray, "nodes", lambda: [each for each, _ in listed])
        monkeypatch.setattr(on_ray, "ask_nodes", lambda *_: listed)
        return on_ray.ClusterRay("test", "10.0.0.1:6379", print)

    return make


def having(cuda="float32", is_mac=False, **changed):
    return Facts({**node.versions(), **changed}, {"cpu": "float32", "cuda": cuda}, is_mac)


def test_the_precision_needs_no_node_and_suits_all(cluster):
    aws, head = (ROOT / "cluster.yaml").read_text(), ({"CPU": 4}, having())
    assert cluster(head, scaling=aws).precision(True) == "bfloat16"
    assert cluster(head, ({"GPU": 1}, having("float32")), scaling=aws).precision(True) == "float32"
    assert (
        cluster(head, ({"GPU": 1}, having("bfloat16")), scaling=aws.replace("A10G", "T4")).precision(True)
        == "float32"
    )


def test_cpu_work_asks_for_no_more_than_cpu_nodes_give(cluster):
    aws = cluster(({"CPU": 4}, having()), scaling=(ROOT / "cluster.yaml").read_text())
    assert aws.capacity == Capacity(cpus=52, gpus=4, nodes=7)
    assert (aws.cpus_without_gpus, aws.slots(Resources()), aws.slots(Resources(gpus=0.25))) == (20, 20, 16)


def test_overlapping_arms_count_gpus_as_well_as_cpus(cluster):
    machine, head, long_run = (
        cluster(({"CPU": 16, "GPU": 2}, having())),
        Resources(gpus=0.25),
        Resources(gpus=1),
    )
    assert [machine.spare(claims, gpu=True) for claims in ([], [head], [head] * 4, [head, long_run])] == [
        2,
        1,
        1,
        0,
    ]
    assert machine.spare([head, long_run], gpu=False) == 14
    assert machine.holds([head] * 8 + [Resources()] * 8)
    assert not machine.holds([head] * 9) and not machine.holds([head] * 8 + [Resources()] * 9)


def test_work_that_needs_no_gpu_holds_none_and_keeps_its_key(gpus, tmp_path):
    gpus("8.6")
    arms = ["resnet50-continual", "resnet50-ridge", "objects-rules"]
    usual, asked = (plans("kandy2", tmp_path, *more, only=arms, smoke=True) for more in ([], ["gpus=0.25"]))
    assert [(plan.resources.gpus, plan.on_gpus) for plan in usual] == [(0.25, True), (0, True), (0, True)]
    assert [plan.key for plan in usual] == [plan.key for plan in asked]


def test_apple_silicon_has_no_gpu_for_us(cluster):
    assert cluster(({"CPU": 8, "GPU": 1}, having(is_mac=True))).capacity == Capacity(8, 0, 1)


def test_a_node_with_other_versions_is_refused_when_the_sweep_starts_or_when_it_joins(
    cluster, gpus, monkeypatch
):
    with pytest.raises(UserError, match=r"10\.0\.0\.7 differs from the driver: it has timm 0\.1, not"):
        cluster(({"CPU": 1}, having(timm="0.1"))).slots(Resources())
    drivers = json.loads(worker_variables()[node.DRIVER_VERSIONS])
    assert drivers["numpy"] == metadata.version("numpy")
    monkeypatch.setenv(node.DRIVER_VERSIONS, json.dumps({**drivers, "numpy": "1.0"}))
    with pytest.raises(UserError, match=f"numpy {drivers['numpy']}, not 1.0"):
        run_job(None, Resources())


def test_the_hubs_settings_reach_the_workers_and_its_secrets_only_as_an_argument(monkeypatch):
    for name, value in {
        "HF_TOKEN": "hf_hush",
        "HF_ENDPOINT": "https://mirror.test",
        "HF_HOME": "/shared/hf",
    }.items():
        monkeypatch.setenv(name, value)
    shown, access = worker_variables(), Access.here()
    assert (shown["HF_ENDPOINT"], shown["HF_HOME"]) == ("https://mirror.test", "/shared/hf")
    monkeypatch.setenv("HF_ENDPOINT", "https://me:hush@mirror.test")
    assert "hush" not in repr([shown, worker_variables(), Access.here()])
    monkeypatch.delenv("HF_TOKEN")
    access.grant()
    assert os.environ["HF_TOKEN"] == "hf_hush"


STATUS = """Pending:
 (no pending nodes)
Recent failures:
 gpu: LaunchFailed (latest_attempt: 10:00:01) - MaxSpotInstanceCountExceeded
"""


def test_a_wait_for_a_node_is_told_and_ends(monkeypatch):
    nodes, said = [{"CPU": 4}, {"CPU": 8, "GPU": 1}], []
    monkeypatch.setattr(waiting, "live_nodes", lambda: nodes)
    monkeypatch.setattr(waiting, "autoscaler_says", lambda: waiting.summarise(STATUS))
    monkeypatch.setattr(waiting, "_POLL_SECONDS", 0.01)
    monkeypatch.setenv(waiting.PATIENCE, "1")
    with pytest.raises(UserError, match=r"Waited 1 s for a node with 1 CPU and 0\.25 GPU.*MaxSpot"):  # noqa: SIM117
        with waiting.watching(waiting.Demand(gpus=0.25), said.append):
            time.sleep(0.1)
            assert not said
            nodes.pop()
            time.sleep(60)
    assert len(said) == 1 and "failed to start gpu: LaunchFailed" in said[0]
    assert not waiting.Demand(workers=2, gpus=1).fits([{"CPU": 8, "GPU": 1}, {"CPU": 8}])


def test_a_failed_nccl_set_up_is_a_mistake_that_is_not_retried(monkeypatch):
    def fail(*_, **__):
        raise torch.distributed.DistBackendError(
            "NCCL error: unhandled cuda error\nCuda failure 'out of memory'"
        )

    monkeypatch.setattr(torch.cuda, "set_device", lambda _: None)
    monkeypatch.setattr(torch.distributed, "init_process_group", fail)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    with (
        pytest.raises(UserError, match=r"NCCL cannot be set up.*out of memory"),
        process_group(0, 1, "127.0.0.1", "cuda:0", lambda x: x),
    ):
        pass


def test_torchs_own_libraries_win_on_a_node():
    command = ["bash", "-euo", "pipefail", "-c", '. scripts/torch-libraries.sh; echo "$LD_LIBRARY_PATH"']
    image = "/usr/local/cuda/lib64:/opt/amazon/efa/lib:/opt/cuDNN/9/lib:/usr/lib"
    for given, left in ((image, "/opt/amazon/efa/lib:/usr/lib"), ("", "")):
        assert (
            subprocess.check_output(
                command, cwd=ROOT, env={**os.environ, "LD_LIBRARY_PATH": given}, text=True
            )
            == f"{left}\n"
        )


def test_the_doctor_needs_no_ray_and_gives_a_fix(tmp_path):
    (tmp_path / "ray.py").write_text("raise ImportError('no Ray here')")
    (tmp_path / "file").touch()
    flags = "--out", "runs", "--cache", "file/cache", "--model", "lab/absent"
    lines = run_command("doctor", *flags, cwd=tmp_path, expect=1, HF_HUB_OFFLINE="1").stdout.splitlines()
    failed = [line for line in lines if "FAILED" in line]
    assert (
        len(failed) == 2
        and "--cache" in failed[0]
        and "HF_HUB_OFFLINE forbids a download. Unset it" in failed[1]
    )
    assert {"  ok      Prolog", "  ok      the locked versions"} <= set(lines) and any(
        "ok" in line and "all-reduce" in line for line in lines
    )
    assert not list((tmp_path / "runs").iterdir())


def test_a_forward_compatible_driver_stays_on_the_path_and_its_stub_does_not(tmp_path):
    folders = [tmp_path / "cuda-13" / name for name in ("compat", "lib64", "lib64/stubs")]
    for folder in folders:
        folder.mkdir(parents=True)
    for folder in folders[::2]:
        (folder / "libcuda.so.1").touch()
    command = ["bash", "-euo", "pipefail", "-c", '. scripts/torch-libraries.sh; echo "$LD_LIBRARY_PATH"']
    variables = {**os.environ, "LD_LIBRARY_PATH": ":".join(map(str, folders))}
    assert subprocess.check_output(command, cwd=ROOT, env=variables, text=True) == f"{folders[0]}\n"


def test_work_is_strictly_deterministic_unless_torch_lacks_a_kernel():
    modes = []

    def work(operation):
        modes.append("warn" if torch.is_deterministic_algorithms_warn_only_enabled() else "strict")
        assert torch.are_deterministic_algorithms_enabled()
        operation()

    node.strictly_if_possible(lambda: work(lambda: None))
    with pytest.warns(UserWarning, match="put_"):
        node.strictly_if_possible(lambda: work(lambda: torch.zeros(2).put_(torch.tensor([0]), torch.ones(1))))
    assert modes == ["strict", "strict", "warn"] and not torch.are_deterministic_algorithms_enabled()


@pytest.mark.parametrize(
    "asked", [{"SLURM_MEM_PER_NODE": "6"}, {"SLURM_MEM_PER_CPU": "2", "SLURM_CPUS_ON_NODE": "3"}]
)
def test_a_slurm_job_counts_only_the_memory_that_it_asked_for(monkeypatch, asked):
    assert node.available_memory() > 2**26
    for name, value in asked.items():
        monkeypatch.setenv(name, value)
    assert node.available_memory() == 6 * 2**20


@pytest.mark.parametrize(("with_gpu_nodes", "asked"), [(28, 20), (20, 21)])
def test_busy_cpus_do_not_make_ray_data_ask_for_a_gpu_node(monkeypatch, with_gpu_nodes, asked):
    from ray.data._internal.cluster_autoscaler.shape_requests import build_request

    def requested(name, work, items, pool, node):
        busy = {"map": [{"CPU": 1}] * pool.size}
        yield len(
            build_request(
                active_requests_by_op=busy, bundle_counts={}, over_utilized_shapes=[(("CPU", 1),)]
            ).request
        )

    monkeypatch.setattr("orchestrator.engine.ray_data.map_items", requested)
    monkeypatch.setattr("orchestrator.engine.on_ray.watching", lambda *_: nullcontext())
    capacity = SimpleNamespace(cpus=with_gpu_nodes, nodes=3)
    cluster = SimpleNamespace(name="x", start=list, say=print, capacity=capacity, cpus_without_gpus=20)
    assert list(ClusterRay.map(cluster, "features", print, 99, Pool(20))) == [asked]


_ON_A_GPU_ACTOR = """
import os, numpy as np, ray
from orchestrator.engine import ray_data as pipelines
from datagen.pool_work import Decoders, Pool
from orchestrator.engine.cluster.start import ray_session

def work(item, pixels):
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "0"
    assert pixels.shape == (2, item + 1, 3) and (pixels == item).all()

class WithoutCuda(pipelines._Call):
    def __init__(self, work, gpu):
        super().__init__(work, False)

pipelines._Call = WithoutCuda
decoders = Decoders(1, lambda item: np.full((2, item + 1, 3), item, np.uint8))
with ray_session("local", name="gpu", dashboard=False):
    pool = Pool(1, gpus=1, decoders=decoders, rows=[1, 2, 3])
    next(items := pipelines.map_items("given-up", work, 3, pool))
    items.close()
    print(sorted(pipelines.map_items("whole", work, 3, pool)))
"""


@pytest.mark.ray
def test_an_actor_on_a_gpu_gets_each_shard_whole_from_cpus_and_a_closed_pool_gives_the_gpu_back():
    variables = environment(RAY_OVERRIDE_RESOURCES='{"GPU": 1, "CPU": 2}')
    done = subprocess.run(
        [sys.executable, "-c", _ON_A_GPU_ACTOR], env=variables, capture_output=True, text=True, timeout=300
    )
    assert done.stdout == "[0, 1, 2]\n", done.stderr
