"""Photographs as a `Source`: one group for each class."""

from dataclasses import dataclass
from pathlib import Path

from datagen.errors import UserError, suggest
from datagen.files.digests import unreadable
from datagen.keys import content_key
from datagen.photos.cifar import Cifar
from datagen.photos.cub import Cub
from datagen.photos.download import Download
from datagen.photos.folders import open_folder
from datagen.photos.image_files import MAX_SHORT_SIDE, SHRUNK_BYTES
from datagen.photos.imagenet import open_imagenet
from datagen.photos.layout import Layout, Pools
from datagen.photos.listing import printable
from datagen.photos.notes import overlap_notes, subset_notes
from datagen.photos.splits import Division
from datagen.source import Description, Group, Sample, Source

VERSION = 1
KINDS = ("cifar100", "cub200", "imagenet100", "folder")

OFFICIAL = {
    "cifar100": (
        "CIFAR-100",
        "https://www.cs.toronto.edu/~kriz/cifar-100-python.tar.gz",
        169_001_437,
        "eb9058c3a382ffc7106e4002c42a8d85",
    ),
    "cub200": (
        "CUB-200-2011",
        "https://data.caltech.edu/records/65de6-vp158/files/CUB_200_2011.tgz?download=1",
        1_150_585_339,
        "97eceeb196236b17998738112f37df78",
    ),
}
"""The name, URL, size and MD5 checksum of each archive that can be downloaded."""


@dataclass(frozen=True)
class PhotoSource:
    kind: str
    path: Path
    memos: Path
    division: Division
    classes: int | None
    attribute_threshold: float

    def describe(self) -> Description:
        layout = self._open()
        catalogue = layout.catalogue
        names = catalogue.classes[: self.classes]
        chosen = [self._choose(layout, index) for index in range(len(names))]
        content = [
            content_key(
                {split: [(printable(p.path), p.digest) for p in photos] for split, photos in pools.items()}
            )
            for pools in chosen
        ]
        sizes = [min(p.size, SHRUNK_BYTES) for pools in chosen for photos in pools.values() for p in photos]
        concepts = catalogue.class_concepts and {name: catalogue.class_concepts[name] for name in names}
        for name, own in (concepts or {}).items():
            if not own:
                raise UserError(
                    f"The class {name!r} has no attribute above {self.attribute_threshold:g}%. "
                    "Lower attribute_threshold."
                )
        return Description(
            kind="classes",
            fingerprint=content_key("photos", VERSION, MAX_SHORT_SIDE, names, content, concepts),
            groups=names,
            images=len(sizes),
            class_concepts=concepts,
            all_concepts=catalogue.all_concepts,
            image_bytes=sum(sizes) // len(sizes),
            notes=[*subset_notes(catalogue.published, chosen), *catalogue.notes, *overlap_notes(chosen)],
        )

    def read_group(self, index: int) -> Group:
        layout = self._open()
        return Group(
            Sample(split, layout.load(photo), index, scene=printable(photo.path))
            for split, photos in self._choose(layout, index).items()
            for photo in photos
        )

    def _choose(self, layout: Layout, index: int) -> Pools:
        what = f"The class {layout.catalogue.classes[index]!r} in {layout.where(index)}"
        return self.division.divide(layout.photos(index), what)

    def _open(self) -> Layout:
        try:
            if not self.path.exists():
                raise UserError(f"{self.path} does not exist. Give --data the data set's folder.")
            if not self.path.is_dir():
                raise UserError(f"{self.path} is a file. Give --data a folder; unpack an archive first.")
            if self.kind == "cifar100":
                return Cifar(self.path)
            if self.kind == "cub200":
                return Cub(self.path, self.memos, self.attribute_threshold)
            return (open_imagenet if self.kind == "imagenet100" else open_folder)(self.path, self.memos)
        except OSError as error:
            raise unreadable(self.path, error) from error


def photo_source(
    kind: str,
    path: str | None,
    *,
    downloads: Path,
    classes: int | None = None,
    train_size: int | None = None,
    val_size: int | None = None,
    test_size: int | None = None,
    val_fraction: float = 0.1,
    test_fraction: float = 0.2,
    seed: int = 0,
    attribute_threshold: float = 0.0,
) -> Source:
    """The data set in `path`, or without one the download that `pending_download` offers to fetch first.

    `classes` keeps at most the first so many, and the sizes are caps for each class. Validation is held out of
    train, before `train_size` applies. `attribute_threshold` is a percentage, and concerns CUB alone.
    """
    if kind not in KINDS:
        raise UserError(f"{kind!r} is not a kind of photo data set. {suggest(kind, KINDS)}")
    if classes is not None and classes < 1:
        raise UserError(f"classes is {classes}. Make it 1 or more, or leave it out.")
    if not 0 <= attribute_threshold < 100:
        raise UserError(f"attribute_threshold is {attribute_threshold}. Make it a percentage below 100.")
    if path is None and kind not in OFFICIAL:
        raise UserError(f"The data set {kind!r} cannot be downloaded. Give its folder with --data.")
    folder = downloads / kind if path is None else Path(path).expanduser()
    division = Division(train_size, val_size, test_size, val_fraction, test_fraction, seed)
    # Workers do not share the driver's working directory.
    return PhotoSource(
        kind, folder.absolute(), downloads.absolute() / "digests", division, classes, attribute_threshold
    )


def pending_download(kind: str, path: str | None, downloads: Path) -> Download | None:
    """What must be fetched before `describe`, if anything. Asking uses no network."""
    if path is not None or kind not in OFFICIAL or (downloads / kind).is_dir():
        return None
    return Download(*OFFICIAL[kind], folder=downloads.absolute() / kind)
