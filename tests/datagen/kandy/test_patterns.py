"""Binary tasks as `true` and `false` folders."""

import shutil
from collections import Counter

import pytest

from datagen.common.errors import UserError
from orchestrator.experiment.schema import Data
from orchestrator.plan.data_set import source_of
from tests.scenes import RED, picture


def write(root, *folders, images=10):
    for number, folder in enumerate(folders):
        (root / folder).mkdir(parents=True)
        for at in range(images):
            picture(("square", RED, at, number, 9), size=(32, 32)).save(root / folder / f"{at}.png")
    return root


def read(path, **keys):
    source = source_of(Data(path=str(path), **keys), path.parent / "downloads")
    description = source.describe()
    samples = [list(source.read_group(index).samples) for index in range(len(description.groups))]
    assert all(
        sample.label == ("true" in sample.scene.lower().split("/")) for own in samples for sample in own
    )
    assert len({sample.scene for own in samples for sample in own}) == description.images
    return description, [Counter(sample.split for sample in own if sample.label) for own in samples]


def test_given_splits_are_kept_also_in_a_zip(tmp_path):
    folders = [
        f"{task}/{split}/{label}"
        for task in ("b 10", "b 9")
        for split in ("train", "Valid", "test")
        for label in ("TRUE", "false")
    ]
    description, counts = read(root := write(tmp_path / "data", *folders, images=3))
    assert (description.kind, description.groups) == ("binary", ["b 9", "b 10"])
    assert counts == [{"train": 3, "val": 3, "test": 3}] * 2
    shutil.make_archive(tmp_path / "all", "zip", tmp_path, "data")
    assert read(tmp_path / "all.zip")[1] == counts
    assert read(root, tasks=1, train_size=4)[1] == [{"train": 2, "val": 3, "test": 3}]


@pytest.mark.parametrize(
    ("folders", "name", "expected"),
    [
        (["near/true", "near/false"], "near", {"train": 6, "val": 2, "test": 2}),
        (["true", "false"], "data", {"train": 6, "val": 2, "test": 2}),
        (
            ["train/true", "train/false", "test/true", "test/false"],
            "data",
            {"train": 8, "val": 2, "test": 10},
        ),
    ],
)
def test_a_missing_split_is_taken_from_train(tmp_path, folders, name, expected):
    description, counts = read(root := write(tmp_path / "data", *folders))
    assert (description.groups, counts) == ([name], [expected])
    assert "Each missing split takes 20% of the training images." in description.notes
    assert read(root, seed=1)[0].fingerprint != description.fingerprint


def test_images_elsewhere_are_named(tmp_path):
    skipped = read(write(tmp_path / "data", "a/true", "a/false", "a/counterfactual"))[0].skipped
    assert skipped == ["Images in no `true` or `false` folder: 10, such as 'a/counterfactual/0.png'."]


@pytest.mark.parametrize(
    ("folders", "images", "message"),
    [
        (["a/true"], 5, "no `false` images for train"),
        (["a/train/true", "a/train/false", "a/test/false"], 5, "no `true` images for test"),
        (["a/true", "a/false"], 2, "too few to split"),
        (["a/true", "a/false", "a/train/true"], 5, "same split and label"),
    ],
)
def test_what_cannot_be_split_is_refused(tmp_path, folders, images, message):
    with pytest.raises(UserError, match=message):
        read(write(tmp_path / "data", *folders, images=images))


def test_the_copies_of_an_image_go_to_one_split(tmp_path):
    root = write(tmp_path / "data", "true", "false", images=7)
    for image in list(root.rglob("*.png")):
        for copy in "ab":
            shutil.copy(image, image.with_stem(image.stem + copy))
    samples = list(source_of(Data(path=str(root)), tmp_path / "downloads").read_group(0).samples)
    assert len({(sample.image, sample.split) for sample in samples}) == 14
    assert Counter(sample.split for sample in samples) == {"train": 18, "val": 12, "test": 12}
