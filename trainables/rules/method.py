"""`objects-rules` as a method of the task loop."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from datagen.common.errors import UserError
from datagen.features.objects import rows
from datagen.prolog.judging import verdicts
from trainables.method import Method, MethodConfig, Needs, Prediction, Task, Vocabulary
from trainables.parts.replay import BalancedReservoir
from trainables.reasons import SeenObject
from trainables.rules.book import LearnedRules
from trainables.rules.concepts import SURE, ObjectConcepts, perceived
from trainables.rules.language import FALSE, TRUE, Term, Truth, from_json
from trainables.rules.scenes import COUNTS, GIVEN, LAYOUTS, Scenes
from trainables.rules.search import Effort, find_rule
from trainables.rules.wording import Wording, atom
from trainables.samples import Inputs, Samples

_VIEWS = {"geometric": tuple(rows.GEOMETRIC), "crop": ("crop",), "both": (*rows.GEOMETRIC, "crop")}
_MOST_SCENES = 1024
"""Of one task, to cluster and to find its rule on."""


class Buffer(MethodConfig):
    size: int = Field(200, ge=0, description="How many earlier scenes are clustered with each task's.")


class Rules(MethodConfig):
    weight: float = Field(
        1.0, gt=0, description="How much a bit of a rule counts, against a bit of the labels."
    )
    beam: int = Field(16, ge=1, le=256, description="How many rules the search keeps at each step.")
    literals: int = Field(8, ge=1, le=32, description="The most literals in a rule.")
    tolerance: float = Field(
        0.2, ge=0, le=1, description="A rule that gets a larger share wrong does not fit."
    )


class ObjectRulesConfig(MethodConfig):
    views: Literal["geometric", "crop", "both"] = Field(
        "geometric", description="Colour, shape and size; or a backbone's features, with `objects.crops`."
    )
    buffer: Buffer = Buffer()
    rules: Rules = Rules()


class ObjectRules(Method):
    """A task's rule is found once, and never trained again. It stays true because concepts keep their identity.

    The artefact `terms.json` holds the rules, the concepts' names and a user's own rules. `rules.json` and
    `rules.pl` are the same for reading and for SWI-Prolog.
    """

    Config = ObjectRulesConfig
    version = 2
    kinds = ("binary",)
    chunk = 512
    config: ObjectRulesConfig

    def __init__(self, config: ObjectRulesConfig, shapes: Mapping[str, tuple[int, ...]]) -> None:
        super().__init__(config, shapes)
        if config.views != "geometric" and shapes["objects"][1] == rows.CROP.start:
            raise UserError(
                f"`views: {config.views}` needs a backbone's features. Set `objects.crops: true`."
            )
        self.concepts = ObjectConcepts(_VIEWS[config.views], shapes["objects"][1])
        self.buffer = BalancedReservoir(config.buffer.size)
        self.learned_outputs, self.input_shape = 0, shapes["objects"]

    @classmethod
    def needs(cls, config: ObjectRulesConfig) -> Needs:
        return Needs(("objects",))

    def grow(self, vocabulary: Vocabulary) -> None:
        self.learned_outputs = len(vocabulary.outputs)

    def end_task(self, task: Task) -> None:
        rng, held = task.random("scenes"), task.recall(self.buffer.ids.cpu().numpy())
        new = task.train + task.unlabelled
        new = new[rng.permutation(len(new))[: 2 * _MOST_SCENES]]
        parts = [_objects(part.inputs()) for part in (held, new)]
        old, fresh = (part[part[..., rows.PRESENT] > 0] for part in parts)
        if len(fresh):
            self.concepts.fit(np.concatenate([old, fresh]), np.arange(len(old) + len(fresh)) < len(old), rng)
        for index in np.unique(task.train.tasks).tolist():
            own = task.train[task.train.tasks == index]
            self._learn(index, own[np.sort(rng.permutation(len(own))[:_MOST_SCENES])])
        if not task.joint:
            self.buffer.offer(task.train, task.random("buffer"))

    def _learn(self, task: int, samples: Samples) -> None:
        config, labels, known = self.config.rules, samples.labels > 0, self.known
        truth = Truth(self.scenes(samples.inputs()), self.rules)
        rule = find_rule(
            truth, labels, self.concepts.sizes, Effort(config.weight, config.beam, config.literals)
        )
        accepted = truth.of_scenes(rule)
        # The odds that the rule is right, where it refuses a scene and where it accepts one.
        sides = [(labels == side)[accepted == side] for side in (False, True)]
        odds = [max(0.1, math.log((side.sum() + 1) / ((~side).sum() + 1))) for side in sides]
        errors = int((accepted != labels).sum())
        known["rules"].append(
            {"task": task, "term": rule, "odds": odds, "errors": errors, "samples": len(labels)}
        )
        self.keep(known)

    def predict(self, inputs: Inputs, interventions: Tensor | None = None) -> Prediction:
        objects, known = _objects(inputs), self.known
        margins = self.concepts.margins(objects)
        scenes = perceived(objects, margins)
        concepts = np.stack(
            [
                *(np.where(scenes.layouts[name], SURE, -SURE) for name in LAYOUTS),
                *(SURE * (0.5 - np.abs(scenes.count - count)) for count in COUNTS),
                *(
                    margins[view][..., own].max(0).clip(min=-10 * SURE)
                    for view, own in self.concepts.born.tolist()
                ),
            ],
            axis=1,
        )
        truth = Truth(scenes if interventions is None else self.scenes(inputs, interventions), self.rules)
        logits = np.zeros((len(scenes), self.learned_outputs + len(known["written"])))
        for rule in known["rules"]:
            logits[:, rule["task"]] = np.where(
                truth.of_scenes(from_json(rule["term"])), rule["odds"][1], -rule["odds"][0]
            )
        for column, text in enumerate(known["written"], self.learned_outputs):
            logits[:, column] = np.where(self.ask_prolog(text, truth.scenes), SURE, -SURE)
        like = inputs["objects"]
        return Prediction(torch.from_numpy(logits).to(like), torch.from_numpy(concepts).to(like))

    def scenes(self, inputs: Inputs, interventions: Tensor | None = None) -> Scenes:
        """A concept that is set to 0 is taken from every object. One set to 1 goes to the object most like it."""
        objects = _objects(inputs)
        margins = self.concepts.margins(objects)
        for row, column in [] if interventions is None else (~interventions.isnan()).nonzero().tolist():
            if column < len(GIVEN):
                raise UserError(
                    f"{GIVEN[column]} follows from where the objects are. Set a discovered concept."
                )
            view, concept = self.concepts.born[column - len(GIVEN)].tolist()
            own = margins[view][:, row, concept]
            if interventions is not None and interventions[row, column] == 0:
                own[:] = -np.inf
            elif own.max() > -np.inf:
                own[own.argmax()] = np.inf
        return perceived(objects, margins)

    def seen_objects(self, inputs: Inputs, interventions: Tensor | None = None) -> list[list[SeenObject]]:
        """Each image's objects, from left to right."""
        scenes, boxes, names = (
            self.scenes(inputs, interventions),
            _objects(inputs)[..., rows.BOX],
            self.wording.names,
        )

        def seen(at: int, row: int) -> SeenObject:
            own = zip(self.concepts.views, names, scenes.concepts[:, at, row], strict=True)
            concepts = {view: known[concept] for view, known, concept in own if concept >= 0}
            return SeenObject(
                number := int(scenes.slots[at, row]), tuple(map(int, boxes[number, row])), concepts
            )

        return [
            [seen(at, row) for at in np.argsort(scenes.slots[:count, row])]
            for row, count in enumerate(scenes.count)
        ]

    def facts(self, scenes: Scenes) -> list[str]:
        """Each scene as a Prolog term."""
        return [scenes.as_prolog(row, self.identities, self.concepts.views) for row in range(len(scenes))]

    def ask_prolog(self, rule: str, scenes: Scenes) -> list[bool]:
        """Whether `valid/1` of `rule` holds for each scene. It may call the library and the learned rules."""
        return verdicts(rule, self.artefacts["rules.pl"], "", self.facts(scenes))

    @property
    def known(self) -> dict[str, Any]:
        return json.loads(self.artefacts.get("terms.json", '{"rules": [], "names": {}, "written": []}'))

    @property
    def rules(self) -> dict[int, Term]:
        return {rule["task"]: from_json(rule["term"]) for rule in self.known["rules"]}

    @property
    def identities(self) -> list[list[str]]:
        """Each view's concepts, as they are called until a user names them."""
        views = zip(self.concepts.views, self.concepts.sizes, strict=True)
        return [[f"{view}_{number}" for number in range(size)] for view, size in views]

    @property
    def wording(self) -> Wording:
        names = self.known["names"]
        return Wording(
            self.concepts.views, [[names.get(own, own) for own in view] for view in self.identities]
        )

    @property
    def rule_book(self) -> LearnedRules:
        return LearnedRules(self)

    def discovered_names(self) -> list[str]:
        """The given concepts come first. A discovered one is on when some object has it."""
        names = self.wording.names
        return [*GIVEN, *(names[view][number] for view, number in self.concepts.born.tolist())]

    def keep(self, known: dict[str, Any]) -> None:
        """Store `known`, and write the rules out again."""
        self.artefacts["terms.json"] = json.dumps(known)
        wording, described = self.wording, []
        for rule in known["rules"]:
            term, counts = from_json(rule["term"]), {key: rule[key] for key in ("errors", "samples")}
            few_errors = rule["errors"] <= self.config.rules.tolerance * rule["samples"]
            fits = few_errors and term not in (TRUE, FALSE)
            doubt = (
                ""
                if fits
                else "No short rule fits. The best gets {errors} of {samples} wrong: ".format(**counts)
            )
            english, prolog = doubt + wording.english(term), wording.prolog(rule["task"], term)
            described.append(
                {"task": rule["task"], "english": english, "prolog": prolog, "fits": fits, **counts}
            )
        every = [(own, own) for view in self.identities for own in view] + [
            (new, own) for own, new in known["names"].items()
        ]
        names = "\n".join(f"called({atom(name)}, {own})." for name, own in every or [("none", "none")])
        rules = "\n".join(rule["prolog"] for rule in described)
        library = Path(__file__).with_name("library.pl").read_text(encoding="utf-8")
        self.artefacts["rules.json"] = json.dumps(described, indent=2)
        self.artefacts["rules.pl"] = f"% The learned rules\n\n{rules}\n\n{names}\n\n{library}"


def _objects(inputs: Inputs) -> np.ndarray:
    """[slots, n, columns], without the slots that no image fills."""
    objects = inputs["objects"].cpu().numpy()
    return objects[:, : max(1, int(objects[..., rows.PRESENT].sum(1).max(initial=0)))].transpose(1, 0, 2)
