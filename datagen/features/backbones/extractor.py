"""Images to features, for several specs from one forward pass of a frozen model."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from datagen.common.errors import UserError
from datagen.features.backbones.adapters import adapted, add_adapters
from datagen.features.backbones.encoders import DEFAULT_SIZE, Encoder, TimmEncoder, UserEncoder, load_encoder
from datagen.features.backbones.fusion import fuse_resnet
from datagen.features.backbones.int8 import round_linear_layers
from datagen.features.backbones.loading import Precision, explained
from datagen.features.backbones.processors import framed
from datagen.features.backbones.spec import PIXELS, Backbone
from datagen.files.images import Preprocessing

Images = Sequence[Image.Image] | np.ndarray
"""Or their pixels, resized already: uint8 [n, 3, size, size]."""

_ACCELERATOR_BATCH = 64
_CPU_BATCH = {"float32": 2, "bfloat16": 8, "int8": 4}
"""Small, so that activations stay in the processor's cache."""


class Extractor:
    """A frozen backbone. All `specs` share a name and a size; none changes the bytes of another.

    Construction raises `UserError` for a spec that the model cannot serve. `optimise=False` runs the
    library's model as it is, which gives the same features to within rounding. `batch` is for a CPU.
    """

    def __init__(
        self,
        specs: Sequence[Backbone],
        revision: str,
        *,
        precision: Precision = "float32",
        device: str = "cpu",
        optimise: bool = True,
        batch: int | None = None,
    ) -> None:
        if len({spec.input for spec in specs}) != 1:
            raise ValueError("an extractor takes one or more specs with the same name and size")
        self.specs = tuple(specs)
        self._device, self._bfloat16 = torch.device(device), precision == "bfloat16"
        self._batch = (batch or _CPU_BATCH[precision]) if self._device.type == "cpu" else _ACCELERATOR_BATCH
        self._layout = torch.contiguous_format
        self._encoder: Encoder | None = None
        name, size = specs[0].name, specs[0].size
        if name == PIXELS:
            self.preprocessing = preprocessing_of(specs[0], revision)
            return
        self._encoder = load_encoder(name, revision, size)
        self.preprocessing = self._encoder.preprocessing_for(specs[0])
        _probe(self._encoder, specs, "cpu")
        if precision == "int8":
            self._round(self._encoder)
        # A user's module may call `view`, which fails on channels-last tensors.
        if optimise and not isinstance(self._encoder, UserEncoder):
            self._optimise(self._encoder)
        self._encoder.to(self._device)

    def __call__(self, images: Images) -> list[dict[str, np.ndarray]]:
        """For each spec, `pooled` float32 [n, d] and, if asked, `tokens` float16 [n, t, d].

        For `pixels` there is only `pixels`, uint8 [n, 3, size, size].
        """
        if not len(images):
            return [{k: v[:0] for k, v in row.items()} for row in self([Image.new("RGB", (1, 1))])]
        if self._encoder is None:
            return [{"pixels": self._resize(images)} for _ in self.specs]
        runs = []
        for start in range(0, len(images), self._batch):
            with torch.inference_mode(), torch.autocast(self._device.type, torch.bfloat16, self._bfloat16):
                batch = self._input(images[start : start + self._batch])
                features = self._encoder.features(self.specs, batch)
            runs.append([{key: value.cpu().numpy() for key, value in row.items()} for row in features])
        by_spec = zip(*runs, strict=True)
        return [{key: np.concatenate([row[key] for row in rows]) for key in rows[0]} for rows in by_spec]

    def load_tuned(self, weights: Mapping[str, Tensor]) -> None:
        """Those of a `Tail`. It needs `optimise=False`."""
        assert self._encoder
        if layers := adapted(weights):
            add_adapters(self._encoder, layers, self.specs[0].rank)
            self._encoder.requires_grad_(False)
        self._encoder.load_state_dict(weights, strict=False)

    def grad_cam(self, image: Image.Image, score: Callable[[Tensor], Tensor]) -> np.ndarray | None:
        """[k, h, w] Grad-CAM (Selvaraju et al. 2017) for the k numbers that `score` makes of `pooled` [1, d].

        It uses the last stage whose places still affect the first spec's result: for a class token, the last
        block but one. None if the model has no stages to look at. It needs `optimise=False`, on the CPU.
        """
        if (encoder := self._encoder) is None:
            return None
        pixels = torch.from_numpy(self.preprocessing.normalise(self.preprocessing.resize(image)[None]))
        stages = getattr(encoder, "stages", [])[: max(self.specs[0].taps, default=None)]
        outputs: list[Tensor] = []

        def keep(_module: nn.Module, _inputs: Any, output: Any) -> None:
            outputs.append((output if isinstance(output, Tensor) else output[0]).requires_grad_())

        with ExitStack() as hooks, torch.enable_grad():
            # These go first, so that a tap's own hook copies a tensor that has a gradient.
            for stage in map(encoder.model.get_submodule, stages[-2:]):
                hooks.enter_context(stage.register_forward_hook(keep, prepend=True))
            scores = score(encoder.features(self.specs[:1], pixels)[0]["pooled"]).unbind()
        for output in reversed(outputs):
            # A transformer normalises each token. A few are far longer than the rest, and would fill every map.
            sizes = output.detach().std(2, keepdim=True) if output.ndim == 3 else 1
            gradients = [torch.autograd.grad(one, output, retain_graph=True)[0] * sizes for one in scores]
            weights = torch.cat([encoder.as_layer(gradient).grid.mean((2, 3)) for gradient in gradients])
            if weights.any():
                grid = encoder.as_layer(output.detach() / sizes).grid[0]
                return torch.einsum("kd,dhw->khw", weights, grid).relu().numpy()
        return None

    def _round(self, encoder: Encoder) -> None:
        round_linear_layers(encoder.model, self._device)
        size, problem = self.preprocessing.size, f"The backbone {self.specs[0].name!r} cannot run in int8"
        with explained(problem, "Give --set precision=float32."), torch.no_grad():
            encoder.to(self._device).features(self.specs, torch.zeros(1, 3, size, size, device=self._device))

    def _optimise(self, encoder: Encoder) -> None:
        if isinstance(encoder, TimmEncoder):
            fuse_resnet(encoder.model, self._device)
        self._layout = torch.channels_last
        for module in encoder.modules():
            if isinstance(module, nn.Conv2d):
                module.weight.data = module.weight.data.contiguous(memory_format=self._layout)
            # Autocast would convert frozen weights again for every batch.
            if self._bfloat16 and type(module) in (nn.Conv2d, nn.Linear):
                module.bfloat16()

    def _resize(self, images: Images) -> np.ndarray:
        if isinstance(images, np.ndarray):
            return images
        return np.ascontiguousarray(np.stack([self.preprocessing.resize(image) for image in images]))

    def _input(self, images: Images) -> Tensor:
        """Bytes go to the device, which also normalises them."""
        pixels = torch.tensor(self._resize(images)).to(self._device).float()
        mean, std = (
            pixels.new_tensor(each)[:, None, None]
            for each in (self.preprocessing.mean, self.preprocessing.std)
        )
        return ((pixels / 255 - mean) / std).contiguous(memory_format=self._layout)


