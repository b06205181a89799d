"""What a user may do with learned rules: read them, name their concepts, correct a scene, and add their own."""

import json
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from datagen.common.errors import UserError, suggest
from datagen.files.names import position
from trainables.reasons import Ruling
from trainables.rules.concepts import COLUMNS
from trainables.rules.language import Truth, witnesses
from trainables.rules.scenes import GIVEN
from trainables.rules.wording import atom
from trainables.samples import Inputs

if TYPE_CHECKING:
    from trainables.rules.method import ObjectRules

_WORDS = {*GIVEN, *COLUMNS, "above", "beside", "inf", "count", "true", "false", "fail"}
"""The constants that a rule may use beside concepts. No concept can take their names."""
_CONSTANT = re.compile(r"[\[(,]\s*([a-z]\w*|'(?:[^'\\]|\\.)*')\s*(?=[\]),])")


class LearnedRules:
    """The `RuleBook` of `objects-rules`."""

    def __init__(self, method: "ObjectRules") -> None:
        self._method = method

    def rules(self) -> list[dict[str, Any]]:
        return json.loads(self._method.artefacts["rules.json"])

    def name_concept(self, concept: str, name: str) -> None:
        view, number = self._concept(concept)
        known, own = self._method.known, self._method.identities[view][number]
        taken = {*_WORDS, *self._first_names} - {own}
        taken |= {new for old, new in known["names"].items() if old != own}
        if not name.strip() or name in taken:
            raise UserError(
                f"A concept cannot be called {name!r}: that is empty, or in use. Choose another name."
            )
        old = known["names"].get(own, name)
        if old != name and any(atom(old) in _constants(rule) for rule in known["written"]):
            raise UserError(f"A rule of yours uses the name {old!r}. Name concepts before you write rules.")
        known["names"][own] = name
        self._method.keep(known)

    def add_rule(self, prolog: str) -> None:
        method = self._method
        names = [*self._names, *self._first_names, *_WORDS]
        heads = "".join(re.findall(r"^\s*\w+\([^)]*\)\s*(?:\.|:-)", prolog, re.M))
        allowed = {*map(atom, names), *(f"'{name}'" for name in names), *_constants(heads)}
        if unknown := sorted(_constants(prolog) - allowed):
            raise UserError(
                f"The rule names {unknown[0]}, which is no concept. {suggest(unknown[0], self._names)}"
            )
        method.ask_prolog(prolog, method.scenes({"objects": torch.zeros(1, *method.input_shape)}))
        known = method.known
        method.keep({**known, "written": [*known["written"], prolog]})

    def corrected(self, inputs: Inputs, corrections: Mapping[int, str]) -> Inputs:
        concepts, count = self._method.concepts, len(self._method.seen_objects(inputs)[0])
        for number, concept in corrections.items():
            if number not in range(count):
                raise UserError(f"The image has no object {number}. It has {count}, numbered from 0.")
            view, own = self._concept(concept)
            centre = torch.from_numpy(concepts.centres(view)[own])
            inputs["objects"][0, number, COLUMNS[concepts.views[view]]] = centre
        return inputs

    def ruling(self, inputs: Inputs, output: int, interventions: Tensor | None) -> Ruling:
        method = self._method
        truth = Truth(method.scenes(inputs, interventions), method.rules)
        facts = method.facts(truth.scenes)[0]
        if (written := output - method.learned_outputs) >= 0:
            return Ruling("A rule of yours.", method.known["written"][written], [], facts)
        if output not in truth.rules:
            return Ruling("Not learned.", "", [], facts)
        rule = next(own for own in self.rules() if own["task"] == output)
        return Ruling(rule["english"], rule["prolog"], sorted(witnesses(truth, truth.rules[output])), facts)

    @property
    def _names(self) -> list[str]:
        """Of the discovered concepts, in the order of their discovery."""
        return self._method.discovered_names()[len(GIVEN) :]

    @property
    def _first_names(self) -> list[str]:
        """The same, as they were called before a user named them."""
        identities = self._method.identities
        return [identities[view][number] for view, number in self._method.concepts.born.tolist()]

    def _concept(self, name: str) -> tuple[int, int]:
        """The view and number of a discovered concept, by its name or its first one."""
        first = self._first_names
        at = first.index(name) if name in first else position(name, self._names, "concept")
        view, number = self._method.concepts.born[at].tolist()
        return view, number


def _constants(prolog: str) -> set[str]:
    return set(_CONSTANT.findall(re.sub(r"^\s*%.*", "", prolog, flags=re.M)))
