"""CIFAR-100 and CUB as class folders with the official split."""

import shutil

import pytest

from datagen.common.errors import UserError

BIRDS = ("001.Black_footed_Albatross", "002.Blue_Jay")


def split_folders(build, parent, names, suffix=""):
    for split, count in (("train", 3), ("test", 2)):
        build.folders(f"{parent}/{split}{suffix}", dict.fromkeys(names, count))
    return build.root / parent


def test_cifar_keeps_its_split_and_counts_as_a_part_of_the_benchmark(build):
    source = build.source("cifar100", split_folders(build, "data/cifar", ["aquarium_fish", "apple"]).parent)
    description = source.describe()
    assert (
        description.groups == ["apple", "aquarium fish"] and description.is_benchmark and description.partial
    )
    assert description.notes[0] == "A subset of CIFAR-100: 2 classes, 2 training and 2 test images each."
    assert [file.split("/")[0] for file in build.scenes(source, 0)["test"]] == ["test", "test"]


def test_more_classes_than_were_published_are_refused(build):
    root = split_folders(build, "data", [f"class {number}" for number in range(101)])
    with pytest.raises(UserError, match=r"101 classes, and CIFAR-100 has 100.*data.source=folder"):
        build.source("cifar100", root).describe()


@pytest.mark.parametrize("suffix", ["", "_cropped"])
def test_cub_takes_the_attributes_that_lie_beside_its_splits(build, suffix):
    official, root = build.cub(), split_folders(build, "birds", BIRDS, suffix)
    assert build.source("cub200", root).describe().class_concepts is None
    with pytest.raises(UserError, match="lacks CUB's attributes"):
        build.source("cub200", root, attribute_threshold=50).describe()
    shutil.copytree(official / "attributes", root / "attributes")
    shutil.copy(official.parent / "attributes.txt", root)
    found, wanted = (
        build.source("cub200", each, attribute_threshold=50).describe() for each in (root, official)
    )
    assert found.class_concepts == wanted.class_concepts and found.all_concepts == wanted.all_concepts
    assert list(found.class_concepts.values()) == [["bill shape: dagger"], ["wing color: blue"]]


def test_cub_folders_without_numbers_are_not_given_attributes_by_their_order(build):
    official, root = build.cub(), split_folders(build, "birds", ["Blue_Jay", "Albatross"])
    shutil.copytree(official / "attributes", root / "attributes")
    shutil.copy(official.parent / "attributes.txt", root)
    with pytest.raises(UserError, match="'Albatross' lacks its class's number"):
        build.source("cub200", root).describe()
