"""Loading the splits of a Hugging Face data set, from the hub or from its files."""

import glob
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from datagen.common.errors import UserError
from datagen.files.listing import files_under, split_of
from datagen.storage.result import keep_intact

PREFIX = "hf:"


@dataclass(frozen=True)
class HubDownload:
    """A data set that loading would fetch."""

    name: str
    bytes: int
    """0 where the hub does not say."""


def pending_hub_download(path: str, cache: Path) -> HubDownload | None:
    """It reads the data set's card, and none of its data."""
    name, _, subset = path.removeprefix(PREFIX).partition(":")
    if not path.startswith(PREFIX):
        return None
    with _explained(path) as datasets:
        builder = datasets.load_dataset_builder(name, subset or None, cache_dir=str(cache))
    is_cached = Path(builder.cache_dir, "dataset_info.json").is_file()
    return None if is_cached else HubDownload(name, builder.info.download_size or 0)


def load_parts(path: str, cache: Path) -> dict[str, Any]:
    """By the name of each split."""
    local, (name, _, subset) = Path(path).expanduser().absolute(), path.removeprefix(PREFIX).partition(":")
    with _explained(path) as datasets:
        if path.startswith(PREFIX):
            found = datasets.load_dataset(name, subset or None, cache_dir=str(cache))
        elif any((local / file).is_file() for file in ("dataset_dict.json", "state.json")):
            found = datasets.load_from_disk(str(local))
            return dict(found) if isinstance(found, dict) else {"train": found}
        else:
            found = _load_parquet(datasets, _parquet_files(local), cache)
    for folder in {Path(file["filename"]).parent for part in found.values() for file in part.cache_files}:
        keep_intact(folder, "*.arrow")
    return dict(found)


def read_file(path: str) -> bytes | None:
    """A path that `datasets` gave, which may lead into an archive. None if there is no such file."""
    from datasets.utils.file_utils import xopen

    try:
        with xopen(path, "rb") as file:
            return file.read()
    except (OSError, ValueError):
        return None


@contextmanager
def _explained(path: str) -> Iterator[Any]:
    """It gives the library, and turns the many types that it raises into a `UserError`."""
    try:
        import datasets
    except ImportError:
        raise UserError(
            f"{path} is a Hugging Face data set. Run `pip install 'concept-orchestrator[datasets]'`."
        ) from None
    datasets.disable_progress_bars()
    try:
        yield datasets
    except UserError:
        raise
    except Exception as error:
        cause = " ".join(str(error.__cause__ or error).split())[:600]
        fix = "Write hf:OWNER/NAME or hf:OWNER/NAME:SUBSET, or give --data a folder of its Parquet files."
        raise UserError(f"{path} cannot be loaded ({cause}). {fix}") from None


def _load_parquet(datasets: Any, splits: dict[str, list[Path]], cache: Path) -> dict[str, Any]:
    """The library reads all files with the first one's class names, so files with others are read apart."""

    def load(files: dict[str, list[Path]]) -> Any:
        patterns = {split: [glob.escape(str(file)) for file in paths] for split, paths in files.items()}
        return datasets.load_dataset("parquet", data_files=patterns, cache_dir=str(cache))

    kinds = [
        datasets.Features.from_arrow_schema(pq.read_schema(file))
        for paths in splits.values()
        for file in paths
    ]
    if all(each == kinds[0] for each in kinds):
        return load(splits)
    return {
        split: _joined(datasets, [load({split: [file]})[split] for file in paths])
        for split, paths in splits.items()
    }


def _joined(datasets: Any, shards: Sequence[Any]) -> Any:
    """With their classes matched by name."""
    for column, kind in shards[0].features.items():
        if isinstance(kind, datasets.ClassLabel):
            names = list(dict.fromkeys(name for shard in shards for name in shard.features[column].names))
            shards = [_renumbered(shard, column, datasets.ClassLabel(names=names)) for shard in shards]
    return datasets.concatenate_datasets(list(shards))


def _renumbered(shard: Any, column: str, kind: Any) -> Any:
    numbers: dict[Any, int | None] = {-1: -1, None: None}
    numbers.update(enumerate(map(kind.names.index, shard.features[column].names)))
    values = shard.with_format("arrow")[:][column].to_pylist()
    if unlisted := set(values) - numbers.keys():
        raise ValueError(f"{column!r} has the class {min(unlisted)}, which its file's list of names lacks")
    return shard.remove_columns(column).add_column(column, list(map(numbers.get, values)), feature=kind)


def _parquet_files(local: Path) -> dict[str, list[Path]]:
    """By split: `train-00000-of-00002.parquet`, `train-00001.parquet` or `train/0000.parquet`."""
    files = (
        sorted(file for file in files_under(local) if file.suffix == ".parquet")
        if local.is_dir()
        else [local]
    )
    found: dict[str, list[Path]] = {}
    for file in files:
        split = _split_in_name(file.stem) or (
            local.is_dir() and split_of(file.parent.name) and file.parent.name
        )
        of_split = found.setdefault(re.sub(r"\W", "_", split or "train"), [])
        if of_split and of_split[0].parent != file.parent:
            raise UserError(
                f"{of_split[0].parent} and {file.parent} are two data sets. Give --data one of them."
            )
        of_split.append(file)
    return found


def _split_in_name(stem: str) -> str | None:
    if counted := re.fullmatch(r"(.*?)-[0-9]+-of-[0-9]+.*", stem):
        return counted[1]
    name = re.sub(r"[-_.](part[-_]?)?[0-9]+$", "", stem)
    return name if split_of(name) else None
