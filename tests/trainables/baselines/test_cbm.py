import pytest
import torch

from tests.trainables.mc2.class_streams import held_out_accuracy, named_stream, trained, untrained


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    return named_stream(tmp_path_factory.mktemp("classes"))


def test_growing_changes_no_earlier_output(classes):
    method, stream = untrained(classes, "cbm", {})
    method.grow(stream.vocabulary(0))
    for parameter in method.parameters():
        torch.nn.init.normal_(parameter)
    inputs = stream.held_out("val").inputs()
    before = method.predict(inputs)
    method.grow(stream.vocabulary(1))
    after = method.predict(inputs)
    assert torch.allclose(after.logits[:, :2], before.logits, atol=1e-4)
    assert torch.allclose(after.concepts[:, :4], before.concepts, atol=1e-4)


@pytest.mark.parametrize(("training", "same"), [("sequential", True), ("joint", False)])
def test_only_in_joint_training_do_the_classes_shape_the_concepts(classes, training, same):
    def disturb(method):
        method.class_weight.data += torch.eye(*method.class_weight.shape)

    config = {"training": training, "epochs": 1}
    plain, disturbed = (trained(classes, "cbm", config, hook)[0] for hook in (None, disturb))
    assert torch.equal(plain.concept_weight, disturbed.concept_weight) == same


def test_it_learns_the_concepts(classes):
    method, stream = trained(classes, "cbm", {"training": "sequential", "batch_size": 16, "lr": 0.02})
    test = stream.held_out("test")
    right = (method.predict(test.inputs()).concepts > 0) == stream.vocabulary(2).table[test.labels].bool()
    assert right.float().mean() > 0.9  # With all concepts off, 0.75.


@pytest.mark.parametrize("training", ["joint", "sequential"])
def test_drawn_samples_keep_old_classes_without_any_exemplar(classes, training):
    config = {"training": training, "lr": 0.03, "batch_size": 16, "buffer": {"per_class": 0}}
    plain, drawing = (
        held_out_accuracy(*trained(classes, "cbm", {**config, "replay": {"drawn": drawn}}))
        for drawn in (0, 64)
    )
    assert plain < 0.9 < drawing
