"""What a method offers whose concepts belong to the objects of an image."""

from dataclasses import dataclass

from torch import Tensor

from trainables.method import Method
from trainables.samples import Inputs


@dataclass(frozen=True)
class SeenObject:
    """One object of an image."""

    number: int
    box: tuple[int, ...]
    """Left, top, right and bottom, in thousandths of the image's longer side."""
    concepts: dict[str, str]
    """By view."""


class ObjectMethod(Method):
    """A final run stores pictures of each concept's objects, and the concepts' names."""

    def objects(self, inputs: Inputs, interventions: Tensor | None = None) -> list[list[SeenObject]]:
        raise NotImplementedError

    @property
    def concept_names(self) -> list[str]:
        raise NotImplementedError
