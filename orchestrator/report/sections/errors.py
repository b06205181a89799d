"""Where each arm goes wrong: by class, in a confusion matrix, and on the images that it was surest of."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from datagen.storage.result import Result
from orchestrator.report.content.blocks import Block, Cards, ClassCard, Fold, Pictures, TextTable, number
from orchestrator.report.content.glossary import TERMS
from orchestrator.report.figures.canvas import picture
from orchestrator.report.figures.plots import heatmap
from orchestrator.report.results.study import Study
from orchestrator.run_folder.results_json import ArmResults, Arms
from orchestrator.upgrade.model_cards import stored_card
from trainables.evaluation.errors import confusion, surest_mistakes
from trainables.evaluation.outputs import Snapshot, read_snapshot, read_thumbnails, snapshot_name
from trainables.evaluation.sheet import UNTRAINED
from trainables.training.scenarios import SCENARIOS

_TOP_CONCEPTS = 5
_LEAD = (
    "These are the last model's answers. The table and the matrices count all runs, and the images are the first "
    "run's surest mistakes, with their calibrated probability and their most active concepts. A concept in orange "
    "italics is not among those of the true class."
)


@dataclass(frozen=True)
class _Confusion:
    classes: list[str]
    counts: np.ndarray

    @property
    def shares(self) -> np.ndarray:
        return self.counts / np.maximum(self.counts.sum(1, keepdims=True), 1)

    @property
    def accuracies(self) -> dict[str, float]:
        return dict(zip(self.classes, self.shares.diagonal().tolist(), strict=True))


def errors(study: Study) -> list[Block]:
    arms = {name: arm for name, arm in study.scored.items() if SCENARIOS[arm.kind].outputs_grow}
    if not arms:
        return []
    matrices = {name: _confusion_of(study, name) for name in arms}
    blocks: list[Block] = [_LEAD, _by_class(matrices), *_by_attribute(arms)]
    for place, (name, matrix) in enumerate(matrices.items()):
        axes = heatmap(matrix.shares, ("predicted", matrix.classes), ("true class", matrix.classes), (0, 1))
        inside: list[Block] = [
            Pictures([picture(axes, f"confusion-{name}", "Each class's answers")], wide=True)
        ]
        if mistakes := _mistakes(study.first_seed(name), arms[name]):
            inside.append(Cards(mistakes))
        blocks.append(Fold(f"The errors of {name}", inside, open=place == 0))
    return blocks


def _last_and_truth(result: Result, arm: ArmResults) -> tuple[Snapshot, Snapshot]:
    steps = len(arm.seeds[0].accuracy_matrix)
    return read_snapshot(result, snapshot_name(steps - 1)), read_snapshot(result, "truth")


def _confusion_of(study: Study, name: str) -> _Confusion:
    """In the first run's order of classes. Other runs may have their own."""
    arm, classes = study.arms[name], stored_card(study.first_seed(name)).outputs
    counts = np.zeros((len(classes), len(classes)), np.int64)
    for result in (study.final_runs[name][seed.seed].result for seed in arm.seeds):
        last, truth = _last_and_truth(result, arm)
        place = np.array([classes.index(each) for each in stored_card(result).outputs])
        counts += confusion(
            place[truth["scored"]["labels"]], place[last["scored"]["predictions"]], len(classes)
        )
    return _Confusion(classes, counts)


def _by_class(matrices: dict[str, _Confusion]) -> Fold:
    by_arm = [matrix.accuracies for matrix in matrices.values()]
    classes = list(dict.fromkeys(name for accuracies in by_arm for name in accuracies))
    rows = [[name, *(number(accuracies.get(name)) for accuracies in by_arm)] for name in classes]
    table = TextTable("classes", "", ["class", *matrices], rows)
    return Fold("Each class's accuracy", [table], open=len(rows) <= 15)


def _by_attribute(arms: Arms) -> list[Block]:
    rows = []
    for name, arm in arms.items():
        runs = [seed.attribute_accuracies for seed in arm.seeds if seed.attribute_accuracies]
        for metric in (metric for metric in TERMS if runs and metric in runs[0]):
            for attribute in runs[0][metric]:
                means = (_mean(runs, metric + suffix, attribute) for suffix in ("", UNTRAINED))
                rows.append([name, TERMS[metric].title, attribute, *map(number, means)])
    table = TextTable("attributes", "", ["arm", "metric", "attribute", "trained", "untrained"], rows)
    return [Fold("Each attribute's accuracy", [table])] if rows else []


def _mean(runs: list[dict[str, dict[str, float]]], metric: str, attribute: str) -> float:
    return float(np.mean([run[metric][attribute] for run in runs if attribute in run[metric]]))


def _mistakes(result: Result, arm: ArmResults) -> list[ClassCard]:
    (last, truth), card, images = _last_and_truth(result, arm), stored_card(result), read_thumbnails(result)
    if "logits" not in last["val"]:
        return []
    cards, scored = [], last["scored"]
    for row, sure in zip(*surest_mistakes(last, truth, SCENARIOS[arm.kind]), strict=True):
        label = truth["scored"]["labels"][row]
        title = f"{card.outputs[label]}, taken for {card.outputs[scored['predictions'][row]]} ({sure:.2f})"
        on = expit(scored["concepts"][row].astype(np.float64)) if "concepts" in scored else np.zeros(0)
        is_listed = truth["classes"]["concepts"][label] if "classes" in truth else ()
        concepts = [
            (card.concept_names[at], float(on[at]), len(is_listed) != len(on) or bool(is_listed[at]))
            for at in np.argsort(-on, kind="stable")[:_TOP_CONCEPTS]
            if at < len(card.concept_names)
        ]
        cards.append(ClassCard(title, images.get(int(scored["ids"][row])), concepts))
    return cards
