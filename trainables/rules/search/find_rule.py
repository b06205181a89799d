"""The steps of the search, in order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import log2

import numpy as np

from trainables.rules.grammar.construct import Language, Truth, within
from trainables.rules.grammar.properties import Has
from trainables.rules.grammar.statements import ALWAYS, NEVER, Earlier, Not, Statement
from trainables.rules.search import candidates
from trainables.rules.search.beam import best_clauses, best_exclusive
from trainables.rules.search.mdl import Code, Found, Table
from trainables.rules.search.narrowing import by_rank, centred, narrowed
from trainables.rules.search.rivals import Rival, one_concept_apart, rivals_of
from trainables.rules.search.scanning import Judge, about_groups, about_objects

_LENIENCE = 0.7
"""A needless part that all positives share does little harm, so bits count less in narrowing."""
_SHORTEST_SCANNED = 10.0
"""In bits. No scan can beat a rule that costs less."""
_SCANS = 2
_MOST_COUNTED = 64
_MORE_ERRORS, _MORE_BITS = 0.04, 12.0
"""By how much a class's rival may be worse than its rule. The first is a share of the scenes."""


@dataclass(frozen=True)
class Effort:
    weight: float
    """How much a bit of the rule counts, against a bit of the labels."""
    beam: int
    literals: int
    for_a_class: bool = False
    """Other classes are easy negatives, so shortcuts are likely. It is narrowed less, and has more rivals."""


@dataclass(frozen=True)
class Finding:
    rule: Statement
    shortest: Statement
    """The rule before it was narrowed."""
    rivals: Sequence[Rival] = ()
    may_be_confounded: bool = False
    """For a class: whether a rival with one concept more or less makes no more errors."""


def find_rule(truth: Truth, labels: np.ndarray, language: Language, effort: Effort) -> Finding:
    if labels.all() or not labels.any():
        constant = ALWAYS if labels.any() else NEVER
        return Finding(constant, constant)
    code = Code(labels, effort.weight)
    found, literals = _search(truth, code, language, effort)
    errors = _errors(found.rule, truth, code)
    most_errors = errors + _MORE_ERRORS * len(labels) * effort.for_a_class
    others = _without_each_view(found, truth, code, language, effort) if effort.for_a_class else []
    neighbours = list(one_concept_apart(found.rule, language))
    others = [other for other in (*others, *neighbours) if _errors(other, truth, code) <= most_errors]
    rivals = rivals_of(found.rule, others, literals, truth, code, language)
    as_good = {other for other in neighbours if _errors(other, truth, code) <= errors}
    may_be_confounded = effort.for_a_class and any(rival.rule in as_good for rival in rivals)
    return replace(found, rivals=rivals, may_be_confounded=may_be_confounded)


def _errors(rule: Statement, truth: Truth, code: Code) -> int:
    return int((truth.of(rule) != code.labels).sum())


def _without_each_view(
    found: Finding, truth: Truth, code: Code, language: Language, effort: Effort
) -> list[Statement]:
    """For each view in the rule, the best rule without it, unless that costs far more. So a confounder shows."""

    def cost(finding: Finding) -> float:
        return float(code(truth.of(finding.shortest), finding.shortest.bits(language)))

    others = []
    for view in sorted({each.view for each in within(found.rule) if isinstance(each, Has)}):
        concepts = tuple(() if at == view else numbers for at, numbers in enumerate(language.concepts))
        others.append(_search(truth, code, replace(language, concepts=concepts), effort)[0])
    return [other.rule for other in others if cost(other) <= cost(found) + _MORE_BITS]


def _search(truth: Truth, code: Code, language: Language, effort: Effort) -> tuple[Finding, Table[Statement]]:
    """With all the statements that were tried."""
    labels, general = code.labels, replace(language, earlier=())
    listed = candidates.statements(general, min(_MOST_COUNTED, max(1, int(truth.scenes.count.max()))))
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
    shortest = by_rank(centred(best.rule, truth, code, language), truth, language)
    rule = narrowed(
        shortest, literals, truth, Code(labels, effort.weight * _LENIENCE), language, effort.for_a_class
    )
    return Finding(rule, shortest), literals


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
