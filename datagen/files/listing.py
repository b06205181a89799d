"""Finding data sets, class folders and images among hidden and stray files."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path

from datagen.errors import UserError
from datagen.files.digests import unreadable

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".ppm", ".pgm")
_SYSTEM_FOLDERS = {"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "lost+found"}


def subfolders(folder: Path) -> list[Path]:
    """The visible folders in `folder`, in an order that ignores case and puts `2` before `10`."""
    return sorted((Path(entry) for entry in _visible(folder) if _is_folder(entry)), key=_natural)


def images_in(folder: Path) -> list[Path]:
    """The image files directly in `folder`."""
    return [Path(entry) for entry in _visible(folder) if _is_image(entry)]


def images_under(folder: Path) -> Iterator[Path]:
    """The image files at any depth. Links are followed, but never to a folder seen before or above."""
    seen = set(folder.resolve().parents) | {parent.resolve() for parent in folder.absolute().parents}
    seen.discard(folder.resolve())
    waiting = [folder]
    while waiting:
        current = waiting.pop()
        if (real := current.resolve()) not in seen:
            seen.add(real)
            yield from images_in(current)
            waiting += subfolders(current)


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
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="replace"))


def _visible(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return [entry for entry in entries if entry.name[0] != "." and entry.name not in _SYSTEM_FOLDERS]
    except OSError as error:
        raise unreadable(folder, error) from error


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A link to itself.
        return False


def _is_image(entry: os.DirEntry[str]) -> bool:
    return entry.name.lower().endswith(IMAGE_SUFFIXES) and not _is_folder(entry)


def _natural(path: Path) -> tuple[list[int | str], str]:
    pieces = re.split(r"([0-9]+)", printable(path.name).casefold())
    return [int(piece) if position % 2 else piece for position, piece in enumerate(pieces)], path.name
