"""Concept files in the shapes that public data sets and spreadsheets give them."""

import json
import os
from pathlib import Path

import pytest

from datagen.common.errors import UserError
from datagen.concepts.files import read_concepts
from datagen.concepts.prompts import questions_about
from datagen.files.matching import Classes
from datagen.tables.class_lists import read_classes

LISTS = {"fish": ["fins", "wet skin"], "toad": ["wet skin", "warts"]}
PAIRS = "fish,fins,{1}\nfish,wet skin,{1}\nfish,warts,{0}\ntoad,fins,{0}\ntoad,wet skin,{1}\ntoad,warts,{1}\n"


def read(tmp_path, text, classes=tuple(LISTS), name="c.csv", **options):
    (tmp_path / name).write_text(text if isinstance(text, str) else json.dumps(text))
    return read_concepts(tmp_path / name, classes, **options)


@pytest.mark.parametrize(
    "text",
    [
        "class,concept,present\n" + PAIRS.format(0, 1),
        "My table\nClass Name,Attribute,Value\n" + PAIRS.format("FALSE", "TRUE"),
        "animal,concept,has\n" + PAIRS.format("", "x"),
        "class,concept,,\nfish,fins,wet skin\ntoad,wet skin,,warts",
        "class,concept\nfish,fins,wet skin\ntoad,wet skin,warts",
        "class,concept 1,concept 2\nfish,fins,wet skin\ntoad,wet skin,warts",
        "class,concepts\nfish,fins; wet skin\ntoad,wet skin|warts",
        "class,concepts\nfish,\"['fins', 'wet skin']\"\ntoad,\"['wet skin', 'warts']\"",
        "fish,fins,wet skin\ntoad,wet skin,warts",
        "fish\tfins\nfish\twet skin\ntoad\twet skin\ntoad\twarts",
        "class,fins,wet skin,warts\nfish,1,1,0\ntoad,0,1,1",
        ";fins;wet skin;warts\nfish;1,0;1,0;0,0\ntoad;0,0;1,0;1,0",
        ",class,fins,wet skin,warts\n0,fish,yes,yes,no\n1,toad,no,yes,yes",
        "species,fins,wet skin,warts\nfish,1,1,-1\ntoad,-1,1,1",
        "concept,fish,toad\nfins,1,0\nwet skin,1,1\nwarts,0,1",
    ],
)
def test_every_shape_of_table_gives_the_same_lists(tmp_path, text):
    assert read(tmp_path, text).by_class == LISTS


@pytest.mark.parametrize(
    "text",
    [
        "class,concept,score\n" + PAIRS.format(0.2, 0.9),
        "class,fins,wet skin,warts\nfish,80,0.6,0.5\ntoad,0,7,9",
    ],
)
def test_numbers_need_a_threshold(tmp_path, text):
    with pytest.raises(UserError, match=r"concepts\.threshold"):
        read(tmp_path, text)
    assert read(tmp_path, text, threshold=0.5).by_class == LISTS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("class,concept,checked\n" + PAIRS.format(0, 1), "'checked' may say whether"),
        (
            "class,concept,present\n" + PAIRS.format(0, 1) + "fish,fins,0",
            "line 8: an earlier row says the opposite",
        ),
        (PAIRS.format(0, 1), "Give the table a header|has a row already"),
        ("class,fins,warts\nfish,1,0\ntoad,l,1", "line 3, column 'fins': 'l' is neither"),
        ("class,concept\nfish,red, or gold\nfish,fins\ntoad,warts", "line 2: 3 cells under 2 columns"),
    ],
)
def test_an_ambiguous_table_is_refused(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, text)


def test_what_is_not_used_is_named(tmp_path):
    lists = read(tmp_path, "class,concept,source\nfish,fins,book\ntoad,warts,\nnewt,tail,web")
    assert lists.skipped == [
        "Columns of c.csv that are not read: source.",
        "Entries in c.csv for classes that are not used: 1, such as 'newt'.",
    ]


def test_several_files_give_their_union(tmp_path):
    (tmp_path / "a.json").write_text('{"fish": {"fins": 1, "warts": 0}, "toad": ["wet skin", "warts"]}')
    (tmp_path / "b.csv").write_text("class,concept\nfish,wet skin\nfish,fins")
    lists = read_concepts([tmp_path / "a.json", tmp_path / "b.csv"], list(LISTS))
    assert lists.by_class == LISTS and lists.skipped == ["Classes that b.csv lacks: 1, such as 'toad'."]


def test_signs_and_synonyms_match_where_that_is_unambiguous(tmp_path):
    keys = ["grizzly bear", "A-", "A+", "n01443537 goldfish, Carassius auratus", "F16"]
    classes = ["grizzly+bear", "A-", "A+", "Carassius_auratus", "f-16"]
    lists = read(tmp_path, {key: [key] for key in keys}, classes, "c.json")
    assert [own for (own,) in lists.by_class.values()] == keys
    with pytest.raises(UserError, match="lacks the class 'A-'"):
        read(tmp_path, {"A+": ["x"]}, ["A-"], "c.json")
    with pytest.raises(UserError, match="both match the class 'crane'"):
        read(tmp_path, {"crane, bird": ["x"], "crane, hoist": ["y"]}, ["crane"], "c.json")


@pytest.mark.parametrize(
    ("numbers", "keys", "wanted"),
    [
        ((1, 2), (1, 2, 3), (1, 2)),
        ((3, 17), range(1, 30), (3, 17)),
        ((1, 2), (0, 1), (0, 1)),
        ((0, 1), (0, 1), (0, 1)),
        ((0, 1), (1, 2), (1, 2)),
        ((1, 2), (0, 1, 2), "could count from 0 or from 1"),
        ((0, 1), (0, 1, 2), "could count from 0 or from 1"),
        ((1, 2), (5, 6), "do not cover"),
        ((), (1, 2), "does not number them"),
    ],
)
def test_numbered_keys(tmp_path, numbers, keys, wanted):
    classes, content = (
        Classes(["a", "b"], numbers=dict(zip("ab", numbers, strict=False))),
        {k: [f"c{k}"] for k in keys},
    )
    if isinstance(wanted, str):
        with pytest.raises(UserError, match=wanted):
            read(tmp_path, content, classes, "c.json")
    else:
        assert list(read(tmp_path, content, classes, "c.json").by_class.values()) == [
            [f"c{k}"] for k in wanted
        ]


@pytest.mark.skipif("ORCHESTRATOR_TEST_DATA" not in os.environ, reason="needs real data")
def test_animals_with_attributes():
    folder = Path(os.environ["ORCHESTRATOR_TEST_DATA"], "awa2-predicates")
    classes = [name.replace("+", " ") for name in read_classes(folder / "classes.txt")]
    binary = read_concepts(folder, classes).by_class
    assert {"black", "white", "stripes", "hooves"} < set(binary["zebra"]) and "flys" not in binary["zebra"]
    values = [
        max(0, float(word)) for word in (folder / "predicate-matrix-continuous.txt").read_text().split()
    ]
    above = read_concepts(folder / "predicate-matrix-continuous.txt", classes, sum(values) / len(values))
    assert above.by_class == binary and "'antelope'" in above.skipped[0]


def test_no_wordnet_id_reaches_a_prompt():
    names = {question.name for question in questions_about(["n01443537", "maillot (n03710637)"])}
    assert names == {"goldfish", "maillot"}
    with pytest.raises(UserError, match=r"words\.txt"):
        questions_about(["n99999999"])
