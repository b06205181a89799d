"""Statements of which there are too many to list. Those that the labels favour are grown, a part at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import log2
from typing import Any, NamedTuple

import numpy as np

from trainables.rules.grammar.construct import Language, Truth
from trainables.rules.grammar.numbers import Count, Number
from trainables.rules.grammar.properties import (
    Extreme,
    Has,
    InPlace,
    Kind,
    Lacks,
    Partnered,
    Property,
    lacking,
)
from trainables.rules.grammar.relations import DISTANCES, Far, Near
from trainables.rules.grammar.statements import (
    Amount,
    And,
    AsMany,
    Every,
    EveryGroup,
    More,
    Most,
    Not,
    Odd,
    Some,
    SomeGroup,
    Statement,
    all_of,
    negated,
)
from trainables.rules.search import candidates
from trainables.rules.search.mdl import Code, Found, Table

_KEPT, _GROWN, _REFINED = 60, 24, 6
"""Of each scan: how many statements are kept, how many kinds are grown further, and how many partners refined."""
_OBJECT_STEPS, _GROUP_STEPS = 2, 4
_MOST_COMPARED = 300
_RANGES = (2, None), (3, None), (0, 1), (0, 2), (1, 1), (2, 2), (3, 3)
_ONE_PART = 1.0
"""About the bits that a kind takes for each property, beyond the property's own."""
_JOINED, _NEGATED = -log2(And.share), -log2(Not.share)
_EAGERNESS = 0.5
"""Length counts less in a scan, because a part of a rule has yet to earn what it costs."""


class _Pick(NamedTuple):
    """Some member of `subject` has `part`; or else, with `every`, all of them have."""

    cost: float
    subject: tuple[Any, ...]
    part: Any
    every: bool


class Judge:
    """Scores a statement at its best: alone or joined to the best rule so far, and as it is or negated."""

    def __init__(self, code: Code, best: Found, truth: Truth, language: Language) -> None:
        self.code, self.most_bits = code, best.cost / code.weight
        self.cells = 2 * truth.of(best.rule) + code.labels
        """[n] 0 to 3: refused negatives, refused positives, accepted negatives and accepted positives."""
        self._sizes = np.bincount(self.cells, minlength=4)
        self._best_bits = best.rule.bits(language) + _JOINED

    def of_counts(self, counts: np.ndarray, bits: np.ndarray) -> np.ndarray:
        """`counts` [4, ...] says in how many scenes of each cell the statements hold."""
        sizes, costs = self._sizes.reshape(4, *[1] * (counts.ndim - 1)), []
        for tally, length in ((counts, bits), (sizes - counts, bits + _NEGATED)):
            alone, joined = _EAGERNESS * length, _EAGERNESS * (length + self._best_bits)
            costs.append(self.code.of_counts(tally[1] + tally[3], tally[0] + tally[2], alone))
            costs.append(self.code.of_counts(tally[3], tally[2], joined))
            costs.append(self.code.of_counts(tally[1] + sizes[3], tally[0] + sizes[2], joined))
        return np.where(bits < self.most_bits, np.minimum.reduce(costs), np.inf)

    def __call__(self, holds: np.ndarray, bits: np.ndarray) -> np.ndarray:
        """For `holds` [..., n]."""
        return self.of_counts(np.stack([holds[..., self.cells == cell].sum(-1) for cell in range(4)]), bits)


def _best(costs: np.ndarray, count: int) -> list[tuple[int, ...]]:
    """The indices of the lowest finite costs, in order."""
    flat = costs.ravel()
    bound = np.partition(flat, count)[count] if len(flat) > count else np.inf
    chosen = np.flatnonzero((flat <= bound) & np.isfinite(flat))
    chosen = chosen[np.argsort(flat[chosen], kind="stable")][:count]
    return list(zip(*(part.tolist() for part in np.unravel_index(chosen, costs.shape)), strict=True))


