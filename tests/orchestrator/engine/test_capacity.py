import os

import pytest
import yaml

from orchestrator.engine.cluster.capacity import Capacity, autoscaler_capacity, cgroup_cpus, local_capacity


@pytest.mark.parametrize(
    ("visible", "gpus"),
    [(None, 3), ("", 0), ("-1", 0), ("2, 0", 2), ("0,7,1", 1), ("GPU-bb", 1), ("NoDevFiles", 0)],
)
def test_gpus_follow_cuda_visible_devices(tmp_path, monkeypatch, visible, gpus):
    lines = [f"echo 'GPU {index}: A10G (UUID: GPU-{name * 4})'" for index, name in enumerate("abc")]
    (tmp_path / "nvidia-smi").write_text("\n".join(["#!/bin/sh", *lines]))
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert local_capacity().gpus == gpus


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_cpus_follow_the_affinity():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert local_capacity().cpus == 1
    finally:
        os.sched_setaffinity(0, allowed)


@pytest.mark.parametrize(
    ("files", "cpus"),
    [
        ({"cpu.max": "max 100000"}, float("inf")),
        ({"job/cpu.max": "250000 100000", "job/step/cpu.max": "800000 100000"}, 2.5),
        ({"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, float("inf")),
    ],
)
def test_the_tightest_quota_counts(tmp_path, files, cpus):
    for name, text in {**files, "membership": "0::/job/step"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert cgroup_cpus(tmp_path, tmp_path / "membership") == cpus


def test_the_autoscaler_is_bound_by_both_worker_limits(tmp_path):
    path = tmp_path / "config.yaml"
    assert autoscaler_capacity(path) == Capacity(0, 0, 0)
    types = {
        "head": {"resources": {"CPU": 2}},
        "gpu": {"resources": {"CPU": 4, "GPU": 1}, "max_workers": 8},
        "cpu": {"resources": {"CPU": 16}, "max_workers": 1},
    }
    path.write_text(
        yaml.safe_dump({"max_workers": 3, "head_node_type": "head", "available_node_types": types})
    )
    assert autoscaler_capacity(path) == Capacity(cpus=2 + 16 + 4 + 4, gpus=3, nodes=4)
