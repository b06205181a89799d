import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from datagen.common.errors import UserError
from datagen.storage.folder import Folder
from datagen.storage.result import Result
from tests.streams import build_job, build_stream
from trainables.cem.model import SmallCNN
from trainables.evaluation.outputs import read_snapshot
from trainables.evaluation.scoring import score_run
from trainables.jobs.job import Resources
from trainables.jobs.run_job import run_job
from trainables.method import Needs
from trainables.saved_model.loading import read_model
from trainables.task import Phase
from trainables.training.optimizers import learning_rate
from trainables.training.stream import Stream

GROWING = """
import torch
from trainables import Method, Phase, Prediction, shuffled_batches

class Growing(Method):
    def __init__(self, config, shapes):
        super().__init__(config, shapes)
        self.weight = torch.nn.Parameter(torch.zeros(0, *shapes["pooled"]))

    def grow(self, vocabulary):
        new = torch.randn(len(vocabulary.outputs) - len(self.weight), self.weight.shape[1]) / 100
        self.weight = torch.nn.Parameter(torch.cat([self.weight.data, new]))

    def begin_task(self, task):
        def loss(step):
            return torch.nn.functional.cross_entropy(self.predict(step.inputs).logits, step.labels)

        return [Phase(self.parameters(), 2, 0.02, lambda rng: shuffled_batches(task.train, 8, rng), loss)]

    def predict(self, inputs, interventions=None):
        return Prediction(torch.dropout(inputs["pooled"], 0.1, self.training) @ self.weight.T)
"""


def run(job):
    """The result, and the tasks that this call finished."""
    done = []
    run_job(job, Resources(), lambda status: done.append(status.done))
    return Result(job.folder), done


def interrupt(job, after):
    def progress(status):
        if status.done == after:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        run_job(job, Resources(), progress)


def content(result):
    untimed = {**result.meta(), "seconds": None, "training_seconds": None}
    return {name: result.read(name) for name in result.files()}, untimed


def final(plan, folder, *arguments, **more):
    return build_job(plan, folder, *arguments, scored_on="test", **more)


@pytest.fixture(scope="module")
def finished(plan, tmp_path_factory):
    return run(final(plan, tmp_path_factory.mktemp("final")))[0]


def test_the_loop_learns_every_task(finished):
    scores = score_run(finished).scores.as_json()
    assert [row.count(None) for row in scores["accuracy_matrix"]] == [2, 1, 0]
    assert min(scores["accuracy_matrix"][-1]) >= 0.85
    assert all(epochs[-1] < epochs[0] for epochs in finished.meta()["losses"])
    untrained, truth = (read_snapshot(finished, name)["scored"] for name in ("untrained", "truth"))
    assert (untrained["predictions"] == truth["labels"]).mean() < 0.8


def test_a_joint_run_has_one_row_and_no_forgetting(plan, tmp_path):
    scores = score_run(run(final(replace(plan, joint=True), tmp_path))[0]).scores.as_json()
    (row,) = scores["accuracy_matrix"]
    assert len(row) == 3 and min(row) >= 0.85
    assert scores["metrics"]["avg_forgetting"] is None


def test_a_run_is_a_function_of_its_seed(plan, finished, tmp_path):
    torch.manual_seed(123)
    np.random.seed(123)
    assert content(run(final(plan, tmp_path / "same"))[0]) == content(finished)
    other = run(final(plan, tmp_path / "other", seed=1))[0]
    assert other.read("model/model.safetensors") != finished.read("model/model.safetensors")


def test_a_finished_job_is_not_run_again(plan, tmp_path):
    job = build_job(plan, tmp_path, "ridge")
    assert [run(job)[1], run(job)[1]] == [[1, 2, 3], []]
    assert job.folder.names() == ["manifest.json"]


@pytest.mark.parametrize("after", [1, 2, 3])
def test_a_resumed_run_gives_the_same_bytes(plan, finished, tmp_path, after):
    job = final(plan, tmp_path)
    interrupt(job, after)
    assert not Result(job.folder).is_complete()
    result, done = run(job)
    assert done == [1, 2, 3][after:]
    assert content(result) == content(finished)
    assert (job.folder / "checkpoints").names() == ["0002", "0003"]


@pytest.mark.parametrize(
    ("torn", "redone"),
    [
        (["0002/model.safetensors"], [2, 3]),
        (["0002/manifest.json"], [2, 3]),
        (["0001/optimizer.safetensors", "0002/optimizer.safetensors"], [1, 2, 3]),
    ],
)
def test_a_torn_checkpoint_is_passed_over(plan, finished, tmp_path, torn, redone):
    job = final(plan, tmp_path)
    interrupt(job, 2)
    for name in torn:
        path = tmp_path / "checkpoints" / name
        path.write_bytes(path.read_bytes()[:-9] + b"torn torn")
    result, done = run(job)
    assert done == redone
    assert content(result) == content(finished)


def test_a_lost_output_is_made_again(plan, finished, tmp_path):
    job = final(plan, tmp_path)
    run(job)
    (tmp_path / "outputs/after-0000.safetensors").unlink()
    assert content(run(job)[0]) == content(finished)


