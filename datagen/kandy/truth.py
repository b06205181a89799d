"""The true concepts of scenes: their attributes, or the predicates that a config names."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from datagen.common.errors import UserError
from datagen.kandy.config import Config
from datagen.kandy.folder import COLUMNS
from datagen.kandy.rules import Rule
from datagen.kandy.scene import Scene, concept_names, true_concepts
from datagen.prolog import engine as prolog
from datagen.prolog.judging import predicates

MAX_PREDICATES = 1000
_BATCH = 256


@dataclass(frozen=True)
class Truth:
    config: Config
    lines: bool
    """Whether the six concepts of count and alignment come first."""

    @cached_property
    def predicates(self) -> list[str]:
        if (program := self.config.concept_predicates) is None:
            return []
        prolog.start()
        with _blame(""):
            names = predicates(program)
            if not 0 < len(names) <= MAX_PREDICATES:
                raise UserError(
                    f"it has {len(names):,} predicates of one argument. Give 1 to {MAX_PREDICATES:,}."
                )
            taken = [*COLUMNS, *concept_names({}, lines=self.lines)]
            for at, name in enumerate(names):
                if name.lower() in (*taken, *map(str.lower, names[:at])):
                    raise UserError(f"{name}/1 has the name of another concept, or of a column. Rename it.")
        return names

    @property
    def names(self) -> list[str]:
        attributes = {} if self.predicates else self.config.attributes
        return [*concept_names(attributes, lines=self.lines), *self.predicates]

    def of(self, scenes: Sequence[Scene]) -> list[tuple[int, ...]]:
        """For each scene, 0 or 1 for each of `names`."""
        attributes = {} if self.predicates else self.config.attributes
        rows = [list(true_concepts(scene, attributes, lines=self.lines)) for scene in scenes]
        rule = Rule(self.config.concept_predicates, self.config) if self.config.concept_predicates else None
        for name in self.predicates:
            with _blame(f", {name}/1"):
                for start in range(0, len(scenes), _BATCH):
                    assert rule
                    for row, holds in enumerate(rule.holds(scenes[start : start + _BATCH], name), start):
                        rows[row].append(int(holds))
        return list(map(tuple, rows))


@contextmanager
def _blame(where: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"In the config's `concept_predicates`{where}: {error}") from None
