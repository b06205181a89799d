"""The two files for `ray up`. Nothing here starts Ray or makes a client for AWS."""

import subprocess
import sys
import tomllib

import botocore.session
import pytest
import yaml
from botocore.validate import validate_parameters
from ray.autoscaler._private.util import prepare_config, validate_config

from orchestrator.cluster.capacity import Capacity, autoscaler_capacity
from tests.commands import ROOT

FILES = {"cluster.yaml": "s3://YOUR-BUCKET", "cluster-lab.yaml": "/mnt/shared"}


def read(name):
    return yaml.safe_load((ROOT / name).read_text())


@pytest.mark.parametrize("name", FILES)
def test_ray_accepts_the_file_and_adds_no_set_up_of_its_own(name):
    config = prepare_config(read(name))
    validate_config(config)
    assert config["head_setup_commands"] == config["worker_setup_commands"] == read(name)["setup_commands"]
    assert "--dashboard-host=127.0.0.1" in config["head_start_ray_commands"][-1]
    assert "security_group" not in config["provider"]


def test_the_node_types_fit_the_ec2_api():
    request = botocore.session.Session().get_service_model("ec2").operation_model("RunInstances").input_shape
    for node_type in read("cluster.yaml")["available_node_types"].values():
        validate_parameters({**node_type["node_config"], "MinCount": 1, "MaxCount": 1}, request)
        assert "IamInstanceProfile" in node_type["node_config"]


def test_a_sweep_counts_on_the_workers_that_are_not_up_yet(tmp_path):
    found = {}
    for name in FILES:
        (tmp_path / name).write_text(yaml.safe_dump(prepare_config(read(name))))
        found[name] = autoscaler_capacity(tmp_path / name)
    assert found["cluster.yaml"] == Capacity(cpus=36, gpus=4, nodes=5)
    assert found["cluster-lab.yaml"].nodes == 3


def test_both_files_set_a_node_up_alike_with_all_that_pip_needs():
    aws, lab = map(read, FILES)
    assert [step.replace(*FILES.values()) for step in aws["setup_commands"]] == lab["setup_commands"]
    assert aws["file_mounts"] == lab["file_mounts"]
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    needed = {*packages, project["project"]["readme"], "pyproject.toml", "scripts"}
    assert set(aws["file_mounts"].values()) == needed
    assert "aws" in project["project"]["optional-dependencies"]


@pytest.mark.parametrize(("name", "storage"), FILES.items())
def test_the_set_up_gives_a_sweep_its_shared_folders(name, storage, tmp_path):
    (tmp_path / "concept-orchestrator").mkdir()
    env = {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin", "PYTHONPATH": str(ROOT)}
    for step in read(name)["setup_commands"][1:] * 2:
        subprocess.run(["bash", "-c", f"({step})"], env=env, check=True)  # Ray adds these brackets.
    assert len((tmp_path / ".bashrc").read_text().splitlines()) == 1
    code = "from orchestrator.run_folder.layout import *; print(default_runs(), default_cache())"
    command = ["bash", "-c", '. ~/.bashrc && "$0" -c "$1"', sys.executable, code]
    assert subprocess.check_output(command, env=env, text=True) == f"{storage}/runs {storage}/cache\n"
