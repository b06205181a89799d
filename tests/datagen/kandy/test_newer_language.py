"""Shapes from the config, rotation, grounding together, and true concepts from Prolog."""

import csv
import io
import json
import math
from collections import Counter
from random import Random

import numpy as np
import pytest
from PIL import Image

from datagen.common.errors import UserError
from datagen.kandy.config import Config, Shape, read_config
from datagen.kandy.curriculum import read_curriculum
from datagen.kandy.drawing import draw_png
from datagen.kandy.expand import Expander
from datagen.kandy.folder import write_annotations, write_task
from datagen.kandy.folder_source import KandyFolder
from datagen.kandy.scene import Leaf, leaves
from datagen.kandy.source import KandySource
from orchestrator import load_model
from tests.commands import ROOT
from tests.without_ray import sweep_here

EXAMPLE = ROOT / "examples/shapes"
SHAPES = ["triangle", "square", "pentagon", "star", "circle", "oval"]


def example(**sizes):
    return KandySource(str(EXAMPLE / "curriculum.yml"), config=str(EXAMPLE / "config.yml"), **sizes)


def test_labels_and_concepts_agree_with_plain_python():
    source = example(train_size=40, val_size=4, test_size=4)
    assert source.describe().concepts == [*SHAPES, "one_color"]
    for task in range(4):
        for sample in source.read_group(task).samples:
            (objects,) = json.loads(sample.scene).values()
            shapes, colours = ({each[key] for each in objects} for key in ("shape", "color"))
            wanted = [
                "star" in shapes,
                "pentagon" in shapes and "oval" not in shapes,
                len(shapes) == 1,
                len(colours) == 1,
            ]
            assert sample.label == wanted[task]
            assert list(sample.concepts) == [*(shape in shapes for shape in SHAPES), len(colours) == 1]


def test_the_predicates_become_columns_that_are_read_back(tmp_path):
    source = example(train_size=4, val_size=2, test_size=2, tasks=1)
    samples = list(source.read_group(0).samples)
    write_task(tmp_path / "out", 0, samples)
    write_annotations(tmp_path / "out", [samples], ["a star"], [], source.truth.predicates)
    with (tmp_path / "out/train/annotations.csv").open() as file:
        assert all(row["star"] == row["label"] for row in csv.DictReader(file))
    folder = KandyFolder(str(tmp_path / "out"), tmp_path)
    assert folder.describe().concepts == [*SHAPES, "one_color"]
    assert [each.concepts for each in folder.read_group(0).samples] == [each.concepts for each in samples]


def drawn(shape, seed=0, rot_noise=0):
    """The pixels of one object, 80 wide, as x + iy from the middle of the canvas."""
    config = Config(shapes=shape and {"square": shape}, sizes={"big": 80})
    noise = {"noisy_color": False, "noisy_size": False, "rot_noise": rot_noise}
    image = Image.open(io.BytesIO(draw_png(Leaf("square", "red", "big"), config, Random(seed), **noise)))
    ys, xs = np.nonzero(np.asarray(image)[..., 0] == 255)
    return xs - 111.5 + 1j * (ys - 111.5)


@pytest.mark.parametrize(
    ("shape", "area", "box"),
    [
        (Shape("polygon", 3, 270), 3 * math.sqrt(3) / 4, (-34.6, -40, 34.6, 20)),
        (Shape("polygon", 4, 45), 2, (-28.3, -28.3, 28.3, 28.3)),
        (Shape("star", 4, 0), 8 * math.sin(math.pi / 4) / 4, (-28.3, -28.3, 28.3, 28.3)),
        (Shape("ellipse", 2), math.pi / 2, (-40, -20, 40, 20)),
        (Shape("ellipse", 4, 90), math.pi / 4, (-10, -40, 10, 40)),
    ],
)
def test_shapes_have_their_area_and_extent(shape, area, box):
    points = drawn(shape)
    assert len(points) == pytest.approx(area * 40**2, rel=0.02)
    assert (points.real.min(), points.imag.min(), points.real.max(), points.imag.max()) == pytest.approx(
        box, abs=1.6
    )


def test_rotation_is_uniform_within_its_limit_and_keeps_a_squares_side():
    angles = [
        np.degrees(np.angle((drawn(Shape("ellipse", 3), seed, 30) ** 2).sum())) / 2 for seed in range(60)
    ]
    assert -30.5 < min(angles) < -25 and 25 < max(angles) < 30.5 and abs(np.mean(angles)) < 6
    turned = drawn(None, 2, 45)
    assert len(turned) == pytest.approx(80**2, rel=0.01) and turned.real.max() > 45


