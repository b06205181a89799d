"""Images a second through ResNet-50, and stacked CEM runs a second, with random weights, without Ray or the hub.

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

from benchmarks.operations import Operations
from datagen.common.this_machine import prepare_node
from datagen.features.backbones.extractor import Extractor
from datagen.features.backbones.loading import best_precision
from datagen.features.backbones.spec import Backbone
from datagen.storage.folder import Folder
from trainables.contract.toy import toy_stream
from trainables.method import Needs
from trainables.registry import build_method
from trainables.training.loop import Learner, phases
from trainables.training.stack import run_together
from trainables.training.stream import Stream

_CONFIG = {"epochs": 10, "batch_size": 5}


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
        plan = toy_stream(Folder(scratch), "binary")
        for count in (1, 8):
            train = partial(train_stack, Stream(plan, Needs(), device), count)
            with Operations() as operations:
                train()
            rate = count / seconds(train)
            print(
                f"CEMs on toy features, {count} at once: {rate:.2f} runs a second, {operations.total:,} operations"
            )


def train_stack(stream: Stream, count: int) -> None:
    """The features are so few that dispatch is the whole cost."""
    learners = [Learner(build_method("cem", _CONFIG, stream.shapes, seed), seed) for seed in range(count)]
    run_together([phases(stream, learner, lambda *_: True) for learner in learners])


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "cuda" if torch.cuda.is_available() else "cpu")
