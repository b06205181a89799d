"""A final model as safetensors and JSON, complete without its run folder."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.torch import load

from datagen.errors import UserError
from datagen.storage.folder import Folder, sealed
from trainables.jobs.job import Job
from trainables.jobs.registry import BUILT_IN, build_method
from trainables.jobs.state import WEIGHTS, load_state, state_files
from trainables.method import Method, Vocabulary
from trainables.parts.objects import ObjectMethod
from trainables.training.stream import Stream

FORMAT = 2
CARD = "model.json"
_VOCABULARY = "vocabulary:"
_VOCABULARY_TENSORS = ("table", "class_text", "concept_text")
_WEAKEST = 0.3


@dataclass(frozen=True)
class SavedModel:
    """A model as it was after its last task."""

    method: Method
    vocabulary: Vocabulary
    card: dict[str, Any]


def model_files(method: Method, job: Job, stream: Stream, concepts: np.ndarray | None) -> dict[str, bytes]:
    """`concepts` [validation samples, C] are the method's concept logits, if it has any."""
    vocabulary = stream.vocabulary(job.stream.steps - 1)
    names, likeness = list(vocabulary.concepts), []
    if concepts is not None and not names:
        own = method.concept_names if isinstance(method, ObjectMethod) else []
        names = own or [f"c{index}" for index in range(concepts.shape[1])]
        likeness = concept_likeness(concepts, stream.held_out("val").concepts, job.stream.true_concepts)
    known = {_VOCABULARY + name: getattr(vocabulary, name) for name in _VOCABULARY_TENSORS}
    files = state_files(method, {name: tensor for name, tensor in known.items() if tensor is not None})
    # A built-in method is stored by its short name, which outlives any move of its module.
    short_names = {target: name for name, target in BUILT_IN.items()}
    card = {
        "format": FORMAT,
        **job.card,
        "method": short_names.get(job.method, job.method),
        "config": job.config,
        "shapes": stream.shapes,
        "kind": vocabulary.kind,
        "outputs": vocabulary.outputs,
        "concepts": vocabulary.concepts,
        "concept_names": names,
        "concept_likeness": likeness,
        "true_concepts": job.stream.true_concepts,
        "artefacts": list(method.artefacts),
    }
    return with_card(card, files)


def with_card(card: dict[str, Any], files: dict[str, bytes]) -> dict[str, bytes]:
    """`files`, and then the card, with their checksums and its own."""
    sums = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    return {**files, CARD: json.dumps(sealed({**card, "files": sums}), indent=2).encode()}


def read_model(folder: Folder) -> SavedModel:
    def read(name: str) -> bytes:
        reading.append(name)
        data = folder.read(name)
        if card.get("files", {}).get(name) not in (None, hashlib.sha256(data).hexdigest()):
            raise ValueError("it does not match its checksum")
        return data

    reading = [CARD]
    try:
        card = folder.read_sealed(CARD)
        if card["format"] > FORMAT:
            raise UserError(
                f"{folder / CARD} has format {card['format']}. Upgrade concept-orchestrator to read it."
            )
        tensors = load(read(WEIGHTS))
        known = {name: tensors.pop(_VOCABULARY + name, None) for name in _VOCABULARY_TENSORS}
        vocabulary = Vocabulary(card["kind"], tuple(card["outputs"]), tuple(card["concepts"]), **known)
        shapes = {kind: tuple(shape) for kind, shape in card["shapes"].items()}
        method = build_method(card["method"], card["config"], shapes, seed=0)
        method.grow(vocabulary)
        load_state(method, tensors, card["artefacts"] if card["format"] > 1 else (), read)
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        problem = f"{folder / reading[-1]} is damaged or missing ({error})"
        raise UserError(f"{problem}, so this is no whole model. Copy the whole folder again.") from None
    return SavedModel(method.eval(), vocabulary, card)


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
