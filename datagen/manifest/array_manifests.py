"""The manifest of a file of arrays, whose rows are images or feature vectors."""

import hashlib
import io
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from datagen.common.errors import UserError, suggest
from datagen.files.digests import Photo
from datagen.files.greys import GreyScale
from datagen.files.listing import natural, split_of
from datagen.files.matching import is_number
from datagen.files.names import counted, name_key
from datagen.manifest.array_samples import ArraySamples, as_image, samples_in
from datagen.manifest.arrays import NAMES
from datagen.manifest.class_names import ClassNames, name_classes
from datagen.manifest.columns import is_a_grouping
from datagen.manifest.folder import checked
from datagen.manifest.image_concepts import ImageConcepts, check_count
from datagen.manifest.questions import settled
from datagen.manifest.settings import Settings
from datagen.manifest.splits import meanings
from datagen.manifest.stores import Store
from datagen.manifest.table import Groups, Manifest, Remarks, Row, experiences_of
from datagen.protocol.source import Split
from datagen.tables.roles import names_a_group
from datagen.tables.settings import as_list

_READ = {"features", "images", "labels", "split", "domain", "experience", "concepts", *NAMES}


class _Rows(Store):
    """A sample goes by the number of its row, from 0."""

    def photos(self, files: Sequence[str], memos: Path, batch: str) -> list[Photo]:
        values = samples_in(self.root).values
        shape = str(values.shape[1:]).encode()
        rows = ((file, values[int(file)].tobytes()) for file in files)
        return [Photo(file, hashlib.sha256(shape + row).hexdigest()[:32], len(row)) for file, row in rows]

    def origin_of(self, photo: Photo) -> object:
        return f"{self.root}, row {photo.path}"

    def _row(self, photo: Photo) -> np.ndarray:
        return samples_in(self.root).values[int(photo.path)]


class _ImageRows(_Rows):
    def encoded(self, photo: Photo) -> bytes:
        as_image(self._row(photo)).save(encoded := io.BytesIO(), "PNG", compress_level=1)
        return encoded.getvalue()


class _FeatureRows(_Rows):
    unit = "samples"

    def __init__(self, root: Path, features: int) -> None:
        self.root, self.features = root, features

    def in_order(self, pools: dict[Split, list[Photo]]) -> dict[Split, list[Photo]]:
        """The file's, so that a run on exported features draws the batches of the run that they came from."""
        return {split: sorted(photos, key=lambda photo: int(photo.path)) for split, photos in pools.items()}

    def load(self, photo: Photo, greys: GreyScale | None = None) -> bytes:
        return self._row(photo).tobytes()


def read_array_file(path: Path, settings: Settings) -> Manifest:
    return settled(lambda reading: checked(_manifest(samples_in(path), reading), reading), settings)


def _manifest(samples: ArraySamples, settings: Settings) -> Manifest:
    if "task" in samples.arrays:
        raise UserError(
            f"{samples.path} has an array `task`. Call it `experience` or `domain`, or remove it."
        )
    classes, rows = _rows(samples, settings)
    groups, concepts = _groups(samples, rows, settings), _concepts(samples)
    store = (
        _FeatureRows(samples.path, samples.values.shape[1])
        if samples.has_features
        else _ImageRows(samples.path)
    )
    return Manifest(
        store,
        classes,
        rows,
        groups,
        experiences_of(samples.path, rows, classes, _by_file(samples.texts("experience"))),
        concepts=concepts,
        all_concepts=concepts.concepts if concepts else None,
        remarks=_remarks(samples, rows, groups),
        is_benchmark=samples.is_benchmark,
    )


