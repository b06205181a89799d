"""A Hugging Face data set, by its name on the hub or as a folder of its files, through the `datasets` library."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from datagen.common.errors import UserError, suggest
from datagen.common.keys import content_key
from datagen.files.digests import Photo
from datagen.files.listing import files_under, is_image, natural, split_of
from datagen.files.names import counted, name_key, tidy
from datagen.photos.class_names import name_classes
from datagen.photos.groups import is_a_grouping, origins_from
from datagen.photos.hub_files import PREFIX, load_parts, read_file
from datagen.photos.image_concepts import ImageConcepts, check_count
from datagen.photos.layout import Layout, Pools
from datagen.protocol.source import NOT_KNOWN, Split
from datagen.storage.folder import Folder
from datagen.tables.roles import names_a_group
from datagen.tables.settings import Columns, as_list
from datagen.tables.words import CLASS_HEADERS, header_key, parse_flag


def is_hugging_face(path: str) -> bool:
    """`hf:NAME`, a Parquet file, or a folder with Parquet or Arrow files and no image below its top."""
    folder = Path(path).expanduser()
    if path.startswith(PREFIX) or not folder.is_dir():
        return path.startswith(PREFIX) or folder.suffix == ".parquet"
    found = False
    for file in files_under(folder):
        if is_image(file) and file.parent != folder:
            return False
        found = found or (file.suffix in (".parquet", ".arrow") and file.stem not in ("metadata", "labels"))
    return found


_Rows = dict[Split, list[tuple[str, int]]]
"""The rows of one class by split, each as the name of the data set's part and a position in it."""


