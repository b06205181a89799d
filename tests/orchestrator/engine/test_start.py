"""Each Ray runs in a driver process of its own, with a private home and temporary folder."""

import ipaddress
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest
import ray  # noqa: F401 (it brings psutil)

# isort: split
import psutil

from orchestrator.engine.cluster.address import resolve_address
from orchestrator.engine.cluster.capacity import local_capacity

pytestmark = pytest.mark.ray

OPENING = f"""
import json, logging, os, pathlib, sys
sys.path.append({str(Path(__file__).parents[3])!r})
from orchestrator.engine.cluster.capacity import cluster_capacity, will_embed
from orchestrator.engine.cluster.start import ray_session
assert "ray" not in sys.modules
"""
DRIVER = """
address = sys.argv[2] or None
embeds = will_embed(address)
dashboard = "dashboard" in sys.argv
sys.path += [preferred := os.path.realpath("preferred"), shadowed := os.path.realpath("shadowed")]
with ray_session(address, name=sys.argv[1], logs=pathlib.Path("logs"), dashboard=dashboard) as session:
    import ray, neighbour
    with ray_session(None, name="inner") as inner:
        assert not inner.embedded
    workers_path = ray.get(ray.remote(lambda: sys.path).remote())
    assert workers_path.index(preferred) < workers_path.index(shadowed)
    facts = {
        "worker": ray.get(ray.remote(neighbour.environment).remote()),
        "embedded": [embeds, session.embedded],
        "home": os.environ["HOME"],
        "url": session.dashboard_url,
        "token": str(session.token_path),
        "address": ray.get_runtime_context().gcs_address,
        "namespace": ray.get_runtime_context().namespace,
        "cpus": cluster_capacity().cpus,
    }
    if dashboard:
        import ray.data
        assert ray.data.range(4).map(lambda row: row).count() == 4
        logging.getLogger("ray.data").warning("a line from Ray Data")
    print(json.dumps(facts), flush=True)
    sys.stdin.read()
"""
NEIGHBOUR = """
def environment():
    import os, datagen.common.errors
    print("a line from a worker", flush=True)
    return dict(os.environ)
"""


@pytest.fixture(scope="module")
def home():
    with tempfile.TemporaryDirectory(dir="/tmp") as name:  # Short enough for Ray's sockets.
        (Path(name) / "neighbour.py").write_text(NEIGHBOUR)
        yield Path(name)


def environment(home, **extra):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    return {**inherited, "HOME": str(home), "RAY_TMPDIR": str(home), "TMPDIR": str(home), **extra}


class Driver:
    def __init__(self, process, errors):
        self.process, self.errors = process, errors
        line = process.stdout.readline()
        assert line.startswith("{"), line + errors.read_text()
        self.facts = json.loads(line)

    def family(self):
        me = psutil.Process(self.process.pid)
        return [me, *me.children(recursive=True)]


@contextmanager
def driver(home, name, address="", *more, **variables):
    errors = home / f"{name}.err"
    with (
        errors.open("w") as stderr,
        subprocess.Popen(
            [sys.executable, "-c", OPENING + DRIVER, name, address, *more],
            cwd=home,
            env=environment(home, **variables),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process,
    ):
        try:
            yield Driver(process, errors)
        finally:
            process.stdin.close()


def alive(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


@pytest.fixture(scope="module")
def first(home):
    with driver(home, "first", "", "dashboard") as running:
        yield running
        family = running.family()
        os.killpg(running.process.pid, signal.SIGINT)
        running.process.wait(120)
        assert alive(family) == [], "Ctrl-C left processes behind"


def test_an_embedded_ray_listens_on_loopback_only(first):
    listening = []
    for process in first.family():
        with suppress(psutil.NoSuchProcess):
            listening += [c.laddr.ip for c in process.net_connections() if c.status == psutil.CONN_LISTEN]
    assert len(listening) > 5
    assert all(ipaddress.ip_address(ip.removeprefix("::ffff:")).is_loopback for ip in listening), listening


def test_workers_get_the_settings_and_the_real_home(first, home):
    assert first.facts["embedded"] == [True, True]
    assert first.facts["cpus"] == local_capacity().cpus
    assert first.facts["home"] == first.facts["worker"]["HOME"] == str(home)
    assert first.facts["worker"]["RAY_TRAIN_HEALTH_CHECK_INTERVAL_S"] == "0.25"
    assert not (home / "ray_bootstrap_config.yaml").exists()


def test_the_terminal_is_quiet_and_the_logs_are_kept(first, home):
    assert first.errors.read_text() == ""
    assert "a line from Ray Data" in (home / "logs/ray.log").read_text()
    assert any("a line from a worker" in log.read_text() for log in home.glob("ray/*/logs/worker-*.out"))


def test_the_dashboard_wants_the_token_and_shows_the_name(first):
    token = Path(first.facts["token"])
    assert token.stat().st_mode & 0o777 == 0o600
    with httpx.Client(base_url=first.facts["url"], trust_env=False, timeout=60) as client:
        assert client.get("/api/jobs/").status_code == 401
        jobs = client.get("/api/jobs/", headers={"Authorization": f"Bearer {token.read_text()}"}).json()
    assert {"job_name": "first"} in [job["metadata"] for job in jobs]


def test_a_job_joins_a_cluster_and_leaves_it_running(first, home):
    job = json.dumps({"runtime_env": {"env_vars": {"RAY_CHDIR_TO_TRIAL_DIR": "1"}}, "metadata": {}})
    with driver(
        home,
        "guest",
        RAY_ADDRESS=first.facts["address"],
        RAY_JOB_CONFIG_JSON_ENV_VAR=job,
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    ) as guest:
        assert guest.facts["embedded"] == [False, False]
        assert (guest.facts["namespace"], guest.facts["url"]) == ("guest", first.facts["url"])
        assert guest.facts["worker"]["RAY_CHDIR_TO_TRIAL_DIR"] == "1"
        assert guest.facts["worker"]["RAY_TRAIN_ENABLE_STATE_TRACKING"] == "1"
    assert guest.process.returncode == 0
    assert len(alive(first.family())) > 5


def test_a_wrong_token_names_the_fix(first, home):
    refused = subprocess.run(
        [sys.executable, "-c", OPENING + DRIVER, "stranger", first.facts["address"]],
        cwd=home,
        env=environment(home, RAY_AUTH_TOKEN="mistyped", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"),
        input="",
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert "UserError: The Ray cluster at" in refused.stderr.splitlines()[-1], refused.stderr


def test_the_cluster_that_ray_start_recorded_is_found(first, tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_TMPDIR", str(tmp_path))
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    (tmp_path / "ray").mkdir()
    (tmp_path / "ray/ray_current_cluster").write_text(first.facts["address"])
    assert resolve_address(None) == resolve_address("auto") == first.facts["address"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=["SIGTERM", "SIGKILL"])
def test_a_second_ray_runs_beside_the_first_and_ends_with_its_driver(first, home, number):
    with driver(home, "second") as second:
        assert second.facts["embedded"] == [True, True]
        assert second.facts["address"] != first.facts["address"]
        family = second.family()
        second.process.send_signal(number)
        second.process.wait(120)
        deadline = time.monotonic() + 30
        while number == signal.SIGKILL and alive(family) and time.monotonic() < deadline:
            time.sleep(0.1)
        assert alive(family) == []
        assert second.errors.read_text() == ""
    assert len(alive(first.family())) > 5
