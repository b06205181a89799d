"""All 46 built-in tasks at full size, against a plain Python reading of the paper's appendix A."""

import json
from collections import Counter
from functools import cache
from typing import NamedTuple
from unittest.mock import patch

import pytest

from datagen.kandy.source import KandySource

SHAPES = ["circle", "triangle", "square"]
COLORS = ["red", "yellow", "green", "cyan", "blue", "magenta"]
DIRECTIONS = {
    "stack": "vertical",
    "stack_reduce_bb": "vertical",
    "side_by_side": "horizontal",
    "side_by_side_reduce_bb": "horizontal",
    "diag_ul_lr": "falling",
    "diag_ll_ur": "rising",
}


class View(NamedTuple):
    """What a person sees. Each object is the set of its three attributes."""

    place: str | None
    line: str | None
    objects: tuple[frozenset, ...]

    @property
    def n(self):
        return len(self.objects)

    @property
    def few(self):
        return self.n in (2, 3)

    def has(self, *words):
        return any(set(words) <= thing for thing in self.objects)

    def at(self, index, *words):
        return set(words) <= self.objects[index]

    def share(self, *options):
        return any(all(option in thing for thing in self.objects) for option in options)


def view(sample):
    ((operator, children),) = json.loads(sample.scene).items()
    place = None
    if operator not in DIRECTIONS:
        place = operator
        if "shape" not in children[0]:
            ((operator, children),) = children[0].items()
    line = DIRECTIONS[operator] if len(children) > 1 else None
    return View(place, line, tuple(frozenset(child.values()) for child in children))


def ends(v):
    return v.at(-1, "red", "triangle")


def elsewhere(v):
    return v.has("red", "triangle") and not ends(v)


def one_size(v):
    return v.share("small", "large")


def one_color(v):
    return v.share(*COLORS)


def exists(word, counts):
    return lambda v: v.has(word), counts, counts, []


def ends_and(word):
    kinds = [elsewhere, lambda v: v.has(word) and not ends(v), lambda v: ends(v) and not v.has(word)]
    return lambda v: ends(v) and v.has(word), "3456", "3456", kinds


def blocks(line):
    return lambda v: v.line == line and v.share("square") and one_size(v), "23", "23", []


def light(v):
    return v.share("circle") and one_size(v) and v.at(0, "red") and v.at(1, "yellow") and v.at(2, "green")


# For each task: its rule, the object counts of positives and of negatives, and the kinds of negative.
KANDY1 = [
    *(exists(word, "1") for word in ["triangle", "square", "circle"]),
    *(exists(word, "1") for word in ["red", "green", "blue", "cyan", "magenta", "yellow"]),
    (ends, "2", "2", [elsewhere, lambda v: not v.has("red", "triangle")]),
    (ends, "3456", "3456", [elsewhere, lambda v: not v.has("red", "triangle")]),
    ends_and("circle"),
    ends_and("blue"),
    (
        lambda v: v.has("triangle") and v.has("square") and one_color(v),
        "2",
        "2",
        [lambda v: v.has("triangle") and v.has("square"), one_color],
    ),
    (
        lambda v: v.objects[0] == v.objects[2],
        "3",
        "3",
        [lambda v: v.objects[0] == v.objects[1], lambda v: v.objects[1] == v.objects[2]],
    ),
    (lambda v: v.at(0, "triangle") and v.at(1, "square") and one_size(v), "2", "2", []),
    (lambda v: v.share("circle") and one_size(v) and one_color(v), "2", "2", []),
    blocks("vertical"),
    blocks("horizontal"),
    (light, "3", "3", []),
]
KANDY2 = [
    (lambda v: v.n == 1, "1", "45", []),
    (lambda v: v.few, "23", "45", []),
    (lambda v: v.n > 1, "23", "1", []),
    (
        lambda v: v.line in ("falling", "rising"),
        "2345",
        "2345",
        [lambda v: v.line == "vertical", lambda v: v.line == "horizontal"],
    ),
    (lambda v: v.line == "vertical", "2345", "2345", [lambda v: v.line == "horizontal"]),
    (
        lambda v: v.line == "vertical" or v.few,
        "2345",
        "145",
        [lambda v: v.line == "horizontal", lambda v: v.line == "falling", lambda v: v.line == "rising"],
    ),
    (
        lambda v: v.line == "falling" and v.few,
        "23",
        "12345",
        [lambda v: v.line == "falling", lambda v: v.few and v.line == "rising"],
    ),
    *(exists(word, "12345") for word in ["triangle", "square", "circle"]),
    (lambda v: v.few and v.share("square"), "23", "12345", [lambda v: v.share("square"), lambda v: v.few]),
    (lambda v: v.line == "vertical" or v.has("circle"), "12345", "12345", []),
    *(exists(word, "12345") for word in ["red", "green", "blue", "yellow", "magenta", "cyan"]),
    (lambda v: v.few and v.has("red", "square"), "23", "12345", [lambda v: v.few]),
    (
        lambda v: v.n > 3 and v.has("blue") and v.has("circle"),
        "45",
        "12345",
        [lambda v: v.n <= 3, lambda v: v.n > 3 and not v.has("blue") and not v.has("circle")],
    ),
    (lambda v: v.share(*SHAPES), "2345", "2345", []),
    (one_color, "2345", "2345", []),
    (one_size, "2345", "2345", []),
    (lambda v: len(set(v.objects)) == 1, "2345", "2345", []),
    (lambda v: v.share(*SHAPES, *COLORS, "small", "large"), "2345", "2345", []),
    (lambda v: one_color(v) and v.has("circle"), "2345", "2345", [one_color, lambda v: v.has("circle")]),
]
APPENDIX = {"kandy1": KANDY1, "kandy2": KANDY2}
SIZES = {"kandy1": {"train": 50, "val": 25, "test": 25}, "kandy2": {"train": 160, "val": 20, "test": 20}}
CONCEPTS = {"kandy1": [*SHAPES, *COLORS, "small", "large"]}
CONCEPTS["kandy2"] = ["one", "few", "many", "diagonal", "horizontal", "vertical", *CONCEPTS["kandy1"]]

