"""Tables that name images by the ids that another table gives them, as CUB's list of splits does."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from datagen.common.errors import UserError
from datagen.manifest.contents import Contents
from datagen.manifest.lists.listings import Listing, listing_of, split_named_by, title_of
from datagen.manifest.settings import Settings
from datagen.tables.images import Images
from datagen.tables.reading import Column
from datagen.tables.roles import Roles, find, read_roles
from datagen.tables.words import plain_number

_IDS = ("imageid", "imgid", "id")
"""Beside `image_id`, a column `id` numbers the table's own rows."""
_OF_LABELS = re.compile(r"label", re.IGNORECASE)


def keyed_listings(
    tables: Mapping[Path, str], contents: Contents, direct: Mapping[Path, list[Listing]], settings: Settings
) -> dict[Path, list[Listing]]:
    """Those of the named `tables` that go by other tables' ids, and those others. The id 7 need not be 7.jpg."""
    images = _ImagesById(contents.images.paths, [table[0] for table in direct.values() if len(table) == 1])
    if not images.by_id:
        return {}
    keyed = {}
    for file, name in tables.items():
        goes_by_files = file in direct and not _is_headed_as_ids(direct[file][0].roles.file)
        if goes_by_files or file in images.tables:
            continue
        try:
            found = [_by_ids(roles, name, images) for roles in read_roles(file, images, settings.columns)]
        except UserError:
            continue  # The first reading has let this fault pass.
        if any(found):
            keyed[file] = [listing_of(roles, name, images, settings) for roles in found if roles]
    return {**{file: [table] for file, table in images.tables.items()}, **keyed} if keyed else {}


class _ImagesById(Images):
    """The images of the tables that have both a column of ids and one of files."""

    def __init__(self, paths: Sequence[str], listings: Sequence[Listing]) -> None:
        super().__init__(paths)
        self.tables: dict[Path, Listing] = {}
        self.by_id: dict[str, dict[str, None]] = {}
        for listing in listings:
            if column := _column_of_ids(listing.roles):
                self.tables[listing.path] = replace(listing, roles=replace(listing.roles, ids=[column]))
                for image, cell in listing.by_image(column).items():
                    self.by_id.setdefault(plain_number(cell), {})[image] = None

    def spelled(self, cell: str) -> list[str]:
        return list(self.by_id.get(plain_number(cell), ()))

    def named(self, cell: str) -> list[str]:
        return self.spelled(cell)


def _is_headed_as_ids(column: Column) -> bool:
    return column.key in _IDS


def _column_of_ids(roles: Roles) -> Column | None:
    """Without a header, it stands before the files."""
    if _is_headed_as_ids(roles.file):
        return None
    named = [column for column in find(roles.table, list(_IDS)) if column in roles.free]
    first = [column for column in roles.free if not roles.table.header.cells and column.at < roles.file.at]
    return next((each for each in (*named, *first) if len(each.values) == len(each.cells)), None)


def _by_ids(roles: Roles, name: str, images: _ImagesById) -> Roles | None:
    """None unless the table gives those ids a class or a split. Logs and lists of classes are numbered too."""
    if not (ids := find(roles.table, [*_IDS, "1"])):
        return None
    roles = replace(roles, file=ids[0])
    known = sum(bool(images.named(cell)) for cell in roles.file.values)
    if 2 * known <= len(roles.file.cells):
        return None
    if split_named_by(title_of(name, roles.table)):
        return roles
    has_row_each = len(roles.file.values) == len(roles.file.cells)
    has_roles = roles.label or roles.split or (has_row_each and _OF_LABELS.search(roles.table.path.stem))
    return roles if has_roles and 2 * known >= len(images.by_id) else None
