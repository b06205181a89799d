"""The literals that a rule is put together from, each with its length in bits.

A choice among k things costs log2(k) bits, and a rarer kind of literal costs more than a plain one.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement, product
from math import log2

import numpy as np

from trainables.rules.language import TRUE, Term, Truth, joined, negated
from trainables.rules.scenes import LAYOUTS

DISTANCES = tuple(round(30 * 1.12**step) for step in range(30))
NEGATION = 1.0
_MOST_COUNTED = 9
_GROWN, _BEAM = 5, 8

Priced = tuple[Term, float]
Cost = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Of rules that accept the scenes [rules, n], and have those lengths."""


@dataclass(frozen=True)
class Literals:
    terms: list[Term]
    bits: np.ndarray
    truth: np.ndarray
    """[literals, ...] On each scene, or on each pair or group of each."""

    @classmethod
    def of(cls, priced: Sequence[Priced], answer: Callable[[Term], np.ndarray]) -> "Literals":
        """Of those that say the same about these scenes, the shortest."""
        ordered = sorted(priced, key=lambda pair: pair[1])
        truths = np.array([answer(term) for term, _ in ordered])
        firsts: dict[bytes, int] = {}
        for at, packed in enumerate(np.packbits(truths.reshape(len(truths), -1), axis=1)):
            firsts.setdefault(packed.tobytes(), at)
        kept = list(firsts.values())
        return cls([ordered[at][0] for at in kept], np.array([ordered[at][1] for at in kept]), truths[kept])


def with_negations(priced: Sequence[Priced]) -> list[Priced]:
    return [*priced, *((negated(term), bits + NEGATION) for term, bits in priced)]


def _concepts(sizes: Sequence[int]) -> list[list[Priced]]:
    """For each view that tells objects apart, its concepts."""
    views = [view for view, size in enumerate(sizes) if size > 1]
    return [
        [(("has", view, c), log2(len(views) * sizes[view])) for c in range(sizes[view])] for view in views
    ]


def _kinds(sizes: Sequence[int]) -> list[Priced]:
    """Objects with one concept from each of some views."""
    by_view = _concepts(sizes)
    chosen = (views for count in (1, 2, 3) for views in combinations(by_view, count))
    return [
        (joined("and", [term for term, _ in parts]), sum(bits for _, bits in parts) - 0.5 * (len(parts) - 1))
        for views in chosen
        for parts in product(*views)
    ]


def plain(truth: Truth, sizes: Sequence[int]) -> Iterator[Priced]:
    """All that looks at a list of objects as a whole, or at one object at a time."""
    most = min(_MOST_COUNTED, int(truth.scenes.count.max(initial=0)))
    for number in range(1, most + 1):
        yield from ((("count", *ends), 3.5) for ends in ((0, number), (number, None)))
        yield from ((("count", number, high), 5.0) for high in range(number, most))
    yield ("odd",), 6.0
    yield from ((("layout", name), 4.5) for name in LAYOUTS)
    for kind, bits in _kinds(sizes):
        yield ("some", kind), 1 + bits
        yield ("every", kind), 3 + bits
        yield from (
            (("at", place, kind), 3 + abs(place) + bits) for place in (-1, 1, 2, -2, 3) if abs(place) <= most
        )
        yield from ((("at_least", count, kind), 3 + count + bits) for count in range(2, min(most, 4) + 1))
    views = [view for view, size in enumerate(sizes) if size > 1]
    for view in views:
        yield ("alike", view), 4.0
        yield ("varied", view), 7.0
    for some in (some for count in range(1, len(views) + 1) for some in combinations(views, count)):
        yield ("mirrored", some, "and"), 6.0 if len(some) == len(views) else 8.0
        if len(some) > 1:
            yield ("mirrored", some, "or"), 8.0
            yield from ((joined(how, [("alike", view) for view in some]), 7.0) for how in ("and", "or"))
    yield from ((("task", number), 4 + log2(len(truth.rules))) for number in truth.rules)


def pairings(sizes: Sequence[int]) -> list[Priced]:
    """How objects pair off, by the views in which the two of a pair agree or differ."""
    views = [view for view, size in enumerate(sizes) if size > 1]
    signed = ([(("same", view), 1.5), (("not", ("same", view)), 1.5), (TRUE, 0)] for view in views)
    likenesses = [
        (joined("and", [t for t, _ in parts]), sum(b for _, b in parts)) for parts in product(*signed)
    ][:-1]
    found: list[Priced] = [(("each_paired", term), 5 + bits) for term, bits in likenesses]
    pairs = combinations_with_replacement([(term, bits) for term, bits in likenesses if bits <= 3], 2)
    return found + [
        (("two_pairs", one, other), 5 + first + second) for (one, first), (other, second) in pairs
    ]


def grown(truth: Truth, sizes: Sequence[int], cost: Cost) -> list[Priced]:
    """Literals on a pair or on groups. There are too many to list, so those that `cost` favours are grown."""
    views = [view for view, size in enumerate(sizes) if size > 1]
    concepts = with_negations([concept for view in _concepts(sizes) for concept in view])
    atoms = with_negations([*((("same", v), 2.0) for v in views), *((("near", d), 4.0) for d in DISTANCES)])
    atoms += [(("above",), 2.5), (("beside",), 2.5)]
    atoms += [((end, term), bits) for end in ("first", "second") for term, bits in concepts]
    found = _grown("some_pair", 3.0, Literals.of(atoms, truth.of_pairs), cost)
    if len(truth.scenes.groups[1]) > 1:
        inner = Literals.of(with_negations(list(plain(truth.within_groups, sizes))), truth.of_groups)
        found += _grown("some_group", 2.0, inner, cost)
        found += [
            (("every_group", term), 3 + bits) for term, bits in zip(inner.terms, inner.bits, strict=True)
        ]
        found += [(("groups_share", view), 7.0) for view in views]
    return found


def _grown(name: str, start: float, atoms: Literals, cost: Cost) -> list[Priced]:
    """A beam search for conjunctions of `atoms` that hold somewhere in the scenes of one label."""
    beam: list[tuple[int, ...]] = [()]
    found: list[Priced] = []
    for _ in range(_GROWN):
        holds = np.concatenate([(atoms.truth & atoms.truth[list(c)].all(0)).any(1) for c in beam])
        bits = np.concatenate([start + atoms.bits[list(c)].sum() + atoms.bits for c in beam])
        # Length counts less here: a part of a rule has yet to earn what it costs.
        costs = np.minimum(cost(holds, bits / 2), cost(~holds, bits / 2))
        kept: dict[bytes, tuple[int, ...]] = {}
        for best in np.argsort(costs, kind="stable")[: 40 * _BEAM]:
            chosen = (*beam[best // len(atoms.terms)], best % len(atoms.terms))
            key = np.packbits(atoms.truth[list(chosen)].all(0)).tobytes()
            if key not in kept and chosen[-1] not in chosen[:-1]:
                kept[key] = chosen
                found.append(((name, joined("and", [atoms.terms[at] for at in chosen])), float(bits[best])))
            if len(kept) == 4 * _BEAM:
                break
        if not (beam := list(kept.values())[:_BEAM]):
            break
    return found
