"""The search and its confidence, against rules that plain Python labels with."""

from dataclasses import replace
from itertools import combinations, permutations

import numpy as np
import pytest

from tests.symbolic_scenes import (
    BLUE,
    CIRCLE,
    GREEN,
    LANGUAGE,
    NAMES,
    RED,
    SQUARE,
    Thing,
    random_scenes,
    truth_of,
)
from trainables.explanations import Verdict
from trainables.rules.confidence import confidence
from trainables.rules.describing import described
from trainables.rules.grammar.construct import Truth
from trainables.rules.grammar.numbers import Count
from trainables.rules.grammar.properties import Has, InPlace
from trainables.rules.grammar.statements import Amount, And, Earlier, Every, Odd, Or, Some
from trainables.rules.grammar.writing import in_english
from trainables.rules.learning import Examples, Learning
from trainables.rules.search.find_rule import Effort, find_rule

EFFORT = Effort(1, 16, 8)


def coloured(scene, colour):
    return [each for each in scene if each.colour == colour]


def shaped(scene, shape):
    return [each for each in scene if each.shape == shape]


def in_line(scene):
    tall = 2 * np.ptp([each.x for each in scene]) < np.ptp([each.y for each in scene])
    return sorted(scene, key=lambda each: each.y if tall else each.x)


def is_largest(thing, scene):
    return all(thing.side >= other.side for other in scene)


TRUE_RULES = {
    "There is a red square.": lambda s: bool(shaped(coloured(s, RED), SQUARE)),
    "There are two to three objects.": lambda s: 2 <= len(s) <= 3,
    "The last object is a circle.": lambda s: in_line(s)[-1].shape == CIRCLE,
    "All objects have the same colour.": lambda s: len({each.colour for each in s}) == 1,
    "There is no red object.": lambda s: not coloured(s, RED),
    "There is a red object; or there are at least five objects.": lambda s: (
        len(s) > 4 or bool(coloured(s, RED))
    ),
    "There are more red objects than blue ones.": lambda s: len(coloured(s, RED)) > len(coloured(s, BLUE)),
    "The largest object is green.": lambda s: any(is_largest(each, s) for each in coloured(s, GREEN)),
    "Every circle has the same colour as a square.": lambda s: all(
        coloured(shaped(s, SQUARE), each.colour) for each in shaped(s, CIRCLE)
    ),
    "There is an object that has the same colour as at least two other objects.": lambda s: any(
        a.colour == b.colour == c.colour for a, b, c in combinations(s, 3)
    ),
    "There is a square that is below a red object.": lambda s: any(
        a.colour == RED and b.shape == SQUARE and a.y < b.y for a, b in permutations(s, 2)
    ),
    "Either there is a red object or there is a blue circle, but not both.": lambda s: (
        bool(coloured(s, RED)) != bool(shaped(coloured(s, BLUE), CIRCLE))
    ),
    "In every group, there is a circle.": lambda s: (
        {o.group for o in s} == {o.group for o in shaped(s, CIRCLE)}
    ),
}


@pytest.mark.parametrize("flipped", [0, 0.1])
@pytest.mark.parametrize("english", TRUE_RULES)
def test_the_search_finds_the_true_rule_even_among_wrong_labels(english, flipped):
    seen, new = random_scenes(300, 1), random_scenes(300, 2)
    labels = np.array([TRUE_RULES[english](scene) for scene in seen]) ^ (np.arange(300) < flipped * 300)
    rule = find_rule(truth_of(seen), labels, LANGUAGE, EFFORT).rule
    agreement = np.mean(truth_of(new).of(rule) == [TRUE_RULES[english](scene) for scene in new])
    if flipped:
        assert agreement > 0.92  # The labels that it was given agree 0.9.
    else:
        assert (agreement, in_english(rule, NAMES)) == (1, english)


def two(first, second):
    return [Thing(100, 100, *first), Thing(300, 100, *second)]


