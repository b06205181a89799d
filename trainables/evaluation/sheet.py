"""Where a run's metrics are collected: each is a finite number, or None with a reason."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from trainables.evaluation.scores import Details

UNTRAINED = "_untrained"
LOWER_IS_BETTER = {
    *("avg_forgetting", "concept_forgetting", "jsd_r", "jsd_c", "concepts_per_class"),
    *("calibration_error", "calibration_error_raw", "oracle_impurity"),
}


@dataclass(frozen=True)
class Undefined:
    reason: str


Value = float | Undefined
ONE_STEP = Undefined("all tasks were learned in one step")
ONE_LABEL = Undefined("no task that counts has samples of both labels")
NO_LOGITS = Undefined("the run stored no logits; the same sweep again adds them")
NO_CONCEPTS = Undefined("the method has no concepts")
NO_TRUE_CONCEPTS = Undefined("no true concept is both present and absent in these samples")
NOT_FINITE = Undefined("the model's concept outputs are not finite")


@dataclass
class Sheet:
    metrics: dict[str, float | None] = field(default_factory=dict)
    undefined: dict[str, str] = field(default_factory=dict)
    curves: dict[str, list[float | None]] = field(default_factory=dict)
    details: Details = field(default_factory=Details)

    def put(self, name: str, value: Value) -> None:
        self.metrics[name] = _plain(value)
        if isinstance(value, Undefined):
            self.undefined[name] = value.reason

    def put_curve(self, name: str, values: Sequence[Value]) -> None:
        """A value after each task. The last is the metric."""
        self.put(name, values[-1])
        if any(not isinstance(value, Undefined) for value in values):
            self.curves[name] = [_plain(value) for value in values]

    def put_curves(self, steps: Sequence[Mapping[str, Value]], suffix: str = "") -> None:
        for name in steps[0]:
            self.put_curve(name + suffix, [step[name] for step in steps])

    def leave_out(self, names: Iterable[str], why: Undefined) -> None:
        """Concept metrics that this run cannot have, with their untrained controls."""
        for name in names:
            self.put(name, why)
            self.put(name + UNTRAINED, why)


def _plain(value: Value) -> float | None:
    return None if isinstance(value, Undefined) else float(value)
