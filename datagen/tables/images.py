"""Which image a cell names."""

import unicodedata
from collections.abc import Callable, Sequence
from functools import cached_property

from datagen.files.listing import IMAGE_SUFFIXES
from datagen.files.matching import is_number
from datagen.tables.words import plain_number

Parts = tuple[str, ...]


def parts_of(path: str) -> Parts:
    parts = unicodedata.normalize("NFC", path).replace("\\", "/").split("/")
    return tuple(part for part in parts if part not in ("", ".")) or ("",)


def has_image_suffix(cell: str) -> bool:
    return cell.lower().endswith(IMAGE_SUFFIXES)


def _without_suffix(parts: Parts) -> Parts:
    return (*parts[:-1], parts[-1].rpartition(".")[0]) if has_image_suffix(parts[-1]) else parts


def _loosened(parts: Parts) -> Parts:
    """Without what Windows and spreadsheets do not keep: case, and the zeros before a number."""
    *folders, name = _without_suffix(parts)
    return (*map(str.casefold, folders), _loose_name(name))


def _loose_name(stem: str) -> str:
    if stem[:1].isalpha():
        return stem.casefold()
    name = plain_number(stem.casefold())
    return str(int(name)) if is_number(name) else name


class _Index:
    def __init__(self, paths: Sequence[str], forms: Callable[[Parts], set[Parts]]) -> None:
        self._whole: dict[Parts, list[str]] = {}
        self._endings: dict[Parts, list[str]] = {}
        for path in paths:
            for form in forms(parts_of(path)):
                self._whole.setdefault(form, []).append(path)
                for start in range(1, len(form)):
                    self._endings.setdefault(form[start:], []).append(path)

    def find(self, parts: Parts) -> list[str]:
        """The paths that are `parts`, that end in them, or that they end in."""
        longer = (self._whole.get(parts[start:]) for start in range(1, len(parts)))
        return self._whole.get(parts) or self._endings.get(parts) or next(filter(None, longer), [])


class Images:
    """The images under a folder, as relative paths. A table may give more of a path, less of it, or no suffix."""

    def __init__(self, paths: Sequence[str]) -> None:
        self.paths = paths
        self._named = {path: [path] for path in paths}

    def spelled(self, cell: str) -> list[str]:
        found = self.named(cell)
        is_as_written = not found or found[0].endswith(cell) or cell in self._by_name
        return found if is_as_written else self._exact.find(parts_of(cell))

    def named(self, cell: str) -> list[str]:
        """Those that the cell spells, or else those that it means."""
        if (found := self._named.get(cell)) is None:
            found = self._named[cell] = self._found(cell)
        return found

    def _found(self, cell: str) -> list[str]:
        """Most cells are a bare name, or name no image. Neither needs the index of all paths."""
        if found := self._by_name.get(cell):
            return [path for path in found if "/" not in path] or found
        parts = parts_of(cell)
        if parts[-1] not in self._by_name and _loosened(parts[-1:])[0] not in self._loose_names:
            return []
        return self._exact.find(parts) or self._loose.find(_loosened(parts))

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        """With and without the suffix."""
        found: dict[str, list[str]] = {}
        for path in self.paths:
            name = unicodedata.normalize("NFC", path[max(path.rfind("/"), path.rfind("\\")) + 1 :])
            for form in {name, *_without_suffix((name,))}:
                found.setdefault(form, []).append(path)
        return found

    @cached_property
    def _loose_names(self) -> set[str]:
        return {_loose_name(name) for name in self._by_name if not has_image_suffix(name)}

    @cached_property
    def _exact(self) -> _Index:
        return _Index(self.paths, lambda parts: {parts, _without_suffix(parts)})

    @cached_property
    def _loose(self) -> _Index:
        return _Index(self.paths, lambda parts: {_loosened(parts)})
