"""A model of objects and rules: read its reasons, name and correct its concepts, and give it new rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from datagen.common.errors import UserError
from datagen.common.records import Json
from datagen.features.objects.spec import UNITS
from datagen.files.names import position
from datagen.storage.folder import write_file
from orchestrator.model.explanation import Explanation, explanation_of
from orchestrator.model.interventions import Interventions
from orchestrator.model.model import Model
from orchestrator.model.pictures import Picture, Pictures, listed, open_image
from orchestrator.model.update import Update
from trainables.abilities import SeesObjects, discovered_names
from trainables.explanations import SeenObject
from trainables.rule_book_protocol import DecidesByRules, RuleBook
from trainables.training.scenarios import SCENARIOS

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
    rivals: list[Json] = field(default_factory=list)
    """Rules that explain the training data about as well: `english`, `prolog`, and a `scene` (with its `facts`)
    that the rival `accepts` and the rule refuses, or the reverse."""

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
    def rules(self) -> list[Json]:
        """For each learned task: `task`, `english`, `prolog`, `verdict`, `fits`, `errors`, `samples` and `rivals`.

        `verdict` is "well supported", "too few scenes to tell" or "no rule found". `fits` is true for the
        first. `prolog` is empty where no rule does better than chance.
        """
        return [rule.as_json() for rule in self._book.rules()]

    def name_concept(self, concept: str, name: str) -> None:
        """Call a discovered concept, such as `colour_3`, by `name` from now on."""
        self._book.name_concept(concept, name)
        self.concepts = discovered_names(self.saved.method) or self.concepts
        self.artefacts = dict(self.saved.method.artefacts)

    def add_rule(self, task: str, prolog: str) -> None:
        """Add the output `task`, which is yes where `valid(Scene)` of the Prolog text holds."""
        if task in self.outputs:
            raise UserError(f"The model has a task {task!r}. Give the new one another name.")
        self._book.add_rule(prolog)
        self.outputs, self.artefacts = [*self.outputs, task], dict(self.saved.method.artefacts)

    def replace_rule(self, task: str | int, prolog: str) -> None:
        """Decide a task or class by `valid(Scene)` of the Prolog text. No other learned rule's answers change."""
        self._book.replace_rule(position(task, self.outputs, "output"), prolog)
        self.artefacts = dict(self.saved.method.artefacts)

    def learn_again(
        self,
        task: str | int,
        data: str | Path,
        *,
        forbid: Sequence[str] = (),
        out: str | Path | None = None,
        overrides: Mapping[str, Any] | Sequence[str] = (),
        bundle: bool = False,
    ) -> "RuleModel":
        """A new model, whose rule for one task or class is found again without the concepts and views `forbid`.

        `data` must hold that task, since a model keeps few of its scenes.
        """
        learned = self.saved.card.outputs
        name = learned[position(task, learned, "learned task or class")]
        words = [forbid] if isinstance(forbid, str) else forbid
        return self._after(Update(data, None, overrides, again=name, forbid=words), out, bundle)

    def export_to_popper(self, positives: Pictures, negatives: Pictures, folder: str | Path) -> None:
        """Write what the model sees in those images into a new folder, as `bk.pl`, `exs.pl` and `bias.pl`."""
        if Path(folder).exists():
            raise UserError(f"{folder} exists. Give a new folder.")
        yes, no = listed(positives), listed(negatives)
        if not (yes and no):
            raise UserError("Give at least one positive and one negative image.")
        each = [self.predictor.inputs(image) for image in (*yes, *no)]
        inputs = {kind: torch.cat([image_inputs[kind] for image_inputs in each]) for kind in each[0]}
        for name, text in self._book.for_popper(inputs, np.arange(len(each)) < len(yes)).items():
            write_file(Path(folder, name), text.encode(), "the folder")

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
        chosen = self._interventions(interventions, 1)
        inputs = self._book.corrected(self.predictor.inputs(image), corrections or {})
        if output is None:
            index = SCENARIOS[self.saved.card.kind].explained(self.module.predict(inputs, chosen).logits[0])
        else:
            index = position(output, self.outputs, "output")
        method, ruling = self.saved.method, self._book.ruling(inputs, index, chosen)
        seen = method.seen_objects(inputs, chosen) if isinstance(method, SeesObjects) else None
        return RuleExplanation(
            **vars(explanation_of(self.saved, self.outputs, self.concepts, inputs, index, chosen)),
            **{**vars(ruling), "rivals": [rival.as_json() for rival in ruling.rivals]},
            objects=seen[0] if seen else [],
        )

    def _interventions(
        self, given: Interventions | Sequence[Interventions] | None, images: int
    ) -> Tensor | None:
        """A concept also answers to its earlier names, such as `colour_3`."""

        def renamed(values: Interventions) -> Interventions:
            return {self._book.current_name(name): value for name, value in values.items()}

        each = list(map(renamed, given)) if isinstance(given, Sequence) else renamed(given or {})
        return super()._interventions(each, images)

    @property
    def _book(self) -> RuleBook:
        assert isinstance(self.saved.method, DecidesByRules)
        return self.saved.method.rule_book()
