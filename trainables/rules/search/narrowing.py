"""What the labels leave open: what all positives have in common, and how far "near" reaches."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from math import log2

import numpy as np

from trainables.rules.grammar.construct import Construct, Language, Truth, substituted, within
from trainables.rules.grammar.numbers import Count
from trainables.rules.grammar.properties import Extreme, Has, Level
from trainables.rules.grammar.relations import DISTANCES, Far, Near
from trainables.rules.grammar.statements import (
    AsMany,
    More,
    Most,
    Not,
    Odd,
    OneOf,
    Or,
    Some,
    Statement,
    all_of,
)
from trainables.rules.search.mdl import Code, Table

_REDRAWN = 400
_MOST_SHARED = 100
_HABIT = 0.9
_DERIVED = Not, More, AsMany, Most, Odd
"""These follow from almost any habit of the data, so they narrow no rule."""
_DOUBT, _DOUBT_EACH = 3.0, 0.25
"""The bits by which a coincidence must outweigh the statement that explains it: in all, and for each positive."""


def redrawn(truth: Truth, rows: np.ndarray, views: Sequence[int], rng: np.random.Generator) -> list[Truth]:
    """For each view, copies of some of the scenes `rows`, in which that view's concepts are drawn again."""
    chosen = rng.choice(rows, min(_REDRAWN, truth.scenes.room))
    return [Truth(truth.scenes.redrawn(chosen, view, rng), truth.rules) for view in views]


def narrowed(
    rule: Statement,
    literals: Table[Statement],
    truth: Truth,
    code: Code,
    language: Language,
    only_objects: bool,
) -> Statement:
    """Add what all accepted positives have in common, where that would be a coincidence worth more than its bits.

    The negatives may be too easy to demand it. The coincidence is measured on copies of those positives in which
    one view's concepts are drawn again: the size principle of Tenenbaum and Griffiths (2001).
    With `only_objects`, it adds nothing but that there is a further object with some concepts.
    """
    accepted = truth.of(rule)
    positives = accepted & code.labels
    if not positives.any() or not code.negatives or isinstance(rule, Or | OneOf):
        return rule
    habits = _habits(truth, language) - set(within(rule))
    shared = _shared_by(positives, literals, code, habits)
    copies = redrawn(truth, np.flatnonzero(positives), language.views, np.random.default_rng(0))

    def gain(option: Statement) -> float:
        """The bits of the positives' luck in satisfying it, less its own. Pseudo-counts keep that finite."""
        luck = sum(log2((copy.of(option).sum() + 4) / (len(copy.scenes) + 4)) for copy in copies)
        return -int(positives.sum()) * luck - code.weight * option.bits(language)

    while True:
        if only_objects:
            shared = [each for each in shared if _is_another_object(each, rule, truth, positives)]
        options = [all_of([rule, each]) for each in shared]
        options += [each for each in shared if (truth.of(each) == accepted).all()]
        best = max(options, key=gain, default=rule)
        if gain(best) <= gain(rule) + max(_DOUBT, _DOUBT_EACH * positives.sum()):
            return rule
        rule = best


def _is_another_object(statement: Statement, rule: Statement, truth: Truth, positives: np.ndarray) -> bool:
    """What says more about an object that the rule asks for already may be a confounder, and is left to a rival."""
    if not (isinstance(statement, Some) and all(isinstance(each, Has) for each in statement.kind)):
        return False
    both = (Some((*each.kind, *statement.kind)) for each in within(rule) if isinstance(each, Some))
    return not any(truth.of(each)[positives].all() for each in both)


def _habits(truth: Truth, language: Language) -> set[Construct]:
    """The concepts that nearly every scene has equally often, whatever its label."""
    concepts = (Has(view, concept) for view in language.views for concept in language.concepts[view])
    counts = {each: truth.of(Count((each,))) for each in concepts}
    return {
        each
        for each, values in counts.items()
        if np.bincount(values)[1:].max(initial=0) >= _HABIT * len(values)
    }


def _shared_by(
    positives: np.ndarray, literals: Table[Statement], code: Code, habits: set[Construct]
) -> list[Statement]:
    """What most negatives have too is a habit of the data, and no part of the rule."""
    among_negatives = literals.holds[:, ~code.labels].mean(1)
    is_telling = among_negatives ** positives.sum() < 2 ** (-code.weight * literals.bits)
    is_shared = literals.holds[:, positives].all(1) & is_telling & (among_negatives < _HABIT)
    rows = np.flatnonzero(is_shared)
    shortest = (literals.items[at] for at in rows[np.argsort(literals.bits[rows], kind="stable")])
    plain = (each for each in dict.fromkeys(shortest) if not isinstance(each, _DERIVED))
    return list(islice((each for each in plain if habits.isdisjoint(within(each))), _MOST_SHARED))


def by_rank(rule: Statement, truth: Truth, language: Language) -> Statement:
    """A concept that is just the largest or the smallest object of every scene is said as that.

    Later tasks may divide the sizes otherwise, and a rank stays what it is.
    """
    ranks = [
        Extreme(name, most)
        for name in ("size", "area")
        if name in language.measures
        for most in (True, False)
    ]
    for old in dict.fromkeys(each for each in within(rule) if isinstance(each, Has)):
        for rank in ranks:
            is_that = (truth.objects((old,)) == truth.objects((rank,))).all(0).mean() >= _HABIT
            if is_that and (truth.of(new := substituted(rule, old, rank)) == truth.of(rule)).all():
                rule = new
    return rule


def centred(rule: Statement, truth: Truth, code: Code, language: Language) -> Statement:
    """Each distance and each level in the middle of those that fit as well."""
    for old in dict.fromkeys(within(rule)):
        if options := [substituted(rule, old, new) for new in _at_other_bounds(old, language)]:
            costs = code(np.array([truth.of(option) for option in options]), 0)
            tied = np.flatnonzero(costs == costs.min())
            rule = options[tied[len(tied) // 2]]
    return rule


def _at_other_bounds(term: Construct, language: Language) -> Sequence[Construct]:
    if isinstance(term, Level) and term.bound != "exactly":
        return [replace(term, value=value) for value in dict(language.levels)[term.measure]]
    return [type(term)(distance) for distance in DISTANCES] if isinstance(term, Near | Far) else []