def _rows(samples: ArraySamples, settings: Settings) -> tuple[ClassNames, list[Row]]:
    """Of the samples that have a class and a split."""
    labels, domains = samples.labels, samples.texts("domain")
    splits = {row: split for row, split in enumerate(row_splits(samples, settings)) if split and labels[row]}
    classes, position = _classes(samples, {labels[row] for row in splits}, settings)
    if domains and not all(domains[row] for row in splits):
        raise UserError(f"{samples.path}: `domain` has blanks. Give each row a domain.")
    domains = domains or [""] * len(labels)
    return classes, [
        Row(str(row), position[labels[row]], split, domains[row]) for row, split in splits.items()
    ]


def _remarks(samples: ArraySamples, rows: Sequence[Row], groups: Groups) -> Remarks:
    used = {row.file for row in rows}
    skipped = counted(
        "Rows without a class or a split", [row for row in map(str, range(len(samples))) if row not in used]
    )
    if unread := [key for key in samples.arrays if key not in _READ and key not in groups.columns]:
        skipped.append(f"Arrays of {samples.path.name} that are not read: {', '.join(unread)}.")
    return Remarks(notes=samples.notes, skipped=skipped)


def row_splits(samples: ArraySamples, settings: Settings) -> list[Split | None]:
    """None leaves a row out."""
    for key in (key for key in samples.arrays if split_of(key) and settings.splits_from != "seed"):
        raise UserError(
            f"{samples.path}: `{key}` may give splits. Give each row's split in an array `split` instead."
        )
    if not (words := [word.lower() for word in samples.texts("split")]):
        return ["train"] * len(samples)
    meant = meanings(Counter(words), settings, f"{samples.path}, `split`", [])
    return [meant[word] and ("train" if settings.splits_from == "seed" else meant[word]) for word in words]


def _classes(
    samples: ArraySamples, labels: set[str], settings: Settings
) -> tuple[ClassNames, dict[str, int]]:
    """Also the position of each label."""
    names, ordered = samples.names("class_names"), sorted(labels, key=natural)
    if len(labels) < settings.fewest:
        raise UserError(f"{samples.path}: `labels` has {len(labels)} classes. Give at least two.")
    if names and all(map(is_number, labels)):
        if (last := max(map(int, labels))) >= len(names):
            problem = f"`labels` goes up to {last}, and `class_names` has {len(names)} names"
            raise UserError(f"{samples.path}: {problem}. Count the classes from 0.")
        classes = name_classes(
            [names[int(part)] for part in ordered], [], {names[int(part)]: int(part) for part in ordered}
        )
    else:
        ordered = [name for name in dict.fromkeys([*names, *ordered]) if name in labels]
        classes = name_classes(ordered, [], {})
    if len(set(map(name_key, classes.names))) < len(ordered):
        raise UserError(f"{samples.path}: two classes have the same name, but for its spelling. Rename one.")
    return classes, {label: at for at, label in enumerate(ordered)}


def _by_file(values: Sequence[str]) -> dict[str, str]:
    return {str(row): value for row, value in enumerate(values) if value}


def _groups(samples: ArraySamples, rows: Sequence[Row], settings: Settings) -> Groups:
    chosen, unused = settings.columns.group, [name.lower() for name in as_list(settings.columns.unused)]
    if chosen and chosen.lower() not in samples.arrays:
        raise UserError(
            f"`data.columns.group`: {samples.path} has no array {chosen!r}. {suggest(chosen, samples.arrays)}"
        )
    keys = (
        [chosen.lower()]
        if chosen
        else [key for key in samples.arrays if names_a_group(key) and key not in unused]
    )
    labels = {row.file: row.label for row in rows}
    named = {key: _by_file(samples.texts(key)) for key in keys}
    found = {
        key: array for key, array in named.items() if chosen or key == "group" or is_a_grouping(array, labels)
    }
    return Groups(found, are_recognised=not chosen)


def _concepts(samples: ArraySamples) -> ImageConcepts | None:
    if not samples.concepts:
        return None
    names, values = samples.concepts
    check_count(samples.path, names)
    return ImageConcepts(samples.path, names, {str(row): value for row, value in enumerate(values)})
