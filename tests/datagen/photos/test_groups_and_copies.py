"""What is not independent stays in one split, without any setting."""

import re
import shlex

import numpy as np
import pytest
from PIL import Image

from datagen.common.errors import UserError
from datagen.files import images
from datagen.manifest.lists import finding_tables
from datagen.tables.settings import Columns
from tests.pictures import photograph, save


def splits_by_file(source):
    groups = range(len(source.describe().groups))
    return {each.scene: each.split for group in groups for each in source.read_group(group).samples}


def write_table(build, header, row, folder="data", name="meta.csv"):
    """For 60 images. `row` gives the other cells from an image's number."""
    for number in range(60):
        build.image(f"data/images/{number}.png")
    lines = [f"file,{header}", *(f"images/{number}.png,{row(number)}" for number in range(60))]
    (build.root / folder / name).write_text("\n".join(lines))
    return build.root / "data"


def are_whole(splits, group_of):
    pairs = {(group_of(int(re.findall(r"\d+", file)[-1])), split) for file, split in splits.items()}
    return len(pairs) == len({group for group, _ in pairs})


@pytest.mark.parametrize(
    "column", ["patient_id", "PatientID", "Subject", "participant no", "lesion-id", "scan_uid"]
)
def test_a_column_that_is_named_as_a_group_groups(build, column):
    root = write_table(build, f"label,{column}", lambda n: f"{'ab'[n % 2]},P{n // 4}")
    source = build.source("folder", root)
    assert are_whole(splits_by_file(source), lambda n: n // 4)
    assert f"group = {column}" in source.describe().columns[0]
    by_image = build.source("folder", root, columns=Columns(unused=column))
    assert not are_whole(splits_by_file(by_image), lambda n: n // 4)


def test_every_such_column_groups(build):
    root = write_table(build, "label,patient,session_id", lambda n: f"{'ab'[n // 30]},P{n // 2},S{n // 3}")
    assert are_whole(splits_by_file(build.source("folder", root)), lambda n: n // 6)


def test_a_group_may_stand_in_the_table_of_concepts_alone(build):
    root = write_table(build, "label", lambda n: "ab"[n % 2])
    write_table(
        build, "round,patient_id", lambda n: f"{n % 3 % 2},P{n // 4}", folder=".", name="concepts.csv"
    )
    source = build.source("folder", root, image_concepts=str(build.root / "concepts.csv"))
    assert are_whole(splits_by_file(source), lambda n: n // 4)


@pytest.mark.parametrize(
    "cell", [lambda n: f"P{n % 2}", lambda n: n // 7 % 2], ids=["the class", "yes or no"]
)
def test_such_a_name_may_also_mean_something_else(build, cell):
    root = write_table(build, "label,person", lambda n: f"{'ab'[n % 2]},{cell(n)}")
    assert build.source("folder", root).describe().columns[0].endswith("unused = person")


@pytest.mark.parametrize(
    ("header", "row", "cause"),
    [
        (
            "label,patient_id,split",
            lambda n: f"{'ab'[n % 2]},P{n // 4},{('train', 'test')[n % 8 > 5]}",
            "both belong to 'P3'",
        ),
        ("label,patient_id", lambda n: f"{'ab'[n % 2]},P{n // 30}", "too few groups"),
    ],
)
def test_groups_that_cannot_stay_whole_are_refused_with_the_setting_that_accepts_it(
    build, header, row, cause
):
    root = write_table(build, header, row)
    with pytest.raises(UserError, match=cause) as refusal:
        build.source("folder", root).describe()
    assert shlex.split(str(refusal.value).rpartition("--set")[2]) == ["data.columns.unused=patient_id"]
    assert build.source("folder", root, columns=Columns(unused="patient_id")).describe().images == 60


@pytest.mark.parametrize("other_class", [False, True])
def test_near_copies_stay_in_one_split(build, other_class):
    for number in range(40):
        image, label = photograph(build.rng), number % 2
        save(image, build.root / f"data/{'ab'[label]}/{number}.png")
        save(image.reduce(2), build.root / f"data/{'ab'[label]}/small {number}.png")
        save(image, build.root / f"data/{'ab'[label ^ other_class]}/web {number}.jpg")
    source = build.source("folder", build.root / "data")
    splits = splits_by_file(source)
    assert are_whole(splits, lambda n: n) and set(splits.values()) == {"train", "val", "test"}
    census = source.describe().census
    assert (sorted(map(len, census.ties)), census.copies) == ([3] * 40, [])


def test_one_table_more_than_the_limit_is_refused_unless_the_tables_are_named(build):
    root = write_table(build, "label", lambda n: "ab"[n % 2], name="z.csv")
    for number in range(finding_tables.MOST_TABLES):
        (root / f"log-{number}.txt").write_text("done")
    with pytest.raises(UserError, match=r"has 2,001 files that may be tables.*limit is 2,000.*data\.tables"):
        build.source("folder", root).describe()
    assert build.source("folder", root, tables=["z.csv"]).describe().groups == ["a", "b"]


def test_an_image_beyond_the_limit_is_refused_before_any_work(build):
    root = build.folders("p", {"cat": 3, "dog": 3})
    Image.fromarray(np.zeros((8001, 10_000), bool)).save(root / "dog/huge.png")
    with pytest.raises(UserError, match=rf"huge\.png: The image has more than {images.MAX_PIXELS:,} pixels"):
        build.source("folder", root).describe()
