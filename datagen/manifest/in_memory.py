"""Data that a program holds, such as a torch `Dataset`, as files that the other readers take.

The files are named by their content, so the same data finds its cached features again.
"""

import csv
import hashlib
import io
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image

from datagen.common.errors import UserError
from datagen.files.images import upright
from datagen.files.listing import split_of
from datagen.manifest.array_samples import as_image, as_pixels
from datagen.manifest.arrays import as_file
from datagen.manifest.stores import shrunk
from datagen.manifest.writing import SOURCE
from datagen.tables.reading import Column
from datagen.tables.roles import CONCEPT_PREFIX, is_headed_as_files

Record = dict[str, Any]
"""One sample. Its image or its features are under `input`."""
_INPUTS = ("image", "img", "features", "x")
_LABELS = ("label", "labels", "y", "target")
_FORMS = (
    "Give a path, a torch Dataset, a DataFrame, a pair `(inputs, labels)`, a dict of arrays such as `features` and "
    '`labels`, or a dict such as `{"train": ..., "test": ...}` of those.'
)


def stored(data: Any, folder: Path) -> Path:
    """Write `data` below `folder`, and return the file that stands for it."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=".new-") as scratch:
        (new := Path(scratch) / "data").mkdir()
        name, digest = _write(data, new), hashlib.sha256()
        for file in sorted(new.iterdir()):
            digest.update(file.read_bytes())
        if not (kept := folder / digest.hexdigest()[:16]).exists():
            new.rename(kept)
    return kept / name


def as_array(values: Any) -> np.ndarray:
    """Also from a tensor on any device, in any precision."""
    torch = sys.modules.get("torch")
    if torch and isinstance(values, torch.Tensor):
        values = values.detach().cpu()
        return (values.float() if values.dtype == torch.bfloat16 else values).numpy()
    try:
        array = np.asarray(values)
    except ValueError:
        raise UserError("`data` has rows of unequal lengths. Give every row as many numbers.") from None
    return np.array(array.tolist()) if array.dtype == object else array


def _write(data: Any, folder: Path) -> str:
    """Returns the name of the file."""
    if _is_a_frame(data) and not _holds_images(data):
        return _write_frame(data, folder)
    if _is_a_pair(data) and hasattr(data[0], "shape"):
        data = {"x": data[0], "labels": data[1]}
    if isinstance(data, Mapping) and not _is_by_split(data):
        return _write_arrays({key: as_array(values) for key, values in data.items()}, folder)
    parts = data if isinstance(data, Mapping) else {"": data}
    records = (
        {**record, "split": split} if split else record
        for split, part in parts.items()
        for record in _records(part)
    )
    return _write_records(records, _class_names(list(parts.values())), folder)


def _is_a_frame(data: Any) -> bool:
    return type(data).__name__ == "DataFrame" and hasattr(data, "to_parquet")


def _is_a_pair(data: Any) -> bool:
    return isinstance(data, tuple) and len(data) == 2


def _is_by_split(data: Mapping[Any, Any]) -> bool:
    return bool(data) and all(
        split_of(str(key)) and not isinstance(value, np.ndarray) and "_" not in str(key)
        for key, value in data.items()
    )


def _holds_images(frame: Any) -> bool:
    firsts = [frame[name].iloc[0] for name in frame.columns if name in _INPUTS and len(frame)]
    return any(isinstance(first, Image.Image) or np.ndim(first) > 1 for first in firsts)


def _write_frame(frame: Any, folder: Path) -> str:
    """Its files start at the working folder."""
    frame = frame.rename(columns=str)
    texts = [name for name in frame.columns if len(frame) and isinstance(frame[name].iloc[0], str | Path)]
    if "features" in frame.columns or not any(
        is_headed_as_files(Column(0, name, [])) and name != "id" for name in texts
    ):
        frame.to_parquet(folder / "data.parquet", index=False)
        return "data.parquet"
    frame = frame.rename(columns={SOURCE: f"{SOURCE} of the image"})
    frame.insert(0, SOURCE, str(Path.cwd()))
    frame.to_csv(folder / "data.csv", index=False)
    return "data.csv"


def _write_arrays(arrays: Mapping[str, np.ndarray], folder: Path) -> str:
    for key in (key for key, array in arrays.items() if array.dtype == object):
        raise UserError(f"`data` has `{key}`, which is no array of numbers or of text. {_FORMS}")
    (folder / "data.npz").write_bytes(as_file(arrays, ".npz"))
    return "data.npz"


def _records(part: Any) -> Iterator[Record]:
    items: Iterable[Any]
    if _is_a_frame(part):
        items = part.to_dict("records")
    elif _is_a_pair(part):
        if len(part[0]) != len(part[1]):
            raise UserError(
                f"`data` has {len(part[0]):,} inputs and {len(part[1]):,} labels. Give each input one."
            )
        items = zip(*(as_array(each) if _is_a_frame(each) else each for each in part), strict=True)
    elif hasattr(part, "__len__") and hasattr(part, "__getitem__") and not isinstance(part, Mapping):
        items = (part[at] for at in range(len(part)))
    elif type(part).__name__ != "DataLoader" and isinstance(part, Iterable):
        items = part
    else:
        raise UserError(f"`data` cannot be a {type(part).__name__}. {_FORMS}")
    return map(_record, items)


def _record(item: Any) -> Record:
    if isinstance(item, Mapping):
        inputs, labels = ([key for key in keys if key in item] for keys in (_INPUTS, _LABELS))
        if inputs and labels:
            others = {key: value for key, value in item.items() if key not in (inputs[0], labels[0])}
            return {**others, "input": item[inputs[0]], "label": item[labels[0]]}
    elif isinstance(item, tuple | list) and len(item) in (2, 3):
        concepts = {"concepts": item[2]} if item[2:] else {}
        if not concepts or np.ndim(item[2]) == 1:
            return {**concepts, "input": item[0], "label": item[1]}
    raise UserError(
        f"An item of `data` is a {type(item).__name__} that is not understood. Give `(image, label)`, "
        "`(image, label, "
        "concepts)`, or a dict with `image` or `features`, and `label`. A dict may add `group`, `domain` "
        "and `concepts`."
    )


def _class_names(parts: Sequence[Any]) -> list[str]:
    """Those of a torchvision set, of a `Subset` of one, or of a Hugging Face set."""

    def names(part: Any) -> list[str]:
        kinds = getattr(part, "features", None)
        typed = (
            [getattr(kinds.get(key), "names", None) for key in _LABELS] if isinstance(kinds, Mapping) else []
        )
        classes = next(filter(None, typed), None) or list(getattr(part, "classes", ()))
        return list(map(str, classes)) or (names(part.dataset) if hasattr(part, "dataset") else [])

    found = [part_names for part_names in map(names, parts) if part_names]
    if any(part_names != found[0] for part_names in found):
        raise UserError(
            "The splits of `data` have different `classes`, so their labels differ. Give all the same."
        )
    return found[0] if found else []


def _write_records(records: Iterable[Record], class_names: list[str], folder: Path) -> str:
    columns: dict[str, list[Any]] = {}
    for number, record in enumerate(records):
        sample = record.pop("input")
        if isinstance(sample, Image.Image) or (sample := as_array(sample)).ndim > 1:
            (folder / f"{number}.png").write_bytes(_encoded(sample, f"Image {number} of `data`"))
            record["file"] = f"{number}.png"
        else:
            record["features"] = sample
        for key, value in record.items():
            columns.setdefault(str(key), []).append(value if isinstance(value, str) else as_array(value))
    if not columns:
        raise UserError("`data` is empty. Give it some samples.")
    arrays = {key: as_array(values) for key, values in columns.items()}
    if "file" not in arrays:
        return _write_arrays(arrays | ({"class_names": np.array(class_names)} if class_names else {}), folder)
    (folder / "data.csv").write_text(_as_csv(arrays, class_names), encoding="utf-8")
    return "data.csv"


def _encoded(sample: Image.Image | np.ndarray, what: str) -> bytes:
    image = sample if isinstance(sample, Image.Image) else as_image(as_pixels(sample[None], what)[0])
    if image.mode.startswith(("I", "F")):  # Deep greys get their scale with the whole data set.
        image.save(encoded := io.BytesIO(), "TIFF")
        return encoded.getvalue()
    return shrunk(upright(image, what))


def _as_csv(arrays: dict[str, np.ndarray], class_names: Sequence[str]) -> str:
    rows, labels = len(arrays["file"]), arrays.pop("label")
    if labels.size != rows:
        raise UserError(f"A label of `data` has {labels.size // rows} values. Give each image one class.")
    numbered = {number: f"{number:03}.{name}" for number, name in enumerate(class_names)}
    columns = {"label": [numbered.get(label, label) for label in labels.ravel().tolist()]}
    if (concepts := arrays.get("concepts")) is not None and concepts.dtype.kind in "fiub":
        columns |= {
            f"{CONCEPT_PREFIX} concept {at}": values.astype(float).tolist()
            for at, values in enumerate(concepts.T)
        }
    columns |= {key: array.tolist() for key, array in arrays.items() if array.shape == (rows,)}
    writer = csv.writer(text := io.StringIO())
    writer.writerow(columns)
    writer.writerows(zip(*columns.values(), strict=True))
    return text.getvalue()
