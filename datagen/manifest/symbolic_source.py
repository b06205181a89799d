"""Tables of symbols as a data set: `scenes.csv` gives each scene its label, and may give its task and split."""

import hashlib
import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from datagen.common.errors import UserError
from datagen.common.keys import content_key, random_stream
from datagen.files.listing import natural, split_of
from datagen.manifest.scene_tables import SCENES, SceneTables, in_one_spelling
from datagen.protocol.census import Seen, take_census
from datagen.protocol.source import SPLITS, Description, Group, Kind, Sample, Split
from datagen.tables.reading import unread_note
from datagen.tables.words import is_flag, parse_flag

VERSION = 1
_READ = {"scene", "task", "label", "split", "width", "height", ""}
_HELD_OUT: dict[Split, float] = {"test": 0.2, "val": 0.1}
"""Of each label's training scenes, for a split that the table does not give."""


@dataclass(frozen=True)
class SymbolicSource:
    folder: Path
    seed: int = 0
    most: int | None = None
    """Keep only the first tasks."""
    sizes: tuple[int | None, ...] = (None, None, None)
    """For each of `SPLITS`, at most so many scenes of a task or class."""

    def describe(self) -> Description:
        names, table = list(self._groups), self._tables.tables[SCENES]
        seen = [
            Seen(index, each.split, each.label, hashlib.sha256(each.image).hexdigest(), each.scene)
            for index, samples in enumerate(self._groups.values())
            for each in samples
        ]
        return Description(
            kind=self._kind,
            fingerprint=content_key("symbols", VERSION, names, seen),
            groups=names,
            images=len(seen),
            image_bytes=300,
            notes=["The objects are given as symbols, and no finder runs."],
            skipped=unread_note(table.path, [each.name for each in table.columns if each.key not in _READ]),
            census=take_census(self._kind, names, seen),
            symbols=self._tables.symbols(),
        )

    def read_group(self, index: int) -> Group:
        return Group(list(self._groups.values())[index])

    @cached_property
    def _tables(self) -> SceneTables:
        return SceneTables(self.folder)

    @cached_property
    def _kind(self) -> Kind:
        columns = self._tables.tables[SCENES].by_key
        if "label" not in columns:
            raise UserError(
                f"{self.folder / SCENES} has no column 'label'. Add one, with true and false or classes."
            )
        return "binary" if "task" in columns or all(map(is_flag, columns["label"].values)) else "classes"

    @cached_property
    def _groups(self) -> dict[str, list[Sample]]:
        """Tasks come in the order of their first rows, and classes in that of their names."""
        kind, tables, table = self._kind, self._tables, self._tables.tables[SCENES]
        labels, rows = in_one_spelling(tables.column(SCENES, "label")), defaultdict[str, dict[str, int]](dict)
        tasks = tables.column(SCENES, "task") if "task" in table.by_key else [self.folder.name] * len(labels)
        for row, (task, scene) in enumerate(
            zip(in_one_spelling(tasks), tables.column(SCENES, "scene"), strict=True)
        ):
            if rows[task if kind == "binary" else ""].setdefault(scene, row) != row:
                raise UserError(f"{table.where(row)}: the scene {scene!r} has a label already. Keep one row.")
        if kind == "binary":
            truths = [int(parse_flag(cell, table.where(row))) for row, cell in enumerate(labels)]
            return {task: self._samples(task, rows[task], truths) for task in list(rows)[: self.most]}
        names = sorted(set(labels), key=natural)
        members = {
            name: {scene: row for scene, row in rows[""].items() if labels[row] == name} for name in names
        }
        return {name: self._samples(name, members[name], [at] * len(labels)) for at, name in enumerate(names)}

    def _samples(self, group: str, rows: dict[str, int], labels: list[int]) -> list[Sample]:
        splits = {scene: self._split_of(row) for scene, row in rows.items()}
        for split in [split for split in _HELD_OUT if split not in splits.values()]:
            for label in {labels[row] for row in rows.values()}:
                trained = sorted(
                    scene for scene, row in rows.items() if (labels[row], splits[scene]) == (label, "train")
                )
                count = min(max(1, round(_HELD_OUT[split] * len(trained))), len(trained) - 1)
                drawn = random_stream(self.seed, split, group, label).permutation(len(trained))[
                    : max(0, count)
                ]
                splits |= {trained[at]: split for at in drawn}
        scenes = self._tables.scenes
        return [
            Sample(split, scenes[scene].facts.model_dump_json().encode(), labels[row], scene=scene)
            for split, size in zip(SPLITS, self.sizes, strict=True)
            for scene, row in _at_most(
                size, {each: rows[each] for each in rows if splits[each] == split}, labels
            )
        ]

    def _split_of(self, row: int) -> Split:
        table = self._tables.tables[SCENES]
        if not (column := table.by_key.get("split")) or not column.values:
            return "train"
        if not (split := split_of(column.cells[row])):
            raise UserError(
                f"{table.where(row, column)}: {column.cells[row]!r} is no split. Write train, val or test."
            )
        return split


def _at_most(size: int | None, rows: dict[str, int], labels: list[int]) -> list[tuple[str, int]]:
    """The first scenes of each label in turn, with their rows, in the table's order."""
    counters = defaultdict[int, Iterator[int]](itertools.count)
    turns = {scene: next(counters[labels[row]]) for scene, row in rows.items()}
    kept = set(sorted(rows, key=turns.__getitem__)[:size])
    return [(scene, row) for scene, row in rows.items() if scene in kept]
