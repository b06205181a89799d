"""What a final run stores to test the meaning of named concepts."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from trainables.method import Method, Vocabulary
from trainables.parts.class_sums import ClassSums
from trainables.parts.selection import select_greedily
from trainables.samples import Inputs, Samples

FLOOR_COUNTS = (1, 2, 3, 5, 10, 20, 50)


@torch.no_grad()
def described(
    method: Method, now: Vocabulary, whole: Vocabulary, seen: Samples, coming: Samples
) -> np.ndarray:
    """[coming] Which of the classes still to come each image is, going by their lists alone.

    Each concept is standardised on `seen`, images of the learned classes. A class's score is the product of those
    values with its list less the mean list, standardised alike. Concepts that the method cannot tell are left out.
    """
    assert whole.table is not None
    known = len(now.concepts)

    def logits(inputs: Inputs) -> Tensor:
        own, text = method.predict(inputs).concepts, whole.concept_text
        assert own is not None
        more = None if text is None or len(text) == known else method.phrase_logits(inputs, text[known:])
        return (own if more is None else torch.cat([own, more], 1)).double()

    def scale(values: Tensor) -> Tensor:
        spread = values.std(0, correction=0)
        return torch.where(spread > 1e-9, 1 / spread, 0)

    usual = torch.cat([logits(chunk.inputs()) for chunk in seen.chunks(method.chunk)])
    lists = whole.table[len(now.outputs) :, : usual.shape[1]].double()
    readout = ((lists - lists.mean(0)) * scale(usual)).T
    mean, readout = usual.mean(0), readout * scale(usual @ readout)
    scores = [(logits(chunk.inputs()) - mean) @ readout for chunk in coming.chunks(method.chunk)]
    return torch.cat(scores).argmax(1).cpu().numpy() + len(now.outputs)


def concepts_per_class(method: Method, concepts: int) -> float:
    weights = method.class_weights()
    return float(concepts if weights is None else (weights != 0).sum(1).double().mean())


def random_floor(
    train: Samples, scored: Samples, table: Tensor, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Predictions by a few of as many random directions as there are concepts, for each of `FLOOR_COUNTS`.

    Each class chooses any of them, greedily, and weighs them by least squares on all the training data.
    """
    (classes, concepts), (width,) = table.shape, train.source.shapes["pooled"][0]
    sums = ClassSums(width).to(table.device)
    sums.grow(classes)
    for chunk in train.reading("pooled").chunks():
        sums.add(normalize(chunk.inputs()["pooled"], dim=1), torch.from_numpy(chunk.labels))
    directions = torch.from_numpy(rng.normal(size=(width, concepts))).to(table.device)
    gram = directions.T @ sums.scatter() @ directions
    gram.diagonal().add_(1e-6 * gram.diagonal().mean() + 1e-12)
    covariances = (sums.sums - sums.counts.outer(sums.mean)) @ directions
    counts = [count for count in FLOOR_COUNTS if count <= concepts]
    order, found = select_greedily(gram, covariances, torch.ones_like(table, dtype=torch.bool), counts[-1])
    predictions = {}
    for count in counts:
        chosen, used = order[:, :count], found[:, :count]
        system = gram[chosen[:, :, None], chosen[:, None]] * used[:, :, None] * used[:, None]
        weights = torch.linalg.solve(system + torch.diag_embed(~used), covariances.gather(1, chosen) * used)
        layer = directions @ torch.zeros_like(covariances).scatter_add(1, chosen, weights).T
        bias = sums.counts / sums.counts.sum() - sums.mean @ layer
        parts = (
            normalize(chunk.inputs()["pooled"], dim=1).double() @ layer + bias
            for chunk in scored.reading("pooled").chunks()
        )
        predictions[str(count)] = torch.cat([logits.argmax(1) for logits in parts]).cpu().numpy()
    return predictions
