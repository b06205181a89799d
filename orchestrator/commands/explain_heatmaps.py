"""Heatmaps over an image: a column for each concept, and a row for each model."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageDraw, ImageFont

from datagen.common.errors import UserError
from datagen.storage.folder import write_file

_TILE, _CAPTION, _GAP = 192, 22, 6


def heatmap_sheet(
    image: Image.Image,
    window: tuple[float, float, float, float],
    concepts: Sequence[str],
    rows: Mapping[str, np.ndarray],
) -> Image.Image:
    """`rows` maps a caption to [concepts, h, w], over the image's `window`. Each map has its own scale."""
    square = image.resize((_TILE, _TILE), Image.Resampling.BICUBIC, window)
    across, down = _TILE + _GAP, _TILE + _CAPTION + _GAP
    sheet = Image.new("RGB", (_GAP + across * (1 + len(concepts)), down * len(rows)), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(13)
    for row, (caption, maps) in enumerate(rows.items()):
        tiles = [square, *(Image.blend(square, _coloured(one), 0.55) for one in maps)]
        for column, (text, tile) in enumerate(zip([caption, *concepts], tiles, strict=True)):
            left, top, text = _GAP + column * across, row * down, " ".join(text.split())
            while pen.textlength(text, font) > _TILE:
                text = text[:-2] + "…"
            pen.text((left, top + 4), text, "black", font)
            sheet.paste(tile, (left, top + _CAPTION))
    return sheet


def write_picture(image: Image.Image, out: Path, flag: str) -> None:
    """Whole or not at all, in the format that the name asks for."""
    try:
        image.save(content := io.BytesIO(), Image.registered_extensions()[out.suffix.lower()])
    except (KeyError, OSError, ValueError):
        raise UserError(f"Cannot write {out} in that format. Give {flag} a .png file.") from None
    write_file(out, content.getvalue(), flag)


def _coloured(heat: np.ndarray) -> Image.Image:
    scaled = (heat - heat.min()) / max(float(np.ptp(heat)), 1e-12)
    large = Image.fromarray(scaled.astype(np.float32)).resize((_TILE, _TILE), Image.Resampling.BICUBIC)
    return Image.fromarray(colormaps["inferno"](np.asarray(large).clip(0, 1), bytes=True)[..., :3])
