"""`DOMAIN/CLASS/image`: the same classes, with a new look in each domain."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from datagen.common.errors import UserError
from datagen.files.listing import files_in, printable, subfolders
from datagen.files.names import counted, name_key
from datagen.photos.folders import ImageFiles
from datagen.photos.layout import Layout, Pools


@dataclass(frozen=True)
class _Cell:
    """One class in one domain."""

    part: ImageFiles
    index: int
    """Of the class, within `part`."""
    domain: str
    name: str


class DomainFolders(Layout):
    """Each domain is a folder of classes in any layout. `classes` has an entry for each class of each domain."""

    def __init__(
        self, root: Path, open_one: Callable[[Path], ImageFiles], most: int | None, fewest: int
    ) -> None:
        self.root, parts = root, {folder: open_one(folder) for folder in subfolders(root)}
        if len(parts) < fewest:
            raise UserError(f"{root} has {len(parts)} domains. Give each a folder, as in sketch/cat/1.jpg.")
        names = _class_names(parts.values())
        kept = dict(list(names.items())[:most])
        self._cells, absent = _cells(parts, kept)
        self.domains, self.classes = (
            [cell.domain for cell in self._cells],
            [cell.name for cell in self._cells],
        )
        self.aliases = {
            names[name_key(name)]: own for part in parts.values() for name, own in part.aliases.items()
        }
        self.numbers = next(iter(parts.values())).numbers
        self.notes = counted("Classes that a domain lacks", absent)
        self.skipped = [
            *counted("Files in no domain", sorted(printable(file.name) for file in files_in(root))),
            *(f"{printable(folder.name)}: {text}" for folder, part in parts.items() for text in part.skipped),
        ]

    def photos(self, index: int) -> Pools:
        cell = self._cells[index]
        above = cell.part.root.relative_to(self.root).as_posix()
        return {
            split: [replace(p, path=f"{above}/{p.path}") for p in found]
            for split, found in cell.part.photos(cell.index).items()
        }

    def where(self, index: int) -> Path:
        cell = self._cells[index]
        return cell.part.where(cell.index)


def _class_names(parts: Iterable[ImageFiles]) -> dict[str, str]:
    """By `name_key`, each class as the first domain that has it spells it."""
    names: dict[str, str] = {}
    for part in parts:
        for name in part.classes:
            names.setdefault(name_key(name), name)
    return names


def _cells(parts: dict[Path, ImageFiles], names: dict[str, str]) -> tuple[list[_Cell], list[str]]:
    """Each class of each domain, and the titles of the classes that a domain with any of them lacks."""
    cells, absent = [], []
    for folder, part in parts.items():
        domain, keys = printable(folder.name), list(map(name_key, part.classes))
        own = [_Cell(part, keys.index(key), domain, name) for key, name in names.items() if key in keys]
        cells += own
        if own:
            absent += [f"{domain}/{name}" for key, name in names.items() if key not in keys]
    return cells, absent
