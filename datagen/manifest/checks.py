"""What a manifest must hold, so that each class can be trained and tested without a leak."""

from collections.abc import Sequence

from datagen.common.errors import UserError
from datagen.files.listing import printable
from datagen.manifest.settings import Settings
from datagen.manifest.table import Cell, Manifest
from datagen.protocol.source import SPLITS, Split
from datagen.tables.settings import Columns, as_list, assignment


def lacking_split(manifest: Manifest) -> str | None:
    """A sentence on the first class that lacks a split which the others have."""
    lacking = [(cell, split) for cell in manifest.cells for split, files in cell.files.items() if not files]
    if not lacking:
        return None
    cell, split = lacking[0]
    if not any(cell.files["train"] for cell in manifest.cells):
        return f"All images of {manifest.root} are for validation or test, and none is for training."
    if all(sum(map(bool, cell.files.values())) == 1 for cell in manifest.cells):
        return (
            f"The splits of {manifest.root} share no class: {cell.title!r} has no {split} images, for one. "
            "Each class must be both trained and tested."
        )
    return (
        f"The class {cell.title!r} in {manifest.root} has no {split} images. Add some, or remove the class."
    )


def check_can_be_divided(manifest: Manifest, settings: Settings) -> None:
    """As far as that shows without the images, whose copies must also stay together."""
    if not settings.hold_out:
        return
    check_given_splits(manifest, manifest.cells, settings.columns)
    origins = manifest.groups.origins
    for cell in manifest.cells:
        needed = 1 + len(SPLITS) - len(cell.files)
        if (count := len(cell.files["train"])) < needed:
            raise too_few_images(f"The class {cell.title!r} in {manifest.root}", count, list(cell.files))
        if len({origins.get(file, file) for file in cell.files["train"]}) < needed:
            raise too_few_groups(manifest, cell, "val", settings.columns)


def check_given_splits(manifest: Manifest, cells: Sequence[Cell], columns: Columns) -> None:
    """Refuse a data set whose own splits divide a group."""
    firsts: dict[tuple[str, str], tuple[Split, str]] = {}
    placed = ((split, file) for cell in cells for split, files in cell.files.items() for file in files)
    for split, file in placed:
        for group in manifest.groups.origins.get(file, ()):
            first_split, first = firsts.setdefault(group, (split, file))
            if first_split != split:
                raise UserError(
                    f"{manifest.root}: {printable(first)} is in {first_split} and {printable(file)} in "
                    f"{split}, and "
                    f"both belong to {group[1]!r}, so a model could score by recognising that. Move one. To have "
                    "the splits drawn anew, add --set data.splits_from=seed. To accept these splits, "
                    f"{_without_groups(manifest, columns)}"
                )


def too_few_images(what: str, distinct: int, given: Sequence[Split]) -> UserError:
    """`what` names the class, and `given` are the splits that the data has."""
    held_out = " and ".join(split for split in ("val", "test") if split not in given)
    return UserError(
        f"{what} has too few images: {distinct} distinct, and none is left for training once "
        f"{held_out} images are held out. Add images, remove the class, or hold out fewer "
        "(val_size, val_fraction, test_fraction)."
    )


def too_few_groups(manifest: Manifest, cell: Cell, split: Split, columns: Columns) -> UserError:
    return UserError(
        f"{manifest.root}: the class {cell.name!r} has too few groups to give one to {split}. Add images from "
        f"other groups, or remove the class. To divide by image, {_without_groups(manifest, columns)}"
    )


def _without_groups(manifest: Manifest, columns: Columns) -> str:
    groups = manifest.groups
    if not (groups.are_recognised or columns.group):
        return "remove the groups: write `*` for `{group}` in `data.layout`, or leave out the column `group`."
    unused = assignment("data.columns.unused", [*as_list(columns.unused), *groups.columns])
    return (
        f"add --set {unused}" if groups.are_recognised else f"replace `data.columns.group` by --set {unused}"
    )