every_task = pytest.mark.parametrize(
    ("name", "index"), [(name, index) for name, tasks in APPENDIX.items() for index in range(len(tasks))]
)


source = cache(KandySource)


@cache
def group(name, index):
    """Without the images, which take most of the time and decide no label."""
    with patch("datagen.kandy.source.draw_png", lambda *_, **__: b""):
        return source(name).read_group(index)


def views(name, index, label):
    return [view(sample) for sample in group(name, index).samples if sample.label == label]


@pytest.mark.parametrize(("name", "tasks", "images"), [("kandy1", 20, 2000), ("kandy2", 26, 5200)])
def test_description(name, tasks, images):
    description = KandySource(name).describe()
    assert len(set(description.groups)) == len(APPENDIX[name]) == tasks
    assert (description.kind, description.images, description.concepts) == ("binary", images, CONCEPTS[name])


@every_task
def test_labels_counts_and_negatives(name, index):
    rule, positive_counts, negative_counts, kinds = APPENDIX[name][index]
    positives, negatives = views(name, index, 1), views(name, index, 0)
    assert all(map(rule, positives))
    assert not any(map(rule, negatives))
    assert {str(v.n) for v in positives} == set(positive_counts)
    assert {str(v.n) for v in negatives} == set(negative_counts)
    for kind in kinds:
        assert sum(map(kind, negatives)) >= 4


@every_task
def test_splits_are_balanced_and_share_no_scene(name, index):
    samples = group(name, index).samples
    assert Counter(sample.split for sample in samples) == SIZES[name]
    for split, size in SIZES[name].items():
        assert abs(2 * sum(sample.label for sample in samples if sample.split == split) - size) <= 1
    assert len({(view(sample), sample.split) for sample in samples}) == len(set(map(view, samples)))
    assert all(sample.supervised for sample in samples)


@every_task
def test_true_concepts(name, index):
    for sample in group(name, index).samples:
        v = view(sample)
        seen = set().union(*v.objects)
        if name == "kandy2":
            seen.add("one" if v.n == 1 else "few" if v.few else "many")
            seen.add("diagonal" if v.line in ("falling", "rising") else v.line)
        assert sample.concepts == tuple(int(concept in seen) for concept in CONCEPTS[name])


def test_arrangements_of_kandy1():
    lines = {15: "vertical", 16: "horizontal", 17: "vertical", 18: "horizontal", 19: "vertical"}
    for index in [*range(9), *lines]:
        both = views("kandy1", index, 0) + views("kandy1", index, 1)
        assert {v.place for v in both} == {"in", "quadrant_ul", "quadrant_ur", "quadrant_ll", "quadrant_lr"}
        assert {v.line for v in both} == {lines.get(index)}
    for index in range(9, 13):
        assert {view(sample).line for sample in group("kandy1", index).samples} == {"horizontal"}
    assert all(len(set(v.objects)) == 2 for v in views("kandy1", 14, 0))
    assert all(v.share("circle") for v in views("kandy1", 19, 0))


def test_both_sides_of_a_disjunction_occur_alone():
    assert {(v.line == "vertical", v.few) for v in views("kandy2", 5, 1)} >= {(True, False), (False, True)}
    pairs = {(v.line == "vertical", v.has("circle")) for v in views("kandy2", 11, 1)}
    assert pairs >= {(True, False), (False, True)}
    triples = {(v.share(*SHAPES), one_color(v), one_size(v)) for v in views("kandy2", 24, 1)}
    assert triples >= {(True, False, False), (False, True, False), (False, False, True)}


def test_the_ten_traffic_lights_are_redrawn_with_a_note():
    lights = [sample for sample in source("kandy1").read_group(19).samples if sample.label]
    assert Counter(split for split, _ in {(s.split, s.scene) for s in lights})["train"] == 5
    assert len({sample.scene for sample in lights}) == 10
    assert len({sample.image for sample in lights}) == 50
    (note,) = group("kandy1", 19).notes
    assert "Task 19 (traffic light): 10 distinct positive scenes" in note
    assert group("kandy1", 10).notes == []
