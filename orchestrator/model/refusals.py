"""The updates that are refused, because they could not give the model of one sweep over all the data."""

from collections.abc import Sequence

from datagen.common.errors import UserError
from datagen.protocol.source import Description
from orchestrator.model.update import Update
from trainables.abilities import DropsClasses, overrides
from trainables.saved_model.loading import SavedModel
from trainables.saved_model.updates import learning_of
from trainables.training.stream_plan import GroupPlan

_SWEEP = "run one sweep over the old and the new data"


def check_update(update: Update, saved: SavedModel) -> None:
    """Before any data is read."""
    if update.forgets:
        _check_forgetting(saved)
    elif update.again:
        _check_learning_again(saved)
    else:
        _check_teaching(update, saved)


def check_concepts(saved: SavedModel, groups: Sequence[GroupPlan], description: Description | None) -> None:
    """A model that was to know all its concepts from the start cannot be given more."""
    learning, needs = learning_of(saved), saved.method.needs(saved.method.config)
    from_the_start = [concept for group in groups for concept in group.concepts] if needs.all_concepts else []
    has_vocabulary = needs.concepts and learning.given_concepts and learning.subset is None
    if has_vocabulary and description and not _keeps_sums(saved):
        from_the_start += description.all_concepts or ()
    if new := [concept for concept in from_the_start if concept not in saved.vocabulary.concepts]:
        raise UserError(
            f"This model was trained with all its concepts known from the start, and {new[0]!r} is not among "
            f"them. Describe the new classes by the concepts that it has, or {_SWEEP}."
        )


def _check_forgetting(saved: SavedModel) -> None:
    learning = learning_of(saved)
    if not _keeps_sums(saved) or saved.card.kind != "classes":
        raise UserError(
            f"This model ({saved.card.method}) cannot drop a class exactly. Those of grounded, mc2-plus, ridge, "
            "ncm and fecam can, on classes. Train it again without that class."
        )
    if learning.folds:
        raise UserError(
            "This model trained on all but one fold, and without that class the folds would be dealt anew. Train "
            "it again without that class, or without `data.folds`."
        )
    if learning.shuffled:
        raise UserError(
            "This model is a control with `concepts.shuffle`, so another class has the concepts of the one to "
            "forget. Train it again without that class."
        )


def _check_learning_again(saved: SavedModel) -> None:
    if learning_of(saved).joint and saved.card.kind != "binary":
        raise UserError(
            "This model was trained jointly and kept no scenes of the other classes, which a class's rule must "
            "refuse. Run its sweep again with `rules.forbid`."
        )


def _check_teaching(update: Update, saved: SavedModel) -> None:
    learning, method = learning_of(saved), saved.method
    learns = overrides(type(method), "begin_task") or overrides(type(method), "end_task")
    if learning.joint and learns and not (_keeps_sums(saved) and saved.card.kind != "domains"):
        raise UserError(
            f"This model ({saved.card.method}) was trained jointly and kept no exemplars, so it would forget what "
            f"it knows. Train it with `setting: continual`, or {_SWEEP}."
        )
    if learning.shuffled:
        raise UserError(
            "This model is a control with `concepts.shuffle`. With more classes, its own would have had other "
            f"concepts. To get that control, {_SWEEP}."
        )
    if learning.folds and not update.all_images:
        raise UserError(
            "This model trained on all but one fold, and the new images are in no fold. Train it without "
            f"`data.folds`, give --all-images, or {_SWEEP}."
        )


def _keeps_sums(saved: SavedModel) -> bool:
    """Such a model is the same in whichever order its classes came."""
    return isinstance(saved.method, DropsClasses)
