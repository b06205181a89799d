"""Which held-out samples a run got right, and each one's term in the metrics that are sums over them."""

import base64
import io
from dataclasses import asdict, dataclass

import numpy as np

from trainables.training.scenarios import Scenario


@dataclass(frozen=True)
class Answers:
    """The samples are in order of id, so those of two runs on one data set are paired."""

    tasks: np.ndarray
    labels: np.ndarray
    hits: np.ndarray
    """[steps, n] After each task; one row when joint."""
    probe: np.ndarray
    """[1, n] A linear probe's, or [0, n]."""
    units: np.ndarray
    """[n] Equal for samples that are not independent, such as copies."""

    @classmethod
    def of(
        cls, truth: dict[str, np.ndarray], predictions: list[np.ndarray], probe: list[np.ndarray]
    ) -> "Answers":
        order, labels = np.argsort(truth["ids"]), truth["labels"]
        steps, probed = (
            np.reshape(each, (-1, len(labels)))[:, order] == labels[order] for each in (predictions, probe)
        )
        return cls(
            truth["tasks"][order], labels[order], steps, probed, truth.get("units", truth["ids"])[order]
        )

    def to_text(self) -> str:
        np.savez_compressed(buffer := io.BytesIO(), **asdict(self))
        return base64.b64encode(buffer.getvalue()).decode()

    @classmethod
    def from_text(cls, text: str) -> "Answers":
        return cls(**np.load(io.BytesIO(base64.b64decode(text))))

    @property
    def strata(self) -> np.ndarray:
        """[n] Another test set would have as many samples of each of these."""
        return np.unique(self.tasks * (self.labels.max() + 1) + self.labels, return_inverse=True)[1]

    def weights(self, scenario: Scenario) -> dict[str, np.ndarray]:
        """For each metric that the run has, [steps, n]: what a right answer at that step adds to it."""
        by_sample, steps = scenario.weights(self.labels, self.tasks), len(self.hits)
        is_last = (np.arange(steps) == steps - 1)[:, None]
        seen = self.tasks <= np.arange(steps)[:, None] if steps > 1 else np.ones_like(self.hits)
        found = {"avg_accuracy": is_last * by_sample / by_sample.sum()} if by_sample.any() else {}
        if (earlier := by_sample * (self.tasks < steps - 1)).any():
            accuracies = np.stack(
                [
                    np.bincount(self.tasks, by_sample * row * known)
                    for row, known in zip(self.hits, seen, strict=True)
                ]
            )
            accuracies[~np.tri(steps, dtype=bool)] = np.nan
            before = scenario.before_forgetting(accuracies[:-1, :-1])
            peaks = np.append((accuracies[:-1, :-1] == before).argmax(0), 0)
            for metric, step, sign in (
                ("avg_forgetting", peaks[self.tasks], 1),
                ("backward_transfer", self.tasks, -1),
            ):
                found[metric] = (
                    sign * (1.0 * (np.arange(steps)[:, None] == step) - is_last) * earlier / earlier.sum()
                )
        if scenario.outputs_grow:
            by_class = 1 / np.bincount(self.labels)[self.labels]
            found["last_accuracy"] = is_last * np.full(len(by_sample), 1 / len(by_sample))
            found["balanced_accuracy"] = is_last * by_class / by_class.sum()
            for metric, rows in (("base_accuracy", self.tasks == 0), ("novel_accuracy", self.tasks > 0)):
                if self.tasks.any():
                    found[metric] = is_last * rows / rows.sum()
            if steps == self.tasks.max() + 1:
                found["avg_incremental_accuracy"] = seen / seen.sum(1, keepdims=True) / steps
        return found

    def terms(self, scenario: Scenario) -> dict[str, tuple[np.ndarray, float]]:
        """For each metric: terms [n] that add up to it, and how much one answer usually moves it."""
        weights = self.weights(scenario)
        pairs = {metric: (each, self.hits) for metric, each in weights.items()}
        if len(self.probe) and "avg_accuracy" in weights:
            pairs["probe_accuracy"] = weights["avg_accuracy"], self.probe
        return {
            metric: ((each * hits).sum(0), float(np.mean((unit := np.abs(each).max(0))[unit > 0])))
            for metric, (each, hits) in pairs.items()
        }

    def chance(self, scenario: Scenario) -> tuple[dict[str, float], list[float]]:
        """What ignoring the image scores: on each accuracy, and on the mean accuracy after each step."""
        accuracies = {
            name: each for name, each in self.weights(scenario).items() if name.endswith("accuracy")
        }
        scores = {
            name: sum(row.sum() * scenario.chance(self.labels, row / row.sum()) for row in each if row.any())
            for name, each in accuracies.items()
        }
        curve = self._chance_curve(scenario, scenario.weights(self.labels, self.tasks))
        return {name: round(float(score), 12) for name, score in scores.items()}, curve

    def chance_by_image(self, scenario: Scenario) -> list[float]:
        """What ignoring the image scores after each step, where every image counts alike."""
        return self._chance_curve(scenario, np.ones(len(self.labels)))

    def _chance_curve(self, scenario: Scenario, weights: np.ndarray) -> list[float]:
        last = int(self.tasks.max())
        so_far = (weights * (self.tasks <= task) for task in range(last + 1 - len(self.hits), last + 1))
        return [scenario.chance(self.labels, each / max(each.sum(), 1)) for each in so_far]
