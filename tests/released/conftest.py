import sys
import tarfile
from pathlib import Path

import pytest

from tests.without_ray import stand_in_for_ray


@pytest.fixture
def study(tmp_path, monkeypatch):
    """The working folder, with what release c99f552 wrote in it."""
    tmp_path /= "study"
    with tarfile.open(Path(__file__).with_name("format1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    stand_in_for_ray(monkeypatch)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "replay_mlp", raising=False)
    yield tmp_path
    sys.modules.pop("replay_mlp", None)
