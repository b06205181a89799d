"""Draws a scene as a PNG, with noise in size and colour."""

import cmath
import colorsys
import io
import math
from dataclasses import replace
from random import Random

from PIL import Image, ImageDraw

from datagen.kandy.config import RGB, Config, Shape
from datagen.kandy.layout import place
from datagen.kandy.scene import Scene

_USUAL = {"circle": Shape("ellipse"), "triangle": Shape("polygon", 3, 270), "square": Shape("polygon", 4, 45)}
_ELLIPSE_POINTS = 72
_FINER = 5


def draw_png(
    scene: Scene, config: Config, rng: Random, *, noisy_color: bool, noisy_size: bool, rot_noise: float = 0
) -> bytes:
    """An RGB image without anti-aliasing. Later objects cover earlier ones."""
    image = Image.new("RGB", config.canvas_size, config.bg_color)
    pen, shapes = ImageDraw.Draw(image), config.shapes or (_USUAL if rot_noise else {})
    # A usual square's size is its side, so that its corners reach further once it is turned.
    reach = {"square": math.sqrt(2)} if shapes is _USUAL else {}
    room = math.ceil((max(reach.values(), default=1) - 1) * (max(config.sizes.values()) + config.size_noise))
    for leaf, x, y in place(scene, replace(config, padding=config.padding + room), rng):
        size, color = config.sizes[leaf.size], config.colors[leaf.color]
        if noisy_size:
            size = max(1, size + rng.randint(-config.size_noise, config.size_noise))
        if noisy_color:
            color = _perturb(color, config, rng)
        radius = size / 2 * reach.get(leaf.shape, 1)
        margin = config.padding + radius
        x = min(max(x, margin), image.width - margin)
        y = min(max(y, margin), image.height - margin)
        if shapes:
            turn = rng.uniform(-rot_noise, rot_noise) if rot_noise else 0
            _fill(image, _outline(shapes[leaf.shape], x, y, radius, turn), color)
        else:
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


def _outline(shape: Shape, x: float, y: float, radius: float, turn: float) -> list[complex]:
    """The vertices as x + iy. y grows downwards, so that angles run clockwise from the right."""
    count = {"ellipse": _ELLIPSE_POINTS, "polygon": int(shape.n), "star": 2 * int(shape.n)}[shape.type]
    points = [cmath.rect(radius, 2 * math.pi * index / count) for index in range(count)]
    if shape.type == "star":
        points[::2] = [point / 2 for point in points[::2]]
    elif shape.type == "ellipse":
        points = [complex(point.real, point.imag / max(shape.n, 1 / shape.n)) for point in points]
    return [complex(x, y) + point * cmath.rect(1, math.radians(shape.rot + turn)) for point in points]


def _fill(image: Image.Image, outline: list[complex], color: RGB) -> None:
    """The pixels whose centres lie inside. Pillow rounds vertices to pixels, so it draws on a finer grid."""
    left, top = math.floor(min(p.real for p in outline)), math.floor(min(p.imag for p in outline))
    width, height = (
        math.ceil(max(p.real for p in outline)) - left,
        math.ceil(max(p.imag for p in outline)) - top,
    )
    finer = _FINER if max(width, height) < 256 else 1
    mask = Image.new("1", (max(1, width) * finer, max(1, height) * finer))
    ImageDraw.Draw(mask).polygon([((p.real - left) * finer, (p.imag - top) * finer) for p in outline], fill=1)
    mask = mask.resize((max(1, width), max(1, height)), Image.Resampling.NEAREST)
    image.paste(color, (left, top, left + mask.width, top + mask.height), mask)
