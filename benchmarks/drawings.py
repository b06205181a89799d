"""Data for trying the finder `plain` on more than flat colours. Give what it writes to `orchestrator sweep scenes`.

python -m benchmarks.drawings cards FOLDER OUT     four tasks from photographs of SET cards and their `cards.csv`
python -m benchmarks.drawings restyle FOLDER OUT   flat scenes again: as JPEGs, with shading, and on a gradient
"""

import csv
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from datagen.common.errors import UserError
from datagen.features.objects.finders.plain import Plain

_TASKS: dict[str, Callable[[dict[str, str]], bool]] = {
    "red": lambda card: card["colour"] == "red",
    "striped": lambda card: card["shading"] == "striped",
    "two ovals": lambda card: card["number"] == "2" and card["shape"] == "oval",
    "green or solid": lambda card: card["colour"] == "green" or card["shading"] == "solid",
}


def cards(folder: Path, out: Path) -> None:
    """It also prints how often the number of symbols is found."""
    is_right: dict[str, list[bool]] = {}
    for card in csv.DictReader((folder / "cards.csv").read_text().splitlines()):
        file = folder / card["file"]
        is_right.setdefault(card["split"], []).append(_count(file) == int(card["number"]))
        for task, holds in _TASKS.items():
            (home := out / task / card["split"] / str(holds(card)).lower()).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, home / file.name)
    for split, own in is_right.items():
        print(f"{split}: the number of symbols is right on {np.mean(own):.3f} of {len(own)} cards")


def _count(file: Path) -> int:
    try:
        return len(Plain().find([Image.open(file).convert("RGB")])[0])
    except UserError:
        return 0


def restyle(folder: Path, out: Path) -> None:
    for file in sorted(folder.rglob("*.png")):
        pixels = np.asarray(Image.open(file).convert("RGB"))
        is_object = (pixels != pixels[0, 0]).any(2)
        styles = {
            "jpeg": pixels,
            "shaded": _shaded(pixels, is_object),
            "gradient": _on_a_gradient(pixels, is_object),
        }
        for style, drawn in styles.items():
            target = (out / style / file.relative_to(folder)).with_suffix(
                ".jpg" if style == "jpeg" else ".png"
            )
            target.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(drawn.clip(0, 255).astype(np.uint8)).save(target)


def _shaded(pixels: np.ndarray, is_object: np.ndarray) -> np.ndarray:
    """Each object is lit from its upper left."""
    light = np.ones(is_object.shape)
    for window in ndimage.find_objects(ndimage.label(is_object, np.ones((3, 3)))[0]):
        down, across = np.meshgrid(*(np.linspace(0, 1, side) for side in light[window].shape), indexing="ij")
        light[window] = 1.15 - 0.8 * np.hypot(down - 0.3, across - 0.3)
    return np.where(is_object[..., None], pixels * light[..., None], pixels)


def _on_a_gradient(pixels: np.ndarray, is_object: np.ndarray) -> np.ndarray:
    gradient = np.linspace((250, 245, 225), (150, 170, 200), len(pixels))[:, None]
    return np.where(is_object[..., None], pixels, gradient)


if __name__ == "__main__":
    {"cards": cards, "restyle": restyle}[sys.argv[1]](Path(sys.argv[2]), Path(sys.argv[3]))
