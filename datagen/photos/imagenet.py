"""ImageNet-100: the first 100 sorted WordNet ids among a folder's classes, with the official `val/` for test."""

from pathlib import Path

from datagen.common.errors import UserError
from datagen.files.listing import images_under, locate, split_of, subfolders
from datagen.files.wordnet import imagenet100_ids, is_wordnet_id
from datagen.manifest.class_names import name_classes
from datagen.manifest.stores import Store
from datagen.manifest.table import Manifest, Published, Remarks, Row
from datagen.protocol.source import Split

# A class has up to 1,300 training images. Only a clearly smaller total is called a subset.
_PUBLISHED = Published("ImageNet-100", classes=100, train=125_000, test=5_000)
_EXPECTED = "ImageNet: train/ and val/, each with folders named by WordNet id, such as train/n01440764/"


def read_imagenet(path: Path) -> Manifest:
    root = locate(path, lambda folder: bool(_classes_in(folder, "train")), _EXPECTED)
    train, test = _classes_in(root, "train"), _classes_in(root, "val") or _classes_in(root, "test")
    if not test:
        raise UserError(f"{root} has no val/ folder of classes. Add it: the layout is that of {_EXPECTED}.")
    ids = list(train)[: _PUBLISHED.classes]
    splits: dict[Split, dict[str, Path]] = {"train": train, "test": test}
    rows = [
        Row(image.relative_to(root).as_posix(), label, split)
        for label, id_ in enumerate(ids)
        for split, folders in splits.items()
        for image in (images_under(folders[id_]) if id_ in folders else ())
    ]
    others = set(ids) - set(imagenet100_ids())
    note = f"Classes outside the paper's ImageNet-100, the first 100 sorted ids: {len(others)}."
    remarks = Remarks(notes=[note] if others else [])
    return Manifest(
        Store(root), name_classes(ids, [], {}), rows, remarks=remarks, published=_PUBLISHED, is_benchmark=True
    )


def _classes_in(root: Path, split: Split) -> dict[str, Path]:
    """Their folders by id. An archive often repeats a folder, as in `train/train/`."""
    folders = [inner for inner in subfolders(root) if split_of(inner.name) == split]
    for folder in folders:
        inside = subfolders(folder)
        inside = subfolders(inside[0]) if len(inside) == 1 and not is_wordnet_id(inside[0].name) else inside
        if classes := {inner.name: inner for inner in inside if is_wordnet_id(inner.name)}:
            return classes
    return {}
