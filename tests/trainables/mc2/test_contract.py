"""What MC² and every one of its baselines must do, through the real loop."""

from functools import cache

import numpy as np
import pytest
import torch

from datagen.common.errors import UserError
from datagen.storage.result import Result
from tests.streams import build_job
from tests.trainables.mc2.class_streams import (
    SMALL_MC2,
    accuracy,
    held_out_accuracy,
    named_stream,
    trained,
    untrained,
)
from trainables.evaluation.outputs import read_snapshot
from trainables.jobs.job import Resources
from trainables.jobs.run_job import run_job
from trainables.saved_model.loading import read_model
from trainables.training.loop import backpropagate
from trainables.training.worker_group import WorkerGroup

CBM = {"epochs": 8, "batch_size": 16, "lr": 0.02}
WITH_CONCEPTS = {
    "mc2-replacing": ("mc2", {**SMALL_MC2, "interventions": "calibrated", "probe": {"corrected": True}}),
    "mc2-linear": ("mc2", {**SMALL_MC2, "attention": "linear"}),
    "mc2-tuned": ("mc2", {**SMALL_MC2, "pass_through": True, "whiten_text": True, "replay": {"drawn": 32}}),
    "cbm-joint": ("cbm", CBM),
    "cbm-drawn": ("cbm", {**CBM, "replay": {"drawn": 32}}),
    "cbm-sequential": ("cbm", {**CBM, "training": "sequential"}),
    "iciap": ("cbm", {**CBM, "all_concepts": True}),
    "label-free-cbm": ("label-free-cbm", {**CBM, "elastic_net": {"iterations": 50}}),
    "labo": ("labo", CBM),
    "ci-cbm": ("ci-cbm", {**CBM, "elastic_net": {"iterations": 50}, "buffer": {"per_class": 10}}),
    "cem-supervised": ("cem-supervised", {**CBM, "embedding": 4, "intervened": 0.5}),
}
ARMS = {**WITH_CONCEPTS, "ncm": ("ncm", {}), "ridge": ("ridge", {})}


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    return named_stream(tmp_path_factory.mktemp("classes"), noise=50.0)


@pytest.fixture(scope="module")
def few(tmp_path_factory):
    """For tests in which nothing has to be learned well."""
    return named_stream(tmp_path_factory.mktemp("few"), noise=50.0, sizes=(10, 3, 3))


@pytest.fixture(scope="module")
def model(classes):
    return cache(lambda arm: trained(classes, *ARMS[arm]))


@pytest.fixture(scope="module")
def brief_model(few):
    """The method after one epoch a task, and the sizes of its outputs, concepts and buffer after each."""

    @cache
    def train(arm):
        inputs, sizes = untrained(few, *brief(arm))[1].held_out("val")[:1].inputs(), []

        def note(method):
            prediction = method.predict(inputs)
            sizes.append((prediction.logits.shape[1], prediction.concepts.shape[1], len(method.buffer.ids)))

        return trained(few, *brief(arm), note)[0], sizes

    return train


def brief(arm):
    name, config = ARMS[arm]
    return name, {**config, "epochs": 1} if config else config


@pytest.mark.parametrize("arm", ARMS)
def test_it_learns_the_stream(model, arm):
    assert held_out_accuracy(*model(arm)) > 0.8  # Chance is 1/6, and the last experience alone 1/3.


@pytest.mark.parametrize("arm", ARMS)
def test_a_resumed_run_and_the_saved_model_give_the_same_outputs(few, tmp_path, arm):
    whole, resumed = (build_job(few, tmp_path / name, *brief(arm), scored_on="test") for name in "ab")

    def interrupt(status):
        if status.done == 2:
            raise InterruptedError

    run_job(whole, Resources())
    with pytest.raises(InterruptedError):
        run_job(resumed, Resources(), interrupt)
    run_job(resumed, Resources())
    first, second = Result(whole.folder), Result(resumed.folder)
    assert [name for name in first.files() if first.read(name) != second.read(name)] == []

    stored = read_snapshot(first, "after-0002")["scored"]
    inputs = untrained(few, *brief(arm))[1].held_out("test").inputs()
    with torch.no_grad():
        prediction = read_model(whole.folder / "model").method.predict(inputs)
    assert np.array_equal(prediction.logits.argmax(1), stored["predictions"])
    if arm in WITH_CONCEPTS:
        assert np.allclose(
            prediction.concepts, stored["concepts"], rtol=1e-3, atol=1e-4
        )  # Stored in 16 bits.
    if arm.startswith("mc2"):
        assert np.allclose(
            prediction.extras["probe"],
            read_snapshot(first, "analysed")["scored"]["probe"],
            rtol=1e-3,
            atol=1e-4,
        )


