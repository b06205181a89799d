"""One interface over timm models, transformers models and a user's own module."""

import inspect
from collections.abc import Collection, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from datagen.common.errors import UserError
from datagen.features.backbones.activations import Activations, Layer, select
from datagen.features.backbones.blocks import frozen_blocks
from datagen.features.backbones.hub import PROCESSORS, ModelRef, fetch, import_class, is_class_name, read_json
from datagen.features.backbones.loading import check_trained, explained, quiet_transformers
from datagen.features.backbones.processors import as_its_processor, framed, read_preprocessing
from datagen.features.backbones.spec import HIDDEN, Backbone
from datagen.files.images import Preprocessing

DEFAULT_SIZE = 224


class _LastTapReached(Exception):
    """Ends a forward pass whose remaining layers nobody needs."""


class Encoder(nn.Module):
    """A model whose stages can be tapped. A subclass sets the attributes and defines `_run` and `as_layer`."""

    model: Any
    preprocessing: Preprocessing
    """Of the central square."""
    stages: list[str]
    """The path within `model` of each stage or block."""
    guessed = False
    """Whether the model's files do not say how to prepare an image."""
    projection: nn.Module | None
    """From the pooled output into the image-text space, if the model has one."""

    @property
    def depth(self) -> int:
        """The highest tap."""
        return len(self.stages)

    def frozen_blocks(self, spec: Backbone) -> list[str]:
        """The paths of the blocks that `spec` does not tune."""
        return frozen_blocks(self.model, getattr(self, "stages", ()), spec)

    def preprocessing_for(self, spec: Backbone) -> Preprocessing:
        chosen = self.processor() if spec.processor else framed(self.preprocessing, spec)
        return chosen if spec.normalise else replace(chosen, mean=(0, 0, 0), std=(1, 1, 1))

    def processor(self) -> Preprocessing:
        """`preprocessing`, but resized and cropped as the model's authors do it."""
        return self.preprocessing

    def forward(self, images: Tensor, taps: Collection[int], to_end: bool) -> Activations:
        """Run normalised `images` [n, 3, size, size] as far as the last of `taps`, or to the end."""
        activations = Activations()

        def keep(tap: int, _module: nn.Module, _inputs: Any, output: Any) -> None:
            activations.taps[tap] = self.as_layer(output if isinstance(output, Tensor) else output[0])
            if not to_end and len(activations.taps) == len(taps):
                raise _LastTapReached

        with ExitStack() as hooks, suppress(_LastTapReached):
            for tap in taps:
                stage = self.model.get_submodule(self.stages[tap - 1])
                hooks.enter_context(stage.register_forward_hook(partial(keep, tap)))
            activations.last, activations.pooled = self._run(images)
        return activations

    def features(self, specs: Sequence[Backbone], images: Tensor) -> list[dict[str, Tensor]]:
        """What each spec selects from one pass over normalised `images`."""
        taps = {tap for spec in specs for tap in spec.taps}
        hidden: dict[Backbone, Tensor] = {}

        def keep(spec: Backbone, _module: nn.Module, _inputs: Any, output: Any) -> None:
            hidden[spec] = (output if isinstance(output, Tensor) else output[0]).to(torch.float32, copy=True)

        with ExitStack() as hooks:
            for spec in (spec for spec in specs if spec.tune):
                block = self.model.get_submodule(self.frozen_blocks(spec)[-1])
                hooks.enter_context(block.register_forward_hook(partial(keep, spec)))
            activations = self(images, taps, any(not spec.taps for spec in specs))
        features = [select(spec, activations) for spec in specs]
        for spec, row in zip(specs, features, strict=True):
            if spec.tune:
                row[HIDDEN] = hidden[spec].contiguous()
            if spec.aligned and self.projection is not None:
                row["pooled"] = self.projection(row["pooled"]).float()
        return features

    def _run(self, images: Tensor) -> tuple[Layer, Tensor]:
        raise NotImplementedError

    def as_layer(self, output: Tensor) -> Layer:
        raise NotImplementedError


