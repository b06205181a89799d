"""The files in a data set's folder that name its images. Each is read, or else the user is asked."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from datagen.common.errors import UserError
from datagen.files.listing import printable, split_of
from datagen.files.text import DOCUMENTS, NotTextError
from datagen.manifest.contents import Contents
from datagen.manifest.lists.indirect_lists import nested_classes, row_numbers, with_listed_rows
from datagen.manifest.lists.keyed_tables import keyed_listings
from datagen.manifest.lists.listings import Listing, is_of_images, listing_of
from datagen.manifest.questions import QuestionError
from datagen.manifest.settings import Choice, Settings
from datagen.tables.reading import SUFFIXES, read_sheets
from datagen.tables.roles import Roles, find, read_roles
from datagen.tables.settings import as_list

MOST_TABLES = 2_000
_TABLES = (*SUFFIXES, *DOCUMENTS)
_OPAQUE = (
    ".mat",
    ".npy",
    ".npz",
    ".pkl",
    ".pickle",
    ".pt",
    ".pth",
    ".h5",
    ".hdf5",
    ".xls",
    ".ods",
    ".db",
    ".rds",
)
"""Formats that may list images by number, or compress their names."""


@dataclass(frozen=True)
class FoundTables:
    listings: list[Listing] = field(default_factory=list)
    row_lists: list[str] = field(default_factory=list)
    """The names of the lists of another table's rows."""
    unread: list[Path] = field(default_factory=list)
    """The other files that may describe the data set, unless a setting has named the tables."""

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*(each.name for each in self.listings), *self.row_lists]))

    def without(self, *names: str) -> Choice:
        return {"tables": [name for name in self.names if name not in names]}


def find_tables(contents: Contents, settings: Settings) -> FoundTables:
    names = _candidates(contents, settings)
    by_file, numbers = _read_all(names, contents, settings)
    listings = list(chain.from_iterable(by_file.values()))
    found = FoundTables(
        with_listed_rows(listings, numbers) if numbers else listings, [names[file] for file in numbers]
    )
    read = {*by_file, *numbers, settings.concept_table}
    if settings.tables is None:
        unread = (file for file in contents.describing if file not in read)
        return replace(found, unread=[file for file in unread if not _is_superseded(file, list(names))])
    for file in (file for file in names if file not in read):
        raise UserError(f"`data.tables`: {file} names no image of {contents.root}. Remove it.")
    return found


def _candidates(contents: Contents, settings: Settings) -> dict[Path, str]:
    """Each with its name in `data.tables`."""
    if settings.tables is not None:
        return {contents.root / name: name.removeprefix("./") for name in as_list(settings.tables)}
    return {file: file.relative_to(contents.root).as_posix() for file in _usual_tables(contents)}


def _read_all(
    names: Mapping[Path, str], contents: Contents, settings: Settings
) -> tuple[dict[Path, list[Listing]], dict[Path, tuple[int, ...]]]:
    """The listings in each file that has any, and the files that hold the numbers of another's rows."""
    by_file, numbers = {}, {}
    for file, name in names.items():
        if isinstance(found := _read(file, name, contents, settings), tuple):
            numbers[file] = found
        elif found:
            by_file[file] = [listing_of(roles, name, contents.images, settings) for roles in found]
    others = {file: name for file, name in names.items() if file not in numbers}
    return by_file | keyed_listings(others, contents, by_file, settings), numbers


def check_nothing_unread(tables: FoundTables, contents: Contents, has_test_split: bool) -> None:
    """A split that is drawn in the place of one that such a file lists would train on its test images."""
    for file in contents.naming_images(tables.unread):
        problem = f"{printable(str(file))} names images, and cannot be read as a table."
        raise QuestionError(
            f"{problem} To follow it, save it as CSV with a column `file`.", [tables.without()]
        )
    for file in tables.unread if not has_test_split else ():
        if file.suffix.lower() in _OPAQUE:
            problem = f"{printable(str(file))} may list splits or classes, and its format is not read."
        elif file.suffix.lower() in _TABLES and split_of(file.stem) in ("val", "test"):
            problem = (
                f"{printable(str(file))} may list a split, and none of its cells is found to name an image."
            )
        else:
            continue
        raise QuestionError(
            f"{problem} To follow it, save it as CSV with a column `file`.", [tables.without()]
        )


def outside_table(contents: Contents, inside: Sequence[Listing], settings: Settings) -> list[Listing]:
    """The table of concepts, for its groups and any column that a setting names and only it has."""
    if not (path := settings.concept_table) or path in [each.path for each in inside]:
        return []
    tables = [each.roles.table for each in inside]
    given = settings.columns.given()
    lacking = {key: names for key, names in given.items() if not any(find(each, names) for each in tables)}
    listings = []
    for roles in read_roles(path, contents.images, settings.columns):
        if lacking or roles.possible_groups:
            only = {
                key: find(roles.table, lacking.get(key)) for key in ("label", "split", "domain", "experience")
            }
            listing = listing_of(replace(roles, **only), path.name, contents.images, settings)  # type: ignore[arg-type]
            listings.append(
                listing if only["split"] else replace(listing, row_splits=[None] * len(listing.images))
            )
    return listings


def _usual_tables(contents: Contents) -> list[Path]:
    tables = [file for file in contents.describing if file.suffix.lower() in _TABLES]
    if len(tables) > MOST_TABLES:
        raise UserError(
            f"{contents.root} has {len(tables):,} files that may be tables of its images, and the limit is "
            f"{MOST_TABLES:,}. Name those to read in `data.tables`, or give `data.tables: []` to read none."
        )
    return [file for file in tables if not _is_superseded(file, tables)]


def _is_superseded(file: Path, tables: Sequence[Path]) -> bool:
    """Beside a list of training images, one of training and validation images together says nothing more."""

    def is_of_both(table: Path) -> bool:
        return re.search("train_?val", table.stem.lower()) is not None

    return is_of_both(file) and any(
        split_of(each.stem) == "train" and not is_of_both(each) for each in tables
    )


def _read(file: Path, name: str, contents: Contents, settings: Settings) -> list[Roles] | tuple[int, ...]:
    """Its tables of images, or the numbers of another table's rows."""
    try:
        if numbers := row_numbers(file):
            return numbers
        found = read_roles(file, contents.images, settings.columns)
    except UserError as error:
        if settings.tables is None and _may_be_no_table(file, error) and not contents.names_images(file):
            return []
        raise
    if not found and not _has_rows(file) and re.search("label|annot", file.stem, re.IGNORECASE):
        raise UserError(f"{file} is empty. Give it a row for each image, such as `1.jpg,cat`, or remove it.")
    found = [roles for roles in found if is_of_images(roles, name, contents.images)]
    return found or nested_classes(file, contents.images.paths)


def _has_rows(file: Path) -> bool:
    return file.suffix.lower() in DOCUMENTS or any(lines[1:] for lines in read_sheets(file, bool).values())


def _may_be_no_table(file: Path, error: UserError) -> bool:
    """A text in some old encoding, say, or another program's settings."""
    is_prose = isinstance(error, NotTextError) and file.suffix.lower() == ".txt" and not split_of(file.stem)
    return is_prose or file.suffix.lower() in DOCUMENTS
