"""A task's true rule, with its background knowledge."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

from datagen.kandy.config import Config
from datagen.kandy.scene import Leaf, Scene, to_prolog
from datagen.prolog.judging import verdicts


def background_knowledge(config: Config) -> str:
    """The config's Prolog file, or else the built-in vocabulary."""
    if config.background_knowledge is not None:
        return config.background_knowledge
    return Path(__file__).with_name("vocabulary.pl").read_text(encoding="utf-8")


class Rule:
    """A task's clauses with their background knowledge. It keeps no state in Prolog."""

    def __init__(self, clauses: str, config: Config) -> None:
        facts = [f"{name}('{value}')." for name, known in config.attributes.items() for value in known]
        for values in product(*config.attributes.values()):
            leaf = Leaf(*values)
            facts.append(f"leaf_attributes({to_prolog(leaf)},'{leaf.shape}','{leaf.color}','{leaf.size}').")
        self._program = clauses, background_knowledge(config), " ".join(facts)

    def holds(self, scenes: Sequence[Scene], name: str = "valid") -> list[bool]:
        """Whether `name/1` holds for each scene. Raises `UserError` for an unsafe or broken rule."""
        return verdicts(*self._program, map(to_prolog, scenes), name)
