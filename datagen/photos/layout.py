"""What a reader knows about photographs on disk, before any are chosen."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from datagen.files.digests import Photo
from datagen.source import Split

Pools = dict[Split, list[Photo]]


@dataclass(frozen=True)
class Published:
    """The size of the data set that the paper used."""

    title: str
    classes: int
    train: int
    test: int


@dataclass(frozen=True)
class Catalogue:
    classes: list[str]
    """Display names, in label order."""
    published: Published | None = None
    class_concepts: dict[str, list[str]] | None = None
    all_concepts: list[str] | None = None
    notes: list[str] = field(default_factory=list)


class Layout(Protocol):
    """One data set on disk. Construction checks the layout, and raises `UserError` for a wrong one."""

    root: Path
    catalogue: Catalogue

    def photos(self, index: int) -> Pools:
        """One class's photographs, under only those splits that the data set itself has."""

    def where(self, index: int) -> str:
        """The path to name in an error about one class."""
        return str(self.root)

    def load(self, photo: Photo) -> bytes:
        """The encoded image to store."""