class TimmEncoder(Encoder):
    """A timm model. Its stem is not counted as a stage, so tap 1 of a ResNet is `layer1`."""

    def __init__(self, name: str, folder: Path, size: int | None, weights: bool) -> None:
        import timm

        super().__init__()
        config = read_json(folder / "config.json")
        config = config.get("pretrained_cfg", config)
        size = size or config.get("input_size", [DEFAULT_SIZE])[-1]
        options = {"img_size": size} if config.get("fixed_input_size") else {}
        with torch.device("cpu" if weights else "meta"):
            self.model = timm.create_model(f"local-dir:{folder}", pretrained=weights, **options)
        patch = getattr(getattr(self.model, "patch_embed", None), "patch_size", None)
        _check_patches(name, size, patch)
        settings = {key: config[key] for key in ("mean", "std", "interpolation") if key in config}
        self.preprocessing = Preprocessing(size, **settings)
        resized = max(size, int(size / config.get("crop_pct", 0.875)))
        self._processor = replace(
            self.preprocessing, resized=resized, squashed=config.get("crop_mode") == "squash"
        )
        stages = [stage["module"] for stage in getattr(self.model, "feature_info", ())]
        self.stages = [s for s in stages if not s.startswith(("stem", "act1", "bn1", "features.norm0"))]
        self.projection = None

    def processor(self) -> Preprocessing:
        return self._processor

    def _run(self, images: Tensor) -> tuple[Layer, Tensor]:
        last = self.model.forward_features(images)
        return self.as_layer(last), self.model.forward_head(last, pre_logits=True)

    def as_layer(self, output: Tensor) -> Layer:
        if output.ndim == 4 and getattr(self.model, "output_fmt", None) == "NHWC":
            output = output.permute(0, 3, 1, 2)
        return Layer.of(output, getattr(self.model, "num_prefix_tokens", 0))


