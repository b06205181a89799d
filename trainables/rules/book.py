"""What a user may do with learned rules: read them, name their concepts, correct a scene, and steer the rules."""

import json
import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from datagen.common.errors import UserError
from datagen.files.names import position
from trainables.explanations import UNKNOWN, RuleSummary, Ruling
from trainables.rules import written
from trainables.rules.given import with_levels
from trainables.rules.grammar.construct import Truth
from trainables.rules.knowledge import TaskRule
from trainables.rules.learner import RuleLearner
from trainables.rules.perception import SURE
from trainables.rules.popper import popper_files
from trainables.rules.rows import COLUMNS, CORRECTED
from trainables.rules.scenes import GIVEN
from trainables.samples import Inputs
from trainables.task import Task

_WORDS = {*GIVEN, UNKNOWN, "above", "beside", "inf", "count", "true", "false", "fail"}
"""The constants that a rule may use beside concepts. No concept can take their names."""


class LearnedRules:
    """The `RuleBook` of `objects-rules`."""

    def __init__(self, method: RuleLearner) -> None:
        self._method = method

    def rules(self) -> list[RuleSummary]:
        """As they were written out."""
        return list(map(RuleSummary.model_validate, json.loads(self._method.artefacts["rules.json"])))

    def current_name(self, concept: str) -> str:
        identity = self._method.aliases.get(concept)
        return concept if identity is None else self._names[self._identities.index(identity)]

    def name_concept(self, concept: str, name: str) -> None:
        method, known = self._method, self._method.known
        identity = self._identities[self._position(concept)]
        views = {*COLUMNS, *method.concepts.views}
        taken = _WORDS | views | {new for old, new in known.names.items() if old != identity}
        # A concept that is discovered later may need any name like colour_7.
        if (
            not name.strip()
            or name in taken
            or (name != identity and re.fullmatch(rf"({'|'.join(views)})_\d+", name))
        ):
            raise UserError(
                f"A concept cannot be called {name!r}: that is empty, or in use. Choose another name."
            )
        before = method.aliases
        known.names[identity] = name
        after = known.aliases(self._identities)
        texts = [*known.written, *(rule.written for rule in known.rules if rule.written)]
        used = {atom for text in texts for atom in written.atoms_in(text)}
        if changed := sorted(old for old in used & before.keys() if after.get(old) != before[old]):
            raise UserError(
                f"A rule of yours uses the name {changed[0]!r}. Name concepts before you write rules."
            )
        method.keep(known)

    def add_rule(self, prolog: str) -> None:
        method, known = self._method, self._method.known
        if not method.is_binary:
            raise UserError(
                "A model of classes takes no added task. Give the rule the name of a class to replace."
            )
        self._check(prolog)
        known.written.append(prolog)
        method.keep(known)

    def replace_rule(self, output: int, prolog: str) -> None:
        method, known = self._method, self._method.known
        self._check(prolog)
        if output >= method.learned_outputs:
            known.written[output - method.learned_outputs] = prolog
        elif later := sorted(task for task in written.tasks_called(prolog) if task >= output):
            raise UserError(f"The rule calls task_{later[0] + 1}. It may call only the tasks before its own.")
        else:
            known.put(TaskRule(task=output, odds=(SURE, SURE), written=prolog))
        method.keep(known)

    def learn_again(self, output: int, task: Task, forbid: Sequence[str]) -> None:
        method = self._method
        train, is_held = task.train, np.isin(task.train.ids, method.exemplars())
        is_own = (train.tasks if method.is_binary else train.labels) == output
        # The task's exemplars are among the scenes that were given again.
        method.learn(output, train[~(is_held & is_own)], task.val, task.random("again"), forbid)

    def corrected(self, inputs: Inputs, corrections: Mapping[int, str]) -> Inputs:
        concepts, count = self._method.concepts, len(self._method.seen_objects(inputs)[0])
        values = torch.full((1, count, len(concepts.views)), torch.nan)
        for number, concept in corrections.items():
            if number not in range(count):
                raise UserError(f"The image has no object {number}. It has {count}, numbered from 0.")
            view, index = concepts.born[self._position(concept)].tolist()
            values[0, number, view] = index
        return {**inputs, CORRECTED: values}

    def ruling(self, inputs: Inputs, output: int, interventions: Tensor | None) -> Ruling:
        method, known = self._method, self._method.known
        truth = Truth(method.scenes(inputs, interventions), known.statements)
        facts = method.facts(truth.scenes)[0]
        if (added := output - method.learned_outputs) >= 0:
            return Ruling("A rule of yours.", known.written[added], [], facts)
        if (rule := known.rule_of(output)) is None:
            return Ruling("Not learned.", "", [], facts)
        if rule.written is not None:
            return Ruling("A rule of yours.", rule.written, [], facts)
        shown = next(summary for summary in self.rules() if summary.task == output)
        if not rule.beats_chance:
            return Ruling(shown.english, "", [], facts)
        satisfying = truth.scenes.slots[rule.statement.witnesses(truth) & truth.of(rule.statement)]
        return Ruling(shown.english, shown.prolog, sorted(satisfying.tolist()), facts, shown.rivals or [])

    def for_popper(self, inputs: Inputs, labels: np.ndarray) -> dict[str, str]:
        method = self._method
        language = with_levels(method.language(0), scenes := method.scenes(inputs))
        return popper_files(Truth(scenes, {}), labels, language, method.names)

    def _check(self, prolog: str) -> None:
        method = self._method
        words: dict[str, Collection[str]] = {
            "concept": list(dict.fromkeys([*self._names, *method.aliases])),
            "identity": [*self._identities, "none"],
            "view": method.concepts.views,
            "measure": method.language(0).measures,
        }
        written.check_rule(prolog, words)
        method.ask_prolog(
            prolog, method.scenes({kind: torch.zeros(1, *shape) for kind, shape in method.shapes.items()})
        )

    @property
    def _names(self) -> list[str]:
        """Of the discovered concepts, in the order of their discovery."""
        return self._method.discovered_names()[len(GIVEN) :]

    @property
    def _identities(self) -> list[str]:
        """The same, as they were first called."""
        identities = self._method.concepts.identities
        return [identities[view][number] for view, number in self._method.concepts.born.tolist()]

    def _position(self, name: str) -> int:
        return position(self.current_name(name), self._names, "concept")
