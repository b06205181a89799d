"""Which arms use their teacher, and which cannot."""

from dataclasses import replace

from datagen.common.errors import UserError
from datagen.protocol.source import Description
from orchestrator.experiment.arms import CheckedArm


def with_its_teacher(arm: CheckedArm, data: Description) -> CheckedArm:
    """An arm that compares images with texts takes its texts from its teacher. Any other loses its teacher."""
    spec = arm.spec
    if not (spec.teacher and arm.needs.aligned):
        return replace(arm, spec=spec.model_copy(update={"teacher": None}))
    obstacles = {
        f"its method, {spec.method}, takes none": not arm.needs.takes_teacher,
        f"{spec.data.path} holds feature vectors, and no images to show it": data.features,
        "`backbone.tune` would move the features that are mapped": spec.backbone.keeps_tuning,
        "`data.shots` may keep none of the images that it sees": spec.data.shots,
    }
    for obstacle in (obstacle for obstacle, is_there in obstacles.items() if is_there):
        raise UserError(
            f"The arm {arm.name} has a `teacher`, but {obstacle}. Remove the teacher, and give `backbone.name` and "
            "`text` one image-text model, with `backbone.aligned: true`."
        )
    return replace(arm, spec=spec.model_copy(update={"text": spec.teacher.name}))
