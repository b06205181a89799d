import uuid

import pytest

from datagen.storage.folder import Folder


@pytest.fixture
def remote(s3, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    return Folder(s3.uri) / uuid.uuid4().hex / "my résultats 100%"


@pytest.fixture
def local(tmp_path):
    return Folder(tmp_path) / "my résultats 100%"


@pytest.fixture(params=["local", pytest.param("remote", marks=pytest.mark.slow)])
def folder(request):
    """A folder that does not exist yet, on each kind of storage."""
    return request.getfixturevalue(request.param)
