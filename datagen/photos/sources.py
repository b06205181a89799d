"""Photographs as a `Source`: one group for each class, divided into train, validation and test."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np
from PIL import Image

from datagen.common.errors import UserError
from datagen.common.keys import content_key
from datagen.files.digests import Photo, unreadable
from datagen.files.listing import printable
from datagen.photos.cifar import Cifar
from datagen.photos.clevr_hans import open_clevr_hans
from datagen.photos.cub import Cub
from datagen.photos.domains import DomainFolders
from datagen.photos.download import Download
from datagen.photos.folders import FolderOptions, ImageFiles, open_folder, open_imagenet
from datagen.photos.hugging_face import HubData, is_hugging_face
from datagen.photos.image_concepts import ImageConcepts, read_image_concepts
from datagen.photos.layout import MAX_SHORT_SIDE, SHRUNK_BYTES, Columns, Layout, Pools, Published
from datagen.protocol.census import Seen, take_census
from datagen.protocol.source import Census, Description, Group, Sample, Split
from datagen.storage.result import keep_intact

VERSION = 1
KINDS = ("cifar100", "cub200", "imagenet100", "clevr-hans", "folder")
_FOUND_BY_SEARCH = ImageFiles | DomainFolders | HubData
"""The layouts that are kept once they are open, since finding their files again for each class would take long."""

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


@dataclass(kw_only=True)
class Division:
    """Divides a class by the seed and content alone. Sizes cap each class, after validation is held out.

    A smaller cap keeps the start of a larger one.
    """

    train_size: int | None = None
    val_size: int | None = None
    test_size: int | None = None
    val_fraction: float = 0.1
    test_fraction: float = 0.2
    seed: int = 0
    hold_out: bool = True
    """If false, all images are for training, and also stand for the other splits."""

    def divide(self, pools: Pools, what: str) -> Pools:
        """All three splits, with those that `pools` lacks held out of train. `what` names the class."""
        if not self.hold_out:
            every = sorted((photo for photos in pools.values() for photo in photos), key=self._rank)
            return {"train": every, "val": every[: self.val_size], "test": every[:1]}
        for split, photos in pools.items():
            if not photos:
                raise UserError(f"{what} has no {split} images. Add some, or remove the class.")
        splits = {split: sorted(photos, key=self._rank) for split, photos in pools.items()}
        train = splits["train"]
        if "test" not in splits:
            splits["test"], train = _hold_out(train, round(self.test_fraction * len(train)))
        if "val" not in splits:
            splits["val"], train = _hold_out(train, self.val_size or round(self.val_fraction * len(train)))
        if not train:
            distinct = len({photo.digest for photo in pools["train"]})
            held_out = " and ".join(split for split in ("val", "test") if split not in pools)
            raise UserError(
                f"{what} has too few images: {distinct} distinct, and none is left for training once "
                f"{held_out} images are held out. Add images, remove the class, or hold out fewer "
                "(val_size, val_fraction, test_fraction)."
            )
        return {
            "train": train[: self.train_size],
            "val": splits["val"][: self.val_size],
            "test": splits["test"][: self.test_size],
        }

    def _rank(self, photo: Photo) -> tuple[bytes, str]:
        return hashlib.sha256(f"{self.seed} {photo.digest}".encode()).digest(), photo.path


def _hold_out(ranked: list[Photo], count: int) -> tuple[list[Photo], list[Photo]]:
    """The first `count` photographs, at least one, with all their copies; and the rest."""
    taken = max(count, 1)
    while taken < len(ranked) and ranked[taken].digest == ranked[taken - 1].digest:
        taken += 1
    return ranked[:taken], ranked[taken:]


@dataclass
class PhotoSource(Division):
    """The data set in `path`, or without one the download that `pending_download` offers to fetch first."""

    kind: str
    path: str | None
    downloads: Path
    classes: int | None = None
    """Keep at most the first so many."""
    attribute_threshold: float = 0.0
    """A class has the concepts of more than this percentage of its annotations."""
    image_concepts: bool | str = False
    """The path of a table, or true for the data set's own labels of each image."""
    columns: Columns = Columns()  # noqa: RUF009 (frozen)
    tables: list[str] | None = None
    top: str = "auto"
    fewest: int = 2
    """Classes, or domains. A saved model may be taught a single one."""

    def __post_init__(self) -> None:
        if self.path is None and self.kind not in OFFICIAL:
            raise UserError(f"The data set {self.kind!r} cannot be downloaded. Give its folder with --data.")
        folder = self.downloads / self.kind if self.path is None else Path(self.path).expanduser()
        # Workers do not share the driver's working directory.
        self.folder, self.memos = folder.absolute(), self.downloads.absolute() / "digests"
        self.table = (
            Path(self.image_concepts).expanduser().absolute()
            if isinstance(self.image_concepts, str)
            else None
        )
        self._kept: tuple[Layout, ImageConcepts | None] | None = None
        if self.attribute_threshold and not (
            self.kind == "cub200" or self.image_concepts or self.columns.concepts
        ):
            raise UserError(
                "`data.attribute_threshold` needs `data.image_concepts`. Give that, or remove it."
            )

    def describe(self) -> Description:
        layout = self._open()
        names = layout.classes if layout.domains else layout.classes[: self.classes]
        titles = [f"{domain}/{name}" for domain, name in zip(layout.domains, names, strict=False)] or names
        present = [layout.photos(index) for index in range(len(names))]
        chosen = [self._choose(layout, index, pools) for index, pools in enumerate(present)]
        labels = self._labels(layout)
        if isinstance(layout, _FOUND_BY_SEARCH):
            self._kept = layout, labels
        concepts, vocabulary = self._concepts(layout, labels, names, chosen)
        content = _content(layout, chosen, labels)
        sizes = [min(photo.size, SHRUNK_BYTES) for pools in chosen for photo in _all_of(pools)]
        subset = _subset_notes(layout.published, chosen)
        table_notes = _table_notes(labels, layout) if labels and self.table else []
        return Description(
            kind="domains" if layout.domains else "classes",
            fingerprint=content_key("photos", VERSION, MAX_SHORT_SIDE, titles, content, concepts),
            groups=names,
            images=len(sizes),
            class_concepts=concepts,
            concepts=labels.concepts if labels else [],
            labelled_by_sample=bool(labels),
            all_concepts=vocabulary,
            image_bytes=sum(sizes) // len(sizes),
            notes=[*subset, *layout.notes, *table_notes],
            aliases={name: layout.aliases.get(name, []) for name in layout.classes},
            numbers=dict(layout.numbers),
            skipped=list(layout.skipped),
            partial=bool(subset),
            census=_census(titles, names, chosen, present),
            domains=list(layout.domains),
        )

    def _concepts(
        self, layout: Layout, labels: ImageConcepts | None, names: list[str], chosen: list[Pools]
    ) -> tuple[dict[str, list[str]] | None, list[str] | None]:
        """Each class's list, and the whole vocabulary, where the data set has them."""
        concepts = layout.class_concepts and {name: layout.class_concepts[name] for name in names}
        vocabulary = layout.all_concepts
        if labels and (self.table or layout.has_image_concepts):
            concepts = {name: self._usual(labels, pools) for name, pools in zip(names, chosen, strict=True)}
            vocabulary = labels.concepts
        for name, own in (concepts or {}).items():
            if not own:
                problem = f"The class {name!r} has no attribute above {self.attribute_threshold:g}%"
                raise UserError(f"{problem}. Lower attribute_threshold.")
        return concepts, vocabulary

    def read_group(self, index: int) -> Group:
        layout, labels = self._kept or (opened := self._open(), self._labels(opened))

        def sample(split: Split, photo: Photo) -> Sample:
            concepts = tuple(labels.of(photo.path).tolist()) if labels else ()
            return Sample(split, layout.load(photo), index, scene=printable(photo.path), concepts=concepts)

        return Group(
            sample(split, p)
            for split, photos in self._choose(layout, index, layout.photos(index)).items()
            for p in photos
        )

    def _labels(self, layout: Layout) -> ImageConcepts | None:
        if self.table:
            return read_image_concepts(self.table)
        return layout.image_concepts() if self.image_concepts or layout.has_image_concepts else None

    def _usual(self, labels: ImageConcepts, pools: Pools) -> list[str]:
        """A class's list, from its training images alone."""
        shares = 100 * np.mean([labels.of(photo.path) for photo in pools["train"]], axis=0)
        return list(compress(labels.concepts, shares > self.attribute_threshold))

    def _choose(self, layout: Layout, index: int, pools: Pools) -> Pools:
        what = f"The class {layout.classes[index]!r} in {layout.where(index)}"
        return self.divide(pools, what)

    def _open(self) -> Layout:
        try:
            if self.path and is_hugging_face(self.path):
                return HubData(self.path, self.columns, self.downloads.absolute(), self.fewest)
            if self.columns.concepts:
                raise UserError(
                    "`data.columns.concepts` is for Hugging Face data. Use `data.image_concepts`."
                )
            if self.path is None and self.folder.is_dir():
                keep_intact(self.folder)
            if not self.folder.exists():
                raise UserError(f"{self.folder} does not exist. Give --data the data set's folder.")
            if not self.folder.is_dir():
                raise UserError(f"{self.folder} is a file. Give --data a folder; unpack an archive first.")
            if self.kind == "cifar100":
                return Cifar(self.folder)
            if self.kind == "cub200":
                return Cub(self.folder, self.memos, self.attribute_threshold)
            if self.kind == "imagenet100":
                return open_imagenet(self.folder, self.memos)
            if self.kind == "clevr-hans":
                return open_clevr_hans(self.folder, self.memos)
            reading = FolderOptions(self.memos, self.columns, self.tables, self.top, self.table, self.fewest)
            if self.top == "domains":
                return DomainFolders(
                    self.folder, partial(open_folder, options=reading), self.classes, self.fewest
                )
            return open_folder(self.folder, reading)
        except OSError as error:
            raise unreadable(self.folder, error) from error


