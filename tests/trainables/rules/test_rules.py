"""The rule language against SWI-Prolog, and the search against rules that plain Python labels with."""

from itertools import permutations, product
from pathlib import Path

import numpy as np
import pytest

import trainables.rules
from datagen.prolog.judging import verdicts
from trainables.rules.language import Truth, negated, witnesses
from trainables.rules.literals import grown, pairings, plain
from trainables.rules.scenes import Scenes
from trainables.rules.search import Effort, find_rule
from trainables.rules.wording import Wording, atom

VIEWS, NAMES = ("colour", "shape"), (["red", "it's \\ blue", "Grün"], ["round", "square"])
WORDING, SIZES, EFFORT = Wording(VIEWS, NAMES), (3, 2), Effort(1, 16, 8)
RED, ROUND, SQUARE = ("has", 0, 0), ("has", 1, 0), ("has", 1, 1)
MEANINGS = {name[1:] for name in vars(Truth) if name[0] == "_" and name[1] != "_"} - {"answer", "place"}


def random_scenes(count, seed, fewest=0):
    """Lists of (x, y, group, colour, shape): on lines of any direction, or scattered."""
    rng, scenes = np.random.default_rng(seed), []
    for _ in range(count):
        step, size = [(1, 0), (0, 1), (1, 1), (1, -1), None, None][rng.integers(6)], rng.integers(fewest, 7)
        places = (
            np.outer(np.arange(size) * 90 - 200, step) + 400 + rng.integers(-7, 8, (size, 2))
            if step
            else rng.integers(0, 1000, (size, 2))
        )
        colours = rng.integers(3, size=size) if rng.random() < 0.7 else np.full(size, rng.integers(3))
        scenes.append(
            [
                (*place, rng.integers(2), colour, rng.integers(2))
                for place, colour in zip(places, colours, strict=True)
            ]
        )
    return scenes


def truth_of(scenes, rules=None):
    table = np.zeros((6, 7, len(scenes)), int)
    for column, scene in enumerate(scenes):
        table[:, : len(scene), column] = np.array([(1, *each) for each in scene]).reshape(-1, 6).T
    slots = np.broadcast_to(np.arange(7)[:, None], table.shape[1:])
    return Truth(Scenes.in_order(table[0] > 0, slots, *table[1:4], table[4:]), rules or {})


def names_in(term):
    return {term[0], *(name for part in term if isinstance(part, tuple) and part for name in names_in(part))}


def test_prolog_gives_every_kind_of_term_the_same_meaning():
    earlier = ("or", ("and", ("odd",), ("some", RED)), ("layout", "vertical"))
    truth, rng = truth_of(random_scenes(60, 0), {0: earlier}), np.random.default_rng(0)
    terms = [
        term
        for term, _ in [
            *plain(truth, SIZES),
            *pairings(SIZES),
            *grown(truth, SIZES, lambda _, bits: rng.random(len(bits))),
        ]
    ]
    terms += [
        ("some_pair", ("and", (way,), ("first", RED), ("not", ("near", 150)))) for way in ("above", "beside")
    ]
    terms += [
        ("some_group", ("and", ("task", 0), ("not", ("alike", 1)))),
        ("not", ("and", ("odd",), ("some", RED))),
    ]
    by_kind = {}
    for at in rng.permutation(len(terms)):
        by_kind.setdefault(terms[at][0], []).append(terms[at])
    chosen = [term for own in by_kind.values() for term in own[:10]] + terms[-4:]
    assert set().union(*map(names_in, chosen)) >= MEANINGS

    identities = [[f"c{view}{at}" for at in range(size)] for view, size in enumerate(SIZES)]
    called = " ".join(
        f"called({atom(n)}, {i})."
        for own in zip(NAMES, identities, strict=True)
        for n, i in zip(*own, strict=True)
    )
    library = Path(trainables.rules.__file__).with_name("library.pl").read_text() + WORDING.prolog(0, earlier)
    facts = [truth.scenes.as_prolog(row, identities, VIEWS) for row in range(len(truth.scenes))]
    for number, term in enumerate(chosen):
        term = negated(term) if number % 3 == 0 else term
        program = WORDING.prolog(1, term) + " valid(S) :- task_2(S)."
        assert verdicts(program, library, called, facts) == truth.of_scenes(term).tolist(), program


IN_ENGLISH = {
    ("not", ("and", ("odd",), ("some", RED))): (
        "It is false that (the number of objects is odd, and some object is red)."
    ),
    ("count", 1, 1): "There is exactly 1 object.",
    ("count", 0, 3): "There are at most 3 objects.",
    ("layout", "horizontal"): "The objects form a row.",
    ("layout", "rising"): "The objects form a rising diagonal.",
    ("every", ("and", RED, ("not", ROUND))): "Every object is red and not round.",
    ("at_least", 2, SQUARE): "At least 2 objects are square.",
    ("at", -2, RED): "The last but one object is red.",
    ("or", ("alike", 1), ("task", 2)): "All objects have the same shape; or the rule of task 3 holds.",
    ("varied", 0): "No two objects have the same colour.",
    ("mirrored", (0, 1), "or"): "The line reads the same from both ends in colour or shape.",
    ("some_pair", ("and", ("above",), ("second", RED))): (
        "There are two objects where the first is straight above the second and the second is red."
    ),
    ("each_paired", ("not", ("near", 150))): (
        "Each object is the first of a pair where they are over 15% of the image apart."
    ),
    ("two_pairs", ("beside",), ("and", ("same", 0), ("first", ROUND))): (
        "There are two objects where the first is straight left of the second, and two others where the colour "
        "is the same and the first is round."
    ),
    ("some_group", ("odd",)): "In some group (the number of objects is odd).",
    ("every_group", ("not", ("some", RED))): "In every group (no object is red).",
    ("groups_share", 1): "Some shape is in every group.",
}


