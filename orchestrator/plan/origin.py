"""The part of a saved model's card that an arm's plan settles."""

from orchestrator.experiment.schema import DIVISION
from orchestrator.plan.arm import ArmPlan
from trainables.saved_model.card import Learning, Origin, TextModel

LABELLING = {"attribute_threshold", "blank", "held_out"}
"""The keys of `data` that say how each image's concept labels are used."""


def model_origin(plan: ArmPlan, experiment: str, seed: int) -> Origin:
    """What a saved model must know to be used, and taught, outside its run folder."""
    spec, objects = plan.arm.spec, plan.features.objects
    return Origin(
        experiment=experiment,
        arm=plan.arm.name,
        seed=seed,
        backbone=spec.backbone,
        revision=plan.model.revision,
        preprocessing=plan.preprocessing,
        greys=plan.data.description.greys,
        precision=plan.features.precision,
        objects=objects and objects.model_copy(update={"labels": None, "labelled": ()}),
        text=TextModel(name=spec.text, revision=plan.text.model.revision) if plan.text else None,
        learning=_learning(plan),
    )


def _learning(plan: ArmPlan) -> Learning:
    spec, concepts = plan.arm.spec, plan.concepts
    has_subset = concepts and spec.concepts.subset
    return Learning(
        data=spec.data.model_dump(mode="json", include=DIVISION, exclude_defaults=True),
        group=spec.data.columns.group,
        labelling=spec.data.model_dump(mode="json", include=LABELLING, exclude_defaults=True),
        subset=list(plan.stream.concepts(len(plan.tasks))) if has_subset else None,
        shuffled=concepts is not None and concepts.shuffle is not None,
        prompts=spec.prompts,
        next_group=len(plan.data.description.groups),
        joint=plan.joint,
        folds=spec.data.folds,
    )
