"""Some images side by side, each with the boxes of its objects and, below it, their concepts."""

from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image, ImageDraw, ImageFont

from datagen.features.objects.spec import UNITS
from trainables.explanations import SeenObject

SIDE = 300
_COLUMNS, _GAP, _LINE, _MOST_LINES = 4, 12, 16, 12


@dataclass(frozen=True)
class Tile:
    title: str
    image: Image.Image
    objects: Sequence[SeenObject]
    is_refused: bool = False


def object_sheet(tiles: Sequence[Tile]) -> Image.Image:
    drawn = list(map(_drawn, tiles))
    rows = [drawn[start : start + _COLUMNS] for start in range(0, len(drawn), _COLUMNS)]
    heights = [max(each.height for each in row) + _GAP for row in rows]
    sheet = Image.new("RGB", (_GAP + len(rows[0]) * (SIDE + _GAP), _GAP + sum(heights)), "white")
    for number, row in enumerate(rows):
        for column, tile in enumerate(row):
            sheet.paste(tile, (_GAP + column * (SIDE + _GAP), _GAP + sum(heights[:number])))
    return sheet


def _drawn(tile: Tile) -> Image.Image:
    width, height = (max(1, round(side * SIDE / max(tile.image.size))) for side in tile.image.size)
    lines = [f"{each.number}  {', '.join(each.concepts.values())}" for each in tile.objects]
    lines = lines or ["refused by the finder" if tile.is_refused else "no object"]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES - 1 :] = [f"and {len(lines) - _MOST_LINES + 1} more"]
    drawn = Image.new("RGB", (SIDE, height + _LINE * (len(lines) + 1) + 6), "white")
    drawn.paste(tile.image.resize((width, height), Image.Resampling.BICUBIC), (0, _LINE))
    pen, font, title = ImageDraw.Draw(drawn), ImageFont.load_default(12), " ".join(tile.title.split())[-80:]
    while pen.textlength(title, font) > SIDE:
        title = "…" + title[2:]
    pen.text((0, 0), title, "dimgrey", font)
    for each in tile.objects:
        left, top, right, bottom = (edge * SIDE / UNITS for edge in each.box)
        for colour, gap in (("black", 2), ("white", 1)):
            pen.rectangle(
                (left - gap, _LINE + top - gap, right + gap - 1, _LINE + bottom + gap - 1), outline=colour
            )
        pen.text(
            (left, max(_LINE, top + 2)), str(each.number), "white", font, stroke_width=2, stroke_fill="black"
        )
    for number, line in enumerate(lines, 1):
        pen.text((0, height + 4 + _LINE * number), " ".join(line.split()), "black", font)
    return drawn
