"""The last blocks of a backbone, to be trained on the cached output of the frozen blocks before them."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from datagen.common.errors import UserError
from datagen.features.backbones.adapters import adaptable, adapted, add_adapters, draw_adapters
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

        with torch.no_grad():
            found = self(sample := expected[HIDDEN].repeat_interleave(2, 0))["pooled"]
        if not torch.allclose(
            found[1], expected["pooled"][0], rtol=1e-2, atol=1e-3 * found.abs().max().item()
        ):
            raise UserError(
                f"In {spec.name!r}, the last blocks also read earlier ones. Remove `backbone.tune`."
            )
        encoder.requires_grad_()
        self.tuned = self._narrowed(sample)
        """The parameters after the cut, or those of their adapters, by their names in the encoder."""
        if spec.adapter:
            self.tuned = self._with_adapters(sample)
        self._pretrained = self._at_task_start = self.state()
        self._frozen: Tail | None = None

    def _narrowed(self, hidden: Tensor) -> dict[str, nn.Parameter]:
        """The trainable parameters that affect the output. The others are frozen."""
        asking = {name: each for name, each in self._encoder.named_parameters() if each.requires_grad}
        with torch.enable_grad():
            output = self(hidden)["pooled"].sum()
        if not output.requires_grad:
            return {}
        gradients = torch.autograd.grad(output, list(asking.values()), allow_unused=True)
        for parameter, gradient in zip(asking.values(), gradients, strict=True):
            parameter.requires_grad_(gradient is not None)
        return {name: each for name, each in asking.items() if each.requires_grad}

    def _with_adapters(self, hidden: Tensor) -> dict[str, nn.Parameter]:
        if layers := adaptable(self._encoder, self.tuned):
            add_adapters(self._encoder, layers, self.spec.rank)
        if not (layers and (adapters := self._narrowed(hidden))):
            raise UserError(
                f"The last blocks of {self.spec.name!r} have no layer for an adapter. Remove `backbone.adapter`."
            )
        return adapters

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

    def start(self, seed: int) -> None:
        """As at the start of a run: the pretrained weights, and adapters that depend on `seed` alone."""
        self.load()
        with torch.random.fork_rng(devices=[self._blank.device] * self._blank.is_cuda):
            torch.manual_seed(seed)
            draw_adapters(self._encoder, adapted(self.tuned))

    def begin_task(self) -> None:
        self._at_task_start, self._frozen = self.state(), None

    def frozen(self) -> "Tail":
        """A copy, as the blocks were when the task began. It is made only for a method that asks."""
        if self._frozen is None:
            self._frozen = copy.deepcopy(self)
            self._frozen.load(self._at_task_start)
        return self._frozen

    @contextmanager
    def pretrained(self) -> Iterator[None]:
        state = self.state()
        self.load()
        try:
            yield
        finally:
            self.load(state)
