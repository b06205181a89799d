from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from tests.streams import build_stream
from trainables.method import Needs
from trainables.registry import build_method
from trainables.training.loop import Learner, run_tasks
from trainables.training.stream import Stream


@pytest.mark.parametrize(
    ("train", "standardise", "joint"), [(9, False, False), (61, True, False), (9, True, True)]
)
def test_each_task_matches_scikit_learn(tmp_path, train, standardise, joint):
    plan = build_stream(tmp_path, tasks=2, sizes=(train, 4, 1))
    stream = Stream(plan, Needs())
    method = build_method("ridge", {"alpha": 0.3, "standardise": standardise}, stream.shapes, 0)
    run_tasks(Stream(replace(plan, joint=joint), Needs()), lambda: Learner(method, 0), lambda *_: True)
    inputs = stream.held_out("val").inputs()
    for index in range(2):
        samples = stream.task(index, 0).train
        x = samples.inputs()["pooled"].double().numpy()
        scale = x.std(0) + 0.01 * x.std(0).mean() if standardise else 1
        fitted = Ridge(alpha=0.3 * (x / scale).var(0).sum()).fit(x / scale, 2 * samples.labels - 1)
        expected = fitted.predict(inputs["pooled"].numpy() / scale)
        np.testing.assert_allclose(method.predict(inputs).logits[:, index], expected, atol=1e-5)
