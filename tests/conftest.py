import gc
import os
import pickle

# The suite has a process for each core, and threads beyond that only spin.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest
from filelock import FileLock
from hypothesis.internal.conjecture import providers

from tests.commands import FinishedSweep, run_command
from tests.ray_cluster import start_cluster
from tests.s3_server import s3_server

# Hypothesis would draw on the literals of all imported code, so that any edit changed its seeded examples.
providers._get_local_constants = lambda: providers._local_constants

# The imported libraries hold millions of objects, which the collector would otherwise walk again and again.
gc.set_threshold(50_000)

_RAY_FIXTURES = {"shared_ray", "smoke"}


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, because tests on Ray spend much of their time waiting."""
    return os.cpu_count() + 1


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """`make quick` leaves out the tests marked `ray` or `slow`. One that starts its own Ray is marked by hand.

    Files with such tests take longest, so they go first, and the short ones even out the processes' ends.
    """
    for item in items:
        if _RAY_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.ray)
        if "s3" in item.fixturenames:
            item.add_marker(pytest.mark.slow)
    slow = {item.path for item in items if item.get_closest_marker("ray")}
    items.sort(key=lambda item: item.path not in slow)


def once(factory, name, make):
    """`make(folder)` in the first test process that asks. The others get its result."""
    base = factory.getbasetemp()
    home = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    with FileLock(f"{home}.lock"):
        if not (kept := home.with_suffix(".pickle")).exists():
            home.mkdir(exist_ok=True)
            kept.write_bytes(pickle.dumps(make(home)))
        return pickle.loads(kept.read_bytes())


@pytest.fixture(scope="session", autouse=True)
def _own_state_folder(tmp_path_factory):
    """The record of the modules that have run stays out of the user's home."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session")
def shared_ray(tmp_path_factory):
    """The variables with which a command joins the one Ray that all test processes share."""
    owner = os.getppid() if "PYTEST_XDIST_WORKER" in os.environ else os.getpid()
    return once(tmp_path_factory, "ray", lambda home: start_cluster(home, owner))


@pytest.fixture(scope="session")
def s3():
    """An S3 server. It takes a quarter of a minute to start, so tests share it, each under a name of its own."""
    with s3_server() as running:
        yield running


@pytest.fixture(scope="session")
def smoke(tmp_path_factory):
    """`sweep kandy2 --smoke` from nothing, in a folder outside the checkout. Tests must not change it."""

    def make(home):
        output = run_command("sweep", "kandy2", "--smoke", "--cache", "cache", cwd=home)
        return FinishedSweep(home / "runs" / "kandy2-smoke", home / "cache", output)

    return once(tmp_path_factory, "a földer", make)


@pytest.fixture(scope="session")
def photo_sweep(tmp_path_factory, shared_ray):
    """MC², two baselines and class means on six classes of coloured squares, with tiny encoders.

    Ray makes the features and trains MC². The others train in the command's process, which is quicker.
    """
    from tests.photo_experiment import write_photo_experiment

    def make(home):
        command = "sweep", write_photo_experiment(home), "--out", "run", "--cache", "cache"
        run_command(*command, "--arm", "mc2", "--until", "final", cwd=home, **shared_ray)
        output = run_command(*command, "--in-process", cwd=home)
        return FinishedSweep(home / "run", home / "cache", output)

    return once(tmp_path_factory, "photo-sweep", make)
