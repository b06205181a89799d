"""An arm on a data set of feature vectors, which take the place of its backbone."""

from dataclasses import replace

from datagen.common.errors import UserError
from datagen.features.backbones.spec import FEATURES, Backbone, Shapes
from datagen.files.images import Preprocessing
from datagen.protocol.source import Description
from orchestrator.experiment.arms import CheckedArm


def fitted_to(arm: CheckedArm, data: Description) -> CheckedArm:
    """Without its backbone, where the data has features. All that it still tells is whether those are `aligned`."""
    spec, backbone = arm.spec, arm.spec.backbone
    if not data.features:
        if backbone.name == FEATURES:
            raise UserError(
                f"The arm {arm.name} has no backbone, and its data has images. Name one in `backbone`."
            )
        return arm
    needs_images = {
        "finds objects": spec.objects,
        "tunes its backbone": backbone.tune,
        "has `backbone.views`": backbone.views,
        "reads more than a backbone's pooled features": set(arm.needs.inputs) - {"pooled"},
    }
    for what in (what for what, is_so in needs_images.items() if is_so):
        raise UserError(
            f"The arm {arm.name} {what}, and {spec.data.path} holds feature vectors and no images. Choose "
            "other arms with --arm, or run the experiment `features`."
        )
    is_aligned = backbone.aligned and backbone.name in (spec.text, FEATURES)
    return replace(
        arm, spec=spec.model_copy(update={"backbone": Backbone(name=FEATURES, aligned=is_aligned)})
    )


def given_inputs(data: Description) -> tuple[Shapes, Preprocessing] | None:
    """The shapes, and a preprocessing that nothing uses. None for images."""
    return ({"pooled": ((data.features,), "float32")}, Preprocessing(1)) if data.features else None


def check_one_space(arm: CheckedArm, shapes: Shapes) -> None:
    if arm.needs.aligned and arm.spec.backbone.name == FEATURES and shapes["pooled"][0] != shapes["text"][0]:
        raise UserError(
            f"The arm {arm.name} compares features with texts, but a sample has {shapes['pooled'][0][0]} "
            "features and "
            f"{arm.spec.text} gives {shapes['text'][0][0]}. Name the model that made the features in `text`."
        )
