"""What a method can show of an image beside its prediction: the objects in it, and the rule that decided."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Protocol

import numpy as np
from torch import Tensor

from trainables.samples import Inputs

UNKNOWN = "unknown"
"""In place of a concept, for an object that is far from all of a view's."""


class Verdict(StrEnum):
    """What the scenes say of the search for one rule."""

    SUPPORTED = "well supported"
    TOO_FEW = "too few scenes to tell"
    NO_RULE = "no rule found"


@dataclass(frozen=True)
class SeenObject:
    """One object of an image."""

    number: int
    box: tuple[int, ...]
    """Left, top, right and bottom, in thousandths of the image's longer side."""
    concepts: dict[str, str]
    """By view. It is `unknown` where the object is far from every concept."""


@dataclass(frozen=True)
class Ruling:
    """One rule on one scene."""

    english: str
    prolog: str
    satisfying: list[int]
    """The numbers of the objects that make a learned rule true."""
    facts: str
    """The scene as a Prolog term."""
    rivals: list[dict[str, Any]] = field(default_factory=list)


class RuleBook(Protocol):
    """The rules of a method that decides by rules. A change that is refused leaves everything as it was."""

    def rules(self) -> list[dict[str, Any]]:
        """By learned task: `task`, `english`, `prolog`, `verdict`, `fits`, `errors`, `samples` and `rivals`."""

    def current_name(self, concept: str) -> str:
        """What a concept is called now, from any name that it has had. Any other text is given back."""

    def name_concept(self, concept: str, name: str) -> None: ...

    def add_rule(self, prolog: str) -> None:
        """Add an output, after all the others."""

    def replace_rule(self, output: int, prolog: str) -> None: ...

    def learn_again(self, output: int, task: Any, forbid: Sequence[str]) -> None:
        """From a `Task` with its scenes and the exemplars, without the concepts and views `forbid`."""

    def for_popper(self, inputs: Inputs, labels: np.ndarray) -> dict[str, str]:
        """Texts by file name."""

    def corrected(self, inputs: Inputs, corrections: Mapping[int, str]) -> Inputs:
        """The inputs of one image, with other concepts for some of its objects."""

    def ruling(self, inputs: Inputs, output: int, interventions: Tensor | None) -> Ruling: ...
