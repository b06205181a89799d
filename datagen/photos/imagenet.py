"""ImageNet-100: the first 100 sorted WordNet ids, with the official validation split as the test split."""

from dataclasses import replace
from pathlib import Path

from datagen.errors import UserError
from datagen.photos.folders import ClassFolders, split_folders
from datagen.photos.layout import Published
from datagen.photos.listing import locate, subfolders
from datagen.photos.wordnet import imagenet100_ids, is_wordnet_id

# A class has up to 1,300 training images. Only a clearly smaller total is called a subset.
_PUBLISHED = Published("ImageNet-100", classes=100, train=125_000, test=5_000)
_EXPECTED = "ImageNet: train/ and val/, each with folders named by WordNet id, such as train/n01440764/"


def open_imagenet(path: Path, memos: Path) -> ClassFolders:
    """`path` may hold all 1,000 classes, or any part of them."""
    root = locate(path, lambda folder: bool(_classes(folder)), _EXPECTED)
    splits, classes = split_folders(root), _classes(root)[: _PUBLISHED.classes]
    test = splits.get("val") or splits.get("test")
    if test is None:
        raise UserError(f"{root} has no val/ folder. Add it: the layout is that of {_EXPECTED}.")
    layout = ClassFolders(root, {"train": splits["train"], "test": test}, classes, memos)
    notes = []
    if others := {folder.name for folder in classes} - set(imagenet100_ids()):
        notes.append(f"Classes outside the paper's ImageNet-100, the first 100 sorted ids: {len(others)}.")
    layout.catalogue = replace(layout.catalogue, published=_PUBLISHED, notes=notes)
    return layout


def _classes(root: Path) -> list[Path]:
    train = split_folders(root).get("train")
    return [folder for folder in subfolders(train) if is_wordnet_id(folder.name)] if train else []
