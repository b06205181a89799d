"""A folder of images whose classes and splits are its subfolders, or stand in tables. ImageNet-100 is one."""

import re
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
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
from datagen.files.wordnet import imagenet100_ids, is_wordnet_id
from datagen.photos.class_folders import class_files, sort_folders, split_folders
from datagen.photos.class_names import name_classes
from datagen.photos.finding_tables import FolderOptions, beside_the_classes, find_tables, outside_table
from datagen.photos.groups import origins_from, with_groups
from datagen.photos.labelling import with_labels
from datagen.photos.layout import Layout, Pools, Published
from datagen.photos.listed import Sorted, sort_images
from datagen.photos.listings import Listing, holds_masks, holds_photographs
from datagen.photos.places import places_of
from datagen.tables.roles import check_settings, with_concepts
from datagen.tables.settings import assignment

# A class has up to 1,300 training images. Only a clearly smaller total is called a subset.
_IMAGENET = Published("ImageNet-100", classes=100, train=125_000, test=5_000)
_EXPECTED = "ImageNet: train/ and val/, each with folders named by WordNet id, such as train/n01440764/"
_ONLY_A_SPLIT = re.compile(r"(train(ing)?|val(id(ation)?)?|test(ing)?)[\W_]*(images|imgs|set|data)?\d*")
_UNREAD_LISTS = (".mat", ".npy", ".npz", ".pkl", ".h5", ".xls", ".xlsx", ".ods")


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
                    f"The class {label!r} in {root} has no {min(lacking)} images. Add some, or remove it. If "
                    "a table has wrong classes or splits, name the others in `data.tables`, or its column in "
                    "`data.columns.unused`."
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


def images_and_files(path: Path, ignore: Sequence[str]) -> tuple[list[str], list[Path], list[str]]:
    """The images as relative paths, all files, and the images that `data.ignore` leaves out."""
    files, images, ignored = [], [], []
    for file in sorted(files_under(path)):
        name = file.relative_to(path).as_posix()
        if not is_image(file):
            files.append(file)
        elif any(fnmatchcase(f"/{name}/", f"*/{pattern.strip('/')}/*") for pattern in ignore):
            ignored.append(printable(name))
        else:
            files.append(file)
            images.append(name)
    return images, files, ignored


def open_folder(
    path: Path, options: FolderOptions, above: Sequence[Listing] = (), lists_above: Sequence[Path] = ()
) -> ImageFiles:
    """For a domain, `above` are the tables beside all domains, and `lists_above` the other files there."""
    images, files, ignored = images_and_files(path, options.ignore)
    others, places = beside_the_classes(path, files), places_of(images)
    tables = find_tables(path, images, others, options)
    listings = [*above, *tables.listings]
    listings += outside_table(path, images, listings, options)
    check_settings(options.columns, [each.roles.table for each in listings], path)
    listings = with_labels(listings, places, options.of_concepts)
    sorting = [each for each in listings if each.roles.label or any(each.splits)]
    if sorting or ignored:
        root, found = path, sort_images(path, places, sorting, options.fewest, bool(options.columns.label))
    else:
        root, found = _sorted_by_folders(path, images, options)
    _check_no_class_of_masks(path, list(found.files), options)
    _check_classes_are_no_splits(path, list(found.files), options)
    read = [*(each.path for each in listings), *tables.row_lists]
    layout = ImageFiles(
        root, found, [file for file in (*others, *lists_above) if file not in read], options.memos
    )
    layout.read += read
    inside = [
        replace(each.within(root.relative_to(path).as_posix()), skipped=each.skipped) for each in listings
    ]
    listings = list(_grouped(layout, inside, bool(options.columns.group)))
    layout.skipped = [
        *_skipped_in(listings, options),
        *found.skipped,
        *counted("Images that `data.ignore` leaves out", ignored),
        *unread_files(path, files, [*layout.read, options.of_concepts]),
    ]
    _describe_tables(layout, listings, sorting, tables.row_lists)
    if not sorting and options.tables is None and all(len(own) == 1 for own in layout.files):
        _check_no_unread_split(others)
    return layout


