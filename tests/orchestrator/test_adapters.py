"""Low-rank adapters, tuning on the first experience alone, and distillation from a frozen copy."""

import shutil
import sys
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.distributed as dist
from safetensors.numpy import load_file

from datagen.common.errors import UserError
from datagen.features.backbones.extractor import Extractor
from datagen.features.backbones.hub import resolve
from datagen.features.backbones.spec import Backbone
from datagen.features.backbones.tuning import Tail
from datagen.storage.folder import Folder
from datagen.storage.result import Result
from orchestrator import load_model
from tests.photo_experiment import write_photos
from tests.tiny_models import tiny_timm, tiny_vit
from tests.without_ray import fill_cache, plans, sweep_here
from trainables.jobs.job import Resources
from trainables.jobs.run_job import run_job

pytestmark = pytest.mark.slow

EXPERIMENT = """
data: {source: folder, path: photos, experiences: 2, val_size: 2}
backbone: ./vit
precision: float32
seeds: 1
arms:
  ridge: {method: ridge}
  first: {method: ridge, backbone: &first {tune: 2, adapter: lora, rank: 2, tune_tasks: 1, tune_epochs: 2}}
  means: {method: ncm, backbone: *first}
  lwf: {method: lwf, epochs: 2, lr: 0.01, backbone: {tune: 2, adapter: lora, rank: 2, tune_rate: 1}}
  whole: {method: er, epochs: 2, backbone: {tune: 2, adapter: lora, rank: 2}, skip: true}
"""
ADAPTERS = 2 * 2 * (4 * (16 + 16) + 2 * (16 + 32))
"""Two blocks, of rank 2, with four layers of attention and two of the MLP."""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("adapters")
    write_photos(home / "photos")
    for name in ("night", "sea"):
        shutil.move(home / "photos" / name, home / "later" / name)
    tiny_vit(home / "vit")
    (home / "tuned.yaml").write_text(EXPERIMENT)
    return home


@pytest.fixture(scope="module")
def run(home):
    return sweep_here(home / "tuned.yaml", out=home / "run", cache=home / "cache", until="final", quiet=True)


def final_job(home, arm, folder, *overrides):
    plan = fill_cache(*plans(home / "tuned.yaml", home / "cache", *overrides, only=[arm]))
    return plan.job(arm, plan.arm.defaults, plan.stream, 7, Folder(folder), scored_on="test")


def stored(job, name):
    return load_file(job.folder.local_path / name)


