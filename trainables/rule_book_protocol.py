"""What a saved model of rules lets a user read and change."""

from collections.abc import Mapping, Sequence
from typing import Protocol, runtime_checkable

import numpy as np
from torch import Tensor

from trainables.explanations import RuleSummary, Ruling
from trainables.samples import Inputs
from trainables.task import Task


class RuleBook(Protocol):
    """The rules of a method that decides by rules. A change that is refused leaves everything as it was."""

    def rules(self) -> list[RuleSummary]:
        """By learned task."""

    def current_name(self, concept: str) -> str:
        """What a concept is called now, from any name that it has had. Any other text is given back."""

    def name_concept(self, concept: str, name: str) -> None: ...

    def add_rule(self, prolog: str) -> None:
        """Add an output, after all the others."""

    def replace_rule(self, output: int, prolog: str) -> None: ...

    def learn_again(self, output: int, task: Task, forbid: Sequence[str]) -> None:
        """From a `Task` with its scenes and the exemplars, without the concepts and views `forbid`."""

    def for_popper(self, inputs: Inputs, labels: np.ndarray) -> dict[str, str]:
        """Texts by file name."""

    def corrected(self, inputs: Inputs, corrections: Mapping[int, str]) -> Inputs:
        """The inputs of one image, with other concepts for some of its objects."""

    def ruling(self, inputs: Inputs, output: int, interventions: Tensor | None) -> Ruling: ...


@runtime_checkable
class DecidesByRules(Protocol):
    def rule_book(self) -> RuleBook: ...
