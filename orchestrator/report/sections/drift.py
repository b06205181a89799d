"""How concepts change as tasks arrive."""

from typing import Any

import numpy as np

from datagen.storage.result import Result
from orchestrator.report.canvas import picture
from orchestrator.report.page import Block, Fold, Picture, Pictures
from orchestrator.report.plots import heatmap, mean_and_spread
from orchestrator.report.study import Study
from trainables.metrics.outputs import read_snapshot, snapshot_name


def drift(study: Study) -> list[Block]:
    drawn = (_curves(study, arms, "concept_forgetting", suffix) for suffix, arms in study.streams())
    falls = list(filter(None, drawn))
    folds: list[Block] = []
    for name, arm in study.scored.items():
        seed, pictures = arm["seeds"][0], []
        if len(seed["accuracy_matrix"]) == 1:
            continue
        if seed.get("concept_matches"):
            pictures.append(_recovery(name, arm))
        if "mcc" in seed:
            pictures.append(_switches(name, seed, study.first_seed(name)))
        if "concept_auc_matrix" in seed:
            pictures.append(_by_arrival(name, arm))
        folds += [Fold(name, [Pictures(pictures, wide=True)], open=not folds)] if pictures else []
    return [Pictures(falls), *folds] if falls else folds


def _recovery(name: str, arm: dict[str, Any]) -> Picture:
    seeds = [seed["concept_matches"] for seed in arm["seeds"] if "concept_matches" in seed]
    values = mean_and_spread([[match["scores"] for match in matches] for matches in seeds])[0]
    names = [arm["true_concepts"][match["true"]] + ("" if match["taught"] else " †") for match in seeds[0]]
    return picture(
        heatmap(values, ("after task", None), ("", names), (0, 1)),
        f"drift-recovery-{name}",
        "Recovery of each true concept",
        "Matched anew after each task, on the images of all tasks. Means over seeds. † is no task's label.",
    )


def _switches(name: str, seed: dict[str, Any], result: Result) -> Picture:
    steps = ["untrained", *map(snapshot_name, range(len(seed["accuracy_matrix"])))]
    states = [read_snapshot(result, step)["scored"]["concepts"] > 0 for step in steps]
    shares = np.full((max(state.shape[1] for state in states), len(steps) - 1), np.nan)
    for step in range(len(steps) - 1):
        shared = min(states[step].shape[1], states[step + 1].shape[1])  # A user's model may add concepts.
        shares[:shared, step] = (states[step][:, :shared] != states[step + 1][:, :shared]).mean(0)
    return picture(
        heatmap(shares, ("during task", None), ("discovered concept", None), (0, 1)),
        f"drift-switches-{name}",
        "Images on which a concept changed its answer",
        f"The share of the same images that went from on to off, or back, during a task. Seed {seed['seed']}.",
    )


def _by_arrival(name: str, arm: dict[str, Any]) -> Picture:
    values, _ = mean_and_spread([s["concept_auc_matrix"] for s in arm["seeds"] if "concept_auc_matrix" in s])
    limits = (0.0 if (values < 0.5).any() else 0.5, 1)
    axes = heatmap(values, ("concepts that came with experience", None), ("after experience", None), limits, 1)
    caption = "On the images of the classes seen so far. Means over seeds."
    return picture(axes, f"drift-auc-{name}", "Concept AUC, by when the concepts arrived", caption)
