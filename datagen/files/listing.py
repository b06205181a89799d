"""Finding data sets, class folders and images among hidden and stray files."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path

from datagen.common.errors import UserError
from datagen.files.digests import unreadable
from datagen.protocol.source import Split

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".ppm", ".pgm")
SPLIT_NAMES: dict[Split, tuple[str, ...]] = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation", "dev"),
    "test": ("test", "testing"),
}
_SYSTEM = {"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "lost+found", "Thumbs.db", "desktop.ini"}
_HIDDEN = (".", "~$")
"""Excel keeps a file such as `~$labels.xlsx` beside an open workbook."""


def subfolders(folder: Path) -> list[Path]:
    """The visible folders in `folder`, in natural order."""
    return sorted(
        (Path(entry) for entry in _visible(folder) if _is_folder(entry)), key=lambda path: natural(path.name)
    )


def images_in(folder: Path) -> list[Path]:
    """The image files directly in `folder`."""
    return list(filter(is_image, files_in(folder)))


def images_under(folder: Path) -> Iterator[Path]:
    """The image files at any depth."""
    return filter(is_image, files_under(folder))


def files_in(folder: Path) -> list[Path]:
    return [Path(entry) for entry in _visible(folder) if not _is_folder(entry)]


def files_under(folder: Path) -> Iterator[Path]:
    return (folder / file for file in relative_files(folder))


def relative_files(folder: Path) -> Iterator[str]:
    """The visible files at any depth. Links are followed, but never to a folder seen before or above."""
    above = {*folder.resolve().parents, *(parent.resolve() for parent in folder.absolute().parents)}
    seen, waiting = set(map(str, above - {folder.resolve()})), [""]
    while waiting:
        start = waiting.pop()
        if (real := os.path.realpath(current := folder / start)) not in seen:
            seen.add(real)
            entries = {entry.name: _is_folder(entry) for entry in _visible(current)}
            yield from (start + name for name, is_folder in entries.items() if not is_folder)
            waiting += [f"{start}{name}/" for name in sorted(filter(entries.get, entries), key=natural)]


def locate(path: Path, is_root: Callable[[Path], bool], expected: str) -> Path:
    """`path` if it is the data set's folder, or else the one folder in it that is."""
    if is_root(path):
        return path
    found = [child for child in subfolders(path) if os.access(child, os.R_OK | os.X_OK) and is_root(child)]
    if len(found) > 1:
        names = ", ".join(child.name for child in found)
        raise UserError(f"{path} holds several data sets ({names}). Give --data one of them.")
    if not found:
        raise UserError(f"{path} does not hold {expected}. Give --data that folder or its parent.")
    return found[0]


def printable(name: str) -> str:
    """A file's name in one Unicode form, with a mark for any byte that is not UTF-8."""
    if name.isascii():
        return name
    return unicodedata.normalize("NFC", name.encode(errors="surrogateescape").decode(errors="replace"))


def _visible(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return [
                entry for entry in entries if not entry.name.startswith(_HIDDEN) and entry.name not in _SYSTEM
            ]
    except OSError as error:
        raise unreadable(folder, error) from error


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A link to itself.
        return False


def is_image(path: Path) -> bool:
    return path.name.lower().endswith(IMAGE_SUFFIXES)


def natural(name: str) -> tuple[list[int | str], str]:
    """An order that ignores case and puts `2` before `10`."""
    pieces = re.split(r"([0-9]+)", printable(name).casefold())
    return [int(piece) if position % 2 else piece for position, piece in enumerate(pieces)], name


@lru_cache(4096)
def split_of(name: str) -> Split | None:
    """The one split that a name such as `seg_train`, `TestSet` or `val2017` stands for. `trainval` is train."""
    name = re.sub(r"(?i)(?<=train)[_ -]?val(id(ation)?)?(?![a-z]|[_ -]split)", "", name)
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
    words = {re.sub(r"(?<=.)(set|data|list|images|imgs)$", "", word) for word in words}
    found = [split for split, names in SPLIT_NAMES.items() if words & set(names)]
    return found[0] if len(found) == 1 else None
