"""The field's baselines, each against a plain second implementation."""

import numpy as np
import pytest
import torch
from scipy.special import expit, softmax

from tests.streams import build_stream
from tests.trainables.mc2.class_streams import held_out_accuracy, named_stream, trained, untrained
from trainables.parts import running_ridge
from trainables.parts.replay import Reservoir
from trainables.training.loop import Learner, backpropagate, run_tasks
from trainables.training.worker_group import WorkerGroup


@pytest.fixture(scope="module")
def plans(tmp_path_factory):
    folder = tmp_path_factory.mktemp("field")
    return {"classes": named_stream(folder), "binary": build_stream(folder, "binary")}


def pooled(samples):
    return samples.inputs()["pooled"].double().numpy()


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def ridge(features, targets, penalty):
    return np.linalg.solve(features.T @ features + penalty * np.eye(features.shape[1]), features.T @ targets)


def everything(method, stream):
    test = stream.held_out("test")
    return (
        stream.task(2, 0, everything=True).train,
        pooled(test),
        method.predict(test.inputs()).logits.numpy(),
    )


def errors(logits, samples, kind):
    rows = np.arange(len(samples))
    if kind == "classes":
        return -np.log(softmax(logits, 1)[rows, samples.labels])
    yes = expit(logits[rows, samples.tasks])
    return -np.log(np.where(samples.labels, yes, 1 - yes))


@pytest.mark.parametrize("kind", ["classes", "binary"])
@pytest.mark.parametrize("name", ["finetune", "er", "der++"])
def test_the_losses_of_the_third_task(plans, name, kind):
    config = {
        "epochs": 2,
        "batch_size": 6,
        "lr": 0.01,
        **({} if name == "finetune" else {"buffer": {"size": 9}}),
    }
    (method, stream), heads = untrained(plans[kind], name, config), []

    def logits(head, samples):
        return unit(pooled(samples)) * 48**0.5 @ head[0].T + head[1]

    def keep_head(learner, _losses):
        heads.append([tensor.detach().numpy().copy() for tensor in (method.weight, method.bias)])
        return learner.done < 2

    run_tasks(stream, lambda: Learner(method, 0), keep_head)
    method.grow(stream.vocabulary(2))
    (phase,), rng = method.begin_task(stream.task(2, 0)), np.random.default_rng(0)
    with torch.no_grad():  # A binary task's output would otherwise not have moved since it was learned.
        method.bias += 0.3
    batch = next(iter(phase.batches(rng)))
    now = logits([method.weight.detach().numpy(), method.bias.detach().numpy()], batch)
    each = errors(now, batch, kind)
    assert (batch.tasks < 2).tolist() == [False] * 6 + [True] * {"finetune": 0, "er": 6, "der++": 12}[name]
    expected = each.mean()
    if name == "der++":
        drift = []
        for row in range(6, 12):
            task = batch.tasks[row]
            learned = task + 1 if kind == "binary" else 2 * (task + 1)
            drift += list((now[row][:learned] - logits(heads[task], batch[row : row + 1])[0, :learned]) ** 2)
        assert max(drift) > 1e-3
        expected = each[:6].mean() + 0.1 * np.mean(drift) + 0.5 * each[12:].mean()
    loss = backpropagate(phase, list(phase.parameters), batch, rng, WorkerGroup())
    assert loss.item() == pytest.approx(expected, rel=1e-4)


def test_replay_keeps_what_finetuning_forgets(plans):
    config = {"epochs": 20, "lr": 0.03}
    found = {
        name: held_out_accuracy(*trained(plans["classes"], name, config))
        for name in ("finetune", "er", "der++")
    }
    assert found["finetune"] < 0.9 < min(found["er"], found["der++"])


def test_a_reservoir_holds_every_sample_equally_often(plans):
    _, stream = untrained(plans["classes"], "ncm", {})
    parts, rng, held = (
        [stream.task(step, 0).train[:size] for step, size in enumerate((4, 12, 8))],
        np.random.default_rng(0),
        [],
    )
    for _ in range(600):
        reservoir = Reservoir(6)
        for part in parts:
            reservoir.offer(part, rng)
        held += reservoir.ids.tolist()
    shares = np.unique(held, return_counts=True)[1] / 600
    assert len(shares) == 24 and np.abs(shares - 6 / 24).max() < 0.06


@pytest.mark.parametrize(("kind", "power"), [("classes", 1), ("classes", 0.5), ("binary", 1)])
def test_fecam_is_the_mahalanobis_distance_under_a_shrunk_correlation(plans, kind, power):
    train, test, logits = everything(
        *trained(
            plans[kind], "fecam", {"diagonal": 0.5, "off_diagonal": 2, "power": power, "unit_length": "means"}
        )
    )
    groups, distances, off = train.labels + 2 * train.tasks * (kind == "binary"), [], 1 - np.eye(48)
    for group in range(6):
        own, asked = (np.sign(x) * np.abs(x) ** power for x in (pooled(train[groups == group]), test))
        covariance = np.cov(own.T)
        covariance += 0.5 * covariance.diagonal().mean() * np.eye(48) + 2 * covariance[off > 0].mean() * off
        correlation = covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
        gaps = unit(asked) - unit(own.mean(0))
        distances.append((gaps @ np.linalg.inv(correlation) * gaps).sum(1))
    distances = np.stack(distances, 1)
    assert np.allclose(
        logits, -distances if kind == "classes" else distances[:, ::2] - distances[:, 1::2], atol=1e-4
    )


