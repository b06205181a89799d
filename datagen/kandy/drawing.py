"""Draws a scene as a PNG, with noise in size and colour."""

import colorsys
import io
import math
from random import Random

from PIL import Image, ImageDraw

from datagen.kandy.config import RGB, Config
from datagen.kandy.layout import place
from datagen.kandy.scene import Scene


def draw_png(scene: Scene, config: Config, rng: Random, *, noisy_color: bool, noisy_size: bool) -> bytes:
    """An RGB image without anti-aliasing. Later objects cover earlier ones."""
    image = Image.new("RGB", config.canvas_size, config.bg_color)
    pen = ImageDraw.Draw(image)
    for leaf, x, y in place(scene, config, rng):
        size, color = config.sizes[leaf.size], config.colors[leaf.color]
        if noisy_size:
            size = max(1, size + rng.randint(-config.size_noise, config.size_noise))
        if noisy_color:
            color = _perturb(color, config, rng)
        margin = config.padding + size / 2
        x = min(max(x, margin), image.width - margin)
        y = min(max(y, margin), image.height - margin)
        _draw_shape(pen, leaf.shape, x, y, size, color)
    png = io.BytesIO()
    image.save(png, "PNG", compress_level=2)
    return png.getvalue()


def _perturb(color: RGB, config: Config, rng: Random) -> RGB:
    """Gaussian noise in HSV. Hue wraps around; saturation and value are clipped."""
    hue, saturation, value = colorsys.rgb_to_hsv(*(part / 255 for part in color))
    red, green, blue = colorsys.hsv_to_rgb(
        rng.gauss(hue, config.h_sigma) % 1,
        min(max(rng.gauss(saturation, config.s_sigma), 0), 1),
        min(max(rng.gauss(value, config.v_sigma), 0), 1),
    )
    return round(red * 255), round(green * 255), round(blue * 255)


def _draw_shape(pen: ImageDraw.ImageDraw, shape: str, x: float, y: float, size: int, color: RGB) -> None:
    """`size` is a square's side, a circle's diameter, or the diameter of the circle around a triangle."""
    radius = size / 2
    if shape == "triangle":
        x, y, half_base = math.floor(x), math.floor(y), round(radius * math.sqrt(3) / 2)
        apex, base = y - round(radius), y + round(radius / 2)
        pen.polygon([(x, apex), (x + half_base, base), (x - half_base, base)], fill=color)
        return
    left, top = math.floor(x - radius), math.floor(y - radius)
    corners = (left, top, left + size - 1, top + size - 1)
    (pen.rectangle if shape == "square" else pen.ellipse)(corners, fill=color)
