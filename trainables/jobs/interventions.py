"""Accuracy as more and more concepts are set to their true values."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from trainables.method import Method
from trainables.samples import Samples
from trainables.training.scenarios import Scenario

_SHARES = (0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1)
_OTHER_HEADS = ("plain_means", "taught_probe", "probe")
ORDERS = ("random", "uncertain")


@torch.no_grad()
def intervention_curves(
    method: Method, samples: Samples, table: Tensor, scenario: Scenario, rng: np.random.Generator
) -> dict[str, Any]:
    """`counts` of concepts corrected, and `curves[head][order]`: the mean accuracy over tasks at each count.

    The heads are `model`, and for MC² its `probe`, its `taught_probe` and its own classifier with `plain_means`.
    `table` [classes, concepts] holds the true values.
    """
    counts = sorted({round(share * table.shape[1]) for share in _SHARES})
    predicted: dict[tuple[str, str, int], list[np.ndarray]] = {}
    for chunk in samples.chunks(method.chunk):
        predict = method.predictor(chunk.inputs())
        concepts, truth = predict(None).concepts, chunk.concept_labels(table)
        assert concepts is not None
        priorities = torch.from_numpy(rng.random(tuple(concepts.shape))).to(concepts.device), concepts.abs()
        for order, priority in zip(ORDERS, priorities, strict=True):
            turn = priority.argsort(dim=1, stable=True).argsort(dim=1)
            for count in counts:
                prediction = predict(truth.masked_fill(turn >= count, torch.nan))
                others = {head: prediction.extras[head] for head in _OTHER_HEADS if head in prediction.extras}
                for head, logits in {"model": prediction.logits, **others}.items():
                    decided = scenario.decide(logits.float().cpu().numpy(), chunk.tasks)
                    predicted.setdefault((head, order, count), []).append(decided)
    curves: dict[str, dict[str, list[float]]] = {}
    for (head, order, _), parts in predicted.items():
        accuracies = scenario.accuracies(np.concatenate(parts), samples.labels, samples.tasks)
        curves.setdefault(head, {}).setdefault(order, []).append(float(np.mean(accuracies)))
    return {"counts": counts, "curves": curves}
