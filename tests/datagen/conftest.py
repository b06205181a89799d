import pickle

import numpy as np
import pytest
from PIL import Image

from datagen.photos.sources import PhotoSource


class Builder:
    """Tiny data sets under one folder. Every image differs from every other."""

    def __init__(self, root):
        self.root = root
        self.rng = np.random.default_rng(0)

    def image(self, path):
        path = self.root / path
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(self.rng.integers(0, 256, (8, 8, 3), dtype=np.uint8)).save(path, "PNG")
        return path

    def folders(self, parent, counts):
        for name, count in counts.items():
            for number in range(count):
                self.image(f"{parent}/{name}/{number}.png")
        return self.root / parent

    def cifar(self, protocol=2):
        """Two classes with 10 training and 2 test images each. Row `r` has the colour (r, 100, 200 or 201)."""
        folder = self.root / "cifar/cifar-100-python"
        folder.mkdir(parents=True)
        files = {"meta": {"fine_label_names": ["apple", "aquarium_fish"]}}
        for name, rows, blue in (("train", 20, 200), ("test", 4, 201)):
            data = np.array([[row] * 1024 + [100] * 1024 + [blue] * 1024 for row in range(rows)], np.uint8)
            files[name] = {b"data": data, b"fine_labels": [0, 1] * (rows // 2), b"filenames": [b"x"] * rows}
        for name, content in files.items():
            (folder / name).write_bytes(pickle.dumps(content, protocol))
        return folder

    def cub(self):
        """Two classes with 3 training photos and 1 test photo each, and three attributes."""
        classes = ["001.Black_footed_Albatross", "002.Blue_Jay"]
        folder = self.folders("cub/CUB_200_2011/images", dict.fromkeys(classes, 4)).parent
        (folder / "attributes").mkdir()
        for name, values in {
            "classes.txt": classes,
            "images.txt": [f"{name}/{number}.png" for name in classes for number in range(4)],
            "image_class_labels.txt": "11112222",
            "train_test_split.txt": "11101110",
            "../attributes.txt": ["has_bill_shape::dagger", "has_wing_color::blue", "has_size::very_small"],
        }.items():
            (folder / name).write_text("".join(f"{id_} {value}\n" for id_, value in enumerate(values, 1)))
        (folder / "attributes/class_attribute_labels_continuous.txt").write_text("80.5 0.0 50.0\n0 99 1.5\n")
        return folder

    def source(self, kind, path, **options):
        return PhotoSource(kind, path and str(path), downloads=self.root / "downloads", **options)

    @staticmethod
    def scenes(source, index):
        found = {"train": [], "val": [], "test": []}
        for sample in source.read_group(index).samples:
            assert sample.label == index
            found[sample.split].append(sample.scene)
        return found

    def sizes(self, source, index):
        return [len(scenes) for scenes in self.scenes(source, index).values()]


@pytest.fixture
def build(tmp_path):
    return Builder(tmp_path)
