"""Two gloo workers, as plain processes on loopback, against one. They do all their work in one fixture."""

import copy
import multiprocessing
import pickle
from contextlib import suppress
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import psutil
import pytest
import torch
from safetensors.torch import load

from datagen.storage.result import Result
from tests.streams import build_job, build_stream
from tests.trainables.mc2.class_streams import SMALL_MC2, named_stream, untrained
from trainables.cem import objective as cem
from trainables.evaluation.scoring import score_run
from trainables.jobs.job import Resources
from trainables.jobs.rendezvous import process_group
from trainables.jobs.run_job import run_job
from trainables.training import loop
from trainables.training.worker_group import WorkerGroup

pytestmark = pytest.mark.slow

METHODS = ["cem", "cnn", "mc2", "mc2-linear"]
RESUMED = ["cem", "mc2"]


def jobs_in(folder):
    """Odd batches, and in MC²'s first task a last batch of one sample, which leaves a worker only padding."""
    binary, classes = build_stream(folder / "binary"), named_stream(folder / "classes", sizes=(11, 4, 4))
    few = build_stream(folder / "few", tasks=2, sizes=(4, 2, 2))
    mc2 = {**SMALL_MC2, "epochs": 2, "batch_size": 7, "buffer": {"per_class": 3}}
    cnn = {"encoder": "cnn", "augment": True, "epochs": 1, "lr": 1e-4, "buffer": {"size": 8, "batch": 3}}
    chosen = {
        "cem": (binary, "cem", {"batch_size": 7, "buffer": {"size": 12, "batch": 8}}),
        "cnn": (few, "cem", cnn),
        "mc2": (classes, "mc2", mc2),
        "mc2-linear": (classes, "mc2", {**mc2, "attention": "linear", "replay": {"concepts": False}}),
    }
    return {
        name: build_job(stream, folder / name, method, config, scored_on="test")
        for name, (stream, method, config) in chosen.items()
    }


def learn(job, worker_group):
    """The buffer after each task, and a digest of the last weights."""
    method, stream = untrained(job.stream, job.method, job.config)
    buffers = []

    def report(learner, losses):
        state = method.state_dict()
        buffers.append({key: state[key].tolist() for key in state if key.startswith(("buffer.", "codes"))})
        return True

    loop.run_tasks(stream, lambda: loop.Learner(method, 0), report, worker_group)
    return {"buffers": buffers, "weights": [each.double().sum().item() for each in method.parameters()]}


def learn_and_compare(job, worker_group):
    """At every step, find the gradient alone as well, from the same weights and the same random numbers."""
    steps, triplets, backpropagate = [], set(), loop.backpropagate

    def both_ways(phase, parameters, samples, rng, worker_group, precision, named):
        backpropagate(phase, parameters, samples, copy.deepcopy(rng), WorkerGroup())
        alone = [parameter.grad for parameter in parameters]
        loss = backpropagate(phase, parameters, samples, rng, worker_group, precision, named)
        assert [parameter.grad is None for parameter in parameters] == [each is None for each in alone]
        pairs = [(own, p.grad) for own, p in zip(alone, parameters, strict=True) if own is not None]
        largest = max(own.abs().max() for own, _ in pairs)
        steps.append(
            {
                "error": (max((own - shared).abs().max() for own, shared in pairs) / largest).item(),
                "size": len(samples),
                "lacks_a_task": set(samples.tasks[worker_group.rows(len(samples))]) != set(samples.tasks),
            }
        )
        return loss

    def noted(loss):
        def noting(*arguments):
            if (value := loss(*arguments)) > 0:
                triplets.add(loss.__name__)
            return value

        return patch.object(cem, loss.__name__, noting)

    with (
        patch.object(loop, "backpropagate", both_ways),
        noted(cem.semi_hard_triplet_loss),
        noted(cem.hamming_triplet_loss),
    ):
        return {**learn(job, worker_group), "steps": steps, "triplets": triplets}


class Interrupted(Exception):
    pass


