import uuid

import pytest

from datagen.storage.folder import Folder
from tests.s3_server import s3_server


@pytest.fixture(scope="session")
def server():
    with s3_server() as running:
        yield running


@pytest.fixture
def remote(server, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    return Folder(server.uri) / uuid.uuid4().hex / "my résultats 100%"


@pytest.fixture
def local(tmp_path):
    return Folder(tmp_path) / "my résultats 100%"


@pytest.fixture(params=["local", "remote"])
def folder(request):
    """A folder that does not exist yet, on each kind of storage."""
    return request.getfixturevalue(request.param)
