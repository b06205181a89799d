import sys

import pytest

from datagen.common import plugins
from orchestrator import load_model
from tests.released.archives import unpacked


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The working folder. `model` is a `grounded` model of the classes in `photos`, and `new` has two more."""
    monkeypatch.chdir(folder := unpacked("format2", tmp_path / "home"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr(plugins, "USER_FOLDERS", [])
    load_model("runs/photos", "grounded").save("model", teachable=True)
    return folder