def unread_files(path: Path, files: Sequence[Path], read: Sequence[Path | None]) -> list[str]:
    unread = [
        printable(str(file.relative_to(path))) for file in files if not is_image(file) and file not in read
    ]
    return counted("Other files, which are not read as images or classes", unread)


def _check_no_unread_split(files: Sequence[Path]) -> None:
    """A random split in its place would train on the data set's test images."""
    for file in files:
        if file.suffix.lower() in _UNREAD_LISTS and split_of(file.stem):
            raise UserError(
                f"{printable(str(file))} may list a split, and its format is not read. To follow it, save it as "
                "CSV with a column `file`. To have new splits drawn, add --set 'data.tables=[]'"
            )


def _skipped_in(listings: Sequence[Listing], options: FolderOptions) -> list[str]:
    """The table of concepts speaks for itself."""
    own = (each for each in listings if each.path != options.of_concepts)
    return [text for each in own for text in (*each.skipped, *each.roles.unread())]


def _describe_tables(
    layout: ImageFiles, listings: Sequence[Listing], sorting: Sequence[Listing], row_lists: Sequence[Path]
) -> None:
    names = ", ".join(dict.fromkeys(path.name for path in (*(each.path for each in sorting), *row_lists)))
    layout.notes = [f"Classes and splits follow {names}."] if names else []
    layout.columns = list(dict.fromkeys(each.roles.in_words(each.path.name) for each in listings))
    layout.columns += [f"{path.name}: the numbers of another table's rows" for path in row_lists]
    named = [each.path for each in listings if each.roles.concepts]
    layout.concept_tables = named or [each.path for each in listings if with_concepts(each.roles).concepts]


def _grouped(layout: ImageFiles, listings: Sequence[Listing], is_chosen: bool) -> Sequence[Listing]:
    """Give `layout` its groups, and return the listings with those roles. `is_chosen` says that a setting does."""
    if not is_chosen:
        classes = [[path for paths in own.values() for path in paths] for own in layout.files]
        listings = with_groups(listings, classes)
    columns = [(listing, column) for listing in listings for column in listing.roles.group]
    layout.origins = origins_from((column.key, listing.by_image(column)) for listing, column in columns)
    layout.group_columns = [] if is_chosen else list(dict.fromkeys(column.heading for _, column in columns))
    return listings


def _sorted_by_folders(path: Path, images: list[str], options: FolderOptions) -> tuple[Path, Sorted]:
    root, found = sort_folders(path, options.top, options.fewest)
    used = {root / image for own in found.files.values() for paths in own.values() for image in paths}
    idle = [printable(image) for image in images if path / image not in used]
    found.skipped += counted("Images in no class folder", idle)
    return root, found


def _check_no_class_of_masks(path: Path, classes: Sequence[str], options: FolderOptions) -> None:
    masks = [printable(name) for name in classes if holds_masks(name)]
    if masks and options.top != "classes" and any(map(holds_photographs, classes)):
        raise UserError(
            f"The classes of {path} would be its photographs and their {masks[0]}. Choose one:\n"
            f"  --set {assignment('data.ignore', masks)}    (with a table whose columns are `file` and `class`)\n"
            "  --set data.top=classes    (if these are the classes after all)"
        )


def _check_classes_are_no_splits(path: Path, classes: Sequence[str], options: FolderOptions) -> None:
    """`train` may be a vehicle, but not beside `test` alone."""
    are_splits = all(_ONLY_A_SPLIT.fullmatch(name.lower()) for name in classes)
    if are_splits and len(set(map(split_of, classes))) > 1 and options.top != "classes":
        raise UserError(
            f"The classes of {path} would be its splits, {printable(classes[0])} and {printable(classes[1])}. Put "
            "each split's images in class folders, or add a table with the columns `file` and `class`. If these "
            "are the classes after all, add --set data.top=classes"
        )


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
