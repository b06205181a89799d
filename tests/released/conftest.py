import sys

import pytest

from tests.released.archives import unpacked


@pytest.fixture
def study(tmp_path, monkeypatch):
    """The working folder, with what release c99f552 wrote in it."""
    monkeypatch.chdir(home := unpacked("format1", tmp_path / "study"))
    monkeypatch.syspath_prepend(home)
    monkeypatch.delitem(sys.modules, "replay_mlp", raising=False)
    yield home
    sys.modules.pop("replay_mlp", None)


@pytest.fixture
def second_study(tmp_path, monkeypatch):
    """The working folder, with what release f3a6372 wrote in it."""
    monkeypatch.chdir(home := unpacked("format2", tmp_path / "study"))
    return home


@pytest.fixture
def third_study(tmp_path, monkeypatch):
    """The working folder, with what release 3ff4097 wrote in it."""
    monkeypatch.chdir(home := unpacked("format3", tmp_path / "study"))
    return home
