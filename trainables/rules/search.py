"""The shortest description of a task's labels: the bits of a rule, plus the bits of the labels given the rule."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import log2
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from trainables.rules.language import TRUE, Term, Truth, joined
from trainables.rules.literals import DISTANCES, Literals, Priced, grown, pairings, plain, with_negations

_JOIN, _CLAUSE = 1.0, 2.0
"""The bits of one more literal in a clause, and of one more clause."""
_CHEAPEST_RELATION = 5.0
_REDRAWN = 400
_DOUBT = 5.0
"""The bits by which a coincidence must outweigh the literal that explains it."""

_Clauses = frozenset[frozenset[int]]


@dataclass(frozen=True)
class Effort:
    weight: float
    """How much a bit of the rule counts, against a bit of the labels."""
    beam: int
    literals: int


class _Found(NamedTuple):
    rule: Term
    bits: float
    cost: float


class _Code:
    """Labels are sent apart for the scenes that a rule accepts and refuses, so that wrong ones only cost."""

    def __init__(self, labels: np.ndarray, weight: float) -> None:
        self.sides = np.stack([labels, ~labels], axis=1).astype(np.float32)
        self.positives, self.negatives, self.weight = int(labels.sum()), int((~labels).sum()), weight
        right, wrong = np.ogrid[: len(labels) + 1, : len(labels) + 1]
        # Krichevsky and Trofimov's code, which is short where the side's own label prevails.
        whole = gammaln(right + wrong + 1) + np.log(np.pi) - gammaln(right + 0.5) - gammaln(wrong + 0.5)
        self._bits = whole / np.log(2)

    def of_counts(self, hits: np.ndarray, false_alarms: np.ndarray, bits: np.ndarray) -> np.ndarray:
        hits, false_alarms = hits.astype(int), false_alarms.astype(int)
        cost = (
            self._bits[hits, false_alarms] + self._bits[self.negatives - false_alarms, self.positives - hits]
        )
        # Labels are often all right, so a rule without an error need not say how many it has.
        cost = np.where((hits == self.positives) & (false_alarms == 0), 0, cost)
        backwards = hits * self.negatives < false_alarms * self.positives
        return np.where(backwards, np.inf, cost + self.weight * bits)

    def __call__(self, holds: np.ndarray, bits: np.ndarray) -> np.ndarray:
        """The cost of rules that accept the scenes `holds` [rules, n]."""
        hits, false_alarms = (holds.astype(np.float32) @ self.sides).T
        return self.of_counts(hits, false_alarms, bits)


def find_rule(truth: Truth, labels: np.ndarray, sizes: Sequence[int], effort: Effort) -> Term:
    """For scenes with those `labels`, whose views have `sizes` concepts."""
    code, priced = _Code(labels, effort.weight), with_negations(list(plain(truth, sizes)))
    best = _clauses(Literals.of(priced, truth.of_scenes), code, effort)
    priced += with_negations(pairings(sizes))
    if best.cost > effort.weight * _CHEAPEST_RELATION:
        priced += with_negations(grown(truth, sizes, code))
        best = min(
            best, _clauses(Literals.of(priced, truth.of_scenes), code, effort), key=lambda each: each.cost
        )
    rule = _narrowed(best, priced, truth, labels, sizes)
    return _centred(rule, lambda other: code(truth.of_scenes(other)[None], np.zeros(1))[0])


def _narrowed(
    found: _Found, priced: Sequence[Priced], truth: Truth, labels: np.ndarray, sizes: Sequence[int]
) -> Term:
    """Add what all accepted positives have in common, where that would be a coincidence worth more than its bits.

    The negatives may be too easy to demand it. The coincidence is measured on copies of those positives in which
    one view's concepts are drawn again: the size principle of Tenenbaum and Griffiths (2001).
    """
    rule, bits, rng = found.rule, found.bits, np.random.default_rng(0)
    accepted = truth.of_scenes(rule)
    if (count := int((positives := accepted & labels).sum())) == 0 or rule == TRUE or rule[0] == "or":
        return rule
    plainly = [(term, own) for term, own in priced if term[0] != "not"]
    holds = np.array([truth.of_scenes(term) for term, _ in plainly])
    shared = [plainly[at] for at in np.flatnonzero(holds[:, positives].all(1))]
    rows = rng.choice(np.flatnonzero(positives), _REDRAWN)
    copies = [Truth(truth.scenes.redrawn(rows, view, rng), truth.rules) for view in range(len(sizes))]

    def surprise(term: Term) -> float:
        """The bits of the positives' luck in satisfying `term`. A few imagined copies keep it finite."""
        return -count * sum(log2((own.of_scenes(term).sum() + 4) / (_REDRAWN + 4)) for own in copies)

    while True:
        options = [(joined("and", [rule, term]), bits + _JOIN + own) for term, own in shared]
        options += [
            (term, max(own, bits)) for term, own in shared if (truth.of_scenes(term) == accepted).all()
        ]
        gains = [surprise(term) - own for term, own in options]
        if max(gains, default=-np.inf) <= surprise(rule) - bits + _DOUBT:
            return rule
        rule, bits = options[int(np.argmax(gains))]


