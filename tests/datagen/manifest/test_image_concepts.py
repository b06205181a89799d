"""Concept labels for each image, and a subset of the concepts."""

import os
from pathlib import Path

import pytest

from datagen.common.errors import UserError
from datagen.concepts.files import ConceptLists
from datagen.concepts.subset import keep_subset
from datagen.manifest.image_concepts import read_image_concepts
from datagen.tables.settings import Columns

PHOTOS = ["cat/0.png", "cat/1.png", "dog/0.png"]


def labels(source):
    return {s.scene: s.concepts for index in (0, 1) for s in source.read_group(index).samples}


def cub_lines():
    return [f"{image} {a} {image >> (a - 1) & 1} 3 27.7" for image in range(1, 9) for a in (1, 2, 3)]


def test_cubs_own_labels_are_read_only_when_asked_for(build):
    folder, lines = build.cub(), cub_lines()
    before = build.source("cub200", folder).describe()
    lines[13] = "5 2 0 1 0  1.509"
    (folder / "attributes/image_attribute_labels.txt").write_text("\r\n".join(lines[::-1]))
    assert build.source("cub200", folder).describe() == before
    source = build.source("cub200", folder, image_concepts=True)
    description = source.describe()
    assert description.labelled_by_sample and description.concepts == before.all_concepts
    assert (
        description.class_concepts == before.class_concepts and description.fingerprint != before.fingerprint
    )
    found = labels(source)
    assert (found["images/002.Blue_Jay/0.png"], found["images/002.Blue_Jay/1.png"]) == ((1, 0, 1), (0, 1, 1))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "0 lines for image 1 and attribute 1"),
        ("1 1 2 3 1", "'1 1 2'"),
        ("9 1 0 3 1", "'9 1 0'"),
        ("1 x", "expected an"),
    ],
)
def test_a_flawed_cub_file_is_refused(build, line, message):
    folder = build.cub()
    (folder / "attributes/image_attribute_labels.txt").write_text("\n".join([line, *cub_lines()[1:]]))
    with pytest.raises(UserError, match=message):
        build.source("cub200", folder, image_concepts=True).describe()


@pytest.mark.parametrize(
    "text",
    [
        "file,concepts\ncat/0.png,fur; a tail\ncat/1.png,\ndog/0.png,fur",
        "File;Concepts\nphotos\\cat\\0.png;fur, a tail\n./cat/1.png\n/home/me/photos/dog/0.png;fur",
        "file\tconcept\ncat/0.png\tfur\ncat/0.png\ta tail\ncat/1.png\t\ndog/0.png\tfur",
        "file,fur,a tail\ncat/0.png,1,TRUE\ncat/1.png,0,0\ndog/0.png,1.0,no",
    ],
)
def test_every_form_of_table_gives_the_same_labels(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    table = read_image_concepts(tmp_path / "t.csv", PHOTOS, Columns())
    assert table.concepts == ["a tail", "fur"]
    assert [table.of(file).tolist() for file in ("cat/0.png", "cat/1.png", "dog/0.png")] == [
        [1, 1],
        [0, 0],
        [0, 1],
    ]


def test_a_column_of_remarks_among_the_flags_is_named(tmp_path):
    (tmp_path / "t.csv").write_text("file,fur,remarks\ncat/0.png,1,checked\ncat/1.png,0,")
    table = read_image_concepts(tmp_path / "t.csv", PHOTOS, Columns())
    assert table.concepts == ["fur"] and "remarks" in table.notes[0]


def test_a_classs_list_comes_from_its_training_images_and_what_is_not_used_is_named(build):
    for split in ("train", "test"):
        build.folders(f"photos/{split}", {"cat": 3, "dog": 3})
    rows = [
        f"{s}/{c}/{n}.png,{c},{c}like;{s}"
        for s in ("train", "test")
        for c in ("cat", "dog")
        for n in range(3)
    ]
    table = build.root / "t.csv"

    def describe(*rows):
        table.write_text("\n".join(["file,class,concepts", *rows]))
        return build.source("folder", build.root / "photos", image_concepts=str(table)).describe()

    description = describe(*rows, "gone.png,cat,catlike")
    assert description.class_concepts == {"cat": ["catlike", "train"], "dog": ["doglike", "train"]}
    assert description.notes == [
        "Files in t.csv that the data set lacks: 1, such as 'gone.png'.",
    ]
    assert description.columns[1:] == ["t.csv: file = file; label = class; concepts = concepts"]
    assert "unknown: 1, such as 'test/dog/2.png'" in describe(*rows[:-1]).notes[0]
    with pytest.raises(UserError, match="Give its folder too"):
        describe(*(f"{n}.png,cat,fur" for n in range(3)))
    with pytest.raises(UserError, match="line 14: an earlier row"):
        describe(*rows, "train/cat/0.png,cat,fur")


@pytest.mark.parametrize("text", ["1\n3\n", "[1, 3]", "# mine\nSize: small\n1 has_wing_color::blue"])
def test_a_subset_by_number_or_name(tmp_path, text):
    names = ["wing color: blue", "wing color: red", "size: small"]
    (tmp_path / "subset.txt").write_text(text)
    lists, upfront = keep_subset(
        str(tmp_path / "subset.txt"), ConceptLists({"a": names[:2], "b": names[1:]}, "X."), names, names
    )
    assert lists == ConceptLists({"a": [names[0]], "b": [names[2]]}, "X. 2 of the 3 are used.")
    assert upfront == [names[0], names[2]]


@pytest.mark.skipif("ORCHESTRATOR_TEST_DATA" not in os.environ, reason="no real data")
def test_kohs_subset_of_the_real_attributes(build):
    folder = Path(os.environ["ORCHESTRATOR_TEST_DATA"]) / "cub"
    cub = build.source("cub200", folder, classes=2).describe()
    lists = ConceptLists(cub.class_concepts, "")
    _, kept = keep_subset(str(folder / "koh112.txt"), lists, cub.all_concepts, cub.all_concepts)
    assert len(kept) == 112 and kept[0] == "bill shape: dagger"
