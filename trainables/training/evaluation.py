"""A model's outputs on held-out samples. The model sees their features and nothing else."""

import numpy as np
import torch

from trainables.method import Method
from trainables.samples import Samples
from trainables.training.loop import DivergedError
from trainables.training.scenarios import Scenario
from trainables.training.worker_group import ALONE, WorkerGroup

MAX_LOGIT = 1e10
"""Of one that decides a prediction. A method may mask the others with any finite number."""
Outputs = dict[str, np.ndarray]
"""By sample: `ids`, `logits`, `predictions`, and any `concepts`, `embeddings` and extras."""


@torch.no_grad()
def evaluate(
    method: Method, samples: Samples, scenario: Scenario, worker_group: WorkerGroup = ALONE
) -> Outputs:
    """Predict in fixed chunks, which the workers share between them."""
    method.eval()
    chunks = list(samples.chunks(method.chunk))
    by_rank = worker_group.collect(
        [_predict(method, chunk, scenario) for chunk in chunks[worker_group.rank :: worker_group.size]]
    )
    parts = [by_rank[index % worker_group.size][index // worker_group.size] for index in range(len(chunks))]
    outputs = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    if not np.isfinite(outputs["logits"]).all():
        raise DivergedError("the model's outputs are not finite")
    if (largest := outputs.pop("deciding").max()) > MAX_LOGIT:
        raise DivergedError(f"the model's logits reached {largest:.0e}")
    return outputs


def _predict(method: Method, samples: Samples, scenario: Scenario) -> Outputs:
    prediction = method.predict(samples.inputs())
    logits = prediction.logits.float().cpu().numpy()
    tensors = {**prediction.extras, "concepts": prediction.concepts, "embeddings": prediction.embeddings}
    return {
        **{name: tensor.float().cpu().numpy() for name, tensor in tensors.items() if tensor is not None},
        "ids": samples.ids,
        "logits": logits,
        "predictions": scenario.decide(logits, samples.tasks),
        "deciding": np.abs(
            logits.max(1) if scenario.outputs_grow else logits[np.arange(len(logits)), samples.tasks]
        ),
    }