class TransformersEncoder(Encoder):
    """A transformers image model, or the image tower of an image-text model."""

    def __init__(self, name: str, folder: Path, size: int | None, weights: bool) -> None:
        super().__init__()
        whole, missing = _load_transformers(name, folder, weights)
        self._take_image_tower(whole)
        check_trained(f"the backbone {name!r}", whole, missing, self.parameters())

        config = self.model.config
        self._name, self._folder = name, folder
        self.preprocessing = read_preprocessing(folder, size, getattr(config, "image_size", DEFAULT_SIZE))
        self.guessed = not any((folder / file).is_file() for file in PROCESSORS)
        self.stages = self._find_stages()

        size = self.preprocessing.size
        patch = None if getattr(config, "depths", None) else getattr(config, "patch_size", None)
        _check_patches(name, size, patch)
        self._patches = (size // patch) ** 2 if isinstance(patch, int) else None
        accepts = inspect.signature(self.model.forward).parameters
        resized = size != getattr(config, "image_size", size) and "interpolate_pos_encoding" in accepts
        self._options = {"interpolate_pos_encoding": True} if resized else {}

    def processor(self) -> Preprocessing:
        return as_its_processor(self.preprocessing, self._name, self._folder)

    def _take_image_tower(self, whole: Any) -> None:
        """Keep the part of the model that reads images, and its projection into any image-text space."""
        tower = next((key for key in ("vision_model", "image_model") if hasattr(whole, key)), None)
        self.model = getattr(whole, tower) if tower else whole
        self.projection = getattr(whole, "visual_projection", getattr(whole, "image_projection", None))
        if self.projection is None and hasattr(whole, "get_text_features"):
            self.projection = nn.Identity()  # As in SigLIP, whose pooled output lies in the shared space.
        # ViT's dense pooler is untrained in most checkpoints; the class token is the usual feature.
        if (pooler := getattr(self.model, "pooler", None)) is not None and hasattr(pooler, "dense"):
            if whole.config.model_type == "vision-text-dual-encoder":
                self.projection = nn.Sequential(pooler.dense, pooler.activation, whole.visual_projection)
            self.model.pooler = None

    def _find_stages(self) -> list[str]:
        """The paths of the model's stages or blocks: the members of the first list of the right length."""
        config = self.model.config
        depths = getattr(config, "depths", None)
        count = len(depths) if depths else getattr(config, "num_hidden_layers", 0)
        for path, module in self.model.named_modules():
            if isinstance(module, nn.ModuleList) and len(module) == count:
                return [f"{path}.{index}" for index in range(count)]
        return []

    def _run(self, images: Tensor) -> tuple[Layer, Tensor]:
        output = self.model(pixel_values=images, **self._options)
        last = self.as_layer(output.last_hidden_state)
        if getattr(output, "pooler_output", None) is not None:
            return last, output.pooler_output.flatten(1)
        return last, last.grid.mean((2, 3)) if last.class_token is None else last.class_token

    def as_layer(self, output: Tensor) -> Layer:
        return Layer.of(output, output.shape[1] - self._patches if self._patches else 0)


class UserEncoder(Encoder):
    """A user's `nn.Module`, named as `package.module:Name`.

    `Name()` takes no arguments and loads its own weights; torch's generator is seeded for the call.
    `forward` takes normalised images, float32 [n, 3, size, size], and returns one of:

    - a vector [n, d], which is the pooled output;
    - a map [n, d, h, w], whose average is the pooled output;
    - a list of maps, one for each tap, which may end with a vector to use as the pooled output.

    The optional attributes `size`, `mean`, `std` and `interpolation` replace 224 and ImageNet's values.
    Features are cached under a hash of the class's source file, so edit it when the weights change.
    """

    def __init__(self, name: str, size: int | None) -> None:
        super().__init__()
        module = import_class(name)
        if not issubclass(module, nn.Module):
            raise UserError(f"The backbone {name!r} must be a subclass of torch.nn.Module.")
        self._name, self.model, self.projection = name, module().eval(), None
        keys = [key for key in ("mean", "std", "interpolation") if hasattr(self.model, key)]
        size = size or getattr(self.model, "size", DEFAULT_SIZE)
        self.preprocessing = Preprocessing(size, **{key: getattr(self.model, key) for key in keys})

    @property
    def depth(self) -> int:
        size = self.preprocessing.size
        return len(self._outputs(torch.zeros(1, 3, size, size))[0])

    def forward(self, images: Tensor, taps: Collection[int], to_end: bool) -> Activations:
        maps, pooled = self._outputs(images)
        last = Layer.of(maps[-1]) if maps else None
        return Activations({tap: Layer.of(maps[tap - 1]) for tap in taps}, last, pooled)

    def _outputs(self, images: Tensor) -> tuple[list[Tensor], Tensor]:
        result = self.model(images)
        outputs = list(result) if isinstance(result, list | tuple) else [result]
        batch = images.shape[:1]
        ranks = [out.ndim if isinstance(out, Tensor) and out.shape[:1] == batch else 0 for out in outputs]
        if not ranks or set(ranks[:-1]) - {4} or ranks[-1] not in (2, 4):
            raise UserError(
                f"`forward` of the backbone {self._name!r} must return a tensor [n, d] or [n, d, h, w], or a "
                "list of tensors [n, d, h, w]."
            )
        return (outputs[:-1], outputs[-1]) if ranks[-1] == 2 else (outputs, outputs[-1].float().mean((2, 3)))


def load_encoder(name: str, revision: str, size: int | None, *, weights: bool = True) -> Encoder:
    """The frozen model on the CPU; without `weights`, on the meta device unless it is a user's class."""
    fix = "Check `name` and `size`, and that the model's files are whole."
    with explained(f"Cannot load the backbone {name!r}", fix), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        encoder: Encoder
        if is_class_name(name):
            encoder = UserEncoder(name, size)
        else:
            folder = fetch(ModelRef(name, revision, False, None), weights=weights, needing=PROCESSORS)
            is_timm = "architecture" in read_json(folder / "config.json")
            encoder = (TimmEncoder if is_timm else TransformersEncoder)(name, folder, size, weights)
    return encoder.eval().requires_grad_(False)


def _check_patches(name: str, size: int, patch: int | tuple[int, ...] | None) -> None:
    side = patch[0] if isinstance(patch, tuple | list) else patch
    if side and size % side:
        raise UserError(
            f"`size` is {size}, but {name!r} cuts images into patches of {side} pixels. Give a multiple of "
            f"{side}, such as {max(1, round(size / side)) * side}."
        )


def _load_transformers(name: str, folder: Path, weights: bool) -> tuple[Any, set[str]]:
    """The model, and the names of the parameters that its checkpoint lacks."""
    from transformers import AutoConfig, AutoModel

    with quiet_transformers():
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        tower = getattr(config, "vision_config", None) or getattr(config, "image_config", None) or config
        # A masked autoencoder drops and shuffles patches at random, even in eval mode.
        if not hasattr(tower, "num_channels") or config.is_encoder_decoder or config.model_type == "vit_mae":
            raise UserError(
                f"`name`: {name!r} is a {config.model_type!r} model, not an image encoder that can be used "
                "here. Choose one such as 'timm/resnet50.a1_in1k' or 'facebook/dinov2-small'."
            )
        if not weights:
            with torch.device("meta"):
                return AutoModel.from_config(config, trust_remote_code=False, dtype=torch.float32), set()
        model, report = AutoModel.from_pretrained(
            folder, config=config, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
        )
    return model, set(report["missing_keys"])
