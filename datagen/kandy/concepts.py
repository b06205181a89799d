"""The true concepts of a scene. They are for evaluation and never reach training."""

from datagen.kandy.config import Config
from datagen.kandy.scene import DIAGONALS, HORIZONTALS, VERTICALS, Node, Scene, leaves, walk

LINE_CONCEPTS = ("one", "few", "many", "diagonal", "horizontal", "vertical")


def concept_names(config: Config, *, lines: bool) -> list[str]:
    """The count and alignment concepts if `lines`, then every shape, colour and size."""
    values = [value for known in config.attributes.values() for value in known]
    return [*LINE_CONCEPTS, *values] if lines else values


def true_concepts(scene: Scene, config: Config, *, lines: bool) -> tuple[int, ...]:
    """0 or 1 for each of `concept_names`. An alignment needs two children to be seen."""
    objects = leaves(scene)
    flags = []
    if lines:
        seen = {part.operator for part in walk(scene) if isinstance(part, Node) and len(part.children) > 1}
        flags += [len(objects) == 1, 2 <= len(objects) <= 3, len(objects) > 3]
        flags += [not seen.isdisjoint(kind) for kind in (DIAGONALS, HORIZONTALS, VERTICALS)]
    for attribute, known in config.attributes.items():
        present = {getattr(leaf, attribute) for leaf in objects}
        flags += [value in present for value in known]
    return tuple(map(int, flags))
