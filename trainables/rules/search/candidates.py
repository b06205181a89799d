"""The terms that a search starts from. They depend on the language alone, so they are listed and priced once."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations, permutations, product
from typing import NamedTuple

import numpy as np

from trainables.rules.grammar import relations as related
from trainables.rules.grammar.construct import Language
from trainables.rules.grammar.distances import SLACKS, Between, EquallyApart, Equidistant, Nearer
from trainables.rules.grammar.numbers import Chains, Count, LongestChain, Number, Pairs, Shared, Sum, Variety
from trainables.rules.grammar.properties import (
    BOUNDS,
    PLACES,
    SIDES,
    Extreme,
    Has,
    InHalf,
    InPlace,
    Kind,
    Lacks,
    Level,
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
_ALL_SETS_UP_TO = 6
"""Of more views, only one or two are compared at once."""
_MOST_SUM = 60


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
    return [
        *concepts(language),
        *map(InHalf, SIDES * language.has_places),
        *map(OwnProperty, language.properties),
    ]


def levels(language: Language) -> list[Property]:
    return [
        Level(name, bound, value)
        for name, values in language.levels
        for bound in BOUNDS
        for value in values
        if bound != "exactly" or name in (*language.whole, "corners")
    ]


def _main_measures(language: Language) -> list[str]:
    return [name for name in language.measures if name not in language.of_outlines]


def _places(language: Language, *places: int) -> list[Property]:
    return [InPlace(place) for place in places if language.has_places]


def _among_others(language: Language) -> list[Property]:
    """Those that compare distances."""
    if not (language.has_places and language.has_triples):
        return []
    alike = [(one, other) for one, other in permutations(concepts(language), 2) if one.view == other.view]
    ends = permutations([Extreme("size", most) for most in (True, False) if "size" in language.measures], 2)
    exact = [kind(slack) for kind in (Between, Equidistant) for slack in SLACKS]
    return [*exact, *(Nearer(*pair) for pair in (*alike, *ends))]


def extremes(language: Language, among: Kind = (), rank: int = 1) -> list[Property]:
    return [Extreme(name, most, among, rank) for name in _main_measures(language) for most in (True, False)]


def _view_sets(language: Language) -> list[tuple[int, ...]]:
    sizes = range(len(language.views) if len(language.views) <= _ALL_SETS_UP_TO else 2)
    return [views for size in sizes for views in combinations(language.views, size + 1)]


def likenesses(language: Language) -> list[Relation]:
    return [kind(views) for views in _view_sets(language) for kind in (related.Same, related.Differs)]


def _neighbourhoods(language: Language) -> list[Relation]:
    """The relations of place that single out a few partners."""
    return [
        *(related.Near(distance) for distance in DISTANCES[2:26:3]),
        *(related.Nearest(), related.Touches(), related.Inside(), related.Contains(), related.Opposite()),
        *(related.Aligned("row"), related.Aligned("column"), related.Grouped()),
        *(related.Adjacent(True), related.Adjacent(False)),
    ] * language.has_places


def _given(language: Language) -> list[Relation]:
    own = (related.OwnRelation(name, backwards) for name in language.relations for backwards in (False, True))
    return [*own, *map(related.Equal, language.whole)]


def _of_outlines(language: Language) -> list[Relation]:
    return [
        related.Like(scaled, motion)
        for scaled in (False, True)
        for motion in range(3)
        if language.has_likeness
    ]


def _main_relations(language: Language) -> list[Relation]:
    orders = [related.Exceeds(name, more) for name in _main_measures(language) for more in (False, True)]
    far = map(related.Far, DISTANCES[20::4] * language.has_places)
    return [*likenesses(language), *orders, *_neighbourhoods(language), *_given(language), *far]


def relations(language: Language) -> list[Relation]:
    return [*_main_relations(language), *_of_outlines(language)]


def _like_partners(language: Language) -> list[Partnered]:
    """Having partners of any kind, by the views in which they agree or differ."""
    chosen: list[tuple[Relation, ...]] = [(each,) for each in likenesses(language)]
    for one, other in permutations(language.views, 2):
        chosen.append((related.Same((one,)), related.Differs((other,))))
    chosen += [
        (related.Differs((one,)), related.Differs((other,))) for one, other in combinations(language.views, 2)
    ]
    chosen += [(each,) for each in _of_outlines(language)]
    return [Partnered(parts, (), least) for parts in chosen for least in (1, 2)]


@lru_cache(8)
def properties(language: Language) -> tuple[list[Property], np.ndarray]:
    """All that a scan tries on an object, with their bits."""
    single: list[Kind] = [(each,) for each in concepts(language)]
    ends: list[Kind] = [(each,) for each in (*extremes(language), *_places(language, 1, -1))]
    found = [*plain_properties(language), *_places(language, *PLACES), *extremes(language, rank=2)]
    found += [*levels(language), *_among_others(language)]
    found += [
        Extreme(name, most)
        for name in language.of_outlines
        if name in language.measures
        for most in (True, False)
    ]
    found += [each for among in ((), *single) for each in extremes(language, among)]
    found += _like_partners(language)
    for relation in _main_relations(language):
        found += [Partnered((relation,), others) for others in ((), *single, *ends)]
        found += [Partnered((relation,), others, 2) for others in ((), *single)]
        found += [Partnered((relation,), (), 3)]
        found += [Partnered((relation, like)) for like in likenesses(language) if like != relation]
    return found, np.array([each.bits(language) for each in found])


def subjects(language: Language) -> list[Kind]:
    """The kinds that a scan starts from."""
    single = [*plain_properties(language), *map(Lacks, concepts(language)), *extremes(language)]
    return [(), *((each,) for each in (*single, *_places(language, 1, -1))), *kinds(language, 2)]


def amounts(number: Number, most: int) -> Iterator[Statement]:
    for value in range(1, most + 1):
        yield from (Amount(number, value, None), Amount(number, 0, value), Amount(number, value, value))
    yield Odd(number)


def _about_a_list(language: Language, most: int) -> Iterator[Statement]:
    """All that looks at the objects as a whole, or at the concepts of one object at a time."""
    yield from amounts(Count(), most)
    yield from (Amount(Count(), *ends) for ends in combinations(range(1, min(most, 9) + 1), 2))
    yield from map(Layout, LAYOUTS * language.has_places)
    yield from map(Alike, _view_sets(language))
    for size in (1, 2, 3):
        for kind in kinds(language, size):
            yield from (Some(kind), Every((), kind))
            yield from (
                Some((*kind, InPlace(place)))
                for place in PLACES
                if abs(place) + size <= 4 and language.has_places
            )


def _about_numbers(language: Language, most: int) -> Iterator[Statement]:
    numbers: list[Number] = [Count((each,)) for each in plain_properties(language)]
    numbers += map(Variety, language.views)
    for number in numbers:
        yield from amounts(number, min(most, 6))
    for view in language.views:
        yield from amounts(Shared(view), 1) if language.has_places else ()
        yield from (Alike((view,), (each,)) for each in concepts(language) if each.view != view)
    yield from (Most((each,)) for each in plain_properties(language))
    yield from (More(*pair) for pair in permutations(numbers, 2))
    yield from (AsMany(*pair) for pair in combinations(numbers, 2))


def _about_partners(language: Language) -> Iterator[Statement]:
    for each in _like_partners(language):
        yield from (Some((each,)), Every((), (each,)))
        if each.least == 1:
            yield from amounts(Pairs(each.relations), 2)


def _about_sums(language: Language) -> Iterator[Statement]:
    for name in language.whole:
        yield from amounts(Sum(name), _MOST_SUM)
        for view in language.views:
            sums = [Sum(name, (Has(view, concept),)) for concept in language.concepts[view]]
            yield from map(Odd, sums)
            yield from (More(*pair) for pair in permutations(sums, 2))
            yield from (AsMany(*pair) for pair in combinations(sums, 2))


def _about_chains(language: Language, most: int) -> Iterator[Statement]:
    by_place = [related.Touches(), *map(related.Near, DISTANCES[12:21:4])] * language.has_places
    own = (related.OwnRelation(name, False) for name in language.relations)
    for relation in (*by_place, *_of_outlines(language), *own) if language.has_triples else ():
        for number in (Chains(relation), LongestChain(relation)):
            yield from amounts(number, min(most, 6))


def _about_distances(language: Language) -> Iterator[Statement]:
    if language.has_places and language.has_triples:
        for relation in (
            *(related.Same((view,)) for view in language.views),
            *_of_outlines(language),
            *_given(language),
        ):
            yield from (EquallyApart(relation, slack) for slack in SLACKS[:2])


@lru_cache(8)
def statements(language: Language, most: int) -> Listed:
    """For scenes of up to `most` objects."""
    first = list(_about_a_list(language, most))
    found = [*first, *_about_numbers(language, most), *_about_partners(language)]
    found += [*_about_sums(language), *_about_chains(language, most), *_about_distances(language)]
    return Listed(found, np.array([each.bits(language) for each in found]), len(first))
