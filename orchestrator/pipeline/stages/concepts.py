"""Concept extraction, a part of the data stage: ask a language model about each class, then filter."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from datagen.common.errors import UserError
from datagen.common.this_machine import available_memory
from datagen.concepts.answers import AnswerCache
from datagen.concepts.asking import Interview
from datagen.concepts.endpoint import Endpoint
from datagen.concepts.files import ConceptLists
from datagen.concepts.filters import LISTS, FilterAnswers
from datagen.concepts.local_model import AskLocalModel, batches, check_generates
from datagen.concepts.prompts import Question, questions_about
from datagen.features.backbones.hub import ModelRef, fetch
from datagen.pool_work import Pool
from orchestrator.engine.executor import Executor
from orchestrator.pipeline.progress.monitor import Monitor
from orchestrator.pipeline.stages.context import holding
from orchestrator.plan.vocabulary import Extraction

_ACTOR_BYTES = 2**30
"""What an actor needs beside the weights: torch, and the attention cache of a batch."""
_MOST_NAMED = 20


class UnansweredError(UserError):
    """The model gave no list for any question about `classes`. Its answers about the others are kept."""

    def __init__(self, classes: list[str], reason: str) -> None:
        self.classes = classes
        self.problem = f"The model gave no list for {_named([repr(name) for name in classes])}. {reason}"
        super().__init__(
            f"{self.problem} To give such a class its concepts yourself, write the lists of the others with "
            "`orchestrator concepts`, add to that file, and give it to --concepts."
        )


def extract(
    extraction: Extraction, executor: Executor, monitor: Monitor, redo: bool = False, gpu: bool = True
) -> ConceptLists:
    """Do what the cache lacks, or with `redo` everything. Call it within a stage of `monitor`.

    A redo works beside the old lists and answers, and replaces them once the new lists are whole.
    If it stops while asking, the next redo goes on from there.
    """
    if not redo and extraction.misread.is_recorded and (lists := extraction.stored()):
        return lists
    # The lock is on the answers, which extractions with other classes or filters share.
    folder = extraction.answers.folder
    with holding(folder, monitor):
        extraction.misread.settle()
        if not redo and (lists := extraction.stored()):
            return lists
        _publish(extraction)  # A redo may have been killed just before its end.
        cache = AnswerCache(folder / f"redo-{extraction.key}") if redo else extraction.answers
        if missing := cache.missing(extraction.questions):
            _ask(extraction, missing, cache, executor, monitor, gpu)
        model = _for_workers(extraction.filter, monitor)
        result = extraction.redone if redo else extraction.result
        work = FilterAnswers(extraction.experiences, cache, extraction.spec, model, result)
        try:
            with monitor.tracking("filter passes", 1, lambda: 0):
                executor.run_all("filters", work, 1, Pool(1))
            if redo:
                extraction.answers.take(cache, extraction.questions)
                _publish(extraction)
        finally:
            if redo:  # Answers that the filters refuse must not be resumed.
                cache.folder.delete()
        return extraction.read()


def _publish(extraction: Extraction) -> None:
    """Put a redo's whole lists in place of the old ones. Until that is done, `read` takes its copy."""
    if extraction.redone.is_complete(deep=True):
        extraction.result.write({LISTS: extraction.redone.read(LISTS)}, {})
        extraction.redone.discard()


def _ask(
    extraction: Extraction,
    missing: Sequence[Question],
    cache: AnswerCache,
    executor: Executor,
    monitor: Monitor,
    gpu: bool,
) -> None:
    unit = f"prompts, {extraction.spec.model}"
    tracking = monitor.tracking(unit, len(extraction.questions), lambda: cache.count(extraction.questions))
    if extraction.model:
        work, pool = _local_work(
            extraction, _for_workers(extraction.model, monitor), missing, cache, executor, gpu
        )
        executor.start()
        with tracking:
            executor.run_all("concepts", work, len(work.batches), pool)
        reason = "Raise `max_tokens`, or choose another model."
        unanswered = dict.fromkeys(cache.missing(missing), reason)
    else:
        # The driver asks, so that the key never crosses the cluster's network, and `localhost` is the user's.
        with tracking:
            unanswered = Interview(Endpoint(extraction.spec), cache.put).ask(missing)
    _report(extraction, unanswered, monitor)


def _local_work(
    extraction: Extraction,
    model: ModelRef,
    missing: Sequence[Question],
    cache: AnswerCache,
    executor: Executor,
    gpu: bool,
) -> tuple[AskLocalModel, Pool]:
    check_generates(model)
    wanted, gpus = set(missing), executor.capacity.gpus * gpu
    lacking = [batch for batch in batches(extraction.questions) if wanted.intersection(batch)]
    work = AskLocalModel(lacking, cache, model, extraction.spec.max_tokens, "cuda" if gpus else "cpu")
    return work, Pool(gpus or _cpu_actors(model, executor), min(gpus, 1), actors=True)


def _report(extraction: Extraction, unanswered: dict[Question, str], monitor: Monitor) -> None:
    """Name the questions that got no list, and stop if they are all those about some class."""
    classes = dict.fromkeys(name for experience in extraction.experiences for name in experience)
    if bare := [name for name in classes if unanswered.keys() >= set(questions_about([name]))]:
        raise UnansweredError(bare, unanswered[questions_about(bare)[0]])
    for reason in dict.fromkeys(unanswered.values()):
        asked = [f"the {one.topic} of {one.name!r}" for one, why in unanswered.items() if why == reason]
        monitor.say(f"The model gave no list for {_named(asked)}. {reason}")


def _named(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def _for_workers(model: ModelRef, monitor: Monitor) -> ModelRef:
    """The model once it is downloaded, under a name that means the same in any working folder."""
    if not model.cached:
        monitor.say(f"Downloading {model.name}.")
    folder = fetch(model)
    return replace(model, name=str(folder)) if Path(model.name).expanduser().is_dir() else model


def _cpu_actors(model: ModelRef, executor: Executor) -> int:
    """One for each CPU, as far as their copies of the model fit in memory, judging by this machine."""
    weights = [file for file in fetch(model).iterdir() if file.suffix in (".safetensors", ".bin")]
    # Weights are mostly stored in 16 bits and run in 32, and both are held while they load.
    each = 3 * sum(file.stat().st_size for file in weights) + _ACTOR_BYTES
    fitting = executor.capacity.nodes * (available_memory() // each)
    return max(1, min(executor.cpus_without_gpus, fitting))
