"""CUB-200-2011 in its official layout, with its attributes as concepts."""

import re
import warnings
from dataclasses import replace
from itertools import compress
from pathlib import Path, PurePosixPath

import numpy as np

from datagen.common.errors import UserError
from datagen.files.listing import locate, subfolders
from datagen.files.names import attribute_name, display_name, name_key
from datagen.files.text import read_text
from datagen.manifest.class_names import ClassNames
from datagen.manifest.image_concepts import ImageConcepts
from datagen.manifest.stores import Store
from datagen.manifest.table import Manifest, Published, Row
from datagen.protocol.source import Split

PUBLISHED = Published("CUB-200-2011", classes=200, train=5_994, test=5_794)
_SPLITS: dict[str, Split] = {"1": "train", "0": "test"}
_EXPECTED = "CUB: the folder CUB_200_2011, with images/, images.txt, classes.txt and attributes/"
_PERCENTAGES = "attributes/class_attribute_labels_continuous.txt"
_MEND = "Restore the file from CUB_200_2011.tgz."


def is_near(path: Path) -> bool:
    """Whether it, or a folder in it, has the official layout."""
    return any(_is_root(folder) and (folder / "images").is_dir() for folder in (path, *subfolders(path)))


def _is_root(folder: Path) -> bool:
    return (folder / "images.txt").is_file()


def read_cub(path: Path, threshold: float, by_image: bool) -> Manifest:
    """A class has the attributes that more than `threshold` percent of its annotations give it."""
    root = locate(path, _is_root, _EXPECTED)
    labels = _numbered(root / "classes.txt")
    names = {id_: display_name(label) for id_, label in labels.items()}
    _check_distinct(list(names.values()), root / "classes.txt")
    numbers = {name: id_ for id_, name in names.items()}
    classes = ClassNames(list(labels.values()), list(names.values()), numbers=numbers)
    manifest = Manifest(
        Store(root), classes, _rows(root, list(names)), published=PUBLISHED, is_benchmark=True
    )
    manifest = _with_class_concepts(manifest, root, threshold)
    return replace(manifest, concepts=_image_concepts(root, _concepts(root))) if by_image else manifest


def with_attributes(manifest: Manifest, place: Path, threshold: float) -> Manifest:
    """Class folders, with the attributes in the archive's own files, if those lie beside the splits."""
    roots = [folder for folder in (place, *subfolders(place)) if (folder / _PERCENTAGES).is_file()]
    if not roots and threshold:
        raise UserError(
            f"{place} lacks CUB's attributes. Copy attributes.txt and {_PERCENTAGES} there from CUB_200_2011.tgz; "
            "or give --concepts, with --set data.attribute_threshold=0."
        )
    if not roots:
        return manifest
    numbers = {}
    for label, name in zip(manifest.classes.labels, manifest.classes.names, strict=True):
        if not (numbered := re.match(r"0*([1-9][0-9]{0,2})\.", label)):
            raise UserError(
                f"{place}: the folder {label!r} lacks its class's number, by which the attributes go. Name it as "
                "the archive does, such as 001.Black_footed_Albatross."
            )
        numbers[name] = int(numbered[1])
    manifest = replace(manifest, classes=replace(manifest.classes, numbers=numbers))
    return _with_class_concepts(manifest, roots[0], threshold)


def _with_class_concepts(manifest: Manifest, root: Path, threshold: float) -> Manifest:
    numbers, concepts = manifest.classes.numbers, _concepts(root)
    percentages = _percentages(root, len(concepts), max(numbers.values()))
    lists = {
        name: list(compress(concepts, (share > threshold for share in percentages[number - 1])))
        for name, number in numbers.items()
    }
    notes = [f"A class has the attributes above {threshold:g}%, not 0%."] if threshold else []
    remarks = replace(manifest.remarks, notes=[*manifest.remarks.notes, *notes])
    return replace(manifest, class_concepts=lists, all_concepts=concepts, remarks=remarks)


