import errno
import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from datagen.common.errors import UserError
from datagen.storage.folder import DiskFullError, Folder


def test_files_come_back_as_written(folder):
    files = {"a/b é.bin": os.urandom(1000), "empty": b"", "plain.gz": b"not compressed"}
    for name, data in files.items():
        folder.write(name, b"older")
        folder.write(name, data)
    copy = pickle.loads(pickle.dumps(folder))
    assert {name: copy.read(name) for name in files} == files
    assert folder.names() == ["a", "empty", "plain.gz"]
    assert folder.sizes() == {"empty": 0, "plain.gz": 14}
    assert (folder / "a").sizes()["b é.bin"] == 1000
    assert folder.exists() and folder.exists("a") and not folder.exists("b")


def test_a_missing_folder_is_empty(folder):
    assert not folder.exists()
    assert folder.names() == []
    folder.delete()
    for ask in (folder.read, folder.local_file):
        with pytest.raises(FileNotFoundError):
            ask("nothing")


def test_delete_takes_a_file_or_a_tree_and_spares_its_neighbours(folder):
    for name in ("a/b/c", "a/d", "ab", "e"):
        folder.write(name, b"x")
    folder.delete("a")
    folder.delete("e")
    assert folder.names() == ["ab"]
    folder.delete()
    assert not folder.exists()


def test_delete_does_not_follow_a_link(local, tmp_path):
    Folder(tmp_path).write("kept/file", b"x")
    local.write("other", b"")
    (local.local_path / "link").symlink_to(tmp_path / "kept")
    local.clear()
    assert local.names() == []
    assert (tmp_path / "kept/file").exists()


def test_json_is_strict(folder):
    folder.write_json("a.json", {"é": [1, None]})
    with pytest.raises(ValueError):
        folder.write_json("a.json", {"loss": float("nan")})
    assert folder.read_json("a.json") == {"é": [1, None]}


def test_a_local_file_follows_a_rewrite_of_the_same_size(folder):
    for data in (b"one", b"two", b"six"):
        folder.write("shard.npy", data)
        assert folder.local_file("shard.npy").read_bytes() == data


def test_an_object_is_copied_once_and_its_older_copy_removed(remote):
    data = os.urandom(12_000_000)
    remote.write("shard", data)
    with ThreadPoolExecutor(4) as pool:
        (inode,) = set(pool.map(lambda _: remote.local_file("shard").stat().st_ino, range(4)))
    first = remote.local_file("shard")
    assert (first.stat().st_ino, first.read_bytes()) == (inode, data)
    remote.write("shard", b"new")
    assert remote.local_file("shard").read_bytes() == b"new"
    assert not first.exists()


def test_addresses_are_absolute(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Folder("runs/./a/").local_path == Path.cwd() / "runs/a"
    assert str(Folder("s3://bucket//a/") / "b/c") == "s3://bucket/a/b/c"
    assert Folder(Path("s3://bucket/a")) == Folder("s3://bucket/a")
    assert Folder("s3://bucket/a").free_bytes() is None
    assert Folder("not/yet").free_bytes() > 0
    with pytest.raises(ValueError, match="leads out"):
        Folder("a") / "../b"


@pytest.mark.parametrize("location", ["", "s3://", "gs://bucket/a"])
def test_an_unusable_address_is_refused(location):
    with pytest.raises(UserError, match="s3://BUCKET/FOLDER"):
        Folder(location)


def test_the_write_check_leaves_nothing(folder):
    folder.check_writable("--out")
    assert folder._listing() == []


def test_the_write_check_names_the_flag(local):
    local.write("file", b"")
    for name in ("file", "file/below"):
        with pytest.raises(UserError, match=r"is a file.*--cache"):
            (local / name).check_writable("--cache")


def test_the_write_check_explains_refused_credentials(remote, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "mistyped")
    with pytest.raises(UserError, match=r"credentials.*--out"):
        remote.check_writable("--out")


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EDQUOT])
def test_a_full_disk_keeps_the_old_file_and_leaves_no_part(local, monkeypatch, code):
    def fill_up(self, path, data):
        Path(path).write_bytes(data[:2])
        raise OSError(code, os.strerror(code))

    local.write("file", b"old")
    monkeypatch.setattr(Folder, "_send", fill_up)
    with pytest.raises(DiskFullError, match="Free some space"):
        local.write("file", b"newer")
    assert [path.read_bytes() for path in local.local_path.iterdir()] == [b"old"]
