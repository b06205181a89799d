"""What concepts mean: the images behind each, the concepts behind each class, and their correlations."""

from typing import Any

import numpy as np
from scipy.special import expit

from datagen.storage.result import Result
from orchestrator.report.content.blocks import Block, Cards, ClassCard, ConceptCard, Fold, Picture, Pictures
from orchestrator.report.figures.canvas import picture
from orchestrator.report.figures.plots import heatmap
from orchestrator.report.results.study import Study
from orchestrator.run_folder.results_json import ArmResults
from orchestrator.upgrade.model_cards import stored_card
from trainables.evaluation.correlation import mcc, varying
from trainables.evaluation.outputs import Snapshot, extremes, read_snapshot, read_thumbnails, snapshot_name
from trainables.evaluation.recovery import auc_matrix

_TOP_CONCEPTS, _CARDS_IN_VIEW = 5, 6
_LEADS = {
    "binary": "No concept was given a name. Each is shown with the held-out images that switch it on most "
    "and least, and with the true concept that it follows best on validation data. The score is 2 AUC − 1 on "
    "the scored images: 1 is perfect, and noise is 0.",
    "classes": "Each class's most active concepts after the last experience, with their mean probability "
    "over its held-out images. A concept in orange italics is not among those that the class was labelled "
    "with.",
}
_DISCOVERED = ("discovered concept", None)


def gallery(study: Study) -> list[Block]:
    found: list[Block] = []
    kinds = ("binary", "concepts_used", _concept_cards), ("classes", "concept_auc", _class_cards)
    for kind, metric, make in kinds:
        arms = {n: arm for n, arm in study.scored.items() if arm.seeds[0].metrics.get(metric) is not None}
        arms = {
            name: arm for name, arm in arms.items() if arm.seeds[0].rules is None
        }  # Shown with their rules.
        if arms:
            found.append(_LEADS[kind])
        for place, (name, arm) in enumerate(sorted(arms.items(), key=lambda item: -_quality(item[1]))):
            cards = make(study.first_seed(name), arm)
            inside: list[Block] = [*_own_notes(arm, study), Cards(cards[:_CARDS_IN_VIEW])]
            if rest := cards[_CARDS_IN_VIEW:]:
                inside.append(Fold(f"The other {len(rest)}", [Cards(rest)]))
            found.append(Fold(f"{name}, seed {arm.seeds[0].seed}", inside, open=place == 0))
    return found


def _own_notes(arm: ArmResults, study: Study) -> list[str]:
    """Those caveats of an arm that no other shares."""
    others = {note for other in study.scored.values() if other is not arm for note in other.notes}
    return [note for note in arm.notes if note not in others]


def _quality(arm: ArmResults) -> float:
    return arm.mean("concept_recovery") or arm.mean("concept_auc") or 0.0


def _stored(result: Result, arm: ArmResults) -> tuple[Snapshot, Snapshot, dict[int, bytes]]:
    """The truth, the outputs after the last task, and the thumbnails by id."""
    last = read_snapshot(result, snapshot_name(len(arm.seeds[0].accuracy_matrix) - 1))
    return read_snapshot(result, "truth"), last, read_thumbnails(result)


def _concept_cards(result: Result, arm: ArmResults) -> list[ConceptCard]:
    truth, last, images = _stored(result, arm)
    logits, ids = last["scored"]["concepts"], truth["scored"]["ids"]
    usable = np.flatnonzero(varying(truth["val"]["concepts"]) & varying(truth["scored"]["concepts"]))
    val, test = (
        2 * auc_matrix(last[split]["concepts"], truth[split]["concepts"][:, usable]) - 1
        for split in ("val", "scored")
    )
    ranked = []
    for concept, ends in enumerate(zip(*extremes(logits), strict=True)):
        match, score, best = None, 0.0, -1
        if val[concept].any():
            best = int(np.abs(val[concept]).argmax())
            sign = np.sign(val[concept, best])
            match = ("" if sign > 0 else "not ") + arm.true_concepts[usable[best]]
            score = float(sign * test[concept, best])
        most, least = ([images[each] for each in ids[rows].tolist() if each in images] for rows in ends)
        detail = f"on for {(logits[:, concept] > 0).mean():.0%} of {len(logits):,} images"
        ranked.append((best, ConceptCard(f"c{concept}", match, score, detail, most, least)))
    ranked.sort(key=lambda entry: -entry[1].score)
    # Many concepts may follow the same true one. The best for each comes before the repeats.
    repeats = [best in [other for other, _ in ranked[:place]] for place, (best, _) in enumerate(ranked)]
    return [ranked[place][1] for place in np.argsort(repeats, kind="stable")]


def _class_cards(result: Result, arm: ArmResults) -> list[ClassCard]:
    truth, last, images = _stored(result, arm)
    card, table = stored_card(result), truth["classes"]["concepts"]
    cards = []
    for index, name in enumerate(card.outputs):
        rows = truth["scored"]["labels"] == index
        if rows.any():
            means = expit(last["scored"]["concepts"][rows].astype(np.float64)).mean(0)
            top = np.argsort(-means, kind="stable")[:_TOP_CONCEPTS]
            concepts = [(card.concepts[at], float(means[at]), bool(table[index, at])) for at in top]
            cards.append(ClassCard(name, images.get(int(truth["scored"]["ids"][rows][0])), concepts))
    return cards


def correlations(study: Study) -> list[Block]:
    """The MCC heatmaps of the CEM paper's Figures 4 to 7."""
    folds: list[Block] = []
    for suffix, arms in study.streams():
        having = {name: arm for name, arm in arms.items() if arm.seeds[0].mcc}
        for name, arm in having.items():
            title = f"{name}, seed {arm.seeds[0].seed}"
            folds.append(Fold(title, [Pictures(_of_model(name, arm), wide=True)], open=not folds))
        if with_truth := [name for name, arm in having.items() if arm.true_concepts]:
            name, arm = with_truth[0], having[with_truth[0]]
            true = read_snapshot(study.first_seed(name), "truth")["scored"]["concepts"]
            constant, axis = np.flatnonzero(~varying(true)).tolist(), ("", arm.true_concepts)
            axes = heatmap(_masked(mcc(true, true), constant, constant), axis, axis, (-1, 1))
            figure = picture(axes, f"mcc-data{suffix}", "True concepts against each other")
            folds.append(Fold("The data's own correlations", [Pictures([figure], wide=True)]))
    lead = (
        "Matthews correlations of concepts that are thresholded at 0.5, on all scored images after the last "
        "task. Grey marks a concept that never switches, whose correlation is undefined."
    )
    return [lead, *folds] if folds else []


def _of_model(name: str, arm: ArmResults) -> list[Picture]:
    stored = arm.seeds[0].mcc
    assert stored
    idle = stored.constant_predicted
    axes = heatmap(_masked(stored.predicted_by_predicted, idle, idle), _DISCOVERED, _DISCOVERED, (-1, 1))
    pictures = [picture(axes, f"mcc-self-{name}", "Discovered concepts against each other")]
    if arm.true_concepts:
        values = _masked(stored.predicted_by_true, idle, stored.constant_true)
        axes = heatmap(values.T, _DISCOVERED, ("", arm.true_concepts), (-1, 1))
        pictures.append(picture(axes, f"mcc-true-{name}", "Discovered against true concepts"))
    return pictures


def _masked(matrix: Any, rows: list[int], columns: list[int]) -> np.ndarray:
    values = np.array(matrix, float)
    values[rows] = values[:, columns] = np.nan
    return values
