"""What actors do in an extraction. Each object is called with an item's number, and stores its own result."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from pydantic import SecretStr

from datagen.concepts.answers import AnswerCache
from datagen.concepts.endpoint import Endpoint
from datagen.concepts.filters import filter_concepts
from datagen.concepts.local_model import LocalModel
from datagen.concepts.prompts import Question, questions_about
from datagen.concepts.spec import Concepts
from datagen.features.backbones.hub import ModelRef
from datagen.features.text_encoders import embed_texts
from datagen.storage.result import Result

LISTS = "concepts.json"


@dataclass
class AskLocalModel:
    """Answers one batch whole, even if part of it is cached, so that a resumed run computes the same."""

    batches: Sequence[Sequence[Question]]
    cache: AnswerCache
    model: ModelRef
    max_tokens: int
    device: str

    @cached_property
    def _loaded(self) -> LocalModel:
        _use_one_thread()
        return LocalModel(self.model, self.max_tokens, self.device)

    def __call__(self, item: int) -> None:
        batch = self.batches[item]
        for question, answer in zip(batch, self._loaded.answer(batch), strict=True):
            if not self.cache.get(question):
                self.cache.put(question, answer)


@dataclass
class AskEndpoint:
    """Puts one batch to the server. A single actor does, so its limit on requests is the cluster's."""

    batches: Sequence[Sequence[Question]]
    cache: AnswerCache
    spec: Concepts
    key: SecretStr | None

    @cached_property
    def _client(self) -> Endpoint:
        return Endpoint(self.spec, self.key)

    def __call__(self, item: int) -> None:
        self._client.answer(self.cache.missing(self.batches[item]), self.cache.put)


@dataclass
class FilterAnswers:
    """Turns the cached answers into each class's concepts."""

    experiences: Sequence[Sequence[str]]
    cache: AnswerCache
    spec: Concepts
    model: ModelRef
    result: Result

    def __call__(self, item: int) -> None:
        _use_one_thread()
        proposed = {name: self._proposed(name) for experience in self.experiences for name in experience}
        embed = partial(embed_texts, self.model.name, self.model.revision)
        kept = filter_concepts(proposed, self.experiences, embed, self.spec)
        self.result.write({LISTS: json.dumps(kept).encode()}, {})

    def _proposed(self, name: str) -> list[str]:
        answers = filter(None, map(self.cache.get, questions_about([name])))
        return list(dict.fromkeys(text for answer in answers for text in answer.concepts))


def _use_one_thread() -> None:
    import torch

    torch.set_num_threads(1)
