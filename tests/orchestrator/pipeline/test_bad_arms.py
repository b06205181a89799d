"""One bad arm harms no other, in this process. `test_on_ray.py` shows the same on Ray."""

import time

import numpy as np
import pytest

from datagen.common.errors import LostWorkerError
from datagen.storage.folder import Folder
from orchestrator import MethodError, UserError, load_run
from orchestrator.commands.status_lines import describe_progress
from orchestrator.engine import timeouts as silence
from orchestrator.engine.failures import InterruptionError, explained
from orchestrator.upgrade.run_folders import open_run
from tests.without_ray import sweep_here
from trainables.baselines.ridge import Ridge

FAULTS = {}


class Troubled(Ridge):
    def end_task(self, task):
        FAULTS.get(task.index, list)()
        super().end_task(task)


@pytest.fixture
def sweep(tmp_path):
    labels = np.arange(60) % 6
    data = np.eye(6)[labels] + np.random.default_rng(0).normal(0, 0.1, (60, 6)), labels

    def run(**troubled):
        arms = {"troubled": {"method": f"{__name__}:Troubled", **troubled}, "good": {"method": "ncm"}}
        experiment = {"seeds": 1, "data.experiences": 3, "arms": arms}
        return sweep_here(
            experiment, data=data, out=tmp_path / "run", cache=tmp_path / "cache", until="final"
        )

    yield run
    FAULTS.clear()


def finished(folder):
    return {name: arm["finished"] for name, arm in load_run(folder / "run").results["arms"].items()}


@pytest.mark.parametrize(("task", "run", "stage"), [(0, "trial-0", "search"), (2, "seed-0", "final")])
def test_an_exception_ends_its_arm_and_the_same_command_goes_on(sweep, tmp_path, task, run, stage):
    FAULTS[task] = (tmp_path / "absent").read_text
    with pytest.raises(MethodError, match=f"troubled/{run} raised FileNotFoundError") as caught:
        sweep()
    assert str(caught.value).splitlines()[1].startswith(f'  File "{__file__}"')
    assert isinstance(caught.value.__cause__, FileNotFoundError)
    assert finished(tmp_path) == {"troubled": False, "good": True}
    assert f"  {stage:<9} failed" in "\n".join(describe_progress(open_run(Folder(tmp_path / "run"))))
    FAULTS.clear()
    assert all(arm["finished"] for arm in sweep().results["arms"].values())


def test_a_silent_run_is_named_and_its_timeout_ends_it_without_changing_the_arm(
    sweep, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(silence, "LONG_SECONDS", 0.3)
    FAULTS[2] = lambda: time.sleep(600)
    with pytest.raises(UserError, match="troubled/seed-0 finished no task in 2 seconds"):
        sweep(timeout=2)
    assert "troubled/seed-0 has finished no task in" in capsys.readouterr().err
    assert finished(tmp_path) == {"troubled": False, "good": True}
    FAULTS.clear()
    assert sweep().results["arms"]["troubled"]["finished"]


def lose_a_worker():
    raise LostWorkerError("gone")


@pytest.mark.parametrize(
    ("fault", "meaning"),
    [
        (lose_a_worker, InterruptionError),
        (lambda: Folder("/dev/null").write("file", b""), InterruptionError),
        (lambda: Folder("/absent").read("file"), MethodError),
        (lambda: open("/dev/null/file"), MethodError),  # noqa: SIM115, PTH123
    ],
)
def test_only_a_lost_worker_or_failing_storage_is_worth_another_attempt(fault, meaning):
    with pytest.raises(OSError) as caught:
        fault()
    job = type("Job", (), {"label": "x", "method": "mine:Method"})
    assert type(explained(caught.value, job)) is meaning
