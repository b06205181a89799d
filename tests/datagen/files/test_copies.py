"""Near copies are found, and images that are merely alike are not."""

import hashlib
import io
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from datagen.files.digests import Photo
from datagen.files.inspection import Inspection
from datagen.kandy.curriculum import BUILT_IN
from datagen.kandy.source import KandySource
from datagen.storage.folder import Folder
from tests.pictures import encoded, photograph


def turned_by_its_tag(image):
    (exif := Image.Exif())[0x0112] = 6
    return encoded(image.transpose(Image.Transpose.ROTATE_90), "JPEG", quality=90, exif=exif)


COPIES = {
    "half the size": lambda image: encoded(image.reduce(2)),
    "larger": lambda image: encoded(ImageOps.scale(image, 1.7)),
    "nearest pixels": lambda image: encoded(ImageOps.scale(image, 0.6, Image.Resampling.NEAREST)),
    "squashed": lambda image: encoded(image.resize((40, 40), Image.Resampling.LANCZOS)),
    "JPEG": lambda image: encoded(image, "JPEG", quality=50),
    "WebP": lambda image: encoded(image, "WEBP"),
    "a small JPEG": lambda image: encoded(ImageOps.scale(image, 0.75), "JPEG"),
    "a JPEG saved as PNG": lambda image: encoded(Image.open(io.BytesIO(encoded(image, "JPEG", quality=90)))),
    "the same pixels": lambda image: encoded(image, "BMP"),
    "turned by its tag": turned_by_its_tag,
}


def sets_among(images, memos):
    """For each encoded image, what stands for it and its copies."""
    photos = [Photo(str(at), hashlib.sha256(data).hexdigest(), len(data)) for at, data in enumerate(images)]
    originals = Inspection([photos], lambda photo: images[int(photo.path)], Folder(memos)).originals
    return [originals.get(photo.digest, photo.digest) for photo in photos]


@pytest.mark.parametrize("kind", COPIES)
def test_a_copy_joins_its_original_and_no_other(kind, tmp_path):
    rng = np.random.default_rng(0)
    images = [photograph(rng) for _ in range(20)]
    found = sets_among([*map(encoded, images), *map(COPIES[kind], images)], tmp_path)
    assert found[:20] == found[20:] and len(set(found)) == 20


def test_what_was_found_is_remembered_and_a_damaged_memo_is_made_again(tmp_path):
    image = photograph(np.random.default_rng(0))
    images = [encoded(image), encoded(image, "JPEG")]
    first, second = sets_among(images, tmp_path)
    photos = [Photo("gone", hashlib.sha256(data).hexdigest(), 0) for data in images]
    assert set(Inspection([photos], None, Folder(tmp_path)).originals.values()) == {first} == {second}
    for memo in tmp_path.iterdir():
        memo.write_bytes(memo.read_bytes()[:-40])
    assert sets_among(images, tmp_path) == [first, first]


def test_two_exposures_of_one_scene_are_no_copies(tmp_path):
    rng = np.random.default_rng(0)
    scene = np.asarray(photograph(rng, (64, 64)))
    exposures = [(scene + rng.normal(0, 6, scene.shape)).clip(0, 255).astype(np.uint8) for _ in range(10)]
    assert len(set(sets_among([encoded(Image.fromarray(each)) for each in exposures], tmp_path))) == 10


@pytest.mark.parametrize("form", ["PNG", "JPEG"])
def test_kandy_scenes_are_no_copies(form, tmp_path):
    """The first task has one object in the centre, so many scenes differ only by a shade."""
    source = KandySource(str(BUILT_IN["kandy2"]), train_size=60, val_size=2, test_size=2)
    scenes = {encoded(Image.open(io.BytesIO(each.image)), form) for each in source.read_group(0).samples}
    assert len(set(sets_among(list(scenes), tmp_path))) == len(scenes) > 50


def test_float_images_of_one_pattern_at_other_levels_are_no_copies(tmp_path):
    pattern = np.asarray(photograph(np.random.default_rng(0)).convert("F"))
    images = [encoded(Image.fromarray(pattern * gain), "TIFF") for gain in (1, 2, 3)]
    half = encoded(Image.fromarray(pattern * 2).reduce(2), "TIFF")
    first, second, third, copy = sets_among([*images, half], tmp_path)
    assert len({first, second, third}) == 3 and copy == second


@pytest.mark.skipif("ORCHESTRATOR_TEST_DATA" not in os.environ, reason="needs the real data")
def test_photographs_of_the_same_set_card_are_no_copies(tmp_path):
    files = sorted(Path(os.environ["ORCHESTRATOR_TEST_DATA"], "set-cards").rglob("*.jpg"))[:400]
    assert len(set(sets_among([file.read_bytes() for file in files], tmp_path))) == len(files) == 400


def test_a_poor_copy_does_not_tie_two_similar_photographs(tmp_path):
    """They differ in one patch, by more than two good files may, and by less than a poor JPEG may."""
    first = photograph(np.random.default_rng(0))
    pixels = np.asarray(first).astype(int)
    pixels[16:32, 16:32] += 5
    second = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    own, other, copy = sets_among(
        [encoded(first), encoded(second), encoded(first, "JPEG", quality=40)], tmp_path
    )
    assert own == copy != other
