"""A model of objects and rules: read its reasons, name and correct its concepts, and give it new rules."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from PIL import Image, ImageDraw, ImageFont

from datagen.common.errors import UserError
from datagen.features.objects.spec import UNITS
from datagen.files.names import position
from orchestrator.model.explanation import Explanation, explanation_of
from orchestrator.model.interventions import interventions_for
from orchestrator.model.model import Model
from orchestrator.model.pictures import Picture, open_image
from trainables.reasons import RuleBook, SeenObject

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
    """What `load_model` gives for a method with rules. Changes stay in this object, until `save`."""

    @property
    def rules(self) -> list[dict]:
        """For each learned task: `task`, `english`, `prolog`, `fits`, `errors` and `samples`."""
        return self._book.rules()

    def name_concept(self, concept: str, name: str) -> None:
        """Call a discovered concept, such as `colour_3`, by `name` from now on."""
        self._book.name_concept(concept, name)
        self.concepts = self.saved.method.discovered_names() or self.concepts
        self.artefacts = dict(self.saved.method.artefacts)

    def add_rule(self, task: str, prolog: str) -> None:
        """Add the output `task`, which is yes where `valid(Scene)` of the Prolog text holds."""
        if task in self.outputs:
            raise UserError(f"The model has a task {task!r}. Give the new one another name.")
        self._book.add_rule(prolog)
        self.outputs, self.artefacts = [*self.outputs, task], dict(self.saved.method.artefacts)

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
        chosen = interventions_for(interventions, 1, self.concepts)
        inputs = self._book.corrected(self.predictor.inputs(image), corrections or {})
        index = len(self.outputs) - 1 if output is None else position(output, self.outputs, "output")
        return RuleExplanation(
            **vars(explanation_of(self.saved, self.outputs, self.concepts, inputs, index, chosen)),
            **vars(self._book.ruling(inputs, index, chosen)),
            objects=(self.saved.method.seen_objects(inputs, chosen) or [[]])[0],
        )

    @property
    def _book(self) -> RuleBook:
        book = self.saved.method.rule_book
        assert book is not None
        return book