class HubData(Layout):
    """A photograph's path is `SPLIT/ROW`."""

    def __init__(self, path: str, columns: Columns, downloads: Path, fewest: int) -> None:
        self.name, self.root, self.memos = path, Path(path), Folder(downloads / "digests")
        parts = load_parts(path, downloads / "datasets")
        features = next(iter(parts.values())).features
        self.skipped: list[str] = []
        label = self._choose_columns(features, columns)
        splits = self._splits(list(parts), self.skipped)
        self.parts = {name: _undecoded(parts[name], self.image) for name in splits}
        train_first = sorted(splits, key=lambda part: splits[part] != "train")
        names = list(dict.fromkeys(name for part in train_first for name in _names_of(parts[part], label)))
        rows = self._rows_by_class(parts, splits, label)
        labels = [name for name in names if name in rows] if names else sorted(rows, key=natural)
        if len(set(map(name_key, labels))) < max(fewest, len(labels)):
            raise UserError(
                f"{path}: the column {label!r} needs two or more classes, with names that differ."
            )
        self.rows = _with_every_split([rows[each] for each in labels])
        naming = name_classes(labels, [], {name: number for number, name in enumerate(names)})
        self.classes, self.aliases, self.numbers = naming.names, naming.aliases, naming.numbers
        self.skipped += counted("Classes without rows", [name for name in names if name not in rows])
        self.digests = {name: self._digests(part) for name, part in self.parts.items()}
        self._find_groups(features, columns, label)

    @property
    def is_benchmark(self) -> bool:
        return self.name.startswith(PREFIX)

    def _choose_columns(self, features: Any, columns: Columns) -> str:
        """Find the columns of the images and the concepts, and return that of the classes."""
        if columns.split or len(as_list(columns.label)) > 1:
            raise UserError(
                f"{self.name} has its own splits and one column of classes. Remove `data.columns.split`, and "
                "name at most one column in `data.columns.label`."
            )
        self.image = self._column(features, columns.image, "image", _image_columns(features))
        given = as_list(columns.concepts)
        likely = _label_columns(features, [*given, *as_list(columns.unused)])
        label = self._column(features, next(iter(as_list(columns.label)), None), "label", likely)
        self.concept_columns = [self._column(features, name, "concepts", []) for name in given]
        self.has_image_concepts = bool(given)
        if not hasattr(features[label], "dtype") or features[label].dtype in ("list", "dict"):
            raise UserError(
                f"{self.name}: the column {label!r} holds several values. Give `data.columns.label` another."
            )
        return label

    def _find_groups(self, features: Any, columns: Columns, label: str) -> None:
        """It also describes the columns, whose roles are then all known."""
        free = [name for name in features if name not in (self.image, label, *self.concept_columns)]
        if columns.group:
            values = {columns.group: self._cells(self._column(features, columns.group, "group", []))}
        else:
            values = self._recognised_groups([name for name in free if name not in as_list(columns.unused)])
            self.group_columns = list(values)
        self.origins = origins_from(values.items())
        roles = {
            "file": [self.image],
            "label": [label],
            "group": list(values),
            "concepts": self.concept_columns,
        }
        self.columns = ["; ".join(f"{role} = {', '.join(own)}" for role, own in roles.items() if own)]
        if unread := [name for name in free if name not in values]:
            self.skipped.insert(0, f"Columns of {self.name} that are not read: {', '.join(unread)}.")

    def _recognised_groups(self, free: Sequence[str]) -> dict[str, dict[str, str]]:
        named = {name: self._cells(name) for name in free if names_a_group(name)}
        classes = [[f"{part}/{row}" for rows in own.values() for part, row in rows] for own in self.rows]
        return {name: own for name, own in named.items() if is_a_grouping(own, classes)}

    def _cells(self, column: str) -> dict[str, str]:
        """By path, those that are filled."""
        return {
            f"{name}/{row}": str(cell)
            for name, part in self.parts.items()
            for row, cell in enumerate(part.with_format("arrow")[:][column].to_pylist())
            if cell not in (None, "")
        }

    def _rows_by_class(self, parts: Any, splits: dict[str, Split], label: str) -> dict[str, _Rows]:
        rows: dict[str, _Rows] = {}
        unlabelled = []
        for part, split in splits.items():
            names = _names_of(parts[part], label)
            for row, value in enumerate(parts[part].with_format("arrow")[:][label].to_pylist()):
                if value in (None, "", -1):
                    unlabelled.append(f"{part}/{row}")
                elif names and value not in range(len(names)):
                    raise UserError(
                        f"{self.name}, {part}, row {row}: the class is {value}, and {label!r} lists only "
                        f"{len(names)} names. Correct the row, or the list."
                    )
                else:
                    own = rows.setdefault(names[value] if names else str(value), {})
                    own.setdefault(split, []).append((part, row))
        self.skipped += counted("Rows without a class", unlabelled)
        return rows

    def _column(self, features: Any, given: str | None, key: str, likely: Sequence[str]) -> str:
        if given is not None and given not in features:
            raise UserError(
                f"`data.columns.{key}`: {self.name} has no column {given!r}. {suggest(given, features)}"
            )
        if given is None and len(likely) != 1:
            choice = ", ".join(likely or features)
            raise UserError(
                f"{self.name}: which column is the {key}? Set `data.columns.{key}` to one of: {choice}."
            )
        return given or likely[0]

    def _splits(self, names: list[str], skipped: list[str]) -> dict[str, Split]:
        if len(names) == 1:
            return {names[0]: "train"}
        found: dict[Split, str] = {}
        for name in sorted(names, key=len):
            if not (split := split_of(name)) or found.setdefault(split, name) != name:
                skipped.append(f"The split {name!r} of {self.name} is not used.")
        if "train" not in found:
            raise UserError(f"{self.name} has no split called train, only {', '.join(names)}. Rename one.")
        return {name: split for split, name in found.items()}

    def _digests(self, part: Any) -> list[tuple[str, int]]:
        memo = f"{content_key([file['filename'] for file in part.cache_files], part._fingerprint, self.image)}.json"
        with suppress(OSError, ValueError, KeyError):
            return self.memos.read_sealed(memo)["rows"]
        images = (self._bytes(cell) for batch in part.iter(64) for cell in batch[self.image])
        rows = [(hashlib.sha256(data).hexdigest()[:32], len(data)) for data in images]
        with suppress(OSError, UserError):  # Without a memo the next run is only slower.
            self.memos.write_sealed(memo, {"rows": rows})
        return rows

    def _bytes(self, cell: Any) -> bytes:
        data = cell.get("bytes") if isinstance(cell, dict) else cell
        if not data and isinstance(cell, dict) and cell.get("path"):
            data = read_file(cell["path"])
        if not isinstance(data, bytes):
            problem = f"the column {self.image!r} holds {cell!r:.80}, which is no image"
            raise UserError(f"{self.name}: {problem}. Remove that row, or set `data.columns.image`.")
        return data

    def photos(self, index: int) -> Pools:
        return {
            split: [Photo(f"{name}/{row}", *self.digests[name][row]) for name, row in rows]
            for split, rows in self.rows[index].items()
        }

    def encoded(self, photo: Photo) -> bytes:
        name, _, row = photo.path.rpartition("/")
        return self._bytes(self.parts[name][int(row)][self.image])

    def origin_of(self, photo: Photo) -> object:
        name, _, row = photo.path.rpartition("/")
        return f"{self.name}, {name}, row {row}"

    def image_concepts(self) -> ImageConcepts:
        if not self.concept_columns:
            raise UserError(f"Name the columns of {self.name} that hold concepts in `data.columns.concepts`.")
        said = {column: dict(self._said_in(column)) for column in self.concept_columns}
        names = {
            column: {name for row in rows.values() for name in row or ()} for column, rows in said.items()
        }
        check_count(self.name, concepts := sorted(set().union(*names.values())))
        place = {name: at for at, name in enumerate(concepts)}
        labels: dict[str, np.ndarray] = {}
        for column, rows in said.items():
            for path, row in rows.items():
                own = labels.setdefault(path, np.zeros(len(concepts), np.int8))
                for name in names[column] if row is None else filter(row.get, row):
                    own[place[name]] = NOT_KNOWN if row is None else 1
        return ImageConcepts(self.root, concepts, labels)

    def _said_in(self, column: str) -> Iterator[tuple[str, dict[str, bool] | None]]:
        """For each photograph. None where the cell is empty, or holds a class label's -1."""
        for name, part in self.parts.items():
            kind = part.features[column]
            names = getattr(getattr(kind, "feature", kind), "names", None)
            for row, cell in enumerate(part.with_format("arrow")[:][column].to_pylist()):
                is_empty = cell is None or (names and cell == -1)
                where = f"{self.name}, {name}, row {row}"
                yield f"{name}/{row}", None if is_empty else _concepts_in(cell, column, names, where)


