from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

from tests.trainables.mc2.class_streams import named_stream, untrained
from trainables.baselines.label_free import fit_elastic_net
from trainables.parts.disk_rows import DiskRows
from trainables.parts.elastic_net import ElasticNet


def test_the_elastic_net_meets_the_conditions_for_a_minimum():
    torch.manual_seed(0)
    features, rows = torch.randn(90, 6), DiskRows(90, 6, torch.device("cpu"))
    features -= features.mean(0)
    labels = features[:, :3].argmax(1)
    rows.append(features)
    net = ElasticNet(penalty=0.07, l1_share=5 / 7, iterations=300)
    weight, bias = (part.requires_grad_() for part in fit_elastic_net(rows, labels, 3, net))
    (cross_entropy(features @ weight.T + bias, labels) + 0.01 * weight.square().sum()).backward()
    used = weight != 0
    assert used.diagonal().all() and used.sum() <= 6
    assert torch.allclose(weight.grad[used], -0.05 * weight[used].sign(), atol=1e-3)
    assert weight.grad[~used].abs().max() <= 0.051 and bias.grad.abs().max() < 1e-3


def test_the_default_steps_reach_the_sparse_minimum_though_the_concepts_are_much_alike():
    torch.manual_seed(0)
    labels, rows = torch.arange(400) % 20, DiskRows(400, 150, torch.device("cpu"))
    features = (torch.randn(20, 8)[labels] + 0.3 * torch.randn(400, 8)) @ torch.randn(8, 150)
    features += 0.5 * torch.randn(400, 150) + 3 * torch.randn(400, 1)
    rows.append(features := (features - features.mean(0)) / features.std(0))
    weight, bias = (part.requires_grad_() for part in fit_elastic_net(rows, labels, 20, ElasticNet()))
    (cross_entropy(features @ weight.T + bias, labels) + 3.5e-6 * weight.square().sum()).backward()
    used, l1 = weight != 0, 6.93e-4
    assert torch.allclose(weight.grad[used], -l1 * weight[used].sign(), atol=0.1 * l1)
    assert weight.grad[~used].abs().max() < 1.1 * l1 and used.sum(1).max() < 25


@pytest.mark.parametrize("validation", [True, False])
def test_a_concept_that_fits_badly_is_dropped(tmp_path, validation):
    method, stream = untrained(named_stream(tmp_path), "label-free-cbm", {"elastic_net": {"iterations": 20}})
    known, task = stream.vocabulary(0), stream.task(0, 0)
    method.grow(known)
    method.projection.data = known.concept_text * torch.tensor([[1], [-1], [1], [1]])
    with torch.no_grad():
        method.end_task(task if validation else replace(task, val=task.val[:0]))
        shares = method.concept_shares(task.val.inputs(), 0)
    assert np.array_equal(shares.any(0), [True, False, True, True])


def test_a_concept_that_no_five_images_show_is_dropped_however_well_it_fits(tmp_path):
    plan = named_stream(tmp_path)
    stream = untrained(plan, "label-free-cbm", {})[1]
    known, task = stream.vocabulary(0), stream.task(0, 0)
    cosines = torch.cosine_similarity(task.train.inputs()["pooled"][:, None], known.concept_text, dim=2)
    shown = np.sort(cosines.numpy(), axis=0)[-5:].mean(0)
    method = untrained(plan, "label-free-cbm", {"least_similarity": float(np.median(shown))})[0]
    method.grow(known)
    method.projection.data = known.concept_text.clone()
    with torch.no_grad():
        method.end_task(task)
    assert method.kept.bool().tolist() == (shown > np.median(shown)).tolist() and method.kept.sum() == 2
