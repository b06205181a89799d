"""A published data set that comes as class folders, such as `train/CLASS/` and `test/CLASS/`."""

from dataclasses import replace
from pathlib import Path

from datagen.common.errors import UserError
from datagen.files.listing import IMAGE_SUFFIXES, subfolders
from datagen.manifest.folder import read_folder
from datagen.manifest.settings import Settings
from datagen.manifest.table import Manifest, Published


def has_class_folders(place: Path) -> bool:
    """Whether `place`, or a folder in it, has one for training and one for testing, with images in subfolders."""

    def has_split(root: Path, split: str) -> bool:
        folders = (folder for folder in subfolders(root) if folder.name.lower().startswith(split))
        return any(file.suffix.lower() in IMAGE_SUFFIXES for folder in folders for file in folder.glob("*/*"))

    return any(has_split(root, "train") and has_split(root, "test") for root in (place, *subfolders(place)))


def read_class_folders(place: Path, settings: Settings, published: Published) -> Manifest:
    """More images than were published mean another split, or augmented copies, so they are refused."""
    manifest = read_folder(place, settings)
    tested = sum(row.split == "test" for row in manifest.rows)
    counts = {
        "classes": (len(manifest.classes.names), published.classes),
        "training images": (len(manifest.rows) - tested, published.train),
        "test images": (tested, published.test),
    }
    for what, (found, most) in counts.items():
        if found > most:
            raise UserError(
                f"{place} has {found:,} {what}, and {published.title} has {most:,}. Give --data the official split "
                "alone, or read this as data of your own, with --set data.source=folder."
            )
    return replace(manifest, published=published, is_benchmark=True)
