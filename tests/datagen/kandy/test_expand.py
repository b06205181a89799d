"""Each operator of the template language, and its limits."""

import contextlib
from itertools import permutations, product
from pathlib import Path
from random import Random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from datagen.common.errors import UserError
from datagen.files.text import Document, parse_value
from datagen.kandy.config import Config
from datagen.kandy.expand import Expander
from datagen.kandy.fields import Field
from datagen.kandy.layout import place
from datagen.kandy.scene import leaves
from datagen.kandy.template import parse_template

R, G, B = "{color: red}", "{color: green}", "{color: blue}"
RGB = f"[{R}, {G}, {B}]"
OPEN = "[{color: red|blue}]"


def scenes(template, count=150):
    data = parse_value(template) if isinstance(template, str) else template
    parsed = parse_template(Field(Document(data, Path("tasks.yml")), data), Config())
    expander = Expander(Config(), Random(0))
    return [expander.expand(parsed) for _ in range(count)]


def colors(*entries):
    """Every row that the entries give, as the initials of its colours."""
    rows = scenes(f"stack: [{', '.join(f'{{{entry}}}' for entry in entries)}]")
    return {"".join(leaf.color[0] for leaf in leaves(row)) for row in rows}


@pytest.mark.parametrize("suffix", ["", "_before"])
@pytest.mark.parametrize(
    ("name", "parameters", "expected"),
    [
        ("sample", "n: 2", list(map("".join, product("rgb", repeat=2)))),
        ("pick", "n: 2", ["rg", "rb", "gr", "gb", "br", "bg"]),
        ("first", "n: 2", ["rg"]),
        ("last", "n: 2", ["gb"]),
        ("last", "n: 0", [""]),
        ("repeat", "n: 2", ["rgbrgb"]),
        ("random_repeat", "min: 0, max: 2", ["", "rgb", "rgbrgb"]),
        ("permute", "", list(map("".join, permutations("rgb")))),
        ("shift", "n: 1", ["gbr"]),
        ("shift", "n: -4", ["brg"]),
        ("random_shift", "", ["rgb", "gbr", "brg"]),
        ("mirror", "", ["rgbbgr"]),
        ("palindrome", "", ["rgbgr"]),
        ("store", "alias: a", ["rgb"]),
    ],
)
def test_list_operators(name, parameters, expected, suffix):
    body = f"{{{parameters}, list: {RGB}}}" if parameters else RGB
    assert colors(f"{name}{suffix}: {body}") == set(expected)


def test_before_gives_independent_objects_and_after_identical_ones():
    assert colors(f"repeat: {{n: 2, list: {OPEN}}}") == {"rr", "bb"}
    assert colors(f"repeat_before: {{n: 2, list: {OPEN}}}") == {"rr", "rb", "br", "bb"}
    assert colors(f"store: {{alias: a, list: {OPEN}}}", "recall: {alias: a}") == {"rr", "bb"}
    assert colors(f"store_before: {{alias: a, list: {OPEN}}}", "recall: {alias: a}") == {
        "rr",
        "rb",
        "br",
        "bb",
    }


def test_inner_operators_of_one_step_run_first():
    twice = "repeat_before: {n: 2, list: [{%s: {n: 1, list: [{color: red}, {color: blue}]}}]}"
    assert colors(twice % "pick_before") == {"rr", "bb"}
    assert colors(twice % "pick") == {"rr", "rb", "br", "bb"}


def test_sorting():
    assert colors(f"sort: {{order: asc, keys: [color], list: [{B}, {R}, {G}]}}") == {"rgb"}
    assert colors(f"sort: {{order: DESC, keys: Color, list: {RGB}}}") == {"bgr"}
    mixed = "[{color: red, size: large}, {color: green, size: small}, {color: blue, size: large}]"
    assert colors(f"sort: {{order: desc, keys: [size, color], list: {mixed}}}") == {"brg"}
    assert colors(f"sort: {{order: asc, keys: [n], list: [{{in: [{R}, {G}]}}, {{in: [{B}]}}]}}") == {"brg"}
    assert colors(f"argsort: {{idx: [2, 0, 1], list: {RGB}}}") == {"brg"}


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("color: ~", "rygcbm"),
        ("color: Red", "r"),
        ("color: not_red", "ygcbm"),
        ("color: red | blue", "rb"),
        (f"union: [{R}, {B}, {{color: ~}}]", "rb"),
        ("intersection: [{color: red|blue}, {color: not_red}, {color: ~}]", "b"),
        (f"difference: [{{color: ~}}, {R}, {B}]", "ygcm"),
        ("symmetric_difference: [{color: red|blue}, {color: blue|green}]", "rg"),
    ],
)
def test_open_attributes(entry, expected):
    assert colors(entry) == set(expected)


