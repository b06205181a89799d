"""A contact sheet of a curriculum: a row for each task, with its positives and then its negatives."""

import io
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from datagen.kandy.source import KandySource
from datagen.storage.folder import Folder

_TILE, _CAPTION, _GAP = 128, 22, 4
_MAX_TASKS = 200
_FRAMES = {1: "#1b7837", 0: "#b2182b"}


def write_contact_sheet(curriculum: str, folder: Path, *, seed: int = 0, config: str | None = None) -> Path:
    """An earlier sheet of the same curriculum is replaced."""
    file, name = io.BytesIO(), f"{Path(curriculum).stem}-preview.png"
    contact_sheet(curriculum, seed=seed, config=config).save(file, "PNG")
    Folder(folder).check_writable("--out")
    Folder(folder).write(name, file.getvalue())
    return folder / name


def contact_sheet(
    curriculum: str, *, seed: int = 0, config: str | None = None, per_label: int = 4
) -> Image.Image:
    """It draws only the scenes that it shows, of at most the first 200 tasks."""
    sizes = {"train_size": 2 * per_label, "val_size": 2, "test_size": 2}
    source = KandySource(curriculum, seed=seed, config=config, tasks=_MAX_TASKS, **sizes)
    names = source.describe().groups
    source.check()
    across, down = _TILE + _GAP, _TILE + _CAPTION + _GAP
    sheet = Image.new("RGB", (2 * per_label * across + 5 * _GAP, len(names) * down), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    for row, name in enumerate(names):
        caption = f"{row + 1}. {' '.join(name.split())}  (positives in green, negatives in red)"
        pen.text((_GAP, row * down + 3), caption, "black", font)
        samples = [sample for sample in source.read_group(row).samples if sample.split == "train"]
        for label, start in ((1, _GAP), (0, per_label * across + 5 * _GAP)):
            for column, sample in enumerate([sample for sample in samples if sample.label == label]):
                left, top = start + column * across, row * down + _CAPTION
                tile = Image.open(io.BytesIO(sample.image)).convert("RGB")
                tile.thumbnail((_TILE, _TILE), Image.Resampling.LANCZOS)
                sheet.paste(tile, (left, top))
                frame = (left, top, left + tile.width - 1, top + tile.height - 1)
                pen.rectangle(frame, outline=_FRAMES[label], width=2)
    return sheet
