"""What a user keeps out of the rules: a concept, a view, or one view of some objects."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from pydantic import Field

from datagen.common.errors import UserError, suggest
from trainables.method import MethodConfig
from trainables.rules.grammar.properties import Has
from trainables.rules.scenes import Scenes


class Irrelevant(MethodConfig):
    view: str = Field(description="The view that does not matter.")
    of: list[str] = Field(
        [], description="It does not matter for objects with all these concepts. By default, any."
    )
    when: list[str] = Field(
        [], description="The tasks or classes in which it does not matter. By default, all."
    )


@dataclass(frozen=True)
class Forbidden:
    views: Collection[int] = ()
    concepts: Collection[Has] = ()
    of_some: Sequence[tuple[int, Sequence[Has]]] = ()
    """A view, and the concepts of the objects for which it is forbidden."""

    def hidden_in(self, scenes: Scenes, rng: np.random.Generator) -> Scenes:
        """Each of `of_some` is drawn again at random, so that a rule that leans on it makes errors.

        To take only its word from the language would leave detours, such as "something is large and grey".
        """
        concepts = scenes.concepts.copy()
        for view, kind in self.of_some:
            chosen = np.all([scenes.concepts[each.view] == each.concept for each in kind], axis=0)
            concepts[view][chosen] = rng.choice(scenes.concepts[view][scenes.present], chosen.sum())
        return replace(scenes, concepts=concepts)


def forbidden_by(
    entries: Sequence[str | Irrelevant], output: str, views: Sequence[str], concepts: Mapping[str, Has]
) -> Forbidden:
    """For the task or class `output`. `concepts` are those found so far, under all their names."""

    def check(word: str, known: Collection[str], what: str) -> str:
        if word not in known:
            raise UserError(f"{word!r} is {what}, so it cannot be forbidden. {suggest(word, known)}")
        return word

    words, of_some = [], []
    for entry in entries:
        if isinstance(entry, str):
            words.append(check(entry, [*views, *concepts], "neither a view nor a concept"))
        elif output in entry.when or not entry.when:
            view = check(entry.view, views, "no view")
            if kind := [concepts[check(word, concepts, "no concept")] for word in entry.of]:
                of_some.append((views.index(view), kind))
            else:
                words.append(view)
    whole_views = [views.index(word) for word in words if word in views]
    return Forbidden(whole_views, [concepts[word] for word in words if word not in views], of_some)
