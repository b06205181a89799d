"""Where an arm's concepts come from, and where the cache keeps them and the embeddings of their names."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from datagen.common.errors import UserError
from datagen.common.keys import content_key, random_stream
from datagen.concepts import answers, filters
from datagen.concepts.answers import AnswerCache
from datagen.concepts.credentials import check_key_variable
from datagen.concepts.endpoint import chat_url
from datagen.concepts.files import ConceptLists, read_concepts
from datagen.concepts.local_model import begins_in_reasoning, check_generates
from datagen.concepts.prompts import questions_about
from datagen.concepts.spec import MAX_CONCEPTS, Concepts
from datagen.concepts.subset import keep_subset
from datagen.features import text_encoders
from datagen.features import texts as text_features
from datagen.features.backbones.hub import ModelRef, resolve
from datagen.features.texts import Prompts, filled
from datagen.files.matching import Classes
from datagen.protocol.source import Description
from datagen.storage.folder import Folder
from datagen.storage.result import DamagedResultError, Result
from orchestrator.upgrade.misread_answers import Misread


class Extraction:
    """The concepts that `spec` gives the classes of `experiences`. Making one starts and downloads nothing."""

    def __init__(self, spec: Concepts, experiences: list[list[str]], cache: Folder) -> None:
        self.spec, self.experiences = spec, [list(classes) for classes in experiences]
        url = chat_url(spec.endpoint) if spec.endpoint else None
        if url:
            check_key_variable(spec.key_variable)
        self.model = None if url else resolve(spec.model)
        self.filter = resolve(spec.filter_model)
        if self.model and self.model.cached:
            check_generates(self.model)
        if self.filter.cached:
            text_encoders.text_width(self.filter.name, self.filter.revision)
        self.questions = questions_about(name for classes in self.experiences for name in classes)
        effort = [spec.reasoning_effort] if spec.reasoning_effort else []
        speaker = self.model.revision if self.model else [url, spec.model, *effort]
        answers_key = content_key(answers.VERSION, speaker, spec.max_tokens)
        self.answers = AnswerCache(cache / "answers" / answers_key)
        self.misread = Misread(self.answers, self._began_in_reasoning)
        self.was_misread = any(question.key in self.misread.keys for question in self.questions)
        self.key = content_key(
            answers_key,
            [question.key for question in self.questions],
            self.experiences,
            [filters.VERSION, spec.max_length, spec.class_similarity, spec.concept_similarity],
            [text_encoders.VERSION, self.filter.revision],
            *(["without reasoning"] if self.was_misread else []),
        )
        self.result = Result(cache / "concepts" / self.key)
        self.redone = Result(self.result.folder / "redo")

    def _began_in_reasoning(self) -> bool:
        return bool(self.model and self.model.cached and begins_in_reasoning(self.model))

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
        return ConceptLists(json.loads(result.read(filters.LISTS)), f"Concepts: model-labelled by {name}.")


@dataclass(frozen=True)
class ConceptSource:
    """Lists that are there already, or an extraction that the data stage runs."""

    origin: ConceptLists | Extraction
    upfront: tuple[str, ...] = ()
    """Concepts that are known from the first experience."""
    shuffle: int | None = None

    @property
    def key(self) -> str:
        origin = self.origin
        key = origin.key if isinstance(origin, Extraction) else content_key(origin.by_class, self.upfront)
        return key if self.shuffle is None else content_key(key, self.shuffle)

    @property
    def was_misread(self) -> bool:
        return isinstance(self.origin, Extraction) and self.origin.was_misread

    @property
    def known(self) -> ConceptLists | None:
        """The lists as they were given; None while a language model has yet to answer."""
        return self.origin.stored() if isinstance(self.origin, Extraction) else self.origin

    @cached_property
    def lists(self) -> ConceptLists:
        """Each class's concepts, once the data stage is done."""
        lists = self.known
        assert lists is not None
        return lists if self.shuffle is None else _shuffled(lists, self.shuffle)


def _shuffled(lists: ConceptLists, seed: int) -> ConceptLists:
    """Classes stand in a random circle, and each takes its neighbour's list, so none keeps its own."""
    names = sorted(lists.by_class)
    circle = [names[index] for index in random_stream(seed, "concept lists").permutation(len(names))]
    giver = {name: circle[position - 1] for position, name in enumerate(circle)}
    return replace(lists, by_class={name: lists.by_class[giver[name]] for name in lists.by_class})


def _check_none_is_empty(lists: dict[str, list[str]]) -> None:
    for name in (name for name, listed in lists.items() if not listed):
        raise UserError(
            f"No training sample of the class {name!r} has a concept. Label some, or give --concepts."
        )


def concept_source(
    spec: Concepts, description: Description, tasks: list[list[int]], cache: Folder
) -> ConceptSource:
    """A file if one is given, else the data set's own concepts, else a language model's."""
    vocabulary = description.all_concepts or []
    if spec.file:
        classes = Classes(description.groups, description.aliases, description.numbers)
        lists = read_concepts(spec.file, classes, spec.threshold, spec.aliases)
        upfront = vocabulary if description.labelled_by_sample else []
    elif spec.aliases:
        raise UserError(
            "`concepts.aliases` is for a concept file. Give one with --concepts, or remove the key."
        )
    elif spec.threshold is not None:
        raise UserError(
            "`concepts.threshold` is for a file of numbers. Give one with --concepts, or remove the key."
        )
    elif description.class_concepts is not None:
        _check_none_is_empty(description.class_concepts)
        lists, upfront = ConceptLists(description.class_concepts, "Concepts: the data set's own."), vocabulary
    elif spec.subset:
        raise UserError(
            "`concepts.subset` chooses among concepts that are given, and a language model's are not known yet. "
            "Write them with `orchestrator concepts`, and give that file with --concepts."
        )
    else:
        experiences = [[description.groups[group] for group in task] for task in tasks]
        return ConceptSource(Extraction(spec, experiences, cache), shuffle=spec.shuffle)
    if spec.subset:
        lists, upfront = keep_subset(spec.subset, lists, upfront, vocabulary)
    if (count := len(set(upfront).union(*lists.by_class.values()))) > MAX_CONCEPTS:
        raise UserError(
            f"{spec.file or 'The data set'} has {count:,} concepts, and the limit is {MAX_CONCEPTS:,}. "
            "Shorten the lists, or choose among them with `concepts.subset`."
        )
    return ConceptSource(lists, () if spec.with_classes else tuple(upfront), spec.shuffle)


@dataclass(frozen=True)
class TextSet:
    """All class and concept names through one text encoder."""

    cache: Folder
    model: ModelRef
    aligned: bool
    classes: tuple[str, ...]
    concepts: ConceptSource | None
    prompts: Prompts

    @property
    def key(self) -> str:
        versions, concepts = (
            (text_features.VERSION, text_encoders.VERSION),
            self.concepts and self.concepts.key,
        )
        prompts = filter(None, [self.prompts.model_dump(mode="json", exclude_defaults=True)])
        more = [*prompts, *text_encoders.revised(self.model.name)]
        return content_key(versions, self.model.revision, self.aligned, self.classes, concepts, *more)

    @property
    def folder(self) -> Folder:
        return self.cache / "texts" / self.key

    def texts(self) -> list[str]:
        concepts = []
        if source := self.concepts:
            concepts = [
                *source.upfront,
                *(each for name in self.classes for each in source.lists.by_class[name]),
            ]
        texts = filled(self.classes, self.prompts.classes) + filled(concepts, self.prompts.concepts)
        return list(dict.fromkeys(texts))
