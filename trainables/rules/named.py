"""A view whose concepts have names. A cheap model learns them from the few objects that were scored or labelled."""

from collections.abc import Mapping

import numpy as np
import torch
from scipy.spatial.distance import cdist
from torch import Tensor, nn

from trainables.rules.rows import ObjectRows

MOST_SCORED = 1024
"""So many scored objects are kept, the earliest first. All labelled ones are."""
_SHARPNESSES = (0.25, 1.0, 4.0, 16.0)
_RIDGE = 0.1
_RESOLUTION = 0.1
_NEIGHBOURS, _OVERRULED_TRUST = 8, 0.01


class NamedView(nn.Module):
    """Kernel ridge regression on one cue: the measured view, such as `look`, that generalises best."""

    examples: Tensor
    """[n, all the cues' columns]"""
    scores: Tensor
    """[n, words] As `objects.words.VIEW` has them."""
    weights: Tensor
    """[n, words]"""
    kernel: Tensor
    """The number of the cue, and the factor of the squared distances."""

    def __init__(self, name: str, words: int, cues: Mapping[str, int]) -> None:
        """`cues` are the measured views, with their widths. The likeliest come first."""
        super().__init__()
        self.name = name
        self._cues = sorted(cues, key=lambda cue: (cue != name, cue != "look", cue))
        ends = np.cumsum([cues[cue] for cue in self._cues]).tolist()
        self._columns = [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]
        for buffer, width in {"examples": ends[-1], "scores": words, "weights": words}.items():
            self.register_buffer(buffer, torch.zeros(0, width))
        self.register_buffer("kernel", torch.zeros(2, dtype=torch.float64))

    @property
    def size(self) -> int:
        """It has no concepts before its first examples."""
        return self.scores.shape[1] if len(self.scores) else 0

    def learn(self, objects: ObjectRows) -> None:
        """From those of `objects` that have scores, and the examples so far."""
        objects = objects[~np.isnan(objects.scores[self.name]).all(1)]
        if not len(objects):
            return
        examples = np.concatenate([self.examples.cpu().numpy(), self._joined(objects)])
        scores = np.concatenate([self.scores.cpu().numpy(), objects.scores[self.name]])
        is_labelled = np.any(np.isposinf(scores), axis=1)
        is_kept = is_labelled | (np.cumsum(~is_labelled) <= MOST_SCORED)
        examples, scores = examples[is_kept], scores[is_kept]
        targets, trust = _targets(scores)
        cue, factor = self._best_kernel(examples, targets, trust)
        similar = _similarities(examples[:, self._columns[cue]], examples[:, self._columns[cue]], factor)
        trust[_overruled(similar, targets, is_labelled[is_kept])] = _OVERRULED_TRUST
        kernel, weights = np.array([cue, factor]), np.linalg.solve(similar + np.diag(_RIDGE / trust), targets)
        arrays = {"examples": examples, "scores": scores, "weights": weights, "kernel": kernel}
        for buffer, values in arrays.items():
            setattr(self, buffer, torch.from_numpy(values).to(self.get_buffer(buffer)))

    def distances(self, objects: ObjectRows) -> np.ndarray:
        """[objects, words] In resolutions. A word without any example is infinitely far."""
        if not self.size:
            return np.zeros((len(objects), 0))
        cue, factor = self.kernel.tolist()
        columns, weights = self._columns[int(cue)], self.weights.cpu().numpy()
        similar = _similarities(
            self._joined(objects)[:, columns], self.examples.cpu().numpy()[:, columns], factor
        )
        return np.where(weights.any(0), (1 - similar @ weights) / _RESOLUTION, np.inf)

    def _joined(self, objects: ObjectRows) -> np.ndarray:
        return np.concatenate([objects.measured[cue] for cue in self._cues], axis=1)

    def _best_kernel(self, examples: np.ndarray, targets: np.ndarray, trust: np.ndarray) -> tuple[int, float]:
        """The cue and factor with the least leave-one-out error. To choose needs two examples of each word."""
        counts = targets.sum(0)
        can_choose = counts[counts > 0].min() > 1
        errors = {}
        for cue, columns in enumerate(self._columns if can_choose else self._columns[:1]):
            features = examples[:, columns]
            for sharpness in _SHARPNESSES if can_choose else (1.0,):
                factor = sharpness / max(2 * float(features.var(0).sum()), 1e-9)
                inverse = np.linalg.inv(_similarities(features, features, factor) + np.diag(_RIDGE / trust))
                errors[cue, factor] = trust @ np.square(inverse @ targets / inverse.diagonal()[:, None]).sum(
                    1
                )
        return min(errors, key=errors.__getitem__)


def _similarities(first: np.ndarray, second: np.ndarray, factor: float) -> np.ndarray:
    return np.exp(-factor * cdist(first, second, "sqeuclidean"))


def _overruled(similar: np.ndarray, targets: np.ndarray, is_labelled: np.ndarray) -> np.ndarray:
    """[n] The scored examples that are among a labelled one's nearest, and have another word."""
    words, found = targets.argmax(1), np.zeros(len(targets), bool)
    for label in np.flatnonzero(is_labelled):
        nearest = np.argsort(-similar[label], kind="stable")[: 1 + _NEIGHBOURS]
        found[nearest] |= words[nearest] != words[label]
    return found & ~is_labelled


def _targets(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each example's word [n, words], and how much it counts [n]. A user's labels weigh as much as all the scores.

    An image-text model likes some words better than others whatever it sees, so each word's mean is taken out.
    """
    is_labelled = np.isposinf(scores).any(1)
    centred = scores if is_labelled.all() else scores - np.nan_to_num(scores[~is_labelled].mean(0))
    words = np.where(np.isnan(centred), -np.inf, centred).argmax(1)
    label_trust = max(1.0, (~is_labelled).sum() / max(1, is_labelled.sum()))
    return np.eye(scores.shape[1])[words], np.where(is_labelled, label_trust, 1.0)
