"""The two files for `ray up`. Nothing here starts Ray or makes a client for AWS."""

import shutil
import subprocess
import sys
import tomllib

import botocore.session
import pytest
import yaml
from botocore.validate import validate_parameters
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from ray.autoscaler._private.util import prepare_config, validate_config

from orchestrator.engine.cluster.capacity import Capacity, autoscaler_capacity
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
    assert found["cluster.yaml"] == Capacity(cpus=52, gpus=4, nodes=7)
    assert found["cluster-lab.yaml"].nodes == 3


def test_both_files_set_a_node_up_alike_with_all_that_pip_needs():
    aws, lab = map(read, FILES)
    assert [step.replace(*FILES.values()) for step in aws["setup_commands"]] == lab["setup_commands"]
    assert aws["file_mounts"] == lab["file_mounts"]
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    needed = {*packages, project["project"]["readme"], "pyproject.toml", "requirements.lock", "scripts"}
    assert set(aws["file_mounts"].values()) == needed
    assert "aws" in project["project"]["optional-dependencies"]


@pytest.mark.parametrize(("name", "storage"), FILES.items())
def test_the_set_up_gives_a_sweep_its_shared_folders(name, storage, tmp_path):
    shutil.copytree(ROOT / "scripts", tmp_path / "concept-orchestrator" / "scripts")
    env = {
        "HOME": str(tmp_path),
        "PATH": "/usr/bin:/bin",
        "PYTHONPATH": str(ROOT),
        "LD_LIBRARY_PATH": "/cuda/lib",
    }
    for step in read(name)["setup_commands"][1:] * 2:
        subprocess.run(["bash", "-c", f"({step})"], env=env, check=True)  # Ray adds these brackets.
    assert len((tmp_path / ".bashrc").read_text().splitlines()) == 1
    code = "from orchestrator.run_folder.layout import *; print(default_runs(), default_cache())"
    command = ["bash", "-c", '. ~/.bashrc && [ -z "$LD_LIBRARY_PATH" ] && "$0" -c "$1"', sys.executable, code]
    assert subprocess.check_output(command, env=env, text=True) == f"{storage}/runs {storage}/cache\n"


def test_the_lock_pins_all_that_the_project_asks_for():
    locked = dict(line.split("==") for line in (ROOT / "requirements.lock").read_text().splitlines()[1:])
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for names in (project["dependencies"], *project["optional-dependencies"].values()):
        for wanted in map(Requirement, names):
            assert locked[canonicalize_name(wanted.name)] in wanted.specifier


@pytest.mark.parametrize(("program", "tries_cpu"), [("true", True), ("nvidia-smi", False), ("sbatch", False)])
def test_set_up_installs_from_the_lock_and_tries_the_cpu_build_without_a_gpu(tmp_path, program, tries_cpu):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    (tmp_path / "requirements.lock").write_text("timm==1\ntorch==2.9.0\ntorchvision==0.24.0\n")
    programs = {"nvidia-smi": "exit 1", "uname": "echo Linux", program: "exit 0"}
    programs["python"] = 'echo "$@" >> calls; case "$*" in *+cpu*) exit 1;; esac'
    for name, body in programs.items():
        (path := tmp_path / ".venv" / "bin" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
    for name in ("bash", "dirname", "sed", "grep"):
        (path.parent / name).symlink_to(shutil.which(name))
    subprocess.run(
        ["bash", "scripts/setup.sh", "python", "."], cwd=tmp_path, env={"PATH": str(path.parent)}, check=True
    )
    calls = (tmp_path / "calls").read_text()
    assert ("torch==2.9.0+cpu torchvision==0.24.0+cpu" in calls) == tries_cpu
    assert "install --no-compile --constraint requirements.lock --editable .\n" in calls
