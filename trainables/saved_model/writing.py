"""A final model as safetensors and JSON, complete without its run folder."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from datagen.common.records import Config
from datagen.protocol.source import NOT_KNOWN
from datagen.storage.folder import sealed
from trainables.abilities import discovered_names
from trainables.evaluation.calibration import Calibration
from trainables.method import Method
from trainables.registry import BUILT_IN
from trainables.samples import as_stored
from trainables.saved_model.card import CARD, Card, Learning, Origin
from trainables.saved_model.digests import DIGESTS
from trainables.saved_model.exemplars import EXEMPLARS, VALIDATION, sample_files
from trainables.saved_model.familiarity import FAMILIARITY, Familiarity
from trainables.saved_model.history import History, history_of
from trainables.saved_model.state import state_files, training_files
from trainables.saved_model.versions import todays_versions
from trainables.task import Vocabulary
from trainables.training.loop import Learner
from trainables.training.stream import Stream
from trainables.training.stream_plan import StreamPlan

VOCABULARY = "vocabulary:"
VOCABULARY_TENSORS = ("table", "class_text", "concept_text")
_WEAKEST = 0.3


@dataclass(frozen=True)
class Confidence:
    """What a model has learned from validation data about its own answers."""

    calibration: Calibration | None
    familiarity: Familiarity | None


@dataclass(frozen=True)
class Contents:
    """A model on its way into a folder. Its `files` can be gone through once."""

    card: Card
    files: Iterable[tuple[str, bytes]]

    def with_card(self) -> Iterator[tuple[str, bytes]]:
        """The files, and then the card, with their checksums and its own."""
        sums = {}
        for name, data in self.files:
            sums[name] = hashlib.sha256(data).hexdigest()
            yield name, data
        card = self.card.model_copy(update={"files": sums}).as_json()
        yield CARD, json.dumps(sealed(card), indent=2).encode()


@dataclass(frozen=True)
class Trained:
    """A method after the last task of its stream."""

    learner: Learner
    stream: Stream
    method: str
    """`package.module:Name`"""
    config: Config
    origin: Origin


def model_contents(
    trained: Trained,
    concepts: np.ndarray | None,
    confidence: Confidence,
    history: History | None = None,
) -> Contents:
    """`concepts` [validation samples, C] are the method's concept logits, if it has any.

    `history` is for a model that goes on from another. That of a final run is all in its `stream`.
    """
    learner, stream = trained.learner, trained.stream
    val = (history and history.validation) or stream.held_out("val")
    history = history or history_of(stream)
    method, plan, last = learner.method, stream.plan, stream.plan.steps - 1
    vocabulary = stream.vocabulary(last)
    names, likeness = list(vocabulary.concepts), []
    if concepts is not None and not names:
        names = discovered_names(method) or [f"c{index}" for index in range(concepts.shape[1])]
        likeness = concept_likeness(concepts, val.concepts, plan.true_concepts)
    # A built-in method is stored by its short name, which outlives any move of its module.
    short_names = {target: name for name, target in BUILT_IN.items()}
    learned = {
        "method": short_names.get(trained.method, trained.method),
        "config": trained.config,
        "versions": todays_versions(trained.method, trained.config, trained.origin),
        "shapes": stream.shapes,
        "kind": plan.kind,
        "outputs": vocabulary.outputs,
        "concepts": vocabulary.concepts,
        "concept_names": names,
        "concept_likeness": likeness,
        "true_concepts": plan.true_concepts,
        "artefacts": list(method.artefacts),
        "calibration": confidence.calibration,
        "learning": _learning_after(trained.origin.learning or Learning(), plan, learner.seed, history),
    }
    held = stream.task(last, learner.seed).recall(np.unique(method.exemplars()))
    table = vocabulary.table if held.source.own_concepts else None
    labels = None if table is None else as_stored(held.concept_labels(table))
    files = {
        **method_files(method, vocabulary),
        **training_files(learner, stream),
        DIGESTS: history.digests.to_bytes(),
    }
    if confidence.familiarity:
        files[FAMILIARITY] = confidence.familiarity.to_bytes()
    card = Card.model_validate({**dict(trained.origin), **learned})
    validation = sample_files(VALIDATION, history.validation) if history.validation else ()
    return Contents(card, chain(files.items(), sample_files(EXEMPLARS, held, labels), validation))


def _learning_after(before: Learning, plan: StreamPlan, seed: int, history: History) -> Learning:
    groups = [group for task in plan.tasks for group in task]
    divisions = {
        each.title: before.divisions[each.title] for each in groups if each.title in before.divisions
    }
    numbers = [shard.group for group in groups for shard in group.shards]
    changes = {
        "seed": seed,
        "tasks": [[(group.name, group.domain) for group in task] for task in plan.tasks],
        "divisions": divisions,
        "shots": plan.shots or before.shots,
        "flipped": plan.flipped if plan.flipped[0] else before.flipped,
        "validation_stride": history.stride,
        "next_group": max(before.next_group, 1 + max(numbers, default=-1)),
    }
    if before.given_concepts is None:
        changes["given_concepts"] = list(plan.given_concepts)
    return before.model_copy(update=changes)


def method_files(method: Method, vocabulary: Vocabulary) -> dict[str, bytes]:
    known = {VOCABULARY + name: getattr(vocabulary, name) for name in VOCABULARY_TENSORS}
    return state_files(method, {name: tensor for name, tensor in known.items() if tensor is not None})


def concept_likeness(logits: np.ndarray, truth: np.ndarray, names: Sequence[str]) -> list[str]:
    """From logits [n, C] and true concepts [n, T], a phrase for each concept; empty where none is like it."""

    def unit(columns: np.ndarray) -> np.ndarray:
        centred = columns - columns.mean(0, dtype=np.float64)
        return centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-12)

    if not len(names):
        return [""] * logits.shape[1]
    phrases, known = [], (truth != NOT_KNOWN).T
    columns = [
        unit(logits[rows]).T @ unit(true[rows]) if rows.any() else np.zeros(logits.shape[1])
        for true, rows in zip(truth.T, known, strict=True)
    ]
    for row in np.transpose(columns):
        best = int(np.abs(row).argmax())
        like = "like" if row[best] > 0 else "unlike"
        phrase = f"{like} {names[best]}, r = {row[best]:.2f} on {known[best].sum():,} images"
        phrases.append(phrase if abs(row[best]) >= _WEAKEST else "")
    return phrases
