import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier

from tests.streams import build_stream
from tests.trainables.mc2.class_streams import trained


@pytest.mark.parametrize("standardise", [True, False])
def test_running_sums_give_the_fit_to_all_the_data(tmp_path, standardise):
    plan = build_stream(tmp_path, "classes")
    method, stream = trained(plan, "ridge", {"alpha": 0.5, "standardise": standardise})
    train, inputs = stream.task(2, 0, everything=True).train, stream.held_out("test").inputs()
    features = train.inputs()["pooled"].double().numpy()
    spread = features.std(0) + 0.01 * features.std(0).mean() if standardise else 1
    reference = RidgeClassifier(alpha=0.5 * (features / spread).var(0).sum()).fit(
        features / spread, train.labels
    )
    expected = reference.decision_function(inputs["pooled"].numpy() / spread)
    assert np.allclose(method.predict(inputs).logits, expected, atol=1e-4)
