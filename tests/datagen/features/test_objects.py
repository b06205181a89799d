"""From pixels to objects."""

import io
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

from datagen import Found
from datagen.common.errors import UserError
from datagen.features.backbones.hub import resolve
from datagen.features.backbones.spec import Backbone
from datagen.features.cache import FeatureSet
from datagen.features.extractors import open_extractor
from datagen.features.objects import rows
from datagen.features.objects.finders.loader import Finder
from datagen.features.objects.pinning import pin
from datagen.features.objects.spec import Objects, PinnedObjects
from datagen.files.images import decode
from datagen.storage.folder import Folder
from tests.scenes import BLUE, GREEN, RED, picture

THREE = ("square", RED, 20, 40, 20), ("circle", GREEN, 80, 10, 30), ("triangle", BLUE, 150, 50, 24)


def arrays_of(images, backbone="pixels", **spec):
    return open_extractor([Backbone(name=backbone)], "", pin(Objects(**spec), resolve))(images)[0]


def objects_of(image, backbone="pixels", **spec):
    table = arrays_of([image], backbone, **spec)["objects"][0]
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


def test_each_image_has_its_frame():
    images = [picture(size=size) for size in ((400, 150), (100, 300), (64, 64))]
    assert arrays_of(images)["objects.frame"].tolist() == [[1000, 375], [333, 1000], [1000, 1000]]


def test_a_saved_model_sees_by_its_own_edition_and_only_solid_squares_share_a_key():
    def key(spec):
        return FeatureSet(Folder("c"), Folder("d"), Backbone(name="pixels"), "", "float32", spec).key

    def lightness(spec):
        image = Image.new("RGB", (128, 128), "white")
        ImageDraw.Draw(image).ellipse((10, 10, 110, 110), outline="black")
        extract = open_extractor([], "", spec.loaded_from(lambda name, _: name))
        return extract([image])[0]["objects.view.colour"][0, 0, 4]

    first, today, drawn = (
        PinnedObjects(),
        pin(Objects(), resolve),
        pin(Objects(), resolve, on_solid_squares=True),
    )
    assert key(first) == key(drawn) != key(today) and first.code() == drawn.code() != today.code()
    assert lightness(first) > 0 and lightness(today) == lightness(drawn) == -1


def test_too_many_objects_are_refused_with_the_limit():
    with pytest.raises(UserError, match=r"3 objects, and `objects\.most` is 2"):
        objects_of(picture(*THREE), most=2)


@pytest.mark.skipif("ORCHESTRATOR_TEST_DATA" not in os.environ, reason="needs real data")
def test_photographs_are_refused_unless_their_background_is_smooth():
    birds = sorted(Path(os.environ["ORCHESTRATOR_TEST_DATA"], "cub").rglob("*.jpg"))[::50]
    answers = Finder(pin(Objects(), resolve), "cpu", "float32")([decode(path.read_bytes()) for path in birds])
    refusals = [answer for answer in answers if isinstance(answer, str)]
    # Seven of them show a bird against the sky, the sea or a blur.
    assert len(birds) == 25 and len(refusals) >= 18 and all("photograph" in each for each in refusals)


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
    specs = [spec and pin(spec, resolve) for spec in specs]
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


class Boxes:
    """It gives the boxes that its options name."""

    calls = []

    def __init__(self, device, boxes, masks=None):
        self.device, self.boxes, self.masks = device, boxes, masks

    def find(self, images):
        self.calls.append((self.device, len(images)))
        return [Found(self.boxes, self.masks) for _ in images]


class Redness:
    width, resolution = 1, 3

    def __call__(self, image, found):
        return [[np.asarray(image)[window][..., 0].mean()] for window in found.windows]


class Flat:
    width = 2

    def __call__(self, image, found):
        return [0] * len(found)


BOXES = {"finder": f"{__name__}:Boxes", "options": {"boxes": [[149.6, 50, 300, 74], [20, 40, 40, 60]]}}


def test_a_finder_gets_its_options_the_device_and_batches_and_may_give_bare_boxes():
    Boxes.calls.clear()
    found = arrays_of([picture(*THREE)] * 5, **BOXES, batch=2)["objects"][4, :2]
    assert Boxes.calls == [("cpu", 2), ("cpu", 2), ("cpu", 1)]
    assert found[:, rows.BOX].tolist() == [[100, 200, 200, 300], [750, 250, 1000, 370]]
    assert found[0, rows.GEOMETRIC["colour"]][:2] == pytest.approx([1, 0], abs=0.01)


@pytest.mark.parametrize("shape", [(100, 200), (20, 20)])
def test_a_mask_may_have_the_shape_of_the_image_or_of_its_box(shape):
    mask = np.zeros(shape, bool)
    mask[1::2] = True
    options = {"boxes": [[20, 40, 40, 60]], "masks": [mask]}
    assert objects_of(picture(), finder=BOXES["finder"], options=options)[
        0, rows.MASK
    ].mean() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({**BOXES, "options": {"boxes": [[9, 9, 1, 1]]}}, "must give boxes"),
        ({**BOXES, "options": {"boxes": [[1, 1, 9, 9]], "masks": [[[1]]]}}, "must give each box a mask"),
        ({**BOXES, "options": {"box": []}}, "Its options are: boxes, masks"),
        ({"prompts": "a cube"}, r"plain reads no `objects\.prompts`"),
        ({"options": {"touching": "no"}}, "Write one of auto, apart, together"),
        ({"views": ["color"]}, "Did you mean 'colour'"),
        ({"views": []}, "Give from 1 to 6"),
        ({"views": [f"{__name__}:Flat"]}, r"in the shape \[objects, 2\]"),
    ],
)
def test_mistakes_in_a_finder_or_a_view_are_named(spec, message):
    with pytest.raises(UserError, match=message):
        objects_of(picture(*THREE), **spec)


def test_views_are_stored_by_name_and_yours_is_scaled_to_its_resolution():
    arrays = arrays_of([picture(*THREE)], **BOXES, views=["perspective", f"{__name__}:Redness"])
    assert {kind for kind in arrays if ".view." in kind} == {"objects.view.size", "objects.view.redness"}
    assert arrays["objects.view.redness"][0, 0, 0] == pytest.approx(220 / 3 * 0.03, abs=0.01)
    # 20 of 200 pixels are 22.4 of 224, and the square is half way down.
    assert arrays["objects.view.size"][0, 0] == pytest.approx([np.log(32.4), 0], abs=0.01)


def test_an_object_behind_another_has_the_colour_of_what_shows():
    scene = picture(("square", BLUE, 20, 10, 40), ("square", RED, 20, 24, 40))
    options = {"boxes": [[20, 10, 60, 50], [20, 24, 60, 64]]}
    behind, in_front = objects_of(scene, finder=BOXES["finder"], options=options)
    assert behind[rows.GEOMETRIC["colour"]][:2] == pytest.approx([-0.5, -0.866], abs=0.01)
    assert (behind[rows.WHOLE], in_front[rows.WHOLE]) == (0, 1)


def test_a_finder_of_ones_own_gets_an_array_for_each_default_view():
    spec = PinnedObjects(finder="my_finders:Blobs")
    assert spec.measured == {f"objects.view.{view}": view for view in ("colour", "shape", "size")}
