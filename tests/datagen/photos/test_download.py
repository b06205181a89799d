import hashlib
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from datagen.common.errors import UserError
from datagen.photos.readers import pending_download


class Handler(BaseHTTPRequestHandler):
    """Serves `server.data`, with the next of `server.faults` for each request."""

    def do_GET(self):
        server = self.server
        fault = server.faults.pop(0) if server.faults else None
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        server.starts.append(start)
        if fault == "silent":
            server.finished.wait(10)
            return
        if fault == "busy":
            self.send_error(503)
            return
        if fault == "missing" or start >= len(server.data):
            self.send_error(404 if fault else 416)
            return
        start = 0 if fault == "no ranges" else start
        body = server.data * 3 if fault == "too long" else server.data[start:]
        self.send_response(302 if fault == "moved" else 206 if start else 200)
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:100] if fault == "cut" else body[::-1] if fault == "wrong" else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(build, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.data = Path(shutil.make_archive(build.root / "a", "gztar", build.cifar().parent)).read_bytes()
        server.faults, server.starts, server.finished = [], [], threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.finished.set()
        server.shutdown()


@pytest.fixture
def download(build, server):
    return replace(
        pending_download("cifar100", None, build.root / "downloads"),
        url=f"http://127.0.0.1:{server.server_port}/a.tar.gz",
        bytes=len(server.data),
        pause=0,
        md5=hashlib.md5(server.data).hexdigest(),
    )


@pytest.mark.parametrize(
    ("faults", "starts"),
    [
        ([], [0]),
        (["moved"], [0, 0]),
        (["busy", "busy"], [0, 0, 0]),
        (["cut", "cut"], [0, 100, 200]),
        (["cut", "no ranges"], [0, 100]),
        (["cut", "wrong"], [0, 100, 0]),
    ],
)
def test_a_download_is_resumed_unpacked_and_read(build, server, download, faults, starts):
    server.faults, seen = list(faults), []
    download.fetch(seen.append)
    assert (server.starts, seen[-1]) == (starts, len(server.data))
    assert pending_download("cifar100", None, build.root / "downloads") is None
    assert build.source("cifar100", None).describe().groups == ["apple", "aquarium fish"]


@pytest.mark.parametrize(
    ("faults", "message"),
    [
        (["wrong"], "checksum"),
        (["missing"], "404"),
        (["too long"], "far more"),
        (["cut"] * 3, "Run the same command again"),
        (["silent"] * 3, "timed out"),
    ],
)
def test_a_failure_leaves_no_data_set_and_a_rerun_fixes_it(server, download, faults, message):
    server.faults = list(faults)
    with pytest.raises(UserError, match=message):
        replace(download, timeout=0.2 if "silent" in faults else 30).fetch()
    assert not download.folder.exists()
    server.faults = []
    download.fetch()
    assert (download.folder / "cifar-100-python/meta").is_file()


def test_two_callers_download_once(server, download):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: download.fetch(), range(2)))
    assert server.starts == [0]


def test_only_cifar_and_cub_download(build):
    assert pending_download("cub200", None, build.root).name == "CUB-200-2011"
    assert pending_download("cub200", "mine", build.root) is None
    assert pending_download("imagenet100", None, build.root) is None
    with pytest.raises(UserError, match="--data"):
        build.source("imagenet100", None)


def test_an_archive_fetched_by_hand_is_used_where_the_message_says(build, server, download):
    server.faults, place = ["missing"], build.root / "downloads" / "a.tar.gz"
    with pytest.raises(UserError, match=f"put it at {place}"):
        download.fetch()
    place.write_bytes(server.data[:-1])
    with pytest.raises(UserError, match="Replace or remove it"):
        download.fetch()
    place.write_bytes(server.data)
    download.fetch()
    assert server.starts == [0] and place.is_file() and (download.folder / "cifar-100-python/meta").is_file()
