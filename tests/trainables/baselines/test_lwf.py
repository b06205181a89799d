import math

import numpy as np
import pytest
import torch

from tests.streams import build_stream
from trainables import Needs, Step
from trainables.registry import build_method
from trainables.training.stream import Stream


def test_its_terms_by_hand(tmp_path):
    stream = Stream(build_stream(tmp_path, "classes", tasks=2), Needs())
    method, unit = (
        build_method("lwf", {"distillation": 3, "temperature": 2}, {"pooled": (1,)}, 0),
        torch.ones(1, 1),
    )
    method.grow(stream.vocabulary(0))
    method.end_task(stream.task(0, 0))
    method.grow(stream.vocabulary(1))
    method.weight.data[:, 0] = torch.tensor([math.log(9), 0, 0, 0])
    (phase,) = method.begin_task(task := stream.task(1, 0))
    method.weight.data[:, 0] = torch.tensor([math.log(16), 0, math.log(3), 0])
    same, labels = lambda rows: rows, torch.tensor([2])
    frozen = lambda: {"pooled": -unit}  # noqa: E731
    terms = phase.loss(
        Step({"pooled": unit}, task.train[:1], labels, labels // 2, same, same, np.random, frozen)
    )
    # The old head, on the frozen blocks' features, says 1/4 and 3/4. The new one says 4/5 and 1/5.
    assert terms["distillation"].item() == pytest.approx(-3 * (math.log(4 / 5) / 4 + 3 * math.log(1 / 5) / 4))
    assert terms["labels"].item() == pytest.approx(-math.log(3 / 4))
