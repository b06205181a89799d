"""A Hugging Face token goes to every worker, and nowhere else."""

import json
import os
import secrets
import subprocess
import sys
from pathlib import Path

import pytest

from datagen.features.backbones.hub import Access
from orchestrator.cluster.start import worker_variables
from tests.commands import environment, run_command
from tests.photo_experiment import write_photo_experiment
from trainables import Needs
from trainables.baselines.ncm import NearestClassMean

_ASK_RAY = """
import ray
from ray.data._internal.stats import get_or_create_stats_actor

ray.init(logging_level="ERROR")
print(ray._private.worker._global_node.get_session_dir_path())
actor = get_or_create_stats_actor()
print(ray.get(actor.get_datasets.remote()), ray.get(actor.__ray_call__.remote(lambda own: repr(vars(own)))))
print(ray._private.state.actors(), ray._private.state.jobs())
"""


class Witness(NearestClassMean):
    def end_task(self, task):
        self.artefacts["token.txt"] = str(len(os.environ.get("HF_TOKEN", "")))
        super().end_task(task)


class LongWitness(Witness):
    """It runs on Ray Train."""

    @classmethod
    def needs(cls, config):
        return Needs(long_runs=True)


def test_a_token_reaches_the_workers_and_no_file_log_or_metadata(shared_ray, tmp_path):
    token, experiment = f"hf_{secrets.token_hex(17)}", write_photo_experiment(tmp_path)
    arms = {"short": {"method": f"{__name__}:Witness"}, "long": {"method": f"{__name__}:LongWitness"}}
    (tmp_path / "own.yaml").write_text(json.dumps({"extend": str(experiment), "only": ["ncm"], "arms": arms}))
    flags = [
        "--arm",
        "short",
        "--arm",
        "long",
        "--cache",
        "cache",
        "--until",
        "final",
        "--set",
        "data.experiences=1",
    ]
    done = run_command("sweep", "own.yaml", *flags, cwd=tmp_path, HF_TOKEN=token, **shared_ray)
    lengths = [
        file.read_text() for file in tmp_path.glob("runs/own/arms/*/seeds/*/model/artefacts/token.txt")
    ]
    assert lengths == [str(len(token))] * 2
    asked = subprocess.check_output(
        [sys.executable, "-c", _ASK_RAY], env=environment(**shared_ray), text=True
    )
    assert "own-features" in asked and token not in asked + done.stdout + done.stderr
    files = [
        file for home in (tmp_path, Path(asked.splitlines()[0])) for file in home.rglob("*") if file.is_file()
    ]
    assert any(file.name == "gcs_server.out" for file in files)
    assert [file for file in files if token.encode() in file.read_bytes()] == []


@pytest.mark.parametrize(
    "address", ["me:hush@s3.test", "https://me:hu/sh@s3.test", "https://s3.test/?token=hush"]
)
def test_an_address_with_a_secret_stays_out_of_the_runtime_environment(monkeypatch, address):
    monkeypatch.setenv("AWS_ENDPOINT_URL", address)
    monkeypatch.setenv("HF_HOME", "/home/me@lab/hf")
    shown = worker_variables()
    assert address not in shown.values() and shown["HF_HOME"] == "/home/me@lab/hf"


def test_a_node_with_a_hub_of_its_own_does_not_get_the_drivers_token(monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_hush")
    monkeypatch.delenv("HF_ENDPOINT", raising=False)
    access = Access.here()
    monkeypatch.delenv("HF_TOKEN")
    monkeypatch.setenv("HF_ENDPOINT", "https://mirror.test")
    access.grant()
    assert "HF_TOKEN" not in os.environ
