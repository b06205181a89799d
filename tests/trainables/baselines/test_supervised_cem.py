import numpy as np
import pytest
import torch

from tests.trainables.mc2.class_streams import named_stream, trained
from trainables.training.loop import backpropagate
from trainables.training.worker_group import ALONE


@pytest.mark.parametrize("share", [0, 0.25, 1])
def test_the_supervised_cem_trains_with_that_share_of_its_concepts_set_to_their_labels(tmp_path, share):
    method, stream = trained(
        named_stream(tmp_path), "cem-supervised", {"epochs": 1, "embedding": 2, "intervened": share}
    )
    given, predict = [], method.predict
    method.predict = lambda inputs, interventions: (
        given.append(interventions) or predict(inputs, interventions)
    )
    (phase,) = method.requires_grad_().begin_task(task := stream.task(2, 0, everything=True))
    backpropagate(phase, list(phase.parameters), task.train, np.random.default_rng(0), ALONE)
    is_set = ~given[0].isnan()
    assert is_set.float().mean() == pytest.approx(share, abs=0.04)
    assert torch.equal(given[0][is_set], method.table[task.train.labels][is_set])


def test_a_set_concept_takes_its_active_or_its_inactive_embedding(tmp_path):
    method, stream = trained(named_stream(tmp_path), "cem-supervised", {"epochs": 1, "embedding": 1})
    inputs = stream.held_out("val")[:1].inputs()
    raw = method.standardiser(inputs["pooled"])[0] @ method.pair_weight.T + method.pair_bias
    active, inactive = torch.where(raw > 0, raw, raw / 100).view(8, 2).T
    on = (
        active * method.score.weight[0, 0] + inactive * method.score.weight[0, 1] + method.score.bias
    ).sigmoid()
    on[0], on[1] = 1, 0
    wanted = method.class_weight @ (on * active + (1 - on) * inactive) + method.class_bias
    logits = method.predict(inputs, torch.tensor([[1, 0, *[torch.nan] * 6]])).logits
    assert torch.allclose(logits[0], wanted, atol=1e-5)
