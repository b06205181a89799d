"""Blurry boundaries, and one pass in small steps."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
import torch

from datagen.features.texts import write_texts
from datagen.storage.folder import Folder
from datagen.storage.result import Result
from tests.streams import build_job, build_stream
from trainables import Needs
from trainables.baselines.rehearsal import ExperienceReplay, ReplayConfig
from trainables.evaluation.scoring import score_run
from trainables.jobs.job import Resources
from trainables.jobs.run_job import run_job
from trainables.registry import BUILT_IN, build_method, method_class
from trainables.training.arrival import in_steps
from trainables.training.loop import Learner, run_tasks
from trainables.training.stream import Stream

STREAMS = {"blurry": (0.25, 0), "one_pass": 5}
_REPLAYS = {"lr": 0.05, "buffer": {"per_class": 4}}
CONFIGS = {
    "finetune": {"lr": 0.01},
    "ranpac": {"units": 100},
    "concil": {"to_concepts": {"units": 100}, "to_classes": {"units": 100}},
    **dict.fromkeys(("er", "der++"), {"lr": 0.05}),  # noqa: RUF024
    **dict.fromkeys(("cbm", "cem-supervised"), _REPLAYS),
}


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    plan = build_stream(home := tmp_path_factory.mktemp("arrival"), "classes")
    names = [*plan.concepts(3), *(group.name for task in plan.tasks for group in task)]
    write_texts(text := Folder(home / "text"), names, np.eye(len(names), 48, dtype=np.float32))
    return replace(plan, text=text, shapes={**plan.shapes, "text": ((48,), "float32")})


def trained(name, plan):
    cls, config = method_class(name), CONFIGS.get(name, {})
    stream = Stream(plan, cls.needs(cls.Config.model_validate(config)))
    learner = Learner(build_method(name, config, stream.shapes, 0), 0)
    return run_tasks(stream, lambda: learner, lambda *_: True).method, stream


def test_a_share_of_each_class_is_dealt_evenly_to_the_other_experiences(plan):
    stream = Stream(replace(plan, blurry=(0.25, 0)), Needs())
    tasks = [stream.task(step, 0) for step in range(3)]
    for step, task in enumerate(tasks):
        assert Counter(task.train.labels.tolist()) == {
            label: 12 if label // 2 == step else 2 for label in range(6)
        }
    assert len(np.unique(np.concatenate([task.train.ids for task in tasks]))) == 6 * 16
    assert len(stream.vocabulary(0).outputs) == 6 and set(stream.held_out("test", 0).labels) == {0, 1}
    with pytest.raises(LookupError):
        tasks[0].recall(tasks[1].train.ids[tasks[1].train.labels == 0])


def test_a_search_on_a_blurry_stream_gets_no_image_of_a_later_class(plan):
    stream = Stream(replace(plan, blurry=(0.25, 0)).for_search(2), Needs())
    assert set(stream.task(1, 0, everything=True).train.labels) == {0, 1, 2, 3}


def test_in_one_pass_each_image_comes_once_and_cannot_be_recalled_early(plan):
    batches = []

    class Watched(ExperienceReplay):
        def _loss(self, step):
            batches.append(step.samples.ids)
            return super()._loss(step)

    stream = Stream(replace(plan, one_pass=5), Needs())
    method = Watched(ReplayConfig(epochs=9, buffer={"size": 3}), stream.shapes)
    learner = run_tasks(stream, lambda: Learner(method, 0), lambda *_: True)
    assert [len(ids) for ids in batches[:8]] == [
        5,
        *[5 + 3] * 5,
        2 + 3,
        5 + 3,
    ]  # It replays within a task too.
    new = np.concatenate([batches[0], *(ids[:-3] for ids in batches[1:])])
    assert sorted(new) == sorted(stream.task(2, 0, everything=True).train.ids)
    assert learner.moments["weight"]["step"] == 7  # Adam goes on from step to step.
    first, second, *_ = in_steps(stream.task(0, 0), 5)
    assert len(second.recall(first.train.ids)) == 5
    with pytest.raises(LookupError, match="has not arrived yet"):
        first.recall(second.train.ids)


@pytest.mark.parametrize(
    ("name", "key"),
    [(name, key) for name in BUILT_IN for key in method_class(name).streams if name != "zero-shot"],
)
def test_each_method_learns_the_streams_that_it_names(plan, name, key):
    method, stream = trained(name, replace(plan, **{key: STREAMS[key]}))
    test = stream.held_out("test")
    logits = method.predict(test.inputs()).logits
    counted = test.tasks >= (2 if name == "finetune" else 0)
    assert (logits.argmax(1).numpy() == test.labels)[counted].mean() > 0.9
    if name in ("ridge", "ncm", "grounded"):  # Sums do not depend on the order.
        torch.testing.assert_close(
            logits, trained(name, plan)[0].predict(test.inputs()).logits, atol=1e-3, rtol=1e-3
        )
    if name in ("cbm", "cem-supervised"):
        assert np.bincount(stream.task(2, 0).recall(method.exemplars()).labels).tolist() == [4] * 6


def test_a_class_mean_without_a_sample_never_wins(plan):
    stream, method = Stream(plan, Needs()), build_method("ncm", {}, {"pooled": (48,)}, 0)
    method.grow(stream.vocabulary(2))
    method.end_task(stream.task(0, 0))
    assert set(method.predict(stream.held_out("test").inputs()).logits.argmax(1).tolist()) == {0, 1}


def test_both_at_once_resume_and_claim_nothing_about_unseen_classes(plan, tmp_path):
    def die(_):
        raise KeyboardInterrupt

    whole, killed = (
        build_job(replace(plan, **STREAMS), tmp_path / n, "cbm", _REPLAYS, scored_on="test") for n in "ab"
    )
    run_job(whole, Resources())
    while not Result(killed.folder).is_complete():
        with suppress(KeyboardInterrupt):
            run_job(killed, Resources(), die)
    assert Result(killed.folder).entries() == Result(whole.folder).entries()
    scores = score_run(Result(whole.folder)).scores
    assert scores.metrics["concept_auc"] > 0.9 and scores.metrics["concept_auc_unseen"] is None
    assert "blurry" in scores.undefined["described_accuracy"]
