"""Concepts that a user sets, from their names to the tensor that a method takes."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from datagen.common.errors import UserError, suggest
from datagen.files.names import concept_attributes, position
from trainables.saved_model.card import Card

Interventions = Mapping[str, int | str]


def interventions_for(
    given: Interventions | Sequence[Interventions] | None, images: int, concepts: Sequence[str]
) -> Tensor | None:
    """[images, concepts] 0 or 1 where a concept is set, and NaN elsewhere. None if none is set at all."""
    each = given if isinstance(given, Sequence) else [given or {}] * images
    if len(each) != images:
        raise UserError(
            f"There are {len(each)} interventions for {images} images. Give one map, or one each."
        )
    return torch.stack([_row(values, concepts) for values in each]) if any(each) else None


def _row(values: Interventions, concepts: Sequence[str]) -> Tensor:
    row = torch.full((len(concepts),), torch.nan)
    attributes = {
        name: members for name, members in concept_attributes(concepts).items() if name not in concepts
    }
    for name, value in values.items():
        attribute = next(
            (each for each in attributes if each.casefold() == str(name).strip().casefold()), None
        )
        if attribute:
            choices = {concepts[member].partition(": ")[2]: member for member in attributes[attribute]}
            if str(value) not in choices:
                raise UserError(
                    f"The attribute {attribute!r} has no value {value!r}. {suggest(str(value), choices)}"
                )
            row[attributes[attribute]], row[choices[str(value)]] = 0, 1
        elif value in (0, 1):
            row[position(name, concepts, "concept")] = value
        else:
            raise UserError(f"The concept {name!r} cannot be set to {value!r}. Give 0 or 1.")
    return row


def check_had_old_images(card: Card, purpose: str) -> None:
    """For a `purpose` that rests on all the training images, as interventions do that `analyse` has fitted."""
    if card.lacked_old_images:
        raise UserError(
            f"{purpose} must be fitted on all the training images, and this model was taught with only its "
            "exemplars of the old ones. Teach it again, with --data a folder of the old classes and the new."
        )
