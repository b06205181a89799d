"""Accuracy as more and more concepts are set to their true values."""

import numpy as np
import torch
from torch import Tensor

from datagen.files.names import concept_attributes
from trainables.evaluation.headline import headline_accuracy
from trainables.evaluation.run_record import InterventionCurves
from trainables.method import Method
from trainables.samples import Samples
from trainables.task import Vocabulary
from trainables.training.scenarios import Scenario

_SHARES = (0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1)
_OTHER_HEADS = ("plain_means", "taught_probe", "probe")
ORDERS = ("random", "uncertain")


@torch.no_grad()
def intervention_curves(
    method: Method, samples: Samples, vocabulary: Vocabulary, scenario: Scenario, rng: np.random.Generator
) -> InterventionCurves:
    """The heads are `model`, and any of MC² that are corrected too: `probe`, `taught_probe` and `plain_means`."""
    assert vocabulary.table is not None
    table, attributes = vocabulary.table, concept_attributes(vocabulary.concepts)
    found = _curves(method, samples, table, torch.arange(table.shape[1]), scenario, rng)
    if len(attributes) < table.shape[1]:
        attribute_of = torch.zeros(table.shape[1], dtype=torch.int64)
        for number, members in enumerate(attributes.values()):
            attribute_of[members] = number
        found.by_group = _curves(method, samples, table, attribute_of, scenario, rng)
    return found


def _curves(
    method: Method,
    samples: Samples,
    table: Tensor,
    attribute_of: Tensor,
    scenario: Scenario,
    rng: np.random.Generator,
) -> InterventionCurves:
    """`attribute_of` [concepts] numbers what is corrected at once.

    An attribute is as uncertain as its least certain concept.
    """
    attributes, attribute_of = int(attribute_of.max()) + 1, attribute_of.to(table.device)
    counts = sorted({round(share * attributes) for share in _SHARES})
    predicted: dict[tuple[str, str, int], list[np.ndarray]] = {}
    for chunk in samples.chunks(method.chunk):
        predict = method.predictor(chunk.inputs())
        concepts, truth = predict(None).concepts, chunk.concept_labels(table)
        assert concepts is not None
        certainty = concepts.new_full((len(chunk), attributes), torch.inf)
        certainty.scatter_reduce_(1, attribute_of.expand(len(chunk), -1), concepts.abs(), "amin")
        priorities = torch.from_numpy(rng.random(tuple(certainty.shape))).to(concepts.device), certainty
        for order, priority in zip(ORDERS, priorities, strict=True):
            turn = priority.argsort(dim=1, stable=True).argsort(dim=1)[:, attribute_of]
            for count in counts:
                prediction = predict(truth.masked_fill(turn >= count, torch.nan))
                others = {head: prediction.extras[head] for head in _OTHER_HEADS if head in prediction.extras}
                for head, logits in {"model": prediction.logits, **others}.items():
                    decided = scenario.decide(logits.float().cpu().numpy(), chunk.tasks)
                    predicted.setdefault((head, order, count), []).append(decided)
    curves: dict[str, dict[str, list[float]]] = {}
    for (head, order, _), parts in predicted.items():
        accuracy = headline_accuracy(scenario, np.concatenate(parts), samples.labels, samples.tasks)
        curves.setdefault(head, {}).setdefault(order, []).append(accuracy)
    return InterventionCurves(counts=counts, curves=curves)
