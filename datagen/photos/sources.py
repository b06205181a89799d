"""A manifest as a `Source`: one group for each class, divided into train, validation and test."""

from dataclasses import dataclass, field, fields, replace
from itertools import chain
from pathlib import Path

from datagen.common.errors import UserError
from datagen.common.keys import content_key
from datagen.files.digests import Photo
from datagen.files.greys import GreyScale
from datagen.files.inspection import Inspection
from datagen.files.listing import printable
from datagen.manifest.checks import check_given_splits, too_few_groups
from datagen.manifest.image_concepts import ImageConcepts
from datagen.manifest.settings import Settings, SplitsFrom
from datagen.manifest.stores import MAX_SHORT_SIDE, SHRUNK_BYTES
from datagen.manifest.table import Cell, Manifest, Pools, Published
from datagen.photos.concept_use import HeldOut, usual_concepts
from datagen.photos.division import Division
from datagen.photos.readers import OFFICIAL, read_manifest
from datagen.protocol.census import Seen, take_census
from datagen.protocol.source import Census, Description, Group, Sample, Split
from datagen.storage.folder import Folder
from datagen.tables.settings import Columns, Names, SplitWords

VERSION = 1


@dataclass
class PhotoSource(Division):
    """The data set in `path`, or without one the download that `pending_download` offers to fetch first.

    From `image_concepts` to `fewest`, the fields are those of `Settings`.
    """

    kind: str
    path: str | None
    downloads: Path
    classes: int | None = None
    """Keep at most the first so many."""
    attribute_threshold: float = 0.0
    """A class has the concepts of more than this percentage of its annotations."""
    held_out: list[dict[str, str]] = field(default_factory=list)
    image_concepts: bool | str = False
    blank: str = "auto"
    layout: Names = None
    top: str = "auto"
    ignore: Names = None
    tables: Names = None
    listed_only: bool | None = None
    columns: Columns = Columns()  # noqa: RUF009 (frozen)
    splits: SplitWords = SplitWords()  # noqa: RUF009 (frozen)
    splits_from: SplitsFrom = "auto"
    fewest: int = 2
    finds_ties: bool = True
    """False keeps together only equal files and the column that a setting names."""
    greys: GreyScale | None = None
    """The scale of greys of more than 8 bits. `describe` finds it, unless a saved model has given its own."""

    def __post_init__(self) -> None:
        if self.path is None and self.kind not in OFFICIAL:
            raise UserError(f"The data set {self.kind!r} cannot be downloaded. Give its folder with --data.")
        # Workers do not share the driver's working directory.
        self.downloads, self.memos = self.downloads.absolute(), self.downloads.absolute() / "digests"
        self._manifest: Manifest | None = None
        self._divided: dict[str, list[Pools] | None] = {}

    @property
    def settings(self) -> Settings:
        return Settings(**{each.name: getattr(self, each.name) for each in fields(Settings)})

    @property
    def manifest(self) -> Manifest:
        """It is read once, and goes to the workers with the source."""
        if self._manifest is None:
            self._manifest = read_manifest(
                self.kind, self.path, self.settings, self.downloads, self.attribute_threshold
            )
        return self._manifest

    @property
    def _cells(self) -> list[Cell]:
        cells = self.manifest.cells
        return cells if self.classes is None else [cell for cell in cells if cell.label < self.classes]

    def describe(self) -> Description:
        self._manifest, self._divided = None, {}
        manifest, cells = self.manifest, self._cells
        labels, held_out = manifest.concepts, HeldOut(self.held_out, manifest.concepts)
        present = list(map(self._photos, cells))
        images = self._inspected(present)
        chosen = [self._choose(index, pools, held_out) for index, pools in enumerate(present)]
        used = list(chain.from_iterable(map(_all_of, chosen)))
        if images:
            images.check(used, manifest.store.origin_of)
            self.greys = self.greys or images.grey_range(_training_photos(chosen))
        concepts, titles = self._class_concepts(chosen), [cell.title for cell in cells]
        content, subset = _content(chosen, labels, self.greys), _subset_notes(manifest.published, chosen)
        description = Description(
            kind="domains" if manifest.domains else "classes",
            fingerprint=content_key("photos", VERSION, MAX_SHORT_SIDE, titles, content, concepts),
            groups=[cell.name for cell in cells],
            images=len(used),
            class_concepts=concepts,
            image_bytes=sum(min(photo.size, SHRUNK_BYTES) for photo in used) // len(used),
            partial=bool(subset) or (self.kind != "folder" and not manifest.is_benchmark),
            census=self._census(chosen, present),
            held_out=held_out.combinations,
            is_square=not images or images.of(used).all_are_square(),
            greys=self.greys,
        )
        return self._with_what_was_read(description, subset, held_out.notes(chosen))

    def _with_what_was_read(
        self, description: Description, subset: list[str], held_out: list[str]
    ) -> Description:
        """The fields that the manifest alone gives. `subset` and `held_out` are notes."""
        manifest, labels, kept = self.manifest, self.manifest.concepts, {cell.label for cell in self._cells}
        experiences = (
            [label for label in classes if label in kept] for classes in manifest.classes_by_experience()
        )
        return replace(
            description,
            concepts=labels.concepts if labels else [],
            labelled_by_sample=bool(labels),
            all_concepts=manifest.all_concepts,
            notes=[*subset, *manifest.remarks.notes, *(labels.notes if labels else ()), *held_out],
            aliases={name: manifest.classes.aliases.get(name, []) for name in manifest.classes.names},
            numbers=dict(manifest.classes.numbers),
            skipped=list(manifest.remarks.skipped),
            domains=[cell.domain for cell in self._cells if cell.domain],
            columns=[*manifest.remarks.columns, *(labels.roles if labels else ())],
            is_benchmark=manifest.is_benchmark,
            experiences=list(filter(None, experiences)),
            field_order=[label for label in manifest.field_order if label in kept],
            features=manifest.store.features,
        )

    def read_group(self, index: int) -> Group:
        store, labels = self.manifest.store, self.manifest.concepts

        def sample(split: Split, photo: Photo) -> Sample:
            concepts = tuple(labels.of(photo.path).tolist()) if labels else ()
            return Sample(
                split, store.load(photo, self.greys), index, scene=printable(photo.path), concepts=concepts
            )

        chosen = self._choose(index, self._photos(self._cells[index]), HeldOut(self.held_out, labels))
        samples = (sample(split, photo) for split, photos in chosen.items() for photo in photos)
        return Group(samples, partly_labelled=True)

    def _photos(self, cell: Cell) -> Pools:
        batch, store = cell.domain + self.manifest.classes.labels[cell.label], self.manifest.store
        return {
            split: store.photos(files, self.memos, f"{split} {batch}") for split, files in cell.files.items()
        }

    def _inspected(self, present: list[Pools]) -> Inspection | None:
        """It also finds the near copies. Feature vectors have none."""
        if self.manifest.store.features:
            return None
        images = Inspection(list(map(_all_of, present)), self.manifest.store.encoded, Folder(self.memos))
        self.originals = images.originals
        return images

    def _census(self, chosen: list[Pools], present: list[Pools]) -> Census:
        cells, origins = self._cells, self.manifest.groups.origins

        def seen(classes: list[Pools]) -> list[Seen]:
            return [
                Seen(
                    index,
                    split,
                    cells[index].label,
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
        left_out = (each for each in seen(present) if each.name not in kept)
        return take_census("classes", [cell.title for cell in cells], used, left_out)

    def _class_concepts(self, chosen: list[Pools]) -> dict[str, list[str]] | None:
        """The data set's own lists, or else those that follow from its training images' labels."""
        listed, labels, threshold = (
            self.manifest.class_concepts,
            self.manifest.concepts,
            self.attribute_threshold,
        )
        if listed:
            concepts = {cell.name: listed[cell.name] for cell in self._cells}
        elif labels:
            pairs = zip(self._cells, chosen, strict=True)
            concepts = {cell.name: usual_concepts(labels, pools["train"], threshold) for cell, pools in pairs}
        elif threshold:
            raise UserError(
                "`data.attribute_threshold` needs `data.image_concepts`. Give that, or remove it."
            )
        else:
            return None
        for name in (name for name, listed in concepts.items() if threshold and not listed):
            raise UserError(
                f"The class {name!r} has no attribute above {threshold:g}%. Lower attribute_threshold."
            )
        return concepts

    def _choose(self, index: int, pools: Pools, held_out: HeldOut) -> Pools:
        key = content_key(self.seed, self.val_size, self.val_fraction, self.test_fraction)
        if self.hold_out and key not in self._divided:
            self._divided[key] = self._divided_together()
        if self.hold_out and (together := self._divided[key]):
            pools = together[index]
        what = self._in_words(self._cells[index])
        return self.manifest.store.in_order(held_out.removed_from(self.divide(pools, what), what))

    def _divided_together(self) -> list[Pools] | None:
        """None where each class can be divided on its own, so that its splits do not depend on the others."""
        manifest, cells, groups = self.manifest, self._cells, self.manifest.groups
        has_groups = groups.origins and (self.finds_ties or not groups.are_recognised)
        if not has_groups and (not self.finds_ties or "test" in cells[0].files):
            return None
        present = list(map(self._photos, cells))
        if not has_groups:
            return self.divide_together(present, {}) if self._would_part_copies(present) else None
        check_given_splits(manifest, cells, self.columns)
        divided = self.divide_together(present, groups.origins)
        for cell, pools in zip(cells, divided, strict=True):
            for split in (split for split, photos in pools.items() if not photos):
                raise too_few_groups(manifest, cell, split, self.columns)
        return divided

    def _would_part_copies(self, present: list[Pools]) -> bool:
        """Whether dividing each class on its own puts copies in several classes into several splits."""
        splits: dict[str, Split] = {}
        for cell, pools in zip(self._cells, present, strict=True):
            for split, photos in self.divide(pools, self._in_words(cell)).items():
                if any(splits.setdefault(self.original(photo), split) != split for photo in photos):
                    return True
        return False

    def _in_words(self, cell: Cell) -> str:
        return f"The class {cell.title!r} in {self.manifest.root}"


def _all_of(pools: Pools) -> list[Photo]:
    return [photo for photos in pools.values() for photo in photos]


def _training_photos(classes: list[Pools]) -> list[Photo]:
    return [photo for pools in classes for photo in pools["train"]]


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
