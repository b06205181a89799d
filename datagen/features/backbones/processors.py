"""What a backbone sees of an image, and how a transformers model wants it prepared."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from datagen.common.errors import UserError
from datagen.features.backbones.hub import read_json
from datagen.features.backbones.loading import explained, quiet_transformers
from datagen.features.backbones.spec import Backbone
from datagen.files.images import Preprocessing

_RAMP_WIDTH, _RAMP_HEIGHT = 1024, 512


def framed(of_centre: Preprocessing, spec: Backbone) -> Preprocessing:
    return of_centre if spec.crop else of_centre.of_whole_image()


def read_preprocessing(folder: Path, size: int | None, fallback_size: Any) -> Preprocessing:
    """The size, normalisation and filter in the model's files."""
    config = read_json(folder / "preprocessor_config.json")
    config = config or read_json(folder / "processor_config.json").get("image_processor", {})
    cropped = config.get("crop_size") if config.get("do_center_crop", True) else None
    mean, std = config.get("image_mean", (0.5,) * 3), config.get("image_std", (0.5,) * 3)
    if not config.get("do_normalize", True):
        mean, std = (0.0,) * 3, (1.0,) * 3
    interpolation = Image.Resampling(config.get("resample", Image.Resampling.BILINEAR)).name.lower()
    return Preprocessing(
        size or _side(cropped or config.get("size") or fallback_size), mean, std, interpolation
    )


def _side(size: Any) -> int:
    if isinstance(size, dict):
        return size.get("height") or size["shortest_edge"]
    return size[0] if isinstance(size, list | tuple) else size


def as_its_processor(preprocessing: Preprocessing, name: str, folder: Path) -> Preprocessing:
    """With the resizing and cropping of the model's own processor.

    The same settings mean other things to different processors, so this one is shown an image whose colours tell
    each pixel's place. What it does to that is plain data, which a saved model can keep.
    """
    from transformers import AutoImageProcessor

    fix = "Remove `backbone.processor`."
    with explained(f"The processor of {name!r} cannot be used", fix), quiet_transformers():
        processor = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        [output] = processor(_ramps(), do_rescale=False, do_normalize=False, return_tensors="np")[
            "pixel_values"
        ]
    red, green, blue = output.astype(float)
    side, middle = len(red), len(red) // 2
    if red.shape != (side, side) or blue[middle, middle] < 250:
        raise UserError(f"The processor of {name!r} does not give a square RGB image. {fix}")
    width, height = (
        min(1, _share_seen(red[middle], blue[middle])),
        min(1, _share_seen(green[:, middle], blue[:, middle])),
    )
    resized = round(side / height) * preprocessing.size // side
    return replace(preprocessing, resized=resized, squashed=bool(width > 0.75 * height))


def _ramps() -> Image.Image:
    """Twice as wide as high. Red grows to the right, green downwards, and blue tells it from any padding."""
    across, down = np.meshgrid(*((np.arange(side) + 0.5) / side for side in (_RAMP_WIDTH, _RAMP_HEIGHT)))
    return Image.fromarray(np.rint(255 * np.dstack([across, down, np.ones_like(down)])).astype(np.uint8))


def _share_seen(ramp: np.ndarray, blue: np.ndarray) -> float:
    """Of the image's side, from the slope of its ramp along one line of the output."""
    inside = np.flatnonzero(blue >= 250)
    return float(np.polyfit(inside, ramp[inside], 1)[0] * len(ramp) / 255)
