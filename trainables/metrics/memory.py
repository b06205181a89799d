"""What a final run carried from one task to the next."""

from typing import Any

from safetensors import deserialize

from datagen.storage.result import Result

_TRAINING_STATE = ("model/optimizer.safetensors", "model/backbone.safetensors")
_ARTEFACTS = "model/artefacts/"


def kept_memory(result: Result) -> dict[str, Any]:
    """The share of past training samples that the last task could replay, and the bytes kept after it.

    The samples are those that the method says it kept, or those that it read, whichever are more. Format 1 did not
    count reads. `kept_bytes` adds up their features, the method's weights and statistics, and all else that a
    checkpoint holds.
    """
    meta = result.meta()
    *earlier, last = meta["memory"]
    read = last.get("read", 0)
    share = max(earlier[-1]["remembered"], read) / max(1, earlier[-1]["seen"]) if earlier else None
    replayed = max(last["remembered"], read) * meta["sample_bytes"]
    return {
        "buffer_share": share,
        "state_bytes": meta["state_bytes"],
        "buffer_bytes": replayed,
        "kept_bytes": meta["state_bytes"] + replayed + _bytes_beside_the_weights(result),
    }


def _bytes_beside_the_weights(result: Result) -> int:
    """The method's texts, the optimiser's state, and the backbone's tuned blocks."""
    entries = result.entries()
    texts = sum(entry["size"] for name, entry in entries.items() if name.startswith(_ARTEFACTS))
    files = (result.read(name) for name in _TRAINING_STATE if name in entries)
    return texts + sum(len(tensor["data"]) for file in files for _, tensor in deserialize(file))
