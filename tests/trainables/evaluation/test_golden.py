"""The metrics against the outputs of the CEM paper's own code."""

import json
from pathlib import Path

import numpy as np
import pytest

from trainables.evaluation.alignment import Points, alignment_scores
from trainables.evaluation.correlation import correlation_scores, mcc
from trainables.evaluation.scoring import average_forgetting
from trainables.training.scenarios import SCENARIOS

GOLDEN = json.loads((Path(__file__).parents[2] / "golden" / "concept-metrics.json").read_text())


@pytest.fixture(params=GOLDEN["cases"], ids=lambda case: case["name"])
def case(request):
    return {
        key: np.array(value) if isinstance(value, list) else value for key, value in request.param.items()
    }


def test_tas_and_gcas(case):
    scores = alignment_scores(Points(case["logits"]), case["task"], case["label"], case["true_concepts"])
    assert scores == pytest.approx((case["expected"]["tas"], case["expected"]["gcas"]), abs=0.01)


def test_mcc(case):
    on = case["logits"] > 0
    for name, other in (("true", case["true_concepts"]), ("predicted", on)):
        assert mcc(on, other) == pytest.approx(
            np.array(case["expected"][f"mcc_predicted_by_{name}"]), abs=1e-6
        )


@pytest.mark.parametrize("name", ["diag_s", "jsd_r", "jsd_c"])
def test_scores_of_the_mcc(case, name):
    scores = correlation_scores(case["logits"], case["true_concepts"])
    assert scores[name] == pytest.approx(case["expected"][name], abs=1e-6)


def test_forgetting():
    golden = GOLDEN["forgetting"]
    assert average_forgetting(golden["accuracy_matrix"], SCENARIOS["binary"]) == pytest.approx(
        golden["avg_forgetting"], abs=1e-6
    )