LINES = "stack side_by_side stack_reduce_bb side_by_side_reduce_bb diag_ul_lr diag_ll_ur"
QUADRANTS = "quadrant_ul quadrant_ur quadrant_ll quadrant_lr"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("any_composition", f"{LINES} {QUADRANTS} grid in random"),
        ("any_displacement", f"{LINES} grid"),
        ("any_line", LINES),
        ("any_diag", "diag_ul_lr diag_ll_ur"),
        ("any_non_diag", "stack side_by_side"),
        ("any_quadrant", QUADRANTS),
        ("quadrant_or_center", f"{QUADRANTS} in"),
    ],
)
def test_open_operators(name, expected):
    assert {scene.operator for scene in scenes(f"{name}: [{R}]")} == set(expected.split())


@pytest.mark.parametrize(
    ("template", "message"),
    [
        (f"stak: [{R}]", "unknown operator 'stak'. Did you mean 'stack'"),
        ("{color: rde}", "unknown color 'rde'. Did you mean 'red'"),
        ("{shape: ~, colour: red}", "unknown key 'colour'. Did you mean 'color'"),
        (f"stack: {R}", "'stack' must be a list"),
        (f"repeat: {{list: {RGB}}}", "'n' is missing"),
        (f"repeat: {{n: 1.5, list: {RGB}}}", "'n' must be a whole number"),
        (f"random_repeat: {{min: 3, max: 2, list: {RGB}}}", "'min' is above 'max'"),
        (f"pick: {{n: 4, list: {RGB}}}", "needs 4 of 3 entries"),
        (f"argsort: {{idx: [3], list: {RGB}}}", "index outside"),
        (f"sort: {{order: up, keys: n, list: {RGB}}}", "'order' must be one of asc, desc, not 'up'"),
        (f"sort: {{order: asc, keys: hue, list: {RGB}}}", "'keys' must be one of n, shape, color, size"),
        (f"argsort: {{idx: 1, list: {RGB}}}", "'idx' must be a list"),
        (f"argsort: {{idx: [0, a], list: {RGB}}}", "each entry of 'idx' must be a whole number"),
        (f"repeat: {RGB}", "'repeat' must be a map with the keys n, list"),
        ("{color: [red]}", "'color' must be text"),
        ("recall: {alias: a}", "recalled before"),
        (f"intersection: [{R}, {B}]", "leaves no color"),
        (f"union: [{{in: [{R}]}}]", "objects only"),
        (f"permute: {RGB}", "3 scenes, not one"),
        (f"in: [{{repeat: {{n: 1000, list: {RGB}}}}}]", "over 1,000 entries"),
    ],
)
def test_mistakes(template, message):
    with pytest.raises(UserError, match=message):
        scenes(template, 1)


@pytest.mark.parametrize(("name", "message"), [("repeat", "objects and nodes"), ("repeat_before", "steps")])
def test_huge_scenes_are_refused_before_they_are_built(name, message):
    template = {"color": "red"}
    for _ in range(8):
        template = {"grid": [{name: {"n": 100, "list": [template]}}]}
    with pytest.raises(UserError, match=message):
        scenes(template, 1)


def test_deep_scenes_are_refused():
    template = {"color": "red"}
    for _ in range(60):
        template = {"in": [template]}
    with pytest.raises(UserError, match="nests over 50"):
        scenes(template, 1)


def operators(inner):
    entries, small = st.lists(inner, max_size=3), st.integers(0, 3)

    def named(names, body):
        return st.builds(lambda name, body: {name: body}, st.sampled_from(names.split()), body)

    def taking(**parameters):
        return st.fixed_dictionaries({**parameters, "list": entries})

    return st.one_of(
        named(
            "any_composition random permute mirror_before palindrome random_shift union difference", entries
        ),
        named("sample pick_before first last repeat repeat_before shift", taking(n=small)),
        named("random_repeat random_repeat_before", taking(min=st.just(1), max=small)),
        named("store store_before", taking(alias=st.just("a"))),
        named("sort", taking(order=st.just("asc"), keys=st.just(["n", "shape"]))),
        named("argsort", taking(idx=st.lists(small, max_size=2))),
    )


sound = [{"color": "red"}, {"shape": None}, {"size": "not_small"}] * 4
templates = st.recursive(
    st.sampled_from([*sound, {"recall": {"alias": "a"}}, 7, {}]), operators, max_leaves=8
)


@settings(
    max_examples=200, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(st.lists(templates, max_size=3))
def test_any_template_gives_a_scene_or_a_user_error(entries):
    with contextlib.suppress(UserError):
        for scene in scenes({"grid": entries}, 3):
            placed = place(scene, Config(), Random(0))
            assert [leaf for leaf, _, _ in placed] == leaves(scene)
            assert all(0 <= x <= 224 and 0 <= y <= 224 for _, x, y in placed)
