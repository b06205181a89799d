"""The terms that a search starts from. They depend on the language alone, so they are listed and priced once."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations, permutations, product
from typing import NamedTuple

import numpy as np

from trainables.rules.grammar import relations as related
from trainables.rules.grammar.construct import Language
from trainables.rules.grammar.numbers import Count, Number, Pairs, Shared, Variety
from trainables.rules.grammar.properties import (
    PLACES,
    SIDES,
    Extreme,
    Has,
    InHalf,
    InPlace,
    Kind,
    Lacks,
    OwnProperty,
    Partnered,
    Property,
)
from trainables.rules.grammar.relations import DISTANCES, Relation
from trainables.rules.grammar.statements import (
    Alike,
    Amount,
    AsMany,
    Every,
    Layout,
    More,
    Most,
    Odd,
    Some,
    Statement,
)
from trainables.rules.scenes import LAYOUTS

_MOST_KINDS = 250
"""Of two concepts, or of three. Beyond that, they are grown and not listed."""


class Listed(NamedTuple):
    statements: Sequence[Statement]
    bits: np.ndarray
    for_groups: int
    """So many, from the first, are also asked of each object group."""


def concepts(language: Language) -> list[Has]:
    return [Has(view, concept) for view in language.views for concept in language.concepts[view]]


def kinds(language: Language, size: int) -> list[Kind]:
    """Those with one concept from each of `size` views."""
    by_view = [[Has(view, concept) for concept in language.concepts[view]] for view in language.views]
    found: list[Kind] = [parts for views in combinations(by_view, size) for parts in product(*views)]
    return found if len(found) <= _MOST_KINDS else []


def plain_properties(language: Language) -> list[Property]:
    """Those that an object has whatever the others are."""
    return [*concepts(language), *map(InHalf, SIDES), *map(OwnProperty, language.properties)]


def extremes(language: Language, among: Kind = (), rank: int = 1) -> list[Property]:
    return [Extreme(name, most, among, rank) for name in language.measures for most in (True, False)]


def _view_sets(language: Language) -> list[tuple[int, ...]]:
    return [views for size in range(len(language.views)) for views in combinations(language.views, size + 1)]


def likenesses(language: Language) -> list[Relation]:
    return [kind(views) for views in _view_sets(language) for kind in (related.Same, related.Differs)]


def _neighbourhoods(language: Language) -> list[Relation]:
    """The relations of place that single out a few partners."""
    return [
        *(related.Near(distance) for distance in DISTANCES[2:26:3]),
        *(related.Nearest(), related.Touches(), related.Inside(), related.Contains(), related.Opposite()),
        *(related.Aligned("row"), related.Aligned("column"), related.Grouped()),
        *(related.Adjacent(True), related.Adjacent(False)),
        *(related.OwnRelation(name, backwards) for name in language.relations for backwards in (False, True)),
    ]


def relations(language: Language) -> list[Relation]:
    orders = [related.Exceeds(name, more) for name in language.measures for more in (False, True)]
    return [*likenesses(language), *orders, *_neighbourhoods(language), *map(related.Far, DISTANCES[20::4])]


def _like_partners(language: Language) -> list[Partnered]:
    """Having partners of any kind, by the views in which they agree or differ."""
    chosen: list[tuple[Relation, ...]] = [(each,) for each in likenesses(language)]
    for one, other in permutations(language.views, 2):
        chosen.append((related.Same((one,)), related.Differs((other,))))
    chosen += [
        (related.Differs((one,)), related.Differs((other,))) for one, other in combinations(language.views, 2)
    ]
    return [Partnered(parts, (), least) for parts in chosen for least in (1, 2)]


@lru_cache(8)
def properties(language: Language) -> tuple[list[Property], np.ndarray]:
    """All that a scan tries on an object, with their bits."""
    single: list[Kind] = [(each,) for each in concepts(language)]
    ends: list[Kind] = [(each,) for each in (*extremes(language), InPlace(1), InPlace(-1))]
    found = [*plain_properties(language), *map(InPlace, PLACES), *extremes(language, rank=2)]
    found += [each for among in ((), *single) for each in extremes(language, among)]
    found += _like_partners(language)
    for relation in relations(language):
        found += [Partnered((relation,), others) for others in ((), *single, *ends)]
        found += [Partnered((relation,), others, 2) for others in ((), *single)]
        found += [Partnered((relation,), (), 3)]
        found += [Partnered((relation, like)) for like in likenesses(language) if like != relation]
    return found, np.array([each.bits(language) for each in found])


def subjects(language: Language) -> list[Kind]:
    """The kinds that a scan starts from."""
    single = [*plain_properties(language), *map(Lacks, concepts(language)), *extremes(language)]
    return [(), *((each,) for each in (*single, InPlace(1), InPlace(-1))), *kinds(language, 2)]


def amounts(number: Number, most: int) -> Iterator[Statement]:
    for value in range(1, most + 1):
        yield from (Amount(number, value, None), Amount(number, 0, value), Amount(number, value, value))
    yield Odd(number)


def _about_a_list(language: Language, most: int) -> Iterator[Statement]:
    """All that looks at the objects as a whole, or at the concepts of one object at a time."""
    yield from amounts(Count(), most)
    yield from (Amount(Count(), *ends) for ends in combinations(range(1, min(most, 9) + 1), 2))
    yield from map(Layout, LAYOUTS)
    yield from map(Alike, _view_sets(language))
    for size in (1, 2, 3):
        for kind in kinds(language, size):
            yield from (Some(kind), Every((), kind))
            yield from (Some((*kind, InPlace(place))) for place in PLACES if abs(place) + size <= 4)


def _about_numbers(language: Language, most: int) -> Iterator[Statement]:
    numbers: list[Number] = [Count((each,)) for each in plain_properties(language)]
    numbers += map(Variety, language.views)
    for number in numbers:
        yield from amounts(number, min(most, 6))
    for view in language.views:
        yield from amounts(Shared(view), 1)
        yield from (Alike((view,), (each,)) for each in concepts(language) if each.view != view)
    yield from (Most((each,)) for each in plain_properties(language))
    yield from (More(*pair) for pair in permutations(numbers, 2))
    yield from (AsMany(*pair) for pair in combinations(numbers, 2))


def _about_partners(language: Language) -> Iterator[Statement]:
    for each in _like_partners(language):
        yield from (Some((each,)), Every((), (each,)))
        if each.least == 1:
            yield from amounts(Pairs(each.relations), 2)


@lru_cache(8)
def statements(language: Language, most: int) -> Listed:
    """For scenes of up to `most` objects."""
    first = list(_about_a_list(language, most))
    found = [*first, *_about_numbers(language, most), *_about_partners(language)]
    return Listed(found, np.array([each.bits(language) for each in found]), len(first))
