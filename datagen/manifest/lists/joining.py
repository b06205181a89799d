"""The tables' columns by image. Those of one name in `train.csv` and `test.csv` are one."""

import re
from collections.abc import Callable, Collection, Sequence

from datagen.files.listing import printable
from datagen.manifest.columns import LIST, ImageColumn, class_key
from datagen.manifest.lists.finding_tables import FoundTables
from datagen.manifest.lists.listings import Listing, labels_in
from datagen.manifest.questions import QuestionError
from datagen.manifest.splits import session_of
from datagen.tables.reading import Column

Pick = Callable[[Listing], Sequence[Sequence[Column]]]
"""Gives some of a listing's columns. Those in one inner list make one column together."""
_SPLIT_WORD = re.compile(r"(?i)[\W_]*(train(ing)?|val(id(ation)?)?|test(ing)?)(?![a-z])[\W_]*")


class Joiner:
    """Only the `images` that are used get cells."""

    def __init__(self, tables: FoundTables, images: Collection[str]) -> None:
        self._tables, self._images = tables, images
        self.sources: dict[ImageColumn, dict[str, Sequence[Column]]] = {}
        """For each column that it has made, those that it is made of, by the title of their listing."""

    def labels(self, pick: Pick) -> list[ImageColumn]:
        """Read as classes."""
        spelled: dict[str, str] = {}

        def cells(listing: Listing, columns: Sequence[Column]) -> list[str]:
            labels = labels_in(columns)
            names = {
                label: label and spelled.setdefault(class_key(label), label)
                for label in dict.fromkeys(labels)
            }
            return [names[label] for label in labels]

        return self._joined(pick, cells)

    def values(self, pick: Pick) -> list[ImageColumn]:
        """As they are written."""

        def cells(listing: Listing, columns: Sequence[Column]) -> list[str]:
            known = listing.by_image(columns[0])
            return [known.get(image or "", "") for image in listing.images]

        return self._joined(pick, cells)

    def _joined(
        self, pick: Pick, cells: Callable[[Listing, Sequence[Column]], list[str]]
    ) -> list[ImageColumn]:
        parts: dict[tuple[str, ...], list[tuple[Listing, Sequence[Column]]]] = {}
        for listing in self._tables.listings:
            for columns in filter(None, pick(listing)):
                parts.setdefault(tuple(each.key or each.setting for each in columns), []).append(
                    (listing, columns)
                )
        found = []
        for same_name in parts.values():
            by_image = self._agreed([(listing, cells(listing, columns)) for listing, columns in same_name])
            column = ImageColumn("table", tuple(each.setting for each in same_name[0][1]), by_image)
            self.sources[column] = {listing.title: columns for listing, columns in same_name}
            found.append(column)
        return found

    def _agreed(self, parts: Sequence[tuple[Listing, list[str]]]) -> dict[str, str]:
        found: dict[str, str] = {}
        for listing, values in parts:
            for row, (image, value) in enumerate(zip(listing.images, values, strict=True)):
                if value and image and image in self._images and found.setdefault(image, value) != value:
                    other = next(listing for listing, _ in parts if image in listing.listed)
                    problem = (
                        f"{listing.roles.table.where(row)}: {printable(image)} has {value!r}, but "
                        f"{found[image]!r} in {other.roles.table.where(other.images.index(image))}. Keep one."
                    )
                    rivals = [listing.name, other.name] if other.name != listing.name else []
                    raise QuestionError(problem, [self._tables.without(name) for name in rivals])
        return found

    def where(self, image: str) -> str:
        """The first row that names the image."""
        listing = next(each for each in self._tables.listings if image in each.listed)
        return listing.roles.table.where(listing.images.index(image))

    def list_names(self) -> ImageColumn:
        """The name of the shortest list that has each image: its session, or else its title without a split."""
        listings = self._tables.listings
        if not (named := [(session, each) for each in listings if (session := session_of(each))]):
            every = set().union(*(each.listed for each in listings))
            partial = [each for each in listings if each.listed != every]
            named = [(_SPLIT_WORD.sub(" ", each.title).strip(), each) for each in partial]
        cells: dict[str, str] = {}
        for name, listing in sorted(named, key=lambda each: len(each[1].listed), reverse=True):
            cells |= {image: name for image in listing.listed if name and image in self._images}
        column = ImageColumn("list", (LIST,), cells)
        self.sources[column] = {listing.title: [] for _, listing in named}
        return column
