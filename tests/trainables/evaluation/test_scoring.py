"""`score_run` on stored outputs that are written by hand."""

import json

import numpy as np
import pytest

from datagen.storage.folder import Folder
from datagen.storage.result import Result
from trainables.evaluation.outputs import encode_snapshot, snapshot_file, snapshot_name
from trainables.evaluation.scoring import score_run


def scored(tmp_path, kind, truth, untrained, steps, table=None, **meta):
    def both(fields):
        arrays = {name: np.array(values) for name, values in fields.items()}
        return {"val": arrays, "scored": arrays}

    snapshots = {"truth": both({"ids": range(len(truth["labels"])), **truth}), "untrained": both(untrained)}
    snapshots.update({snapshot_name(step): both(fields) for step, fields in enumerate(steps)})
    if table is not None:
        snapshots["truth"]["classes"] = {"concepts": table}
    usual = {"joint": False, "scored_on": "test", "state_bytes": 0, "sample_bytes": 0}
    result = Result(Folder(tmp_path))
    result.write(
        {snapshot_file(name): encode_snapshot(snapshot) for name, snapshot in snapshots.items()},
        {"kind": kind, "memory": [{"remembered": 0, "seen": 1}], **usual, **meta},
    )
    scores = score_run(result).scores.as_json()
    json.dumps(scores, allow_nan=False)
    assert {name for name, value in scores["metrics"].items() if value is None} == set(scores["undefined"])
    return scores


TASKS, LABELS = np.repeat([0, 1], 4), np.tile([0, 0, 1, 1], 2)
TRUE = np.stack([LABELS, np.tile([0, 1], 4)], 1)
TRUTH = {"tasks": TASKS, "labels": LABELS, "concepts": TRUE}
BLANK = {"predictions": np.zeros(8, int), "concepts": np.ones((8, 2))}


def test_two_binary_tasks(tmp_path):
    first = {"predictions": [0, 0, 1, 1, 0, 0, 0, 1], "concepts": TRUE - 0.5}
    second = {"predictions": [0, 0, 0, 0, 0, 0, 1, 1], "concepts": (TRUE - 0.5) * [-1, 0]}
    scores = scored(tmp_path, "binary", TRUTH, BLANK, [first, second])
    expected = {
        "avg_accuracy": [1, 0.75],
        "avg_forgetting": [None, 0.5],
        "backward_transfer": [None, -0.5],
        "forward_transfer": [None, 0.25],
        "concept_recovery": [1, 0.5],
        "concept_recovery_untrained": [0, 0],
        "concept_recovery_untaught": [1, 0],
        "concept_forgetting": [None, 0.5],
        "concepts_used": [2, 1],
        "diag_s": [1, None],
    }
    assert {name: scores["curves"][name] for name in expected} == expected
    assert {name: scores["metrics"][name] for name in expected} == {n: c[-1] for n, c in expected.items()}
    assert scores["mcc"]["predicted_by_true"] == [[-1, 0], [0, 0]]
    assert scores["mcc"]["constant_predicted"] == [1]
    assert "embeddings" in scores["undefined"]["tas_published"]


def test_the_published_tas_rewards_a_head_that_only_changes_between_tasks(tmp_path):
    steps = [
        {**BLANK, "embeddings": np.zeros((4, 3)), "untrained_embeddings": np.full((4, 3), float(task))}
        for task in range(2)
    ]
    metrics = scored(tmp_path, "binary", TRUTH, BLANK, steps)["metrics"]
    assert metrics["tas_untrained"] == metrics["tas_published"] == pytest.approx(0)
    # One of two bits is told by 4 of the 5 clusterings. That with 2 clusters starts from equal points.
    assert 0.5 * 3.5 / 4 - 1e-9 <= metrics["tas_published_untrained"] <= 0.5 + 1e-9


@pytest.mark.parametrize(
    ("true", "outputs", "reason"),
    [
        (TRUE[:4], {}, "the method has no concepts"),
        (TRUE[:4], {"concepts": np.full((4, 2), np.nan)}, "not finite"),
        (np.ones((4, 2), int), {"concepts": TRUE[:4] - 0.5}, "no true concept"),
        (np.ones((4, 0), int), {"concepts": TRUE[:4] - 0.5}, "no true concept"),
    ],
)
def test_undefined_metrics_have_reasons(tmp_path, true, outputs, reason):
    truth, outputs = (
        {"tasks": TASKS[:4], "labels": LABELS[:4], "concepts": true},
        {"predictions": LABELS[:4], **outputs},
    )
    undefined = scored(tmp_path, "binary", truth, outputs, [outputs])["undefined"]
    assert all(
        "one step" in undefined[name] for name in ("avg_forgetting", "forward_transfer", "backward_transfer")
    )
    assert all(
        reason in undefined[name]
        for name in ("concept_recovery", "concept_recovery_untrained", "gcas", "jsd_r")
    )


def test_the_concepts_of_four_classes(tmp_path):
    labels = np.arange(4)
    table = np.array([[1, 0], [0, 0], [1, 1], [0, 0]], np.int8)
    steps = [
        {"predictions": labels, "concepts": np.float16([[1], [0], [0], [1]])},
        {"predictions": labels, "concepts": np.float16([[3, 0], [2, 0], [1, 1], [0, 0]])},
    ]
    untrained = {"predictions": labels, "concepts": np.zeros((4, 2), np.float16)}
    truth = {"tasks": labels // 2, "labels": labels}
    scores = scored(tmp_path, "classes", truth, untrained, steps, table, concepts_known=[1, 2])
    assert scores["curves"]["concept_auc"] == [1, (0.75 + 1) / 2]
    assert scores["curves"]["concept_auc_unseen"] == [0, None]
    assert scores["concept_auc_matrix"] == [[1, None], [0.75, 1]]
    expected = {"concept_forgetting": 0.25, "concept_auc_unseen": 0, "concept_auc_untrained": 0.5}
    assert {name: scores["metrics"][name] for name in expected} == expected
    assert "no output" in scores["undefined"]["forward_transfer"]


def test_a_long_stream_is_clustered_on_a_sample_after_some_of_its_tasks(tmp_path, monkeypatch):
    tasks, labels = np.repeat(np.arange(5), 20), np.tile([0, 1], 50)
    vectors = np.random.default_rng(1).normal(labels[:, None], size=(100, 2))

    def curves(name, rows):
        truth = {"tasks": tasks[rows], "labels": labels[rows], "concepts": labels[rows, None]}
        outputs = {"predictions": labels[rows], "concepts": vectors[rows]}
        own = [vectors[rows][tasks[rows] == task] for task in range(5)]
        steps = [{**outputs, "embeddings": part, "untrained_embeddings": part} for part in own]
        return scored(tmp_path / name, "binary", truth, outputs, steps, scored_on="val")["curves"]

    by_hand = curves("sample", np.sort(np.random.default_rng(0).permutation(100)[:40]))
    monkeypatch.setattr("trainables.evaluation.alignment.MOST_POINTS", 40)
    monkeypatch.setattr("trainables.evaluation.alignment.MOST_STEPS", 3)
    limited = curves("all", np.arange(100))
    for metric in ("tas", "gcas", "tas_published", "gcas_published"):
        assert limited[metric][::2] == pytest.approx(by_hand[metric][::2])
        assert limited[metric][1::2] == [None, None]
    assert None not in limited["concept_recovery"]
