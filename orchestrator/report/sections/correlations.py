"""The MCC heatmaps of the first paper's Figures 4 to 7."""

from typing import Any

import numpy as np

from orchestrator.report.canvas import picture
from orchestrator.report.page import Block, Fold, Picture, Pictures
from orchestrator.report.plots import heatmap
from orchestrator.report.study import Study
from trainables.metrics.correlation import mcc, varying
from trainables.metrics.outputs import read_snapshot

_DISCOVERED = ("discovered concept", None)


def correlations(study: Study) -> list[Block]:
    """The MCC heatmaps of the first paper's Figures 4 to 7."""
    folds: list[Block] = []
    for suffix, arms in study.streams():
        having = {name: arm for name, arm in arms.items() if "mcc" in arm["seeds"][0]}
        for name, arm in having.items():
            title = f"{name}, seed {arm['seeds'][0]['seed']}"
            folds.append(Fold(title, [Pictures(_of_model(name, arm), wide=True)], open=not folds))
        for name, arm in [(name, arm) for name, arm in having.items() if arm["true_concepts"]][:1]:
            true = read_snapshot(study.first_seed(name), "truth")["scored"]["concepts"]
            constant, axis = np.flatnonzero(~varying(true)).tolist(), ("", arm["true_concepts"])
            axes = heatmap(_masked(mcc(true, true), constant, constant), axis, axis, (-1, 1))
            figure = picture(axes, f"mcc-data{suffix}", "True concepts against each other")
            folds.append(Fold("The data's own correlations", [Pictures([figure], wide=True)]))
    lead = (
        "Matthews correlations of concepts that are thresholded at 0.5, on all scored images after the last "
        "task. Grey marks a concept that never switches, whose correlation is undefined."
    )
    return [lead, *folds] if folds else []


def _of_model(name: str, arm: dict[str, Any]) -> list[Picture]:
    stored = arm["seeds"][0]["mcc"]
    idle = stored["constant_predicted"]
    axes = heatmap(_masked(stored["predicted_by_predicted"], idle, idle), _DISCOVERED, _DISCOVERED, (-1, 1))
    pictures = [picture(axes, f"mcc-self-{name}", "Discovered concepts against each other")]
    if arm["true_concepts"]:
        values = _masked(stored["predicted_by_true"], idle, stored["constant_true"])
        axes = heatmap(values.T, _DISCOVERED, ("", arm["true_concepts"]), (-1, 1))
        pictures.append(picture(axes, f"mcc-true-{name}", "Discovered against true concepts"))
    return pictures


def _masked(matrix: Any, rows: list[int], columns: list[int]) -> np.ndarray:
    values = np.array(matrix, float)
    values[rows] = values[:, columns] = np.nan
    return values
