"""Scenes that are given as symbols, as the same arrays that a finder's objects become."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from datagen.common.errors import UserError
from datagen.features.backbones.spec import Shapes
from datagen.features.objects import rows
from datagen.features.objects.spec import FRAME, GIVEN, MEASURE, PROPERTY, RELATION, PinnedObjects
from datagen.protocol.symbols import ONE_SORT, SymbolicScene, Symbols, word_key
from datagen.tables.words import is_missing, value_of


def concept_names(symbols: Symbols) -> dict[str, tuple[str, ...]]:
    """By view. A word that two views have is said with its view."""
    uses = Counter(word for words in symbols.views.values() for word in words)
    return {
        view: tuple(word if uses[word] == 1 else f"{word} {view}" for word in words)
        for view, words in symbols.views.items()
    }


def symbol_shapes(symbols: Symbols, most: int) -> Shapes:
    words = sum(map(len, symbols.views.values()))
    width = 1 + words + 3 * len(symbols.measures) + len(symbols.properties) + len(symbols.relations)
    return {
        "objects": ((most, rows.CROP.start), "float16"),
        **({FRAME: ((2,), "float16")} if symbols.has_boxes else {}),
        **{GIVEN + view: ((most, len(words)), "uint8") for view, words in symbols.views.items()},
        **rows.fact_shapes(most, symbols.measures, symbols.properties, symbols.relations),
        "pooled": ((width,), "float32"),
    }


class SymbolExtractor:
    """It reads any tables as those that `spec` was made from. A word that they lacked is an unknown concept."""

    def __init__(self, spec: PinnedObjects) -> None:
        assert spec.symbols
        self._symbols, self._most = spec.symbols, spec.most
        self._shapes = symbol_shapes(spec.symbols, spec.most)

    def __call__(self, scenes: Sequence[SymbolicScene]) -> list[dict[str, np.ndarray]]:
        arrays = {
            kind: np.zeros((len(scenes), *shape), dtype) for kind, (shape, dtype) in self._shapes.items()
        }
        for at, scene in enumerate(scenes):
            if len(scene.facts.objects) > self._most:
                raise UserError(
                    f"The scene {scene.name!r} has over {self._most} objects. Raise `objects.most`."
                )
            if scene.facts.objects:
                for kind, values in self._described(scene).items():
                    arrays[kind][at, : len(values)] = values
            if FRAME in arrays:
                arrays[FRAME][at] = scene.facts.frame
        return [arrays]

    def _described(self, scene: SymbolicScene) -> dict[str, np.ndarray]:
        symbols, count = self._symbols, len(scene.facts.objects)
        given = {GIVEN + view: _one_hot(scene, view, words) for view, words in symbols.views.items()}
        measures = {MEASURE + name: _values(scene, name) for name in symbols.measures}
        properties = {PROPERTY + name: _values(scene, name, empty=0) for name in symbols.properties}
        related = np.zeros((len(symbols.relations), count, count), bool)
        for holds, name in zip(related, symbols.relations, strict=True):
            holds[tuple(np.array(scene.facts.relations.get(name, []), int).reshape(-1, 2).T)] = True
        totals = [each.sum(0) for each in (*given.values(), *properties.values())]
        summaries = [[each.min(), each.mean(), each.max()] for each in measures.values()]
        return {
            "objects": self._table(scene),
            **given,
            **measures,
            **properties,
            **{
                RELATION + name: rows.packed(each, self._most)
                for name, each in zip(symbols.relations, related, strict=True)
            },
            "pooled": np.concatenate([[count], *totals, *summaries, related.sum((1, 2))]),
        }

    def _table(self, scene: SymbolicScene) -> np.ndarray:
        table = np.zeros((len(scene.facts.objects), rows.CROP.start))
        table[:, [rows.PRESENT, rows.WHOLE]] = table[:, rows.MASK] = 1
        if self._symbols.has_boxes:
            if scene.facts.boxes is None:
                raise UserError(
                    "This model's objects have boxes. Give objects.csv left, top, right and bottom."
                )
            table[:, rows.BOX] = scene.facts.boxes
            table[:, rows.CENTRE] = np.rint(table[:, rows.BOX].reshape(-1, 2, 2).mean(1))
            table[:, rows.GROUP] = rows.groups_of(table[:, rows.CENTRE])
        return table


def _cells(scene: SymbolicScene, column: str) -> list[str]:
    if column not in scene.facts.objects[0]:
        raise UserError(f"The scene {scene.name!r} lacks the column {column!r} of objects.csv. Add it.")
    return [each[column] for each in scene.facts.objects]


def _one_hot(scene: SymbolicScene, view: str, words: Sequence[str]) -> np.ndarray:
    """[objects, words]"""
    if {view: tuple(words)} == ONE_SORT:
        return np.ones((len(scene.facts.objects), 1), bool)
    return np.equal.outer(list(map(word_key, _cells(scene, view))), list(map(word_key, words)))


def _values(scene: SymbolicScene, column: str, empty: float | None = None) -> np.ndarray:
    """[objects, 1]"""
    values = [empty if is_missing(cell) else value_of(cell) for cell in _cells(scene, column)]
    if None in values or np.abs(np.array(values)).max() > np.finfo(np.float32).max:
        raise UserError(
            f"In the scene {scene.name!r}, an object's {column!r} is no usable value. Correct the cell."
        )
    return np.array(values, float)[:, None]
