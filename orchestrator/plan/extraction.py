"""Which concepts a language model is to give, and where the cache keeps them."""

import json
from pathlib import Path

from datagen.concepts import answers, filters
from datagen.concepts.answers import AnswerCache
from datagen.concepts.endpoint import chat_url
from datagen.concepts.files import ConceptLists
from datagen.concepts.filters import LISTS
from datagen.concepts.local_model import check_generates
from datagen.concepts.prompts import questions_about
from datagen.concepts.spec import Concepts
from datagen.features import text_encoders
from datagen.features.backbones.hub import ModelRef, resolve
from datagen.keys import content_key
from datagen.storage.folder import Folder
from datagen.storage.result import DamagedResultError, Result


class Extraction:
    """The concepts that `spec` gives the classes of `experiences`. Making one starts and downloads nothing."""

    def __init__(self, spec: Concepts, experiences: list[list[str]], cache: Folder) -> None:
        self.spec, self.experiences = spec, [list(classes) for classes in experiences]
        url = chat_url(spec.endpoint) if spec.endpoint else None
        self.model = None if url else resolve(spec.model)
        self.filter = resolve(spec.filter_model)
        if self.model and self.model.cached:
            check_generates(self.model)
        if self.filter.cached:
            text_encoders.text_width(self.filter.name, self.filter.revision)
        self.questions = questions_about(name for classes in self.experiences for name in classes)
        speaker = self.model.revision if self.model else [url, spec.model]
        answers_key = content_key(answers.VERSION, speaker, spec.max_tokens)
        self.key = content_key(
            answers_key,
            [question.key for question in self.questions],
            self.experiences,
            [filters.VERSION, spec.max_length, spec.class_similarity, spec.concept_similarity],
            [text_encoders.VERSION, self.filter.revision],
        )
        self.answers = AnswerCache(cache / "answers" / answers_key)
        self.result = Result(cache / "concepts" / self.key)
        self.redone = Result(self.result.folder / "redo")

    @property
    def models(self) -> dict[str, str]:
        """Each model's revision. An endpoint does not tell its own, so its URL stands in."""
        revision = self.model.revision if self.model else chat_url(self.spec.endpoint or "")
        return {self.spec.model: revision, self.filter.name: self.filter.revision}

    @property
    def downloads(self) -> list[ModelRef]:
        """The models that are not in the Hugging Face cache."""
        return [model for model in (self.model, self.filter) if model and not model.cached]

    def stored(self) -> ConceptLists | None:
        """The finished lists, if the cache holds them."""
        try:
            return self.read()
        except DamagedResultError:
            return None

    def unanswered(self) -> int:
        """How many prompts `run` would put to the model."""
        return 0 if self.stored() else len(self.answers.missing(self.questions))

    def read(self) -> ConceptLists:
        local = Path(self.spec.model).expanduser()
        name = local.resolve().name if self.model and local.is_dir() else self.spec.model
        result = self.redone if self.redone.is_complete(deep=True) else self.result
        return ConceptLists(json.loads(result.read(LISTS)), f"Concepts: model-labelled by {name}.")
