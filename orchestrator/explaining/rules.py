"""A model of objects and rules: read its reasons, name and correct its concepts, and give it new rules."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import cast

import torch
from PIL import Image, ImageDraw, ImageFont

from datagen.errors import UserError, suggest
from datagen.features.objects.spec import UNITS
from orchestrator.explaining.model import Explanation, Model, Picture, open_image, position
from trainables.parts.objects import SeenObject
from trainables.rules.concepts import COLUMNS
from trainables.rules.language import Truth, witnesses
from trainables.rules.method import GIVEN, ObjectRules
from trainables.rules.wording import atom
from trainables.samples import Inputs

_WORDS = {*GIVEN, *COLUMNS, "above", "beside", "inf", "count", "true", "false", "fail"}
"""The constants that a rule may use beside concepts. No concept can take their names."""
_CONSTANT = re.compile(r"[\[(,]\s*([a-z]\w*|'(?:[^'\\]|\\.)*')\s*(?=[\]),])")
_DRAWN = 672


@dataclass(frozen=True, kw_only=True)
class RuleExplanation(Explanation):
    """An `Explanation`, with the task's rule and the objects that it was asked about."""

    english: str
    prolog: str
    objects: list[SeenObject]
    satisfying: list[int]
    """The numbers of the objects that make a learned rule true."""
    facts: str
    """The scene as a Prolog term, which the model's `rules.pl` takes."""

    def draw(self, image: Picture) -> Image.Image:
        """The image with each object's box and number. Those that satisfy the rule are framed in bold."""
        picture = open_image(image)
        size = [round(side * _DRAWN / max(picture.size)) for side in picture.size]
        picture = picture.resize((size[0], size[1]), Image.Resampling.NEAREST)
        pen, font = ImageDraw.Draw(picture), ImageFont.load_default(16)
        for each in self.objects:
            left, top, right, bottom = (edge * _DRAWN / UNITS for edge in each.box)
            bold = each.number in self.satisfying
            for colour, gap, width in (("black", 9, 7), ("white", 8, 5)) if bold else (("black", 4, 1),):
                pen.rectangle((left - gap, top - gap, right + gap, bottom + gap), outline=colour, width=width)
            corner = min(right + 12, picture.width - 22), max(top - 12, 0)
            pen.text(corner, str(each.number), "white", font, stroke_width=2, stroke_fill="black")
        return picture


class RuleModel(Model):
    """What `load_model` gives for `objects-rules`. Changes stay in this object, until `save`."""

    @property
    def _method(self) -> ObjectRules:
        return cast(ObjectRules, self._saved.method)

    @property
    def _discovered(self) -> list[str]:
        return self.concepts[len(GIVEN) :]

    @property
    def rules(self) -> list[dict]:
        """For each learned task: `task`, `english`, `prolog`, `fits`, `errors` and `samples`."""
        return json.loads(self.artefacts["rules.json"])

    def name_concept(self, concept: str, name: str) -> None:
        """Call a discovered concept, such as `colour_3`, by `name` from now on."""
        view, number = self._concept(concept)
        known, own = self._method.known, self._method.identities[view][number]
        taken = {*_WORDS, *(each for view in self._method.identities for each in view)} - {own}
        if not name.strip() or name in taken | {new for old, new in known["names"].items() if old != own}:
            raise UserError(
                f"A concept cannot be called {name!r}: that is empty, or in use. Choose another name."
            )
        if (
            (old := known["names"].get(own))
            and old != name
            and any(atom(old) in _constants(rule) for rule in known["written"])
        ):
            raise UserError(f"A rule of yours uses the name {old!r}. Name concepts before you write rules.")
        known["names"][own] = name
        self._method.keep(known)
        self.concepts, self.artefacts = self._method.concept_names, dict(self._method.artefacts)

    def add_rule(self, task: str, prolog: str) -> None:
        """Add the output `task`, which is yes where `valid(Scene)` of the Prolog text holds."""
        if task in self.outputs:
            raise UserError(f"The model has a task {task!r}. Give the new one another name.")
        names = [*self.concepts, *(own for view in self._method.identities for own in view), *_WORDS]
        heads = "".join(re.findall(r"^\s*\w+\([^)]*\)\s*(?:\.|:-)", prolog, re.M))
        if unknown := sorted(
            _constants(prolog) - {*map(atom, names), *(f"'{name}'" for name in names)} - _constants(heads)
        ):
            raise UserError(
                f"The rule names {unknown[0]}, which is no concept. {suggest(unknown[0], self._discovered)}"
            )
        self._method.ask_prolog(
            prolog, self._method.scenes({"objects": torch.zeros(1, *self.card["shapes"]["objects"])})
        )
        known = self._method.known
        self._method.keep({**known, "written": [*known["written"], prolog]})
        self.outputs, self.artefacts = [*self.outputs, task], dict(self._method.artefacts)
        self.card["added_outputs"] = self.outputs[self._method.learned_outputs :]

    @torch.no_grad()
    def explain(
        self,
        image: Picture,
        *,
        output: str | int | None = None,
        interventions: Mapping[str, int | str] | None = None,
        corrections: Mapping[int, str] | None = None,
    ) -> RuleExplanation:
        """As `Model.explain`. `corrections` gives objects, by number, a concept in place of the one perceived."""
        method, chosen = self._method, self._interventions(interventions or {})
        inputs = self._corrected(self._inputs([image]), corrections or {})
        index = len(self.outputs) - 1 if output is None else position(output, self.outputs, "output")
        truth = Truth(method.scenes(inputs, chosen), method.rules)
        if (written := index - method.learned_outputs) >= 0:
            rule = {"english": "A rule of yours.", "prolog": method.known["written"][written]}
        else:
            rule = next(
                (own for own in self.rules if own["task"] == index), {"english": "Not learned.", "prolog": ""}
            )
        return RuleExplanation(
            **vars(self._explain(inputs, index, chosen)),
            english=rule["english"],
            prolog=rule["prolog"],
            objects=method.objects(inputs, chosen)[0],
            satisfying=sorted(witnesses(truth, truth.rules[index])) if index in truth.rules else [],
            facts=method.facts(truth.scenes)[0],
        )

    def _corrected(self, inputs: Inputs, corrections: Mapping[int, str]) -> Inputs:
        count = len(self._method.objects(inputs)[0])
        for number, concept in corrections.items():
            if number not in range(count):
                raise UserError(f"The image has no object {number}. It has {count}, numbered from 0.")
            view, own = self._concept(concept)
            centre = torch.from_numpy(self._method.concepts.centres(view)[own])
            inputs["objects"][0, number, COLUMNS[self._method.concepts.views[view]]] = centre
        return inputs

    def _concept(self, name: str) -> tuple[int, int]:
        """The view and number of a discovered concept, by its name or its first one."""
        born = self._method.concepts.born.tolist()
        first = [self._method.identities[view][number] for view, number in born]
        view, number = born[
            first.index(name) if name in first else position(name, self._discovered, "concept")
        ]
        return view, number


def _constants(prolog: str) -> set[str]:
    return set(_CONSTANT.findall(re.sub(r"^\s*%.*", "", prolog, flags=re.M)))
