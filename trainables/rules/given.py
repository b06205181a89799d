"""Facts that come with the objects: measures, properties and relations from silhouettes or tables, and values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from datagen.features.objects.spec import (
    FRAME,
    INSIDE,
    LIKENESSES,
    MEASURE,
    OUTLINE_MEASURES,
    PROPERTY,
    RELATION,
    TOUCHING,
)
from trainables.rules.grammar.construct import Language
from trainables.rules.grammar.measures import MEASURES, OF_OUTLINES
from trainables.rules.grammar.words import number_named
from trainables.rules.perception import SURE
from trainables.rules.rows import ObjectRows, Shapes, is_symbolic
from trainables.rules.scenes import Scenes
from trainables.samples import Inputs

_MOST_LEVELS, _MOST_SUMMED = 12, 1000
_MOST_FOR_TRIPLES = 16
"""Objects in a scene. Beyond that, what relates three objects or more would take most of a search's time."""


@dataclass(frozen=True)
class GivenView:
    """A column of words. It has the members of a `NamedView`, and nothing to learn."""

    name: str
    size: int

    def learn(self, objects: ObjectRows) -> None:
        pass

    def distances(self, objects: ObjectRows) -> np.ndarray:
        return SURE * (1 - objects.scores[self.name])


@dataclass(frozen=True)
class GivenFacts:
    shapes: Shapes
    valued: Mapping[str, tuple[int, Sequence[int]]]
    """For each view whose words are all whole numbers: its number, and those."""

    @classmethod
    def of(cls, shapes: Shapes, views: Sequence[str], words: Mapping[str, Sequence[str]]) -> "GivenFacts":
        values = {
            view: [number_named(word) for word in each] for view, each in words.items() if view in views
        }
        whole = {view: [value for value in each if value is not None] for view, each in values.items()}
        return cls(
            shapes, {view: (views.index(view), each) for view, each in whole.items() if each == values[view]}
        )

    def tables(self, inputs: Inputs, scenes: Scenes) -> dict[str, np.ndarray]:
        """As `Scenes.own_tables`."""
        slots, tables = len(scenes.tables["area"]), dict[str, np.ndarray]()

        def arrays(prefix: str) -> dict[str, np.ndarray]:
            return {name: inputs[kind][:, :slots].cpu().numpy() for name, kind in self._kinds(prefix).items()}

        tables |= {name: _as_written(values[..., 0].T) for name, values in arrays(MEASURE).items()}
        tables |= {name: values[..., 0].T > 0 for name, values in arrays(PROPERTY).items()}
        for name, values in arrays(RELATION).items():
            tables[name] = np.unpackbits(values.astype(np.uint8), axis=2, count=slots).transpose(1, 2, 0) > 0
        for name, (view, numbers) in self.valued.items():
            tables[_measure_name(name)] = table = np.zeros((slots, len(scenes)))
            table[scenes.slots, scenes.images] = np.array([*numbers, 0])[scenes.concepts[view]]
        return tables

    def offered(self, language: Language, banned: Sequence[str]) -> Language:
        """`language` with these facts, but for those that would bring a `banned` view back."""
        has_likeness = all(RELATION + name in self.shapes for name in LIKENESSES)
        of_outlines = () if is_symbolic(self.shapes) or not has_likeness else OUTLINE_MEASURES
        measures = self._measures(of_outlines, banned)
        built_in = {TOUCHING, INSIDE, *(LIKENESSES if has_likeness else ())}
        relations = [name for name in self._kinds(RELATION) if name not in built_in]
        has_places = FRAME in self.shapes or not is_symbolic(self.shapes)
        others = (name for name in language.measures if has_places or name not in MEASURES)
        return replace(
            language,
            measures=tuple(dict.fromkeys([*others, *measures])),
            properties=tuple(dict.fromkeys([*language.properties, *self._kinds(PROPERTY)])),
            relations=tuple(dict.fromkeys([*language.relations, *relations])),
            has_places=has_places,
            has_likeness=has_likeness and not {"shape", "size"} & set(banned),
            of_outlines=of_outlines,
        )

    def _measures(self, of_outlines: Sequence[str], banned: Sequence[str]) -> list[str]:
        hidden = {name for name in of_outlines if OF_OUTLINES[name].view in banned}
        values = (_measure_name(view) for view in self.valued if view not in banned)
        return [name for name in (*self._kinds(MEASURE), *values) if name not in hidden]

    def _kinds(self, prefix: str) -> dict[str, str]:
        """By the name that a rule uses, the name of each array. A relation may be called like a column."""
        found = {kind.removeprefix(prefix): kind for kind in sorted(self.shapes) if kind.startswith(prefix)}
        if prefix == MEASURE:
            return {_measure_name(name): kind for name, kind in found.items()}
        is_column = {
            name
            for name in found
            if prefix == RELATION and {MEASURE + name, PROPERTY + name} & {*self.shapes}
        }
        return {f"{name}_to" if name in is_column else name: kind for name, kind in found.items()}


def _measure_name(name: str) -> str:
    """A column `x` need not be a place in an image."""
    return f"{name}_value" if name in MEASURES else name


def _as_written(values: np.ndarray) -> np.ndarray:
    """From float32, with 0.1 as the 0.1 that a rule or a user would write."""
    distinct, places = np.unique(values, return_inverse=True)
    return distinct.astype(str).astype(float)[places].reshape(values.shape)


def with_levels(language: Language, scenes: Scenes) -> Language:
    """With the values that a measure may be compared with. They are taken from the scenes, and from no label."""
    levels, whole = [], []
    for name in (name for name in language.measures if name not in MEASURES):
        values = scenes.own(name)[scenes.present]
        distinct = np.unique(values)
        if name in language.of_outlines:
            levels.append((name, OF_OUTLINES[name].levels))
        elif len(distinct) > 1:
            shares = np.linspace(0, 1, _MOST_LEVELS + 2)[1:-1]
            chosen = (
                distinct if len(distinct) <= _MOST_LEVELS else np.quantile(values, shares, method="nearest")
            )
            levels.append((name, tuple(np.unique(chosen).tolist())))
            whole += [name] * bool(np.all((distinct % 1 == 0) & (distinct >= 0) & (distinct <= _MOST_SUMMED)))
    return replace(
        language,
        levels=tuple(levels),
        whole=tuple(whole),
        has_triples=len(scenes.present) <= _MOST_FOR_TRIPLES,
    )
