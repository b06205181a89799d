"""Tables that list a folder's images, such as `train.txt` and `labels.csv`, with each row's image and split."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from datagen.common.errors import UserError
from datagen.files.listing import printable, split_of
from datagen.files.matching import is_number, spelling
from datagen.files.names import counted
from datagen.protocol.source import Split
from datagen.tables.images import Images
from datagen.tables.reading import Column
from datagen.tables.roles import Roles, is_headed_as_files, one_hot
from datagen.tables.settings import SplitWords, assignment
from datagen.tables.splits import splits_in
from datagen.tables.words import is_missing, is_unknown, plain_number, value_of

_PHOTOGRAPHS = re.compile(r"(jpeg)?(images?|imgs?|photos?|photographs?|pictures?|data)")
_MASKS = re.compile(r"(.*[_ -])?(masks?|trimaps?|segmentation\w*|annotations?|labels|gt|ground.?truths?)")


@dataclass(frozen=True)
class Listing:
    """Each list has an entry for each row."""

    roles: Roles
    images: list[str | None]
    """None where the folder lacks the image."""
    splits: list[Split | None]
    skipped: list[str] = field(default_factory=list)
    folders: list[str | None] | None = None
    """The folders that the labels follow, where those are not the usual class folders."""

    @property
    def path(self) -> Path:
        return self.roles.table.path

    @property
    def labels(self) -> list[str]:
        return labels_in(self.roles.label) if self.roles.label else []

    def by_image(self, column: Column) -> dict[str, str]:
        pairs = zip(self.images, column.cells, strict=True)
        return {image: cell for image, cell in pairs if image and cell and not is_unknown(cell)}

    def within(self, folder: str) -> "Listing":
        """For one folder's images, with paths that start there."""
        start = "" if folder == "." else f"{folder}/"
        inside = [
            each.removeprefix(start) if each and each.startswith(start) else None for each in self.images
        ]
        return replace(self, images=inside, skipped=[])


def holds_photographs(folder: str) -> bool:
    """By its name, which is that of no class."""
    return _PHOTOGRAPHS.fullmatch(folder.lower()) is not None


def holds_masks(folder: str) -> bool:
    return _MASKS.fullmatch(folder.lower()) is not None


def labels_in(columns: Sequence[Column]) -> list[str]:
    """Each row's class: the column with a yes, or else the cells together. Empty for none."""
    rows = list(zip(*(map(plain_number, column.cells) for column in columns), strict=True))
    if len(one_hot(columns)) == len(columns):
        named = (zip(columns, row, strict=True) for row in rows)
        return [next((own.heading for own, cell in row if value_of(cell) == 1), "") for row in named]
    if len(columns) == 1 and {cell for (cell,) in rows} - {""} == {"1", "-1"}:
        heading = columns[0].heading
        names = {"1": heading or "yes", "-1": f"not {heading}" if heading else "no"}
        return [names.get(cell, "") for (cell,) in rows]
    return ["" if any(map(is_missing, row)) else " ".join(row) for row in rows]


def split_named_by(path: Path, root: Path) -> Split | None:
    """By its own name, or its folder's."""
    if re.match("train_?val", path.stem.lower()):
        return "train"
    if re.search(r"(?<![a-z])(eval|crossval|holdout)(?![a-z])", path.stem.lower()) and not split_of(
        path.stem
    ):
        return "val"
    return split_of(path.stem) or (split_of(path.parent.name) if path.parent != root else None)


def is_of_images(roles: Roles, root: Path, images: Images) -> bool:
    """Bare numbers may as well count the lines of a list of classes, or the epochs of a log."""
    if not all(is_number(cell) for cell in roles.file.values if images.named(cell)):
        return True
    is_flat = len({path.rpartition("/")[0] for path in images.paths}) == 1
    if roles.table.header.cells and not (
        is_headed_as_files(roles.file) or roles.label or roles.split or is_flat
    ):
        return False
    return (
        2 * len(roles.table.body) >= len(images.paths) or split_named_by(roles.table.path, root) is not None
    )


def listing_of(roles: Roles, root: Path, images: Images, words: SplitWords) -> Listing:
    table, rows = roles.table, len(roles.table.body)
    splits = _splits(roles, images, words) if roles.split else [split_named_by(table.path, root)] * rows
    beside = table.path.parent.parts[len(root.parts) :]
    found = [
        _the_one(images.named(cell), beside, splits[row], table.body[row].cells, table.where(row))
        for row, cell in enumerate(roles.file.cells)
    ]
    absent = [cell for cell, image in zip(roles.file.cells, found, strict=True) if not image]
    return Listing(roles, found, splits, counted(f"Files in {table.path.name} that the folder lacks", absent))


def _splits(roles: Roles, images: Images, words: SplitWords) -> list[Split | None]:
    """A row that names no image, such as one of totals, has none."""
    rows = [row for row, cell in enumerate(roles.file.cells) if images.named(cell)]
    present = replace(roles.table, body=[roles.table.body[row] for row in rows])
    columns = [replace(own, cells=[own.cells[row] for row in rows]) for own in roles.split]
    splits = dict(zip(rows, splits_in(present, columns, words), strict=True))
    return [splits.get(row) for row in range(len(roles.table.body))]


def _the_one(
    found: list[str], beside: tuple[str, ...], split: Split | None, cells: list[str], where: str
) -> str | None:
    """Among images of one name: no mask, and that under the table's folder, its split's, or those in its row."""
    if len(found) < 2:
        return next(iter(found), None)
    preferences: tuple[Callable[[list[str]], bool], ...] = (
        lambda folders: not any(holds_masks(each) and each not in cells for each in folders),
        lambda folders: tuple(folders[: len(beside)]) == beside,
        lambda folders: split is not None and split in map(split_of, folders),
    )
    for fits in preferences:
        found = [path for path in found if fits(path.split("/")[:-1])] or found
    said = set(map(spelling, cells))
    named = {path: len(said.intersection(map(spelling, path.split("/")[:-1]))) for path in found}
    found = [path for path in found if named[path] == max(named.values())]
    if len(found) > 1:
        raise UserError(
            f"{where}: this may be {printable(found[0])} or {printable(found[1])}. Give its folder and suffix too, "
            "or leave the table out of `data.tables`. If these are two forms of one image, choose one:\n"
            f"  --set {_ignoring(*found[:2])}\n  --set {_ignoring(*found[1::-1])}"
        )
    return found[0]


def _ignoring(path: str, other: str) -> str:
    own = [folder for folder in path.split("/")[:-1] if folder not in other.split("/")]
    return assignment("data.ignore", [printable(own[0]) if own else f"*{Path(path).suffix}"])
