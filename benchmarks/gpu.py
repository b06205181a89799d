"""Images a second through ResNet-50, and CEM steps a second, with random weights. It needs neither Ray nor the hub.

python -m benchmarks.gpu [DEVICE]
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np
import timm
import torch
from torch import Tensor, nn

from datagen.features.backbones.extractor import Extractor
from datagen.features.backbones.loading import best_precision
from datagen.features.backbones.spec import Backbone
from datagen.node import prepare_node
from datagen.storage.folder import Folder
from trainables.contract.toy import toy_stream
from trainables.jobs.registry import build_method
from trainables.method import Needs
from trainables.training.loop import Learner, run_tasks
from trainables.training.stream import Stream

_EPOCHS, _BATCHES_AN_EPOCH = 50, 2


class RandomResNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = timm.create_model("resnet50", pretrained=False, num_classes=0)

    def forward(self, images: Tensor) -> Tensor:
        return self.model(images)


def seconds(work: Callable[[], object]) -> float:
    """By the wall clock, after one call to warm up. Both kinds of work end by reading a result from the device."""
    work()
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def main(device: str) -> None:
    prepare_node(device.startswith("cuda"))
    pixels = np.random.default_rng(0).integers(
        0, 256, (4 if device == "cpu" else 1024, 3, 224, 224), np.uint8
    )
    for precision in dict.fromkeys(("float32", best_precision(device))):
        extract = Extractor(
            [Backbone(name="benchmarks.gpu:RandomResNet")], "", precision=precision, device=device
        )
        rate = len(pixels) / seconds(partial(extract, pixels))
        print(f"ResNet-50 in {precision} on {device}: {rate:,.1f} images a second")
    with TemporaryDirectory() as scratch:
        stream = Stream(toy_stream(Folder(scratch), "binary"), Needs(), device)

        def train() -> None:
            method = build_method("cem", {"epochs": _EPOCHS, "batch_size": 10}, stream.shapes, 0)
            run_tasks(stream, lambda: Learner(method, 0), lambda *_: True)

        steps = stream.plan.steps * _EPOCHS * _BATCHES_AN_EPOCH
        print(
            f"A CEM on toy features, where dispatch is the whole cost: {steps / seconds(train):,.0f} steps a second"
        )


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "cuda" if torch.cuda.is_available() else "cpu")
