"""Made-up photographs, and copies of them."""

import io

import numpy as np
from PIL import Image


def photograph(rng, size=(64, 48)):
    """Smooth blotches of colour with a little grain. No two are alike."""
    blotches = Image.fromarray(rng.integers(0, 256, (5, 5, 3), dtype=np.uint8))
    pixels = np.asarray(blotches.resize(size, Image.Resampling.BICUBIC)) + rng.normal(0, 2, (*size[::-1], 3))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def encoded(image, form="PNG", **options):
    image.save(stream := io.BytesIO(), form, **options)
    return stream.getvalue()


def save(image, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **options)
