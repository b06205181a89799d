"""Given features of binary tasks, as a run on KANDY exports them. An array `task` gives each row's task."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from datagen.common.errors import UserError
from datagen.common.keys import content_key
from datagen.files.listing import natural
from datagen.files.matching import is_number
from datagen.manifest.array_manifests import row_splits
from datagen.manifest.array_samples import ArraySamples, samples_in
from datagen.manifest.arrays import holds_arrays
from datagen.manifest.settings import Settings
from datagen.protocol.census import Seen, take_census
from datagen.protocol.source import SPLITS, Description, Group, Sample

VERSION = 1


def holds_binary_tasks(path: str) -> bool:
    file = Path(path).expanduser().absolute()
    if not (file.is_file() and holds_arrays(file)):
        return False
    samples = samples_in(file)
    return samples.has_features and "task" in samples.arrays and set(samples.labels) <= {"0", "1"}


@dataclass(frozen=True)
class TaskFeatures:
    path: Path
    most: int | None = None
    """Keep only the first tasks."""

    def describe(self) -> Description:
        samples = samples_in(self.path)
        names = list(self._tasks(samples).values())
        groups = [list(self.read_group(index).samples) for index in range(len(names))]
        seen = [
            Seen(index, row.split, row.label, hashlib.sha256(row.image).hexdigest(), row.scene)
            for index, group in enumerate(groups)
            for row in group
        ]
        others = [(row.supervised, row.concepts) for group in groups for row in group]
        concepts, width = samples.concepts[0] if samples.concepts else [], samples.values.shape[1]
        return Description(
            kind="binary",
            fingerprint=content_key("task features", VERSION, names, concepts, seen, others),
            groups=names,
            images=len(seen),
            concepts=concepts,
            image_bytes=4 * width,
            notes=samples.notes,
            census=take_census("binary", names, seen),
            is_benchmark=samples.is_benchmark,
            is_square=True,
            features=width,
        )

    def read_group(self, index: int) -> Group:
        samples = samples_in(self.path)
        task, splits = list(self._tasks(samples))[index], row_splits(samples, Settings())
        rows = [row for row, text in enumerate(samples.texts("task")) if text == task]
        if lacking := [split for split in SPLITS if split not in {splits[row] for row in rows}]:
            raise UserError(
                f"{self.path}: the task {task} has no {lacking[0]} row. Give `split` some of each."
            )
        supervised, concepts = samples.texts("supervised"), samples.concepts
        return Group(
            [
                Sample(
                    split,
                    samples.values[row].tobytes(),
                    int(samples.labels[row]),
                    supervised=not supervised or supervised[row] != "0",
                    scene=f"row {row}",
                    concepts=tuple(concepts[1][row].tolist()) if concepts else (),
                )
                for row in rows
                if (split := splits[row])
            ]
        )

    def _tasks(self, samples: ArraySamples) -> dict[str, str]:
        """The name of each value of `task`."""
        names, tasks = (
            samples.names("task_names"),
            sorted(set(samples.texts("task")), key=natural)[: self.most],
        )
        if names and not all(is_number(task) and int(task) < len(names) for task in tasks):
            raise UserError(
                f"{self.path}: `task` must number the {len(names)} `task_names` from 0. Correct one of them."
            )
        return {task: names[int(task)] if names else f"task {task}" for task in tasks}
