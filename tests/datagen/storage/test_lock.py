import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from datagen.storage import lease
from datagen.storage.folder import LOCK_NAME
from datagen.storage.lock import InUseError, hold, is_held

HOLDER = """
import os, sys
from datagen.storage.folder import Folder
from datagen.storage.lock import hold
with hold(Folder(sys.argv[1]), wait=False):
    if os.fork() == 0:
        print("held", flush=True)
    sys.stdin.read()
    os._exit(0)
"""
FORKER = """
import os, sys
from datagen.storage.folder import Folder
from datagen.storage.lock import hold, is_held
with hold(Folder(sys.argv[1]), wait=False):
    if os.fork():
        os.wait()
        print(is_held(Folder(sys.argv[1])))
"""


@pytest.fixture(autouse=True)
def quick_heartbeat(monkeypatch):
    monkeypatch.setattr(lease, "HEARTBEAT_SECONDS", 0.1)


def test_a_held_folder_is_refused_until_released(folder):
    assert not is_held(folder)
    with hold(folder, wait=False):
        assert is_held(folder)
        assert folder.names() == []
        with pytest.raises(InUseError, match="in use"), hold(folder, wait=False):
            pass
        assert is_held(folder)
    assert not is_held(folder)
    with hold(folder, wait=False):
        pass


def test_a_waiter_is_told_once_and_enters_after_the_holder(folder):
    events, waiting = [], threading.Event()

    def wait():
        with hold(folder, wait=True, on_wait=lambda: (events.append("waits"), waiting.set())):
            events.append("enters")

    with ThreadPoolExecutor(1) as pool:
        with hold(folder, wait=False):
            waiter = pool.submit(wait)
            assert waiting.wait(60)
            events.append("leaves")
        waiter.result()
    assert events == ["waits", "leaves", "enters"]


def test_contenders_lose_no_update(folder):
    def increment(_):
        with hold(folder, wait=True):
            count = folder.read_json("count")
            time.sleep(0.01)
            folder.write_json("count", count + 1)

    folder.write_json("count", 0)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(increment, range(12)))
    assert folder.read_json("count") == 12


def test_a_killed_holder_frees_the_folder_though_its_child_lives(folder, monkeypatch):
    with subprocess.Popen(
        [sys.executable, "-c", HOLDER, str(folder)],
        cwd=Path(__file__).parents[3],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as holder:
        assert holder.stdout.readline() == b"held\n"
        assert is_held(folder)
        holder.kill()
        holder.wait()
        monkeypatch.setattr(lease, "TERM_SECONDS", 0.5)
        assert not is_held(folder)
        with hold(folder, wait=False):
            pass


def test_neither_asking_nor_holding_leaves_a_file(local):
    assert not is_held(local) and not local.exists()
    with hold(local, wait=False):
        pass
    assert not is_held(local) and list(local.local_path.iterdir()) == []


def test_a_forked_child_that_leaves_the_block_frees_nothing(local):
    command = [sys.executable, "-c", FORKER, str(local)]
    done = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("True\n", "")


def test_a_waiter_enters_a_folder_that_its_holder_removed(local):
    waiting = threading.Event()

    def wait():
        with hold(local, wait=True, on_wait=waiting.set):
            return is_held(local)

    with ThreadPoolExecutor(1) as pool, hold(local, wait=False):
        waiter = pool.submit(wait)
        assert waiting.wait(60)
        time.sleep(0.1)
        local.delete()
    assert waiter.result()


def test_asking_never_makes_a_hold_fail(local):
    done = threading.Event()

    def ask():
        while not done.is_set():
            is_held(local)

    with ThreadPoolExecutor(2) as pool:
        askers = [pool.submit(ask) for _ in range(2)]
        try:
            for _ in range(300):
                with hold(local, wait=False):
                    pass
        finally:
            done.set()
    assert [asker.result() for asker in askers] == [None, None]


def test_a_holder_learns_that_its_lease_was_taken(remote, monkeypatch):
    monkeypatch.setattr(lease, "HEARTBEAT_SECONDS", 60)
    with pytest.raises(InUseError, match="took"), hold(remote, wait=False):
        remote.delete(LOCK_NAME)
