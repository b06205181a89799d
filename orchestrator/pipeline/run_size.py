"""The bytes that an arm will add to the run folder. `trainables.evaluation.outputs` describes the files."""

import math

import numpy as np

from datagen.features.backbones.hub import weight_bytes
from orchestrator.plan.arm import ArmPlan
from orchestrator.plan.counting import split_sizes
from orchestrator.plan.model_size import ModelSize
from trainables.abilities import Analyses
from trainables.jobs.checkpoints import KEPT
from trainables.training.stream_plan import HeldOut

REPORT_BYTES = 300_000
"""Each arm's figures and tables."""
_ID_AND_PREDICTION, _TRUTH = 16, 24
_FLOAT, _HALF = 4, 2
_USUAL_BLOCKS = 8
"""Of a backbone: between a ResNet's four stages and a ViT's twelve layers."""
_USUAL_RANK = 256
"""The rank at which adapters would be as large as their layers."""
_RECORD_A_STEP = 6_000
"""Manifests, metrics and curves."""


def final_run_bytes(plan: ArmPlan, size: ModelSize, scored_on: HeldOut) -> int:
    steps = 1 if plan.joint else len(plan.tasks)
    carried = size.state + _tuned_bytes(plan)
    copies = 1 + min(KEPT, steps)
    model = copies * carried + size.vocabulary + _exemplar_bytes(plan, size)
    return int(model + _output_bytes(plan, size, scored_on) + steps * _RECORD_A_STEP)


def _output_bytes(plan: ArmPlan, size: ModelSize, scored_on: HeldOut) -> float:
    """After each task, and for the untrained model, every held-out sample has a row."""
    splits, widths = split_sizes(plan), size.widths
    scored, held_out = splits[scored_on], splits[scored_on] + splits["val"]
    shares = [*_known_shares(plan), 1.0]
    is_upfront = plan.arm.needs.all_concepts or bool(plan.concepts and plan.concepts.upfront)
    concept_columns = widths.concepts * (len(shares) if is_upfront else sum(shares))
    concepts = concept_columns * (_HALF * scored if plan.data.scenario.outputs_grow else _FLOAT * held_out)
    each = (
        len(shares) * _ID_AND_PREDICTION
        + sum(shares) * _FLOAT * (widths.logits + widths.extras)
        + 2 * _FLOAT * widths.embeddings
        + _TRUTH
        + len(plan.data.description.concepts)
    )
    analysed = scored * (_ID_AND_PREDICTION + _FLOAT * widths.extras) * issubclass(plan.arm.method, Analyses)
    return held_out * each + concepts + analysed


def _known_shares(plan: ArmPlan) -> list[float]:
    """After each step, the share of the last model's outputs that exist."""
    if plan.joint or plan.arm.spec.data.blurry or not plan.data.scenario.outputs_grow:
        return [1.0] * (1 if plan.joint else len(plan.tasks))
    names, known, counts = plan.data.description.groups, set[str](), []
    for task in plan.tasks:
        known.update(names[group] for group in task)
        counts.append(len(known))
    return [count / len(known) for count in counts]


def _exemplar_bytes(plan: ArmPlan, size: ModelSize) -> float:
    """A model holds the features of the samples that it may replay."""
    kinds = (shape for kind, shape in plan.shapes.items() if kind.partition(".")[0] in plan.arm.needs.inputs)
    row = sum(math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in kinds)
    return min(size.exemplars, split_sizes(plan)["train"]) * row * (1 + plan.features.backbone.views)


def _tuned_bytes(plan: ArmPlan) -> float:
    backbone = plan.features.backbone
    share = min(1, backbone.tune / _USUAL_BLOCKS) * (backbone.rank / _USUAL_RANK if backbone.adapter else 1)
    return share and weight_bytes(plan.model) * share
