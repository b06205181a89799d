"""Content keys and random streams: both are pure functions of plain data."""

import hashlib
import json

import numpy as np


def _digest(parts: object) -> bytes:
    def plain(value: object) -> object:
        if isinstance(value, np.generic):
            return value.item()
        raise TypeError(f"a key takes plain data, not {type(value).__name__}")

    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=plain).encode()).digest()


def content_key(*parts: object) -> str:
    """Sixteen hex digits that change whenever any of the JSON-like `parts` does."""
    return _digest(parts).hex()[:16]


def derive_seed(seed: int, *purpose: object) -> int:
    """A 63-bit seed for one purpose, such as `derive_seed(seed, "batches", task)`."""
    return int.from_bytes(_digest([seed, *purpose])[:8]) >> 1


def random_stream(seed: int, *purpose: object) -> np.random.Generator:
    """An independent generator for one purpose. It never depends on what was drawn elsewhere."""
    return np.random.default_rng(derive_seed(seed, *purpose))
