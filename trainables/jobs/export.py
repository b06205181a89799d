"""A final model as safetensors and JSON, complete without its run folder."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.torch import load

from datagen.errors import UserError
from datagen.storage.folder import Folder, sealed
from trainables.jobs.exemplars import exemplar_files
from trainables.jobs.job import Job
from trainables.jobs.registry import BUILT_IN, build_method
from trainables.jobs.state import WEIGHTS, load_state, state_files, training_files
from trainables.method import Method, Vocabulary
from trainables.parts.objects import ObjectMethod
from trainables.training.loop import Learner
from trainables.training.scenarios import SCENARIOS
from trainables.training.stream import Stream

FORMAT = 2
CARD = "model.json"
_VOCABULARY = "vocabulary:"
_VOCABULARY_TENSORS = ("table", "class_text", "concept_text")
_WEAKEST = 0.3
Files = Iterable[tuple[str, bytes]]


@dataclass(frozen=True)
class SavedModel:
    """A model as it was after its last task."""

    method: Method
    vocabulary: Vocabulary
    card: dict[str, Any]
    folder: Folder

    def read(self, name: str) -> bytes:
        return _read(self.folder, self.card, name)

    def files(self, card: dict[str, Any]) -> Files:
        """The method as it is now, with `card`, and the other files as they were stored."""
        own = _method_files(self.method, self.vocabulary)
        others = ((name, self.read(name)) for name in self.card.get("files", ()) if name not in own)
        return _with_card(card, chain(own.items(), others))


def model_files(learner: Learner, job: Job, stream: Stream, concepts: np.ndarray | None) -> Files:
    """`concepts` [validation samples, C] are the method's concept logits, if it has any."""
    method, plan, last = learner.method, job.stream, job.stream.steps - 1
    vocabulary = stream.vocabulary(last)
    names, likeness = list(vocabulary.concepts), []
    if concepts is not None and not names:
        own = method.concept_names if isinstance(method, ObjectMethod) else []
        names = own or [f"c{index}" for index in range(concepts.shape[1])]
        likeness = concept_likeness(concepts, stream.held_out("val").concepts, plan.true_concepts)
    # A built-in method is stored by its short name, which outlives any move of its module.
    short_names = {target: name for name, target in BUILT_IN.items()}
    groups = [shard.group for task in plan.tasks for group in task for shard in group.shards]
    card = {
        **job.card,
        "format": FORMAT,
        "method": short_names.get(job.method, job.method),
        "config": job.config,
        "shapes": stream.shapes,
        "kind": plan.kind,
        "outputs": vocabulary.outputs,
        "concepts": vocabulary.concepts,
        "concept_names": names,
        "concept_likeness": likeness,
        "true_concepts": plan.true_concepts,
        "artefacts": list(method.artefacts),
        "learning": {
            "next_group": max(groups, default=-1) + 1,
            **job.card.get("learning", {}),
            "seed": job.seed,
            "tasks": [[[group.name, group.domain] for group in task] for task in plan.tasks],
            "given_concepts": job.card.get("learning", {}).get("given_concepts", plan.given_concepts),
        },
    }
    held = stream.task(last, job.seed).recall(np.unique(method.exemplars()))
    table = vocabulary.table if held.source.own_concepts else None
    labels = None if table is None else held.concept_labels(table).cpu().numpy().astype(np.int8)
    files = {**_method_files(method, vocabulary), **training_files(learner, stream)}
    return _with_card(card, chain(files.items(), exemplar_files(held, labels)))


def _method_files(method: Method, vocabulary: Vocabulary) -> dict[str, bytes]:
    known = {_VOCABULARY + name: getattr(vocabulary, name) for name in _VOCABULARY_TENSORS}
    return state_files(method, {name: tensor for name, tensor in known.items() if tensor is not None})


def _with_card(card: dict[str, Any], files: Files) -> Files:
    """`files`, and then the card, with their checksums and its own."""
    sums = {}
    for name, data in files:
        sums[name] = hashlib.sha256(data).hexdigest()
        yield name, data
    yield CARD, json.dumps(sealed({**card, "files": sums}), indent=2).encode()


def _read(folder: Folder, card: dict[str, Any], name: str) -> bytes:
    try:
        data = folder.read(name)
    except (OSError, ValueError):
        raise _not_whole(folder / CARD if ".." in name else folder / name, "is missing") from None
    if card.get("files", {}).get(name) not in (None, hashlib.sha256(data).hexdigest()):
        raise _not_whole(folder / name, "is damaged: it does not match its checksum")
    return data


def _not_whole(file: Folder, problem: str) -> UserError:
    return UserError(f"{file} {problem}, so this is no whole model. Copy the whole folder again.")


def read_model(folder: Folder) -> SavedModel:
    reading = CARD
    try:
        card = folder.read_sealed(CARD)
        if card["format"] > FORMAT:
            raise UserError(
                f"{folder / CARD} has format {card['format']}. Upgrade concept-orchestrator to read it."
            )
        shapes = {kind: tuple(shape) for kind, shape in card["shapes"].items()}
        method = build_method(card["method"], card["config"], shapes, seed=0)
        tensors = load(_read(folder, card, reading := WEIGHTS))
        known = {name: tensors.pop(_VOCABULARY + name, None) for name in _VOCABULARY_TENSORS}
        kind = SCENARIOS[card["kind"]].kind
        method.grow(vocabulary := Vocabulary(kind, tuple(card["outputs"]), tuple(card["concepts"]), **known))
        load_state(
            method, tensors, card["artefacts"] if card["format"] > 1 else (), partial(_read, folder, card)
        )
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        raise _not_whole(folder / reading, f"is damaged ({error})") from None
    return SavedModel(method.eval(), vocabulary, card, folder)


def concept_likeness(logits: np.ndarray, truth: np.ndarray, names: Sequence[str]) -> list[str]:
    """From logits [n, C] and true concepts [n, T], a phrase for each concept; empty where none is like it."""

    def unit(columns: np.ndarray) -> np.ndarray:
        centred = columns - columns.mean(0, dtype=np.float64)
        return centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-12)

    if not len(names):
        return [""] * logits.shape[1]
    phrases = []
    for row in unit(logits).T @ unit(truth):
        best = int(np.abs(row).argmax())
        like = "like" if row[best] > 0 else "unlike"
        phrase = f"{like} {names[best]}, r = {row[best]:.2f} on {len(truth):,} images"
        phrases.append(phrase if abs(row[best]) >= _WEAKEST else "")
    return phrases
