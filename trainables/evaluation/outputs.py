"""What a final run stores about held-out samples, so that metrics need neither the model nor the data.

Each file under `outputs/` is safetensors, with arrays named `<split>.<field>`. The splits are `val` and
`scored`, which is the test split unless the run was scored on validation data.

    truth        ids, tasks, labels and true concepts; `classes.concepts` is the [classes, concepts] table, and
                 `scored.concept_labels` replaces its rows where samples have labels of their own, with -1 for
                 unknown; `scored.units` is equal for samples that are not independent, where there are any, and
                 `scored.is_copy` marks the copies of other splits' images in a benchmark's test set
    untrained    the outputs of the model before training
    after-NNNN   the outputs after that task, on the samples of all tasks, the later ones too
    analysed     the extras after `Method.analyse`, where the method has one
    described    for named concepts: `predictions` among the classes still to come, half way, from their lists alone
    floor        for their first seed: `scored.<k>` holds the predictions from k random directions a class
    fresh        where the data has rules: each task's `answers` and its true rule's `verdicts` on fresh scenes
    crops        for the first seed of `objects-rules`: `<concept>.<number>` holds a WebP image of an object
    sheet        likewise: `val.image` holds a WebP image of some scenes with their objects
    thumbnails   for the first seed: `scored.<id>` holds the bytes of a WebP image

Outputs are `ids`, `logits`, `predictions` and, where the method has them, `concepts` (logits) and
extras. For classes, only `scored` has `concepts`, as float16, with a column for each concept known by then. After
task z, `embeddings` holds the mixed embeddings of task z's own samples, and `untrained_embeddings` those from a
new, untrained head: the published TAS pools these.
"""

from collections.abc import Mapping

import numpy as np
from safetensors.numpy import load, save

from datagen.storage.result import Result

_SHOWN = 6
Snapshot = dict[str, dict[str, np.ndarray]]
"""Arrays by split and field."""


def snapshot_name(step: int) -> str:
    return f"after-{step:04d}"


def snapshot_file(name: str) -> str:
    return f"outputs/{name}.safetensors"


def encode_snapshot(snapshot: Mapping[str, Mapping[str, np.ndarray]]) -> bytes:
    arrays = {
        f"{split}.{name}": array for split, fields in snapshot.items() for name, array in fields.items()
    }
    return save({name: np.ascontiguousarray(array) for name, array in arrays.items()})


def extremes(concepts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From logits [n, C], the rows [C, 6] that switch each concept on most, and least. These get thumbnails."""
    order = np.argsort(concepts, axis=0, kind="stable").T
    return order[:, ::-1][:, :_SHOWN], order[:, :_SHOWN]


def read_snapshot(result: Result, name: str) -> Snapshot:
    snapshot: Snapshot = {}
    for key, array in load(result.read(snapshot_file(name))).items():
        split, _, field = key.partition(".")
        snapshot.setdefault(split, {})[field] = array
    return snapshot


def read_thumbnails(result: Result) -> dict[int, bytes]:
    """By id. Only an arm's first run has any."""
    kept = read_snapshot(result, "thumbnails") if snapshot_file("thumbnails") in result.files() else {}
    return {int(key): data.tobytes() for key, data in kept.get("scored", {}).items()}


def read_outputs(result: Result, step: int = -1, split: str = "scored") -> dict[str, np.ndarray]:
    """The outputs after one task, with the truth. A step that the run lacks is an IndexError."""
    steps = sorted(name for name in result.files() if name.startswith("outputs/after-"))
    outputs = read_snapshot(result, snapshot_name(range(len(steps))[step]))[split]
    whole = read_snapshot(result, "truth")
    truth = whole[split]
    true = (
        truth.get("concept_labels", whole["classes"]["concepts"][truth["labels"]])
        if "classes" in whole
        else truth["concepts"]
    )
    by_sample = {name: values for name, values in outputs.items() if not name.endswith("embeddings")}
    return {**by_sample, "tasks": truth["tasks"], "labels": truth["labels"], "true_concepts": true}