def scenes(tmp_path, template, count=600):
    head = (
        "- {name: t, samples: 9, train_split: 0.4, val_split: 0.3, negative_set: [{shape: ~}], positive_set: "
    )
    (tmp_path / "c.yml").write_text(f"{head}[{{grid: [{template}]}}]}}")
    (task,) = read_curriculum(tmp_path / "c.yml", Config())
    expander = Expander(Config(), Random(0))
    return [leaves(expander.expand(task.positive_set[0])) for _ in range(count)]


def test_grounding_fills_only_what_is_open_within_its_constraint(tmp_path):
    inner = "{stack: [{size: ~}, {color: yellow}, {repeat_before: {n: 2, list: [{color: ~}]}}]}"
    found = scenes(tmp_path, f"{{ground_together: {{props: {{color: red|blue}}, list: [{inner}]}}}}")
    assert {tuple(each.color for each in scene) for scene in found} == {
        ("red", "yellow", "red", "red"),
        ("blue", "yellow", "blue", "blue"),
    }
    assert any(len({each.size for each in scene}) > 1 for scene in found)


@pytest.mark.parametrize(
    ("operator", "shares"),
    [
        ("random_", {(True, True): 1 / 2, (False, False): 1 / 2}),
        ("subset_", {(True, True): 1 / 3, (True, False): 1 / 3, (False, True): 1 / 3}),
        (
            "random_subset_",
            {(True, True): 1 / 6, (True, False): 1 / 6, (False, True): 1 / 6, (False, False): 1 / 2},
        ),
    ],
)
def test_grounding_some_of_the_time_or_some_properties(tmp_path, operator, shares):
    many = "[{repeat_before: {n: 16, list: [{shape: ~}]}}]"
    found = scenes(
        tmp_path, f"{{{operator}ground_together: {{props: {{shape: ~, color: ~}}, list: {many}}}}}"
    )
    same = Counter(tuple(len({each[at] for each in scene}) == 1 for at in (0, 1)) for scene in found)
    assert {key: count / 600 for key, count in same.items()} == pytest.approx(shares, abs=0.06)


@pytest.mark.parametrize("suffix", ["", "_before"])
def test_a_random_number_of_elements(tmp_path, suffix):
    body = "{min: 1, max: 3, list: [{color: red}, {color: blue}, {color: green}]}"
    picked, sampled = (
        scenes(tmp_path, f"{{random_{name}{suffix}: {body}}}", 100) for name in ("pick", "sample")
    )
    assert set(map(len, picked)) == set(map(len, sampled)) == {1, 2, 3}
    assert all(len({each.color for each in scene}) == len(scene) for scene in picked)
    assert any(len({each.color for each in scene}) < len(scene) for scene in sampled)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("shapes: [a: {type: blob}]", "one of polygon, star, ellipse"),
        ("shapes: [a: {type: polygon, n: 2}]", "whole `n` of 3 or more"),
        ("shapes: [a: {type: star, points: 5}]", "unknown key 'points'"),
        ("concept_predicates: absent.pl", "absent.pl does not exist"),
    ],
)
def test_mistakes_in_a_config(tmp_path, text, message):
    (tmp_path / "config.yml").write_text(text)
    with pytest.raises(UserError, match=message):
        read_config(tmp_path / "config.yml")


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("a(S) :- shell(S).", "a/1: a rule may not use shell/1"),
        ("a(S) :- S > 1.", "a/1: the rule raised type_error"),
        ("label(_).", "label/1 has the name of another concept, or of a column"),
        ("a(_, _).", "0 predicates of one argument"),
    ],
)
def test_mistakes_in_the_predicates(tmp_path, program, message):
    (tmp_path / "c.pl").write_text(program)
    (tmp_path / "config.yml").write_text("concept_predicates: c.pl")
    with pytest.raises(UserError, match=message):
        KandySource("kandy1", config=str(tmp_path / "config.yml"), tasks=1).check()


def test_objects_rules_finds_turned_shapes_by_itself(tmp_path):
    where = {"out": tmp_path / "run", "cache": tmp_path / "cache", "data": EXAMPLE / "curriculum.yml"}
    settings = {"data.config": str(EXAMPLE / "config.yml"), "data.tasks": 3, "search.trials": 1}
    run = sweep_here("scenes", arms=["objects-rules"], overrides=settings, seeds=1, until="final", **where)
    (seed,) = run.results["arms"]["objects-rules"]["seeds"]
    assert seed["metrics"]["avg_accuracy"] > 0.97
    assert min(match["scores"][-1] for match in seed["concept_matches"] if match["true"] < 6) > 0.95
    assert sum(name.startswith("shape_") for name in load_model(run.path).concepts) <= 7
