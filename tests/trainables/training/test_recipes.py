"""Optimisers, schedulers, named losses, divergence and a tuned backbone."""

import math
from contextlib import suppress
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy

from datagen.common.errors import UserError
from datagen.features.backbones.encoders import load_encoder
from datagen.features.backbones.extractor import Extractor
from datagen.features.backbones.hub import resolve
from datagen.features.backbones.spec import Backbone
from datagen.features.backbones.tuning import Tail, find_cut
from datagen.storage.result import Result
from tests.streams import build_job, build_stream
from tests.tiny_models import tiny_clip, tiny_timm, tiny_vit
from trainables import Method, MethodConfig, Needs, Phase, Prediction, check_method
from trainables.jobs.job import Resources
from trainables.jobs.run_job import run_job
from trainables.registry import build_method
from trainables.training.loop import Learner, run_tasks
from trainables.training.stream import Stream

OPTIMISERS = {"sgd": partial(torch.optim.SGD, momentum=0.9), "lbfgs": partial(torch.optim.LBFGS, max_iter=2)}
COSINE = partial(torch.optim.lr_scheduler.CosineAnnealingLR, T_max=3)


class Plain(Method):
    """A layer for six classes, trained on one batch an epoch."""

    class Config(MethodConfig):
        optimizer: str = "sgd"
        fault: str = ""

    kinds = ("classes",)

    def __init__(self, config, shapes):
        super().__init__(config, shapes)
        self.layer, self.outputs = nn.Linear(shapes["pooled"][0], 6), 0
        self.register_buffer("unseen", torch.tensor(math.nan))

    def grow(self, vocabulary):
        self.outputs = len(vocabulary.outputs)

    def begin_task(self, task):
        calls = iter(range(1, 99))

        def loss(step):
            terms = {"fit": cross_entropy(step.gather(self.predict(step.inputs).logits), step.labels)}
            if task.index == 2 and next(calls) == 2 and self.config.fault:
                zero = self.layer.bias.sum() * 0
                terms["odd"] = zero.log() if self.config.fault == "term" else zero.sqrt()
            return {**terms, "decay": 0.01 * self.layer.weight.square().sum()}

        recipe = {"optimizer": OPTIMISERS[self.config.optimizer], "scheduler": COSINE, "keep_optimizer": True}
        return [Phase(self.parameters(), 3, 0.05, lambda _: [task.train], loss, **recipe)]

    def predict(self, inputs, interventions=None):
        return Prediction(self.layer(inputs["pooled"])[:, : self.outputs])


PLAIN = f"{__name__}:Plain"


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    return build_stream(tmp_path_factory.mktemp("recipes"), "classes")


def test_sgd_with_momentum_and_a_cosine_schedule_is_the_textbook_update(plan):
    stream = Stream(plan, Needs())
    ours, theirs = (build_method(PLAIN, {}, stream.shapes, 0) for _ in range(2))
    run_tasks(stream, lambda: Learner(ours, 0), lambda *_: True)
    weights, speeds = list(theirs.parameters()), [0, 0]
    for index, epoch in np.ndindex(3, 3):
        train = stream.task(index, 0).train
        logits = theirs.layer(train.inputs()["pooled"])[:, : 2 * index + 2]
        loss = cross_entropy(logits, torch.from_numpy(train.labels)) + 0.01 * weights[0].square().sum()
        speeds = [0.9 * v + g for v, g in zip(speeds, torch.autograd.grad(loss, weights), strict=True)]
        for weight, speed in zip(weights, speeds, strict=True):
            weight.data -= 0.05 * (1 + math.cos(math.pi * epoch / 3)) / 2 * speed
    torch.testing.assert_close(list(ours.parameters()), weights)


