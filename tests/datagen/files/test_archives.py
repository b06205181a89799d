import io
import stat
import tarfile
import tempfile
import zipfile
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from datagen.common.errors import UserError
from datagen.files import archives
from datagen.files.archives import extract


def tar_of(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        for name, data in files.items():
            info = tarfile.TarInfo(name)
            info.size, info.mode = len(data), 0o4777
            tar.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def zip_of(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as zipped:
        for name, data in files.items():
            zipped.writestr(name, data)
    return buffer.getvalue()


def unpack(folder, data, **limits):
    (folder / "archive").write_bytes(data)
    with patch.dict(vars(archives), {name.upper(): limit for name, limit in limits.items()}):
        extract(folder / "archive", folder / "out")


def assert_refused(folder, data, message, **limits):
    with pytest.raises(UserError, match=message):
        unpack(folder, data, **limits)
    assert [path.name for path in folder.iterdir()] == ["archive"]


both = pytest.mark.parametrize("pack", [tar_of, zip_of])


@both
def test_files_arrive_without_their_permissions(tmp_path, pack):
    unpack(tmp_path, pack({"./a/é b.txt": b"one", "a\\c.txt": b"two"}))
    assert (tmp_path / "out/a/é b.txt").read_bytes() == b"one"
    assert (tmp_path / "out/a/c.txt").read_bytes() == b"two"
    assert not (tmp_path / "out/a/c.txt").stat().st_mode & (stat.S_ISUID | stat.S_IXUSR)


@both
@pytest.mark.parametrize("name", ["../../x", "a/../../../x", "..\\..\\x", "{}/x", "C:\\x"])
def test_a_path_cannot_leave_the_folder(tmp_path, pack, name):
    assert_refused(tmp_path, pack({"fine": b"", name.format(tmp_path): b"x"}), "outside the folder")


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE, tarfile.CHRTYPE])
def test_tar_links_and_devices_are_refused(tmp_path, kind):
    info = tarfile.TarInfo("odd")
    info.type, info.linkname = kind, "archive"
    assert_refused(tmp_path, info.tobuf() + bytes(1024), "'odd' is a link")


def test_zip_links_are_refused(tmp_path):
    info = zipfile.ZipInfo("odd")
    info.external_attr = (stat.S_IFLNK | 0o777) << 16
    assert_refused(tmp_path, zip_of({info: b"archive"}), "'odd' is a link")


@both
def test_limits(tmp_path, pack):
    data = pack({name: bytes(100) for name in "abc"})
    assert_refused(tmp_path, data, "more than 299 bytes", max_bytes=299)
    assert_refused(tmp_path, data, "more than 2 members", max_members=2)
    assert_refused(tmp_path, pack({"a/" * 70 + "b": b""}), "folders deep")
    unpack(tmp_path, data, max_bytes=300, max_members=3)


def test_a_sparse_file_counts_as_all_its_pieces(tmp_path):
    info = tarfile.TarInfo("holes")
    info.size, info.pax_headers = 512, {"GNU.sparse.map": "0,512", "GNU.sparse.size": "1"}
    assert_refused(tmp_path, info.tobuf() + bytes(2048), "more than 299 bytes", max_bytes=299)


def test_empty_folders_arrive(tmp_path):
    unpack(tmp_path, zip_of({"./": b"", "a/": b"", "b\\": b""}))
    assert sorted(path.name for path in (tmp_path / "out").iterdir() if path.is_dir()) == ["a", "b"]


def test_a_huge_header_is_not_read(tmp_path):
    assert_refused(tmp_path, tar_of({"a" * 2**21: b""}), "impossible size")


def test_existing_files_are_kept(tmp_path):
    unpack(tmp_path, zip_of({"a": b"old"}))
    with pytest.raises(UserError, match="not empty"):
        unpack(tmp_path, zip_of({"a": b"new"}))
    assert (tmp_path / "out/a").read_bytes() == b"old"


@both
@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(at=st.integers(0, 250), cut=st.integers(0, 250), patch=st.binary(max_size=4))
def test_damage_gives_a_result_or_a_clear_error(pack, at, cut, patch):
    data = pack({"a/b": b"text" * 50, "c": b"more"})
    with tempfile.TemporaryDirectory() as folder:
        try:
            unpack(Path(folder), data[:at] + patch + data[at + (cut if cut % 2 else len(patch)) :])
        except UserError as error:
            assert folder in str(error)
            assert [path.name for path in Path(folder).iterdir()] == ["archive"]
        else:
            assert sorted(path.name for path in Path(folder).iterdir()) == ["archive", "out"]