def _scan(subjects: Table[tuple[Any, ...]], parts: Table[Any], judge: Judge) -> list[_Pick]:
    """Each subject with each part. Their tables are [items, members, n], for objects or for groups."""
    if not (len(subjects) and len(parts)):
        return []
    counts = np.zeros((4, 2, len(subjects), len(parts)), np.int16)
    by_scene = np.ascontiguousarray(parts.holds.transpose(2, 1, 0))
    for scene, cell in enumerate(judge.cells):
        members = subjects.holds[..., scene].astype(np.float32)
        both = members @ by_scene[scene].astype(np.float32)
        counts[cell, 0] += both > 0
        counts[cell, 1] += both == members.sum(1, keepdims=True)
    bits = subjects.bits[:, None] + parts.bits - np.log2([Some.share, Every.share])[:, None, None]
    costs, picks = judge.of_counts(counts, bits.astype(np.float32)), dict[bytes, _Pick]()
    for every, subject, part in _best(costs, 8 * _KEPT):
        decisive = subjects.holds[subject] & (parts.holds[part] != bool(every))
        pick = _Pick(
            float(costs[every, subject, part]), subjects.items[subject], parts.items[part], bool(every)
        )
        picks.setdefault(decisive.tobytes(), pick)
    return list(picks.values())[:_KEPT]


def _table(
    items: Sequence[Any], bits: Callable[[Any], float], holds: Callable[[Any], np.ndarray]
) -> Table[Any]:
    items = list(dict.fromkeys(items))
    return Table(items, np.array([bits(each) for each in items]), np.array([holds(each) for each in items]))


def _refinements(partnered: Partnered, language: Language) -> Iterator[Partnered]:
    """With one more relation, one more concept for the partner, or another distance."""
    for relation in candidates.relations(language):
        if relation not in partnered.relations:
            yield replace(partnered, relations=(*partnered.relations, relation))
    for concept in candidates.concepts(language):
        yield from (
            replace(partnered, others=(*partnered.others, each)) for each in (concept, Lacks(concept))
        )
    for relation in partnered.relations:
        if isinstance(relation, Near | Far):
            rest = tuple(each for each in partnered.relations if each != relation)
            yield from (replace(partnered, relations=(type(relation)(far), *rest)) for far in DISTANCES)


def about_objects(truth: Truth, language: Language, judge: Judge) -> list[Statement]:
    def kinds(items: Sequence[Kind]) -> Table[Kind]:
        return _table(
            items, lambda kind: sum(each.bits(language) + _ONE_PART for each in kind), truth.objects
        )

    def properties(items: Sequence[Property]) -> Table[Property]:
        return _table(items, lambda each: each.bits(language), lambda each: truth.objects((each,)))

    listed, bits = candidates.properties(language)
    short = np.flatnonzero(bits < judge.most_bits + log2(Some.share))
    holds = np.array([truth.objects((listed[at],)) for at in short])
    parts = Table([listed[at] for at in short], bits[short], holds).distinct()
    subjects = kinds(candidates.subjects(language)).distinct()
    picks = newest = _scan(subjects, parts, judge)
    for _ in range(_OBJECT_STEPS):
        partners = list(dict.fromkeys(pick.part for pick in newest if isinstance(pick.part, Partnered)))
        finer = properties(
            [each for partner in partners[:_REFINED] for each in _refinements(partner, language)]
        )
        narrower = kinds([_decisive(pick) for pick in newest[:_GROWN]])
        found = _scan(subjects, finer.distinct(), judge) + _scan(narrower, parts, judge)
        newest = sorted(found, key=lambda pick: pick.cost)
        picks = picks + newest
    statements = [form for pick in picks if not _tells_of_a_tie(pick) for form in _forms(pick)]
    if not len(parts):
        return statements
    counts = _counts(subjects, parts)
    shortest = counts.rows(np.argsort(counts.bits, kind="stable")[:_MOST_COMPARED])
    return statements + _amounts(counts, truth.scenes.count, language, judge) + _comparisons(shortest, judge)


def _decisive(pick: _Pick) -> Kind:
    """The objects whose presence decides the pick."""
    return (*pick.subject, lacking(pick.part) if pick.every else pick.part)


def _tells_of_a_tie(pick: _Pick) -> bool:
    """As "every object is the largest" does. A relation says that plainly."""
    parts = [each.part if isinstance(each, Lacks) else each for each in _decisive(pick)]
    ranks = [each for each in parts if isinstance(each, Extreme) and not each.among]
    return len(ranks) == len(parts) and len({each.measure for each in ranks}) == 1


