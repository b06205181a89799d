"""Bring up three hosts with `ray up cluster-lab.yaml`, sweep on them against S3, and lose one on the way.

sudo .venv/bin/python -m scripts.three_hosts
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import yaml

from datagen.storage.folder import Folder
from scripts.faults_sweep import require
from scripts.three_hosts_network import ADDRESSES, GATEWAY, KEY, Host, build_network, isolate
from tests.commands import ROOT
from tests.s3_server import s3_server

T = TypeVar("T")

SWEEP = "python -m orchestrator.sweep ~/concept-orchestrator/scripts/small.yaml"
BOTH_ARMS = "--arm one-worker --arm two-workers"
PHOTOS = """
data: {source: folder, path: photos, experiences: 1}
backbone: scripts.small_backbone:SmallBackbone
arms: {ridge: {method: ridge}}
"""
SMALL_MACHINE = {
    "RAY_OVERRIDE_RESOURCES": '{"CPU": 1}',
    "RAY_DEFAULT_OBJECT_STORE_MAX_MEMORY_BYTES": "200000000",
}


def main() -> None:
    isolate("ssh", "sshd", "rsync")
    folder = Path(tempfile.mkdtemp(prefix="three-hosts-"))
    say(f"Working in {folder}, which stays if a check fails.")
    build_network()
    with s3_server(GATEWAY) as s3:
        # The hosts get their credentials, but must learn from the sweep where the server is.
        keys = {name: value for name, value in s3.env.items() if "ENDPOINT" not in name}
        hosts = [
            Host.boot(name, folder / name, {**SMALL_MACHINE, **(s3.env if name == "head" else keys)})
            for name in ADDRESSES
        ]
        head = hosts[0]
        ray_up(folder, s3.uri)
        until(lambda: "/3.0 CPU" in head.run("ray status").stdout, "three nodes joined", pause=10)
        say("Three nodes are up.")
        refuse_an_unshared_folder(head)
        read_photos_that_only_the_head_has(head)
        sweep_and_lose_a_node(hosts, Folder(s3.uri) / "runs" / "small")
    shutil.rmtree(folder, ignore_errors=True)


def ray_up(folder: Path, bucket: str) -> None:
    """Only the addresses, the paths and the install step differ from the file that users get."""
    config = yaml.safe_load((ROOT / "cluster-lab.yaml").read_text().replace("/mnt/shared", bucket))
    head, *workers = ADDRESSES.values()
    config["provider"].update(head_ip=head, worker_ips=workers)
    config["auth"].update(ssh_user="root", ssh_private_key=str(KEY))
    config["setup_commands"][0] = (
        f"ln -sfn '{sys.prefix}' ~/concept-orchestrator/.venv && "
        "echo 'export PYTHONPATH=~/concept-orchestrator' >> ~/.bashrc"
    )
    (folder / "cluster.yaml").write_text(yaml.safe_dump(config))
    ray = [sys.executable, "-m", "ray.scripts.scripts"]
    laptop = {"HOME": str(folder), "RAY_TMPDIR": str(folder), "RAY_USAGE_STATS_ENABLED": "0"}
    with (folder / "ray-up.log").open("w") as log:
        subprocess.run(
            [*ray, "up", "--yes", "--no-config-cache", str(folder / "cluster.yaml")],
            cwd=ROOT,
            env={**os.environ, **laptop},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            check=True,
        )


def refuse_an_unshared_folder(head: Host) -> None:
    done = head.run(f"{SWEEP} --out ~/mine")
    require(done.returncode == 2 and "is not shared with node" in done.stdout, done.stdout)
    say(f"An unshared --out is refused. {done.stdout.splitlines()[-1]}")


def read_photos_that_only_the_head_has(head: Host) -> None:
    from PIL import Image

    for number in range(60):
        file = head.disk / "home" / "photos" / f"class-{number % 6}" / f"{number}.png"
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (32, 32), (4 * number, 0, 0)).save(file)
    (head.disk / "home" / "photos.yaml").write_text(PHOTOS)
    done = head.run("python -m orchestrator.sweep photos.yaml --until data")
    require(done.returncode == 0, done.stdout)
    say("Photographs that only the head has are read into the shared cache.")


def sweep_and_lose_a_node(hosts: list[Host], run: Folder) -> None:
    head, *workers = hosts

    def in_the_last_run() -> Host | None:
        if job.done():
            raise AssertionError(f"The job ended too soon:\n{job.result().stdout}")
        return next((host for host in workers if trained(host, task=2)), None)

    pool = ThreadPoolExecutor(1)
    job = pool.submit(head.run, f"ray job submit --submission-id small -- {SWEEP} {BOTH_ARMS}")
    lost = until(in_the_last_run, "a worker host trained the two-worker arm", pause=0.2)
    lost.lose()
    require(not trained(lost, task=8), "The run ended before the loss.")
    say(f"Lost {lost.name} in the middle of a run on two hosts.")
    require(job.result().returncode == 0, job.result().stdout)

    for host in hosts:
        runs = sorted(
            set(re.findall(r"^small/(\S+)(?: on worker \d)?, task", host.worker_output("err"), re.MULTILINE))
        )
        require(runs, f"{host.name} trained nothing.")
        say(f"{host.name} trained {', '.join(runs)}.")
    first = sum(trained(host, task=1) for host in hosts)
    require(first == 2, f"The two workers trained the first task {first} times, and not once each.")
    arms = run.read_json("results.json")["arms"]
    require([len(arm["seeds"]) for arm in arms.values()] == [2, 1], f"Seeds are missing: {arms}")
    say(head.run(f"python -m orchestrator.status {run}").stdout)


def trained(host: Host, task: int) -> int:
    """How often this host's workers have finished that task of the two-worker arm's final run."""
    return len(re.findall(rf"two-workers/seed-0 on worker \d, task {task} ", host.worker_output()))


def until(found: Callable[[], T | None], what: str, pause: float) -> T:
    deadline = time.monotonic() + 1800
    while not (value := found()):
        require(time.monotonic() < deadline, f"Half an hour passed before {what}.")
        time.sleep(pause)
    return value


def say(message: str) -> None:
    print(message, flush=True)


if __name__ == "__main__":
    main()