def test_every_kind_of_term_has_its_own_english():
    assert set().union(*map(names_in, IN_ENGLISH)) >= MEANINGS
    assert {term: WORDING.english(term) for term in IN_ENGLISH} == IN_ENGLISH


def in_line(scene):
    tall = 2 * np.ptp([o[0] for o in scene]) < np.ptp([o[1] for o in scene])
    return sorted(scene, key=lambda each: each[int(tall)])


def in_every_order(term):
    """The same rule, with the parts of each `and` and `or` in any order."""
    if not isinstance(term, tuple):
        return [term]
    orders = permutations(term[1:]) if term[0] in ("and", "or") else [term[1:]]
    return [(term[0], *parts) for order in orders for parts in product(*map(in_every_order, order))]


TRUE_RULES = {
    "Some object is red and square.": lambda s: any(o[3:] == (0, 1) for o in s),
    "There are 2 to 3 objects.": lambda s: 2 <= len(s) <= 3,
    "The last object is round.": lambda s: in_line(s)[-1][4] == 0,
    "All objects have the same colour.": lambda s: len({o[3] for o in s}) == 1,
    "No object is red.": lambda s: all(o[3] != 0 for o in s),
    "Some object is red; or there are at least 5 objects.": lambda s: len(s) > 4 or any(o[3] == 0 for o in s),
    "There are two objects where the colour is the same and the shape differs.": lambda s: any(
        a[3] == b[3] and a[4] != b[4] for a, b in permutations(s, 2)
    ),
    "In every group (some object is round).": lambda s: {o[2] for o in s} == {o[2] for o in s if o[4] == 0},
}


@pytest.mark.parametrize("flipped", [0, 0.1])
@pytest.mark.parametrize("english", TRUE_RULES)
def test_the_search_finds_the_true_rule_even_among_wrong_labels(english, flipped):
    seen, new = random_scenes(300, 1, fewest=1), random_scenes(300, 2, fewest=1)
    labels = np.array([TRUE_RULES[english](scene) for scene in seen]) ^ (np.arange(300) < flipped * 300)
    rule = find_rule(truth_of(seen), labels, SIZES, EFFORT)
    agreement = np.mean(truth_of(new).of_scenes(rule) == [TRUE_RULES[english](scene) for scene in new])
    if flipped:
        assert agreement > 0.92  # The labels that it was given agree 0.9.
    else:
        assert agreement == 1 and english in map(WORDING.english, in_every_order(rule))


def test_what_all_positives_share_is_kept_though_no_negative_demands_it():
    def two(first, second):
        return [(100, 100, 0, *first), (300, 100, 0, *second)]

    # Negatives have no square at all, so "some square" fits. But every positive's square is also red.
    positives = [two((0, 1), (at % 2 + 1, 0)) for at in range(20)]
    negatives = [two((at % 3, 0), (at // 3 % 3, 0)) for at in range(20)]
    rule = find_rule(truth_of(positives + negatives), np.arange(40) < 20, SIZES, EFFORT)
    assert truth_of([two((0, 1), (1, 0)), two((2, 1), (1, 0))]).of_scenes(rule).tolist() == [True, False]


def test_an_earlier_rule_is_reused_where_that_is_shorter():
    earlier = ("or", ("at", 1, RED), ("and", ("odd",), ("every", SQUARE)))
    truth = truth_of(random_scenes(200, 3), {4: earlier})
    rule = find_rule(truth, truth.of_scenes(earlier) & (truth.scenes.count > 2), SIZES, EFFORT)
    assert sorted(rule[1:], key=str) == [("count", 3, None), ("task", 4)]


def test_the_objects_that_satisfy_a_rule():
    truth = truth_of([[(900, 0, 0, 0, 0), (100, 0, 1, 0, 1), (140, 0, 1, 1, 0)]])
    assert witnesses(truth, ("some", RED)) == witnesses(truth, ("and", ("odd",), ("some", RED))) == {0, 1}
    assert witnesses(truth, ("and", ("at", -1, ROUND), ("not", ("odd",)))) == set()
    assert witnesses(truth, ("or", ("at", -1, ROUND), ("every", RED))) == {0}
    assert (
        witnesses(truth, ("some_pair", ("near", 50)))
        == witnesses(truth, ("some_group", ("count", 2, 2)))
        == {1, 2}
    )
