"""`DOMAIN/CLASS/image`: the same classes, with a new look in each domain."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from datagen.errors import UserError
from datagen.files.listing import files_in, printable, subfolders
from datagen.files.names import counted, name_key
from datagen.photos.folders import ImageFiles
from datagen.photos.layout import Layout, Pools


class DomainFolders(Layout):
    """Each domain is a folder of classes in any layout. `classes` has an entry for each class of each domain."""

    def __init__(
        self, root: Path, open_one: Callable[[Path], ImageFiles], most: int | None, fewest: int
    ) -> None:
        self.root, parts = root, {folder: open_one(folder) for folder in subfolders(root)}
        if len(parts) < fewest:
            raise UserError(f"{root} has {len(parts)} domains. Give each a folder, as in sketch/cat/1.jpg.")
        names: dict[str, str] = {}
        for name in (name for part in parts.values() for name in part.classes):
            names.setdefault(name_key(name), name)
        kept = list(names)[:most]
        self._cells = [
            (part, keys.index(key), printable(folder.name), names[key])
            for folder, part in parts.items()
            for keys in [list(map(name_key, part.classes))]
            for key in kept
            if key in keys
        ]
        self.domains, self.classes = [cell[2] for cell in self._cells], [cell[3] for cell in self._cells]
        self.aliases = {
            names[name_key(name)]: own for part in parts.values() for name, own in part.aliases.items()
        }
        self.numbers = next(iter(parts.values())).numbers
        have = {(domain, name) for _, _, domain, name in self._cells}
        absent = [
            f"{d}/{names[key]}"
            for d in dict.fromkeys(self.domains)
            for key in kept
            if (d, names[key]) not in have
        ]
        self.notes = counted("Classes that a domain lacks", absent)
        self.skipped = [
            *counted("Files in no domain", sorted(printable(file.name) for file in files_in(root))),
            *(f"{printable(folder.name)}: {text}" for folder, part in parts.items() for text in part.skipped),
        ]

    def photos(self, index: int) -> Pools:
        part, own, *_ = self._cells[index]
        above = part.root.relative_to(self.root).as_posix()
        return {
            split: [replace(p, path=f"{above}/{p.path}") for p in found]
            for split, found in part.photos(own).items()
        }

    def where(self, index: int) -> Path:
        return self._cells[index][0].where(self._cells[index][1])
