import hashlib
import io
import os
import pickle
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from datagen.common.errors import UserError
from datagen.files import digests
from datagen.files.images import decode
from datagen.manifest.stores import stored_form


def test_class_folders_among_strays(build):
    root = build.folders("home/my phötos", {"10.Zebra": 10, "2.red_fox": 9, "no": 3, "train": 3})
    build.image(root / "2.red_fox/trip/late.JPG")
    for stray in ("2.red_fox/._0.png", "2.red_fox/Thumbs.db", ".git/a.png", "__MACOSX/a.png", "cover.png"):
        (root / stray).parent.mkdir(exist_ok=True)
        (root / stray).write_text("stray")
    (root / "2.red_fox/up").symlink_to(root)
    (root / "2.red_fox/self").symlink_to("self")
    for path in (root, root.parent):
        source = pickle.loads(pickle.dumps(build.source("folder", path)))
        description = source.describe()
        assert (description.kind, description.images) == ("classes", 26)
        assert description.groups == ["red fox", "Zebra", "no", "train"]
        assert build.sizes(source, 0) == [7, 1, 2]
        assert "2.red_fox/trip/late.JPG" in set().union(*build.scenes(source, 0).values())


def test_a_file_name_that_is_not_utf8(build):
    root = build.folders("p", {"a": 2, "b": 3})
    build.image(root / "a" / os.fsdecode(b"caf\xe9.png"))
    assert "a/caf\ufffd.png" in set().union(*build.scenes(build.source("folder", root), 0).values())


@pytest.mark.parametrize(
    ("others", "sizes"),
    [
        ({"test": 3}, [9, 1, 3]),
        ({"val": 4}, [9, 1, 4]),
        ({"Valid": 4, "test": 3}, [10, 4, 3]),
        ({}, [7, 1, 2]),
    ],
)
def test_given_splits_match_classes_by_name(build, others, sizes):
    build.folders("p/train", {"001.Red_Fox": 10, "cat": 10})
    for split, count in others.items():
        build.folders(f"p/{split}", {"red fox": count, "Cat": count})
    (build.root / "p/annotations").mkdir()
    assert build.sizes(build.source("folder", build.root / "p"), 0) == sizes


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ({}, "p does not exist"),
        ({".": 3}, "two or more classes"),
        ({"cat": 5, "dog": 2}, "'dog' in .* has too few images"),
        ({"red_fox": 3, "Red Fox": 3}, "name the same class"),
        ({"train/cat": 3, "train/dog": 3, "test/cat": 1}, "'dog' in .* has no test images"),
        (
            {"train/a": 3, "train/b": 3, "test/a": 1, "test/b": 1, "test/c": 1},
            "'c' in .* has no train images",
        ),
        ({"a": 3, "b": 3, "test": 3}, "test may be a class, or hold test images"),
        ({"test/a": 3, "test/b": 3}, "none is for training"),
        (
            {"train/a": 3, "train/b": 3, "train_more/a": 3},
            "both train and train_more are named as the train split",
        ),
        ({"set/train/a": 3, "set/test/a": 3, "other": 3}, "two or more classes"),
    ],
)
def test_wrong_layouts(build, counts, message):
    with pytest.raises(UserError, match=message):
        build.source("folder", build.folders("p", counts)).describe()


def test_a_folder_without_images_is_no_class(build):
    root = build.folders("p", {"cat": 3, "eel": 3})
    (root / "dog").mkdir()
    assert build.source("folder", root).describe().groups == ["cat", "eel"]


def test_a_corrupt_image_is_named_before_any_work(build):
    root = build.folders("p", {"cat": 3, "dog": 3})
    (root / "dog/1.png").write_bytes((root / "dog/1.png").read_bytes()[:90])
    with pytest.raises(UserError, match=r"dog/1\.png: The image is corrupt"):
        build.source("folder", root).describe()


def test_a_split_ignores_other_classes(build):
    root = build.folders("p", {"cat": 20, "dog": 3})
    before = build.scenes(build.source("folder", root), 0)
    build.folders("p", {"ant": 4})
    assert build.scenes(build.source("folder", root), 1) == before


def test_a_copy_across_given_splits_is_noted(build):
    root = build.folders("p", {"train/a": 3, "train/b": 3, "test/a": 1, "test/b": 1})
    shutil.copy(root / "train/a/0.png", root / "test/a/0.png")
    (note,) = build.source("folder", root).describe().census.flaws
    assert (
        note.kind == "copies_across_splits" and "train/a/0.png" in note.text and "test/a/0.png" in note.text
    )