def test_what_all_positives_share_is_kept_though_no_negative_demands_it():
    # Negatives have no square at all, so "some square" fits. But every positive's square is also red.
    positives = [two((RED, SQUARE), (at % 2 + 1, CIRCLE)) for at in range(20)]
    negatives = [two((at % 3, CIRCLE), (at // 3 % 3, CIRCLE)) for at in range(20)]
    rule = find_rule(truth_of(positives + negatives), np.arange(40) < 20, LANGUAGE, EFFORT).rule
    probes = [two((RED, SQUARE), (BLUE, CIRCLE)), two((GREEN, SQUARE), (BLUE, CIRCLE))]
    assert truth_of(probes).of(rule).tolist() == [True, False]


def test_an_earlier_rule_is_reused_where_that_is_shorter():
    earlier = Or((Some((Has(0, RED), InPlace(1))), And((Odd(Count()), Every((), (Has(1, SQUARE),))))))
    truth = truth_of(random_scenes(200, 3), {4: earlier})
    labels = truth.of(earlier) & (truth.scenes.count > 2)
    rule = find_rule(truth, labels, replace(LANGUAGE, earlier=(4,)), EFFORT).rule
    assert set(rule.parts) == {Amount(Count(), 3, None), Earlier(4)}


def test_a_confounded_rule_is_a_rival_with_a_scene_that_parts_the_two():
    scenes = [
        [each._replace(shape=SQUARE if each.colour == RED else CIRCLE) for each in scene]
        for scene in random_scenes(24, 4)
    ]
    labels = np.array([bool(coloured(scene, RED)) for scene in scenes])
    found = find_rule(truth_of(scenes), labels, LANGUAGE, EFFORT)
    rivals = {each.rule: each for each in found.rivals}
    assert {Some((Has(0, RED),)), Some((Has(1, SQUARE),))} <= {found.shortest, found.rule, *rivals}
    for rule, rival in rivals.items():
        own = Truth(rival.scene, {})
        assert (own.of(rule)[0], own.of(found.rule)[0]) == (rival.accepts, not rival.accepts)


def test_a_rule_that_the_data_settles_has_no_rival():
    scenes = random_scenes(200, 5)
    assert not find_rule(
        truth_of(scenes), np.array([bool(coloured(s, RED)) for s in scenes]), LANGUAGE, EFFORT
    ).rivals


def test_random_labels_seldom_fit_and_get_probabilities_near_a_half():
    trusts = []
    for seed in range(20):
        truth, labels = truth_of(random_scenes(16, seed)), np.random.default_rng(seed).permutation(16) < 8
        rule = find_rule(truth, labels, LANGUAGE, EFFORT).shortest
        trusts.append(confidence(truth.of(rule), labels, rule.bits(LANGUAGE), 0.2))
    assert sum(each.beats_chance for each in trusts) <= 1
    assert np.median([each.logit for each in trusts]) < 0.2


@pytest.mark.parametrize(
    ("scenes", "errors", "bits", "verdict", "is_significant", "probability"),
    [
        # The error at which 100 right answers have a chance of 2 ** -10.
        (100, 0, 10, Verdict.SUPPORTED, True, 2 ** (-10 / 100)),
        # 8 of 16 can be chosen in 2 ** 13.65 ways, and 13.65 - 8 - 1 > log2(20).
        (16, 0, 8, Verdict.TOO_FEW, True, None),
        (16, 0, 9, Verdict.TOO_FEW, False, None),
        # A long rule without an error is no better off than a short one with one.
        (60, 0, 40, Verdict.TOO_FEW, True, None),
        (60, 1, 20, Verdict.TOO_FEW, True, None),
        (200, 24, 20, Verdict.TOO_FEW, True, 0.7272),  # 200 KL(0.12, 0.2728) = 20 ln 2.
        (2000, 240, 20, Verdict.SUPPORTED, True, None),
        (2000, 600, 20, Verdict.NO_RULE, True, None),
        (200, 80, 10, Verdict.NO_RULE, False, None),
        (6, 3, 6, Verdict.TOO_FEW, False, None),
    ],
)
def test_confidence_allows_for_the_length_of_the_rule(
    scenes, errors, bits, verdict, is_significant, probability
):
    labels = np.arange(scenes) % 2 == 0
    found = confidence(labels ^ (np.arange(scenes) < errors), labels, bits, tolerance=0.2)
    assert (found.verdict, found.is_significant) == (verdict, is_significant)
    if probability:
        assert 1 / (1 + np.exp(-found.logit)) == pytest.approx(probability, abs=1e-3)


@pytest.mark.parametrize(
    ("count", "flipped", "english"),
    [
        (120, 0, "There is a red object."),
        (40, 2, "Too few scenes to tell. The best rule so far gets 2 of 40 wrong: There is a red object."),
        (300, 75, "No rule found. The closest gets 75 of 300 wrong: There is a red object."),
        (100, 50, "No rule found. On 100 scenes, none does better than chance."),
        (6, 0, "Too few scenes to tell. On 6 scenes, none does better than chance."),
    ],
)
def test_a_rule_comes_with_its_verdict_and_only_if_it_beats_chance(count, flipped, english):
    scenes = random_scenes(count, 1, most=3)
    labels = np.array([bool(coloured(scene, RED)) for scene in scenes]) ^ (np.arange(count) < flipped)
    learning = Learning(LANGUAGE, {}, EFFORT, 0.2, lambda scenes: [""] * len(scenes))
    shown = described(learning.rule_for(0, Examples(truth_of(scenes).scenes, labels), None), NAMES).as_json()
    assert shown["english"] == english
    assert shown["prolog"] == ("task_1(S) :- some(S, [red])." if "red" in english else "")
    assert shown["fits"] == (shown["verdict"] == "well supported") == (count == 120)
