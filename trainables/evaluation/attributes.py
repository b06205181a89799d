"""The accuracy of concepts that each image is labelled with, also on combinations that training never showed."""

from collections.abc import Sequence

import numpy as np

from datagen.files.names import concept_attributes
from trainables.evaluation.sheet import UNTRAINED, Sheet, Undefined

_NO_IMAGE = Undefined("no scored image has such labels")


def score_attributes(
    sheet: Sheet,
    names: Sequence[str],
    true: np.ndarray,
    logits: tuple[np.ndarray, np.ndarray],
    held_out: Sequence[Sequence[str]],
) -> None:
    """`true` and both `logits`, of the trained and the untrained model, are [n, concepts]."""
    is_held_out = np.zeros(len(true), bool)
    for combination in (each for each in held_out if set(each) <= set(names)):
        is_held_out |= (true[:, list(map(names.index, combination))] == 1).all(1)
    parts = {
        "concept_accuracy": ~is_held_out,
        **({"concept_accuracy_held_out": is_held_out} if held_out else {}),
    }
    accuracies = sheet.details.attribute_accuracies = {}
    for metric, rows in parts.items():
        for suffix, model_logits in zip(("", UNTRAINED), logits, strict=True):
            found = by_attribute(names, true[rows], model_logits[rows])
            sheet.put(metric + suffix, float(np.mean(list(found.values()))) if found else _NO_IMAGE)
            accuracies[metric + suffix] = found


def by_attribute(names: Sequence[str], true: np.ndarray, logits: np.ndarray) -> dict[str, float]:
    """Of an attribute with several values, the likeliest must be true. A lone concept is on above a logit of 0."""
    found = {}
    for attribute, columns in concept_attributes(names).items():
        labels, scores = true[:, columns], logits[:, columns]
        if len(columns) == 1:
            counted, hits = labels[:, 0] >= 0, (scores[:, 0] > 0) == labels[:, 0]
        else:
            counted, hits = (labels == 1).any(1), labels[np.arange(len(labels)), scores.argmax(1)] == 1
        if counted.any():
            found[attribute] = float(hits[counted].mean())
    return found
