"""A Hugging Face data set, by its name on the hub or as a folder of its files, through the `datasets` library."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from datagen.common.errors import UserError, suggest
from datagen.common.keys import content_key
from datagen.files.digests import Photo
from datagen.files.listing import files_under, is_image, natural, split_of
from datagen.files.names import counted, name_key, tidy
from datagen.manifest.class_names import name_classes
from datagen.manifest.columns import is_a_grouping
from datagen.manifest.hub_files import PREFIX, load_parts, read_file
from datagen.manifest.image_concepts import ImageConcepts, check_count
from datagen.manifest.settings import Settings
from datagen.manifest.stores import Store
from datagen.manifest.table import Groups, Manifest, Remarks, Row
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


class _Parts(Store):
    """A photograph goes by `PART/ROW`."""

    def __init__(self, name: str, parts: Mapping[str, Any], column: str) -> None:
        self.root, self._name, self._column = Path(name), name, column
        self._parts = {title: _undecoded(part, column) for title, part in parts.items()}
        self._digests: dict[str, list[tuple[str, int]]] = {}

    def photos(self, files: Sequence[str], memos: Path, batch: str) -> list[Photo]:
        self._digests = self._digests or {
            name: self._hashed(part, Folder(memos)) for name, part in self._parts.items()
        }
        places = (file.rpartition("/") for file in files)
        return [Photo(f"{part}/{row}", *self._digests[part][int(row)]) for part, _, row in places]

    def encoded(self, photo: Photo) -> bytes:
        part, _, row = photo.path.rpartition("/")
        return self._bytes(self._parts[part][int(row)][self._column])

    def origin_of(self, photo: Photo) -> object:
        part, _, row = photo.path.rpartition("/")
        return f"{self._name}, {part}, row {row}"

    def _hashed(self, part: Any, memos: Folder) -> list[tuple[str, int]]:
        files = [file["filename"] for file in part.cache_files]
        memo = f"{content_key(files, part._fingerprint, self._column)}.json"
        with suppress(OSError, ValueError, KeyError):
            return memos.read_sealed(memo)["rows"]
        images = (self._bytes(cell) for batch in part.iter(64) for cell in batch[self._column])
        rows = [(hashlib.sha256(data).hexdigest()[:32], len(data)) for data in images]
        with suppress(OSError, UserError):  # Without a memo the next run is only slower.
            memos.write_sealed(memo, {"rows": rows})
        return rows

    def _bytes(self, cell: Any) -> bytes:
        data = cell.get("bytes") if isinstance(cell, dict) else cell
        if not data and isinstance(cell, dict) and cell.get("path"):
            data = read_file(cell["path"])
        if not isinstance(data, bytes):
            problem = f"the column {self._column!r} holds {cell!r:.80}, which is no image"
            raise UserError(f"{self._name}: {problem}. Remove that row, or set `data.columns.image`.")
        return data


def read_hub_data(path: str, settings: Settings, downloads: Path) -> Manifest:
    return _HubData(path, load_parts(path, downloads / "datasets"), settings).manifest()


class _HubData:
    def __init__(self, name: str, parts: Mapping[str, Any], settings: Settings) -> None:
        self.name, self.settings, self.skipped = name, settings, list[str]()
        self.features = next(iter(parts.values())).features
        self._choose_columns(settings.columns)
        self.splits = self._splits(list(parts))
        self.parts = {part: parts[part] for part in self.splits}

    def manifest(self) -> Manifest:
        train_first = sorted(self.parts, key=lambda part: self.splits[part] != "train")
        names = list(
            dict.fromkeys(name for part in train_first for name in _names_of(self.parts[part], self.label))
        )
        labels = self._labels()
        present = set(labels.values())
        classes = [name for name in names if name in present] if names else sorted(present, key=natural)
        if len(set(map(name_key, classes))) < max(self.settings.fewest, len(classes)):
            raise UserError(
                f"{self.name}: the column {self.label!r} needs two or more classes, with names that differ."
            )
        self.skipped += counted("Classes without rows", [name for name in names if name not in present])
        position, is_drawn = (
            {name: at for at, name in enumerate(classes)},
            self.settings.splits_from == "seed",
        )
        rows = [
            Row(file, position[label], "train" if is_drawn else self.splits[file.rpartition("/")[0]])
            for file, label in labels.items()
        ]
        groups, concepts = self._groups(labels), self._concepts()
        return Manifest(
            _Parts(self.name, self.parts, self.image),
            name_classes(classes, [], {name: number for number, name in enumerate(names)}),
            rows,
            groups,
            concepts=concepts,
            all_concepts=concepts.concepts if concepts else None,
            remarks=self._remarks(groups),
            is_benchmark=self.name.startswith(PREFIX) and not is_drawn,
        )

    def _choose_columns(self, columns: Columns) -> None:
        if columns.split or len(as_list(columns.label)) > 1:
            raise UserError(
                f"{self.name} has its own splits and one column of classes. Remove `data.columns.split`, and "
                "name at most one column in `data.columns.label`."
            )
        features, given = self.features, as_list(columns.concepts)
        self.image = self._column(columns.image, "image", _image_columns(features))
        likely = _label_columns(features, [*given, *as_list(columns.unused)])
        self.label = label = self._column(next(iter(as_list(columns.label)), None), "label", likely)
        self.concept_columns = [self._column(name, "concepts", []) for name in given]
        self.free = [name for name in features if name not in (self.image, label, *self.concept_columns)]
        if not hasattr(features[label], "dtype") or features[label].dtype in ("list", "dict"):
            raise UserError(
                f"{self.name}: the column {label!r} holds several values. Give `data.columns.label` another."
            )

    def _groups(self, labels: Mapping[str, str]) -> Groups:
        columns = self.settings.columns
        if columns.group:
            return Groups({columns.group: self._cells(self._column(columns.group, "group", []))})
        free = (name for name in self.free if name not in as_list(columns.unused))
        named = {name: self._cells(name) for name in free if names_a_group(name)}
        return Groups(
            {name: value for name, value in named.items() if is_a_grouping(value, labels)},
            are_recognised=True,
        )

    def _remarks(self, groups: Groups) -> Remarks:
        roles = {
            "file": [self.image],
            "label": [self.label],
            "group": groups.columns,
            "concepts": self.concept_columns,
        }
        unread = [name for name in self.free if name not in groups.columns]
        return Remarks(
            columns=["; ".join(f"{role} = {', '.join(column)}" for role, column in roles.items() if column)],
            skipped=[
                *([f"Columns of {self.name} that are not read: {', '.join(unread)}."] if unread else []),
                *self.skipped,
            ],
        )

    def _cells(self, column: str) -> dict[str, str]:
        """By file, those that are filled."""
        return {
            f"{name}/{row}": str(cell)
            for name, part in self.parts.items()
            for row, cell in enumerate(_values(part, column))
            if cell not in (None, "")
        }

    def _labels(self) -> dict[str, str]:
        """By file."""
        labels, unlabelled = {}, []
        for name, part in self.parts.items():
            names = _names_of(part, self.label)
            for row, value in enumerate(_values(part, self.label)):
                if value in (None, "", -1):
                    unlabelled.append(f"{name}/{row}")
                elif names and value not in range(len(names)):
                    raise UserError(
                        f"{self.name}, {name}, row {row}: the class is {value}, and {self.label!r} lists only "
                        f"{len(names)} names. Correct the row, or the list."
                    )
                else:
                    labels[f"{name}/{row}"] = names[value] if names else str(value)
        self.skipped += counted("Rows without a class", unlabelled)
        return labels

    def _column(self, given: str | None, key: str, likely: Sequence[str]) -> str:
        if given is not None and given not in self.features:
            raise UserError(
                f"`data.columns.{key}`: {self.name} has no column {given!r}. {suggest(given, self.features)}"
            )
        if given is None and len(likely) != 1:
            choice = ", ".join(likely or self.features)
            raise UserError(
                f"{self.name}: which column is the {key}? Set `data.columns.{key}` to one of: {choice}."
            )
        return given or likely[0]

    def _splits(self, names: list[str]) -> dict[str, Split]:
        """By the name of each part that is used."""
        given = self.settings.splits.by_word()
        found = {name: split for name in names if (split := given.get(name.lower()))}
        for name in sorted((name for name in names if name.lower() not in given), key=len):
            if (
                split := split_of(name) or ("train" if len(names) == 1 else None)
            ) and split not in found.values():
                found[name] = split
            else:
                self.skipped.append(f"The split {name!r} of {self.name} is not used.")
        if "train" not in found.values() and self.settings.hold_out and self.settings.splits_from != "seed":
            raise UserError(
                f"{self.name} has no split called train, only {', '.join(names)}. Name one in `data.splits.train`, "
                "or have new splits drawn with --set data.splits_from=seed"
            )
        return found

    def _concepts(self) -> ImageConcepts | None:
        if not self.concept_columns:
            if self.settings.image_concepts is True:
                raise UserError(
                    f"Name the columns of {self.name} that hold concepts in `data.columns.concepts`."
                )
            return None
        said = {column: dict(self._said_in(column)) for column in self.concept_columns}
        names = {
            column: {name for row in rows.values() for name in row or ()} for column, rows in said.items()
        }
        check_count(self.name, concepts := sorted(set().union(*names.values())))
        place = {name: at for at, name in enumerate(concepts)}
        labels: dict[str, np.ndarray] = {}
        for column, rows in said.items():
            for path, row in rows.items():
                image_labels = labels.setdefault(path, np.zeros(len(concepts), np.int8))
                for name in names[column] if row is None else filter(row.get, row):
                    image_labels[place[name]] = NOT_KNOWN if row is None else 1
        return ImageConcepts(Path(self.name), concepts, labels)

    def _said_in(self, column: str) -> Iterator[tuple[str, dict[str, bool] | None]]:
        """For each photograph. None where the cell is empty, or holds a class label's -1."""
        for name, part in self.parts.items():
            kind = part.features[column]
            names = getattr(getattr(kind, "feature", kind), "names", None)
            for row, cell in enumerate(_values(part, column)):
                is_empty = cell is None or (names and cell == -1)
                where = f"{self.name}, {name}, row {row}"
                yield f"{name}/{row}", None if is_empty else _concepts_in(cell, column, names, where)


def _values(part: Any, column: str) -> list[Any]:
    return part.with_format("arrow")[:][column].to_pylist()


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
