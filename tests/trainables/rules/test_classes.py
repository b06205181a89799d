"""The rules of classes, whose training scenes have a confounder."""

import numpy as np
import pytest

from datagen.common.errors import UserError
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
from trainables.rules.forbidding import Irrelevant, forbidden_by
from trainables.rules.grammar.construct import Truth, to_json
from trainables.rules.grammar.properties import Has
from trainables.rules.grammar.statements import Some
from trainables.rules.grammar.writing import in_english
from trainables.rules.knowledge import StoredRival, TaskRule
from trainables.rules.learning import Examples, Learning
from trainables.rules.near_misses import nearness, second_choices
from trainables.rules.search.find_rule import Effort, find_rule

CONCEPTS = {name: Has(view, at) for view, own in enumerate(NAMES.concepts) for at, name in enumerate(own)}


def some(*names):
    return Some(tuple(CONCEPTS[name] for name in names))


@pytest.fixture(scope="module")
def confounded():
    """The class has a square, and every square is red. Circles have any colour."""
    scenes = [
        [each._replace(shape=CIRCLE) for each in scene] for scene in random_scenes(80, 0, 2, 4, lines=False)
    ]
    for scene in scenes[:40]:
        scene[0] = scene[0]._replace(shape=SQUARE, colour=RED)
    return truth_of(scenes), np.arange(80) < 40


def test_the_confounded_rule_is_a_rival_and_forbidding_its_view_ends_that(confounded):
    truth, labels = confounded
    found = find_rule(truth, labels, LANGUAGE, Effort(1, 16, 8, for_a_class=True))
    assert in_english(found.rule, NAMES) == "There is a square."
    assert in_english(found.rivals[0].rule, NAMES) == "There is a red square." and not found.rivals[0].accepts
    entries = [Irrelevant(view="colour", of=["square"], when=["mine"])]
    hidden = forbidden_by(entries, "mine", NAMES.views, CONCEPTS).hidden_in(
        truth.scenes, np.random.default_rng(0)
    )
    is_circle = truth.scenes.concepts[1] == CIRCLE
    assert (hidden.concepts[:, is_circle] == truth.scenes.concepts[:, is_circle]).all()
    again = find_rule(Truth(hidden, {}), labels, LANGUAGE, Effort(1, 16, 8, for_a_class=True))
    assert again.rule == found.rule and some("square", "red") not in [each.rule for each in again.rivals]
    assert not forbidden_by(entries, "another", NAMES.views, CONCEPTS).of_some


def test_a_class_is_not_well_supported_until_its_scenes_rule_out_the_confounder(confounded):
    truth, labels = confounded
    learning = Learning(LANGUAGE, {}, Effort(1, 16, 8, for_a_class=True), 0.2, lambda own: [""] * len(own))
    varied = truth.scenes.redrawn(np.arange(80), 0, np.random.default_rng(0))
    rules = [learning.rule_for(0, Examples(scenes, labels), None) for scenes in (truth.scenes, varied)]
    assert [(rule.statement, rule.verdict, rule.fits) for rule in rules] == [
        (some("square"), "too few scenes to tell", False),
        (some("square"), "well supported", True),
    ]


@pytest.mark.parametrize(
    "entry", ["sqare", Irrelevant(view="color"), Irrelevant(view="colour", of=["sqare"])]
)
def test_a_misspelt_word_is_refused(entry):
    with pytest.raises(UserError, match="Did you mean"):
        forbidden_by([entry], "mine", NAMES.views, CONCEPTS)


def test_nearness_counts_the_single_changes_that_satisfy_a_rule():
    scenes = truth_of(
        [[Thing(0, 0, BLUE, SQUARE), Thing(99, 0, RED, CIRCLE)], [Thing(0, 0, GREEN, CIRCLE)]]
    ).scenes
    # The square may turn red, one of three colours, or the circle square, one of two shapes.
    assert nearness(scenes, [some("red", "square")], [3, 2]).tolist() == [[pytest.approx(1 / 3 + 1 / 2), 0]]


def test_where_no_rule_accepts_a_rival_decides_and_else_the_more_unusual_near_miss():
    def rule(task, statement, usual, *rivals):
        stored = [StoredRival(rule=to_json(each), accepts=True, objects=[], facts="") for each in rivals]
        return TaskRule(task=task, odds=(1, 1), rule=to_json(statement), usual_nearness=usual, rivals=stored)

    rules = [
        rule(0, some("red", "square"), 0.5, some("green", "square")),
        rule(1, some("blue", "square"), 0.1),
    ]
    scenes = truth_of(
        [[Thing(0, 0, *each)] for each in ((GREEN, SQUARE), (RED, CIRCLE), (BLUE, CIRCLE))]
    ).scenes
    logits = second_choices(-np.ones((3, 2)), scenes, rules, [3, 2])
    assert logits.argmax(1).tolist() == [0, 0, 1] and (logits < 0).all()
    rules[0].rivals = []
    assert second_choices(-np.ones((3, 2)), scenes, rules, [3, 2]).argmax(1).tolist() == [1, 0, 1]
