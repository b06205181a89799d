"""A column of the manifest before it has a role: a level of folders, a column of tables, or the lists' names."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from datagen.files.matching import is_number, spelling
from datagen.tables.words import is_flag

LIST = "list"
"""What a setting calls the column that holds the name of each image's list."""
_NEARLY = 0.8
"""Labels that agree with the folders on this share of the images are meant to agree on all."""


@dataclass(frozen=True, eq=False)
class ImageColumn:
    kind: Literal["level", "table", "list"]
    names: tuple[str, ...]
    """What a setting calls it. Several columns of a table may make one. A level has no name."""
    cells: Mapping[str, str]
    """By image, those that are filled."""
    numbers: Mapping[str, int] = field(default_factory=dict)
    """By value, where another column has numbered them."""

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(self.cells.values())

    @property
    def has_kinds(self) -> bool:
        """Whether it sorts the images into a few kinds, as a class does."""
        return 1 < len(self.counts) <= len(self.cells) / 2

    def within(self, images: Collection[str]) -> "ImageColumn":
        return replace(self, cells={image: value for image, value in self.cells.items() if image in images})


@dataclass(frozen=True)
class Relation:
    """How two columns stand to each other, on the images for which both are filled."""

    first: ImageColumn
    second: ImageColumn

    @cached_property
    def pairs(self) -> Counter[tuple[str, str]]:
        second = self.second.cells
        return Counter((value, second[image]) for image, value in self.first.cells.items() if image in second)

    @cached_property
    def firsts(self) -> set[str]:
        return {first for first, _ in self.pairs}

    @cached_property
    def seconds(self) -> set[str]:
        return {second for _, second in self.pairs}

    @property
    def divides_first(self) -> bool:
        """Whether some value of the first column goes with several of the second."""
        return len(self.pairs) > len(self.firsts)

    @property
    def divides_second(self) -> bool:
        return len(self.pairs) > len(self.seconds)

    @cached_property
    def matches(self) -> dict[str, str]:
        """From the first's values to the second's, one to one, the commonest pairs first."""
        found: dict[str, str] = {}
        taken = set()
        for (first, second), _ in self.pairs.most_common():
            if first not in found and second not in taken:
                found[first] = second
                taken.add(second)
        return found

    @cached_property
    def is_spelled_alike(self) -> bool:
        return all(class_key(first) == class_key(second) for first, second in self.matches.items())

    @property
    def is_repetition(self) -> bool:
        """Whether both say the same. One word that goes with one other may be a remark."""
        is_one_to_one = bool(self.pairs) and len(self.pairs) == len(self.matches)
        return is_one_to_one and (len(self.pairs) > 1 or self.is_spelled_alike or is_number(*self.firsts))

    @cached_property
    def slip(self) -> str | None:
        """An image on which they disagree, though nearly all others agree, or whose first value spells another."""
        if len(self.seconds) < 2:
            return None
        odd = {pair for pair in self.pairs if self.matches.get(pair[0]) != pair[1]}
        if sum(self.pairs[pair] for pair in odd) > (1 - _NEARLY) * self.pairs.total():
            odd = set()
        spelled = {class_key(second): second for second in self.seconds}
        named = (pair for pair in self.pairs if not is_number(pair[0]))
        odd = odd or {
            (first, second) for first, second in named if spelled.get(class_key(first), second) != second
        }
        second = self.second.cells
        return next(
            (image for image, value in self.first.cells.items() if (value, second.get(image)) in odd), None
        )


def class_key(value: str) -> str:
    """Equal for the spellings of one class, such as `00007` and `7`."""
    return str(int(value)) if is_number(value) else spelling(value)


def joined(levels: list[ImageColumn]) -> ImageColumn:
    """One column with a value for each combination. The first says which images have one."""
    if len(levels) == 1:
        return levels[0]
    cells = {
        image: " ".join(level.cells[image] for level in levels if image in level.cells)
        for image in levels[0].cells
    }
    return ImageColumn("level", (), cells)


def merged(column: ImageColumn, other: ImageColumn) -> ImageColumn | None:
    """One column from two that say the same, or speak of different images. None if they disagree.

    Where `column` only numbers or respells the other's values, those are kept.
    """
    relation = Relation(column, other)
    if relation.pairs and not relation.is_repetition:
        return None
    if all(map(is_number, relation.matches)) or relation.is_spelled_alike:
        return _in_the_words_of(relation)
    renamed = {second: first for first, second in relation.matches.items()}
    cells = {image: renamed.get(value, value) for image, value in other.cells.items()}
    return replace(column, cells={**cells, **column.cells})


def _in_the_words_of(relation: Relation) -> ImageColumn:
    """The second column, with the first one's images too."""
    column, other = relation.first, relation.second
    if relation.pairs and all(map(is_number, relation.matches)):
        names, numbers = relation.matches, {name: int(number) for number, name in relation.matches.items()}
    else:
        known = {str(number): value for value, number in other.numbers.items()}
        known |= {class_key(value): value for value in other.counts}
        names, numbers = {value: known.get(class_key(value), value) for value in column.counts}, {}
    cells = {image: names.get(value, value) for image, value in column.cells.items()}
    return replace(other, cells={**other.cells, **cells}, numbers={**other.numbers, **numbers})


def is_a_grouping(values: Mapping[str, str], labels: Mapping[str, object]) -> bool:
    """For a column such as `person`, which may also say yes or no, or repeat the class. Both go by file."""
    distinct = set(values.values())
    pairs = {(labels[file], value) for file, value in values.items() if file in labels}
    divides_a_class = len(pairs) > len({label for label, _ in pairs})
    return (
        len(distinct) < len(values)
        and divides_a_class
        and not all(is_flag(each) or each == "-1" for each in distinct)
    )
