"""Files of named arrays: `.npz`, `.safetensors` and Parquet. No code in them is run."""

import io
import json
from collections.abc import Mapping
from pathlib import Path
from zipfile import BadZipFile, ZipFile
from zlib import error as CompressionError

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors
import safetensors.numpy

from datagen.common.errors import UserError
from datagen.files.listing import files_in, split_of
from datagen.tables.reading import Column
from datagen.tables.roles import is_headed_as_files, names_a_group

SUFFIXES = (".npz", ".safetensors", ".parquet")
MAX_BYTES = 8 * 2**30
NAMES = ("class_names", "concept_names", "task_names", "benchmark")
"""The arrays that have no row for each sample."""
_FEATURES = ("features", "embeddings", "embedding")
_SAFETENSORS = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2", "BOOL": "?"}

Arrays = dict[str, np.ndarray]


def holds_arrays(file: Path) -> bool:
    """A Parquet file may also hold images, or list their files."""
    if file.suffix.lower() != ".parquet":
        return file.suffix.lower() in SUFFIXES
    schema = _schema(file)
    if any(name.lower() in _FEATURES for name in schema.names):
        return True
    is_flat = not any(pa.types.is_nested(kind) or "binary" in str(kind) for kind in schema.types)
    return is_flat and not lists_files(file) and any(map(pa.types.is_floating, schema.types))


def lists_files(parquet: Path) -> bool:
    schema = _schema(parquet)
    if any(pa.types.is_struct(kind) or "binary" in str(kind) for kind in schema.types):
        return False
    texts = (field.name for field in schema if "string" in str(field.type) and field.name.lower() != "id")
    return any(is_headed_as_files(Column(0, name, [])) for name in texts)


def array_files(folder: Path) -> list[Path]:
    """Those directly in it: one, or one for each split."""
    files = sorted(filter(holds_arrays, files_in(folder)))
    if files[1:] and not all(split_of(file.stem) for file in files):
        names = ", ".join(file.name for file in files[:6])
        raise UserError(f"{folder} holds several files of arrays ({names}). Give --data one of them.")
    return files


def read_arrays(file: Path) -> Arrays:
    readers = {".npz": _npz, ".safetensors": _safetensors, ".parquet": _parquet}
    try:
        return readers[file.suffix.lower()](file)
    except (
        ValueError,
        EOFError,
        BadZipFile,
        CompressionError,
        safetensors.SafetensorError,
        pa.ArrowException,
    ) as error:
        raise UserError(f"{file} is damaged, or is no {file.suffix} file ({error}). Save it again.") from None


def as_file(arrays: Mapping[str, np.ndarray], suffix: str) -> bytes:
    """What `read_arrays` reads back. Texts that a format has no array for go into its metadata, as JSON."""
    content = io.BytesIO()
    if suffix == ".npz":
        np.savez(content, allow_pickle=False, **arrays)
        return content.getvalue()
    apart = [
        key
        for key, array in arrays.items()
        if key in NAMES or (array.dtype.kind == "U" and suffix != ".parquet")
    ]
    metadata = {key: json.dumps(arrays[key].tolist()) for key in apart}
    rows = {key: np.ascontiguousarray(array) for key, array in arrays.items() if key not in apart}
    if suffix == ".safetensors":
        return safetensors.numpy.save(rows, metadata)
    columns = {
        key: pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
        if values.ndim == 2
        else values
        for key, values in rows.items()
    }
    pq.write_table(pa.table(columns, metadata=metadata), content)
    return content.getvalue()