def test_the_fingerprint_follows_content_and_files_are_hashed_once(build, monkeypatch):
    def fingerprint(path, **options):
        return build.source("folder", path, **options).describe().fingerprint

    root = build.folders("p", {"cat": 9, "dog": 9})
    copy = shutil.copytree(root, build.root / "copy")
    for path in root.rglob("*.png"):
        os.utime(path, (1000, 1000))
    first = fingerprint(root)
    assert first == fingerprint(copy)
    with monkeypatch.context() as patch:
        patch.delattr(hashlib, "file_digest")
        assert fingerprint(root) == first
    assert len({first, fingerprint(root, seed=1), fingerprint(root, classes=1)}) == 3
    build.image(root / "cat/0.png")
    assert (changed := fingerprint(root)) != first
    for memo in (build.root / "downloads").rglob("*.json"):
        memo.write_text("{")
    assert fingerprint(root) == changed
    shutil.rmtree(build.root / "downloads")
    (build.root / "downloads").write_text("a file, so no memo can be kept")
    assert fingerprint(root) == changed


def load_image(path):
    return stored_form(digests.read_image(path), path)


def test_a_file_beyond_the_limit_is_refused(build, monkeypatch):
    path = build.image("a.png")
    monkeypatch.setattr(digests, "MAX_IMAGE_BYTES", path.stat().st_size)
    assert load_image(path) == path.read_bytes()
    monkeypatch.setattr(digests, "MAX_IMAGE_BYTES", path.stat().st_size - 1)
    with pytest.raises(UserError, match=r"a\.png is larger than"):
        load_image(path)


@pytest.mark.parametrize(
    ("image", "form", "colour"),
    [
        (Image.new("L", (500, 400), 90), "JPEG", (90, 90, 90)),
        (Image.new("CMYK", (500, 400), (0, 255, 255, 0)), "JPEG", (255, 0, 0)),
        (Image.new("I;16", (500, 400), 32896), "PNG", (128, 128, 128)),
        (Image.new("RGBA", (500, 400), (0, 0, 0, 0)), "PNG", (255, 255, 255)),
        (Image.new("RGB", (500, 400), (0, 0, 200)), "WEBP", (0, 0, 200)),
    ],
)
def test_large_images_of_any_mode_are_shrunk(tmp_path, image, form, colour):
    image.save(tmp_path / "a.JPEG", form)
    stored = Image.open(io.BytesIO(load_image(tmp_path / "a.JPEG")))
    assert stored.size == (480, 384)
    assert np.allclose(stored.getpixel((9, 9)), colour, atol=4)


@pytest.mark.parametrize(("size", "upright"), [((800, 400), (384, 768)), ((80, 40), (40, 80))])
def test_exif_rotation_applies_once(tmp_path, size, upright):
    image, exif = Image.new("RGB", size, "white"), Image.Exif()
    image.paste("black", (0, 0, size[0] // 2, size[1]))
    exif[0x0112] = 6  # Turn clockwise: the left half becomes the top.
    image.save(tmp_path / "a.jpg", exif=exif)
    seen = decode(load_image(tmp_path / "a.jpg"))
    assert seen.size == upright and max(seen.getpixel((upright[0] - 2, 2))) < 10


def test_imagenet_has_english_names_and_tests_on_val(build):
    ids = ["n01443537", "n02012849", "n03126707", "n03710637", "n03710721"]
    build.folders("data/imagenet/train", dict.fromkeys(ids, 5))
    build.folders("data/imagenet/val", dict.fromkeys(ids, 2))
    build.image("data/imagenet/test/unlabelled.JPEG")
    source = build.source("imagenet100", build.root / "data")
    description = source.describe()
    assert description.groups[:3] == ["goldfish", "crane (bird)", "crane (machine)"]
    assert description.groups[3:] == ["maillot (n03710637)", "maillot (n03710721)"]
    assert description.notes[0] == "A subset of ImageNet-100: 5 classes, 4 training and 2 test images each."
    assert description.notes[1].endswith(": 4.")
    assert sorted(build.scenes(source, 0)["test"]) == ["val/n01443537/0.png", "val/n01443537/1.png"]


def test_imagenet_keeps_the_first_hundred_ids(build):
    ids = [f"n{number:08d}" for number in range(101)]
    build.folders("net/train", dict.fromkeys(ids, 2))
    with pytest.raises(UserError, match="has no val/"):
        build.source("imagenet100", build.root / "net").describe()
    build.folders("net/val", dict.fromkeys(ids, 1))
    assert build.source("imagenet100", build.root / "net").describe().groups == ids[:100]


NAMES = st.sampled_from(["train", "test", "val", "Train", "a", "A", "1.b", "é _", ".x", "n01443537"])


@settings(
    max_examples=50,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.dictionaries(st.lists(NAMES, min_size=1, max_size=3).map("/".join), st.integers(1, 4), max_size=5))
def test_any_tree_gives_a_result_or_a_clear_error(build, counts):
    root = build.folders(Path(tempfile.mkdtemp(dir=build.root)), counts)
    for kind in ("folder", "imagenet100"):
        source = build.source(kind, root)
        try:
            description = source.describe()
        except UserError as error:
            assert str(root) in str(error)
        else:
            read = sum(sum(build.sizes(source, index)) for index in range(len(description.groups)))
            assert read == description.images
