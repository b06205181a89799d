"""The last blocks of a backbone, to be trained on the cached output of the frozen blocks before them."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from datagen.common.errors import UserError
from datagen.features.backbones.blocks import all_blocks, before_last
from datagen.features.backbones.encoders import load_encoder
from datagen.features.backbones.spec import HIDDEN, Backbone, Shapes


def find_cut(spec: Backbone, revision: str) -> tuple[str | None, str]:
    """What `tune_after` must be for `tune` to count every block, if anything; and the first tuned block."""
    encoder = load_encoder(spec.name, revision, spec.size, weights=False)
    blocks = all_blocks(encoder.model, getattr(encoder, "stages", ()))
    frozen = encoder.frozen_blocks(spec) if spec.tune_after else before_last(blocks, spec.tune)
    with suppress(UserError):
        if encoder.frozen_blocks(spec)[-1] == frozen[-1]:
            return spec.tune_after, blocks[len(frozen)]
    return frozen[-1], blocks[len(frozen)]


class _Recorded(nn.Module):
    """Stands in for a frozen block. It gives what the block gave, or that with `hidden` as the activations."""

    def __init__(self, output: Any) -> None:
        super().__init__()
        self.output, self.hidden = output, output if isinstance(output, Tensor) else output[0]

    def forward(self, *_: Any, **__: Any) -> Any:
        hidden = self.hidden.clone()  # The next layer may work in place.
        return hidden if isinstance(self.output, Tensor) else (hidden, *self.output[1:])


class Tail:
    """The model's own `forward` runs, so that every block gets the arguments that it expects.

    Up to the cut it sees one blank image, and its blocks there are recordings. Normalisation keeps its statistics.
    """

    def __init__(self, spec: Backbone, revision: str, device: torch.device) -> None:
        self.spec, self._whole = spec, spec.model_copy(update={"tune": 0, "tune_after": None})
        self._encoder = encoder = load_encoder(spec.name, revision, spec.size).to(device)
        side, outputs = encoder.preprocessing.size, dict.fromkeys(encoder.frozen_blocks(spec))
        self._blank = torch.zeros(1, 3, side, side, device=device)
        noise = torch.randn(self._blank.shape, generator=torch.Generator().manual_seed(0)).to(device)

        def keep(path: str, _module: nn.Module, _inputs: Any, output: Any) -> None:
            outputs[path] = output

        with ExitStack() as hooks, torch.no_grad():
            (expected,) = encoder.features([spec], noise)
            for path in outputs:
                hooks.enter_context(
                    encoder.model.get_submodule(path).register_forward_hook(partial(keep, path))
                )
            encoder.features([self._whole], self._blank)
        for path, output in outputs.items():
            self._last = _Recorded(output)
            encoder.model.set_submodule(path, self._last)
        self.takes: Shapes = {HIDDEN: (tuple(expected[HIDDEN].shape[1:]), "float32")}

        parameters = dict(encoder.requires_grad_().named_parameters())
        with torch.enable_grad():
            found = self(expected[HIDDEN].repeat_interleave(2, 0))["pooled"]
            gradients = torch.autograd.grad(found.sum(), list(parameters.values()), allow_unused=True)
        if not torch.allclose(
            found[1], expected["pooled"][0], rtol=1e-2, atol=1e-3 * found.abs().max().item()
        ):
            raise UserError(
                f"In {spec.name!r}, the last blocks also read earlier ones. Remove `backbone.tune`."
            )
        self.tuned = {
            name: each for (name, each), g in zip(parameters.items(), gradients, strict=True) if g is not None
        }
        """The parameters after the cut, by their names in the encoder."""
        for name, parameter in parameters.items():
            parameter.requires_grad_(name in self.tuned)
        self._pretrained = self.state()

    def __call__(self, hidden: Tensor) -> dict[str, Tensor]:
        if not len(hidden):
            return {kind: rows[:0] for kind, rows in self(hidden.new_zeros(1, *hidden.shape[1:])).items()}
        self._last.hidden = hidden
        return self._encoder.features([self._whole], self._blank)[0]

    def state(self) -> dict[str, Tensor]:
        return {name: parameter.detach().clone() for name, parameter in self.tuned.items()}

    @torch.no_grad()
    def load(self, state: Mapping[str, Tensor] | None = None) -> None:
        """Without a `state`, the pretrained weights."""
        for name, parameter in self.tuned.items():
            parameter.copy_((state or self._pretrained)[name])

    @contextmanager
    def pretrained(self) -> Iterator[None]:
        state = self.state()
        self.load()
        try:
            yield
        finally:
            self.load(state)
