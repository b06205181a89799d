"""Grad-CAM (Selvaraju et al. 2017) through a frozen backbone."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor, nn

from datagen.features.backbones.encoders import Encoder
from datagen.features.backbones.spec import Backbone


def grad_cam(
    encoder: Encoder, spec: Backbone, image: Image, score: Callable[[Tensor], Tensor]
) -> np.ndarray | None:
    """[k, h, w] A map for each of the k numbers that `score` makes of the pooled features [1, d].

    It uses the last stage whose places still affect the result: for a class token, the last block but one.
    None if the model has no stages to look at.
    """
    pixels = torch.from_numpy(encoder.preprocessing.normalise(encoder.preprocessing.resize(image)[None]))
    stages = getattr(encoder, "stages", [])[: max(spec.taps, default=None)]
    outputs: list[Tensor] = []

    def keep(_module: nn.Module, _inputs: Any, output: Any) -> None:
        outputs.append((output if isinstance(output, Tensor) else output[0]).requires_grad_())

    with ExitStack() as hooks, torch.enable_grad():
        # These go first, so that a tap's own hook copies a tensor that has a gradient.
        for path in stages[-2:]:
            hooks.enter_context(encoder.model.get_submodule(path).register_forward_hook(keep, prepend=True))
        scores = score(encoder.features([spec], pixels)[0]["pooled"]).unbind()
    for output in reversed(outputs):
        gradients = [torch.autograd.grad(one, output, retain_graph=True)[0] for one in scores]
        weights = torch.cat([encoder.as_layer(gradient).grid.mean((2, 3)) for gradient in gradients])
        if weights.any():
            return (
                torch.einsum("kd,dhw->khw", weights, encoder.as_layer(output.detach()).grid[0]).relu().numpy()
            )
    return None
