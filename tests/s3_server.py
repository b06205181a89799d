"""A real S3 server for tests: SeaweedFS on loopback, with its telemetry off."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import pytest
from pyarrow import fs

_TOOLS = Path(__file__).resolve().parents[1] / ".tools" / "bin"
_BUCKET, _KEY, _SECRET, _REGION = "tests", "test-key", "test-secret", "us-east-1"


@dataclass(frozen=True)
class S3Server:
    uri: str
    """An empty bucket, as s3://NAME."""
    env: dict[str, str]
    """The variables that lead a client to this server and nowhere else."""


@contextmanager
def s3_server(host: str = "127.0.0.1") -> Iterator[S3Server]:
    """Run a server, with its `env` set in `os.environ`. Skips the test where SeaweedFS is not installed.

    Its S3 port is on `host`, an address of this machine. All its other ports are on loopback.
    """
    weed = shutil.which("weed", path=f"{_TOOLS}{os.pathsep}{os.environ.get('PATH', '')}")
    if weed is None:
        pytest.skip("SeaweedFS is not installed: `make test` fetches it where it can")
    options = [f"{name}.port{kind}" for name in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(options, _free_ports(len(options)), strict=True))
    endpoint = f"http://{host}:{ports['s3.port']}"
    env = {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ENDPOINT_URL_S3": endpoint,
        "AWS_REGION": _REGION,
        "AWS_DEFAULT_REGION": _REGION,
        "AWS_ACCESS_KEY_ID": _KEY,
        "AWS_SECRET_ACCESS_KEY": _SECRET,
        "AWS_SESSION_TOKEN": "",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="s3-", dir="/tmp")))
        stack.enter_context(patch.dict(os.environ, env))
        identity = {
            "name": "tests",
            "credentials": [{"accessKey": _KEY, "secretKey": _SECRET}],
            "actions": ["Admin", "Read", "Write", "List"],
        }
        (home / "s3.json").write_text(json.dumps({"identities": [identity]}))
        command = [
            *(weed, "server", f"-dir={home}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
            *("-master.telemetry=false", "-master.volumeSizeLimitMB=1024"),
            *("-master.electionTimeout=200ms", "-master.heartbeatInterval=100ms"),
            *("-volume.max=100", "-volume.minFreeSpace=0", f"-filer.localSocket={home}/filer.sock"),
            *("-s3", f"-s3.ip.bind={host}", "-s3.port.iceberg=0", f"-s3.config={home}/s3.json"),
            f"-s3.localSocket={home}/s3.sock",
            *(f"-{option}={port}" for option, port in ports.items()),
        ]
        log = stack.enter_context((home / "log").open("w"))
        server = stack.enter_context(subprocess.Popen(command, cwd=home, stdout=log, stderr=log))
        stack.callback(server.kill)
        _wait_until_writable(server, host, ports["s3.port"], home / "log")
        yield S3Server(f"s3://{_BUCKET}", env)


def _free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def _wait_until_writable(server: subprocess.Popen, host: str, port: int, log: Path) -> None:
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        try:
            socket.create_connection((host, port), timeout=1).close()
            client = fs.S3FileSystem(
                endpoint_override=f"http://{host}:{port}", region=_REGION, allow_bucket_creation=True
            )
            client.create_dir(_BUCKET)
            for _ in range(2):  # After its first write, a new server holds writes back for 15 seconds.
                with client.open_output_stream(f"{_BUCKET}/ready") as stream:
                    stream.write(b"ready")
            client.delete_file(f"{_BUCKET}/ready")
            return
        except OSError:
            time.sleep(0.1)
    raise RuntimeError(f"SeaweedFS did not start:\n{log.read_text()[-3000:]}")