def _rows(root: Path, class_ids: list[int]) -> list[Row]:
    names = ("images.txt", "image_class_labels.txt", "train_test_split.txt")
    images, labels, splits = (root / name for name in names)
    label_of, split_of = _numbered(labels), _numbered(splits)
    positions, rows = {str(id_): at for at, id_ in enumerate(class_ids)}, []
    for id_, name in _numbered(images).items():
        relative = _posix(name)
        if relative.is_absolute() or ".." in relative.parts:
            raise UserError(f"{images}: {name!r} lies outside images/. {_MEND}")
        if label_of.get(id_) not in positions:
            raise UserError(f"{labels} gives image {id_} ({name}) no class of classes.txt. {_MEND}")
        if split_of.get(id_) not in _SPLITS:
            raise UserError(f"{splits} gives image {id_} ({name}) neither 1 nor 0. {_MEND}")
        rows.append(Row(f"images/{relative}", positions[label_of[id_]], _SPLITS[split_of[id_]]))
    return rows


def _concepts(root: Path) -> list[str]:
    for folder in (root / "attributes", root, root.absolute().parent, root.resolve().parent):
        if (path := folder / "attributes.txt").is_file():
            concepts = [attribute_name(name) for name in _numbered(path).values()]
            _check_distinct(concepts, path)
            return concepts
    raise UserError(f"attributes.txt lies neither beside {root} nor in its attributes/. {_MEND}")


def _percentages(root: Path, attributes: int, classes: int) -> list[list[float]]:
    path = root / _PERCENTAGES
    rows = []
    for number, line in _lines(path):
        try:
            row = [float(cell) for cell in line.split()]
        except ValueError:
            row = []
        if len(row) != attributes or not all(0 <= share <= 100 for share in row):
            raise UserError(f"{path}, line {number}: expected {attributes} percentages. {_MEND}")
        rows.append(row)
    if len(rows) < classes:
        raise UserError(f"{path} has {len(rows)} rows, but class ids go up to {classes}. {_MEND}")
    return rows


def _image_concepts(root: Path, concepts: list[str]) -> ImageConcepts:
    """Lines are `image attribute present certainty time`, and a few have a sixth column."""
    path, names = root / "attributes" / "image_attribute_labels.txt", _numbered(root / "images.txt")
    lines = read_text(path).split("\n")
    try:
        with warnings.catch_warnings(action="ignore"):  # An empty file is refused below.
            image, attribute, present = np.loadtxt(lines, np.int64, usecols=(0, 1, 2), ndmin=2).T
    except ValueError as error:
        raise UserError(f"{path}: expected an image, an attribute, and 1 or 0 ({error}). {_MEND}") from None
    wrong = ~np.isin(image, list(names)) | (attribute < 1) | (attribute > len(concepts)) | (present >> 1 != 0)
    if wrong.any():
        given = " ".join(str(column[wrong][0]) for column in (image, attribute, present))
        raise UserError(f"{path}: '{given}' is not a known image and attribute, and 1 or 0. {_MEND}")
    cells = np.searchsorted(list(names), image) * len(concepts) + attribute - 1
    counts = np.bincount(cells, minlength=len(names) * len(concepts))
    for cell in np.flatnonzero(counts != 1)[:1]:
        pair = f"image {list(names)[cell // len(concepts)]} and attribute {cell % len(concepts) + 1}"
        raise UserError(f"{path} has {counts[cell]} lines for {pair}, not one. {_MEND}")
    values = present[np.argsort(cells)].reshape(len(names), -1).astype(np.int8)
    paths = (f"images/{_posix(name)}" for name in names.values())
    return ImageConcepts(path, concepts, dict(zip(paths, values, strict=True)))


def _posix(name: str) -> PurePosixPath:
    return PurePosixPath(name.replace("\\", "/"))


def _lines(path: Path) -> list[tuple[int, str]]:
    return [(n, line.strip()) for n, line in enumerate(read_text(path).split("\n"), 1) if line.strip()]


def _numbered(path: Path) -> dict[int, str]:
    """A file of `ID VALUE` lines, in order of id."""
    values: dict[int, str] = {}
    for number, line in _lines(path):
        match = re.fullmatch(r"([1-9][0-9]{0,8})\s+(.+)", line)
        if not match:
            raise UserError(f"{path}, line {number}: expected an id from 1 up, then a value. {_MEND}")
        if int(match[1]) in values:
            raise UserError(f"{path}, line {number}: the id {match[1]} is used twice. {_MEND}")
        values[int(match[1])] = match[2]
    if not values:
        raise UserError(f"{path} is empty. {_MEND}")
    return dict(sorted(values.items()))


def _check_distinct(names: list[str], path: Path) -> None:
    seen = set()
    for name in names:
        if name_key(name) in seen:
            raise UserError(f"{path} lists {name!r} twice. {_MEND}")
        seen.add(name_key(name))
