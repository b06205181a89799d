"""What earlier releases stored. Other tests use it too, as trained models that cost nothing."""

import tarfile
from pathlib import Path

HERE = Path(__file__).resolve().parent


def unpacked(name, folder):
    with tarfile.open(HERE / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def pack(name):
    """The working folder, without its logs and its owner's name."""

    def plain(entry):
        entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
        return None if Path(entry.name).name in ("logs", "__pycache__", "downloads") else entry

    with tarfile.open(HERE / f"{name}.tar.xz", "w:xz") as archive:
        archive.add(".", filter=plain)
