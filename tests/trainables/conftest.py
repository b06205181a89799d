import pytest
import torch

from tests.streams import build_stream


@pytest.fixture(scope="session")
def plan(tmp_path_factory):
    """Three binary tasks. Tests must not change its files."""
    return build_stream(tmp_path_factory.mktemp("stream"))


@pytest.fixture(autouse=True)
def one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)
