import errno
from pathlib import Path

import pytest

from datagen.common.errors import UserError
from datagen.storage.folder import Folder
from datagen.storage.staging import staged_folder


def staged(out):
    return staged_folder(Folder(out), "--out", ["a", "b"])


def fill(draft):
    (draft / "a").mkdir()
    (draft / "b").write_text("whole")


def tree(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))


@pytest.mark.parametrize("given", ["out", "empty", "link", "here"])
def test_nothing_shows_before_the_end_and_nothing_else_stays(tmp_path, monkeypatch, given):
    out = tmp_path / "home" / "out"
    if given != "out":
        out.mkdir(parents=True, mode=0o700)
    (tmp_path / "link").symlink_to(out)
    monkeypatch.chdir(out if given == "here" else tmp_path)
    with staged({"link": "link", "here": "."}.get(given, out)) as draft:
        fill(draft)
        assert Folder(out).names() == []
    assert tree(out.parent) == ["out", "out/a", "out/b"]
    assert given == "out" or out.stat().st_mode & 0o777 == 0o700
    assert given != "here" or Path("b").read_text() == "whole"


def test_a_full_disk_leaves_nothing(tmp_path):
    with pytest.raises(UserError, match="No space"), staged(tmp_path / "out") as draft:
        fill(draft)
        raise OSError(errno.ENOSPC, "No space left on device")
    assert tree(tmp_path) == []


def test_a_file_that_comes_meanwhile_is_kept(tmp_path):
    with pytest.raises(UserError, match="not empty"), staged(tmp_path / "out") as draft:
        fill(draft)
        Folder(tmp_path / "out").write("b", b"the user's")
    assert tree(tmp_path) == ["out", "out/b"] and (tmp_path / "out/b").read_text() == "the user's"


def test_a_second_writer_is_refused_and_harms_nothing(tmp_path):
    with staged(tmp_path / "out") as draft:
        fill(draft)
        with pytest.raises(UserError, match="Another process is writing"), staged(tmp_path / "out"):
            pass
    assert tree(tmp_path) == ["out", "out/a", "out/b"]


@pytest.mark.parametrize("out", ["file", "file/out"])
def test_a_file_in_the_way_is_named(tmp_path, out):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match="is a file"), staged(tmp_path / out):
        pass


def test_object_storage_is_refused():
    with pytest.raises(UserError, match="not on a local disk"), staged(Path("s3://bucket/scenes")):
        pass
