"""Rules of thumb for the seconds that work takes on one CPU. They order the arms and scale the time left.

They decide no result, and only have to be right to within a small factor.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from datagen.features.backbones.hub import weight_bytes
from orchestrator.pipeline.stages.data import extractions
from orchestrator.pipeline.stages.features import pass_of
from orchestrator.plan.arm import ArmPlan

STORING_AN_IMAGE = 0.003
ASKING_A_QUESTION = 3.0
EMBEDDING_NAMES = 10.0
DOWNLOADING_A_BYTE = 5e-8
_FINDING_OBJECTS = 0.005
_IMAGE_PER_WEIGHT_BYTE = 6e-10
"""ResNet-50 has 100 MB, and takes 0.06 s for an image."""
_PASSES = {"finder": 7, "look": 5, "words": 0.3}
"""For each image, in passes of a backbone with as many weights."""
_SAMPLE_PER_MODEL_BYTE = 7e-11
_SAMPLE_IN_A_LONG_RUN = 0.02
_SAMPLE_AT_LEAST = 1e-4
_SCORING_A_TASK = 0.15


def embedding(plan: ArmPlan, images: int) -> float:
    objects, backbone = plan.features.objects, plan.features.backbone
    each = _IMAGE_PER_WEIGHT_BYTE * weight_bytes(plan.model) + (_FINDING_OBJECTS if objects else 0)
    each += sum(
        _PASSES[role] * _IMAGE_PER_WEIGHT_BYTE * weight_bytes(model)
        for role, model in plan.object_models.items()
    )
    return images * (1 + backbone.views) * each


def one_run(plan: ArmPlan, tasks: int, model_bytes: int) -> float:
    """On the first `tasks` of the stream."""
    samples = plan.data.description.images * tasks / len(plan.tasks)
    epochs = plan.arm.defaults.get("epochs")
    each = _SAMPLE_AT_LEAST + _SAMPLE_PER_MODEL_BYTE * model_bytes
    if plan.arm.needs.long_runs or plan.features.backbone.tune:
        each += _SAMPLE_IN_A_LONG_RUN
    return samples * (epochs if isinstance(epochs, int) else 1) * each + tasks * _SCORING_A_TASK


@dataclass(frozen=True)
class ArmEffort:
    plan: ArmPlan
    seconds: dict[str, float]
    """By stage. Data and features count for the first arm that needs them."""

    @property
    def inputs(self) -> float:
        return self.seconds["data"] + self.seconds["features"]


def cheapest_first(plans: Sequence[ArmPlan], seconds: Mapping[tuple[str, str], float]) -> list[ArmEffort]:
    """Each arm is the one that is quickest to finish after those before it.

    `seconds` has what is left by stage and key: that of a cache entry, or for training the arm's name.
    """
    left, ordered = dict(seconds), []
    needs = {plan.arm.name: _needs(plan, plans) for plan in plans}
    waiting = {plan.arm.name: plan for plan in plans}
    while waiting:
        name = min(waiting, key=lambda name: sum(left.get(need, 0) for need in needs[name]))
        by_stage = dict.fromkeys(("data", "features", "search", "final"), 0.0)
        for stage, key in needs[name]:
            by_stage[stage] += left.pop((stage, key), 0)
        ordered.append(ArmEffort(waiting.pop(name), by_stage))
    return ordered


def _needs(plan: ArmPlan, plans: Sequence[ArmPlan]) -> list[tuple[str, str]]:
    needs = [("data", plan.data.stored.key)]
    needs += [("features", pass_of(each, plans)[0].features.key) for each in plan.embedders]
    needs += [("data", extraction.key) for extraction in extractions([plan])]
    if plan.text:
        needs.append(("features", plan.text.key))
    return [*needs, ("search", plan.arm.name), ("final", plan.arm.name)]
