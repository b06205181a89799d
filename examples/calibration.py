"""A metric of your own: `orchestrator report RUN --metric calibration:ece`."""

import numpy as np
from scipy.special import softmax


def ece(outputs: dict[str, np.ndarray]) -> float:
    confidence, right = softmax(outputs["logits"], axis=1).max(1), outputs["predictions"] == outputs["labels"]
    gaps = np.bincount(np.minimum(15 * confidence, 14).astype(int), confidence - right)
    return float(np.abs(gaps).sum() / len(right))
