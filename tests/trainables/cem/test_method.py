import copy
import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from trainables.cem.method import CEM
from trainables.cem.model import ConceptEmbeddingHead, rotate_and_crop
from trainables.registry import build_method
from trainables.training.loop import backpropagate
from trainables.training.stream import Stream
from trainables.training.worker_group import WorkerGroup


def test_the_head_by_hand():
    head = ConceptEmbeddingHead(width=1, concepts=2, embedding=1)
    weights = {
        "project.weight": [[2.0], [1], [1], [-100]],
        "project.bias": [0.0] * 4,
        "score.weight": [[math.log(3), -math.log(3)]],
        "score.bias": [0.0],
        "outputs.weight": [[1.0, 10]],
        "outputs.bias": [0.5],
    }
    head.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    # The pairs are (2, 1) and (1, -1), so the logits are ln 3 and ln 9, and the probabilities 0.75 and 0.9.
    plain = head(torch.ones(1, 1))
    assert plain.concepts[0].tolist() == pytest.approx([math.log(3), math.log(9)])
    assert plain.embeddings[0].tolist() == pytest.approx([1.75, 0.8])
    assert plain.logits.item() == pytest.approx(10.25)
    changed = head(torch.ones(2, 1), torch.tensor([[math.nan, 0], [1, math.nan]]))
    assert changed.logits[:, 0].tolist() == pytest.approx([-7.75, 10.5])


def one_by_one(head, features):
    """Eq. 1 to 3 for one sample, a concept at a time: the task logits and the concept probabilities."""
    mixed, on = [], []
    for weight, bias in zip(head.project.weight.split(4), head.project.bias.split(4), strict=True):
        pair = weight @ features + bias
        pair = torch.maximum(pair, 0.01 * pair)
        on.append(torch.sigmoid(head.score.weight[0] @ pair + head.score.bias[0]))
        mixed.append(on[-1] * pair[:2] + (1 - on[-1]) * pair[2:])
    return head.outputs.weight @ torch.cat(mixed) + head.outputs.bias, torch.stack(on)


def at_task(plan, last, **config):
    stream = Stream(plan, CEM.needs(CEM.Config(**config)))
    method = build_method("cem", {"concepts": 5, "embedding": 2, "batch_size": 6, **config}, stream.shapes, 0)
    method.grow(stream.vocabulary(0))
    for index in range(last + 1):
        task = stream.task(index, 0)
        (phase,) = method.begin_task(task)
    return method, task, phase


@pytest.mark.parametrize(
    ("replay", "weight", "in_batch", "in_buffer", "reduction"),
    [
        (3, 5, True, True, "mean"),
        (3, 5, True, True, "sum"),
        (3, 5, False, True, "mean"),
        (3, 5, True, False, "mean"),
        (3, 0, True, True, "mean"),
        (0, 5, True, True, "mean"),
    ],
)
def test_the_whole_loss_matches_eq_6_in_plain_loops(plan, replay, weight, in_batch, in_buffer, reduction):
    margin = 0.7
    triplet = {"weight": weight, "margin": margin, "batch": in_batch, "buffer": in_buffer}
    # Six places hold one sample of each task and label, so no buffer triplet is left to chance.
    method, task, phase = at_task(
        plan,
        2,
        buffer={"size": 6, "batch": 4},
        replay={"weight": replay},
        triplet={**triplet, "reduction": reduction},
    )
    rng = np.random.default_rng(0)
    batch = next(iter(phase.batches(rng)))
    assert sorted(batch.tasks) == [0, 0, 1, 1, *[2] * 6]
    parameters = list(method.parameters())
    loss = backpropagate(phase, parameters, batch, rng, WorkerGroup())

    held = task.recall(method.buffer.ids.numpy())
    codes = {
        (t, y): (one_by_one(method.head, x)[1] >= 0.5).float()
        for t, y, x in zip(held.tasks, held.labels, held.inputs()["pooled"], strict=True)
    }
    fresh, replayed, batch_terms, buffer_terms, live = [], [], [], [], []
    for t, y, x in zip(batch.tasks, batch.labels, batch.inputs()["pooled"], strict=True):
        logits, on = one_by_one(method.head, x)
        (fresh if t == 2 else replayed).append(-torch.log(torch.sigmoid(logits[t] if y else -logits[t])))
        live += [(y, on)] if t == 2 else []
        term = (on - codes[t, y]).abs().sum() - (on - codes[t, 1 - y]).abs().sum() + margin
        buffer_terms += [term] if term > 0 else []
    for (ya, a), (yp, p), (yn, n) in itertools.permutations(live, 3):
        near, far = (a - p).abs().sum(), (a - n).abs().sum()
        if ya == yp != yn and near < far < near + margin:
            batch_terms.append(near - far + margin)
    assert batch_terms and buffer_terms
    expected = sum(fresh) / 6 + replay * sum(replayed) / 4
    for used, terms in ((in_batch, batch_terms), (in_buffer, buffer_terms)):
        expected = expected + used * weight / 2 * sum(terms) / (len(terms) if reduction == "mean" else 1)

    torch.testing.assert_close(loss, expected.detach())
    gradients = torch.autograd.grad(expected, parameters)
    torch.testing.assert_close([p.grad for p in parameters], list(gradients), atol=1e-4, rtol=1e-4)


