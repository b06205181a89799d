"""A folder of images whose classes and splits are its subfolders, or stand in tables. ImageNet-100 is one."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from datagen.common.errors import UserError
from datagen.files.digests import hash_photos
from datagen.files.listing import (
    files_under,
    is_image,
    locate,
    printable,
    split_of,
    subfolders,
)
from datagen.files.names import counted
from datagen.files.text import NotTextError
from datagen.files.wordnet import imagenet100_ids, is_wordnet_id
from datagen.photos.class_folders import class_files, sort_folders, split_folders
from datagen.photos.class_names import name_classes
from datagen.photos.layout import Columns, Layout, Pools, Published
from datagen.photos.listed import Sorted, sort_images
from datagen.photos.listings import Images, Listing, read_listing

# A class has up to 1,300 training images. Only a clearly smaller total is called a subset.
_IMAGENET = Published("ImageNet-100", classes=100, train=125_000, test=5_000)
_EXPECTED = "ImageNet: train/ and val/, each with folders named by WordNet id, such as train/n01440764/"
_TABLES = (".txt", ".csv", ".tsv", ".lst")
_MOST_TABLES = 200


class ImageFiles(Layout):
    """Without a test split, the validation split is one. `others` are the files that may name the classes."""

    def __init__(self, root: Path, found: Sorted, others: Sequence[Path], memos: Path) -> None:
        self.root, self.memos, self.labels, self.files = (
            root,
            memos,
            list(found.files),
            list(found.files.values()),
        )
        splits = {split for own in self.files for split in own}
        for label, own in found.files.items():
            if lacking := {"train", *splits} - set(own):
                raise UserError(
                    f"The class {label!r} in {root} has no {min(lacking)} images. Add some, or remove it."
                )
            if "val" in own and "test" not in own:
                own["test"] = own.pop("val")
        naming = name_classes(self.labels, others, found.numbers)
        self.classes, self.aliases, self.numbers = naming.names, naming.aliases, naming.numbers
        self.skipped, self.read = found.skipped, naming.read

    def photos(self, index: int) -> Pools:
        return {
            split: hash_photos(self.root, paths, self.memos, f"{split} {self.labels[index]}")
            for split, paths in self.files[index].items()
        }

    def where(self, index: int) -> Path:
        parts = Path(self.files[index]["train"][0]).parts
        return (
            self.root.joinpath(*parts[: parts.index(label) + 1])
            if (label := self.labels[index]) in parts
            else self.root
        )


@dataclass(frozen=True)
class FolderOptions:
    """`columns`, `tables` and `top` are those keys of `data`."""

    memos: Path
    columns: Columns
    tables: Sequence[str] | None
    top: str
    known: Path | None
    """A file that is read for another purpose."""
    fewest: int


def open_folder(path: Path, options: FolderOptions) -> ImageFiles:
    every = sorted(files_under(path))
    images = [file.relative_to(path).as_posix() for file in every if is_image(file)]
    others = _beside_the_classes(path, every)
    listings = _listings(path, images, others, options)
    if listings:
        root, found = path, sort_images(path, images, listings, options.fewest)
    else:
        root, found = _sorted_by_folders(path, images, options)
    tables = [listing.path for listing in listings]
    layout = ImageFiles(root, found, [file for file in others if file not in tables], options.memos)
    read = {*tables, *layout.read, options.known}
    unread = [
        printable(str(file.relative_to(path))) for file in every if not is_image(file) and file not in read
    ]
    layout.skipped = [
        *found.skipped,
        *counted("Other files, which are not read as images or classes", unread),
    ]
    layout.notes = (
        [f"Classes and splits follow {', '.join(table.name for table in tables)}."] if tables else []
    )
    return layout


def _sorted_by_folders(path: Path, images: list[str], options: FolderOptions) -> tuple[Path, Sorted]:
    root, found = sort_folders(path, options.top, options.fewest)
    used = {root / image for own in found.files.values() for paths in own.values() for image in paths}
    idle = [printable(image) for image in images if path / image not in used]
    found.skipped += counted("Images in no class folder", idle)
    return root, found


def _beside_the_classes(path: Path, files: Sequence[Path]) -> list[Path]:
    """The files that may describe the whole data set: not an image's own, nor those in one class's folder."""
    images = list(filter(is_image, files))
    holding = {parent for image in images for parent in image.parents}
    stems = {image.with_suffix("") for image in images}
    branches = Counter(folder.parent for folder in holding)

    def may_be_a_class(folder: Path) -> bool:
        return folder in holding and branches[folder.parent] != 1 and not split_of(folder.name)

    def is_shared(folder: Path) -> bool:
        return not any(may_be_a_class(step) for step in (folder, *folder.parents) if path in step.parents)

    shared = set(filter(is_shared, {file.parent for file in files}))
    found = [f for f in files if f.parent in shared and not is_image(f) and f.with_suffix("") not in stems]
    return sorted(found, key=lambda file: len(file.parts))[:_MOST_TABLES]


def _listings(root: Path, paths: list[str], files: Sequence[Path], options: FolderOptions) -> list[Listing]:
    """The tables that give images a class or a split."""
    is_chosen = options.tables is not None
    tables = _usual_tables(files) if options.tables is None else [root / name for name in options.tables]
    images, listings = Images(paths if tables else []), []
    for file in tables:
        try:
            listing = read_listing(root, file, images, options.columns)
        except NotTextError:
            if is_chosen or split_of(file.stem) or file.suffix.lower() != ".txt":
                raise
            continue  # A licence in some old encoding, say. It is counted among the files that are not read.
        if listing and _says_something(listing, paths):
            listings += _unless_read_elsewhere(listing, options.known)
        elif is_chosen:
            raise UserError(f"`data.tables`: {file} gives no image of {root} a class or a split. Remove it.")
    if not listings and (options.columns.image or options.columns.label):
        raise UserError(f"`data.columns` is set, and {root} has no table of its images. Remove the key.")
    return listings


def _usual_tables(files: Sequence[Path]) -> list[Path]:
    """Beside a list of training images, one of training and validation images together is left out."""
    tables = [file for file in files if file.suffix.lower() in _TABLES]
    if any(split_of(file.stem) == "train" for file in tables):
        return [file for file in tables if not re.match("train_?val", file.stem.lower())]
    return tables


def _sorts_images(listing: Listing) -> bool:
    return any(entry.label or entry.split for entry in listing.entries)


def _says_something(listing: Listing, paths: list[str]) -> bool:
    """Where all images lie in one folder, only a table can sort them, so even a bare one is kept."""
    return _sorts_images(listing) or len({Path(path).parent for path in paths}) == 1


def _unless_read_elsewhere(listing: Listing, known: Path | None) -> list[Listing]:
    """The table of each image's concepts counts only if it also names classes or splits."""
    if listing.path != known or not _sorts_images(listing):
        return [listing]
    return [replace(listing, skipped=[])] if listing.is_named or listing.entries[0].split else []


def open_imagenet(path: Path, memos: Path) -> ImageFiles:
    """The first 100 sorted WordNet ids among the classes in `path`, with the official `val/` as the test split."""
    root = locate(path, lambda folder: bool(_wordnet_classes(folder)), _EXPECTED)
    splits, classes = split_folders(root), _wordnet_classes(root)[: _IMAGENET.classes]
    test = splits.get("val") or splits.get("test")
    if test is None:
        raise UserError(f"{root} has no val/ folder. Add it: the layout is that of {_EXPECTED}.")
    layout = ImageFiles(
        root, Sorted(class_files(root, {"train": splits["train"], "test": test}, classes)), [], memos
    )
    layout.published = _IMAGENET
    if others := {folder.name for folder in classes} - set(imagenet100_ids()):
        layout.notes = [f"Classes outside the paper's ImageNet-100, the first 100 sorted ids: {len(others)}."]
    return layout


def _wordnet_classes(root: Path) -> list[Path]:
    train = split_folders(root).get("train")
    return [folder for folder in subfolders(train) if is_wordnet_id(folder.name)] if train else []
