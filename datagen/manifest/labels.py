"""Which columns may hold the classes. A setting or a heading such as `class` leaves one. Otherwise all may."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from datagen.common.errors import UserError
from datagen.files.listing import printable
from datagen.manifest.columns import LIST, ImageColumn, Relation, class_key, joined, merged
from datagen.manifest.levels import holds_masks, holds_photographs, is_a_part
from datagen.manifest.lists.joining import Joiner
from datagen.manifest.lists.listings import Listing
from datagen.manifest.questions import QuestionError
from datagen.manifest.settings import Settings
from datagen.protocol.source import Split
from datagen.tables.reading import Column
from datagen.tables.roles import Roles, has_kinds, is_remark, is_text, named_labels, one_hot, with_concepts
from datagen.tables.settings import as_list

_MOST_RIVALS = 8
"""So many columns of one table are offered as its classes."""


@dataclass(frozen=True)
class Label:
    """A column of classes, and what it is made of."""

    column: ImageColumn
    levels: Sequence[ImageColumn] = ()
    of_tables: Sequence[ImageColumn] = ()
    is_likely: bool = True
    """Whether it can be taken without a question, if there is no other."""

    def with_table(self, other: ImageColumn) -> "Label | None":
        """If that says the same, or gives the same classes to other images."""
        if not (_share_images(other, self.column) or _share_classes(other, self.column)):
            return None
        column = merged(other, self.column)
        return replace(self, column=column, of_tables=[*self.of_tables, other]) if column else None


@dataclass(frozen=True)
class Labels:
    joiner: Joiner
    levels: Sequence[ImageColumn]
    """Those that are free to hold the classes."""
    splits: Mapping[str, Split]
    settings: Settings

    def candidates(self, stated: ImageColumn | None) -> list[Label]:
        """The likeliest first. `stated` is the field of `data.layout`."""
        if as_list(self.settings.columns.label) == [LIST] and not self._headed():
            return [Label(names := self.joiner.list_names(), of_tables=[names])]
        if stated:
            return [self._stated(stated)]
        if headed := self._headed():
            return [self._with_its_level(self._agreed(headed))]
        likely = self.joiner.labels(lambda listing: [_likely_label(listing, self.settings)])
        for column in (each for each in likely if each.names[0].isdecimal()):  # As in `cat/1.jpg 0`.
            if label := self._level_that_says(column):
                return [label]
        return self._all(likely)

    def _headed(self) -> list[ImageColumn]:
        def pick(listing: Listing) -> list[Sequence[Column]]:
            roles = listing.roles
            others = [] if self.settings.columns.label else filter(has_kinds, named_labels(roles.free))
            return [roles.label, *([column] for column in others)]

        return [column for column in self.joiner.labels(pick) if column.cells]

    def _stated(self, stated: ImageColumn) -> Label:
        label = Label(stated, levels=[stated])
        for column in self._headed() or self.joiner.labels(
            lambda table_roles: [_likely_label(table_roles, self.settings)]
        ):
            if not (both := label.with_table(column)) and self.settings.columns.label:
                raise UserError(
                    "`data.layout` and `data.columns.label` give other classes. Remove {label} or the key."
                )
            label = both or label
        return label

    def _agreed(self, headed: Sequence[ImageColumn]) -> Label:
        column = headed[0]
        for other in headed[1:]:
            if not (both := merged(column, other)):
                names = " and ".join(repr(each.names[0]) for each in (headed[0], other))
                choices = [{"columns.label": list(each.names)} for each in headed]
                raise QuestionError(
                    f"The columns {names} are both headed as classes, and they differ.", choices
                )
            column = both
        return Label(column, of_tables=headed)

    def _with_its_level(self, label: Label) -> Label:
        """Its classes take their spelling, or their names, from a level that repeats them."""
        if found := self._level_that_says(label.column):
            return replace(found, of_tables=label.of_tables)
        for level in self.levels if not self.settings.columns.label else ():
            if image := Relation(label.column, level).slip:
                raise self._slip(label, level, image)
        return label

    def _level_that_says(self, column: ImageColumn) -> Label | None:
        levels = sorted(self.levels, key=lambda level: len(level.counts) == 1)
        return next(filter(None, (Label(level, levels=[level]).with_table(column) for level in levels)), None)

    def _slip(self, label: Label, level: ImageColumn, image: str) -> QuestionError:
        names = list(label.of_tables[0].names)
        problem = (
            f"{self.joiner.where(image)}: {printable(image)} has the label {label.column.cells[image]!r}, which is "
            f"not that of its folder {printable(level.cells[image])!r}. Fix the row, or move the image."
        )
        unused = [
            *as_list(self.settings.columns.unused),
            *(name for column in label.of_tables for name in column.names),
        ]
        return QuestionError(problem, [{"columns.label": names}, {"columns.unused": unused}])

    def _all(self, likely: Sequence[ImageColumn]) -> list[Label]:
        """Where nothing says which column holds the classes."""
        of_levels = [
            level for level in self._of_levels() if not any(_outranks(each, level) for each in likely)
        ]
        others = self.joiner.labels(lambda listing: _rivals(listing, self.settings))
        if likely and likely[0].names[0].isdecimal() and not of_levels:
            # Without a header, later columns are boxes and the like.
            others = [column for column in others if _goes_on(likely[0], column)]
        found = _without_repeats(of_levels, likely, others)
        if not found and (names := self.joiner.list_names()).has_kinds:
            return [Label(names, of_tables=[names], is_likely=False)]
        return found

    def _of_levels(self) -> list[Label]:
        """Each level that most training images have, from the innermost, and then neighbours together."""
        varying = open_levels(self.levels)
        varying = [level for level in varying if not all(map(is_a_part, level.counts))] or varying
        if self.settings.top == "classes":
            return [Label(level, levels=[level]) for level in open_levels(self.levels)[:1]]
        filled = [level for level in varying if level is varying[0] or self._is_filled(level)]
        single = [level for level in filled if level.has_kinds] or filled[:1]
        found = [
            Label(level, levels=[level], is_likely=not _are_no_classes(level)) for level in reversed(single)
        ]
        return _with_joined_levels(found, varying)

    def _is_filled(self, level: ImageColumn) -> bool:
        train = [image for image, split in self.splits.items() if split == "train"]
        return 2 * sum(image in level.cells for image in train) >= len(train)


def _with_joined_levels(single: Sequence[Label], levels: list[ImageColumn]) -> list[Label]:
    found = list(single)
    for first, last in sorted(combinations(range(len(levels)), 2), key=lambda span: span[1] - span[0]):
        column = joined(together := levels[first : last + 1])
        if column.has_kinds and not any(_are_alike(column, each.column) for each in found):
            found.append(Label(column, levels=together))
    return found


def _without_repeats(
    levels: Sequence[Label], likely: Sequence[ImageColumn], others: Sequence[ImageColumn]
) -> list[Label]:
    """The tables' columns, and then the levels. A column that repeats a level goes into that."""
    of_levels, of_tables = list(levels), list[Label]()
    for column in (each for each in (*likely, *others) if len(each.counts) > 1):
        repeated = [at for at, level in enumerate(of_levels) if Relation(column, level.column).is_repetition]
        for at in repeated:
            of_levels[at] = of_levels[at].with_table(column) or of_levels[at]
        if not repeated and not any(
            Relation(column, of_table.column).is_repetition for of_table in of_tables
        ):
            of_tables.append(Label(column, of_tables=[column], is_likely=column in likely))
    return [*of_tables, *of_levels]


