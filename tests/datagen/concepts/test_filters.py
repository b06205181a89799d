"""Texts are directions in a plane: a cosine of 0.85 is 31.8 degrees, and 0.9 is 25.8."""

import numpy as np
import pytest

from datagen.common.errors import UserError
from datagen.concepts.filters import filter_concepts
from datagen.concepts.spec import Concepts


def filtered(proposed, experiences, degrees, **settings):
    def embed(texts):
        angles = np.radians([degrees[text] for text in texts])
        return np.stack([np.cos(angles), np.sin(angles)], 1) * np.arange(1, len(texts) + 1)[:, None]

    return filter_concepts(proposed, experiences, embed, Concepts(**settings))


def test_long_concepts_and_those_near_a_class_go():
    degrees = {"oak tree": 0, "oaks": 31, "bark": -33, "x" * 30: 90, "an oak tree": 180}
    proposed = {"oak_tree": ["oaks", "bark", "x" * 30, "x" * 31, "an oak tree"]}
    assert filtered(proposed, [["oak_tree"]], degrees) == {"oak_tree": ["bark", "x" * 30]}


def test_a_close_pair_is_merged_into_the_commoner_wording():
    degrees = {"a": 0, "b": 1, "c": 2, "thick fur": 100, "fur": 125, "paws": 73}
    proposed = {"a": ["fur"], "b": ["thick fur", "paws"], "c": ["thick fur", "fur"], "d": ["thick fur"]}
    assert filtered(proposed, [list("abcd")], degrees | {"d": 3}) == {
        "a": ["thick fur"],
        "b": ["thick fur", "paws"],
        "c": ["thick fur"],
        "d": ["thick fur"],
    }


def test_later_experiences_change_nothing_earlier():
    degrees = {"bee": 0, "rose": 90, "tulip": 270, "a flower": 100, "wings": 180, "wing": 190, "kin": 10}
    proposed = {"bee": ["a flower", "wings"], "rose": ["a flower", "wing", "kin"], "tulip": ["wing"]}
    assert filtered(proposed, [["bee"], ["rose", "tulip"]], degrees) == {
        "bee": ["a flower", "wings"],
        "rose": ["wings"],
        "tulip": ["wings"],
    }
    assert filtered(proposed, [["bee", "rose", "tulip"]], degrees)["bee"] == ["wing"]


def test_nothing_is_merged_into_a_concept_that_now_names_a_class():
    degrees = {"bee": 0, "rose": 90, "a flower": 115, "petals": 130}
    kept = filtered({"bee": ["a flower"], "rose": ["petals"]}, [["bee"], ["rose"]], degrees)
    assert kept == {"bee": ["a flower"], "rose": ["petals"]}


def test_thresholds_of_one_turn_the_filters_off():
    settings = {"class_similarity": 1, "concept_similarity": 1}
    assert filtered({"k": ["x", "y"]}, [["k"]], dict.fromkeys("kxy", 45), **settings) == {"k": ["x", "y"]}


@pytest.mark.parametrize(("concepts", "cause"), [([], "no list"), (["bears"], "dropped all.*'bears'")])
def test_a_class_without_a_concept_is_named(concepts, cause):
    with pytest.raises(UserError, match=f"class 'bear' has no concept.*{cause}"):
        filtered(
            {"bee": ["wings"], "bear": concepts},
            [["bee"], ["bear"]],
            {"bee": 0, "wings": 90, "bear": 180, "bears": 181},
        )
