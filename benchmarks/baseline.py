"""The baseline run: what the CEM paper's code spends on its frozen backbone in one KANDY-2 run."""

from collections.abc import Callable, Sequence

import timm
import torch
from torch import Tensor

from benchmarks.timing import cpu_seconds
from datagen.features.backbones.hub import fetch, resolve

BACKBONE = "timm/resnet50.a1_in1k"
IMAGES_IN_A_RUN = 171_670
TIMED_IMAGES = 200
BATCH = 32


def bare_loop() -> Callable[[Sequence[Tensor]], None]:
    """timm's float32 model as it comes, on one thread, over batches [n, 3, 224, 224]."""
    torch.set_num_threads(1)
    model = timm.create_model(f"local-dir:{fetch(resolve(BACKBONE))}", pretrained=True, num_classes=0).eval()

    @torch.inference_mode()
    def run(batches: Sequence[Tensor]) -> None:
        for batch in batches:
            model(batch)

    run([torch.zeros(1, 3, 224, 224)])
    return run


def baseline_seconds() -> float:
    """The CPU time of one baseline run, scaled from a few images. It leaves out decoding and the head."""
    loop, batches = bare_loop(), torch.randn(TIMED_IMAGES, 3, 224, 224).split(BATCH)
    seconds = cpu_seconds(lambda: loop(batches)) * IMAGES_IN_A_RUN / TIMED_IMAGES
    print(f"Baseline run: {seconds:,.0f} s, scaled from {TIMED_IMAGES} images to {IMAGES_IN_A_RUN:,}.")
    return seconds
