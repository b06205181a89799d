"""`DOMAIN/CLASS/image`: the same classes, with a new look in each domain."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from datagen.common.errors import UserError
from datagen.files.listing import printable, subfolders
from datagen.files.names import counted, name_key
from datagen.photos.finding_tables import FolderOptions, beside_the_classes, find_tables
from datagen.photos.folders import ImageFiles, images_and_files, open_folder
from datagen.photos.layout import Layout, Pools
from datagen.photos.listings import Listing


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

    def __init__(self, root: Path, options: FolderOptions, most: int | None) -> None:
        self.root, (parts, skipped) = root, _open_domains(root, options)
        if len(parts) < options.fewest:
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
            *skipped,
            *(f"{printable(folder.name)}: {text}" for folder, part in parts.items() for text in part.skipped),
        ]
        self._join_tables(list(parts.values()))

    def _join_tables(self, parts: list[ImageFiles]) -> None:
        self.columns = list(dict.fromkeys(text for part in parts for text in part.columns))
        self.concept_tables = list(dict.fromkeys(path for part in parts for path in part.concept_tables))
        self.group_columns = list(dict.fromkeys(name for part in parts for name in part.group_columns))
        self.origins = {
            f"{part.root.relative_to(self.root).as_posix()}/{path}": origin
            for part in parts
            for path, origin in part.origins.items()
        }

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


def _open_domains(root: Path, options: FolderOptions) -> tuple[dict[Path, ImageFiles], list[str]]:
    """Tables may lie in each domain, or beside them all. Also gives what is skipped there."""
    images, files, _ = images_and_files(root, options.ignore)
    tops = {image.partition("/")[0] for image in images}
    folders = [folder for folder in subfolders(root) if folder.name in tops]
    outside = [file for file in files if root / file.relative_to(root).parts[0] not in folders]
    shared = [file for file in beside_the_classes(root, files) if file in outside]
    above, within = _options_above_and_within(root, options)
    tables, parts = find_tables(root, images, shared, above), {}
    for folder in folders:
        listings = (each.within(folder.name) for each in tables.listings)
        parts[folder] = open_folder(folder, within, [each for each in listings if any(each.images)], shared)
    read = {*tables.row_lists, options.of_concepts}.union(*(part.read for part in parts.values()))
    return parts, _skipped_above(root, tables.listings, [file for file in outside if file not in read])


def _skipped_above(root: Path, listings: list[Listing], unread: list[Path]) -> list[str]:
    absent = [text for each in listings for text in each.skipped]
    return [
        *absent,
        *counted("Files in no domain", [printable(str(file.relative_to(root))) for file in unread]),
    ]


def _options_above_and_within(root: Path, options: FolderOptions) -> tuple[FolderOptions, FolderOptions]:
    if options.tables is None:
        return options, options
    above = [name for name in options.tables if (root / name).is_file()]
    within = [name for name in options.tables if name not in above]
    return replace(options, tables=above), replace(options, tables=within)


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
