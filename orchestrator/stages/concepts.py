"""Concept extraction, a part of the data stage: ask a language model about each class, then filter."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import psutil

from datagen import text_encoders
from datagen.backbones.hub import ModelRef, fetch, resolve
from datagen.concepts import answers, filters
from datagen.concepts.answers import AnswerCache
from datagen.concepts.endpoint import chat_url, read_key
from datagen.concepts.files import ConceptLists
from datagen.concepts.local_model import batches, check_generates
from datagen.concepts.prompts import Question, questions_about
from datagen.concepts.spec import Concepts
from datagen.concepts.workers import LISTS, AskEndpoint, AskLocalModel, FilterAnswers
from datagen.keys import content_key
from datagen.storage.folder import Folder
from datagen.storage.lock import hold
from datagen.storage.result import DamagedResultError, Result
from orchestrator.compute import Compute
from orchestrator.monitor import Monitor

_ACTOR_BYTES = 2**30
"""What an actor needs beside the weights: torch, and the attention cache of a batch."""


class Extraction:
    """The concepts that `spec` gives the classes of `experiences`. Making one starts and downloads nothing."""

    def __init__(self, spec: Concepts, experiences: list[list[str]], cache: Folder) -> None:
        self.spec, self.experiences = spec, [list(classes) for classes in experiences]
        url = chat_url(spec.endpoint) if spec.endpoint else None
        self._model = None if url else resolve(spec.model)
        self._filter = resolve(spec.filter_model)
        if self._model and self._model.cached:
            check_generates(self._model)
        if self._filter.cached:
            text_encoders.text_width(self._filter.name, self._filter.revision)
        self._questions = questions_about(name for classes in self.experiences for name in classes)
        speaker = self._model.revision if self._model else [url, spec.model]
        answers_key = content_key(answers.VERSION, speaker, spec.max_tokens)
        self.key = content_key(
            answers_key,
            [question.key for question in self._questions],
            self.experiences,
            [filters.VERSION, spec.max_length, spec.class_similarity, spec.concept_similarity],
            [text_encoders.VERSION, self._filter.revision],
        )
        self._answers = AnswerCache(cache / "answers" / answers_key)
        self._result = Result(cache / "concepts" / self.key)
        self._redone = Result(self._result.folder / "redo")

    @property
    def models(self) -> dict[str, str]:
        """Each model's revision. An endpoint does not tell its own, so its URL stands in."""
        revision = self._model.revision if self._model else chat_url(self.spec.endpoint or "")
        return {self.spec.model: revision, self._filter.name: self._filter.revision}

    @property
    def downloads(self) -> list[ModelRef]:
        """The models that are not in the Hugging Face cache."""
        return [model for model in (self._model, self._filter) if model and not model.cached]

    def stored(self) -> ConceptLists | None:
        """The finished lists, if the cache holds them."""
        try:
            return self._read()
        except DamagedResultError:
            return None

    def unanswered(self) -> int:
        """How many prompts `run` would put to the model."""
        return 0 if self.stored() else len(self._answers.missing(self._questions))

    def run(self, compute: Compute, monitor: Monitor, redo: bool = False) -> ConceptLists:
        """Do what the cache lacks, or with `redo` everything. Call it within a stage of `monitor`.

        A redo works beside the old lists and answers, and replaces them once the new lists are whole.
        If it stops while asking, the next redo goes on from there.
        """
        if not redo and (lists := self.stored()):
            return lists
        # The lock is on the answers, which extractions with other classes or filters share.
        folder = self._answers.folder
        with hold(
            folder, wait=True, on_wait=lambda: monitor.say(f"Waiting for another run to fill {folder}.")
        ):
            if not redo and (lists := self.stored()):
                return lists
            self._publish()  # A redo may have been killed just before its end.
            cache = AnswerCache(folder / f"redo-{self.key}") if redo else self._answers
            if missing := cache.missing(self._questions):
                self._ask(missing, cache, compute, monitor)
            model = _for_workers(self._filter, monitor)
            result = self._redone if redo else self._result
            work = FilterAnswers(self.experiences, cache, self.spec, model, result)
            try:
                with monitor.tracking("filter passes", 1, lambda: 0):
                    _on_actors(compute, "filters", work, items=1)
                if redo:
                    self._answers.take(cache, self._questions)
                    self._publish()
            finally:
                if redo:  # Answers that the filters refuse must not be resumed.
                    cache.folder.delete()
            return self._read()

    def _publish(self) -> None:
        """Put a redo's whole lists in place of the old ones. Until that is done, `_read` takes its copy."""
        if self._redone.is_complete(deep=True):
            self._result.write({LISTS: self._redone.read(LISTS)}, {})
            self._redone.discard()

    def _read(self) -> ConceptLists:
        local = Path(self.spec.model).expanduser()
        name = local.resolve().name if self._model and local.is_dir() else self.spec.model
        result = self._redone if self._redone.is_complete(deep=True) else self._result
        return ConceptLists(json.loads(result.read(LISTS)), f"Concepts: model-labelled by {name}.")

    def _ask(
        self, missing: Sequence[Question], cache: AnswerCache, compute: Compute, monitor: Monitor
    ) -> None:
        work: AskLocalModel | AskEndpoint
        if self._model:
            model = _for_workers(self._model, monitor)
            check_generates(model)
            wanted, gpus = set(missing), compute.capacity.gpus
            lacking = [batch for batch in batches(self._questions) if wanted.intersection(batch)]
            work = AskLocalModel(lacking, cache, model, self.spec.max_tokens, "cuda" if gpus else "cpu")
            actors = gpus or _cpu_actors(model, compute)
        else:
            size = 16 * self.spec.concurrency
            runs = [missing[start : start + size] for start in range(0, len(missing), size)]
            work = AskEndpoint(runs, cache, self.spec, read_key(self.spec.key_variable))
            actors, gpus = 1, 0
        compute.connect()
        unit = f"prompts, {self.spec.model}"
        with monitor.tracking(unit, len(self._questions), lambda: cache.count(self._questions)):
            _on_actors(compute, "concepts", work, len(work.batches), actors, gpus=min(gpus, 1))
        if silent := cache.missing(missing):
            monitor.say(
                f"The model gave no list for {len(silent)} of {len(self._questions)} prompts, "
                f"such as the {silent[0].topic} of {silent[0].name!r}."
            )


def _on_actors(
    compute: Compute, step: str, work: Callable[[int], None], items: int, actors: int = 1, gpus: int = 0
) -> None:
    compute.connect()
    from datagen.pipelines import Pool, call_on_actors

    call_on_actors(f"{compute.name}-{step}", work, items, Pool(actors, gpus))


def _for_workers(model: ModelRef, monitor: Monitor) -> ModelRef:
    """The model once it is downloaded, under a name that means the same in any working folder."""
    if not model.cached:
        monitor.say(f"Downloading {model.name}.")
    folder = fetch(model)
    return replace(model, name=str(folder)) if Path(model.name).expanduser().is_dir() else model


def _cpu_actors(model: ModelRef, compute: Compute) -> int:
    """One for each CPU, as far as their copies of the model fit in memory, judging by this machine."""
    weights = [file for file in fetch(model).iterdir() if file.suffix in (".safetensors", ".bin")]
    # Weights are mostly stored in 16 bits and run in 32, and both are held while they load.
    each = 3 * sum(file.stat().st_size for file in weights) + _ACTOR_BYTES
    fitting = compute.capacity.nodes * (psutil.virtual_memory().available // each)
    return max(1, min(compute.capacity.cpus, fitting))
