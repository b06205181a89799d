"""The best way to join some statements into a rule."""

from math import log2

import numpy as np

from trainables.rules.grammar.statements import And, Not, OneOf, Or, Statement, all_of, any_of
from trainables.rules.search.mdl import Code, Found, Table

_Clauses = frozenset[frozenset[int]]
"""A disjunction of conjunctions of a table's rows."""
_MOST_EXCLUSIVE = 300


def _joining_bits(share: float, parts: int) -> float:
    """About what `And` or `Or` takes for so many parts."""
    return 0.0 if parts < 2 else -log2(share) - 0.25


def _length(clauses: _Clauses, bits: np.ndarray, grown: frozenset[int] | None = None) -> float:
    """With room for one more literal in the clause `grown`, which is not among `clauses`."""
    sizes = [len(clause) for clause in clauses] + ([] if grown is None else [len(grown) + 1])
    literals = sum(bits[at] for clause in (*clauses, grown or ()) for at in clause)
    return (
        literals + _joining_bits(Or.share, len(sizes)) + sum(_joining_bits(And.share, size) for size in sizes)
    )


def best_clauses(literals: Table[Statement], code: Code, beam_size: int, steps: int, best: Found) -> Found:
    """A beam search. A step adds a literal to a clause, or as a new clause. It gives `best` if none is better."""
    table, nothing = literals.holds.astype(np.float32), np.zeros(literals.holds.shape[1], bool)

    def holds(clauses: _Clauses) -> np.ndarray:
        return np.any([nothing, *(literals.holds[list(clause)].all(0) for clause in clauses)], axis=0)

    beam: list[_Clauses] = [frozenset()]
    seen: set[bytes] = set()
    for _ in range(steps):
        moves = [
            (rule - {clause}, clause) for rule in beam for clause in (*sorted(rule, key=sorted), frozenset())
        ]
        others = np.array([holds(rest) for rest, _ in moves])
        open_to = np.array([literals.holds[list(clause)].all(0) for _, clause in moves]) & ~others
        hits, false_alarms = ((open_to * side) @ table.T + (others @ side)[:, None] for side in code.sides.T)
        bits = (
            np.array([_length(rest, literals.bits, clause) for rest, clause in moves])[:, None]
            + literals.bits
        )
        # Not even a perfect rule could win if its length alone costs as much as the best.
        costs = np.where(code.weight * bits < best.cost, code.of_counts(hits, false_alarms, bits), np.inf)
        beam = []
        for move, literal in _cheapest(costs, 8 * beam_size):
            rest, clause = moves[move]
            rule = rest | {clause | {literal}}
            if len(beam) < beam_size and (key := holds(rule).tobytes()) not in seen:
                seen.add(key)
                beam.append(rule)
                if costs[move, literal] < best.cost:
                    best = Found(_as_rule(rule, literals), float(costs[move, literal]))
        if not beam:
            break
    return best


def _as_rule(clauses: _Clauses, literals: Table[Statement]) -> Statement:
    return any_of(all_of(literals.items[at] for at in clause) for clause in sorted(map(sorted, clauses)))


def _cheapest(costs: np.ndarray, count: int) -> list[tuple[int, int]]:
    flat = costs.ravel()
    chosen = np.argpartition(flat, min(flat.size - 1, count))[:count]
    chosen = chosen[np.lexsort((chosen, flat[chosen]))]
    return [divmod(at, costs.shape[1]) for at in chosen[np.isfinite(flat[chosen])].tolist()]


def best_exclusive(literals: Table[Statement], code: Code) -> Found:
    """One of two, or both or neither. Such parts may say nothing alone, so all pairs of the shortest are tried."""
    plain = [at for at, each in enumerate(literals.items) if not isinstance(each, Not)][:_MOST_EXCLUSIVE]
    short = literals.rows(plain)
    table = short.holds.astype(np.float32)
    hits, false_alarms = (
        (table @ side)[:, None] + table @ side - 2 * (table * side) @ table.T for side in code.sides.T
    )
    bits = short.bits[:, None] + short.bits - log2(OneOf.share) - 1
    one = code.of_counts(hits, false_alarms, bits)
    both = code.of_counts(code.positives - hits, code.negatives - false_alarms, bits - log2(Not.share))
    found = []
    for costs, is_negated in ((one, False), (both, True)):
        first, second = divmod(int(costs.argmin()), len(short))
        rule = OneOf(short.items[first], short.items[second])
        found.append(Found(Not(rule) if is_negated else rule, float(costs.min())))
    return min(found, key=lambda each: each.cost)