def test_codes_are_recomputed_each_epoch(plan):
    method, _, phase = at_task(plan, 1)
    for bias, expected in ((100, True), (-100, False)):
        method.head.score.bias.data.fill_(bias)
        list(phase.batches(np.random.default_rng(0)))
        assert method.codes.tolist() == [[expected] * 5] * 32


@pytest.mark.parametrize(
    "config",
    [{"buffer": {"size": 0}}, {"buffer": {"batch": 0}}, {"replay": {"weight": 0}, "triplet": {"weight": 0}}],
)
def test_replay_can_be_switched_off(plan, config):
    batches = at_task(plan, 1, **config)[2].batches(np.random.default_rng(0))
    assert [task for batch in batches for task in batch.tasks] == [1] * 16


def test_joint_training_sees_every_task_and_keeps_no_buffer(plan):
    method, _, phase = at_task(replace(plan, joint=True), 0)
    tasks = [task for batch in phase.batches(np.random.default_rng(0)) for task in batch.tasks]
    assert np.bincount(tasks).tolist() == [16, 16, 16]
    assert len(method.buffer) == 0


def test_a_half_turn_flips_both_axes():
    images = torch.arange(12.0).view(1, 3, 2, 2)
    turned = rotate_and_crop(images, torch.tensor([[[-1.0, 0, 0], [0, -1, 0]]]))
    torch.testing.assert_close(turned, images.flip(2, 3))


def first_loss(phase, batch):
    return backpropagate(phase, list(phase.parameters), batch, np.random.default_rng(0), WorkerGroup()).item()


def test_logit_replay_and_tied_concepts_in_plain_loops(plan):
    config = {"concepts": 2, "triplet": {"weight": 0}, "buffer": {"size": 12, "batch": 4}}
    method, _, phase = at_task(
        plan, 2, replay={"weight": 3, "logits": 7}, shaping={"tied": 5, "steady": 11}, **config
    )
    before = copy.deepcopy(method.head)
    method.head.project.weight.data *= 1.5
    batch = next(iter(phase.batches(np.random.default_rng(0))))

    expected = 0
    for t, y, x in zip(batch.tasks, batch.labels, batch.inputs()["pooled"], strict=True):
        logits, on = one_by_one(method.head, x)
        error = -torch.log(torch.sigmoid(logits[t] if y else -logits[t]))
        expected += 11 * (on.logit() - one_by_one(before, x)[1].logit()).square().mean() / 10
        if t == 2:  # The new task, for which no concept is left.
            expected += error / 6
        else:
            expected += 3 * (error - 5 * torch.log(on[t] if y else 1 - on[t])) / 4
            expected += 7 * (logits[:2] - one_by_one(before, x)[0][:2]).square().mean() / 4
    assert first_loss(phase, batch) == pytest.approx(expected.item(), rel=1e-4)


@pytest.mark.parametrize("term", ["binary", "sparse", "decorrelated", "supervised"])
def test_each_shaping_term_adds_its_value(plan, term):
    method, _, phase = at_task(plan, 0, shaping={term: 3}, triplet={"weight": 0})
    batch = next(iter(phase.batches(np.random.default_rng(0))))
    on = np.stack([one_by_one(method.head, x)[1].detach() for x in batch.inputs()["pooled"]])
    true = np.stack([batch.labels, 0 * batch.labels], 1)
    values = {
        "binary": np.mean(4 * on * (1 - on)),
        "sparse": on.mean(),
        "decorrelated": np.mean(np.corrcoef(np.log(on / (1 - on)).T)[np.triu_indices(5, 1)] ** 2),
        "supervised": -np.log(np.where(true, on[:, :2], 1 - on[:, :2])).mean(),
    }
    added = first_loss(phase, batch) - first_loss(at_task(plan, 0, triplet={"weight": 0})[2], batch)
    assert added == pytest.approx(3 * values[term], rel=1e-3)
    assert batch.concepts.shape[1] == (2 if term == "supervised" else 0)


def test_features_are_standardised_by_the_first_task_alone(plan):
    first = at_task(plan, 0)[1].train.inputs()["pooled"].numpy()
    method, task, _ = at_task(plan, 2, standardise=True, damping=0.5)
    features = task.val.inputs()["pooled"]
    scaled = (features.numpy() - first.mean(0)) / (first.std(0) + 0.5 * first.std(0).mean())
    expected = torch.stack([one_by_one(method.head, torch.from_numpy(x))[0] for x in scaled])
    torch.testing.assert_close(method.predict({"pooled": features}).logits, expected, atol=1e-4, rtol=1e-4)
