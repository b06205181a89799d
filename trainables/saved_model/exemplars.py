"""Samples that are saved with a model, as annotations and features: its exemplars and its validation images."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from safetensors.numpy import load, save

from datagen.common.errors import UserError
from datagen.features.reader import FeatureReader
from datagen.storage.data_set import Shard
from datagen.storage.folder import Folder
from trainables.samples import Samples

EXEMPLARS = "exemplars/"
VALIDATION = "validation/"
ANNOTATIONS = ("ids", "tasks", "labels", "concepts")
_ROWS_A_FILE = 256

Exemplars = dict[str, np.ndarray]
"""`ANNOTATIONS` and any `concept_labels` as [n, ...], and each kind of feature as [n, variants, ...]; by id."""


def sample_files(
    folder: str, samples: Samples, concept_labels: np.ndarray | None = None
) -> Iterator[tuple[str, bytes]]:
    """`samples` are in order of id. `concept_labels` [n, C] are their own, where they have any."""
    source = samples.source
    for number, start in enumerate(range(0, len(samples), _ROWS_A_FILE)):
        rows = slice(start, start + _ROWS_A_FILE)
        arrays = {name: getattr(samples, name)[rows] for name in ANNOTATIONS}
        if concept_labels is not None:
            arrays["concept_labels"] = concept_labels[rows]
        for kind in source.stored:
            variants = (
                np.full_like(arrays["ids"], variant) for variant in range(source.reader.variants(kind))
            )
            arrays[kind] = np.stack(
                [source.load(kind, arrays["ids"], each).cpu().numpy() for each in variants], 1
            )
        yield (
            f"{folder}{number:04d}.safetensors",
            save({k: np.ascontiguousarray(v) for k, v in arrays.items()}),
        )


def read_samples(folder: str, names: Sequence[str], read: Callable[[str], bytes]) -> Exemplars:
    """`names` are the files of a model."""
    parts = [load(read(name)) for name in sorted(names) if name.startswith(folder)]
    return {key: np.concatenate([part[key] for part in parts]) for key in (parts[0] if parts else ())}


class ReaderWithExemplars(FeatureReader):
    """Serves a saved model's own samples beside the shards of new data."""

    def __init__(self, folder: Folder, shards: Sequence[Shard], held: Exemplars, variants: int) -> None:
        super().__init__(folder, shards)
        self._held, self._variants = held, variants

    def variants(self, kind: str) -> int:
        return self._variants

    def read(self, kind: str, ids: np.ndarray, out: np.ndarray, variants: np.ndarray | None = None) -> None:
        variants, known = np.zeros_like(ids) if variants is None else variants, self._held.get("ids", ids[:0])
        if (is_held := np.isin(ids, known)).any():
            out[is_held] = self._held[kind][
                known.searchsorted(ids[is_held]), variants[is_held] % self._variants
            ]
        if (is_new := ~is_held).any():
            super().read(kind, ids[is_new], new := out[is_new], variants[is_new])
            out[is_new] = new


def not_saved(error: LookupError) -> UserError:
    return UserError(
        f"The method asks for a sample that its model was saved without ({error}). Have `exemplars()` give the "
        "ids of all that it may recall, and train it again."
    )
