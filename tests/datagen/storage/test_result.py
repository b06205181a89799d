import json

import pytest

from datagen.common.errors import UserError
from datagen.storage.lock import hold, is_held
from datagen.storage.result import DamagedResultError, Result

FILES = {"table.parquet": b"rows", "shards/0.npy": b"numbers"}


@pytest.fixture
def result(folder):
    written = Result(folder)
    written.write(FILES, {"counts": {2: 1, 10: 3}})
    return written


def test_a_result_reads_back(result):
    assert result.is_complete() and result.is_complete(deep=True)
    assert result.meta() == {"counts": {"2": 1, "10": 3}}
    assert {name: result.read(name) for name in result.files()} == FILES


def test_parts_count_only_once_committed(folder):
    entries = json.loads(json.dumps({name: Result(folder).put(name, data) for name, data in FILES.items()}))
    assert not Result(folder).is_complete()
    Result(folder).commit(entries, {})
    assert Result(folder).is_complete(deep=True)


@pytest.mark.parametrize(("data", "looks_complete"), [(None, False), (b"num", False), (b"NUMBERS", True)])
def test_a_damaged_file_is_found(result, data, looks_complete):
    result.folder.delete("shards/0.npy")
    if data:
        result.folder.write("shards/0.npy", data)
    assert result.is_complete() == (looks_complete and not result.folder.is_local)
    assert not result.is_complete(deep=True)
    with pytest.raises(DamagedResultError, match=r"shards/0\.npy .*Delete"):
        result.read("shards/0.npy")


def test_a_damaged_manifest_is_incomplete(result):
    intact = result.folder.read("manifest.json")
    for damaged in (b"", intact[:40], b"[]", b"\xff\xfe\xfd", intact.replace(b'"10": 3', b'"10": 4')):
        result.folder.write("manifest.json", damaged)
        assert not result.is_complete()
        with pytest.raises(DamagedResultError, match=r"manifest\.json"):
            result.meta()


def test_a_newer_format_asks_for_an_upgrade(result):
    result.folder.write_json("manifest.json", {"format": 2})
    with pytest.raises(UserError, match="Upgrade"):
        result.is_complete()


def test_a_rewrite_that_breaks_off_is_incomplete(result):
    with pytest.raises(TypeError):
        result.write({"table.parquet": b"ROWS", "shards/0.npy": None}, {})
    assert not result.is_complete()


def test_discard_removes_all_but_a_held_lock(result):
    with hold(result.folder, wait=False):
        result.discard()
        assert result.folder.names() == []
        assert is_held(result.folder)
    result.discard()
    assert not result.folder.exists()