@pytest.mark.parametrize("case", ["trial", "views", "ridge", "cnn", "classes"])
def test_other_runs_resume_to_the_same_bytes(plan, tmp_path, monkeypatch, case):
    method, config = "ridge" if case == "ridge" else "cem", {}
    if case == "cnn":
        monkeypatch.setattr(SmallCNN, "width", 8)
        config = {"encoder": "cnn", "augment": True, "epochs": 1, "lr": 1e-3}
        plan = build_stream(tmp_path, tasks=2, sizes=(8, 2, 2))
    elif case == "views":
        plan = build_stream(tmp_path, tasks=2, views=2)
    elif case == "classes":
        (tmp_path / "growing_method.py").write_text(GROWING)
        monkeypatch.syspath_prepend(tmp_path)
        method, plan = "growing_method:Growing", build_stream(tmp_path, "classes")
    scored_on = None if case == "trial" else "test"
    whole, cut = (build_job(plan, tmp_path / name, method, config, scored_on=scored_on) for name in "ab")
    interrupt(cut, 1)
    result, done = run(cut)
    assert done[0] == 2 and result.meta()["status"] == "completed"
    assert content(result) == content(run(whole)[0])
    if case == "classes":
        assert score_run(result).scores.as_json()["accuracy_matrix"][0] == [1.0, None, None]


def test_a_checkpoint_of_another_seed_is_refused(plan, tmp_path):
    interrupt(build_job(plan, tmp_path, "ridge"), 1)
    with pytest.raises(UserError, match="belongs to another run"):
        run(build_job(plan, tmp_path, "ridge", seed=1))


@pytest.mark.parametrize("scored_on", [None, "test"])
def test_divergence_is_recorded_as_failed(plan, tmp_path, scored_on):
    meta = run(build_job(plan, tmp_path, config={"lr": 1e30}, scored_on=scored_on))[0].meta()
    assert meta["status"] == "failed"
    assert "Diverged" in meta["cause"] and "of task 1." in meta["cause"]


@pytest.mark.parametrize(
    ("floors", "status", "tasks"),
    [
        ((1.01,), "pruned", 1),
        ((None, 1.01), "pruned", 2),
        ((1.0, 1.0), "completed", 3),
        ((None, None, 1.01), "completed", 3),
    ],
)
def test_a_trial_is_pruned_under_a_floor_before_the_last_task(plan, tmp_path, floors, status, tasks):
    meta = run(build_job(plan, tmp_path, "ridge", floors=floors))[0].meta()
    assert (meta["status"], meta["val_accuracy"]) == (status, [1.0] * tasks)


def test_a_trial_runs_without_the_files_of_the_test_split_and_later_tasks(tmp_path):
    plan = build_stream(tmp_path / "cache")
    before = run(build_job(plan.for_search(2), tmp_path / "before"))[0]
    patterns = ("data/*/*/test-*", "data/*/0002/*", "features/*/*-test-*/*", "features/*/0002-*/*")
    for pattern in patterns:
        files = list((tmp_path / "cache").glob(pattern))
        assert files
        for file in files:
            file.unlink()
    after = run(build_job(plan.for_search(2), tmp_path / "after"))[0]
    assert after.meta()["status"] == "completed"
    assert content(after) == content(before)


def test_a_run_scored_on_validation_needs_no_test_split(plan, tmp_path):
    truth = read_snapshot(run(build_job(plan.without_test(), tmp_path, scored_on="val"))[0], "truth")
    assert truth["scored"]["ids"].tolist() == [10**7 * split + row for split in (1, 4, 7) for row in range(8)]


@pytest.mark.parametrize("method", ["cem", "ridge"])
def test_unsupervised_labels_change_nothing(tmp_path, method):
    plans = [build_stream(tmp_path, tasks=2, unsupervised=6, mislabel_unsupervised=x) for x in (False, True)]
    right, wrong = (run(final(plan, tmp_path / str(n), method))[0] for n, plan in enumerate(plans))
    assert content(right) == content(wrong)


def test_a_task_without_any_label_is_passed_through(tmp_path):
    plan = build_stream(tmp_path, tasks=2, unsupervised=16)
    result = run(final(plan, tmp_path / "run"))[0]
    assert (result.meta()["status"], np.sum(result.meta()["losses"])) == ("completed", 0)
    untrained, last = (read_snapshot(result, name)["scored"] for name in ("untrained", "after-0001"))
    np.testing.assert_array_equal(last["concepts"], untrained["concepts"])


@pytest.mark.parametrize("method", ["cem", "ridge"])
def test_a_model_copied_alone_predicts_the_same(plan, tmp_path, method):
    stored = read_snapshot(run(final(plan, tmp_path / "run", method))[0], "after-0002")["scored"]
    shutil.copytree(tmp_path / "run/model", tmp_path / "copy")
    shutil.rmtree(tmp_path / "run")
    model, test = read_model(Folder(tmp_path / "copy")), Stream(plan, Needs()).held_out("test")
    prediction = model.method.predict(test.inputs())
    assert model.vocabulary.outputs == ("task-0", "task-1", "task-2")
    assert (prediction.logits[range(24), test.tasks] > 0).tolist() == stored["predictions"].tolist()
    if method == "cem":
        np.testing.assert_allclose(prediction.concepts.detach(), stored["concepts"], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("model.safetensors", "torn", "no whole model"),
        ("model.json", "{", "no whole model"),
        ("model.json", json.dumps({"format": 1}), "no whole model"),
        ("model.json", json.dumps({"format": 99}), "Upgrade"),
    ],
)
def test_a_damaged_model_is_a_users_mistake(finished, tmp_path, name, text, message):
    shutil.copytree(finished.folder.local_path / "model", tmp_path, dirs_exist_ok=True)
    (tmp_path / name).write_text(text)
    with pytest.raises(UserError, match=message):
        read_model(Folder(tmp_path))


def test_cosine_decay_by_hand():
    phase = Phase([], 4, 5.0, None, None, final_lr=1.0)
    assert [learning_rate(phase, epoch) for epoch in range(4)] == pytest.approx([5, 4, 2, 1])
    assert learning_rate(replace(phase, epochs=1), 0) == learning_rate(replace(phase, final_lr=None), 3) == 5
