"""The runs in `benchmarks/results/`, from which the manual takes its figures on whole data sets."""

import lzma

import numpy as np
import pytest
from PIL import Image

from benchmarks.keep import FOLDER, kept
from benchmarks.parts import birds, peak
from orchestrator.experiment.arms import load_experiment

NAMES = sorted(file.name.removesuffix(".json.xz") for file in FOLDER.glob("*.json.xz"))


def test_they_are_small():
    assert NAMES and sum(file.stat().st_size for file in FOLDER.iterdir()) < 2_000_000


@pytest.mark.parametrize("name", NAMES)
def test_todays_experiment_still_has_the_settings_that_gave_them(name):
    results = kept(name)
    for arm in load_experiment(results.experiment, only=list(results.arms)).arms:
        ran = results.arms[arm.name]
        assert (ran.method, ran.backbone, len(ran.seeds)) == (
            arm.spec.method,
            arm.spec.backbone.name,
            arm.spec.seeds,
        )
        assert ran.evaluated_on == "test" and len(ran.tasks) == arm.spec.data.experiences
        assert ran.search.space == arm.space.describe()
        fixed = {key: value for key, value in ran.seeds[0].config.items() if key not in ran.search.space}
        assert fixed.items() <= arm.defaults.items()
    assert b'"/' not in lzma.decompress((FOLDER / f"{name}.json.xz").read_bytes())


@pytest.mark.parametrize(("size", "place"), [((40, 20), [0.25, 0.75]), ((100, 50), [0.4, 0.5])])
def test_a_birds_part_is_found_in_its_crop_and_in_its_whole_photograph(tmp_path, size, place):
    (tmp_path / "images").mkdir()
    (tmp_path / "parts").mkdir()
    Image.new("RGB", size).save(tmp_path / "images/a.png")
    parts = [f"{image} {part} 40 25 {int(part == 2)}" for image in (1, 2) for part in range(1, 16)]
    files = {
        "images.txt": "1 a.png\n2 b.png",
        "train_test_split.txt": "1 0\n2 1",
        "image_class_labels.txt": "1 7\n2 7",
        "bounding_boxes.txt": "1 30 10 40 20\n2 0 0 1 1",
        "parts/part_locs.txt": "\n".join(parts),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    (bird,) = birds(tmp_path, training=False)
    assert bird.label == 6 and {part: each.tolist() for part, each in bird.places.items()} == {
        "bill": [place]
    }
    lower_left = peak(np.array([[0, 0], [1, 0]]))
    assert lower_left.tolist() == [0.25, 0.75] and bird.is_hit("bill", lower_left) == (size == (40, 20))