def open_levels(levels: Sequence[ImageColumn]) -> list[ImageColumn]:
    """Those that say something which no level above them says."""
    found: list[ImageColumn] = []
    for level in levels:
        above = found[-1] if found else None
        is_constant = len(level.counts) < 2 and not (above and _is_partly_filled(above, level))
        if not (is_constant or any(_says_no_more(other, level) for other in found)):
            found.append(level)
    return found


def _is_partly_filled(above: ImageColumn, level: ImageColumn) -> bool:
    """Whether some folder above has both images of its own and images in this level."""
    with_it = Relation(above, level).firsts
    return any(value in with_it for image, value in above.cells.items() if image not in level.cells)


def _says_no_more(above: ImageColumn, level: ImageColumn) -> bool:
    """It repeats that level, or it only holds a few of a folder's images, as `cat/holiday/` does."""
    relation = Relation(above, level)
    if not _is_partly_filled(above, level):
        return not (relation.divides_first or relation.divides_second) and bool(relation.pairs)
    inside = sum(above.counts[value] for value in relation.firsts)
    return (
        not relation.divides_second
        and 2 * len(level.cells) < inside
        and len(relation.firsts) < len(above.counts)
    )


def _are_alike(first: ImageColumn, second: ImageColumn) -> bool:
    return len(first.cells) == len(second.cells) and Relation(first, second).is_repetition


