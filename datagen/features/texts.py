"""Embeddings of class and concept names, in the cache."""

import io
from collections.abc import Sequence

import numpy as np

from datagen.features.cache import npy_files
from datagen.storage.folder import Folder
from datagen.storage.result import Result

VERSION = 1


def write_texts(folder: Folder, texts: Sequence[str], vectors: np.ndarray) -> None:
    """Store `vectors` [texts, width]."""
    Result(folder).write(npy_files({"vectors": vectors.astype(np.float32)}), {"texts": list(texts)})


def read_texts(folder: Folder, texts: Sequence[str]) -> np.ndarray:
    """[texts, width] The embeddings of some of the stored texts."""
    result = Result(folder)
    row = {text: position for position, text in enumerate(result.meta()["texts"])}
    return np.load(io.BytesIO(result.read("vectors.npy")))[[row[text] for text in texts]]
