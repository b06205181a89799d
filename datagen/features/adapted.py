"""Features in the cache from tuned blocks that are frozen again. Runs whose blocks are equal share them."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import torch

from datagen.common.keys import content_key
from datagen.features.backbones.spec import HIDDEN
from datagen.features.backbones.tuning import Tail
from datagen.features.cache import npy_files, shard_result
from datagen.storage.data_set import Shard
from datagen.storage.folder import Folder
from datagen.storage.lock import InUseError, hold
from datagen.storage.result import Result

_BATCH = 16


def adapted_features(tail: Tail, features: Folder, shards: Sequence[Shard], device: torch.device) -> Folder:
    """The folder with what `tail` makes of these shards of `features`. Workers share out the missing ones."""
    weights = {
        name: hashlib.sha256(each.cpu().numpy().tobytes()).hexdigest() for name, each in tail.state().items()
    }
    folder = features / f"adapted-{content_key(weights, device.type)}"

    def fill(shard: Shard, wait: bool) -> None:
        if not (target := shard_result(folder, shard)).is_complete():
            with hold(target.folder, wait=wait):
                if not target.is_complete():
                    target.write(npy_files(_through(tail, shard_result(features, shard), device)), {})

    for shard in shards:
        with suppress(InUseError):
            fill(shard, wait=False)
    for shard in shards:
        fill(shard, wait=True)
    return folder


@torch.no_grad()
def _through(tail: Tail, stored: Result, device: torch.device) -> dict[str, np.ndarray]:
    """Each kind of feature, as [variants, rows, ...]."""
    hidden = np.load(stored.local_file(f"{HIDDEN}.npy"), mmap_mode="r")
    rows = hidden.reshape(-1, *hidden.shape[2:])
    parts = [tail(torch.tensor(rows[at : at + _BATCH], device=device)) for at in range(0, len(rows), _BATCH)]
    joined = {kind: torch.cat([part[kind] for part in parts]) for kind in parts[0]}
    return {kind: values.unflatten(0, hidden.shape[:2]).cpu().numpy() for kind, values in joined.items()}