def _are_no_classes(level: ImageColumn) -> bool:
    """By their names."""
    names = level.counts
    return all(map(is_a_part, names)) or (any(map(holds_masks, names)) and any(map(holds_photographs, names)))


def _outranks(column: ImageColumn, label: Label) -> bool:
    """A table's classes go before folders such as `images`, and its yes and no before numbered parts."""
    names = Relation(column, label.column).seconds
    return bool(names) and (
        all(map(holds_photographs, names)) or (len(column.names) > 1 and not label.is_likely)
    )


def _goes_on(label: ImageColumn, other: ImageColumn) -> bool:
    """Whether `other` is the label with the columns after it: without a header, `Boeing 747` looks like two."""
    return other.names[0] == label.names[0] and len(other.counts) > len(label.counts)


def _share_images(first: ImageColumn, second: ImageColumn) -> bool:
    return not first.cells.keys().isdisjoint(second.cells)


def _share_classes(column: ImageColumn, other: ImageColumn) -> bool:
    known = {*map(class_key, other.counts), *map(str, other.numbers.values())}
    return 2 * sum(class_key(value) in known for value in column.counts) > len(column.counts)


def _free(listing: Listing, settings: Settings) -> list[Column]:
    """The columns that are no groups, and no concepts that the user has asked for."""
    roles = listing.roles
    if listing.path == settings.concept_table:
        return []
    concepts = with_concepts(roles).concepts if settings.image_concepts is True else []
    taken = {
        *roles.possible_groups,
        *(each for each in roles.free if each.key == "domain"),
        *(concept for concept in concepts if not is_text(concept) or concept.key.startswith("concept")),
    }
    return [column for column in roles.free if column not in taken]


def _likely_label(listing: Listing, settings: Settings) -> list[Column]:
    """The column after the file where there is no header; else the only column, or those with one yes a row."""
    roles, free = listing.roles, _free(listing, settings)
    if not roles.table.header.cells:
        return [column for column in free if column.at > roles.file.at][:1]
    if len(free) == 1 and not is_remark(free[0]):
        return free if len(free[0].values) < len(free[0].cells) or len(free[0].cells) < 3 else []
    return one_hot(free)


def _rivals(listing: Listing, settings: Settings) -> list[list[Column]]:
    likely = _likely_label(listing, settings)
    taken = set(likely)
    columns = [column for column in _free(listing, settings) if column not in taken and has_kinds(column)]
    rivals = [
        [column] for column in sorted(columns, key=lambda candidate: not is_text(candidate))[:_MOST_RIVALS]
    ]
    return [_with_following_words(listing.roles, likely), *rivals]


def _with_following_words(roles: Roles, likely: list[Column]) -> list[Column]:
    if not likely or roles.table.header.cells:
        return []
    words = [each for each in roles.free if each.at > likely[0].at and is_text(each)]
    return [*likely, *words] if words and words[0].at == likely[0].at + 1 and has_kinds(words[0]) else []
