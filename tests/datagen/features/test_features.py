from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from datagen.common.errors import UserError
from datagen.features import reader as feature_reader
from datagen.features.backbones.spec import Backbone
from datagen.features.cache import FeatureSet, write_shard
from datagen.features.reader import FeatureReader
from datagen.protocol.source import Group, Sample
from datagen.storage.data_set import StoredData
from datagen.storage.folder import Folder
from datagen.storage.result import DamagedResultError
from tests.streams import png

VAL = 10**7


def corner(images):
    """The first pixel, whose red and green spell the sample's number."""
    return [{"pooled": np.array([image.getpixel((0, 0))[:2] for image in images], np.float32)}]


def stored(folder, samples, views=0):
    data = StoredData(Folder(folder) / "data")
    data.write_group(SimpleNamespace(read_group=lambda _: Group(samples)), 0)
    return FeatureSet(
        Folder(folder), data.folder, Backbone(name="m", views=views), "1", "float32"
    ), data.shards(0)


def numbered(split, count):
    return [Sample(split, png(np.full((2, 2, 3), (n // 100, n % 100, 0))), 0) for n in range(count)]


def read(reader, ids, views=None, width=2):
    out = np.empty((len(ids), width), np.float32)
    reader.read("pooled", np.array(ids, np.int64), out, views)
    return out.tolist()


@pytest.fixture
def written(tmp_path):
    features, shards = stored(tmp_path, numbered("train", 260) + numbered("val", 3))
    for shard in shards:
        write_shard([features], shard, corner)
    return features, shards


def test_rows_are_read_by_id_across_batches_and_shards(written):
    features, shards = written
    reader = FeatureReader(features.folder, shards[::-1])
    ids = [259, 0, 63, 64, VAL + 2, 255, 256, 0]
    assert read(reader, ids) == [[2, 59], [0, 0], [0, 63], [0, 64], [0, 2], [2, 55], [2, 56], [0, 0]]
    assert read(reader, []) == []


@pytest.mark.parametrize(("given", "sample"), [(2, -1), (2, 260), (2, VAL), (1, 256), (0, 0)])
def test_other_ids_are_refused(written, given, sample):
    features, shards = written
    with pytest.raises(LookupError, match=f"sample {sample} is not part"):
        read(FeatureReader(features.folder, shards[:given]), [sample])


@pytest.mark.parametrize("kept", [None, 0, 20, -4])
def test_a_lost_or_short_file_names_the_fix(written, kept):
    features, shards = written
    path = features.folder.local_path / "0000-val-000/pooled.npy"
    assert features.missing(shards) == []
    path.unlink() if kept is None else path.write_bytes(path.read_bytes()[:kept])
    assert features.missing(shards) == shards[2:]
    with pytest.raises(DamagedResultError, match=r"pooled\.npy is (missing|damaged).*Delete"):
        read(FeatureReader(features.folder, shards), [VAL + 2])


@pytest.mark.parametrize(("shape", "dtype"), [((1, 3), "float32"), ((1, 2), "int32"), ((1, 4), "float16")])
def test_rows_are_not_read_as_another_shape_or_type(written, shape, dtype):
    features, shards = written
    with pytest.raises(ValueError, match=r"float32 \(2,\)"):
        FeatureReader(features.folder, shards).read("pooled", np.array([259]), np.empty(shape, dtype))


def test_open_files_are_few_and_closed_with_the_reader(written, monkeypatch):
    def open_files():
        return sum(features.key in file.path for file in psutil.Process().open_files())

    features, shards = written
    monkeypatch.setattr(feature_reader, "_OPEN_FILES", 2)
    reader = FeatureReader(features.folder, shards)
    assert read(reader, [1, 257, VAL, 1]) == [[0, 1], [2, 57], [0, 0], [0, 1]]
    assert open_files() == 2
    del reader
    assert open_files() == 0


def test_only_training_images_get_views_and_always_the_same(tmp_path):
    def flat(images):
        return [{"pooled": np.array([np.asarray(image).ravel() for image in images], np.float32)}]

    pixels = np.random.default_rng(0).integers(256, size=(16, 16, 3))
    runs = []
    for name in "ab":
        features, shards = stored(tmp_path / name, [Sample(s, png(pixels), 0) for s in ("train", "val")], 2)
        for shard in shards:
            write_shard([features], shard, flat)
        runs.append(
            read(FeatureReader(features.folder, shards), [0, 0, 0, 0, VAL], np.arange(5), pixels.size)
        )
    plain, first, second, wrapped, val = runs[0]
    assert plain == wrapped == val == pixels.ravel().tolist()
    assert plain != first != second != plain
    assert runs[0] == runs[1]


def test_one_pass_fills_each_set_with_its_own_features(tmp_path):
    first, shards = stored(tmp_path, numbered("train", 3))
    second = replace(first, backbone=Backbone(name="m", taps=(1,)))
    write_shard([first, second], shards[0], lambda x: [*corner(x), {"pooled": -corner(x)[0]["pooled"]}])
    assert [read(FeatureReader(s.folder, shards), [2]) for s in (first, second)] == [[[0, 2]], [[0, -2]]]


def test_the_key_covers_all_that_changes_the_bytes_and_not_the_place(tmp_path):
    base = FeatureSet(Folder(tmp_path), Folder(tmp_path / "d1"), Backbone(name="m"), "1", "float32")
    backbones = [{"name": "n"}, {"size": 8}, {"taps": 1}, {"tokens": 2}, {"views": 1}, {"aligned": True}]
    changes = [{}, {"data": Folder(tmp_path / "d2")}, {"revision": "2"}, {"precision": "bfloat16"}]
    changes += [{"backbone": Backbone(**{"name": "m", **change})} for change in backbones]
    assert len({replace(base, **change).key for change in changes}) == 10
    assert replace(base, cache=Folder(tmp_path / "x"), data=Folder(tmp_path / "x/d1")).key == base.key


def test_a_broken_image_is_named(tmp_path):
    features, shards = stored(tmp_path, [Sample("train", b"no image", 0, scene="cats/7.jpg")])
    with pytest.raises(UserError, match=r"cats/7\.jpg"):
        write_shard([features], shards[0], corner)
    assert features.missing(shards) == shards
