"""Which column gives the classes where no heading says so, and how a table's labels stand to the folders."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from datagen.common.errors import UserError
from datagen.files.listing import natural, printable
from datagen.files.matching import is_number, spelling
from datagen.photos.listings import Listing, holds_photographs, labels_in
from datagen.photos.places import Places
from datagen.tables.reading import Column
from datagen.tables.roles import Roles, has_kinds, is_remark, is_text, one_hot
from datagen.tables.settings import setting

_NEARLY = 0.8
"""Labels that agree with the folders on this share of the images are meant to agree on all."""
_MOST_OFFERED = 8


@dataclass(frozen=True)
class Agreement:
    """Between each row's label and its folder."""

    labels: Sequence[str]
    folders: Sequence[str | None]

    @cached_property
    def rows(self) -> list[int]:
        """Those that have both. One folder with several labels, such as `images`, is no class."""
        rows = [row for row, label in enumerate(self.labels) if label and self.folders[row]]
        names, labels = {self.folders[row] for row in rows}, {self.labels[row] for row in rows}
        return [] if len(names) == 1 and len(labels) > 1 else rows

    @cached_property
    def folder_of(self) -> dict[str, str]:
        """By label, one to one, the commonest pairs first."""
        found: dict[str, str] = {}
        taken = set()
        for (label, name), _ in Counter(
            (self.labels[row], self.folders[row]) for row in self.rows
        ).most_common():
            if name and name not in taken and label not in found:
                found[label] = name
                taken.add(name)
        return found

    @cached_property
    def odd(self) -> list[int]:
        return [row for row in self.rows if self.folder_of.get(self.labels[row]) != self.folders[row]]

    @property
    def is_exact(self) -> bool:
        return bool(self.rows) and not self.odd

    @property
    def spells_folders(self) -> bool:
        return all(spelling(label) == spelling(name) for label, name in self.folder_of.items())

    @property
    def is_repetition(self) -> bool:
        """Whether the labels say what the folders say. One word for one folder may be a remark."""
        return self.is_exact and (
            len(self.folder_of) > 1 or self.spells_folders or all(map(is_number, self.folder_of))
        )

    @property
    def slips(self) -> list[int]:
        """The few rows that disagree where the rest agree, or else those that bear another folder's name."""
        if self.odd and len(self.odd) <= (1 - _NEARLY) * len(self.rows):
            return self.odd
        spelled = {name: spelling(name) for name in {*self.labels, *filter(None, self.folders)}}
        names = {spelled[self.folders[row] or ""] for row in self.rows}
        labelled = [row for row in self.rows if not is_number(self.labels[row])]
        named = [row for row in labelled if spelled[self.labels[row]] in names]
        return [row for row in named if spelled[self.labels[row]] != spelled[self.folders[row] or ""]]


def folders_of(listing: Listing, places: Places) -> list[str | None]:
    return listing.folders or [places[image].name if image else None for image in listing.images]


def with_labels(listings: Sequence[Listing], places: Places, of_concepts: Path | None) -> list[Listing]:
    """It refuses a table that may hold the classes, where neither headings nor folders settle that."""
    labelled = {image for each in listings if each.roles.label for image in each.images if image}
    settled = [
        each if each.path == of_concepts or not labelled.isdisjoint(each.images) else _guessed(each, places)
        for each in listings
    ]
    if not any(each.roles.label for each in settled):
        for each in settled:
            _check_holds_no_classes(each, places, each.path == of_concepts)
    return settled


def _guessed(listing: Listing, places: Places) -> Listing:
    """With the one likely column as its label, unless the folders speak against that."""
    if not (columns := _likely_label(listing.roles)):
        return listing
    taken = replace(listing, roles=replace(listing.roles, label=columns))
    labels, folders = taken.labels, folders_of(listing, places)
    usual = Agreement(labels, folders)
    if usual.is_repetition or usual.slips:
        return taken
    for level in _levels(listing.images) if any(folders) else ():
        if Agreement(labels, level).is_exact and len(set(level) - {None}) > 1:
            return replace(taken, folders=level)
    names = set(filter(None, folders))
    are_no_classes = all(map(holds_photographs, names)) or (len(columns) > 1 and _are_parts(names))
    return taken if are_no_classes and not _may_go_on(listing.roles, columns[0]) else listing


