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
    *folders, name = (part.casefold() for part in _without_suffix(parts))
    name = plain_number(name)
    return (*folders, str(int(name)) if is_number(name) else name)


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

    def spelled(self, cell: str) -> list[str]:
        return self._exact.find(parts_of(cell))

    def named(self, cell: str) -> list[str]:
        """Those that the cell spells, or else those that it means."""
        return self.spelled(cell) or self._loose.find(_loosened(parts_of(cell)))

    @cached_property
    def _exact(self) -> _Index:
        return _Index(self.paths, lambda parts: {parts, _without_suffix(parts)})

    @cached_property
    def _loose(self) -> _Index:
        return _Index(self.paths, lambda parts: {_loosened(parts)})
