import numpy as np
import pytest

from tests.streams import build_stream
from tests.trainables.mc2.class_streams import trained


@pytest.mark.parametrize("normalise", [True, False])
def test_it_ranks_classes_by_the_distance_to_their_mean(tmp_path, normalise):
    def scaled(rows):
        return rows / np.linalg.norm(rows, axis=1, keepdims=True) if normalise else rows

    method, stream = trained(build_stream(tmp_path, "classes", noise=150.0), "ncm", {"normalise": normalise})
    train, inputs = stream.task(2, 0, everything=True).train, stream.held_out("test").inputs()
    features = scaled(train.inputs()["pooled"].numpy())
    means = scaled(np.stack([features[train.labels == label].mean(0) for label in range(6)]))
    distances = np.linalg.norm(scaled(inputs["pooled"].numpy())[:, None] - means, axis=2)
    assert np.array_equal((-method.predict(inputs).logits.numpy()).argsort(1), distances.argsort(1))
