"""The files in a data set's folder that say something about its images."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from datagen.common.errors import UserError
from datagen.files.listing import is_image, split_of
from datagen.files.text import NotTextError
from datagen.photos.indirect_lists import nested_classes, row_numbers, with_listed_rows
from datagen.photos.keyed_tables import keyed_listings
from datagen.photos.listings import Listing, is_of_images, listing_of
from datagen.tables.images import Images, has_image_suffix
from datagen.tables.reading import SUFFIXES
from datagen.tables.roles import Roles, find, read_roles
from datagen.tables.settings import Columns, SplitWords

MOST_TABLES = 200
_TABLES = (*SUFFIXES, ".json")
_OTHER_USE = re.compile(r"submission|licen[cs]e|readme|credits|attribution", re.IGNORECASE)
_SKIMMED = 10_000
"""So many characters of a file that cannot be read show whether it names the images."""


@dataclass(frozen=True)
class FolderOptions:
    """From `columns` to `ignore`, those keys of `data`."""

    memos: Path
    columns: Columns
    splits: SplitWords
    tables: Sequence[str] | None
    top: str
    ignore: Sequence[str]
    of_concepts: Path | None
    """The table of each image's concepts."""
    fewest: int


@dataclass(frozen=True)
class FoundTables:
    listings: list[Listing] = field(default_factory=list)
    row_lists: list[Path] = field(default_factory=list)


def beside_the_classes(path: Path, files: Sequence[Path]) -> list[Path]:
    """The files that may describe the whole data set: not an image's own, nor those in one class's folder."""
    images = list(filter(is_image, files))
    holding = {parent for image in images for parent in image.parents}
    stems = {image.with_suffix("") for image in images}
    branches = Counter(folder.parent for folder in holding)

    def may_be_a_class(folder: Path) -> bool:
        is_named_otherwise = split_of(folder.name) or folder.name.lower() in (
            "annotations",
            "meta",
            "metadata",
        )
        return folder in holding and branches[folder.parent] != 1 and not is_named_otherwise

    def is_shared(folder: Path) -> bool:
        return not any(may_be_a_class(step) for step in (folder, *folder.parents) if path in step.parents)

    shared, names = set(filter(is_shared, {file.parent for file in files})), {stem.name for stem in stems}
    found = [f for f in files if f.parent in shared and not is_image(f) and f.with_suffix("") not in stems]
    if (
        len(found) > MOST_TABLES
    ):  # Those with an image's name are then its annotations, as in `labels/0001.txt`.
        found = [file for file in found if file.stem not in names]
    return sorted(found, key=lambda file: (file.stem in names, len(file.parts)))


def find_tables(root: Path, paths: list[str], files: Sequence[Path], options: FolderOptions) -> FoundTables:
    """Among `files`, or those of `data.tables`. `paths` are the images."""
    tables = (
        _usual_tables(root, files) if options.tables is None else [root / name for name in options.tables]
    )
    images = Images(paths)
    found = {file: _read(root, file, images, options) for file in tables}
    numbers = {file: own for file, own in found.items() if isinstance(own, list)}
    by_file = {
        file: listing_of(own, root, images, options.splits)
        for file, own in found.items()
        if isinstance(own, Roles)
    }
    others = [file for file in tables if file not in numbers]
    by_file |= keyed_listings(root, others, paths, by_file, options.columns, options.splits)
    if options.tables is not None:
        _check_all_used(root, tables, {*by_file, *numbers})
    listings = list(by_file.values())
    return FoundTables(with_listed_rows(listings, numbers) if numbers else listings, list(numbers))


def _check_all_used(root: Path, chosen: list[Path], used: set[Path]) -> None:
    for file in chosen:
        if file not in used:
            raise UserError(f"`data.tables`: {file} gives no image of {root} a class or a split. Remove it.")


def outside_table(
    root: Path, paths: list[str], inside: Sequence[Listing], options: FolderOptions
) -> list[Listing]:
    """The table of concepts, for its groups and any column that a setting names and only it has."""
    images, tables = Images(paths), [each.roles.table for each in inside]
    given = options.columns.given()
    lacking = {key: names for key, names in given.items() if not any(find(own, names) for own in tables)}
    is_outside = options.of_concepts not in [each.path for each in inside]
    if not (options.of_concepts and (lacking or is_outside)):
        return []
    roles = read_roles(options.of_concepts, images, options.columns)
    if not (roles and (lacking or roles.possible_groups)):
        return []
    only = {key: find(roles.table, lacking.get(key)) for key in ("label", "split", "group")}
    roles = replace(roles, label=only["label"], split=only["split"], group=only["group"])
    listing = listing_of(roles, root, images, options.splits)
    return [listing if roles.split else replace(listing, splits=[None] * len(listing.splits))]


def _usual_tables(root: Path, files: Sequence[Path]) -> list[Path]:
    """Beside a list of training images, one of training and validation images together is left out.

    So are credits, and a competition's sample submission, whose labels are made up.
    """
    tables = [file for file in files if file.suffix.lower() in _TABLES and not _OTHER_USE.search(file.name)]
    if len(tables) > MOST_TABLES:
        raise UserError(
            f"{root} has {len(tables):,} files that may be tables of its images, and the limit is {MOST_TABLES}. "
            "Name those that give classes or splits in `data.tables`, or give `data.tables: []` to read none."
        )
    if any(split_of(file.stem) == "train" and not _is_of_train_and_val(file) for file in tables):
        return [file for file in tables if not _is_of_train_and_val(file)]
    return tables


def _is_of_train_and_val(file: Path) -> bool:
    return re.match("train_?val", file.stem.lower()) is not None


def _read(root: Path, file: Path, images: Images, options: FolderOptions) -> Roles | list[int] | None:
    """A table of images, or a list of another table's rows."""
    try:
        if numbers := row_numbers(file):
            return numbers
        roles = read_roles(file, images, options.columns)
    except UserError as error:
        if options.tables is None and _may_be_no_table(file, error, images):
            return None  # It is counted among the files that are not read.
        raise
    return roles if roles and is_of_images(roles, root, images) else nested_classes(file, images.paths)


def _may_be_no_table(file: Path, error: UserError, images: Images) -> bool:
    """A licence in some old encoding, say, or another program's settings. A file that names an image is neither."""
    is_prose = isinstance(error, NotTextError) and file.suffix.lower() == ".txt" and not split_of(file.stem)
    if not (is_prose or file.suffix.lower() == ".json"):
        return False
    with suppress(OSError), file.open(errors="replace", encoding="utf-8") as text:
        words = re.split(r'[\s,;"]+', text.read(_SKIMMED))
        return not any(has_image_suffix(word) and images.named(word) for word in words)
    return True