@pytest.mark.parametrize("optimizer", OPTIMISERS)
def test_killed_and_resumed_it_gives_the_same_numbers_and_logs_each_term(plan, tmp_path, optimizer):
    def die(_):
        raise KeyboardInterrupt

    whole, killed = (
        build_job(plan, tmp_path / n, PLAIN, {"optimizer": optimizer}, scored_on="val") for n in "ab"
    )
    run_job(whole, Resources())
    while not Result(killed.folder).is_complete():
        with suppress(KeyboardInterrupt):
            run_job(killed, Resources(), die)
    assert Result(killed.folder).entries() == Result(whole.folder).entries()
    record = Result(killed.folder).meta()
    terms = record["loss_terms"]["2"]
    assert np.add(terms["fit"], terms["decay"]) == pytest.approx(record["losses"][2], rel=1e-5)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("term", "the term 'odd' of the loss was -inf"), ("gradient", "the gradient of layer.bias was nan")],
)
def test_divergence_is_reported_at_its_step(plan, tmp_path, fault, cause):
    run_job(job := build_job(plan, tmp_path, PLAIN, {"fault": fault}), Resources())
    assert Result(job.folder).meta()["cause"] == f"Diverged: {cause} at step 1 of epoch 2 of experience 3."


def test_a_state_may_hold_nan():
    assert "classes: predicts each image alone" in check_method(PLAIN)


def test_the_ewc_example_keeps_the_contract():
    assert len(check_method("examples.ewc:EWC")) == 8


MODELS = {
    "resnet": (partial(tiny_timm, layers=[1, 1, 1, 2], channels=[8, 16, 24, 32]), {}, ("model.layer4.1.",)),
    "vit": (tiny_vit, {}, (".2.", "model.layernorm.")),
    "clip": (tiny_clip, {"aligned": True}, (".2.", "post_layernorm", "projection")),
}


@pytest.mark.parametrize("name", MODELS)
def test_tuning_one_block_gives_the_gradients_of_the_whole_network(tmp_path, name):
    make, options, last = MODELS[name]
    spec = Backbone(name=str(make(tmp_path)), tune=1, **options)
    revision = resolve(spec.name).revision
    extractor, whole = Extractor([spec], revision), load_encoder(spec.name, revision, None)
    pixels = np.random.default_rng(0).integers(0, 256, (3, 3, *[extractor.preprocessing.size] * 2), np.uint8)
    wanted = {
        key: each.requires_grad_() for key, each in whole.named_parameters() if any(p in key for p in last)
    }
    images = torch.from_numpy(extractor.preprocessing.normalise(pixels))
    whole.features([Backbone(name=spec.name, **options)], images)[0]["pooled"].sin().sum().backward()

    tail = Tail(spec, revision, torch.device("cpu"))
    tail(torch.from_numpy(extractor(pixels)[0]["hidden"]))["pooled"].sin().sum().backward()
    assert tail.tuned.keys() == wanted.keys()
    for key, each in wanted.items():
        torch.testing.assert_close(tail.tuned[key].grad, each.grad, rtol=1e-3, atol=1e-4)
    with pytest.raises(UserError, match="Give at most"):
        Extractor([Backbone(name=spec.name, tune=9)], revision)


@pytest.mark.parametrize(
    ("architecture", "tuned", "after", "first"),
    [
        ("regnetx_002", 1, "s4.b6", "s4.b7"),
        ("mobilenetv3_small_050", 2, "blocks.4.1", "blocks.4.2"),
        ("resnet18", 1, None, "layer4.1"),
    ],
)
def test_tune_counts_the_blocks_that_timm_does_not_list(tmp_path, architecture, tuned, after, first):
    spec = Backbone(name=str(tiny_timm(tmp_path, architecture, in_chans=3)), tune=tuned)
    revision = resolve(spec.name).revision
    assert find_cut(spec, revision) == (after, first)
    tail = Tail(spec.model_copy(update={"tune_after": after}), revision, torch.device("cpu"))
    assert next(iter(tail.tuned)).startswith(f"model.{first}.")
