"""Each construct's meaning against SWI-Prolog, on random rules and scenes, and its English and its bits by hand."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from datagen.features.objects.spec import LIKENESSES
from datagen.prolog.judging import verdicts
from tests.symbolic_scenes import BLUE, LANGUAGE, SQUARE, Thing, random_scenes, truth_of
from tests.symbolic_scenes import NAMES as PLAIN_NAMES
from trainables.rules.grammar import distances as d
from trainables.rules.grammar import numbers as n
from trainables.rules.grammar import properties as p
from trainables.rules.grammar import relations as r
from trainables.rules.grammar import statements as s
from trainables.rules.grammar.construct import CONSTRUCTS, construct, from_json, to_json, within
from trainables.rules.grammar.words import Names, atom
from trainables.rules.grammar.writing import in_english, in_prolog, library
from trainables.rules.scenes import LAYOUTS
from trainables.rules.search import candidates

NAMES = Names(("colour", "shape"), (["red", "it's \\ blue", "Grün"], ["circle", "square"]))
IDENTITIES = [["c0", "c1", "c2"], ["s0", "s1"]]
GRAMMAR = {name for name, cls in CONSTRUCTS.items() if cls.share}
red, blue, circle, square = p.Has(0, 0), p.Has(0, 1), p.Has(1, 0), p.Has(1, 1)
above, same_colour = r.Exceeds("y", False), r.Same((0,))
EARLIER = s.Or((s.And((s.Odd(n.Count()), s.Some((red,)))), s.Layout("vertical")))


def one_of(*values):
    return st.sampled_from(values)


def several(parts, fewest=0, most=2):
    return st.lists(parts, min_size=fewest, max_size=most).map(tuple)


views, view_sets, measures = one_of(0, 1), one_of((0,), (1,), (0, 1)), one_of(*LANGUAGE.measures, "weight")
concepts = one_of(*candidates.concepts(LANGUAGE))
RICH = replace(
    LANGUAGE,
    measures=(*LANGUAGE.measures, "weight", "digit"),
    relations=("fond_of",),
    has_likeness=True,
    has_triples=True,
    levels=(("weight", (-5e-8, 0.0, 1e-7)), ("digit", (0, 2, 3))),
    whole=("digit",),
)
relations, slacks = st.deferred(lambda: one_of(*candidates.relations(RICH))), one_of(*d.SLACKS)
plain = st.one_of(
    concepts,
    one_of(*map(p.InHalf, p.SIDES), *map(p.InPlace, p.PLACES), p.OwnProperty("shiny")),
    one_of(*candidates.levels(RICH)),
    st.builds(d.Between, slacks) | st.builds(d.Equidistant, slacks) | st.builds(d.Nearer, concepts, concepts),
)
extremes = st.builds(p.Extreme, measures, st.booleans(), several(concepts, most=1), one_of(1, 2))
simple = plain | plain.map(p.Lacks) | extremes
partnered = st.builds(p.Partnered, several(relations, 1), several(simple, most=1), one_of(1, 1, 2))
properties = st.deferred(lambda: st.one_of(concepts, simple, partnered, partnered.map(p.Lacks)))
kinds, some_kind = several(properties), several(properties, 1)
numbers = st.one_of(
    st.builds(n.Count, kinds),
    st.builds(n.Variety, views, kinds),
    st.builds(n.Shared, views),
    st.builds(n.Sum, st.just("digit"), kinds),
    st.builds(n.Chains, relations) | st.builds(n.LongestChain, relations),
    st.builds(n.Pairs, several(relations, 1)),
)
literals = st.one_of(
    st.builds(s.Some, some_kind),
    st.builds(s.Every, kinds, some_kind),
    st.builds(s.Most, some_kind),
    st.builds(s.Alike, view_sets, kinds),
    st.builds(
        lambda number, ends: s.Amount(number, *ends), numbers, one_of((2, None), (0, 1), (2, 2), (1, 3))
    ),
    st.builds(s.Odd, numbers),
    st.builds(d.EquallyApart, relations, slacks),
    st.builds(s.More, numbers, numbers),
    st.builds(s.AsMany, numbers, numbers),
    one_of(*map(s.Layout, LAYOUTS), s.Earlier(0)),
)
statements = st.recursive(
    literals,
    lambda inner: st.one_of(
        *(inner.map(kind) for kind in (s.Not, s.SomeGroup, s.EveryGroup)),
        *(several(inner, 2).map(kind) for kind in (s.And, s.Or)),
        st.builds(s.OneOf, inner, inner),
    ),
    max_leaves=3,
)


@pytest.fixture(scope="module")
def truth():
    """Some scenes are empty, and some objects have an unknown colour."""
    rng, scenes = np.random.default_rng(0), random_scenes(40, 0, fewest=0)
    scenes = [
        [each._replace(colour=-1) if rng.random() < 0.1 else each for each in scene] for scene in scenes
    ]
    own = {
        "weight": rng.normal(size=(6, 40)) * 1e-7,
        "shiny": rng.random((6, 40)) < 0.5,
        "fond_of": rng.random((6, 6, 40)) < 0.3,
        "digit": rng.integers(4, size=(6, 40)).astype(float),
        **{name: rng.random((6, 6, 40)) < 0.1 for name in LIKENESSES},
    }
    frames = [((1000, 1000), (1000, 375), (667, 1000))[row % 3] for row in range(40)]
    return truth_of(scenes, {0: EARLIER}, own, frames)


def assert_prolog_agrees(rule, truth):
    pairs = (pair for own in zip(NAMES.concepts, IDENTITIES, strict=True) for pair in zip(*own, strict=True))
    called = " ".join(f"called({atom(name)}, {identity})." for name, identity in pairs)
    facts = [truth.scenes.as_prolog(row, IDENTITIES, NAMES.views) for row in range(len(truth.scenes))]
    program = f"{in_prolog(1, rule, NAMES)}\nvalid(S) :- task_2(S)."
    assert (
        verdicts(program, library() + in_prolog(0, EARLIER, NAMES), called, facts) == truth.of(rule).tolist()
    ), program


@settings(max_examples=150, derandomize=True, deadline=None)
@given(statements)
def test_prolog_gives_a_random_rule_the_same_meaning(truth, rule):
    assert_prolog_agrees(rule, truth)
    assert from_json(to_json(rule)) == rule


def test_halves_and_the_centre_are_those_of_each_image():
    scene = [Thing(300, 187), Thing(400, 188), Thing(400, 360)]
    truth = truth_of([scene] * 3, frames=[(1000, 1000), (1000, 375), (667, 1000)])
    assert truth.of(p.InHalf("lower")).T.tolist() == [[False] * 3, [False, True, True], [False] * 3]
    assert truth.of(p.InHalf("right")).T.tolist() == [[False] * 3, [False] * 3, [False, True, True]]
    assert truth.of(p.Extreme("off_centre", most=False)).argmax(0).tolist() == [2, 1, 2]
    assert_prolog_agrees(s.Some((p.InHalf("lower"), p.Extreme("off_centre", most=False))), truth)
    assert_prolog_agrees(s.Some((p.InHalf("right"),)), truth)


def test_distances_and_chains_by_hand():
    """A row at 100, 300 and 500, whose middle lies 10 off the line, and a blue one far below the first."""
    truth = truth_of(
        [[Thing(100, 100), Thing(120, 800, BLUE), Thing(300, 110), Thing(500, 100, shape=SQUARE)]]
    )

    def holders(part):
        return truth.objects((part,))[:, 0].nonzero()[0].tolist()

    assert holders(d.Between(15)) == [2]
    assert holders(d.Equidistant(15)) == [
        1,
        2,
    ]  # The blue one is 700 from the first, and 713 from the middle.
    assert holders(d.Nearer(square, circle)) == []
    assert holders(d.Nearer(circle, square)) == [0, 1, 3]
    near = r.Near(250)
    assert (truth.of(n.Chains(near))[0], truth.of(n.LongestChain(near))[0]) == (2, 3)
    assert truth.of(d.EquallyApart(near, 15))[0] and not truth.of(d.EquallyApart(same_colour, 120))[0]


def touching(relation, *others):
    return s.Some((red, p.Partnered((relation,), others)))


IN_ENGLISH = {
    s.More(n.Count((red,)), n.Count((blue,))): "There are more red objects than blue ones.",
    s.Not(
        s.AsMany(n.Count((circle,)), n.Count((red, square)))
    ): "There are not exactly as many circles as red squares.",
    s.Amount(n.Variety(0), 3, 3): "There are exactly three colours.",
    s.Not(s.Amount(n.Count(), 2, None)): "There are fewer than two objects.",
    s.Amount(n.Shared(1), 1, None): "There is at least one shape that all groups share.",
    s.Amount(
        n.Pairs((r.Same((0, 1)),)), 1, 1
    ): "There is exactly one pair in which one object has the same colour and shape as the other.",
    s.Not(s.Odd(n.Count((square,)))): "The number of squares is even.",
    s.Most((p.InHalf("upper"),)): "Most objects are in the upper half.",
    s.Some((p.Extreme("size", True), circle)): "The largest object is a circle.",
    s.Some((p.Extreme("x", False, (square,), 2), red)): "The second leftmost square is red.",
    s.Some((red, square, p.InPlace(-1))): "The last object is a red square.",
    s.Every(
        (circle,), (p.Partnered((same_colour,), (square,)),)
    ): "Every circle has the same colour as a square.",
    s.Not(s.Every((), (p.Lacks(blue), p.OwnProperty("shiny")))): "Not every object is not blue and is shiny.",
    s.Some((p.Lacks(p.Partnered((above,), (square,))),)): "There is an object that is above no other square.",
    s.Some(
        (p.Partnered((same_colour,), (), 2),)
    ): "There is an object that has the same colour as at least two other objects.",
    s.Not(s.Some((p.Partnered((r.Opposite(), r.Differs((0, 1)))),))): (
        "There is no object that has another colour or shape than the object as far from the line's other end."
    ),
    s.Every((red,), (p.Lacks(p.Partnered((r.Touches(),), (p.Extreme("y", True),))),)): (
        "Every red object does not touch the lowest object."
    ),
    touching(above, square): "There is a red object that is above a square.",
    touching(r.Near(150), blue): "There is a red object that is within 15% of the image from a blue object.",
    touching(r.Far(400)): "There is a red object that is over 40% of the image away from another object.",
    touching(r.Nearest(), square): "There is a red object that has as its nearest neighbour a square.",
    touching(r.Touches(), p.Extreme("y", True)): "There is a red object that touches the lowest object.",
    touching(r.Inside()): "There is a red object that is inside another object.",
    touching(r.Contains()): "There is a red object that contains another object.",
    touching(r.Aligned("row")): "There is a red object that is in one row with another object.",
    touching(r.Adjacent(True), square): "There is a red object that comes just before a square.",
    touching(r.Grouped(), blue): "There is a red object that is in one group with a blue object.",
    touching(r.OwnRelation("fond_of", False), blue): "There is a red object that is fond of a blue object.",
    s.Or(
        (s.Alike((1,), (red,)), s.Not(s.Earlier(0)))
    ): "All red objects have the same shape; or the rule of task 1 does not hold.",
    s.SomeGroup(s.And((s.Layout("horizontal"), s.Some((red,))))): (
        "There is a group in which (the objects form a row, and there is a red object)."
    ),
    s.Amount(n.Count((p.Partnered((r.Nearest(), same_colour)),)), 2, 2): (
        "There are exactly two objects that have the same colour as their nearest neighbour."
    ),
    s.Some((p.Extreme("area", False, rank=2), red)): "The object with the second least area is red.",
    touching(r.Like(True)): "There is a red object that has the same outline, up to size, as another object.",
    touching(r.Equal("digit"), square): "There is a red object that has the same digit as a square.",
    s.Some((circle, p.Level("digit", "at least", 3))): "There is a circle that has a digit of at least 3.",
    s.Some((p.Extreme("size", True), d.Between(15))): "The largest object is on the line between two others.",
    s.Some((red, d.Equidistant(30))): (
        "There is a red object that is equally far from two others, to within 3% of the image."
    ),
    s.Every(
        (red,), (d.Nearer(square, circle),)
    ): "Every red object is nearer to a square than to any circle.",
    d.EquallyApart(r.Like(), 120): (
        "The pairs in which one object has the same outline as the other are equally far apart, to within 12% "
        "of the image."
    ),
    s.Not(s.Odd(n.Sum("digit"))): "The sum of the digits is even.",
    s.More(n.Sum("digit", (circle,)), n.Sum("digit", (square,))): (
        "The sum of the digits of the circles is greater than the sum of the digits of the squares."
    ),
    s.Amount(
        n.Chains(r.Touches()), 2, 2
    ): "There are exactly two groups in which each object touches the next.",
    s.Amount(n.LongestChain(r.Touches()), 3, None): (
        "There are at least three objects in the largest group in which each object touches the next."
    ),
    s.EveryGroup(s.Not(s.Some((red,)))): "In every group, there is no red object.",
    s.OneOf(
        s.Some((red,)), s.Some((circle,))
    ): "Either there is a red object or there is a circle, but not both.",
}


def test_every_construct_has_its_english_and_its_prolog(truth):
    assert {type(term).__name__ for rule in IN_ENGLISH for term in within(rule)} == GRAMMAR
    assert [in_english(rule, PLAIN_NAMES) for rule in IN_ENGLISH] == list(IN_ENGLISH.values())
    for rule in IN_ENGLISH:
        assert 0 < truth.of(rule).sum() < len(truth.scenes), rule
        assert_prolog_agrees(rule, truth)


def test_the_prolog_is_what_a_person_would_write():
    assert in_prolog(0, touching(above, square), PLAIN_NAMES) == (
        "task_1(S) :- object(S, A), has(A, red), other(S, A, B), has(B, square), above(A, B)."
    )
    assert in_prolog(2, s.More(n.Count((red,)), n.Count((blue,))), PLAIN_NAMES) == (
        "task_3(S) :- how_many(S, [red], N1), how_many(S, [blue], N2), N1 > N2."
    )


def test_a_construct_that_lacks_a_part_is_refused():
    class Mute(s.Statement):
        share = 0.1

        def meaning(self, truth):
            return truth.scenes.count > 0

    with pytest.raises(TypeError, match="Mute lacks english, prolog"):
        construct(Mute)


def test_lengths_form_a_prefix_code():
    for sort in (s.Statement, n.Number, p.Property, r.Relation):
        assert sum(cls.share for cls in CONSTRUCTS.values() if issubclass(cls, sort)) <= 1 + 1e-9, sort
    for lengths in (p.ANY_LENGTH, p.SOME_LENGTH, p.MOSTLY_EMPTY, p.RELATIONS_LENGTH):
        assert sum(lengths) + lengths[-1] <= 1 + 1e-9  # The last share halves from there on.
    for language in (LANGUAGE, RICH):
        assert (2.0 ** -candidates.statements(language, 9).bits).sum() < 1
        assert (2.0 ** -candidates.properties(language)[1]).sum() < 1
    # Some, of one property, which is a concept: one of two views, and one of its three.
    assert s.Some((red,)).bits(LANGUAGE) == pytest.approx(-np.log2(0.26 * 0.52 * 0.48 / 2 / 3))


def test_the_objects_that_satisfy_a_rule():
    truth = truth_of([[Thing(900, 0), Thing(100, 0, shape=SQUARE, group=1), Thing(140, 0, BLUE, group=1)]])

    def witnesses(rule):
        return set(truth.scenes.slots[rule.witnesses(truth) & truth.of(rule)].tolist())

    last_is_round, odd = s.Some((circle, p.InPlace(-1))), s.Odd(n.Count())
    assert witnesses(s.Some((red,))) == witnesses(s.And((odd, s.Some((red,))))) == {0, 1}
    assert witnesses(s.And((last_is_round, s.Not(odd)))) == set()
    assert witnesses(s.Or((last_is_round, s.Every((), (red,))))) == {0}
    assert witnesses(touching(r.Near(50))) == witnesses(s.SomeGroup(s.Amount(n.Count(), 2, 2))) == {1, 2}
