"""Photographs as a `Source`: one group for each class, divided into train, validation and test."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from datagen.common.errors import UserError
from datagen.common.keys import content_key
from datagen.files.digests import Photo, unreadable
from datagen.files.greys import GreyScale
from datagen.files.inspection import Inspection
from datagen.files.listing import printable
from datagen.photos.cifar import Cifar
from datagen.photos.clevr_hans import open_clevr_hans
from datagen.photos.concept_use import HeldOut, usual_concepts
from datagen.photos.cub import Cub
from datagen.photos.division import Division
from datagen.photos.domains import DomainFolders
from datagen.photos.download import Download
from datagen.photos.finding_tables import FolderOptions
from datagen.photos.folders import ImageFiles, open_folder, open_imagenet
from datagen.photos.groups import check_enough_groups, check_given_splits
from datagen.photos.hugging_face import HubData, is_hugging_face
from datagen.photos.image_concepts import ImageConcepts, read_image_concepts
from datagen.photos.layout import MAX_SHORT_SIDE, SHRUNK_BYTES, Layout, Origins, Pools, Published
from datagen.protocol.census import Seen, take_census
from datagen.protocol.source import Census, Description, Group, Sample, Split
from datagen.storage.folder import Folder
from datagen.storage.result import keep_intact
from datagen.tables.settings import Columns, Names, SplitWords, as_list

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
    splits: SplitWords = SplitWords()  # noqa: RUF009 (frozen)
    tables: list[str] | None = None
    ignore: Names = None
    blank: str = "auto"
    held_out: list[dict[str, str]] = field(default_factory=list)
    top: str = "auto"
    fewest: int = 2
    """Classes, or domains. A saved model may be taught a single one."""
    finds_ties: bool = True
    """False divides as format 3 did, which kept together only equal files and the column that a setting names."""
    greys: GreyScale | None = None
    """The scale of greys of more than 8 bits. `describe` finds it, unless a saved model has given its own."""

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
        self._divided: dict[str, list[Pools] | None] = {}
        if self.attribute_threshold and not (
            self.kind == "cub200" or self.image_concepts or self.columns.concepts
        ):
            raise UserError(
                "`data.attribute_threshold` needs `data.image_concepts`. Give that, or remove it."
            )

    def describe(self) -> Description:
        layout = self._open()
        names = layout.classes if layout.domains else layout.classes[: self.classes]
        titles = _titles(layout, names)
        present = [layout.photos(index) for index in range(len(names))]
        labels = self._labels(layout)
        self._kept = (layout, labels) if isinstance(layout, _FOUND_BY_SEARCH) or self.table else None
        images = Inspection(list(map(_all_of, present)), layout.encoded, Folder(self.memos))
        self.originals, self._divided, held_out = images.originals, {}, HeldOut(self.held_out, labels)
        chosen = [self._choose(layout, index, pools, held_out) for index, pools in enumerate(present)]
        used = list(chain.from_iterable(map(_all_of, chosen)))
        images.check(used, layout.origin_of)
        self.greys = self.greys or images.grey_range(_training_photos(chosen))
        concepts, vocabulary = self._concepts(layout, labels, names, chosen)
        content = _content(chosen, labels, self.greys)
        sizes = [min(photo.size, SHRUNK_BYTES) for photo in used]
        subset = _subset_notes(layout.published, chosen)
        census = self._census(titles, names, chosen, present, layout.origins)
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
            notes=[*subset, *layout.notes, *(labels.notes if labels else ()), *held_out.notes(chosen)],
            aliases={name: layout.aliases.get(name, []) for name in layout.classes},
            numbers=dict(layout.numbers),
            skipped=_unless_of(labels, layout.skipped),
            partial=bool(subset),
            census=census,
            domains=list(layout.domains),
            columns=_columns(layout, labels),
            held_out=held_out.combinations,
            is_benchmark=layout.is_benchmark,
            is_square=images.of(used).all_are_square(),
            greys=self.greys,
        )

    def _census(
        self, titles: list[str], names: list[str], chosen: list[Pools], present: list[Pools], origins: Origins
    ) -> Census:
        labels = {name: label for label, name in enumerate(names)}

        def seen(classes: list[Pools]) -> list[Seen]:
            return [
                Seen(
                    index,
                    split,
                    labels[names[index]],
                    self.original(photo),
                    printable(photo.path),
                    origins.get(photo.path, ()),
                )
                for index, pools in enumerate(classes)
                for split, photos in pools.items()
                for photo in photos
            ]

        used = seen(chosen)
        kept = {each.name for each in used}
        return take_census("classes", titles, used, (each for each in seen(present) if each.name not in kept))

    def _concepts(
        self, layout: Layout, labels: ImageConcepts | None, names: list[str], chosen: list[Pools]
    ) -> tuple[dict[str, list[str]] | None, list[str] | None]:
        """Each class's list, and the whole vocabulary, where the data set has them."""
        concepts = layout.class_concepts and {name: layout.class_concepts[name] for name in names}
        vocabulary = layout.all_concepts
        if labels and (self.table or self.kind != "cub200" or layout.has_image_concepts):
            concepts = {
                name: usual_concepts(labels, pools["train"], self.attribute_threshold)
                for name, pools in zip(names, chosen, strict=True)
            }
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
            return Sample(
                split, layout.load(photo, self.greys), index, scene=printable(photo.path), concepts=concepts
            )

        chosen = self._choose(layout, index, layout.photos(index), HeldOut(self.held_out, labels))
        samples = (sample(split, photo) for split, photos in chosen.items() for photo in photos)
        return Group(samples, partly_labelled=True)

    def _labels(self, layout: Layout) -> ImageConcepts | None:
        tables = [self.table] if self.table else layout.concept_tables
        if not (self.image_concepts or self.columns.concepts or layout.has_image_concepts):
            return None
        if len(tables) > 1:
            raise UserError(
                f"Both {tables[0]} and {tables[1]} may hold each image's concepts. Give `data.image_concepts` one "
                "table with all of them."
            )
        if not tables:
            return layout.image_concepts()
        photos = [
            photo.path for index in range(len(layout.classes)) for photo in _all_of(layout.photos(index))
        ]
        return read_image_concepts(tables[0], photos, self.columns, self.blank)

    def _choose(self, layout: Layout, index: int, pools: Pools, held_out: HeldOut) -> Pools:
        key = content_key(self.seed, self.val_size, self.val_fraction, self.test_fraction)
        if self.hold_out and key not in self._divided:
            self._divided[key] = self._divided_together(layout)
        if self.hold_out and (together := self._divided[key]):
            pools = together[index]
        what = _class_in_words(layout, index)
        return held_out.removed_from(self.divide(pools, what), what)

    def _divided_together(self, layout: Layout) -> list[Pools] | None:
        """None where each class can be divided on its own, so that its splits do not depend on the others."""
        has_groups = layout.origins and (self.finds_ties or not layout.group_columns)
        if not has_groups and (not self.finds_ties or "test" in layout.photos(0)):
            return None
        names = layout.classes if layout.domains else layout.classes[: self.classes]
        present = [layout.photos(index) for index in range(len(names))]
        if has_groups:
            check_given_splits(layout, present, self.columns)
            divided = self.divide_together(present, layout.origins)
            check_enough_groups(layout, divided, self.columns)
            return divided
        return self.divide_together(present, {}) if self._would_part_copies(layout, present) else None

    def _would_part_copies(self, layout: Layout, present: list[Pools]) -> bool:
        """Whether dividing each class on its own puts copies in several classes into several splits."""
        splits: dict[str, Split] = {}
        for index, pools in enumerate(present):
            for split, photos in self.divide(pools, _class_in_words(layout, index)).items():
                if any(splits.setdefault(self.original(photo), split) != split for photo in photos):
                    return True
        return False

    def _open(self) -> Layout:
        try:
            if self.path and is_hugging_face(self.path):
                return HubData(self.path, self.columns, self.downloads.absolute(), self.fewest)
            if self.kind != "folder" and self.columns.concepts and not self.table:
                raise UserError("`data.columns.concepts` needs a table. Name it in `data.image_concepts`.")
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
            return self._open_folder()
        except OSError as error:
            raise unreadable(self.folder, error) from error

    def _open_folder(self) -> Layout:
        reading = FolderOptions(
            self.memos,
            self.columns,
            self.splits,
            self.tables,
            self.top,
            as_list(self.ignore),
            self.table,
            self.fewest,
        )
        if self.top == "domains":
            return DomainFolders(self.folder, reading, self.classes)
        return open_folder(self.folder, reading)