def _clauses(literals: Literals, code: _Code, effort: Effort) -> _Found:
    """A beam search over disjunctions of conjunctions. A step adds a literal to a clause, or as a new clause."""
    table, nothing = literals.truth.astype(np.float32), np.zeros(literals.truth.shape[1], bool)

    def holds(clauses: _Clauses) -> np.ndarray:
        return np.any([nothing, *(literals.truth[list(clause)].all(0) for clause in clauses)], axis=0)

    def length(clauses: _Clauses) -> float:
        return (
            sum(_CLAUSE - _JOIN + (_JOIN + literals.bits[list(clause)]).sum() for clause in clauses) - _CLAUSE
        )

    beam: list[_Clauses] = [frozenset()]
    best = float(code(nothing[None], np.zeros(1))[0]), beam[0]
    floor, seen = code(code.sides[None, :, 0], np.zeros(1))[0], set()
    for _ in range(effort.literals):
        moves = [
            (rule - {clause}, clause) for rule in beam for clause in (*sorted(rule, key=sorted), frozenset())
        ]
        others = np.array([holds(rest) for rest, _ in moves])
        open_to = np.array([literals.truth[list(clause)].all(0) for _, clause in moves]) & ~others
        hits, false_alarms = ((open_to * side) @ table.T + (others @ side)[:, None] for side in code.sides.T)
        bits = np.array([length(rest | {clause}) + _JOIN for rest, clause in moves])[:, None] + literals.bits
        costs = code.of_counts(hits, false_alarms, bits)
        costs[floor + code.weight * bits >= best[0]] = (
            np.inf
        )  # Not even a perfect rule of that length would win.
        ranked = np.argpartition(costs.ravel(), min(costs.size - 1, 8 * effort.beam))[: 8 * effort.beam]
        beam = []
        for flat in sorted(ranked, key=lambda flat: (costs.flat[flat], flat)):
            (rest, clause), literal = moves[flat // len(table)], int(flat % len(table))
            rule = rest | {clause | {literal}}
            if (
                np.isfinite(costs.flat[flat])
                and len(beam) < effort.beam
                and (key := holds(rule).tobytes()) not in seen
            ):
                seen.add(key)
                beam.append(rule)
                best = min(best, (float(costs.flat[flat]), rule), key=lambda pair: pair[0])
        if not beam:
            break
    clauses = sorted(map(sorted, best[1]))
    rule = joined("or", [joined("and", [literals.terms[at] for at in clause]) for clause in clauses])
    return _Found(rule, length(best[1]), best[0])


def _centred(rule: Term, cost: Callable[[Term], float]) -> Term:
    """Each distance in the middle of those that fit as well."""
    for near in dict.fromkeys(_nears(rule)):
        options = [_replaced(rule, near, ("near", distance)) for distance in DISTANCES]
        costs = np.array([cost(option) for option in options])
        tied = np.flatnonzero(costs == costs.min())
        rule = options[tied[len(tied) // 2]]
    return rule


def _nears(term: Term) -> list[Term]:
    return (
        [term]
        if term[0] == "near"
        else [near for part in term if isinstance(part, tuple) and part for near in _nears(part)]
    )


def _replaced(term: Term, old: Term, new: Term) -> Term:
    return (
        new
        if term == old
        else tuple(_replaced(part, old, new) if isinstance(part, tuple) else part for part in term)
    )
