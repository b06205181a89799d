"""What earlier releases stored. Other tests use it too, as trained models that cost nothing."""

import tarfile
from pathlib import Path


def unpacked(name, folder):
    with tarfile.open(Path(__file__).with_name(f"{name}.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder
