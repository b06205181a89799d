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
        is_labelled = np.isposinf(scores).any(1)
        is_kept = is_labelled | (np.cumsum(~is_labelled) <= MOST_SCORED)
        examples, scores = examples[is_kept], scores[is_kept]
        kernel, weights = self._best_fit(examples, *_targets(scores))
        arrays = {"examples": examples, "scores": scores, "weights": weights, "kernel": kernel}
        for buffer, values in arrays.items():
            setattr(self, buffer, torch.from_numpy(values).to(self.get_buffer(buffer)))

    def distances(self, objects: ObjectRows) -> np.ndarray:
        """[objects, words] In resolutions. A word without any example is infinitely far."""
        if not self.size:
            return np.zeros((len(objects), 0))
        cue, factor = self.kernel.tolist()
        columns, weights = self._columns[int(cue)], self.weights.cpu().numpy()
        squared = cdist(
            self._joined(objects)[:, columns], self.examples.cpu().numpy()[:, columns], "sqeuclidean"
        )
        return np.where(weights.any(0), (1 - np.exp(-factor * squared) @ weights) / _RESOLUTION, np.inf)

    def _joined(self, objects: ObjectRows) -> np.ndarray:
        return np.concatenate([objects.measured[cue] for cue in self._cues], axis=1)

    def _best_fit(
        self, examples: np.ndarray, targets: np.ndarray, trust: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The `kernel` and `weights` with the least leave-one-out error. That needs two examples of each word."""
        counts = targets.sum(0)
        can_choose = counts[counts > 0].min() > 1
        fits = []
        for cue, columns in enumerate(self._columns if can_choose else self._columns[:1]):
            squared = cdist(examples[:, columns], examples[:, columns], "sqeuclidean")
            for sharpness in _SHARPNESSES if can_choose else (1.0,):
                factor = sharpness / max(squared.mean(), 1e-9)
                inverse = np.linalg.inv(np.exp(-factor * squared) + np.diag(_RIDGE / trust))
                weights = inverse @ targets
                error = trust @ np.square(weights / inverse.diagonal()[:, None]).sum(1)
                fits.append((error, np.array([cue, factor]), weights))
        return min(fits, key=lambda fit: fit[0])[1:]


def _targets(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each example's word [n, words], and how much it counts [n]. A user's labels weigh as much as all the scores.

    An image-text model likes some words better than others whatever it sees, so each word's mean is taken out.
    """
    is_labelled = np.isposinf(scores).any(1)
    centred = scores if is_labelled.all() else scores - np.nan_to_num(scores[~is_labelled].mean(0))
    words = np.where(np.isnan(centred), -np.inf, centred).argmax(1)
    label_trust = max(1.0, (~is_labelled).sum() / max(1, is_labelled.sum()))
    return np.eye(scores.shape[1])[words], np.where(is_labelled, label_trust, 1.0)