def run(job, name, stop_after=None):
    """Run `job` in its subfolder `name`, and return the tasks that were trained."""
    trained = []

    def progress(status):
        trained.append(status.done)
        if status.done == stop_after:
            raise Interrupted

    with suppress(Interrupted):
        run_job(replace(job, folder=job.folder / name), Resources(), progress)
    return trained


def worker(rank, mailbox, jobs, file):
    def leaders(value):
        if rank == 0:
            mailbox.put(value)
        return mailbox.get() if rank else value

    torch.set_num_threads(1)
    with process_group(rank, 2, "127.0.0.1", "cpu", leaders):
        seen = {name: learn_and_compare(job, WorkerGroup.current()) for name, job in jobs.items()}
        for name in RESUMED:
            seen[name]["resumed"] = run(jobs[name], "one-then-two")
            run(jobs[name], "two-then-one", stop_after=2)
        sockets = psutil.Process().net_connections()
        seen["listening"] = {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN}
    file.write_bytes(pickle.dumps(seen))


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    return jobs_in(tmp_path_factory.mktemp("worker_group"))


@pytest.fixture(scope="module")
def ranks(jobs, tmp_path_factory):
    """What each of the two workers saw."""
    for name in RESUMED:
        run(jobs[name], "one-then-two", stop_after=2)
    spawn, folder = multiprocessing.get_context("spawn"), tmp_path_factory.mktemp("ranks")
    mailbox, files = spawn.SimpleQueue(), [folder / "0", folder / "1"]
    workers = [spawn.Process(target=worker, args=(rank, mailbox, jobs, files[rank])) for rank in (0, 1)]
    try:
        for process in workers:
            process.start()
        for process in workers:
            process.join(600)
            assert process.exitcode == 0
    finally:
        for process in workers:
            process.kill()
    return [pickle.loads(file.read_bytes()) for file in files]


@pytest.mark.parametrize("name", METHODS)
def test_two_workers_find_the_gradients_of_one(ranks, name):
    steps = [step for rank in ranks for step in rank[name]["steps"]]
    assert all(step["error"] < 1e-4 for step in steps)
    assert any(step["size"] % 2 for step in steps)
    assert any(step["lacks_a_task"] for step in steps)


def test_those_steps_had_triplets_and_a_batch_of_one(ranks):
    for name in ("cem", "cnn"):
        assert ranks[0][name]["triplets"] == {"semi_hard_triplet_loss", "hamming_triplet_loss"}
    assert min(step["size"] for step in ranks[0]["mc2"]["steps"]) == 1


@pytest.mark.parametrize("name", METHODS)
def test_both_workers_hold_one_model_and_the_buffer_of_a_lone_worker(ranks, jobs, name):
    alone = learn(jobs[name], WorkerGroup())["buffers"]
    assert alone[0] != alone[-1]
    assert ranks[0][name]["buffers"] == ranks[1][name]["buffers"] == alone
    assert ranks[0][name]["weights"] == ranks[1][name]["weights"]


@pytest.mark.parametrize("name", RESUMED)
def test_a_run_resumes_with_another_number_of_workers(ranks, jobs, name):
    job = jobs[name]
    assert ranks[0][name]["resumed"] == ranks[1][name]["resumed"] == run(job, "two-then-one") == [3]
    assert run(job, "alone") == [1, 2, 3]
    expected = Result(job.folder / "alone")
    for way in ("one-then-two", "two-then-one"):
        result = Result(job.folder / way)
        assert (
            score_run(result).scores.as_json()["accuracy_matrix"]
            == score_run(expected).scores.as_json()["accuracy_matrix"]
        )
        np.testing.assert_allclose(result.meta()["losses"], expected.meta()["losses"], rtol=1e-3)
        held, wanted = (load(each.read("model/model.safetensors")) for each in (result, expected))
        assert torch.equal(held["buffer.ids"], wanted["buffer.ids"])


def test_the_workers_listen_on_their_own_address_only(ranks):
    assert ranks[0]["listening"] == ranks[1]["listening"] == {"127.0.0.1"}
