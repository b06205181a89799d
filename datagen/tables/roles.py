"""The role of each column in a table of images: file, label, split, group, concept or unused."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from datagen.common.errors import UserError, suggest
from datagen.files.listing import split_of
from datagen.tables.images import Images, has_image_suffix
from datagen.tables.reading import Column, Line, Table, read_lines, unread_note, with_header
from datagen.tables.settings import Columns, as_list
from datagen.tables.splits import FLAG_HEADERS, SPLIT_HEADERS, is_split_word
from datagen.tables.words import CLASS_HEADERS, header_key, is_numeric, is_unknown, value_of

_LABELS = (*CLASS_HEADERS[:-1], "species", "breed", "target", "classid", "labelid", "categoryid", "y")
_FILE = re.compile(r"(image|img|photo|picture)?(file|path)?(name|path|id)?s?")
_REMARK = re.compile(
    r".*(photographer|author|creator|owner|artist|annotator|credit|copyright|licen[cs]e|source|url|link|camera|"
    r"date|time|width|height|format|caption|text|prompt|description|comment|remark|note)s?"
)
_ID = "(u?id|identifier|no|nr|num|number|name|code|key)"
_GROUP = re.compile(
    rf"(patient|lesion|subject|participant|specimen|case|study|person|identity|session|video|photo|group){_ID}?|"
    r"(pat|subj|donor|individual|animal|user|speaker|writer|visit|exam|scan|series|slide|sequence|clip|track)"
    r"(instance)?u?id|studyinstanceuid"
)
LIST_HEADERS = ("concepts", "concept")
_MOST_NAMED = 6


@dataclass(frozen=True)
class Roles:
    table: Table
    file: Column
    label: list[Column] = field(default_factory=list)
    split: list[Column] = field(default_factory=list)
    group: list[Column] = field(default_factory=list)
    concepts: list[Column] = field(default_factory=list)
    refused: list[Column] = field(default_factory=list)
    """Those that the user has marked as unused."""
    ids: list[Column] = field(default_factory=list)
    """The one by which other tables name the images."""

    @property
    def unused(self) -> list[Column]:
        taken = {self.file, *self.ids, *self.label, *self.split, *self.group, *self.concepts}
        return [column for column in self.table.columns if column not in taken and column.values]

    @property
    def free(self) -> list[Column]:
        """Those that may still get a role."""
        return [column for column in self.unused if column not in self.refused]

    @property
    def named_as_groups(self) -> list[Column]:
        return [column for column in self.free if names_a_group(column.heading)]

    @property
    def possible_groups(self) -> list[Column]:
        return [column for column in self.named_as_groups if len(column.values) < len(column.cells)]

    def unread(self) -> list[str]:
        return unread_note(self.table.path, [column.name for column in self.unused])

    def in_words(self, name: str) -> str:
        """For the card."""
        roles = {"file": [self.file], "id": self.ids, "label": self.label, "split": self.split}
        roles |= {"group": self.group, "concepts": self.concepts, "unused": self.unused}
        return f"{name}: " + "; ".join(f"{role} = {_some(own)}" for role, own in roles.items() if own)


def names_a_group(heading: str) -> bool:
    """Whether it is such as `patient_id`: the images of one are not independent."""
    return _GROUP.fullmatch(header_key(heading)) is not None


def _some(columns: Sequence[Column]) -> str:
    more = len(columns) - _MOST_NAMED
    return ", ".join(column.name for column in columns[:_MOST_NAMED]) + (
        f" and {more} more" if more > 0 else ""
    )


def read_roles(path: Path, images: Images, settings: Columns) -> Roles | None:
    """The roles that settings and headers give. None for a file that names none of the images."""
    table = _table_of_images(path, images)
    if not (file := _file_column(table, images, settings)):
        return None
    if _lacks_first_heading(table, file):
        table = replace(table, header=Line(table.header.number, ["", *table.header.cells]))
        file = (find(table, settings.image) or [table.columns[file.at]])[0]
    given = {key: find(table, names) for key, names in dict(settings).items() if key != "image"}
    roles = Roles(table, file, refused=given.pop("unused"), **given)
    roles = replace(roles, split=roles.split or _split_columns(roles))
    return roles if settings.label else replace(roles, label=_named_label(roles.free))


def find(table: Table, names: str | list[str] | None) -> list[Column]:
    """Those of the named columns that the table has. A column without a heading goes by its number."""
    by_key = {column.key or str(column.at + 1): column for column in reversed(table.columns)}
    return [by_key[header_key(name)] for name in as_list(names) if header_key(name) in by_key]


def check_settings(settings: Columns, tables: Sequence[Table], root: Path) -> None:
    """Each column that is named must be in some table."""
    for key, names in settings.given().items():
        if not tables:
            raise UserError(
                f"`data.columns.{key}` is set, and {root} has no table of its images. Remove the key."
            )
        for name in names:
            if not any(find(table, name) for table in tables):
                hint = suggest(name, (cell for table in tables for cell in table.header.cells if cell))
                where = " and ".join(str(table.path) for table in tables[:3])
                raise UserError(f"`data.columns.{key}`: there is no column {name!r} in {where}. {hint}")


def _is_heading(cell: str) -> bool:
    key = header_key(cell)
    return bool(key) and (key in (*_LABELS, *SPLIT_HEADERS, *FLAG_HEADERS) or bool(_FILE.fullmatch(key)))


def _table_of_images(path: Path, images: Images) -> Table:
    def is_entry(line: Line) -> bool:
        return any(has_image_suffix(cell) or images.named(cell) for cell in line.cells)

    def weight(cell: str) -> int:
        """A label such as 3 may name the image 003.png by chance."""
        return 0 if not images.named(cell) else 1 if is_numeric(cell) else 2

    lines = read_lines(path, weight)
    if len(lines) > 2 and lines[-1].is_wide and lines[0].cells in ([str(len(lines) - n)] for n in (1, 2)):
        lines = lines[1:]  # It counts the rows, as in CelebA.
    table = with_header(path, lines, _is_heading, is_entry)
    names = table.header.cells
    # A line with numbers and no known heading is the entry of an image that the folder lacks.
    is_header = any(map(_is_heading, names)) or not any(map(is_numeric, names))
    return table if is_header else Table(path, Line(0, []), lines)


class _Merit(NamedTuple):
    """What speaks for a column as that of the files. An earlier field outweighs all later ones."""

    has_heading_and_suffixes: bool
    spelled: int
    is_no_counter: bool
    is_no_row_id: bool
    """Beside `image_id`, a column `id` numbers the rows."""
    named: int


def _file_column(table: Table, images: Images, settings: Columns) -> Column | None:
    def merit(column: Column) -> _Merit:
        named = [cell for cell in column.values if images.named(cell)]
        is_counter = all(map(is_numeric, named)) and not is_headed_as_files(column)
        spelled = sum(bool(images.spelled(cell)) for cell in named)
        return _Merit(
            has_heading_and_suffixes=is_headed_as_files(column) and any(map(has_image_suffix, named)),
            spelled=0 if is_counter and table.header.cells and not column.key else spelled,
            is_no_counter=not is_counter,
            is_no_row_id=column.key != "id",
            named=len(named),
        )

    merits = {column: merit(column) for column in find(table, settings.image) or table.columns}
    return max((column for column, own in merits.items() if own.named), key=merits.__getitem__, default=None)


def _lacks_first_heading(table: Table, file: Column) -> bool:
    """R and CelebA give no heading to a first column that names the rows."""
    header = table.header.cells
    is_short = bool(header) and all(len(line.cells) == len(header) + 1 for line in table.body)
    return is_short and all(table.columns[-1].cells) and not is_headed_as_files(file)


def _split_columns(roles: Roles) -> list[Column]:
    free = roles.free
    flags = [column for column in free if column.key in FLAG_HEADERS]
    worded = [column for column in free if all(map(is_split_word, column.values))]
    named = [column for column in free if column.key in SPLIT_HEADERS]
    stem = roles.table.path.stem
    is_list_of_splits = re.search("split|partition", stem, re.IGNORECASE) and not split_of(stem)
    bare = free if is_list_of_splits and len(free) == 1 and not free[0].heading else []
    return worded[:1] or flags or named[:1] or bare


def _named_label(free: Sequence[Column]) -> list[Column]:
    """Names are preferred to numbers. Beside an `x`, `y` is a coordinate."""
    headings = _LABELS[:-1] if any(column.key == "x" for column in free) else _LABELS
    named = [column for column in free if column.key in headings]
    return sorted(named, key=lambda own: (all(map(is_numeric, own.values)), _LABELS.index(own.key)))[:1]


def holds_flags(column: Column) -> bool:
    """Mostly: a slip in such a column is then an error, and does not make it a column of text."""
    written = [cell for cell in column.cells if cell and not is_unknown(cell)]
    flags = {cell for cell in column.values if value_of(cell) in (-1, 0, 1)}
    return bool(flags) and 2 * sum(cell in flags for cell in written) >= len(written)


def has_kinds(column: Column) -> bool:
    """Whether it sorts the images into a few kinds, as a class or a concept does."""
    return 1 < len(column.values) <= len(column.cells) / 2 and not is_remark(column)


def is_remark(column: Column) -> bool:
    return _REMARK.fullmatch(column.key) is not None


def is_headed_as_files(column: Column) -> bool:
    return bool(column.key and _FILE.fullmatch(column.key))


def is_text(column: Column) -> bool:
    return not holds_flags(column) and not all(map(is_numeric, column.values))


def one_hot(columns: Sequence[Column]) -> list[Column]:
    """The columns of yes and no, if no row has several yeses and most have one."""
    flags = [column for column in columns if column.heading and holds_flags(column)]
    if len(flags) < 2:
        return []
    yeses = [
        sum(value_of(cell) == 1 for cell in row) for row in zip(*(own.cells for own in flags), strict=True)
    ]
    return flags if max(yeses) == 1 and 2 * sum(yeses) > len(yeses) else []


def with_concepts(roles: Roles) -> Roles:
    """Unless they are named: a column of lists, or else those of yes and no, or else those with a few values."""
    if roles.concepts:
        return roles
    headed = [column for column in roles.free if column.heading]
    lists = find(roles.table, list(LIST_HEADERS))[:1]
    flags = [column for column in headed if holds_flags(column)]
    kinds = [own for own in headed if is_text(own) and has_kinds(own) and own not in roles.possible_groups]
    return replace(roles, concepts=lists or flags or kinds)