@pytest.mark.parametrize("arm", WITH_CONCEPTS)
def test_it_knows_no_later_class_and_only_iciap_knows_later_concepts(brief_model, arm):
    concepts = (8, 8, 8) if arm == "iciap" else (4, 6, 8)
    assert brief_model(arm)[1] == list(zip((2, 4, 6), concepts, (20, 40, 60), strict=True))


@pytest.mark.parametrize("arm", WITH_CONCEPTS)
def test_correcting_concepts_raises_accuracy(model, arm):
    method, stream = model(arm)
    test, generator = stream.held_out("test"), torch.Generator().manual_seed(0)
    noisy = {kind: x + 3 * torch.randn(x.shape, generator=generator) for kind, x in test.inputs().items()}
    predict = method.predictor(noisy)
    before, after = predict(None), predict(stream.vocabulary(2).table[test.labels])
    assert accuracy(before.logits, test) < 0.9
    if arm == "cem-supervised":  # A set concept still passes on the noise in its embedding.
        assert accuracy(after.logits, test) > accuracy(before.logits, test) + 0.1
    else:
        assert accuracy(after.logits, test) == 1
    for probe in ("probe", "taught_probe") if arm == "mc2-replacing" else ():
        assert accuracy(before.extras[probe], test) + 0.1 < accuracy(after.extras[probe], test)


@pytest.mark.parametrize("arm", WITH_CONCEPTS)
def test_shares_add_up_to_the_logit_and_only_set_concepts_change(model, arm):
    method, stream = model(arm)
    inputs, interventions = stream.held_out("test").inputs(), torch.full((72, 8), torch.nan)
    assert torch.allclose(
        method.predict(inputs, interventions).logits, method.predict(inputs).logits, atol=1e-4
    )
    interventions[:, 1], interventions[:, 4] = 1, 0
    plain, changed = method.concept_shares(inputs, 3), method.concept_shares(inputs, 3, interventions)
    bias = method.class_bias[3] if hasattr(method, "class_bias") else 0
    for shares, setting in (plain, None), (changed, interventions):
        assert torch.allclose(shares.sum(1) + bias, method.predict(inputs, setting).logits[:, 3], atol=1e-4)
    assert torch.equal(plain[interventions.isnan()], changed[interventions.isnan()])
    assert not torch.allclose(plain, changed)


@pytest.mark.parametrize("arm", ["mc2-linear", "cbm-joint"])
def test_interventions_before_analysis_are_refused(classes, arm):
    method, stream = untrained(classes, *ARMS[arm])
    method.grow(stream.vocabulary(0))
    with pytest.raises(UserError, match="analyse"):
        method.predict(stream.held_out("val").inputs(), torch.ones(72, 4))


@pytest.mark.parametrize("arm", WITH_CONCEPTS)
def test_it_trains_under_bfloat16_autocast(few, brief_model, arm):
    method, stream = trained(few, *brief(arm), precision="bfloat16")
    inputs = stream.held_out("test").inputs()
    half, full = (each.predict(inputs).logits for each in (method, brief_model(arm)[0]))
    assert (half - full).norm() < 0.1 * full.norm()
    stays_in_float32 = arm in ("labo", "label-free-cbm", "ci-cbm")
    assert torch.equal(half, full) == stays_in_float32


@pytest.mark.parametrize("arm", WITH_CONCEPTS)
def test_two_workers_compute_the_loss_of_one(model, arm):
    """The second worker runs first, and its rows are handed to the first as a gather would."""
    method, stream = model(arm)
    task, sent = stream.task(2, 0), []

    class Pair(WorkerGroup):
        def gather(self, rows, total):
            if self.rank == 1:
                sent.append(rows.detach())
                return torch.cat([rows, rows])[:total]
            return torch.cat([rows, sent.pop(0)])[:total]

        def average_gradients(self, parameters):
            pass

    for phase in method.requires_grad_().begin_task(task):
        parameters, batch = list(phase.parameters), next(iter(phase.batches(np.random.default_rng(0))))[:15]
        alone, _, shared = (
            backpropagate(phase, parameters, batch, np.random.default_rng(1), worker_group)
            for worker_group in (WorkerGroup(), Pair(1, 2), Pair(0, 2))
        )
        assert shared.item() == pytest.approx(alone.item(), abs=1e-4)
    method.requires_grad_(False)
