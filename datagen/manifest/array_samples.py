"""What a file's arrays say of each sample, checked. Keys such as `train_images` are joined into one array."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from datagen.common.errors import UserError
from datagen.files.digests import stamp_of
from datagen.files.listing import split_of
from datagen.manifest.arrays import NAMES, Arrays, array_files, read_arrays
from datagen.protocol.source import NOT_KNOWN

_SYNONYMS = {
    **dict.fromkeys(("image", "imgs"), "images"),
    **dict.fromkeys(("embeddings", "embedding", "feats"), "features"),
    **dict.fromkeys(("label", "y", "target", "targets", "class"), "labels"),
    **{f"{key}s": key for key in ("split", "group", "domain", "experience", "task")},
}
_ROUNDING = 1e-3
_OF_A_SPLIT = re.compile(r"(train|val|valid|test)_(.+)|(.+)_(train|val|valid|test)")


@dataclass(frozen=True)
class ArraySamples:
    path: Path
    arrays: Arrays

    def __len__(self) -> int:
        return len(self.values)

    @property
    def has_features(self) -> bool:
        return "features" in self.arrays

    @property
    def is_benchmark(self) -> bool:
        return bool(np.any(self.arrays.get("benchmark", False)))

    @property
    def notes(self) -> list[str]:
        """For the results table."""
        return (
            [f"The {self.values.shape[1]:,} features are given, and no backbone runs."]
            if self.has_features
            else []
        )

    @cached_property
    def values(self) -> np.ndarray:
        """float32 [n, d] features, or uint8 [n, height, width, channels] images."""
        if self.has_features:
            return as_features(self.arrays["features"], f"{self.path}: `features`")
        if "images" not in self.arrays:
            raise UserError(
                f"{self.path} has neither `features` nor `images`, only: "
                f"{', '.join(self.arrays) or 'nothing'}. Save "
                "`features` [n, d] or `images` [n, height, width, 3], and `labels` [n]."
            )
        return as_pixels(self.arrays["images"], f"{self.path}: `images`")

    def texts(self, key: str) -> list[str]:
        """[n] Empty without that array. A whole number has no fraction, and NaN is a blank."""
        if key not in self.arrays:
            return []
        values = self._with_a_row_each(key)
        if values.size != len(values):
            raise UserError(
                f"{self.path}: `{key}` has the shape {list(values.shape)}. Give one value for each row."
            )
        return _as_texts(values.ravel())

    def names(self, key: str) -> list[str]:
        return _as_texts(self.arrays[key].ravel()) if key in self.arrays else []

    @cached_property
    def labels(self) -> list[str]:
        """[n] A blank for a sample without one."""
        if "labels" not in self.arrays:
            raise UserError(
                f"{self.path} has no `labels`, only: {', '.join(self.arrays)}. Add one for each row."
            )
        values = self._with_a_row_each("labels")
        if values.ndim == 2 and values.shape[1] > 1:
            if not (np.isin(values, (0, 1)).all() and (values.sum(1) == 1).all()):
                raise UserError(
                    f"{self.path}: `labels` has {values.shape[1]} values a row. Give each row one class."
                )
            return _as_texts(values.argmax(1))
        for row in np.flatnonzero(values.ravel() % 1 != 0)[:1] if values.dtype.kind == "f" else ():
            problem = f"row {row} of `labels` is {values.ravel()[row]}"
            raise UserError(f"{self.path}: {problem}. Give whole numbers or names, and -1 for none.")
        return ["" if label == "-1" else label for label in self.texts("labels")]

    @cached_property
    def concepts(self) -> tuple[list[str], np.ndarray] | None:
        """Their names, and int8 [n, concepts]. NaN is unknown, and so is -1 where there are zeros."""
        if "concepts" not in self.arrays:
            return None
        values = self._with_a_row_each("concepts")
        if (
            values.ndim != 2
            or values.dtype.kind not in "fiub"
            or not np.isin(np.nan_to_num(values), (-1, 0, 1)).all()
        ):
            raise UserError(
                f"{self.path}: `concepts` must be [n, concepts], with 1, 0, or NaN for unknown. Convert it."
            )
        names = self.names("concept_names") or [f"concept {number}" for number in range(values.shape[1])]
        if not len(set(names)) == len(names) == values.shape[1]:
            problem = (
                f"`concepts` has {values.shape[1]} columns, and `concept_names` {len(set(names))} different "
                "names"
            )
            raise UserError(f"{self.path}: {problem}. Give each column its own.")
        minus_one = NOT_KNOWN if (values == 0).any() else 0
        return names, np.where(values == -1, minus_one, np.nan_to_num(values, nan=NOT_KNOWN)).astype(np.int8)

    def _with_a_row_each(self, key: str) -> np.ndarray:
        values, samples = self.arrays[key], "features" if self.has_features else "images"
        if (rows := len(np.atleast_1d(values))) != len(self):
            problem = f"`{samples}` has {len(self):,} rows, and `{key}` has {rows:,}"
            raise UserError(f"{self.path}: {problem}. Give both a row for each sample.")
        return values


def samples_in(path: Path) -> ArraySamples:
    """`path` is a file, or a folder with one for each split. It is kept for the process, until a file changes."""
    files = tuple(array_files(path) if path.is_dir() else [path])
    return _read(path, files, tuple(map(stamp_of, files)))


@lru_cache(1)
def _read(path: Path, files: tuple[Path, ...], _stamps: object) -> ArraySamples:
    parts: dict[str, Arrays] = {}
    for file in files:
        for name, values in read_arrays(file).items():
            split, key = _split_and_key(name.lower(), values)
            split = split or (file.stem if files[1:] and key not in NAMES else "")
            parts.setdefault(split, {})[key] = values
    shared = parts.pop("", {})
    return ArraySamples(path, shared | (_joined(path, parts, shared) if parts else {}))


def _split_and_key(name: str, values: np.ndarray) -> tuple[str, str]:
    found = _OF_A_SPLIT.fullmatch(name)
    split, key = (found[1] or found[4], found[2] or found[3]) if found else ("", name)
    if key in ("x", "data"):
        return split, "features" if values.ndim == 2 else "images"
    return split, _SYNONYMS.get(key, key)


def _joined(path: Path, parts: dict[str, Arrays], shared: Arrays) -> Arrays:
    samples = "features" if any("features" in each for each in parts.values()) else "images"
    for split, part in parts.items():
        if samples not in part:
            raise UserError(
                f"{path}: `{min(part)}` is named after the split {split}, which has no samples of its own. "
                "Give each "
                "row's split in an array `split`; or give `train_features` and `train_labels`, and so on."
            )
        _ = ArraySamples(path, part).labels
    for key in {"features", "images", "labels", "split"} & shared.keys():
        raise UserError(f"{path} has `{key}` beside the arrays of single splits. Keep one of the two forms.")
    keys = set.intersection(*map(set, parts.values()))
    if lacking := set().union(*parts.values()) - keys:
        raise UserError(f"{path}: only some of the splits have `{min(lacking)}`. Give it to all, or to none.")
    joined = {key: _concatenated(path, key, [each[key] for each in parts.values()]) for key in keys}
    sizes = [len(each[samples]) for each in parts.values()]
    return {**joined, "split": np.repeat([split_of(split) or split for split in parts], sizes)}


def _concatenated(path: Path, key: str, parts: Sequence[np.ndarray]) -> np.ndarray:
    if len({np.shape(part)[1:] for part in parts}) > 1:
        shapes = " and ".join(str(list(part.shape)) for part in parts)
        raise UserError(f"{path}: the splits' `{key}` have the shapes {shapes}. Give all rows one shape.")
    return np.concatenate([np.atleast_1d(part) for part in parts])


def _as_texts(values: np.ndarray) -> list[str]:
    if values.dtype.kind == "S":
        return [value.decode(errors="replace").strip() for value in values.tolist()]
    if values.dtype.kind in "fb":
        return ["" if np.isnan(value) else f"{value:.17g}" for value in values.astype(float).tolist()]
    return [str(value).strip() for value in values.tolist()]


def as_features(values: np.ndarray, what: str) -> np.ndarray:
    """float32 [n, d]. `what` opens the message of an error."""
    if values.ndim != 2 or not values.size or values.dtype.kind not in "fiub":
        raise UserError(
            f"{what} is {values.dtype} {list(values.shape)}. Give a row of numbers for each sample, [n, d]."
        )
    with np.errstate(over="ignore"):
        features = np.ascontiguousarray(values, "<f4")
    for row in np.flatnonzero(~np.isfinite(features).all(1))[:1]:
        problem = "NaN" if np.isnan(features[row]).any() else "an infinite number, or one beyond float32"
        raise UserError(f"{what} has {problem} in row {row}. Remove that row, or fill in the value.")
    return features


def as_pixels(values: np.ndarray, what: str) -> np.ndarray:
    """uint8 [n, height, width, channels], from channels first or last, and from 0 to 255 or 0 to 1."""
    values = values[..., None] if values.ndim == 3 else values
    if values.ndim == 4 and values.shape[3] not in (1, 3, 4):
        values = values.transpose(0, 2, 3, 1)
    if (
        values.ndim != 4
        or values.shape[3] not in (1, 3, 4)
        or not values.size
        or values.dtype.kind not in "fiub"
    ):
        problem = f"{what} is no array of flat images with 1, 3 or 4 channels"
        raise UserError(
            f"{problem}. Give [n, height, width], [n, height, width, 3] or [n, 3, height, width]."
        )
    if values.dtype == np.uint8:
        return values
    low, high = float(values.min()), float(values.max())
    if values.dtype.kind in "fb" and low >= -_ROUNDING and high <= 1 + _ROUNDING:
        return np.rint(values.clip(0, 1) * 255.0).astype(np.uint8)
    if not (low >= 0 and high <= 255 and (values % 1 == 0).all()):
        raise UserError(
            f"{what} runs from {low:g} to {high:g}. Give pixels from 0 to 1, or whole numbers to 255, and "
            "leave out any `Normalize`: the backbone applies its own."
        )
    return values.astype(np.uint8)


def as_image(pixels: np.ndarray) -> Image.Image:
    """From one row of `as_pixels`."""
    return Image.fromarray(np.ascontiguousarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels))
