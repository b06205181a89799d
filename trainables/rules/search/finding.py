"""The steps of the search, in order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import log2

import numpy as np

from trainables.rules.grammar.construct import Language, Truth
from trainables.rules.grammar.statements import ALWAYS, NEVER, Earlier, Not, Statement
from trainables.rules.search import listing
from trainables.rules.search.coding import Code, Found, Table
from trainables.rules.search.joining import best_clauses, best_exclusive
from trainables.rules.search.narrowing import centred, narrowed
from trainables.rules.search.rivals import Rival, rivals_of
from trainables.rules.search.scanning import Judge, about_groups, about_objects

_LENIENCE = 0.7
"""A needless part that all positives share does little harm, so bits count less in narrowing."""
_SHORTEST_SCANNED = 10.0
"""In bits. No scan can beat a rule that costs less."""
_SCANS = 2
_MOST_COUNTED = 64


@dataclass(frozen=True)
class Effort:
    weight: float
    """How much a bit of the rule counts, against a bit of the labels."""
    beam: int
    literals: int
    refines: bool = True
    """Whether narrowing may say more of an object that the rule names already. If not, that is left to a rival."""


@dataclass(frozen=True)
class Finding:
    rule: Statement
    shortest: Statement
    """The rule before it was narrowed."""
    rivals: Sequence[Rival] = ()


def find_rule(truth: Truth, labels: np.ndarray, language: Language, effort: Effort) -> Finding:
    if labels.all() or not labels.any():
        constant = ALWAYS if labels.any() else NEVER
        return Finding(constant, constant)
    code, general = Code(labels, effort.weight), replace(language, earlier=())
    listed = listing.statements(general, min(_MOST_COUNTED, max(1, int(truth.scenes.count.max()))))
    literals = _literals(listed.statements, listed.bits, truth)
    literals += _priced(list(map(Earlier, language.earlier)), truth, language)
    best = _improved(
        Found(NEVER, float(code(truth.of(NEVER), 0)) + _SHORTEST_SCANNED), literals, code, effort
    )
    for _ in range(_SCANS):
        if best.cost <= code.weight * _SHORTEST_SCANNED:
            break
        judge, before = Judge(code, best, truth, language), best
        grown = about_objects(truth, general, judge) + about_groups(truth, listed, general, judge)
        literals += _priced(grown, truth, language)
        best = _improved(best, literals, code, effort)
        if best == before or (truth.of(best.rule) == labels).all():
            break
    shortest = centred(best.rule, truth, code)
    rule = narrowed(
        shortest, literals, truth, Code(labels, effort.weight * _LENIENCE), language, effort.refines
    )
    return Finding(rule, shortest, rivals_of(rule, literals, truth, code, language))


def _literals(statements: Sequence[Statement], bits: np.ndarray, truth: Truth) -> Table[Statement]:
    """Each of them, and its negation."""
    holds = np.array([each.meaning(truth) for each in statements], bool).reshape(-1, len(truth.scenes))
    return Table(statements, bits, holds) + Table(list(map(Not, statements)), bits - log2(Not.share), ~holds)


def _priced(statements: Sequence[Statement], truth: Truth, language: Language) -> Table[Statement]:
    statements = list(dict.fromkeys(statements))
    return _literals(statements, np.array([each.bits(language) for each in statements]), truth)


def _improved(best: Found, literals: Table[Statement], code: Code, effort: Effort) -> Found:
    distinct = literals.distinct()
    best = best_clauses(distinct, code, effort.beam, effort.literals, best)
    if effort.literals > 1:
        best = min(best, best_exclusive(distinct, code), key=lambda each: each.cost)
    return best