@pytest.mark.parametrize("units", [60, 400])  # Fewer than the samples, and more.
@pytest.mark.parametrize("gram_from", [40, 4096])
def test_ranpac_is_ridge_on_all_the_data_with_the_penalty_of_the_last_task(
    plans, units, gram_from, monkeypatch
):
    monkeypatch.setattr(running_ridge, "ROWS_AT_ONCE", gram_from)
    method, stream = trained(plans["classes"], "ranpac", {"units": units})
    assert (method.ridge.gram is None) == (gram_from == 4096)
    train, test, logits = everything(method, stream)

    def rows(samples):
        return np.maximum(pooled(samples) @ method.projection.numpy(), 0), np.eye(6)[samples.labels]

    last = stream.task(2, 0)
    order = last.random("held out").permutation(48)
    (held, wanted), penalties = rows(last.train[order[:10]]), 10.0 ** np.arange(-2, 9)
    misses = [
        np.square(held @ ridge(*rows(last.train[order[10:]]), each) - wanted).sum() for each in penalties
    ]
    weight = ridge(*rows(train), penalties[np.argmin(misses)])
    assert np.allclose(logits, np.maximum(test @ method.projection.numpy(), 0) @ weight, atol=2e-3)


def test_ranpac_fits_each_binary_task_alone(plans):
    method, stream = trained(plans["binary"], "ranpac", {"units": 40, "penalty": 30})
    train, test, logits = everything(method, stream)
    for task in range(3):
        own, projection = train[train.tasks == task], method.projection.numpy()
        weight = ridge(np.maximum(pooled(own) @ projection, 0), 2 * own.labels - 1, 30)
        assert np.allclose(logits[:, task], np.maximum(test @ projection, 0) @ weight, atol=1e-3)


def test_concil_is_two_ridges_that_are_refitted_after_each_experience(plans):
    config = {"to_concepts": {"units": 70, "penalty": 0.05}, "to_classes": {"units": 30, "penalty": 0.2}}
    method, stream = trained(plans["classes"], "concil", {**config, "unit_features": True})
    train, test, logits = everything(method, stream)
    first, second, table = (
        t.numpy() for t in (method.feature_expansion, method.concept_expansion, method.table)
    )
    expanded, predicted = np.maximum(unit(pooled(train)) @ first, 0), np.zeros((len(train), table.shape[1]))
    for step in range(3):
        seen, new = train.tasks <= step, train.tasks == step
        to_concepts = ridge(expanded[seen], table[train.labels[seen]], 3.5)
        predicted[new] = expanded[new] @ to_concepts
    to_classes = ridge(np.maximum(predicted @ second, 0), np.eye(6)[train.labels], 6)
    concepts = np.maximum(unit(test) @ first, 0) @ to_concepts
    assert np.allclose(logits, np.maximum(concepts @ second, 0) @ to_classes, atol=1e-3)
    corrected = method.predict(stream.held_out("test")[:6].inputs(), method.table).logits
    assert corrected.argmax(1).tolist() == list(range(6))


@pytest.mark.parametrize("using", ["names", "concepts"])
def test_zero_shot_is_the_cosine_with_a_text(plans, using):
    method, stream = trained(plans["classes"], "zero-shot", {"using": using})
    _, test, logits = everything(method, stream)

    def text(name):
        return unit(stream.texts([name], ["{name}"], using == "names")[0].numpy())

    groups = [group for task in plans["classes"].tasks for group in task]
    texts = [text(g.name) if using == "names" else unit(sum(map(text, g.concepts))) for g in groups]
    assert np.allclose(logits, 100 * unit(test) @ np.stack(texts).T, atol=1e-3)


def test_fecam_by_default_scales_the_samples_and_leaves_the_means(plans):
    train, test, logits = everything(*trained(plans["classes"], "fecam", {}))
    for label in range(6):
        own = unit(pooled(train[train.labels == label]))
        covariance = np.cov(own.T) + own.var(0, ddof=1).mean() * np.eye(48)
        correlation = covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
        gaps = unit(test) - own.mean(0)
        assert np.allclose(logits[:, label], -(gaps @ np.linalg.inv(correlation) * gaps).sum(1), atol=1e-4)


@pytest.mark.parametrize("chosen", [{}, {"unit_features": True}])
def test_concil_reads_a_features_length_by_default(plans, chosen):
    config = {**chosen, "to_concepts": {"units": 30}, "to_classes": {"units": 30}}
    method, stream = trained(plans["classes"], "concil", config)
    features = stream.held_out("test").inputs()["pooled"]
    once, twice = (method.predict({"pooled": times * features}).logits for times in (1, 2))
    assert np.allclose(twice, once if chosen else 2 * once, atol=1e-4)


@pytest.mark.parametrize("kind", ["classes", "binary"])
def test_fecam_answers_alike_whether_or_not_it_has_scored_those_images_after_earlier_tasks(plans, kind):
    fresh, stream = trained(plans[kind], "fecam", {})
    inputs = stream.held_out("test").inputs()
    used, _ = trained(plans[kind], "fecam", {}, lambda method: method.predict(inputs))
    wanted = fresh.predict(inputs).logits
    assert torch.equal(used.predict(inputs).logits, wanted)
    other, _ = trained(plans[kind], "fecam", {"diagonal": 30})
    assert not torch.equal(other.predict(inputs).logits, wanted)
    other.load_state_dict(fresh.state_dict())
    assert torch.equal(other.predict(inputs).logits, wanted)