def preprocessing_of(spec: Backbone, revision: str) -> Preprocessing:
    """From the model's config alone."""
    if spec.name == PIXELS:
        return framed(Preprocessing(spec.size or DEFAULT_SIZE), spec)
    encoder = load_encoder(spec.name, revision, spec.size, weights=False)
    if encoder.guessed and spec.normalise:
        raise UserError(
            f"The backbone {spec.name!r} has no preprocessor_config.json, which says how to normalise an image. "
            "Save its image processor beside it, with `save_pretrained`."
        )
    return encoder.preprocessing_for(spec)


def parameter_count(spec: Backbone, revision: str) -> int:
    """Of the whole image encoder, from its config alone."""
    return sum(
        each.numel() for each in load_encoder(spec.name, revision, spec.size, weights=False).parameters()
    )


def output_shapes(spec: Backbone, revision: str) -> dict[str, tuple[tuple[int, ...], str]]:
    """The shape for one image, and the dtype, of each array that an `Extractor` gives for `spec`.

    It needs the model's config but not its weights, and raises the same `UserError` for a bad spec.
    """
    if spec.name == PIXELS:
        size = spec.size or DEFAULT_SIZE
        return {"pixels": ((3, size, size), "uint8")}
    encoder = load_encoder(spec.name, revision, spec.size, weights=False)
    is_real = isinstance(encoder, UserEncoder)
    try:
        [features] = _probe(encoder, [spec], "cpu" if is_real else "meta")
    except UserError as error:
        if is_real or error.__cause__ is None:
            raise
        # The meta device lacks some operators and checks, so only a real pass can blame the spec.
        encoder.to_empty(device="cpu")
        for tensor in (*encoder.parameters(), *encoder.buffers()):
            tensor.zero_()
        [features] = _probe(encoder, [spec], "cpu")
    return {k: (tuple(v.shape[1:]), str(v.dtype).removeprefix("torch.")) for k, v in features.items()}


def _probe(encoder: Encoder, specs: Sequence[Backbone], device: str) -> list[dict[str, Tensor]]:
    """The features of one blank image, or a `UserError` that names the field at fault."""
    name, size = specs[0].name, encoder.preprocessing.size
    if encoder.projection is None and any(spec.aligned for spec in specs):
        raise UserError(
            f"`aligned`: {name!r} has no image-text space. Choose an image-text model of transformers, "
            "such as 'google/siglip-base-patch16-224', or remove `aligned`."
        )
    problem = f"The backbone {name!r} fails on an RGB image of `size` {size}"
    advice = "Give a `size` that it takes, or the `name` of another image encoder."
    with explained(problem, advice), torch.no_grad():
        highest, depth = max(max(spec.taps, default=0) for spec in specs), encoder.depth
        if highest > depth:
            fix = f"Give taps from 1 to {depth}." if depth else "Remove `taps`."
            raise UserError(f"`taps` has {highest}, but {name!r} has {depth} stages or blocks. {fix}")
        return encoder.features(specs, torch.zeros(1, 3, size, size, device=device))
