import pytest
import torch
from torch.nn.functional import cross_entropy

from tests.trainables.mc2.class_streams import held_out_accuracy, named_stream, trained
from trainables.parts.concept_losses import cubed_cosine

CONFIG = {"epochs": 8, "batch_size": 16, "lr": 0.02, "elastic_net": {"penalty": 0.02, "iterations": 1500}}


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    return named_stream(tmp_path_factory.mktemp("classes"), noise=50.0)


def test_the_class_layer_is_the_elastic_net_on_new_images_and_those_moved_to_the_old_means(classes):
    method, stream = trained(classes, "ci-cbm", CONFIG)
    train = stream.task(2, 0, everything=True).train
    of_class = [train[train.labels == label].inputs()["pooled"] for label in range(6)]
    means = [features.mean(0) for features in of_class]
    rows = []
    for label in range(6):
        lender = max((4, 5), key=lambda new: torch.cosine_similarity(means[label], means[new], dim=0))
        rows.append(of_class[lender] - means[lender] + means[label])
    scores = torch.cat(rows) @ method.projection.T
    scores = (scores - scores.mean(0)) / scores.std(0, correction=0)
    assert torch.allclose(method.scores({"pooled": torch.cat(rows)}), scores, atol=1e-3)

    weight, bias = (part.clone().requires_grad_() for part in method.class_layer())
    labels = torch.arange(6).repeat_interleave(24)
    (cross_entropy(scores @ weight.T + bias, labels) + 0.0001 * weight.square().sum()).backward()
    used = weight != 0
    assert 6 <= used.sum() < used.numel()
    assert torch.allclose(weight.grad[used], -0.0198 * weight[used].sign(), atol=1e-3)
    assert weight.grad[~used].abs().max() <= 0.0208 and bias.grad.abs().max() < 1e-3
    assert held_out_accuracy(method, stream) > 0.8 and not len(method.exemplars())


def test_distillation_keeps_the_old_concepts(classes):
    def kept(weight):
        projections = []
        config = {**CONFIG, "distillation": weight, "elastic_net": {"iterations": 1}}
        _, stream = trained(
            classes, "ci-cbm", config, lambda m: projections.append(m.projection.detach().clone())
        )
        features = stream.task(1, 0).train.inputs()["pooled"]
        return cubed_cosine(*(features @ each[:4].T for each in projections[:2])).mean()

    assert kept(20) > 0.95 and kept(0) < 0.9
