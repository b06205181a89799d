"""Whether a device computes what the CPU does. This needs neither Ray nor any pretrained weights."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch.nn.functional import conv2d

from datagen.common.records import Config
from datagen.storage.folder import Folder
from trainables.contract.toy import toy_stream
from trainables.jobs.rendezvous import process_group
from trainables.method import Method
from trainables.registry import BUILT_IN, build_method, method_class
from trainables.training.evaluation import evaluate
from trainables.training.loop import Learner, run_tasks
from trainables.training.stream import Stream
from trainables.training.stream_plan import StreamPlan

Check = tuple[str, Callable[[], str | None], str]
"""A name, what gives the problem if there is one, and the fix."""

_FEW = {"epochs": 1, "batch_size": 16}
_UNITS = {"units": 40}
SMALL: dict[str, Config] = {
    **{name: {} for name in BUILT_IN},
    **dict.fromkeys(("cbm", "cem-supervised", "labo", "finetune", "er", "der++"), _FEW),
    "cem": {**_FEW, "concepts": 4, "embedding": 4, "standardise": True},
    "mc2": {**_FEW, "width": 8, "heads": 2, "layers": 1},
    "label-free-cbm": {**_FEW, "cutoff": -1, "elastic_net": {"iterations": 10}},
    "ci-cbm": {**_FEW, "elastic_net": {"iterations": 10}},
    "grounded": {"by_class": 0.5},
    "ranpac": _UNITS,
    "concil": {"to_concepts": _UNITS, "to_classes": _UNITS},
}
"""A config of each built-in method that takes a few steps on the toy streams."""


def device_checks(device: str) -> Iterator[Check]:
    """On the CPU itself, the methods have nothing to be compared with."""
    libraries = (
        "Take other CUDA and cuDNN libraries off LD_LIBRARY_PATH: `source scripts/torch-libraries.sh`."
    )
    yield "convolution", partial(_convolves, device, torch.float32, 5e-3), libraries
    yield "bfloat16", partial(_convolves, device, torch.bfloat16, 3e-2), "Give --set precision=float32."
    yield (
        "all-reduce",
        partial(_reduces, device),
        "Run again with NCCL_DEBUG=INFO. --workers 1 needs no NCCL.",
    )
    if device == "cpu":
        return
    with TemporaryDirectory() as scratch:
        plans = {kind: toy_stream(Folder(scratch) / kind, kind) for kind in Method.kinds}
        for name in BUILT_IN:
            plan = plans[method_class(name).kinds[-1]]
            check = partial(_trains_alike, name, replace(plan, tasks=plan.tasks[:2]), device)
            yield name, check, "Give that arm `gpus: 0`, and report this."


def _convolves(device: str, dtype: torch.dtype, tolerance: float) -> str | None:
    rng = torch.Generator().manual_seed(0)
    images, filters = (torch.randn(shape, generator=rng) for shape in ((4, 8, 16, 16), (8, 8, 3, 3)))
    expected = conv2d(images.double(), filters.double())
    found = conv2d(images.to(device, dtype), filters.to(device, dtype)).cpu().double()
    error = float((found - expected).norm() / expected.norm())
    return None if error < tolerance else f"it is off by {error:.1%}"


def _reduces(device: str) -> str | None:
    """In a group of one, and then between all the GPUs that this process sees."""
    with process_group(0, 1, "127.0.0.1", device, lambda value: value):
        count = torch.cuda.device_count() if device.startswith("cuda") else 0
    if count < 2:
        return None
    ones = [torch.ones(1, device=f"cuda:{index}") for index in range(count)]
    torch.cuda.nccl.all_reduce(ones)
    return None if all(each.item() == count for each in ones) else f"{count} ones did not add up to {count}"


def _trains_alike(name: str, plan: StreamPlan, device: str) -> str | None:
    (losses, outputs), (expected_losses, expected) = (_trained(name, plan, each) for each in (device, "cpu"))
    if not np.allclose(losses, expected_losses, rtol=2e-2, atol=1e-3):
        return f"its losses are {np.round(losses, 3)}, and the CPU's {np.round(expected_losses, 3)}"
    same = float(np.mean(outputs == expected))
    return None if same >= 0.9 else f"only {same:.0%} of its predictions are the CPU's"


def _trained(name: str, plan: StreamPlan, device: str) -> tuple[list[float], np.ndarray]:
    cls, losses = method_class(name), list[float]()
    stream = Stream(plan, cls.needs(cls.Config.model_validate(SMALL[name])), device)
    method = build_method(name, SMALL[name], stream.shapes, 0)

    def keep(_learner: Learner, new: list[float]) -> bool:
        losses.extend(new)
        return True

    run_tasks(stream, lambda: Learner(method, 0), keep)
    return losses, evaluate(method, stream.held_out("val"), plan.scenario)["predictions"]
