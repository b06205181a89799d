"""Small copies of the images that a report shows, so that it needs no data set."""

import io
from collections.abc import Collection

import numpy as np

from datagen.files.images import decode
from datagen.storage.data_set import StoredData
from trainables.training.stream_plan import StreamPlan

_THUMBNAIL = 112




def _thumbnails(plan: StreamPlan, ids: Collection[int]) -> dict[str, np.ndarray]:
    """The bytes of a small WebP image for each of `ids`, by id, so that a report needs no data set."""
    data, found = StoredData(plan.data), {}
    for shard in (shard for task in plan.tasks for group in task for shard in group.shards):
        if rows := [row for row in range(shard.rows) if shard.first_id + row in ids]:
            images = data.read(shard, ["image"])["image"]
            for row in rows:
                image, file = decode(images[row]), io.BytesIO()
                image.thumbnail((_THUMBNAIL, _THUMBNAIL))
                image.save(file, "WEBP", quality=85, method=2)
                found[str(shard.first_id + row)] = np.frombuffer(file.getvalue(), np.uint8)
    return found