def _may_go_on(roles: Roles, label: Column) -> bool:
    """Without a header, a label such as `Boeing 747` looks like two columns."""
    following = [own for own in roles.free if own.at == label.at + 1 and not roles.table.header.cells]
    pairs = (
        set(zip(label.cells, own.cells, strict=True)) for own in following if is_text(own) and has_kinds(own)
    )
    return any(len(own) > len(label.values) for own in pairs)


def _likely_label(roles: Roles) -> list[Column]:
    free = [column for column in roles.free if column not in roles.possible_groups]
    if not roles.table.header.cells:
        return [column for column in free if column.at > roles.file.at][:1]
    return free if len(free) == 1 and not is_remark(free[0]) else one_hot(free)


def _levels(images: Sequence[str | None]) -> Iterator[list[str | None]]:
    """Each image's folder at each depth, from the innermost."""
    folders = [image.split("/")[-2::-1] if image else [] for image in images]
    for level in range(min(len(own) for own, image in zip(folders, images, strict=True) if image)):
        yield [own[level] if own else None for own in folders]


def _are_parts(folders: Collection[str]) -> bool:
    """Whether they differ only in a number, as `part_1` and `part_2` do, and `class1` and `class2` do not."""
    stems = {re.sub(r"[\W_\d]", "", name.lower()) for name in folders}
    return len(stems) == 1 and stems.isdisjoint(("", "n", "class", "label", "category"))


def _check_holds_no_classes(listing: Listing, places: Places, has_concepts: bool) -> None:
    roles, folders = listing.roles, folders_of(listing, places)
    names = (
        sorted({place.name for place in places.values() if place.name}, key=natural) if any(folders) else []
    )
    columns = [column for column in roles.free if has_kinds(column) and column not in roles.possible_groups]
    if len(names) > 1:
        if any(_confirms(column, folders, names) for column in columns):
            return
        columns = _rivals_of_folders(
            columns, _are_parts(names) or any(map(holds_photographs, names)), has_concepts
        )
    if columns:
        raise _unclear(roles, columns, names, has_concepts)


def _confirms(column: Column, folders: list[str | None], names: list[str]) -> bool:
    """Whether it repeats the folders. Numbered parts may follow some column by chance, so it must spell those."""
    agreement = Agreement(labels_in([column]), folders)
    return agreement.is_exact and (agreement.spells_folders or not _are_parts(names))


def _rivals_of_folders(columns: list[Column], are_parts: bool, has_concepts: bool) -> list[Column]:
    if has_concepts:
        return list(filter(is_text, columns)) if are_parts else []
    return [column for column in columns if are_parts or is_text(column) or not column.heading]


def _unclear(roles: Roles, columns: list[Column], folders: list[str], has_concepts: bool) -> UserError:
    lines = [f"{roles.table.path} names the images, and it is not clear what their classes are. Choose one:"]
    for column in columns[:_MOST_OFFERED]:
        values = f"{len(column.values):,} values, such as {min(column.values)!r}"
        lines.append(f"  --set {setting('label', [column])}    ({values})")
    if more := columns[_MOST_OFFERED:]:
        lines.append(f"  or likewise one of: {', '.join(column.name for column in more)}")
    if len(columns) > 1 and not roles.table.header.cells:
        lines.append(f"  --set {setting('label', columns)}    (these together, as for a name with spaces)")
    if len(folders) > 1:
        such = f"{len(folders):,} folders, such as {printable(folders[0])!r}"
        lines.append(f"  --set {setting('concepts' if has_concepts else 'unused', columns)}    (the {such})")
    for column in roles.possible_groups:
        lines.append(f"To keep each {column.heading} in one split, add --set {setting('group', [column])}")
    return UserError("\n".join(lines))
