"""Sweep on a cluster that scales from zero under Ray's fake node provider, where one kind of node never comes.

sudo .venv/bin/python -m scripts.autoscaling
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from datagen.storage.folder import Folder
from scripts.faults_sweep import require
from scripts.three_hosts import say, until
from scripts.three_hosts_network import isolate
from tests.commands import ROOT, command_line
from tests.s3_server import s3_server

_STORE = {"object_store_memory": 200_000_000}
_COMMANDS = ("initialization", "setup", "head_setup", "worker_setup", "head_start_ray", "worker_start_ray")
_NODES = {
    "cpu": {"resources": {"CPU": 2, **_STORE}, "node_config": {}, "min_workers": 0, "max_workers": 1},
    # Ray refuses a store this small, so every launch fails, as it does without a quota.
    "gpu": {"resources": {"CPU": 2, "GPU": 1, "object_store_memory": 1}, "node_config": {}, "max_workers": 1},
}


def main() -> None:
    isolate("weed")
    home = Path(tempfile.mkdtemp(prefix="scaling-"))
    say(f"Working in {home}, which stays if a check fails.")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    os.environ.update(
        HOME=str(home), RAY_TMPDIR=str(home), RAY_USAGE_STATS_ENABLED="0", RAY_AUTH_MODE="token"
    )
    os.environ.update(
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", PATH=f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    )
    with s3_server() as s3:
        shared = Folder(s3.uri)
        os.environ.update(
            s3.env, ORCHESTRATOR_RUNS=str(shared / "runs"), ORCHESTRATOR_CACHE=str(shared / "cache")
        )
        scale(home, shared / "runs" / "small")
    shutil.rmtree(home, ignore_errors=True)


def start_head(home: Path) -> None:
    """The provider is named as an external one, since Ray's wheel lacks its file of defaults."""
    from ray.autoscaler._private.fake_multi_node.node_provider import (
        FAKE_HEAD_NODE_ID,
        FAKE_HEAD_NODE_TYPE,
        FakeMultiNodeProvider,
    )

    provider = f"{FakeMultiNodeProvider.__module__}.{FakeMultiNodeProvider.__name__}"
    flags = ("disable_node_updaters", "disable_launch_config_check", "use_node_id_as_ip", "launch_multiple")
    config = {
        "cluster_name": "fake",
        "max_workers": 2,
        "idle_timeout_minutes": 30,
        "provider": {"type": "external", "module": provider, **dict.fromkeys(flags, True)},
        "available_node_types": {
            **_NODES,
            FAKE_HEAD_NODE_TYPE: {"resources": {}, "node_config": {}, "max_workers": 0},
        },
        "head_node_type": FAKE_HEAD_NODE_TYPE,
        "file_mounts": {},
        "cluster_synced_files": [],
        **{f"{kind}_commands": [] for kind in _COMMANDS},
    }
    (file := home / "ray_bootstrap_config.yaml").write_text(json.dumps(config))
    variables = {
        **dict.fromkeys(
            ("AUTOSCALER_UPDATE_INTERVAL_S", "RAY_FAKE_CLUSTER", "RAY_enable_autoscaler_v2"), "1"
        ),
        **dict.fromkeys(("RAY_CLOUD_INSTANCE_ID", "RAY_OVERRIDE_NODE_ID_FOR_TESTING"), FAKE_HEAD_NODE_ID),
    }
    subprocess.run(["ray", "get-auth-token", "--generate"], stdout=subprocess.DEVNULL, check=True)
    store = f"--object-store-memory={_STORE['object_store_memory']}"
    command = ["ray", "start", "--head", "--num-cpus=0", store, f"--autoscaling-config={file}"]
    subprocess.run(command, env={**os.environ, **variables}, stdout=subprocess.DEVNULL, check=True)


def scale(home: Path, run: Folder) -> None:
    start_head(home)
    require(
        sweep(home, "--dry-run").wait() == 0 and not workers(),
        f"The dry run failed, or started a node.\n{said(home)}",
    )
    say("A dry run starts no node.")
    doctor = subprocess.run(command_line("doctor", "--address", "auto", "--model", "pixels"), cwd=home)
    require(doctor.returncode == 0 and not workers(), "The doctor failed, or started a node.")

    driver = sweep(home, "--until", "data", ORCHESTRATOR_NODE_WAIT="60")
    require(
        driver.wait() == 0 and len(workers()) == 1, f"The data stage did not get one CPU node.\n{said(home)}"
    )
    driver, started = sweep(home, ORCHESTRATOR_NODE_WAIT="60"), time.monotonic()
    until(lambda: "failed to start gpu" in said(home) or driver.poll() is not None, "it said why it waits", 1)
    say(f"After {time.monotonic() - started:.0f} s: {said(home).splitlines()[-1]}")
    require(
        driver.wait() == 2 and "failed to start gpu" in said(home) and "in vain" in said(home), said(home)
    )

    driver = sweep(home, "--set", "gpus=0")
    until(
        lambda: (run / "arms" / "one-worker" / "trials").names() or driver.poll() is not None,
        "a trial ended",
        0.2,
    )
    (lost,) = workers()
    for process in (lost, *lost.children(recursive=True)):
        process.kill()
    require(driver.wait() == 0, said(home))
    arm = run.read_json("results.json")["arms"]["one-worker"]
    require(len(arm["seeds"]) == 2 and workers() not in ([], [lost]), "No new node finished the sweep.")
    say("With --set gpus=0 it ran on the CPU node, lost that during the search, and finished on a new one.")


def sweep(home: Path, *flags: str, **variables: str) -> subprocess.Popen:
    command = command_line(
        "sweep", ROOT / "scripts" / "small.yaml", "--trials", "4", "--address", "auto", *flags
    )
    with (home / "output.txt").open("w") as output:
        return subprocess.Popen(
            command, cwd=ROOT, env={**os.environ, **variables}, stdout=output, stderr=output
        )


def said(home: Path) -> str:
    return (home / "output.txt").read_text()


def workers() -> list[psutil.Process]:
    """The raylets of this namespace, but for the head's."""
    raylets = (each for each in psutil.process_iter(["name", "cmdline"]) if each.info["name"] == "raylet")
    return [each for each in raylets if each.info["cmdline"] and "--head" not in each.info["cmdline"]]


if __name__ == "__main__":
    main()