def pending_download(kind: str, path: str | None, downloads: Path) -> Download | None:
    """What must be fetched before `describe`, if anything. Asking uses no network."""
    if path is not None or kind not in OFFICIAL or (downloads / kind).is_dir():
        return None
    return Download(*OFFICIAL[kind], folder=downloads.absolute() / kind)


def _all_of(pools: Pools) -> list[Photo]:
    return [photo for photos in pools.values() for photo in photos]


def _content(layout: Layout, chosen: list[Pools], labels: ImageConcepts | None) -> list[str]:
    """What stands for the chosen photographs, and their own concept labels, in the data set's key."""
    content = [
        content_key({split: [(printable(p.path), p.digest) for p in pools[split]] for split in pools})
        for pools in chosen
    ]
    if isinstance(layout, _FOUND_BY_SEARCH) and any(
        _has_floats(layout, pools["train"][0]) for pools in chosen
    ):
        content.append("floats")
    if labels:
        rows = [[labels.of(photo.path).tobytes().hex() for photo in _all_of(pools)] for pools in chosen]
        content.append(content_key(labels.concepts, rows))
    return content


def _census(titles: list[str], names: list[str], chosen: list[Pools], present: list[Pools]) -> Census:
    seen = _seen(chosen, names)
    kept = {each.name for each in seen}
    beyond_the_caps = [each for each in _seen(present, names) if each.name not in kept]
    return take_census("classes", titles, seen, beyond_the_caps)


