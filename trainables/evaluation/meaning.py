"""What a final run stores to test the meaning of named concepts."""

import numpy as np
import torch
from torch import Tensor

from trainables.abilities import ScoresPhrases, class_weights
from trainables.method import Method
from trainables.samples import Inputs, Samples
from trainables.task import Vocabulary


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
        learned, text = method.predict(inputs).concepts, whole.concept_text
        assert learned is not None
        more = None
        if text is not None and len(text) > known and isinstance(method, ScoresPhrases):
            more = method.phrase_logits(inputs, text[known:])
        return (learned if more is None else torch.cat([learned, more], 1)).double()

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
    weights = class_weights(method)
    return float(concepts if weights is None else (weights != 0).sum(1).double().mean())
