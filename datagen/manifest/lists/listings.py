"""A table that lists images, such as `train.txt` or `labels.csv`, with the image that each row stands for."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from datagen.common.errors import UserError
from datagen.files.listing import printable, split_of
from datagen.files.matching import is_number, spelling
from datagen.files.names import counted
from datagen.manifest.levels import holds_masks
from datagen.manifest.questions import QuestionError
from datagen.manifest.settings import Settings
from datagen.protocol.source import Split
from datagen.tables.images import Images
from datagen.tables.reading import Column, Table
from datagen.tables.roles import Roles, is_headed_as_files, one_hot
from datagen.tables.settings import as_list
from datagen.tables.words import is_missing, is_unknown, plain_number, value_of
from datagen.tables.writing import as_written


@dataclass(frozen=True)
class Listing:
    roles: Roles
    name: str
    """Its path in the data's folder, as `data.tables` takes it."""
    images: list[str | None]
    """For each row. None where the folder lacks the image."""
    row_splits: list[Split | None] | None = None
    """Where other files list its rows by number."""

    @property
    def path(self) -> Path:
        return self.roles.table.path

    @property
    def title(self) -> str:
        """Without a suffix, and with its sheet."""
        return title_of(self.name, self.roles.table)

    @cached_property
    def listed(self) -> set[str]:
        return set(filter(None, self.images))

    @property
    def skipped(self) -> list[str]:
        absent = [cell for cell, image in zip(self.roles.file.cells, self.images, strict=True) if not image]
        return counted(f"Files in {self.path.name} that the folder lacks", absent)

    def by_image(self, column: Column) -> dict[str, str]:
        """The cells that are filled and known."""
        known = {cell: as_written(cell) for cell in column.values if not is_unknown(cell)}
        pairs = zip(self.images, column.cells, strict=True)
        return {image: known[cell] for image, cell in pairs if image and cell in known}


def title_of(name: str, table: Table) -> str:
    return "/".join(filter(None, (name.removesuffix(table.path.suffix), table.sheet)))


def labels_in(columns: Sequence[Column]) -> list[str]:
    """Each row's class: the column with a yes, or else the cells together. Empty for none."""
    rows = list(zip(*(column.cells for column in columns), strict=True))
    plain = {row: tuple(map(plain_number, row)) for row in set(rows)}
    label_of: Callable[[Sequence[str]], str] = _together
    if len(one_hot(columns)) == len(columns):
        label_of = partial(_with_a_yes, columns)
    elif set(plain.values()) - {("",)} == {("1",), ("-1",)}:
        label_of = partial(_by_sign, columns[0].heading)
    labels = {row: label_of(cells) for row, cells in plain.items()}
    return [labels[row] for row in rows]


def _together(cells: Sequence[str]) -> str:
    return "" if cells == ("-1",) or any(map(is_missing, cells)) else " ".join(map(as_written, cells))


def _by_sign(heading: str, cells: Sequence[str]) -> str:
    return {"1": heading or "yes", "-1": f"not {heading}" if heading else "no"}.get(cells[0], "")


def _with_a_yes(columns: Sequence[Column], cells: Sequence[str]) -> str:
    return next(
        (column.heading for column, cell in zip(columns, cells, strict=True) if value_of(cell) == 1), ""
    )


def split_named_by(title: str) -> Split | None:
    """By a list's own name, or its folder's."""
    *folders, name = title.split("/")
    if not split_of(name) and re.search(r"(?<![a-z])(eval|crossval|holdout)(?![a-z])", name.lower()):
        return "val"
    return next(filter(None, map(split_of, [name, *folders[-1:]])), None)


def is_of_images(roles: Roles, name: str, images: Images) -> bool:
    """Bare numbers may as well count the lines of a list of classes, or the epochs of a log."""
    if not all(is_number(cell) for cell in roles.file.values if images.named(cell)):
        return True
    is_flat = len({path.rpartition("/")[0] for path in images.paths}) == 1
    if roles.table.header.cells and not (
        is_headed_as_files(roles.file) or roles.label or roles.split or is_flat
    ):
        return False
    return 2 * len(roles.table.body) >= len(images.paths) or bool(split_named_by(title_of(name, roles.table)))


def listing_of(roles: Roles, name: str, images: Images, settings: Settings) -> Listing:
    """`name` is the table's path in the data's folder."""
    beside, listed_split = tuple(name.split("/")[:-1]), split_named_by(title_of(name, roles.table))
    found: list[str | None] = []
    for row, cell in enumerate(roles.file.cells):
        if len(named := images.named(cell)) > 1:
            split = split_of(roles.split[0].cells[row]) if roles.split else listed_split
            named = _likeliest(named, beside, split, roles.table.body[row].cells)
        if len(named) > 1:
            raise _several_images(roles.table.where(row), named, settings)
        found.append(named[0] if named else None)
    return Listing(roles, name, found)


def _likeliest(found: list[str], beside: tuple[str, ...], split: Split | None, cells: list[str]) -> list[str]:
    """Among images of one name: no mask, and that under the table's folder, its split's, or those in its row."""
    preferences: tuple[Callable[[list[str]], bool], ...] = (
        lambda folders: not any(holds_masks(each) and each not in cells for each in folders),
        lambda folders: tuple(folders[: len(beside)]) == beside,
        lambda folders: split is not None and split in map(split_of, folders),
    )
    for fits in preferences:
        if len(found := [path for path in found if fits(path.split("/")[:-1])] or found) == 1:
            return found
    said = set(map(spelling, cells))
    named = {path: len(said.intersection(map(spelling, path.split("/")[:-1]))) for path in found}
    most = max(named.values())
    return [path for path in found if named[path] == most]


def _several_images(where: str, found: list[str], settings: Settings) -> UserError:
    first, second = found[:2]
    problem = (
        f"{where}: this may be {printable(first)} or {printable(second)}. Give its folder and suffix too, or leave "
        "the table out of `data.tables`. If these are two forms of one image, ignore one."
    )
    patterns = _what_sets_apart(first, second), _what_sets_apart(second, first)
    return QuestionError(problem, [{"ignore": [*as_list(settings.ignore), pattern]} for pattern in patterns])


def _what_sets_apart(path: str, other: str) -> str:
    folders = [folder for folder in path.split("/")[:-1] if folder not in other.split("/")]
    return printable(folders[0]) if folders else f"*{Path(path).suffix}"