def _names_of(part: Any, column: str) -> list[str]:
    """Those of the column's numbers, if it has any. Each split has a list of its own."""
    return getattr(part.features[column], "names", None) or []


def _concepts_in(cell: Any, column: str, names: Sequence[str] | None, where: str) -> dict[str, bool]:
    """A list of names, a map of flags, one value of a kind such as `colour`, or a flag. -1 is a no."""
    if isinstance(cell, list) and (names or all(isinstance(each, str) for each in cell)):
        return {tidy(names[each] if names else each): True for each in cell}
    if isinstance(cell, dict):
        return {
            k: v for name, inner in cell.items() for k, v in _concepts_in(inner, name, None, where).items()
        }
    if isinstance(cell, list):
        raise UserError(f"{where}: the list in {column!r} names no concept. Give each concept a column.")
    with suppress(UserError):
        word = names[cell] if names and cell not in (None, -1) else cell
        return {tidy(column): word not in (None, -1) and parse_flag(str(word))}
    if isinstance(word, str):
        return {tidy(f"{column}: {word}"): True}
    raise UserError(f"{where}: {column!r} is {cell!r}, which is neither true nor false. Write 1 or 0.")


def _image_columns(features: Any) -> list[str]:
    images = [name for name, kind in features.items() if type(kind).__name__ == "Image"]
    raw = (
        name
        for name, kind in features.items()
        if (isinstance(kind, dict) and "bytes" in kind)
        or getattr(kind, "dtype", "") in ("binary", "large_binary")
    )
    return images or list(raw)


def _label_columns(features: Any, taken: Sequence[str]) -> list[str]:
    free = [name for name in features if name not in taken]
    named = [name for name in free if header_key(name) in CLASS_HEADERS[:-1]]
    typed = [name for name in free if type(features[name]).__name__ == "ClassLabel"]
    return [name for name in named if name in typed] or typed or named


def _undecoded(part: Any, column: str) -> Any:
    kind = part.features[column]
    return part.cast_column(column, type(kind)(decode=False)) if type(kind).__name__ == "Image" else part


def _with_every_split(classes: list[_Rows]) -> list[_Rows]:
    """Each class gets every split that any has. Without a test split, the validation split is one."""
    present = {split for own in classes for split in own}
    for own in classes:
        for split in {"train", *present}:
            own.setdefault(split, [])
        if "test" not in present and "val" in present:
            own["test"] = own.pop("val")
    return classes
