"""Other rules that explain the labels about as well, each with a scene on which it disagrees."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from trainables.rules.grammar.construct import Language, Truth, substituted, within
from trainables.rules.grammar.properties import Has
from trainables.rules.grammar.relations import Far, Near
from trainables.rules.grammar.statements import ALWAYS, NEVER, And, Or, Some, Statement
from trainables.rules.scenes import Scenes
from trainables.rules.search.candidates import concepts
from trainables.rules.search.mdl import Code, Table
from trainables.rules.search.narrowing import redrawn

_MARGIN = 4.0
"""In bits. A rival is at least a sixteenth as likely as the rule."""
_TRIED, _SHOWN = 12, 3


@dataclass(frozen=True)
class Rival:
    rule: Statement
    scene: Scenes
    """One scene: a training scene, or one that was changed to part the two rules."""
    accepts: bool


def rivals_of(
    rule: Statement,
    known: Sequence[Statement],
    literals: Table[Statement],
    truth: Truth,
    code: Code,
    language: Language,
) -> list[Rival]:
    """`known` are rivals already, and come first."""
    bound = code(truth.of(rule), rule.bits(language)) + _MARGIN
    options = sorted(_variations(rule, literals, truth, code, language), key=lambda pair: pair[0])
    by_form = {_form(each): each for each in (rule, *known)}
    for cost, other in options:
        if cost <= bound:
            by_form.setdefault(_form(other), other)
    if not (close := list(by_form.values())[1:]):
        return []
    rng, rows = np.random.default_rng(0), np.arange(len(truth.scenes))
    probes = [
        truth,
        Truth(truth.scenes.thinned(rng), truth.rules),
        *redrawn(truth, rows, language.views, rng),
    ]
    found: dict[bytes, Rival] = {}
    for other in close[:_TRIED]:
        differences = [probe.of(other) != probe.of(rule) for probe in probes]
        if rival := _with_scene(other, probes, differences):
            found.setdefault(np.concatenate(differences).tobytes(), rival)
    return list(found.values())[:_SHOWN]


def one_concept_apart(rule: Statement, language: Language) -> Iterator[Statement]:
    """The rule with one concept more or less for one of its objects.

    If such a rule fits as well, its length is not held against it: a confounder is such a concept.
    """
    for part in (each for each in _literals_in(rule) if isinstance(each, Some)):
        literals = [each for each in part.kind if isinstance(each, Has)]
        kinds = [
            (*part.kind, each)
            for each in concepts(language)
            if each.view not in {one.view for one in literals}
        ]
        kinds += [
            tuple(each for each in part.kind if each != left_out) for left_out in literals if part.kind[1:]
        ]
        yield from (substituted(rule, part, Some(kind)) for kind in kinds)


def _form(rule: Statement) -> Statement:
    """Without its distances. Another distance alone makes no rival."""
    for old in {each for each in within(rule) if isinstance(each, Near | Far)}:
        rule = substituted(rule, old, type(old)(0))
    return rule


def _with_scene(other: Statement, probes: list[Truth], differences: list[np.ndarray]) -> Rival | None:
    """The smallest scene of the first probe that parts the two."""
    for probe, differs in zip(probes, differences, strict=True):
        if len(rows := np.flatnonzero(differs & (probe.scenes.count > 0))):
            row = rows[probe.scenes.count[rows].argmin()]
            return Rival(other, probe.scenes.subset(np.array([row])), bool(probe.of(other)[row]))
    return None


def _variations(
    rule: Statement, literals: Table[Statement], truth: Truth, code: Code, language: Language
) -> Iterator[tuple[float, Statement]]:
    """With their costs: the rule with one part exchanged or left out, and single literals in its place."""
    whole = rule.bits(language)
    for part in dict.fromkeys([rule, *_literals_in(rule)]):
        with_yes, with_no = (truth.of(substituted(rule, part, fixed)) for fixed in (ALWAYS, NEVER))
        costs = code(np.where(literals.holds, with_yes, with_no), whole - part.bits(language) + literals.bits)
        for at in np.argsort(costs, kind="stable")[:_TRIED]:
            yield float(costs[at]), substituted(rule, part, literals.items[at])
    if isinstance(rule, And | Or):
        for part in rule.parts:
            rest = tuple(each for each in rule.parts if each != part)
            shorter = rest[0] if len(rest) == 1 else type(rule)(rest)
            yield float(code(truth.of(shorter), shorter.bits(language))), shorter


def _literals_in(rule: Statement) -> list[Statement]:
    return (
        [literal for part in rule.parts for literal in _literals_in(part)]
        if isinstance(rule, And | Or)
        else [rule]
    )
