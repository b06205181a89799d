"""What a method can show of an image beside its prediction: the objects in it, and the rule that decided."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from torch import Tensor

from trainables.samples import Inputs


@dataclass(frozen=True)
class SeenObject:
    """One object of an image."""

    number: int
    box: tuple[int, ...]
    """Left, top, right and bottom, in thousandths of the image's longer side."""
    concepts: dict[str, str]
    """By view."""


@dataclass(frozen=True)
class Ruling:
    """One rule on one scene."""

    english: str
    prolog: str
    satisfying: list[int]
    """The numbers of the objects that make a learned rule true."""
    facts: str
    """The scene as a Prolog term."""


class RuleBook(Protocol):
    """The rules of a method that decides by rules. A change that is refused leaves everything as it was."""

    def rules(self) -> list[dict[str, Any]]:
        """For each learned task: `task`, `english`, `prolog`, `fits`, `errors` and `samples`."""

    def name_concept(self, concept: str, name: str) -> None: ...

    def add_rule(self, prolog: str) -> None:
        """Add an output, after all the others."""

    def corrected(self, inputs: Inputs, corrections: Mapping[int, str]) -> Inputs:
        """The inputs of one image, with other concepts for some of its objects."""

    def ruling(self, inputs: Inputs, output: int, interventions: Tensor | None) -> Ruling: ...
