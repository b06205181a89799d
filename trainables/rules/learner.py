"""Learning concepts and rules task by task, and deciding by them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from datagen.common.errors import UserError
from datagen.features.objects import rows
from datagen.features.objects.spec import WORDS
from trainables.explanations import UNKNOWN, SeenObject
from trainables.method import Method, Needs
from trainables.parts.replay import BalancedReservoir, spread_over
from trainables.rules import describing, written
from trainables.rules.concepts import ObjectConcepts, given_views
from trainables.rules.config import ObjectRulesConfig
from trainables.rules.forbidding import Forbidden, Irrelevant, forbidden_by
from trainables.rules.given import GivenFacts, with_levels
from trainables.rules.grammar.construct import Language, Truth
from trainables.rules.grammar.properties import Has
from trainables.rules.grammar.words import Names
from trainables.rules.knowledge import Knowledge
from trainables.rules.learning import Examples, Learning, language_of
from trainables.rules.near_misses import nearness, second_choices
from trainables.rules.own_predicates import OwnPredicates
from trainables.rules.perception import SURE, Perception
from trainables.rules.rows import CORRECTED, ObjectRows, frames_of, object_rows
from trainables.rules.scenes import GIVEN, Scenes
from trainables.rules.search.find_rule import Effort
from trainables.samples import Inputs, Samples
from trainables.task import Prediction, Task, Vocabulary

_MOST_SCENES = 1024
"""Of one task, to cluster and to find its rule on."""


class RuleLearner(Method):
    """A task's rule is found once, and stays true because concepts keep their identity.

    A class's rule is found again when it accepts scenes of a new class. The artefact `terms.json` holds the
    `Knowledge`. `rules.json` and `rules.pl` are the same for reading and for SWI-Prolog.
    """

    Config = ObjectRulesConfig
    chunk = 256
    config: ObjectRulesConfig

    def __init__(self, config: ObjectRulesConfig, shapes: Mapping[str, tuple[int, ...]]) -> None:
        super().__init__(config, shapes)
        if config.views != "geometric" and shapes["objects"][1] == rows.CROP.start:
            raise UserError(
                f"`views: {config.views}` needs a backbone's features. Set `objects.crops: true`."
            )
        views = {"geometric": given_views(shapes), "crop": ["crop"], "both": [*given_views(shapes), "crop"]}
        self.concepts = ObjectConcepts(views[config.views], shapes)
        self.buffer = BalancedReservoir(config.buffer.size)
        self.own = OwnPredicates(config.rules.predicates, config.rules.background)
        self.shapes, self.vocabulary = shapes, Vocabulary("binary", ())

    @classmethod
    def needs(cls, config: ObjectRulesConfig) -> Needs:
        return Needs(("objects",))

    @classmethod
    def imports(cls, config: ObjectRulesConfig) -> Sequence[str]:
        return [target for target in config.rules.predicates if ":" in target]

    @classmethod
    def named_outputs(cls, config: ObjectRulesConfig) -> Sequence[str]:
        return [name for entry in config.rules.forbid if isinstance(entry, Irrelevant) for name in entry.when]

    def grow(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary

    @property
    def learned_outputs(self) -> int:
        return len(self.vocabulary.outputs)

    @property
    def is_binary(self) -> bool:
        return self.vocabulary.kind == "binary"

    # Learning

    def end_task(self, task: Task) -> None:
        rng, held = task.random("scenes"), task.recall(self.exemplars())
        new = task.train + task.unlabelled
        self._learn_words(new)
        some = new[rng.permutation(len(new))[: 2 * _MOST_SCENES]]
        self._discover(self._objects_of(held.inputs()), self._objects_of(some.inputs()), rng)
        if self.is_binary:
            for output in np.unique(task.train.tasks).tolist():
                self.learn(output, task.train, task.val, rng)
        else:
            for output in self._unsettled_classes(task.train, held):
                self.learn(output, task.train + held, task.val, rng)
        if not task.joint:
            self.buffer.offer(task.train, task.random("buffer"))

    def discover_in(self, inputs: Inputs) -> None:
        """Find concepts in these images alone, and learn no rule."""
        objects = self._objects_of(inputs)
        self.concepts.learn_words(objects)
        self._discover(objects[np.zeros(0, int)], objects, np.random.default_rng(0))

    def _objects_of(self, inputs: Inputs) -> ObjectRows:
        images = object_rows(inputs, self.known.reach is not None)
        return images[images.present]

    def _learn_words(self, samples: Samples) -> None:
        """From every image with an object that was scored or labelled."""
        is_chosen = np.zeros(len(samples), bool)
        for kind in (kind for kind in self.shapes if kind.startswith(WORDS)):
            scores = (part.reading(kind).inputs()[kind] for part in samples.chunks(self.chunk))
            is_chosen |= np.concatenate(
                [(~part_scores.isnan()).flatten(1).any(1).cpu().numpy() for part_scores in scores]
            )
        if is_chosen.any():
            self.concepts.learn_words(self._objects_of(samples[is_chosen].inputs()))

    def _discover(self, old: ObjectRows, fresh: ObjectRows, rng: np.random.Generator) -> None:
        known = self.known
        if len(fresh):
            objects = old + fresh
            self.concepts.fit(objects, np.arange(len(objects)) < len(old), rng)
            if known.reach is not None:
                known.reach = self.concepts.reach(objects, known.reach)
                known.everyday = self.concepts.everyday_names(
                    known.lasting_names, known.names.values(), self.vocabulary.object_words
                )
            self.keep(known)

    def _unsettled_classes(self, new: Samples, held: Samples) -> list[int]:
        """Those with new scenes, and those whose rule is not settled or accepts another's. A user's rule stays."""
        known, found = self.known, set(new.labels.tolist())
        found |= {each.task for each in known.rules if not each.is_settled and each.task in held.labels}
        for part in new.chunks(self.chunk):
            truth = Truth(self.scenes(part.inputs()), known.statements)
            found |= {
                task
                for task, rule in known.statements.items()
                if task in held.labels and truth.of(rule).any()
            }
        return sorted(found - {each.task for each in known.rules if each.written is not None})

    def learn(
        self,
        output: int,
        train: Samples,
        val: Samples,
        rng: np.random.Generator,
        forbid: Sequence[str] = (),
    ) -> None:
        """Find and keep the rule of one task or class.

        Confidence decides between classes, so validation scenes add to it only for a task.
        """
        config, known = self.config.rules, self.known
        forbidden = self._forbidden(output, forbid)
        effort = Effort(config.weight, config.beam, config.literals, for_a_class=not self.is_binary)
        examples = self._examples(output, train, rng)
        if examples is None:
            raise UserError("The data has no labelled training scene of that task. Give it some.")
        language = with_levels(self.language(output, forbidden), examples.scenes)
        learning = Learning(language, known.statements, effort, config.tolerance, self.facts)
        examples = replace(examples, scenes=forbidden.hidden_in(examples.scenes, rng))
        rule = learning.rule_for(
            output, examples, self._examples(output, val, rng) if self.is_binary else None
        )
        if not (self.is_binary or examples.labels.all()):
            others = examples.scenes.subset(np.flatnonzero(~examples.labels))
            rule.usual_nearness = float(nearness(others, [rule.statement], self.concepts.sizes).mean())
        known.put(rule)
        self.keep(known)

    def _forbidden(self, output: int, more: Sequence[str]) -> Forbidden:
        identities = self.concepts.identities
        by_identity = {
            name: Has(view, at) for view, of_view in enumerate(identities) for at, name in enumerate(of_view)
        }
        concepts = {name: by_identity[identity] for name, identity in self.aliases.items()}
        entries = [*self.config.rules.forbid, *more]
        return forbidden_by(entries, self.vocabulary.outputs[output], self.concepts.views, concepts)

    def language(self, output: int, forbidden: Forbidden | None = None) -> Language:
        earlier = {
            task: rule for task, rule in self.known.statements.items() if self.is_binary and task < output
        }
        views, forbidden = self.concepts.views, forbidden or Forbidden()
        language = language_of(views, self.concepts.sizes, self.own, earlier, forbidden)
        return self.given.offered(language, [views[view] for view in forbidden.views])

    @property
    def given(self) -> GivenFacts:
        return GivenFacts.of(self.shapes, self.concepts.views, self.vocabulary.object_words)

    def _examples(self, output: int, samples: Samples, rng: np.random.Generator) -> Examples | None:
        """As many as a search has room for, shared evenly between the labels."""
        if self.is_binary:
            samples = samples[samples.tasks == output]
        if not len(samples):
            return None
        labels = samples.labels > 0 if self.is_binary else samples.labels == output
        order = spread_over(labels, _MOST_SCENES, rng)
        scenes = self.scenes(samples[order].inputs())
        kept = np.arange(min(len(order), scenes.room))
        return Examples(scenes.subset(kept), labels[order][kept])

    # Predicting

    def predict(self, inputs: Inputs, interventions: Tensor | None = None) -> Prediction:
        known, seen = self.known, self._perceive(inputs)
        scenes = self._with_own(inputs, seen.scenes(interventions))
        truth, added = Truth(scenes, known.statements), len(known.written)
        logits = np.zeros((len(scenes), self.learned_outputs + added))
        for rule in known.rules:
            accepted = (
                truth.of(rule.statement) if rule.written is None else self.ask_prolog(rule.written, scenes)
            )
            logits[:, rule.task] = np.where(accepted, rule.odds[1], -rule.odds[0])
        for column, text in enumerate(known.written, self.learned_outputs):
            logits[:, column] = np.where(self.ask_prolog(text, scenes), SURE, -SURE)
        if len(refused := np.flatnonzero((logits < 0).all(1))):
            logits[refused] = second_choices(
                logits[refused], scenes.subset(refused), known.rules, self.concepts.sizes
            )
        like = inputs["objects"]
        return Prediction(torch.from_numpy(logits).to(like), torch.from_numpy(seen.concept_logits()).to(like))

    def scenes(self, inputs: Inputs, interventions: Tensor | None = None) -> Scenes:
        return self._with_own(inputs, self._perceive(inputs).scenes(interventions))

    def _perceive(self, inputs: Inputs) -> Perception:
        reach = self.known.reach
        seen = self.concepts.perceive(object_rows(inputs, reach is not None), frames_of(inputs), reach)
        return seen.corrected(inputs[CORRECTED].cpu().numpy()) if CORRECTED in inputs else seen

    def _with_own(self, inputs: Inputs, scenes: Scenes) -> Scenes:
        """A user's predicate can read the given facts, and replaces any of its name."""
        given = replace(scenes, own_tables=self.given.tables(inputs, scenes))
        own = self.own.tables(given, lambda: self.facts(given), self.program)
        return replace(scenes, own_tables={**given.own_tables, **own})

    def seen_objects(self, inputs: Inputs, interventions: Tensor | None = None) -> list[list[SeenObject]]:
        """Each image's objects, from left to right."""
        scenes, names = self._perceive(inputs).scenes(interventions), self.names

        def seen(at: int, row: int) -> SeenObject:
            by_view = zip(names.views, names.concepts, scenes.concepts[:, at, row], strict=True)
            concepts = {
                view: known[concept] if concept >= 0 else UNKNOWN for view, known, concept in by_view if known
            }
            return SeenObject(int(scenes.slots[at, row]), tuple(scenes.box[:, at, row].tolist()), concepts)

        return [
            [seen(at, row) for at in np.argsort(scenes.slots[:count, row])]
            for row, count in enumerate(scenes.count)
        ]

    # Names, and the rules as text

    def facts(self, scenes: Scenes) -> list[str]:
        """Each scene as a Prolog term."""
        identities = self.concepts.identities
        return [scenes.as_prolog(row, identities, self.concepts.views) for row in range(len(scenes))]

    def ask_prolog(self, rule: str, scenes: Scenes) -> list[bool]:
        """Whether `valid/1` of `rule` holds for each scene. It may call the library and the learned rules."""
        return written.answers(rule, self.program(), self.facts(scenes), len(scenes.present))

    def program(self) -> str:
        return describing.program(self.known, self.names, self.aliases)

    @property
    def known(self) -> Knowledge:
        stored = self.artefacts.get("terms.json")
        return Knowledge(reach={}) if stored is None else Knowledge.model_validate_json(stored)

    @property
    def names(self) -> Names:
        return self.known.wording(self.concepts.views, self.concepts.identities)

    @property
    def aliases(self) -> dict[str, str]:
        return self.known.aliases([identity for view in self.concepts.identities for identity in view])

    def discovered_names(self) -> list[str]:
        """The given concepts come first. A discovered one is on when some object has it."""
        names = self.names.concepts
        return [*GIVEN, *(names[view][number] for view, number in self.concepts.born.tolist())]

    def keep(self, known: Knowledge) -> None:
        """Store `known`, and write the rules out again."""
        self.artefacts["terms.json"] = known.model_dump_json(exclude_defaults=True)
        names = self.names
        rules = [describing.described(rule, names).as_json() for rule in known.rules]
        self.artefacts["rules.json"] = json.dumps(rules, indent=2)
        self.artefacts["rules.pl"] = self.program()
