"""The hyperparameters of `objects-rules`."""

from typing import Literal

from pydantic import Field

from trainables.method import MethodConfig
from trainables.rules.forbidding import Irrelevant


class Buffer(MethodConfig):
    size: int = Field(200, ge=0, description="How many earlier scenes are clustered with each task's.")


class Rules(MethodConfig):
    weight: float = Field(
        1.0, gt=0, description="How much a bit of a rule counts, against a bit of the labels."
    )
    beam: int = Field(16, ge=1, le=256, description="How many rules the search keeps at each step.")
    literals: int = Field(8, ge=1, le=32, description="The most statements that a rule joins.")
    tolerance: float = Field(
        0.2, ge=0, le=1, description="A well supported rule gets at most this share of new scenes wrong."
    )
    predicates: list[str] = Field(
        [], description="Your own predicates of objects, each as `module:function`."
    )
    forbid: list[str | Irrelevant] = Field(
        [],
        description="Concepts and views that no rule may use, or entries like `{view: colour, of: [cube]}`.",
    )
    background: str = Field("", description="A Prolog file with your own predicates, or its text.")


class ObjectRulesConfig(MethodConfig):
    views: Literal["geometric", "crop", "both"] = Field(
        "geometric",
        description="Those of `objects.views` and `objects.words`; or the features of `objects.crops`.",
    )
    buffer: Buffer = Buffer()
    rules: Rules = Rules()
