"""Runs that are trained as one end as they would alone."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load

from benchmarks.operations import Operations
from datagen.storage.folder import Folder
from datagen.storage.result import Result
from tests.streams import SMALL_CEM, build_job, build_stream
from trainables.jobs.job import Resources, stacks
from trainables.jobs.run_job import run_job, run_stack
from trainables.method import Needs
from trainables.parts import wide_linear
from trainables.registry import build_method
from trainables.training import stack
from trainables.training.loop import Learner, phases
from trainables.training.stream import Stream

SHAPING = dict.fromkeys(("tied", "steady", "binary", "sparse", "decorrelated", "supervised"), 0.3)
CONFIGS = {
    "triplets": {},
    "plain": {"triplet": {"weight": 0}},
    "shaped": {"standardise": True, "replay": {"logits": 1}, "shaping": SHAPING, "final_lr": 1e-3},
}


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    return build_stream(tmp_path_factory.mktemp("stream"), views=2, noise=60)


@pytest.fixture
def sizes(monkeypatch):
    """The size of each stack that is trained."""
    seen, train = [], stack._Stack.train
    monkeypatch.setattr(stack._Stack, "train", lambda self: (seen.append(len(self.trainings)), train(self)))
    return seen


def jobs_of(plan, folder, configs):
    return [
        build_job(plan, folder / str(seed), config={"epochs": 2, **config}, seed=seed, scored_on="val")
        for seed, config in enumerate(configs)
    ]


def assert_as_alone(jobs, folder):
    for job in jobs:
        run_job(lone := replace(job, folder=Folder(folder / f"lone-{job.seed}")), Resources())
        found, expected = Result(job.folder), Result(lone.folder)
        assert found.meta()["status"] == expected.meta()["status"] == "completed"
        assert np.allclose(found.meta()["losses"], expected.meta()["losses"], rtol=1e-4)
        terms, alone = (
            result.meta()["loss_terms"]["1" if len(result.meta()["losses"]) > 1 else "0"]
            for result in (found, expected)
        )
        assert (
            terms == {name: pytest.approx(means, rel=1e-3, abs=1e-5) for name, means in alone.items()} != {}
        )
        states = [load(result.read("model/model.safetensors")) for result in (found, expected)]
        torch.testing.assert_close(*states, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("name", CONFIGS)
def test_seeds(plan, tmp_path, sizes, name):
    run_stack(jobs := jobs_of(plan, tmp_path, [CONFIGS[name]] * 3), Resources())
    assert sizes == [3, 3, 3]
    assert len({Result(job.folder).meta()["losses"][0][0] for job in jobs}) == 3
    assert_as_alone(jobs, tmp_path)


def test_trials_with_other_rates_and_weights_are_stacked_and_other_shapes_are_not(plan, tmp_path, sizes):
    configs = [
        {},
        {"lr": 0.003, "triplet": {"weight": 0.2, "margin": 2}, "replay": {"weight": 3}},
        {"concepts": 4},
    ]
    run_stack(jobs := jobs_of(plan, tmp_path, configs), Resources())
    assert sizes == [2, 2, 2]
    assert_as_alone(jobs, tmp_path)


def test_joint_runs(plan, tmp_path, sizes):
    run_stack(jobs := jobs_of(replace(plan, joint=True), tmp_path, [{}, {}]), Resources())
    assert sizes == [2]
    assert_as_alone(jobs, tmp_path)


def test_each_resumes_from_its_own_checkpoint(plan, tmp_path, sizes):
    jobs, reports = jobs_of(plan, tmp_path, [{}] * 3), []

    def crash(status):
        reports.append(status.done)
        if reports == [1, 1, 1, 2]:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        run_stack(jobs, Resources(), crash)
    run_stack(jobs, Resources(), crash)
    assert reports[4:] == [2, 2, 3, 3, 3] and sizes == [3, 3, 2, 3]
    assert_as_alone(jobs, tmp_path)


def test_a_run_that_diverges_or_is_pruned_leaves_the_others_unharmed(plan, tmp_path, sizes):
    jobs = jobs_of(plan, tmp_path, [{}, {"lr": 1e30}, {}, {}])
    jobs[2] = replace(jobs[2], scored_on=None, floors=(2.0, 2.0))
    run_stack(jobs, Resources())
    assert [Result(job.folder).meta()["status"] for job in jobs[1:3]] == ["failed", "pruned"]
    assert sizes == [4, 2, 2]
    assert_as_alone([jobs[0], jobs[3]], tmp_path)


def test_eight_runs_dispatch_little_more_than_one(plan):
    def operations(runs):
        stream = Stream(replace(plan, tasks=plan.tasks[:2]), Needs())
        methods = [
            build_method("cem", {**SMALL_CEM, "epochs": 10}, stream.shapes, seed) for seed in range(runs)
        ]
        with Operations() as counted:
            stack.run_together(
                [phases(stream, Learner(m, seed), lambda *_: True) for seed, m in enumerate(methods)]
            )
        return counted.total

    assert 1000 < operations(8) <= 1.5 * operations(1)


def test_neighbours_are_stacked_and_the_last_stack_may_be_short(plan, tmp_path):
    labels = ["e/a/seed-0", "e/a/seed-1", "e/a/seed-2"]
    jobs = [replace(build_job(plan, tmp_path), label=label) for label in labels]
    assert [[job.label for job in each] for each in stacks(jobs, 2)] == [labels[:2], labels[2:]]


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch was built without oneDNN")
def test_the_wide_layer_has_a_plain_layers_values_and_gradients(monkeypatch):
    monkeypatch.setattr(wide_linear, "_faster", lambda: True)
    layer, rows = wide_linear.WideLinear(256, 300), torch.randn(7, 256, requires_grad=True)
    found, expected = layer(rows), rows @ layer.weight.T + layer.bias
    assert "Product" in found.grad_fn.name()
    gradients = [
        torch.autograd.grad(each.sin().sum(), [rows, *layer.parameters()]) for each in (found, expected)
    ]
    torch.testing.assert_close((found, gradients[0]), (expected, gradients[1]), atol=1e-4, rtol=1e-4)
