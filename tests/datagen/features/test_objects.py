"""From pixels to objects."""

import io
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from datagen.common.errors import UserError
from datagen.features.backbones.spec import Backbone
from datagen.features.cache import FeatureSet
from datagen.features.extractors import open_extractor
from datagen.features.objects import rows
from datagen.features.objects.spec import Objects
from datagen.files.images import decode
from datagen.storage.folder import Folder
from tests.scenes import BLUE, GREEN, RED, picture

THREE = ("square", RED, 20, 40, 20), ("circle", GREEN, 80, 10, 30), ("triangle", BLUE, 150, 50, 24)


def objects_of(image, backbone="pixels", **spec):
    table = open_extractor([Backbone(name=backbone)], "", Objects(**spec))([image])[0]["objects"][0]
    return table[table[:, rows.PRESENT] > 0].astype(float)


def jpeg(image):
    image.save(file := io.BytesIO(), "JPEG", quality=90)
    return decode(file.getvalue())


def test_each_object_has_its_box_centre_mask_and_views():
    square, circle, triangle = found = objects_of(picture(*THREE))
    # 200 pixels are 1000 units.
    assert found[:, rows.BOX].tolist() == [[100, 200, 200, 300], [400, 50, 550, 200], [750, 250, 870, 370]]
    assert found[:2, rows.CENTRE].tolist() == [[150, 250], [475, 125]]
    fills = found[:, rows.GEOMETRIC["shape"].start]
    assert fills == pytest.approx([1, np.pi / 4, 0.5], abs=0.03) == found[:, rows.MASK].mean(1)
    assert triangle[rows.GEOMETRIC["shape"]][2] == pytest.approx(1 / 3, abs=0.03)  # Its weight is 1/6 low.
    assert square[rows.GEOMETRIC["colour"]][:2] == pytest.approx([1, 0], abs=0.01)
    assert circle[rows.GEOMETRIC["colour"]][:2] == pytest.approx([-0.5, 0.866], abs=0.01)
    assert found[:, rows.GEOMETRIC["size"]].ravel() == pytest.approx(np.log([30, 40, 34]), abs=0.01)


@pytest.mark.parametrize("background", [(0, 0, 0), (255, 255, 255), (127, 127, 127), (200, 120, 0)])
@pytest.mark.parametrize(
    "saved", [lambda i: i, jpeg, lambda i: i.resize((530, 265), Image.Resampling.LANCZOS)]
)
def test_any_background_size_or_compression_gives_the_same_objects(background, saved):
    found = objects_of(saved(picture(*THREE, background=background)))
    assert found[:, rows.CENTRE] == pytest.approx(np.array([[150, 250], [475, 125], [810, 330]]), abs=8)
    assert found[:, rows.GEOMETRIC["shape"].start] == pytest.approx([1, np.pi / 4, 0.5], abs=0.08)


def test_objects_that_touch_or_cover_each_other_are_told_apart():
    almost = (RED[0] - 3, *RED[1:])
    found = objects_of(picture(("square", RED, 20, 20, 20), ("square", almost, 34, 20, 20), THREE[2]))
    assert found[:2, rows.BOX].tolist() == [[100, 100, 170, 200], [170, 100, 270, 200]]
    assert found[:, rows.WHOLE].tolist() == [0, 0, 1]
    assert found[0, rows.GROUP] == found[1, rows.GROUP] != found[2, rows.GROUP]


def test_evenly_spaced_objects_are_one_group_and_a_blank_image_has_none():
    assert (
        objects_of(picture(*(("circle", RED, 10 + 40 * at, 40, 12) for at in range(5))))[
            :, rows.GROUP
        ].tolist()
        == [0] * 5
    )
    assert len(objects_of(picture())) == 0


def test_too_many_objects_are_refused_with_the_limit():
    with pytest.raises(UserError, match=r"3 objects, and `objects\.most` is 2"):
        objects_of(picture(*THREE), most=2)


@pytest.mark.skipif("ORCHESTRATOR_TEST_DATA" not in os.environ, reason="needs real data")
def test_photographs_are_refused():
    birds = sorted(Path(os.environ["ORCHESTRATOR_TEST_DATA"], "cub").rglob("*.jpg"))[::50]
    assert len(birds) == 25
    for path in birds:
        with pytest.raises(UserError, match="photograph"):
            objects_of(decode(path.read_bytes()))


class Halves:
    def __call__(self, image):
        return np.broadcast_to(1 + 4 * (np.arange(image.width) >= image.width / 2), image.size[::-1])


class Wrong:
    def __call__(self, image):
        return np.zeros((3, 3))


def test_a_finder_of_your_own_is_used_checked_and_keyed():
    assert objects_of(picture(), finder=f"{__name__}:Halves")[:, rows.CENTRE].tolist() == [
        [250, 250],
        [750, 250],
    ]
    with pytest.raises(UserError, match="must give whole numbers"):
        objects_of(picture(), finder=f"{__name__}:Wrong")
    specs = None, Objects(), Objects(most=9), Objects(finder=f"{__name__}:Halves")
    assert (
        len(
            {
                FeatureSet(Folder("c"), Folder("d"), Backbone(name="pixels"), "", "float32", s).key
                for s in specs
            }
        )
        == 4
    )


def test_a_crop_shows_the_backbone_one_object_wherever_it_is():
    scene = picture(THREE[0], ("square", RED, 90, 10, 20), THREE[2])
    first, twin, other = objects_of(scene, "scripts.small_backbone:SmallBackbone", crops=True)[:, rows.CROP]
    assert len(first) == 64 and np.linalg.norm(first) == pytest.approx(1, abs=0.01)
    assert first.tolist() == twin.tolist() and np.linalg.norm(first - other) > 0.1
