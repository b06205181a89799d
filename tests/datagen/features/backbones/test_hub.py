import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import constants

from datagen.common.errors import UserError
from datagen.common.keys import content_key
from datagen.features.backbones.hub import PROCESSORS, ModelRef, fetch, resolve, weight_bytes

COMMIT = "ab" * 20
SMALL = {"config.json": b"{}", "tokenizer.json": b"{ }"}
UNWANTED = {"pytorch_model.bin": b"pickle", "modeling.py": b"code", "onnx/model.safetensors": b"other"}
INDEX = json.dumps({"weight_map": {"a": "model-1.safetensors", "b": "model-2.safetensors"}}).encode()
MODELS = {
    "lab/model": {**SMALL, **UNWANTED, "model.safetensors": b"weights"},
    "lab/gated": {**SMALL, "model.safetensors": b"weights"},
    "lab/empty": SMALL,
    "lab/pair": {**SMALL, "preprocessor_config.json": b"{}", "model.safetensors": b"weights"},
    "lab/shards": {
        **SMALL,
        "model.safetensors.index.json": INDEX,
        "model-1.safetensors": b"1",
        "model-2.safetensors": b"2",
    },
}


class MockHub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        parts = self.path.partition("?")[0].removeprefix("/api/models").strip("/").split("/")
        name = "/".join(parts[:2])
        if name == "lab/outage":
            self.answer(500)
        elif name not in MODELS:
            self.answer(404, error="RepoNotFound")
        elif parts[-1] == "auth-check":
            self.answer(403, error="GatedRepo")
        elif self.path.startswith("/api"):
            files = [{"rfilename": file, "size": len(data)} for file, data in MODELS[name].items()]
            info = {"id": name, "sha": COMMIT, "siblings": files, "gated": name == "lab/gated" and "auto"}
            self.answer(200, json.dumps(info).encode())
        else:
            self.answer(200, MODELS[name][parts[-1]])

    do_HEAD = do_GET

    def answer(self, status, body=b"", error=""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("X-Error-Code", error)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def requests(tmp_path, monkeypatch):
    """The paths asked of a mock hub, which stands in for the real one beside an empty cache."""
    with HTTPServer(("127.0.0.1", 0), MockHub) as server:
        server.requests = []
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.requests
        server.shutdown()


def test_only_needed_files_are_downloaded_and_only_once(requests):
    ref = resolve("lab/model")
    assert ref == ModelRef("lab/model", COMMIT, False, 2 + 3 + 7)
    assert not any("/resolve/" in path for path in requests)
    folder = fetch(ref)
    assert {path.name for path in folder.iterdir()} == {"config.json", "tokenizer.json", "model.safetensors"}
    requests.clear()
    assert resolve("lab/model") == ModelRef("lab/model", COMMIT, True, 0)
    assert fetch(ref) == folder
    assert requests == []


def test_a_config_alone_is_not_a_cached_model():
    folder = fetch(resolve("lab/model"), weights=False)
    assert [path.name for path in folder.iterdir()] == ["config.json"]
    assert resolve("lab/model") == ModelRef("lab/model", COMMIT, False, 3 + 7)


def test_a_missing_shard_is_fetched():
    shard = fetch(resolve("lab/shards")) / "model-2.safetensors"
    shard.unlink()
    ref = resolve("lab/shards")
    assert (ref.cached, ref.download_bytes) == (False, 1)
    fetch(ref)
    assert shard.read_bytes() == b"2"


@pytest.mark.parametrize(
    ("name", "fix"),
    [
        ("lab/absent", "Check the name"),
        ("lab/gated", "Accept its terms"),
        ("lab/outage", "Check the network"),
        ("lab/empty", "needs config.json and weights"),
        ("./no/such/folder", "not a folder"),
        ("no_such_module:Net", "beside the experiment file, or install it"),
        ("json:loads", "not a class"),
        ("json:JSONDecodr", "Did you mean 'JSONDecoder'"),
    ],
)
def test_errors_give_the_fix(name, fix):
    with pytest.raises(UserError, match=fix):
        resolve(name)


def test_offline_offers_the_nearest_cached_model(monkeypatch):
    fetch(resolve("lab/model"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(UserError, match=r"HF_HUB_OFFLINE.*Did you mean 'lab/model'"):
        resolve("lab/modle")


def test_a_folder_revision_follows_the_model_files(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "model.safetensors").write_text("one")
    ref = resolve(str(tmp_path))
    assert ref.cached and fetch(ref) == tmp_path
    files = {"config.json": b"{}", "model.safetensors": b"one"}
    assert ref.revision == content_key(
        {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    )
    (tmp_path / "README.md").write_text("notes")
    assert resolve(str(tmp_path)) == ref
    (tmp_path / "model.safetensors").write_text("two")
    assert resolve(str(tmp_path)).revision != ref.revision


def test_a_class_revision_follows_the_file_that_defines_it(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "net_exports.py").write_text("from net_source import Net")
    (tmp_path / "net_source.py").write_text("class Net: pass")
    before = resolve("net_exports:Net").revision
    assert before == content_key([hashlib.sha256(b"class Net: pass").hexdigest()])
    (tmp_path / "net_source.py").write_text("class Net: size = 3")
    assert resolve("net_exports:Net").revision != before


def test_a_model_that_was_cached_for_its_text_tower_gets_its_processor():
    (processor := fetch(resolve("lab/pair")) / "preprocessor_config.json").unlink()
    fetch(resolve("lab/pair"), weights=False, needing=PROCESSORS)
    assert processor.is_file()


def test_a_model_of_unknown_size_is_not_expected_to_cost_nothing():
    assert weight_bytes(ModelRef("lab/model", COMMIT, cached=False, download_bytes=7)) == 7
    assert weight_bytes(ModelRef("lab/model", COMMIT, cached=False, download_bytes=None)) > 10**7
