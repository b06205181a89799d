"""What a run measures and keeps beyond tensors: past data, artefacts, and concept labels of single samples."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from datagen.common.errors import UserError
from datagen.features.texts import write_texts
from datagen.storage.folder import Folder
from datagen.storage.result import Result
from tests.streams import build_job, build_stream
from trainables import Method, MethodConfig, Needs, Prediction
from trainables.evaluation.outputs import read_snapshot
from trainables.evaluation.scoring import score_run
from trainables.jobs.job import Resources
from trainables.jobs.run_job import run_job
from trainables.saved_model.loading import read_model
from trainables.training.stream import Stream

NAMES = [*(f"class-{index}" for index in range(4)), "odd label", "odd group", "a", "b", "c"]


class Diarist(Method):
    """It reads `reads` earlier samples in each task, claims to keep `claims`, and writes down each task."""

    class Config(MethodConfig):
        reads: int = 0
        claims: int = 0
        file: str = "diary.txt"

    def __init__(self, config, shapes):
        super().__init__(config, shapes)
        self.register_buffer("seen", torch.zeros(0, dtype=torch.int64))

    def end_task(self, task):
        for _ in range(2):
            (task.recall(self.seen.numpy()[: self.config.reads]) + task.train).inputs()
        self.seen = torch.cat([self.seen, torch.from_numpy(task.train.ids)])
        self.artefacts[self.config.file] = self.artefacts.get(self.config.file, "") + f"tâche {task.index}\n"

    def remembered(self):
        return self.config.claims

    def predict(self, inputs, interventions=None):
        return Prediction(inputs["pooled"][:, :3])


def final_job(stream, folder, method=f"{__name__}:Diarist", **config):
    return build_job(stream, folder, method, config, scored_on="test")


@pytest.fixture(scope="module")
def binary(tmp_path_factory):
    return build_stream(tmp_path_factory.mktemp("binary"))


@pytest.mark.parametrize(("reads", "claims", "held"), [(0, 0, 0), (99, 0, 32), (8, 4, 8), (4, 8, 8)])
def test_past_data_held_is_what_was_read_or_claimed_whichever_is_more(binary, tmp_path, reads, claims, held):
    run_job(job := final_job(binary, tmp_path, reads=reads, claims=claims), Resources())
    memory = score_run(Result(job.folder)).scores.as_json()["memory"]
    # Two earlier tasks of 16 samples, each 48 floats.
    assert (memory["buffer_share"], memory["buffer_bytes"]) == (held / 32, held * 48 * 4)


def test_an_artefact_survives_a_crash_and_is_saved_beside_the_weights(binary, tmp_path):
    def crash(status):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_job(job := final_job(binary, tmp_path), Resources(), crash)
    run_job(job, Resources())
    diary = "tâche 0\ntâche 1\ntâche 2\n"
    assert (tmp_path / "model" / "artefacts" / "diary.txt").read_text(encoding="utf-8") == diary
    assert read_model(job.folder / "model").method.artefacts == {"diary.txt": diary}


def test_an_artefact_cannot_leave_its_folder(binary, tmp_path):
    with pytest.raises(UserError, match="file name"):
        run_job(final_job(binary, tmp_path, file="../model.json"), Resources())


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    """Every class lists `odd label`, which the samples of the even classes deny. `odd group` comes last."""
    plan = build_stream(tmp_path_factory.mktemp("classes"), "classes", tasks=2)
    lists = iter([("odd label", "a"), ("odd label", "b"), ("odd label", "c"), ("odd label", "odd group")])
    tasks = tuple(tuple(replace(group, concepts=next(lists)) for group in task) for task in plan.tasks)
    return replace(plan, tasks=tasks)


@pytest.mark.parametrize(
    ("by_sample", "step", "expected"),
    [
        (False, 1, [[1, 1, 0, 0, 0], [1, 0, 1, 0, 0]]),
        (True, 0, [[0, 1, 0], [1, 0, 1]]),
        (True, 1, [[0, 1, 0, 0, 0], [1, 0, 1, 0, 1]]),
    ],
)
def test_a_samples_own_concept_labels_replace_those_of_its_class(classes, by_sample, step, expected):
    stream = Stream(replace(classes, labelled_by_sample=by_sample), Needs(concepts=True))
    first_of_each = stream.task(0, 0).train[np.array([0, 16])]
    assert first_of_each.concept_labels(stream.vocabulary(step).table).tolist() == expected


@pytest.mark.parametrize(
    ("method", "config"),
    [
        ("cbm", {"epochs": 10, "lr": 0.02}),
        (
            "mc2",
            {"width": 16, "heads": 2, "epochs": 30, "lr": 0.01, "loss": {"grounding": 0, "concepts": 20}},
        ),
    ],
)
def test_a_method_learns_and_is_scored_on_the_samples_labels(classes, tmp_path, method, config):
    write_texts(text := Folder(tmp_path / "text"), NAMES, np.eye(len(NAMES)))
    shapes = {**classes.shapes, "text": ((len(NAMES),), "float32")}
    plan = replace(classes, labelled_by_sample=True, text=text, shapes=shapes)
    run_job(job := final_job(plan, tmp_path / "run", method, **config), Resources())
    truth, outputs = (read_snapshot(Result(job.folder), name)["scored"] for name in ("truth", "after-0001"))
    assert (truth["concept_labels"][:, 0] == truth["labels"] % 2).all()
    assert ((outputs["concepts"][:, 0] > 0) == truth["labels"] % 2).mean() > 0.9  # By class, it would be 0.5.
    expected = np.mean(
        [roc_auc_score(*pair) for pair in zip(truth["concept_labels"].T, outputs["concepts"].T, strict=True)]
    )
    assert score_run(Result(job.folder)).scores.as_json()["metrics"]["concept_auc"] == pytest.approx(expected)
