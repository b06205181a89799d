"""The parts that a report is put together from. The template draws each by its class's name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from orchestrator.report.text_table import TextTable


@dataclass(frozen=True)
class Picture:
    name: str
    """The stem of its file."""
    title: str
    caption: str
    svg: bytes
    pdf: bytes


@dataclass(frozen=True)
class Pictures:
    pictures: Sequence[Picture]
    wide: bool = False


@dataclass(frozen=True)
class ConceptCard:
    """A discovered concept. Its images are WebP."""

    name: str
    match: str | None
    score: float
    detail: str
    most: Sequence[bytes]
    least: Sequence[bytes]


@dataclass(frozen=True)
class ClassCard:
    name: str
    image: bytes | None
    concepts: Sequence[tuple[str, float, bool]]
    """Each one's name, its mean probability, and whether the class is labelled with it."""


@dataclass(frozen=True)
class Cards:
    cards: Sequence[ConceptCard] | Sequence[ClassCard]


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Fold:
    title: str
    blocks: Sequence["Block"]
    open: bool = False


Block = str | Code | TextTable | Pictures | Cards | Fold
"""A string is a paragraph."""




def leaves(blocks: Sequence[Block]) -> Iterator[Block]:
    for block in blocks:
        yield from leaves(block.blocks) if isinstance(block, Fold) else [block]
