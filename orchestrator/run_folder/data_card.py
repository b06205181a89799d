"""The data card: what was read for an arm, and what is wrong with it."""

from collections.abc import Sequence

from datagen.common.records import Record
from datagen.protocol.source import Flaw


class Counts(Record):
    """How many things the classes or tasks have."""

    total: int
    """Of all together."""
    least: int
    """Of the one that has fewest."""
    most: int
    """Of the one that has most."""

    def each(self) -> str:
        return f"{self.least:,} each" if self.least == self.most else f"{self.least:,} to {self.most:,} each"


class _Contents(Record):
    unit: str
    """Whether the data has classes or tasks."""
    groups: int
    """How many."""
    first: list[str]
    """The first few names."""
    splits: dict[str, Counts]
    """The images of each split."""
    concepts: Counts | None = None
    """The concepts, if the arm is given any."""
    columns: list[str] | None = None
    """How the columns of the data's tables were read."""
    skipped: list[str]
    """What was not read, and why."""


class ShownCard(_Contents):
    """What was read for an arm."""

    flaws: list[str]
    """What could make its accuracies mislead, in sentences."""
    is_imbalanced: bool | None = None
    """It is there, and true, if one of them is that the labels are imbalanced."""


class DataCard(_Contents):
    """What was read for an arm, with the kind of each flaw."""

    flaws: list[Flaw]
    """What could make its accuracies mislead. Each has a `kind` and a `text`."""

    def shown(self) -> ShownCard:
        is_imbalanced = any(flaw.kind == "imbalanced" for flaw in self.flaws)
        contents = {**dict(self), "flaws": [flaw.text for flaw in self.flaws]}
        return ShownCard(**contents, is_imbalanced=is_imbalanced or None)


def card_rows(cards: Sequence[ShownCard]) -> list[tuple[str, str]]:
    """Headings and texts. What several cards say alike stands once."""
    rows = []
    for card in cards:
        names = ", ".join(card.first) + (", ..." if card.groups > len(card.first) else "")
        rows.append((card.unit, f"{card.groups:,}: {names}"))
        rows += [
            (split, f"{images.total:,} images, {images.each()}") for split, images in card.splits.items()
        ]
        if card.concepts:
            rows.append(("concepts", f"{card.concepts.total:,}, {card.concepts.each()}"))
        rows += [("columns", text) for text in card.columns or ()]
        rows += [("skipped", text) for text in card.skipped] + [("flaw", text) for text in card.flaws]
    return list(dict.fromkeys(rows))
