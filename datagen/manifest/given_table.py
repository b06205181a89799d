"""A table that is given as the data, such as an edited manifest. Its rows are the samples."""

import os
import posixpath
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from datagen.common.errors import UserError
from datagen.files.listing import printable
from datagen.files.names import counted
from datagen.files.text import DOCUMENTS
from datagen.manifest.assembling import Assembly
from datagen.manifest.folder import checked, with_its_concepts
from datagen.manifest.lists.finding_tables import FoundTables
from datagen.manifest.lists.listings import Listing
from datagen.manifest.questions import settled
from datagen.manifest.roles import Evidence, NoClassesError, assign_roles
from datagen.manifest.settings import Settings
from datagen.manifest.splits import splits_of
from datagen.manifest.stores import Store
from datagen.manifest.table import Manifest, Remarks
from datagen.manifest.writing import BY_NAME, SOURCE
from datagen.tables import roles as table_roles
from datagen.tables.images import has_image_suffix
from datagen.tables.reading import SUFFIXES, Column, Line, Table, read_lines, with_header
from datagen.tables.roles import LIST_HEADERS, Roles, find, is_headed_as_files
from datagen.tables.words import plain_number

TABLES = (*SUFFIXES, *DOCUMENTS)

OpenSource = Callable[[str], Manifest | None]
"""Gives the manifest of a source whose samples are rows of large files, and None for a folder of images."""


def read_given_table(path: Path, settings: Settings, open_source: OpenSource) -> Manifest:
    table = _table(path)
    file = _file_column(table, settings)
    source = next(iter(find(table, SOURCE)), None)
    source = source if source and _holds_places(source, path.parent) else None
    store, files = _located(table, file, source, open_source)
    table, file = _with_files(table, file, source, files)
    table_roles.check_settings(settings.columns.given(), [table], path)
    return settled(lambda reading: _manifest(store, _roles(table, file, reading), reading), settings)


def _table(path: Path) -> Table:
    def is_heading(cell: str) -> bool:
        return is_headed_as_files(Column(0, cell, []))

    lines = read_lines(path, is_heading)
    table = with_header(path, lines, is_heading, lambda line: any(map(has_image_suffix, line.cells)))
    if not table.body:
        raise UserError(f"{path} is empty. Give it the header `file,label`, and a row for each image.")
    table_roles.check_number_of_columns(path, lines)
    table.check_width()
    table.check_distinct([column.key for column in table.columns if not table_roles.prefixed([column])])
    return table


def _file_column(table: Table, settings: Settings) -> Column:
    headed = find(table, settings.columns.image) or [
        each for each in table.columns if is_headed_as_files(each)
    ]
    if not headed:
        raise UserError(
            f"{table.path} has no column `file`. Add that heading, or name the column in `data.columns.image`; or "
            "give --data the folder with the table and the images."
        )
    return max(
        headed, key=lambda column: (any(map(has_image_suffix, column.cells[:100])), column.key == "file")
    )


def _holds_places(column: Column, folder: Path) -> bool:
    """A column of that name may also give credit. One that starts a manifest is ours."""
    return column.at == 0 or all(BY_NAME.match(cell) or (folder / cell).exists() for cell in column.values)


def _located(
    table: Table, file: Column, source: Column | None, open_source: OpenSource
) -> tuple[Store, list[str]]:
    """Where the samples lie, and what that store calls each row's."""
    folder, sources = (
        table.path.parent,
        [_posix(cell) for cell in source.cells] if source else [""] * len(file.cells),
    )
    files, root = [_posix(cell) for cell in file.cells], folder
    if len(set(sources)) > 1:
        files = [posixpath.normpath(posixpath.join(*pair)) for pair in zip(sources, files, strict=True)]
    elif sources[0]:
        place = sources[0] if BY_NAME.match(sources[0]) else os.path.normpath(folder.resolve() / sources[0])
        if not (BY_NAME.match(place) or Path(place).exists()):
            raise UserError(
                f"{table.where(0, source)}: {place} does not exist. Correct it, or move the table back."
            )
        if packed := open_source(place):
            files = list(map(plain_number, files))
            _check_present(table, files, {row.file for row in packed.rows}.__contains__, packed.root)
            return packed.store, files
        root = Path(place)
    if all(map(os.path.isabs, files)):
        root = Path(os.path.commonpath([posixpath.dirname(each) for each in files]))
        files = [os.path.relpath(each, root) for each in files]
    _check_present(table, files, lambda name: (root / name).is_file(), root)
    return Store(root), files


def _posix(cell: str) -> str:
    return cell and posixpath.normpath(cell.replace("\\", "/"))


def _check_present(table: Table, files: Sequence[str], is_there: Callable[[str], bool], root: Path) -> None:
    if absent := [row for row, file in enumerate(files) if not is_there(file)]:
        more = f" So it is for {len(absent) - 1:,} more rows." if absent[1:] else ""
        raise UserError(
            f"{table.where(absent[0])}: {root} has no {printable(files[absent[0]])!r}.{more} Give each "
            "file's whole "
            "path from the table's folder, or remove its row; or give --data the folder, in which a name "
            "is looked for."
        )


def _with_files(
    table: Table, file: Column, source: Column | None, files: Sequence[str]
) -> tuple[Table, Column]:
    """With `files` in that column, and with the sources blank."""

    def changed(line: Line, name: str) -> Line:
        cells = [*line.cells, *[""] * (file.at + 1 - len(line.cells))]
        cells[file.at] = name
        if source and source.at < len(cells):
            cells[source.at] = ""
        return Line(line.number, cells)

    table = replace(table, body=list(map(changed, table.body, files)))
    return table, table.columns[file.at]


def _roles(table: Table, file: Column, settings: Settings) -> Roles:
    """A heading that is a role's own name gives that role."""
    roles = table_roles.roles_in(table, file, settings.columns)

    def headed(*keys: str) -> list[Column]:
        return [column for column in roles.free if column.key in keys]

    concepts = [] if settings.concept_table else table_roles.prefixed(roles.free) or headed(*LIST_HEADERS)[:1]
    return replace(
        roles,
        group=roles.group or headed("group"),
        domain=roles.domain
        or [column for column in headed("domain") if len(column.values) >= settings.fewest],
        concepts=roles.concepts or concepts,
    )


def _manifest(store: Store, roles: Roles, settings: Settings) -> Manifest:
    path, files = roles.table.path, list(dict.fromkeys(roles.file.cells))
    tables = FoundTables([Listing(roles, "table", list(roles.file.cells))])
    evidence = Evidence(path, None, {}, tables, splits_of(files, {}, tables, settings), settings)
    try:
        assembly = Assembly(evidence, assign_roles(evidence))
    except NoClassesError as error:
        raise UserError(f"{error} Give it a column `label`, or name one in `data.columns.label`.") from None
    manifest = with_its_concepts(assembly.manifest(store, "", []), assembly, settings)
    (listing,) = assembly.grouped_listings
    remarks = Remarks(
        columns=[]
        if manifest.concepts and manifest.concepts.path == path
        else [listing.roles.in_words(path.name)],
        skipped=counted(
            "Rows without a class or a split", [file for file in files if file not in assembly.labels]
        ),
    )
    labels = manifest.classes.labels
    are_folders = not manifest.domains and all(
        f"/{labels[row.label]}/" in f"/{row.file}" for row in manifest.rows
    )
    as_text = sorted(range(len(labels)), key=labels.__getitem__) if are_folders else []
    return checked(replace(manifest, remarks=remarks, field_order=as_text), settings)
