"""The role of each column in a table of images: file, label, split, group, domain, concept and so on."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from datagen.common.errors import UserError, suggest
from datagen.files.listing import split_of
from datagen.protocol.source import Split
from datagen.tables.images import Images, has_image_suffix
from datagen.tables.reading import Column, Line, Table, read_sheets, unread_note, with_header
from datagen.tables.settings import Columns, as_list
from datagen.tables.words import CLASS_HEADERS, header_key, is_numeric, is_unknown, value_of

_LABELS = (
    *CLASS_HEADERS[:-1],
    "species",
    "breed",
    "target",
    "targets",
    "classid",
    "labelid",
    "categoryid",
    "y",
)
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
CONCEPT_PREFIX = "concept:"
"""A column with a heading such as `concept: red` holds that concept, and no other reading."""
_SPLIT_HEADERS = ("split", "set", "subset", "partition", "phase", "usage")
FLAG_HEADERS: dict[str, Split] = {
    **dict.fromkeys(("istrain", "istraining", "istrainingimage", "train"), "train"),
    **dict.fromkeys(("isval", "isvalid", "isvalidation"), "val"),
    **dict.fromkeys(("istest", "test", "holdout", "isholdout", "heldout", "isheldout"), "test"),
}
"""The split that a yes in such a column means."""
MOST_COLUMNS = 10_100
_MOST_NAMED = 6


@dataclass(frozen=True)
class Roles:
    table: Table
    file: Column
    label: list[Column] = field(default_factory=list)
    split: list[Column] = field(default_factory=list)
    group: list[Column] = field(default_factory=list)
    domain: list[Column] = field(default_factory=list)
    experience: list[Column] = field(default_factory=list)
    concepts: list[Column] = field(default_factory=list)
    refused: list[Column] = field(default_factory=list)
    """Those that the user has marked as unused."""
    ids: list[Column] = field(default_factory=list)
    """The one by which other tables name the images."""

    @property
    def given(self) -> dict[str, list[Column]]:
        """The columns that say something of the images, by role."""
        roles = {"id": self.ids, "label": self.label, "split": self.split, "group": self.group}
        roles |= {"domain": self.domain, "experience": self.experience, "concepts": self.concepts}
        return {role: columns for role, columns in roles.items() if columns}

    @cached_property
    def unused(self) -> list[Column]:
        taken = {self.file}.union(*self.given.values())
        return [column for column in self.table.columns if column not in taken and column.values]

    @cached_property
    def free(self) -> list[Column]:
        """Those that may still get a role."""
        refused = set(self.refused)
        return [column for column in self.unused if column not in refused]

    @cached_property
    def named_as_groups(self) -> list[Column]:
        return [column for column in self.free if names_a_group(column.heading)]

    @cached_property
    def possible_groups(self) -> list[Column]:
        return [column for column in self.named_as_groups if len(column.values) < len(column.cells)]

    def unread(self) -> list[str]:
        return unread_note(self.table.path, [_some(self.unused)] if self.unused else [])

    def in_words(self, name: str) -> str:
        """For the card."""
        roles = {"file": [self.file], **self.given, "unused": self.unused}
        return f"{name}: " + "; ".join(
            f"{role} = {_some(columns)}" for role, columns in roles.items() if columns
        )


def names_a_group(heading: str) -> bool:
    """Whether it is such as `patient_id`: the images of one are not independent."""
    return _GROUP.fullmatch(header_key(heading)) is not None


def _some(columns: Sequence[Column]) -> str:
    more = len(columns) - _MOST_NAMED
    return ", ".join(column.name for column in columns[:_MOST_NAMED]) + (
        f" and {more} more" if more > 0 else ""
    )


def read_roles(path: Path, images: Images, settings: Columns) -> list[Roles]:
    """The roles that settings and headers give, in each sheet of the file that names any of the images."""
    found = []
    for table in _tables_of_images(path, images):
        if not (file := _file_column(table, images, settings)):
            continue
        if _lacks_first_heading(table, file):
            table = replace(table, header=Line(table.header.number, ["", *table.header.cells]))
            file = (find(table, settings.image) or [table.columns[file.at]])[0]
        found.append(roles_in(table, file, settings))
    return found


def roles_in(table: Table, file: Column, settings: Columns) -> Roles:
    given = {key: find(table, names) for key, names in dict(settings).items() if key != "image"}
    roles = Roles(table, file, refused=given.pop("unused"), **given)
    roles = replace(roles, split=roles.split or _split_columns(roles))
    roles = replace(
        roles, experience=roles.experience or [each for each in roles.free if each.key == "experience"]
    )
    return roles if settings.label else replace(roles, label=named_labels(roles.free)[:1])


def find(table: Table, names: str | list[str] | None) -> list[Column]:
    """Those of the named columns that the table has."""
    return [table.by_key[key] for key in map(header_key, as_list(names)) if key in table.by_key]


def check_settings(named: Mapping[str, Sequence[str]], tables: Sequence[Table], root: Path) -> None:
    """Each column that a key of `data.columns` names must be in some table."""
    for key, names in named.items():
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
    return bool(key) and (key in (*_LABELS, *_SPLIT_HEADERS, *FLAG_HEADERS) or bool(_FILE.fullmatch(key)))


def _tables_of_images(path: Path, images: Images) -> list[Table]:
    def is_entry(line: Line) -> bool:
        return any(has_image_suffix(cell) or images.named(cell) for cell in line.cells)

    def weight(cell: str) -> int:
        """A label such as 3 may name the image 003.png by chance."""
        return 0 if not images.named(cell) else 1 if is_numeric(cell) else 2

    sheets = read_sheets(path, weight)
    return [replace(_table(path, lines, is_entry), sheet=sheet) for sheet, lines in sheets.items()]


def check_number_of_columns(path: Path, lines: Sequence[Line]) -> None:
    if (width := max((len(line.cells) for line in lines), default=0)) > MOST_COLUMNS:
        raise UserError(f"{path} has {width:,} columns, and the limit is {MOST_COLUMNS:,}. Remove some.")


def _table(path: Path, lines: list[Line], is_entry: Callable[[Line], bool]) -> Table:
    check_number_of_columns(path, lines)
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
    return max(
        (column for column, merit in merits.items() if merit.named), key=merits.__getitem__, default=None
    )


def _lacks_first_heading(table: Table, file: Column) -> bool:
    """R and CelebA give no heading to a first column that names the rows."""
    header = table.header.cells
    is_short = bool(header) and all(len(line.cells) == len(header) + 1 for line in table.body)
    return is_short and all(table.columns[-1].cells) and not is_headed_as_files(file)


def _split_columns(roles: Roles) -> list[Column]:
    free = roles.free
    flags = [column for column in free if column.key in FLAG_HEADERS and holds_flags(column)]
    named = [column for column in free if column.key in (*_SPLIT_HEADERS, *FLAG_HEADERS)]
    stem = roles.table.path.stem
    is_list_of_splits = re.search("split|partition", stem, re.IGNORECASE) and not split_of(stem)
    bare = free if is_list_of_splits and len(free) == 1 and not free[0].heading else []
    return list(filter(_holds_splits, free)) or flags or named[:1] or bare


def is_split_word(cell: str) -> bool:
    return split_of(cell) is not None and not re.search(r"[/\\.;,|]", cell)


def _holds_splits(column: Column) -> bool:
    """Among a few words, `test` is a split. Among the classes, it may be one of them."""
    if len(column.values) > _MOST_NAMED or prefixed([column]):
        return False
    has_test = not {"test", "val"}.isdisjoint(cell.lower() for cell in column.values)
    return all(map(is_split_word, column.values)) or (has_test and column.key not in _LABELS)


def may_hold_splits(column: Column) -> bool:
    """Its two or three values are words of which one is far the commonest, or its heading hints at splits."""
    if not 2 <= len(column.values) <= 3 or is_remark(column) or prefixed([column]):
        return False
    if split_of(column.heading) or re.search("split|fold|eval|hold|held", column.key):
        return True
    (_, first), (_, second) = column.counts.most_common(2)
    return is_text(column) and first >= 1.5 * second


def named_labels(free: Sequence[Column]) -> list[Column]:
    """Those with a heading such as `class`, and names before numbers. Beside an `x`, `y` is a coordinate."""
    headings = _LABELS[:-1] if any(column.key == "x" for column in free) else _LABELS
    named = [column for column in free if column.key in headings]
    return sorted(
        named, key=lambda candidate: (all(map(is_numeric, candidate.values)), _LABELS.index(candidate.key))
    )


def holds_flags(column: Column) -> bool:
    """Mostly: a slip in such a column is then an error, and does not make it a column of text."""
    written = {cell: count for cell, count in column.counts.items() if not is_unknown(cell)}
    flags = sum(count for cell, count in written.items() if value_of(cell) in (-1, 0, 1))
    return flags > 0 and 2 * flags >= sum(written.values())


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
    yes = {cell for column in flags for cell in column.values if value_of(cell) == 1}
    yeses = [sum(map(yes.__contains__, row)) for row in zip(*(flag.cells for flag in flags), strict=True)]
    return flags if max(yeses) == 1 and 2 * sum(yeses) > len(yeses) else []


def with_concepts(roles: Roles) -> Roles:
    """Unless they are named or prefixed: a column of lists, or else those of yes and no, or of a few values."""
    if roles.concepts:
        return roles
    headed = [column for column in roles.free if column.heading]
    if (
        found := prefixed(headed)
        or find(roles.table, list(LIST_HEADERS))[:1]
        or list(filter(holds_flags, headed))
    ):
        return replace(roles, concepts=found)
    kinds = [
        each for each in headed if is_text(each) and has_kinds(each) and each not in roles.possible_groups
    ]
    return replace(roles, concepts=kinds)


def prefixed(columns: Sequence[Column]) -> list[Column]:
    return [column for column in columns if column.heading.lower().startswith(CONCEPT_PREFIX)]
