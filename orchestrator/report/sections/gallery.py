"""The images behind each discovered concept, and the concepts behind each class."""

import json
from typing import Any

import numpy as np
from scipy.special import expit

from datagen.storage.result import Result
from orchestrator.report.page import Block, Cards, ClassCard, ConceptCard, Fold
from orchestrator.report.study import Study
from trainables.metrics.auc import auc_matrix
from trainables.metrics.correlation import varying
from trainables.metrics.outputs import read_snapshot, snapshot_file, snapshot_name

_IMAGES, _TOP_CONCEPTS, _CARDS_IN_VIEW = 6, 5, 6
_LEADS = {
    "binary": "No concept was given a name. Each is shown with the held-out images that switch it on most "
    "and least, and with the true concept that it follows best on validation data. The score is 2 AUC − 1 on "
    "the scored images: 1 is perfect, and noise is 0.",
    "classes": "Each class's most active concepts after the last experience, with their mean probability "
    "over its held-out images. A concept in orange italics is not among those that the class was labelled "
    "with.",
}


def blocks(study: Study) -> list[Block]:
    found: list[Block] = []
    for kind, metric, make in (
        ("binary", "concepts_used", _concept_cards),
        ("classes", "concept_auc", _class_cards),
    ):
        arms = {
            name: arm
            for name, arm in study.scored.items()
            if arm["seeds"][0]["metrics"].get(metric) is not None
        }
        found += [_LEADS[kind]] if arms else []
        for place, name in enumerate(sorted(arms, key=lambda name: -_quality(arms[name]))):
            cards = make(study.first_seed(name), arms[name])
            first, rest = cards[:_CARDS_IN_VIEW], cards[_CARDS_IN_VIEW:]
            inside: list[Block] = [
                *_own_notes(arms[name], study),
                Cards(first),
                *([Fold(f"The other {len(rest)}", [Cards(rest)])] if rest else []),
            ]
            found.append(Fold(f"{name}, seed {arms[name]['seeds'][0]['seed']}", inside, open=place == 0))
    return found


def _own_notes(arm: dict[str, Any], study: Study) -> list[str]:
    """Those caveats of an arm that no other shares."""
    others = {note for other in study.scored.values() if other is not arm for note in other["notes"]}
    return [note for note in arm["notes"] if note not in others]


def _quality(arm: dict[str, Any]) -> float:
    return arm["summary"].get("concept_recovery", arm["summary"].get("concept_auc"))["mean"] or 0.0


def _thumbnails(result: Result) -> dict[int, bytes]:
    if snapshot_file("thumbnails") not in result.files():
        return {}
    return {
        int(key): data.tobytes()
        for key, data in read_snapshot(result, "thumbnails").get("scored", {}).items()
    }


def _concept_cards(result: Result, arm: dict[str, Any]) -> list[ConceptCard]:
    seed, images = arm["seeds"][0], _thumbnails(result)
    truth, last = (
        read_snapshot(result, name) for name in ("truth", snapshot_name(len(seed["accuracy_matrix"]) - 1))
    )
    logits = last["scored"]["concepts"]
    usable = np.flatnonzero(varying(truth["val"]["concepts"]) & varying(truth["scored"]["concepts"]))
    val, test = (
        2 * auc_matrix(last[split]["concepts"], truth[split]["concepts"][:, usable]) - 1
        for split in ("val", "scored")
    )
    ranked = []
    for concept, order in enumerate(np.argsort(logits, axis=0, kind="stable").T):
        match, score, best = None, 0.0, -1
        if val[concept].any():
            best = int(np.abs(val[concept]).argmax())
            sign = np.sign(val[concept, best])
            match = ("" if sign > 0 else "not ") + arm["true_concepts"][usable[best]]
            score = float(sign * test[concept, best])
        most, least = (
            [images[sample] for sample in truth["scored"]["ids"][rows[:_IMAGES]].tolist() if sample in images]
            for rows in (order[::-1], order)
        )
        detail = f"on for {(logits[:, concept] > 0).mean():.0%} of images"
        ranked.append((best, ConceptCard(f"c{concept}", match, score, detail, most, least)))
    ranked.sort(key=lambda entry: -entry[1].score)
    # Many concepts may follow the same true one. The best for each comes before the repeats.
    repeats = [best in [other for other, _ in ranked[:place]] for place, (best, _) in enumerate(ranked)]
    return [ranked[place][1] for place in np.argsort(repeats, kind="stable")]


def _class_cards(result: Result, arm: dict[str, Any]) -> list[ClassCard]:
    images, truth = _thumbnails(result), read_snapshot(result, "truth")
    logits = read_snapshot(result, snapshot_name(len(arm["seeds"][0]["accuracy_matrix"]) - 1))["scored"][
        "concepts"
    ]
    card, table = json.loads(result.read("model/model.json")), truth["classes"]["concepts"]
    cards = []
    for index, name in enumerate(card["outputs"]):
        rows = truth["scored"]["labels"] == index
        if rows.any():
            means = expit(logits[rows].astype(np.float64)).mean(0)
            top = np.argsort(-means, kind="stable")[:_TOP_CONCEPTS]
            concepts = [(card["concepts"][at], float(means[at]), bool(table[index, at])) for at in top]
            cards.append(ClassCard(name, images.get(int(truth["scored"]["ids"][rows][0])), concepts))
    return cards