def _subset_notes(published: Published | None, chosen: list[Pools]) -> list[str]:
    """How the chosen photographs differ from a paper's."""
    if published is None:
        return []
    train = sum(len(pools["train"]) + len(pools["val"]) for pools in chosen)
    test = sum(len(pools["test"]) for pools in chosen)
    if len(chosen) >= published.classes and train >= published.train and test >= published.test:
        return []
    classes = "1 class" if len(chosen) == 1 else f"{len(chosen)} classes"
    sizes = f"{_span(chosen, 'train')} training and {_span(chosen, 'test')} test images each"
    return [f"A subset of {published.title}: {classes}, {sizes}."]


def _table_notes(labels: ImageConcepts, layout: Layout) -> list[str]:
    pools = (layout.photos(index) for index in range(len(layout.classes)))
    idle = labels.unmatched(photo.path for each in pools for photos in each.values() for photo in photos)
    note = f"Files in {labels.path.name} that the data set lacks: {len(idle)}"
    return [*labels.notes, *(f"{note}, such as {first!r}." for first in idle[:1])]


def _seen(classes: list[Pools], names: list[str]) -> list[Seen]:
    labels = {name: label for label, name in enumerate(names)}
    return [
        Seen(index, split, labels[names[index]], photo.digest, printable(photo.path))
        for index, pools in enumerate(classes)
        for split, photos in pools.items()
        for photo in photos
    ]


def _has_floats(layout: Layout, photo: Photo) -> bool:
    """Format 1's features of such images are those of black ones, so they need another key."""
    with suppress(OSError):
        return photo.path.lower().endswith((".tif", ".tiff")) and _mode(layout.root / photo.path) in "FI"
    return False


def _mode(path: Path) -> str:
    with Image.open(path) as image:
        return image.mode


def _span(chosen: list[Pools], split: Split) -> str:
    sizes = [len(pools[split]) for pools in chosen]
    return f"{min(sizes):,}" if min(sizes) == max(sizes) else f"{min(sizes):,} to {max(sizes):,}"
