"""Five epochs of training a backbone's last block on cached activations, against running the whole network.

    python -m benchmarks.tuning [BACKBONE]

Both sides get resized pixels, and run a linear head and a backward pass. Ours also pays for the one frozen pass.
"""

import sys

import numpy as np
import torch

from benchmarks.timing import cpu_seconds
from datagen.features.backbones.encoders import load_encoder
from datagen.features.backbones.extractor import Extractor
from datagen.features.backbones.hub import resolve
from datagen.features.backbones.spec import HIDDEN, Backbone
from datagen.features.backbones.tuning import Tail

IMAGES, BATCH, EPOCHS = 32, 16, 5


def main(name: str = "timm/resnet50.a1_in1k") -> None:
    torch.set_num_threads(1)
    spec, revision = Backbone(name=name, tune=1), resolve(name).revision
    extractor, tail = Extractor([spec], revision), Tail(spec, revision, torch.device("cpu"))
    whole = load_encoder(name, revision, None)
    for key, parameter in whole.named_parameters():
        parameter.requires_grad_(key in tail.tuned)
    side = extractor.preprocessing.size
    pixels = np.random.default_rng(0).integers(0, 256, (IMAGES, 3, side, side), np.uint8)
    images, hidden = (
        torch.from_numpy(extractor.preprocessing.normalise(pixels)),
        torch.from_numpy(extractor(pixels)[0][HIDDEN]),
    )
    head = torch.nn.Linear(tail(hidden[:1])["pooled"].shape[1], 10)

    def ours() -> None:
        extractor(pixels)
        for batch in hidden.split(BATCH) * EPOCHS:
            head(tail(batch)["pooled"]).square().mean().backward()

    def theirs() -> None:
        for batch in images.split(BATCH) * EPOCHS:
            head(whole.features([Backbone(name=name)], batch)[0]["pooled"]).square().mean().backward()

    cached, plain = cpu_seconds(ours), cpu_seconds(theirs)
    print(f"{name}: {cached:.1f} s against {plain:.1f} s, or {plain / cached:.1f} times as fast")


if __name__ == "__main__":
    main(*sys.argv[1:])
