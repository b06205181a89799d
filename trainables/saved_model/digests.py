"""Which images a model met in each split, by a hash of their stored bytes. No image can be made from one."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np
from safetensors.numpy import load, save

from datagen.protocol.source import SPLITS, Split
from datagen.storage.data_set import StoredData
from trainables.training.stream_plan import StreamPlan

DIGESTS = "digests.safetensors"


def digest_of(image: bytes) -> int:
    return int.from_bytes(hashlib.sha256(image).digest()[:8], signed=True)


@dataclass(frozen=True)
class Digests:
    """Within a group and a split, the images are in the order in which they were learned."""

    digests: np.ndarray
    """[n]"""
    splits: np.ndarray
    """[n] Positions in `SPLITS`."""
    groups: np.ndarray
    """[n] Positions among the model's classes or binary tasks, counted through all its tasks."""

    @classmethod
    def of_rows(cls, rows: list[tuple[int, int, int]]) -> "Digests":
        digests, splits, groups = np.array(rows, np.int64).reshape(-1, 3).T
        return cls(digests.copy(), splits.astype(np.int8), groups.astype(np.int32))

    @classmethod
    def of_plan(cls, plan: StreamPlan, ids: Mapping[Split, np.ndarray]) -> "Digests":
        """`ids` are the samples that a run used in each split. Folds and shots make those differ from the files."""
        split_of = {
            each: SPLITS.index(split) for split, split_ids in ids.items() for each in split_ids.tolist()
        }
        rows = []
        for position, group in enumerate(group for task in plan.tasks for group in task):
            for shard in group.shards:
                table = StoredData(plan.data).read(shard, ["id", "image"])
                samples = zip(table["id"], table["image"], strict=True)
                rows += [
                    (digest_of(image), split_of[at], position) for at, image in samples if at in split_of
                ]
        return cls.of_rows(rows)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Digests":
        return cls(**load(data))

    def to_bytes(self) -> bytes:
        return save({field.name: getattr(self, field.name) for field in fields(self)})

    def __add__(self, other: "Digests") -> "Digests":
        return Digests(
            *(np.concatenate([getattr(self, f.name), getattr(other, f.name)]) for f in fields(self))
        )

    def trained_on(self, group: int | None = None) -> list[int]:
        """The training images of one group, or of all."""
        return self.digests[self._among(group) & (self.splits == SPLITS.index("train"))].tolist()

    def split_by_digest(self, group: int | None = None) -> dict[int, Split]:
        """For one group, or all. An image that was in several splits gets the earliest of `SPLITS`."""
        rows = np.flatnonzero(self._among(group))
        return {int(self.digests[at]): SPLITS[self.splits[at]] for at in rows[np.argsort(-self.splits[rows])]}

    def keeping(self, groups: np.ndarray) -> "Digests":
        """Only those of the mask `groups`."""
        kept, renumbered = groups[self.groups], groups.cumsum().astype(np.int32) - 1
        return Digests(self.digests[kept], self.splits[kept], renumbered[self.groups[kept]])

    def _among(self, group: int | None) -> np.ndarray:
        return np.ones(len(self.groups), bool) if group is None else self.groups == group
