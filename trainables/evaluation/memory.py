"""What a final run carried from one task to the next."""

from safetensors import deserialize

from datagen.storage.result import Result
from trainables.evaluation.run_record import FinalRunRecord
from trainables.evaluation.scores import KeptMemory

_TRAINING_STATE = ("model/optimizer.safetensors", "model/backbone.safetensors")
_ARTEFACTS = "model/artefacts/"


def kept_memory(result: Result, record: FinalRunRecord) -> KeptMemory:
    """The replayed samples are those that the method says it kept, or those that it read, whichever are more."""
    *earlier, last = record.memory
    share = max(earlier[-1].remembered, last.read) / max(1, earlier[-1].seen) if earlier else None
    replayed = max(last.remembered, last.read) * record.sample_bytes
    return KeptMemory(
        buffer_share=share,
        state_bytes=record.state_bytes,
        buffer_bytes=replayed,
        kept_bytes=record.state_bytes + replayed + _bytes_beside_the_weights(result),
    )


def _bytes_beside_the_weights(result: Result) -> int:
    """The method's texts, the optimiser's state, and the backbone's tuned blocks."""
    entries = result.entries()
    texts = sum(entry["size"] for name, entry in entries.items() if name.startswith(_ARTEFACTS))
    files = (result.read(name) for name in _TRAINING_STATE if name in entries)
    return texts + sum(len(tensor["data"]) for file in files for _, tensor in deserialize(file))