def _forms(pick: _Pick) -> Iterator[Statement]:
    """The ways to say it. Which is shortest depends on whether it ends up negated."""
    kind = _decisive(pick)
    yield Some(kind)
    yield Every(kind[:-1], (lacking(kind[-1]),))
    yield from (Some(kind[:at] + kind[at + 1 :]) for at in range(len(kind) - 2))


def _counts(subjects: Table[Kind], parts: Table[Property]) -> Table[Kind]:
    """[kinds, n] How many objects have one property, or a concept and one of the shortest properties."""
    # To count the largest object or the first is a roundabout way to say that there is one, or a tie.
    parts = parts.rows([at for at, each in enumerate(parts.items) if not isinstance(each, Extreme | InPlace)])
    counts: Table[Kind] = Table([(each,) for each in parts.items], parts.bits, parts.holds.sum(1))
    short = parts.rows(range(min(len(parts), _KEPT)))
    for kind, bits, holds in zip(subjects.items, subjects.bits, subjects.holds, strict=True):
        if len(kind) == 1 and isinstance(kind[0], Has):
            kinds: list[Kind] = [(*kind, each) for each in short.items]
            counts += Table(kinds, bits + short.bits, (short.holds & holds).sum(1))
    return counts


def _amounts(counts: Table[Kind], whole: np.ndarray, language: Language, judge: Judge) -> list[Statement]:
    """Each count against a small number, and against the `whole` number of objects."""
    values = counts.holds
    tests: list[tuple[Callable[[Kind], Statement], np.ndarray]] = [
        (lambda kind: Odd(Count(kind)), values % 2 == 1),
        (Most, 2 * values > whole),
    ]
    for least, most in _RANGES:
        holds = values >= least if most is None else (values >= least) & (values <= most)
        tests.append((partial(_amount, least, most), holds))
    costs = np.stack([judge(holds, counts.bits + make(()).bits(language)) for make, holds in tests])
    return [tests[test][0](counts.items[at]) for test, at in _best(costs, _KEPT)]


def _amount(least: int, most: int | None, kind: Kind) -> Statement:
    return Amount(Count(kind), least, most)


def _comparisons(counted: Table[Kind], judge: Judge) -> list[Statement]:
    bits = counted.bits[:, None] + counted.bits - log2(More.share) + 2 * _ONE_PART
    if bits.min(initial=np.inf) >= judge.most_bits:
        return []
    counts = np.zeros((4, 2, len(counted), len(counted)), np.int16)
    for cell, values in zip(judge.cells, counted.holds.T.astype(np.int16), strict=True):
        counts[cell, 0] += values[:, None] > values
        counts[cell, 1] += values[:, None] == values
    numbers: list[Number] = [Count(kind) for kind in counted.items]
    chosen = _best(judge.of_counts(counts, bits.astype(np.float32)), _KEPT)
    return [(AsMany if equal else More)(numbers[first], numbers[second]) for equal, first, second in chosen]


def about_groups(
    truth: Truth, listed: candidates.Listed, language: Language, judge: Judge
) -> list[Statement]:
    exist = truth.scenes.groups[1]
    if len(exist) < 2:
        return []
    short = np.flatnonzero(listed.bits[: listed.for_groups] < judge.most_bits + log2(SomeGroup.share))
    if not len(short):
        return []
    inner = [listed.statements[at] for at in short.tolist()]
    parts = Table(inner, listed.bits[short], np.array([truth.groups(each) for each in inner])).distinct()
    subjects: Table[tuple[Statement, ...]] = Table([()], np.zeros(1), exist[None])
    found: list[Statement] = []
    for _ in range(_GROUP_STEPS):
        picks = _scan(subjects, parts, judge)
        grown = [(*pick.subject, negated(pick.part) if pick.every else pick.part) for pick in picks]
        found += [SomeGroup(all_of(each)) for each in grown]
        found += [EveryGroup(pick.part) for pick in picks if pick.every and not pick.subject]
        subjects = _table(
            grown[:_GROWN],
            lambda statements: sum(each.bits(language) + _ONE_PART for each in statements),
            lambda statements: truth.groups(all_of(statements)),
        )
    return found