def pending_download(kind: str, path: str | None, downloads: Path) -> Download | None:
    """What must be fetched before `describe`, if anything. Asking uses no network."""
    if path is not None or kind not in OFFICIAL or (downloads / kind).is_dir():
        return None
    return Download(*OFFICIAL[kind], folder=downloads.absolute() / kind)


def _all_of(pools: Pools) -> list[Photo]:
    return [photo for photos in pools.values() for photo in photos]


def _training_photos(classes: list[Pools]) -> list[Photo]:
    return [photo for pools in classes for photo in pools["train"]]


def _titles(layout: Layout, names: list[str]) -> list[str]:
    return [f"{domain}/{name}" for domain, name in zip(layout.domains, names, strict=False)] or names


def _class_in_words(layout: Layout, index: int) -> str:
    return f"The class {layout.classes[index]!r} in {layout.where(index)}"


def _content(chosen: list[Pools], labels: ImageConcepts | None, greys: GreyScale | None) -> list[str]:
    """What stands for the chosen photographs, and their own concept labels, in the data set's key."""
    content = [
        content_key({split: [(printable(p.path), p.digest) for p in pools[split]] for split in pools})
        for pools in chosen
    ]
    if greys:
        content.append(content_key("greys", greys))
    if labels:
        rows = [[labels.of(photo.path).tobytes().hex() for photo in _all_of(pools)] for pools in chosen]
        content.append(content_key(labels.concepts, rows))
    return content


def _columns(layout: Layout, labels: ImageConcepts | None) -> list[str]:
    own = labels.roles if labels else []
    return [
        *(text for text in layout.columns if not (labels and text.startswith(f"{labels.path.name}:"))),
        *own,
    ]


def _unless_of(labels: ImageConcepts | None, skipped: Sequence[str]) -> list[str]:
    """Columns that hold concepts are read after all."""
    return [text for text in skipped if not (labels and text.startswith(f"Columns of {labels.path.name} "))]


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


def _span(chosen: list[Pools], split: Split) -> str:
    sizes = [len(pools[split]) for pools in chosen]
    return f"{min(sizes):,}" if min(sizes) == max(sizes) else f"{min(sizes):,} to {max(sizes):,}"
