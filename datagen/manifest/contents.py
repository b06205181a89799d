"""What a folder holds: its images, and the other files that may say something about them."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import translate
from functools import cached_property
from pathlib import Path

from datagen.files.listing import IMAGE_SUFFIXES, relative_files
from datagen.tables.images import Images, has_image_suffix

_FEW_FILES = 20
"""More files than these that are named like images are those images' own annotations."""
_SKIMMED_BYTES = 2**20
_SUFFIX = "|".join(suffix[1:] for suffix in IMAGE_SUFFIXES)
_IMAGE_NAME = re.compile(rf"(?<![\w.+-])[\w.+-]{{1,255}}?\.(?:{_SUFFIX})", re.IGNORECASE)
_OF_OTHER_USE = re.compile(
    r"submission|licen[cs]e|readme|credits|attribution|(check|md5|sha\d+)sums?|(^|_)b?boxes$", re.IGNORECASE
)


@dataclass(frozen=True)
class Contents:
    root: Path
    images: Images
    """Their paths start at `root`."""
    others: list[str]
    ignored: list[str]
    """The images that `data.ignore` leaves out."""

    @cached_property
    def describing(self) -> list[Path]:
        """The files that may describe the data set: not an image's own, nor credits or a sample submission."""
        stems = {_stem(image) for image in (*self.images.paths, *self.ignored)}
        files = [file for file in self.others if _stem(file) not in stems]
        names = {stem.rpartition("/")[2] for stem in stems}
        namesakes = {file for file in files if _stem(file).rpartition("/")[2] in names}
        if len(namesakes) > min(_FEW_FILES, len(stems) // 2):
            files = [file for file in files if file not in namesakes]
        paths = (self.root / file for file in sorted(files, key=lambda file: (file.count("/"), file)))
        return [path for path in paths if not _OF_OTHER_USE.search(path.stem)]

    def naming_images(self, files: Sequence[Path]) -> list[Path]:
        """Those in whose bytes an image's name stands, whatever their format. A few of each kind are looked at."""
        seen: Counter[str] = Counter()
        found = []
        for file in files:
            seen[file.suffix] += 1
            if seen[file.suffix] <= _FEW_FILES and self.names_images(file):
                found.append(file)
        return found

    def names_images(self, file: Path) -> bool:
        with suppress(OSError), file.open("rb") as opened:
            text = opened.read(_SKIMMED_BYTES).decode(errors="replace").replace("\0", "")
            # A binary format writes a length before each name, which may look like a letter.
            names = (name[start:] for name in _IMAGE_NAME.findall(text) for start in (0, 1))
            return any(map(self.images.named, names))
        return False


def contents_of(root: Path, ignore: Sequence[str]) -> Contents:
    patterns = [translate(f"*/{pattern.strip('/')}/*") for pattern in ignore]
    is_ignored = re.compile("|".join(patterns) or "(?!)").match
    images, others, ignored = list[str](), list[str](), list[str]()
    for file in sorted(relative_files(root)):
        if not has_image_suffix(file):
            others.append(file)
        else:
            (ignored if is_ignored(f"/{file}/") else images).append(file)
    return Contents(root, Images(images), others, ignored)


def _stem(file: str) -> str:
    return file.rpartition(".")[0] or file
