import io
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from datagen.common.errors import UserError


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_cifar(build, protocol):
    source = build.source("cifar100", build.cifar(protocol).parent, train_size=5)
    description = source.describe()
    assert (description.groups, description.images) == (["apple", "aquarium fish"], 16)
    assert description.notes == ["A subset of CIFAR-100: 2 classes, 5 training and 2 test images each."]
    assert build.sizes(source, 1) == [5, 1, 2]
    for sample in source.read_group(1).samples:
        row, image = int(sample.scene.split("/")[1]), Image.open(io.BytesIO(sample.image))
        assert row % 2 == 1 and image.size == (32, 32)
        assert image.getpixel((3, 4)) == (row, 100, 201 if sample.split == "test" else 200)


def test_a_pickle_cannot_run_code(build):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(build.root / "ran"),)

    folder = build.cifar()
    (folder / "train").write_bytes(pickle.dumps({"data": Trap()}))
    with pytest.raises(UserError, match=r"train is not .*mkdir"):
        build.source("cifar100", folder).describe()
    assert not (build.root / "ran").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([1], "no dictionary"),
        ({"data": np.array([None])}, "other than integers"),
        ({"data": np.zeros((1, 5), np.uint8)}, "3,072 bytes"),
        ({"data": np.zeros((1, 3072), np.uint8), "labels": [0]}, "fine_labels"),
        ({"data": np.zeros((1, 3072), np.uint8), "fine_labels": [np.int64(2)]}, "does not name"),
        ({"data": np.zeros((1, 3072), np.uint8), "fine_labels": np.array([0])}, "'aquarium fish' .* no test"),
    ],
)
def test_wrong_cifar_content(build, content, message):
    folder = build.cifar()
    (folder / "test").write_bytes(pickle.dumps(content))
    with pytest.raises(UserError, match=message):
        build.source("cifar100", folder).describe()


def test_cub(build):
    folder = build.cub()
    (folder / "images/002.Blue_Jay/stray.png").write_text("not listed")
    (folder / "classes.txt").write_text("2 002.Blue_Jay\r\n\r\n1 001.Black_footed_Albatross", "utf-16")
    source = build.source("cub200", folder.parent)
    description = source.describe()
    assert description.all_concepts == ["bill shape: dagger", "wing color: blue", "size: very small"]
    assert description.class_concepts == {
        "Black footed Albatross": ["bill shape: dagger", "size: very small"],
        "Blue Jay": ["wing color: blue", "size: very small"],
    }
    assert build.sizes(source, 1) == [2, 1, 1]
    assert build.scenes(source, 1)["test"] == ["images/002.Blue_Jay/3.png"]
    (folder.parent / "attributes.txt").rename(folder / "attributes/attributes.txt")
    assert build.source("cub200", folder).describe() == description
    strict = build.source("cub200", folder, classes=1, attribute_threshold=50).describe()
    assert strict.class_concepts == {"Black footed Albatross": ["bill shape: dagger"]}
    with pytest.raises(UserError, match="Albatross' has no attribute above 90%"):
        build.source("cub200", folder, attribute_threshold=90).describe()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("images/002.Blue_Jay/0.png", None, r"Blue_Jay/0\.png cannot be read"),
        ("../attributes.txt", None, r"attributes\.txt lies neither"),
        ("images.txt", None, "does not hold CUB"),
        ("images.txt", "1 ../classes.txt", "outside images/"),
        ("classes.txt", "1 a\n1 b", "line 2: the id 1 is used twice"),
        ("train_test_split.txt", "1 1", "image 2 .* neither 1 nor 0"),
        ("attributes/class_attribute_labels_continuous.txt", "1 2", "line 1: expected 3 percentages"),
    ],
)
def test_wrong_cub_files(build, name, text, message):
    path = (folder := build.cub()) / name
    path.write_text(text) if text else path.unlink()
    with pytest.raises(UserError, match=message):
        build.source("cub200", folder).describe()


@pytest.mark.parametrize("kind", ["cifar100", "cub200"])
def test_damage_gives_a_result_or_a_clear_error(build, kind):
    folder = build.cifar(4) if kind == "cifar100" else build.cub()
    files = sorted(path for path in folder.parent.rglob("*") if path.is_file() and path.suffix != ".png")

    @settings(max_examples=80, derandomize=True, deadline=None, database=None)
    @given(st.sampled_from(files), st.integers(-150, 200), st.binary(min_size=1, max_size=3))
    def check(path, at, patch):
        original = path.read_bytes()
        at %= len(original)
        path.write_bytes(original[:at] + patch + original[at + len(patch) :])
        try:
            source = build.source(kind, folder)
            source.describe()
            build.sizes(source, 0)
        except UserError as error:
            assert str(build.root) in str(error) or "attribute_threshold" in str(error)
        finally:
            path.write_bytes(original)

    check()


def real(name):
    path = Path(os.environ.get("ORCHESTRATOR_TEST_DATA", ""), name)
    if not path.exists():
        pytest.skip(f"ORCHESTRATOR_TEST_DATA has no {name}")
    return path


def test_real_cifar(build):
    source = build.source("cifar100", real("cifar-100-python"), train_size=50, val_size=10, test_size=20)
    description = source.describe()
    assert sorted(description.groups) == sorted(json.loads(real("cifar100-concepts.json").read_text()))
    assert description.notes[0] == "A subset of CIFAR-100: 100 classes, 50 training and 20 test images each."
    assert build.sizes(source, 99) == [50, 10, 20]


def test_real_cub(build):
    source = build.source("cub200", real("cub"), train_size=10, val_size=2, test_size=10)
    description = source.describe()
    assert len(set(description.all_concepts)) == 312
    assert description.groups[0] == "Black footed Albatross"
    assert build.sizes(source, 0) == [10, 2, 10]


def test_real_imagenet(build):
    source = build.source("imagenet100", real("imagenet-tiny"))
    assert source.describe().groups[0] == "goldfish"
    assert build.sizes(source, 9) == [18, 2, 10]
