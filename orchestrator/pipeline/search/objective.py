"""What a search compares where that is not the validation accuracy: any metric of the table, or the user's own."""

import math
from dataclasses import dataclass

from datagen.common import plugins
from datagen.common.errors import UserError
from datagen.storage.result import Result
from orchestrator.plan.arm import ArmPlan
from trainables.evaluation.outputs import read_outputs
from trainables.evaluation.scoring import score_run


@dataclass(frozen=True)
class Objective:
    """Its trials store their outputs on validation data as a final run does, and are scored by the same code."""

    metric: str
    """A name from the table, or `module:function`."""
    arm: str

    def of(self, trial: Result) -> float:
        value = self._own(trial) if ":" in self.metric else self._built_in(trial)
        if not math.isfinite(value):
            raise self._refusal(f"it gave {value}")
        return value

    def _built_in(self, trial: Result) -> float:
        scores = score_run(trial).scores
        if (value := scores.metrics.get(self.metric)) is None:
            raise self._refusal(scores.undefined.get(self.metric, "its trials do not have that metric"))
        return value

    def _own(self, trial: Result) -> float:
        function, outputs = plugins.load(plugins.locate(self.metric, {}, "metric")), read_outputs(trial)
        try:
            return float(function(outputs))
        except Exception as error:
            raise self._refusal(f"it raised {type(error).__name__}: {error}") from None

    def _refusal(self, reason: str) -> UserError:
        return UserError(
            f"The search of {self.arm} cannot go by {self.metric}: {reason}. Give this arm another `search.metric`."
        )


def objective_of(plan: ArmPlan) -> Objective | None:
    return Objective(metric, plan.arm.name) if (metric := plan.search_metric) else None
