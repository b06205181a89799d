"""The filters of Label-Free CBM (Oikarinen et al., 2023), applied one experience at a time."""

import json
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, compress

import numpy as np

from datagen.common.errors import UserError
from datagen.concepts.answers import AnswerCache
from datagen.concepts.prompts import questions_about
from datagen.concepts.spec import Concepts
from datagen.features.backbones.hub import ModelRef
from datagen.features.text_encoders import embed_texts
from datagen.files.names import display_name, name_key
from datagen.storage.result import Result

VERSION = 1
"""Part of an extraction's key. Raise it when the same answers give other concepts."""

LISTS = "concepts.json"
_ARTICLE = re.compile(r"^(?:an?|the) ")


def filter_concepts(
    proposed: Mapping[str, Sequence[str]],
    experiences: Sequence[Sequence[str]],
    embed: Callable[[list[str]], np.ndarray],
    spec: Concepts,
) -> dict[str, list[str]]:
    """Each class's concepts, which depend on no later experience. `embed` gives [texts, width].

    Long concepts go, and so do those close to the name of a class so far. One that is close to a concept
    already kept is replaced by it, so the class keeps the meaning and the vocabulary does not grow.
    """
    short = {name: [t for t in texts if len(t) <= spec.max_length] for name, texts in proposed.items()}
    names = map(display_name, chain.from_iterable(experiences))
    texts = list(dict.fromkeys(chain(names, *short.values())))
    space = _Space(texts, embed(texts))
    classes: list[str] = []
    vocabulary: list[str] = []
    kept: dict[str, list[str]] = {}
    for experience in experiences:
        new = [name for name in experience if name not in kept]
        classes += map(display_name, new)
        uses = Counter(chain.from_iterable(short[name] for name in new))
        barred = _class_names([*uses, *vocabulary], classes, space, spec.class_similarity)
        merged = _merge_into(vocabulary, uses, barred, space, spec.concept_similarity)
        for name in new:
            kept[name] = list(dict.fromkeys(merged[text] for text in short[name] if text in merged))
    _check_none_empty(kept, proposed)
    return kept


class _Space:
    """Texts as unit vectors."""

    def __init__(self, texts: Sequence[str], vectors: np.ndarray) -> None:
        self.rows = {text: row for row, text in enumerate(texts)}
        self.vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)

    def cosines(self, texts: Sequence[str], others: Sequence[str]) -> np.ndarray:
        left, right = (self.vectors[[self.rows[text] for text in side]] for side in (texts, others))
        return np.minimum(left @ right.T, 1)

    def nearest(self, text: str, others: Sequence[str], above: float) -> str | None:
        cosines = self.cosines([text], others)[0]
        return others[int(cosines.argmax())] if (cosines > above).any() else None


def _merge_into(
    vocabulary: list[str], uses: Counter[str], barred: set[str], space: _Space, above: float
) -> dict[str, str]:
    """The concept that stands for each text in `uses`. A text that is close to none joins `vocabulary`."""
    targets = [text for text in vocabulary if text not in barred]
    merged = {}
    # Of a close pair, the wording that more classes use stands for both.
    for text in sorted(uses.keys() - barred, key=lambda text: (-uses[text], len(text), text)):
        nearest = text if text in targets else space.nearest(text, targets, above)
        if nearest is None:
            vocabulary.append(text)
            targets.append(text)
        merged[text] = nearest or text
    return merged


def _class_names(texts: Sequence[str], classes: Sequence[str], space: _Space, above: float) -> set[str]:
    """The texts that are a class's name, with or without an article, or are close to one."""
    keys = set(map(name_key, classes))
    close = compress(texts, map(np.any, space.cosines(texts, classes) > above))
    return {*close, *(text for text in texts if name_key(_ARTICLE.sub("", text)) in keys)}


def _check_none_empty(kept: Mapping[str, Sequence[str]], proposed: Mapping[str, Sequence[str]]) -> None:
    if not (empty := [name for name, concepts in kept.items() if not concepts]):
        return
    others = ", ".join(map(repr, empty[1:10])) + (f" and {len(empty) - 10} more" if empty[10:] else "")
    cause = "The model answered with no list. Run the command again, raise `max_tokens`"
    if offered := proposed[empty[0]]:
        cause = f"The filters dropped all that the model proposed, such as {offered[0]!r}. "
        cause += "Raise `max_length` or `class_similarity`"
    raise UserError(
        f"The class {empty[0]!r} has no concept{f' (nor has {others})' if others else ''}. "
        f"{cause}, choose another model, or give a concept file."
    )


@dataclass
class FilterAnswers:
    """An actor's work. It turns the cached answers into each class's concepts."""

    experiences: Sequence[Sequence[str]]
    cache: AnswerCache
    spec: Concepts
    model: ModelRef
    result: Result

    def __call__(self, item: int) -> None:
        import torch

        torch.set_num_threads(1)
        proposed = {name: self._proposed(name) for experience in self.experiences for name in experience}
        embed = partial(embed_texts, self.model.name, self.model.revision)
        kept = filter_concepts(proposed, self.experiences, embed, self.spec)
        self.result.write({LISTS: json.dumps(kept).encode()}, {})

    def _proposed(self, name: str) -> list[str]:
        answers = filter(None, map(self.cache.get, questions_about([name])))
        return list(dict.fromkeys(text for answer in answers for text in answer.concepts))
