import numpy as np
import pytest
from PIL import Image

from datagen import Description, Group, Sample
from datagen.common.errors import UserError
from datagen.files.greys import shared_range
from datagen.files.images import decode
from datagen.files.stored_census import census_of_stored
from datagen.photos.sources import PhotoSource
from datagen.storage.data_set import StoredData
from datagen.storage.folder import Folder
from tests.pictures import encoded, save


@pytest.mark.parametrize(
    ("ranges", "wanted"),
    [
        ([(0.1, 0.9), (0, 1.02)], (0, 1)),
        ([(-0.9, 0.2), (0, 0.8)], (-1, 1)),
        ([(3, 200), (0, 255)], (0, 255)),
        ([(150, 255), (150, 256)], (150, 256)),
        ([(0, 4000), (12, 4095)], (0, 4095)),
        ([(0, 60_000)], (0, 65535)),
        ([(-1000, 400), (-990, 3000)], (-1000, 3000)),
        ([*[(0, 1)] * 200, (0, 1e9)], (0, 1)),
    ],
    ids=["unit", "signed", "bytes", "just beyond bytes", "12 bits", "16 bits", "Hounsfield", "a hot pixel"],
)
def test_a_data_set_has_one_range(ranges, wanted):
    assert shared_range(ranges) == wanted


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.uint16])
def test_a_value_is_the_same_grey_in_every_image_and_test_images_do_not_set_the_scale(tmp_path, dtype):
    rng = np.random.default_rng(0)
    for name in "ab":
        for split, peaks in (("train", (200, 255, 256, 300)), ("val", (250,)), ("test", (900,))):
            for peak in peaks:
                pixels = rng.integers(100, 200, (8, 8))
                pixels[0, :3] = 100, 150, peak
                save(Image.fromarray(pixels.astype(dtype)), tmp_path / "data" / split / name / f"{peak}.tif")
    source = PhotoSource("folder", str(tmp_path / "data"), tmp_path / "downloads")
    assert source.describe().greys == (100, 300)
    for sample in source.read_group(0).samples:
        peak = int(sample.scene[-7:-4])
        wanted = [0, 64, min(255, round(255 * (peak - 100) / 200))]
        assert np.asarray(decode(sample.image))[0, :3, 0].tolist() == wanted


class Floats:
    def __init__(self, peaks):
        self.peaks = peaks

    def describe(self):
        return Description("classes", "floats", ["a"], len(self.peaks))

    def read_group(self, index):
        images = (Image.fromarray(np.float32([[0, peak]])) for peak in self.peaks)
        return Group([Sample("train", encoded(image, "TIFF"), index) for image in images])


def test_a_users_source_whose_images_would_get_several_scales_is_refused(tmp_path):
    def census(name, peaks):
        (data := StoredData(Folder(tmp_path / name))).write_group(source := Floats(peaks), 0)
        return census_of_stored(data, source.describe())

    assert census("fine", [0.5, 1]).counts[0]["train"] == [2]
    with pytest.raises(UserError, match="greys run from 0 to 256"):
        census("mixed", [255, 256])
