"""A data set in the cache: Parquet shards, each of one group and one split.

Test samples lie in files of their own, so a reader that is not given those files cannot see them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from numbers import Integral
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from datagen.common.errors import UserError
from datagen.common.keys import content_key
from datagen.protocol.source import NOT_KNOWN, SPLITS, Description, Sample, Source, Split
from datagen.storage.folder import Folder
from datagen.storage.result import FileEntry, Result

VERSION = 1
SHARD_ROWS = 256
_IDS_PER_SPLIT = 10**7

_COLUMNS = {
    "id": pa.int64(),
    "image": pa.binary(),
    "scene": pa.string(),
    "label": pa.int64(),
    "supervised": pa.bool_(),
    "concepts": pa.list_(pa.int8()),
}


@dataclass(frozen=True)
class Shard:
    """A fixed run of sample ids within one split of one group."""

    group: int
    split: Split
    part: int
    rows: int

    @property
    def first_id(self) -> int:
        return (self.group * len(SPLITS) + SPLITS.index(self.split)) * _IDS_PER_SPLIT + self.part * SHARD_ROWS

    @property
    def name(self) -> str:
        return f"{self.split}-{self.part:03d}"


class StoredData:
    """A data set's folder. Each group is a result of its own, so an interrupted run keeps its groups."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder

    @classmethod
    def in_cache(cls, cache: Folder, description: Description) -> "StoredData":
        return cls(cache / "data" / content_key(VERSION, description.fingerprint))

    @property
    def key(self) -> str:
        return self.folder.name

    def missing_groups(self, groups: int) -> list[int]:
        return [group for group in range(groups) if not self.result(group).is_complete()]

    def write_group(self, source: Source, group: int) -> None:
        """Read one group from `source` and store it, holding at most one shard a split in memory.

        A group that is stored already stays whole meanwhile, since the same key gives the same bytes.
        """
        result = self.result(group)
        if not result.is_complete():
            result.discard()
        entries: dict[str, FileEntry] = {}
        shards: list[Shard] = []
        waiting: dict[Split, list[Sample]] = {split: [] for split in SPLITS}

        def flush(split: Split) -> None:
            part = sum(shard.split == split for shard in shards)
            shard = Shard(group, split, part, len(waiting[split]))
            name = f"{shard.name}.parquet"
            entries[name] = result.put(name, _to_parquet(waiting[split], shard.first_id))
            shards.append(shard)
            waiting[split] = []

        content = source.read_group(group)
        for sample in content.samples:
            sample = _checked(sample, source, content.partly_labelled)
            waiting[sample.split].append(sample)
            if len(waiting[sample.split]) == SHARD_ROWS:
                flush(sample.split)
        for split in SPLITS:
            if waiting[split]:
                flush(split)
        shards.sort(key=lambda shard: shard.first_id)
        result.commit(entries, {"shards": [asdict(shard) for shard in shards], "notes": content.notes})

    def shards(self, group: int) -> list[Shard]:
        return [Shard(**shard) for shard in self.result(group).meta()["shards"]]

    def notes(self, group: int) -> list[str]:
        return self.result(group).meta()["notes"]

    def read(self, shard: Shard, columns: Sequence[str]) -> dict[str, list[Any]]:
        """Some columns of one shard, in order of id."""
        data = self.result(shard.group).read(f"{shard.name}.parquet")
        file = pq.ParquetFile(pa.BufferReader(data))
        return file.read(columns=list(columns), use_threads=False).to_pydict()

    def samples(self, group: int) -> list[Sample]:
        """A whole group, as its source gave it."""
        samples = []
        for shard in self.shards(group):
            table = self.read(shard, ["image", "label", "supervised", "scene", "concepts"])
            for image, label, supervised, scene, concepts in zip(*table.values(), strict=True):
                samples.append(Sample(shard.split, image, label, supervised, scene, tuple(concepts)))
        return samples

    def result(self, group: int) -> Result:
        return Result(self.folder / f"{group:04d}")


def _checked(sample: Sample, source: Source, partly_labelled: bool) -> Sample:
    """`sample` in the types of the schema. Parquet would take None, a path as an image, or 0.5 as label 0."""
    allowed = (0, 1, NOT_KNOWN) if partly_labelled else (0, 1)
    bits = isinstance(sample.concepts, Iterable) and all(value in allowed for value in sample.concepts)
    for field, is_right, wanted in (
        ("split", sample.split in SPLITS, f"one of {SPLITS}"),
        ("image", isinstance(sample.image, bytes), "the bytes of an image file"),
        ("label", isinstance(sample.label, Integral) and sample.label >= 0, "a whole number from 0"),
        ("supervised", sample.supervised in (0, 1), "True or False"),
        ("scene", isinstance(sample.scene, str), "a string"),
        ("concepts", bits, "a tuple of 0 and 1"),
    ):
        if not is_right:
            given = f"{getattr(sample, field)!r:.60}"
            raise UserError(f"{type(source).__name__} gave a sample whose {field} is {given}: use {wanted}.")
    concepts = tuple(map(int, sample.concepts))
    return replace(sample, label=int(sample.label), supervised=bool(sample.supervised), concepts=concepts)


def _to_parquet(samples: Sequence[Sample], first_id: int) -> bytes:
    columns = {name: [getattr(sample, name) for sample in samples] for name in _COLUMNS if name != "id"}
    table = pa.table({"id": range(first_id, first_id + len(samples)), **columns}, schema=pa.schema(_COLUMNS))
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="none", write_statistics=False, use_dictionary=False)
    return sink.getvalue().to_pybytes()
