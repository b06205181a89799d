"""One sweep on S3 with two workers, of which the second gives up. It is then finished with one."""

import struct
import subprocess
import time
from contextlib import suppress
from types import SimpleNamespace

import psutil
import pytest
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.record_writer import masked_crc32c

from datagen.storage.folder import Folder
from orchestrator.commands.status_lines import describe_progress
from orchestrator.upgrade.run_folders import open_run
from tests.commands import command_line, environment, run_command
from tests.s3_server import s3_server

pytestmark = pytest.mark.ray

EXPERIMENT = """
data: {source: kandy, curriculum: kandy2, tasks: 3, train_size: 10, val_size: 4, test_size: 4}
backbone: scripts.small_backbone:SmallBackbone
seeds: 2
arms:
  cem:
    method: fickle:Fickle
    fixed: {concepts: 6, embedding: 4, epochs: 2, batch_size: 5}
"""
METHOD = """
from datagen.common.errors import UserError
from trainables.cem.method import CEM
from trainables.training.worker_group import WorkerGroup

ENDED = []

class Fickle(CEM):
    def end_task(self, task):
        ENDED.append(task.index)
        if WorkerGroup.current().rank == 1 and ENDED == [0, 1, 2, 0, 1]:
            raise UserError("The second worker gives up in the second seed.")
"""


def status(run):
    return "\n".join(describe_progress(run))


def listening(driver):
    """The addresses on which the sweep's processes listen, with their titles."""
    found = set()
    with suppress(psutil.Error):
        family = {process.pid: process for process in [driver, *driver.children(recursive=True)]}
        for each in psutil.net_connections():
            with suppress(psutil.Error):
                if each.status == psutil.CONN_LISTEN and each.pid in family:
                    found.add((family[each.pid].name(), each.laddr.ip.removeprefix("::ffff:")))
    return found


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    home = tmp_path_factory.mktemp("workers")
    (home / "pair.yaml").write_text(EXPERIMENT)
    (home / "fickle.py").write_text(METHOD)
    with s3_server() as server:
        places = {"ORCHESTRATOR_RUNS": f"{server.uri}/runs", "ORCHESTRATOR_CACHE": f"{server.uri}/cache"}
        seen = SimpleNamespace(run=open_run(Folder(f"{server.uri}/runs/pair")), sockets=set(), running=None)
        with (home / "errors").open("w") as errors:
            command = command_line("sweep", "pair.yaml", "--workers", 2)
            driver = psutil.Popen(
                command, cwd=home, env=environment(**places), stdout=subprocess.DEVNULL, stderr=errors
            )
        try:
            deadline = time.monotonic() + 900
            while driver.poll() is None and time.monotonic() < deadline:
                seen.sockets |= listening(driver)
                if seen.running is None and "features: done" in (home / "errors").read_text():
                    seen.running = status(seen.run)
                time.sleep(2)
        finally:
            with suppress(psutil.Error):
                driver.kill()
        seen.code, seen.errors = driver.wait(), (home / "errors").read_text()
        seen.stopped = status(seen.run)
        seen.first = seen.run.arms()["cem"].finished_seeds()[0].meta() if "1 of 2" in seen.stopped else None
        seen.resumed = run_command("sweep", "pair.yaml", "--in-process", cwd=home, **places)
        yield seen


def test_any_workers_error_ends_the_sweep_with_its_message(sweep):
    assert sweep.errors.splitlines()[-1] == "Error: The second worker gives up in the second seed."
    assert sweep.code == 2


def test_nothing_listens_beyond_loopback(sweep):
    assert any(name.startswith("ray::RayTrain") for name, _ in sweep.sockets)
    assert {(name, address) for name, address in sweep.sockets if address != "127.0.0.1"} == set()


def test_status_follows_the_sweep(sweep):
    assert sweep.running.startswith("pair: running\n")
    assert "features  done in" in sweep.running
    assert "final     failed" in sweep.stopped
    assert "It stopped with: The second worker gives up" in sweep.stopped
    assert "cem: 1 of 1 trials, 1 of 2 seeds" in sweep.stopped
    assert run_command("status", sweep.run.folder).stdout.startswith("pair: finished\n")


def test_one_worker_finishes_what_two_began(sweep):
    assert all(f"{stage}: reused" in sweep.resumed.stderr for stage in ("data", "features", "search"))
    assert sweep.run.arms()["cem"].finished_seeds()[0].meta() == sweep.first
    arm = sweep.run.folder.read_json("results.json")["arms"]["cem"]
    assert [len(seed["accuracy_matrix"]) for seed in arm["seeds"]] == [3, 3]


def events(data):
    """The records of a TensorBoard file: a length and a body, each followed by its checksum."""
    while data:
        length, checksum = struct.unpack_from("<QI", data)
        body, data, head = data[12 : 12 + length], data[12 + length :], data[:8]
        assert (checksum, *struct.unpack_from("<I", data)) == (masked_crc32c(head), masked_crc32c(body))
        yield Event.FromString(body)
        data = data[4:]


def test_tensorboard_has_every_point_of_an_interrupted_run_once(sweep):
    arm = sweep.run.arms()["cem"]
    folder, record = arm.seeds / "curves" / "seed-1", arm.finished_seeds()[1].meta()
    points = [event for name in folder.names() for event in events(folder.read(name))]
    losses = [loss for task in record["losses"] for loss in task]
    for tag, values in (("val_accuracy", record["val_accuracy"]), ("loss", losses)):
        curve = [point for point in points if point.summary.value[0].tag == tag]
        assert [point.step for point in curve] == list(range(1, len(values) + 1))
        assert [point.summary.value[0].simple_value for point in curve] == pytest.approx(values)
