from dataclasses import dataclass, replace

import pytest

from datagen.common.errors import UserError
from datagen.protocol.source import Group, Sample
from datagen.storage.data_set import StoredData
from datagen.storage.folder import Folder
from datagen.storage.result import DamagedResultError
from tests.streams import PatternSource


@dataclass
class Listed:
    samples: object

    def read_group(self, index):
        return Group(self.samples, ["a note"])


def numbered(split, count):
    return [Sample(split, b"%d" % n, n % 2, n % 3 > 0, f"{split}-{n}", (n % 2, 1)) for n in range(count)]


@pytest.fixture
def data(tmp_path):
    return StoredData(Folder(tmp_path))


def test_samples_come_back_by_split_in_the_order_given(data):
    train, val, test = numbered("train", 300), numbered("val", 2), numbered("test", 3)
    data.write_group(Listed([test[0], *train[:100], *val, *train[100:], *test[1:]]), 0)
    assert data.samples(0) == train + val + test
    assert data.notes(0) == ["a note"]


@pytest.mark.parametrize(("count", "rows"), [(1, [1]), (256, [256]), (513, [256, 256, 1])])
def test_shards_are_fixed_runs_of_ids(data, count, rows):
    data.write_group(Listed(numbered("train", count)), 0)
    assert [shard.rows for shard in data.shards(0)] == rows
    assert [id_ for shard in data.shards(0) for id_ in data.read(shard, ["id"])["id"]] == list(range(count))


def test_no_two_samples_share_an_id(data):
    for group in range(3):
        data.write_group(PatternSource(), group)
    ids = {
        id_ for group in range(3) for shard in data.shards(group) for id_ in data.read(shard, ["id"])["id"]
    }
    assert len(ids) == 3 * 32


def test_test_samples_lie_in_files_of_their_own(data, tmp_path):
    data.write_group(Listed([Sample("train", b"open", 0), Sample("test", b"held out", 1)]), 0)
    assert [p.name for p in tmp_path.rglob("*.parquet") if b"held out" in p.read_bytes()] == [
        "test-000.parquet"
    ]


def test_an_interrupted_group_is_missing_and_leaves_nothing_stale(data, tmp_path):
    def interrupted():
        yield from numbered("train", 600)
        raise InterruptedError

    data.write_group(Listed(numbered("train", 2)), 0)
    with pytest.raises(InterruptedError):
        data.write_group(Listed(interrupted()), 1)
    assert data.missing_groups(3) == [1, 2]
    data.write_group(Listed(numbered("train", 2)), 1)
    assert data.missing_groups(3) == [2]
    assert [path.name for path in (tmp_path / "0001").glob("*.parquet")] == ["train-000.parquet"]


def test_a_changed_file_is_refused(data, tmp_path):
    data.write_group(Listed([Sample("train", b"image", 0)]), 0)
    path = tmp_path / "0000/train-000.parquet"
    path.write_bytes(path.read_bytes().replace(b"image", b"other"))
    with pytest.raises(DamagedResultError, match="checksum"):
        data.samples(0)


def test_the_key_follows_the_fingerprint(tmp_path):
    keys = [StoredData.in_cache(Folder(tmp_path), PatternSource(seed=s).describe()).key for s in (0, 0, 1)]
    assert keys[0] == keys[1] != keys[2]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("split", "dev"),
        ("label", "cat"),
        ("label", None),
        ("label", -1),
        ("label", 0.5),
        ("image", None),
        ("image", "photo.png"),
        ("supervised", None),
        ("scene", 3),
        ("concepts", (2,)),
        ("concepts", None),
    ],
)
def test_a_bad_sample_names_its_source_and_field(data, field, value):
    with pytest.raises(UserError, match=f"Listed.*{field}"):
        data.write_group(Listed([replace(Sample("train", b"x", 0), **{field: value})]), 0)
    assert data.missing_groups(1) == [0]


def test_truth_values_may_stand_for_0_and_1(data):
    data.write_group(Listed([Sample("train", b"x", True, 1, concepts=(True, False))]), 0)
    assert data.samples(0) == [Sample("train", b"x", 1, True, concepts=(1, 0))]