def test_an_adapter_adds_its_low_rank_product_to_a_frozen_weight(tmp_path):
    plain = Backbone(name=str(tiny_timm(tmp_path)), tune=1)
    revision, cpu = resolve(plain.name).revision, torch.device("cpu")
    whole, adapted = (
        Tail(each, revision, cpu) for each in (plain, plain.model_copy(update={"adapter": "lora"}))
    )
    pixels = np.random.default_rng(0).integers(0, 256, (2, 3, 64, 64), np.uint8)
    hidden = torch.from_numpy(Extractor([plain], revision)(pixels)[0]["hidden"])
    before = whole(hidden)["pooled"]
    torch.testing.assert_close(adapted(hidden)["pooled"], before)

    adapted.begin_task()
    adapted.load(state := {name: torch.randn_like(each) / 10 for name, each in adapted.state().items()})
    merged = whole.state()
    for name in (name for name in state if "lora_A" in name):
        weight = merged[name.replace("lora_A.default.", "")]
        weight += (state[name.replace("lora_A", "lora_B")].flatten(1) @ state[name].flatten(1)).view_as(
            weight
        )
    whole.load(merged)
    torch.testing.assert_close(adapted(hidden)["pooled"], whole(hidden)["pooled"], atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(adapted.frozen()(hidden)["pooled"], before)
    assert not torch.allclose(whole(hidden)["pooled"], before, atol=1e-2)


@pytest.mark.parametrize("arm", ["first", "lwf"])
def test_only_adapters_are_stored_and_the_saved_model_answers_as_its_run(home, run, arm):
    model = load_model(run.path, arm)
    adapters = load_file(model.saved.folder.local_path / "backbone.safetensors")
    assert sum(each.size for each in adapters.values()) == ADAPTERS
    assert all(each.any() for each in adapters.values())
    logits, answers = run.outputs(arm)["logits"], model.logits(home / "photos")
    assert np.abs(logits[:, None] - answers).max(2).min(1).max() < 1e-3


def test_parameters_are_counted(run):
    ridge, first = (run.results["arms"][name] for name in ("ridge", "first"))
    head = 4 * (16 + 1)
    assert ridge["seeds"][0]["parameters"] == {"trained": head, "added": head}
    assert first["seeds"][0]["parameters"] == {"trained": head + ADAPTERS, "added": head + ADAPTERS}
    block = 4 * (16 * 16 + 16) + (16 * 32 + 32) + (32 * 16 + 16) + 2 * 32
    assert first["backbone_parameters"] == (3 * 8 * 8 + 1) * 16 + (17 + 1) * 16 + 3 * block + 32


def test_arms_with_one_seed_share_the_adapted_features_and_models_keep_only_those(home, run):
    assert not np.allclose(run.outputs("first")["logits"], run.outputs("ridge")["logits"], atol=1e-2)
    assert (
        len(list((home / "cache/features").glob("*/adapted-*"))) == 2
    )  # Of the trials, and of the final runs.
    validation = load_file(
        load_model(run.path, "first").saved.folder.local_path / "validation/0000.safetensors"
    )
    assert validation["pooled"].shape == (8, 1, 16) and "hidden" not in validation


def test_later_experiences_do_not_move_the_adapters(home, run, tmp_path):
    job = final_job(home, "first", tmp_path / "two")
    short = replace(
        job, stream=replace(job.stream, tasks=job.stream.tasks[:1]), folder=Folder(tmp_path / "one")
    )
    for each in (job, short):
        run_job(each, Resources())
    np.testing.assert_equal(*(stored(each, "model/backbone.safetensors") for each in (job, short)))


def test_a_taught_model_keeps_its_adapters(home, run, tmp_path):
    model = load_model(run.path, "first")
    taught = model.learn(home / "later")
    assert taught.saved.read("backbone.safetensors") == model.saved.read("backbone.safetensors")
    assert taught.logits(home / "later" / "sea").argmax(1).tolist() == [5] * 12


@pytest.mark.parametrize("arm", ["first", "lwf"])
def test_killed_and_resumed_it_stores_the_same(home, run, tmp_path, arm):
    def die(_):
        raise KeyboardInterrupt

    whole, killed = (final_job(home, arm, tmp_path / name) for name in "ab")
    run_job(whole, Resources())
    while not Result(killed.folder).is_complete():
        with suppress(KeyboardInterrupt):
            run_job(killed, Resources(), die)
    assert Result(killed.folder).entries() == Result(whole.folder).entries()


def work(rank, jobs, file):
    dist.init_process_group("gloo", f"file://{file}", rank=rank, world_size=2)
    for job in jobs:
        run_job(job, Resources(workers=2))
    dist.destroy_process_group()


def test_two_workers_give_the_numbers_of_one(home, run, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    alone, shared = (
        [final_job(home, arm, tmp_path / name / arm) for arm in ("first", "whole")] for name in "12"
    )
    workers = torch.multiprocessing.spawn(work, (shared, tmp_path / "meeting"), nprocs=2, join=False)
    for job in alone:
        run_job(job, Resources())
    while not workers.join():
        pass
    for one, two in zip(alone, shared, strict=True):
        ours, theirs = (stored(job, "outputs/after-0001.safetensors") for job in (one, two))
        assert ours["scored.predictions"].tolist() == theirs["scored.predictions"].tolist()
        np.testing.assert_allclose(ours["scored.logits"], theirs["scored.logits"], atol=1e-3)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("backbone.adapter=lora", "`adapter` needs `tune`"),
        ("backbone.rank=4", "`rank` needs `adapter`"),
        ("backbone.tune=1", "add `backbone.tune_tasks: 1`"),
    ],
)
def test_a_key_that_would_do_nothing_is_refused(home, setting, message):
    with pytest.raises(UserError, match=message):
        plans(home / "tuned.yaml", home / "cache", f"arms.ridge.{setting}", only=["ridge"])
