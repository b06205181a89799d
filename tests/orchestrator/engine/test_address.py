import socket
import threading

import pytest

from datagen.common.errors import UserError
from orchestrator.engine.cluster.address import resolve_address
from orchestrator.engine.cluster.start import ray_session


@pytest.fixture(autouse=True)
def no_cluster(tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_TMPDIR", str(tmp_path))
    monkeypatch.delenv("RAY_ADDRESS", raising=False)


@pytest.fixture
def port():
    """A socket of the test's own that refuses connections until it is told to listen."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved


def address_of(port):
    return f"127.0.0.1:{port.getsockname()[1]}"


def test_the_argument_comes_before_the_variable(monkeypatch):
    assert resolve_address(None) is None
    monkeypatch.setenv("RAY_ADDRESS", "variable:1")
    assert resolve_address(None) == "variable:1"
    assert resolve_address("argument:2") == "argument:2"
    assert resolve_address("local") is None


@pytest.mark.parametrize(
    ("address", "fix"),
    [
        ("head", "HOST:PORT"),
        ("head:99999", "HOST:PORT"),
        ("ray://head:10001", "ray job submit"),
        ("auto", "ray start"),
    ],
)
def test_a_mistaken_address_names_the_fix(address, fix):
    with pytest.raises(UserError, match=f"--address.*{fix}"):
        resolve_address(address)


def test_a_dead_cluster_of_this_node_is_ignored(tmp_path, port):
    (tmp_path / "ray").mkdir()
    (tmp_path / "ray/ray_current_cluster").write_text(address_of(port))
    assert resolve_address(None) is None


def test_an_unreachable_cluster_is_refused(port, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", address_of(port))
    with pytest.raises(UserError, match=r"No Ray cluster.*unset RAY_ADDRESS"), ray_session(None, name="a"):
        pass


def test_a_port_of_another_service_is_refused(port):
    def answer():
        with port.accept()[0] as client:
            client.recv(100)
            client.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    port.listen()
    threading.Thread(target=answer, daemon=True).start()
    with pytest.raises(UserError, match="another service"), ray_session(address_of(port), name="a"):
        pass
