"""Groups of photographs that are not independent, such as those of one patient."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from datagen.common.errors import UserError
from datagen.files.listing import printable
from datagen.photos.layout import Layout, Origins, Pools
from datagen.photos.listings import Listing
from datagen.protocol.source import Split
from datagen.tables.settings import Columns, as_list, assignment
from datagen.tables.words import value_of

Classes = Sequence[Sequence[str]]
"""The paths of each class's photographs."""


def is_a_grouping(values: Mapping[str, str], classes: Classes) -> bool:
    """For a column with a name such as `person`, given by path. It may also say yes or no, or repeat the class."""
    distinct = set(values.values())
    is_flag = all(value_of(value) in (-1, 0, 1) for value in distinct)
    divides_a_class = any(len({values[path] for path in own if path in values}) > 1 for own in classes)
    return len(distinct) < len(values) and divides_a_class and not is_flag


def with_groups(listings: Sequence[Listing], classes: Classes) -> list[Listing]:
    """With the role `group` for each column that has such a name, and is one in all the tables together."""
    values: dict[str, dict[str, str]] = {}
    for listing in listings:
        for column in listing.roles.named_as_groups:
            values.setdefault(column.key, {}).update(listing.by_image(column))
    chosen = {key for key, own in values.items() if is_a_grouping(own, classes)}

    def grouped(listing: Listing) -> Listing:
        columns = [column for column in listing.roles.named_as_groups if column.key in chosen]
        return replace(listing, roles=replace(listing.roles, group=columns))

    return list(map(grouped, listings))


def origins_from(columns: Iterable[tuple[str, Mapping[str, str]]]) -> Origins:
    """From each column's name, and its values by path."""
    origins: dict[str, tuple[tuple[str, str], ...]] = {}
    for name, values in columns:
        for path, value in values.items():
            origins[path] = (*origins.get(path, ()), (name, value))
    return origins


def check_given_splits(layout: Layout, classes: Sequence[Pools], columns: Columns) -> None:
    """Refuse a data set whose own splits divide a group."""
    firsts: dict[tuple[str, str], tuple[Split, str]] = {}
    placed = ((split, photo.path) for pools in classes for split, own in pools.items() for photo in own)
    for split, path in placed:
        for group in layout.origins.get(path, ()):
            first_split, first = firsts.setdefault(group, (split, path))
            if first_split != split:
                raise UserError(
                    f"{layout.root}: {printable(first)} is in {first_split} and {printable(path)} in {split}, and "
                    f"both belong to {group[1]!r}, so a model could score by recognising that. Move one. To have "
                    "the splits drawn anew, name a column of splits in `data.columns.unused`, or leave their lists "
                    f"out of `data.tables`. To accept these splits, {_without_groups(layout, columns)}"
                )


def check_enough_groups(layout: Layout, classes: Sequence[Pools], columns: Columns) -> None:
    for name, pools in zip(layout.classes, classes, strict=False):
        if empty := [split for split, photos in pools.items() if not photos]:
            raise UserError(
                f"{layout.root}: the class {name!r} has too few groups to give one to {empty[0]}. Add images from "
                f"other groups, or remove the class. To divide by image, {_without_groups(layout, columns)}"
            )


def _without_groups(layout: Layout, columns: Columns) -> str:
    names = layout.group_columns or as_list(columns.group)
    unused = assignment("data.columns.unused", [*as_list(columns.unused), *names])
    return (
        f"add --set {unused}" if layout.group_columns else f"replace `data.columns.group` by --set {unused}"
    )