def _check_size(file: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise UserError(
            f"{file} holds more than {MAX_BYTES >> 30} GiB of arrays, which is the limit. Give fewer rows."
        )


def _npz(file: Path) -> Arrays:
    with ZipFile(file) as archive:
        _check_size(file, sum(part.file_size for part in archive.infolist()))
        arrays = {}
        for name in (name for name in archive.namelist() if name.endswith(".npy")):
            key = name.removesuffix(".npy")
            try:
                arrays[key] = np.lib.format.read_array(archive.open(name), allow_pickle=False)
            except (ValueError, MemoryError) as error:
                if "allow_pickle" not in str(error):
                    raise ValueError(f"{key}: {error}") from None
                raise UserError(
                    f"{file}: `{key}` is a pickle of Python objects, which could run code and is not "
                    "read. Save it as "
                    "an array of numbers or of text, as `np.asarray(values, dtype=str)` gives."
                ) from None
        return arrays


def _safetensors(file: Path) -> Arrays:
    _check_size(file, file.stat().st_size)
    arrays = {}
    for key, tensor in safetensors.deserialize(file.read_bytes()):
        kind = tensor["dtype"]
        if kind.startswith("F8"):
            raise UserError(f"{file}: `{key}` has numbers of 8 bits. Save it as float16 or float32.")
        dtype = _SAFETENSORS.get(kind) or f"<{kind[0].lower()}{int(kind[1:]) // 8}"
        values = np.frombuffer(tensor["data"], dtype).reshape(tensor["shape"])
        # NumPy lacks bfloat16, which is the upper half of a float32.
        arrays[key] = (values.astype(np.uint32) << 16).view(np.float32) if kind == "BF16" else values
    with safetensors.safe_open(file, "numpy") as opened:
        return _in_metadata(opened.metadata() or {}) | arrays


def _in_metadata(metadata: Mapping[str, str]) -> Arrays:
    lists = {key: json.loads(text) for key, text in metadata.items() if text.startswith("[") or key in NAMES}
    return {key: array for key, values in lists.items() if (array := np.array(values)).dtype != object}


def _schema(file: Path) -> pa.Schema:
    try:
        return pq.read_schema(file)
    except pa.ArrowException as error:
        raise UserError(f"{file} is no Parquet file ({error}). Save it again.") from None


def _parquet(file: Path) -> Arrays:
    """Without a column of lists, the features are the columns of fractional numbers."""
    parts = (opened := pq.ParquetFile(file)).metadata
    _check_size(file, sum(parts.row_group(at).total_byte_size for at in range(parts.num_row_groups)))
    table = opened.read()
    arrays = {
        name: _column(file, name, table[name])
        for name in table.column_names
        if not name.startswith("__index")
    }
    texts = {
        key.decode(): text.decode()
        for key, text in (table.schema.metadata or {}).items()
        if key.decode() in NAMES
    }
    if named := next((name for name in arrays if name.lower() in _FEATURES), None):
        arrays["features"] = arrays.pop(named)
    else:
        arrays = _with_columns_as_features(file, arrays)
    return _in_metadata(texts) | arrays


def _column(file: Path, name: str, column: pa.ChunkedArray) -> np.ndarray:
    values = column.combine_chunks()
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if "string" in str(values.type) or pa.types.is_struct(values.type):
        return np.array(["" if cell is None else str(cell) for cell in values.to_pylist()])
    if not pa.types.is_nested(values.type):
        return values.to_numpy(zero_copy_only=False)
    lengths = values.value_lengths().fill_null(0).to_numpy()
    for row in np.flatnonzero(lengths != lengths[0])[:1]:
        problem = f"row {row} of `{name}` has {lengths[row]} numbers, and row 0 has {lengths[0]}"
        raise UserError(f"{file}: {problem}. Give every row as many.")
    return values.flatten().to_numpy(zero_copy_only=False).reshape(len(values), -1)


def _with_columns_as_features(file: Path, arrays: Arrays) -> Arrays:
    roles = ("label", "labels", "class", "target", "y", "split", "group", "domain", "experience")
    numbers = {
        name: array
        for name, array in arrays.items()
        if name.lower() not in roles and array.dtype.kind in "fiub"
    }
    for name in (
        name for name, array in numbers.items() if array.dtype.kind != "f" and not names_a_group(name)
    ):
        raise UserError(
            f"{file}: the column {name!r} holds whole numbers, so it may be a feature or an id. Make it one of "
            "fractional numbers, or remove it; or put each row's features into one column `features`."
        )
    features = {name: array for name, array in numbers.items() if not names_a_group(name)}
    others = {name: array for name, array in arrays.items() if name not in features}
    return {**others, "features": np.stack(list(features.values()), 1)} if features else others
