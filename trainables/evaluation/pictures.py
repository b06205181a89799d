"""Small copies of the images that a report shows, as the bytes of WebP files, so that it needs no data set."""

import io
from collections.abc import Collection, Iterator

import numpy as np
from PIL import Image

from datagen.features.objects.spec import UNITS
from datagen.files.images import decode
from datagen.storage.data_set import StoredData
from trainables.abilities import SeesObjects
from trainables.evaluation.object_sheet import Tile, object_sheet
from trainables.evaluation.outputs import Snapshot
from trainables.samples import Samples
from trainables.training.stream_plan import StreamPlan

_THUMBNAIL, _CROP = 112, 56
_CROPS, _SEARCHED, _ON_A_SHEET = 12, 512, 12


def thumbnails(plan: StreamPlan, ids: Collection[int]) -> dict[str, np.ndarray]:
    """By id."""
    found = {}
    for sample, image in _images(plan, ids):
        image.thumbnail((_THUMBNAIL, _THUMBNAIL))
        found[str(sample)] = _webp(image)
    return found


def crops(plan: StreamPlan, samples: Samples, method: SeesObjects) -> Snapshot:
    """For each concept, some of its objects at random, by number. All are cut out at one scale."""
    rng = np.random.default_rng(0)
    samples = samples[rng.permutation(len(samples))[:_SEARCHED]]
    seen = [
        (sample, each)
        for sample, objects in zip(
            samples.ids.tolist(), method.seen_objects(samples.inputs()) or (), strict=False
        )
        for each in objects
    ]
    chosen: dict[str, list[int]] = {}
    for at in rng.permutation(len(seen)):
        for name in seen[at][1].concepts.values():
            if len(examples := chosen.setdefault(name, [])) < _CROPS:
                examples.append(at)
    shown = {at: seen[at] for of_concept in chosen.values() for at in of_concept}
    images = dict(_images(plan, {sample for sample, _ in shown.values()}))
    reach = 0.6 * max((max(np.subtract(each.box[2:], each.box[:2])) for _, each in shown.values()), default=0)

    def cut_out(at: int) -> np.ndarray:
        image, (left, top, right, bottom) = images[seen[at][0]], seen[at][1].box
        x, y, scale = (left + right) / 2, (top + bottom) / 2, max(image.size) / UNITS
        box = tuple(scale * edge for edge in (x - reach, y - reach, x + reach, y + reach))
        return _webp(
            image.transform((_CROP, _CROP), Image.Transform.EXTENT, box, fillcolor=image.getpixel((0, 0)))
        )

    return {
        name: {str(number): cut_out(at) for number, at in enumerate(of_concept)}
        for name, of_concept in chosen.items()
    }


def sheet(plan: StreamPlan, samples: Samples, method: SeesObjects) -> np.ndarray:
    """Some of the images at random, with their objects."""
    samples = samples[np.sort(np.random.default_rng(0).permutation(len(samples))[:_ON_A_SHEET])]
    images = dict(_images(plan, set(samples.ids.tolist())))
    seen = zip(samples.ids.tolist(), method.seen_objects(samples.inputs()) or (), strict=False)
    tiles = [Tile(_title(plan, sample), images[sample], objects) for sample, objects in seen]
    return _webp(object_sheet(tiles)) if tiles else np.zeros(0, np.uint8)


def _title(plan: StreamPlan, sample: int) -> str:
    groups = (group for task in plan.tasks for group in task)
    return next(
        group.title for group in groups for shard in group.shards if 0 <= sample - shard.first_id < shard.rows
    )


def _images(plan: StreamPlan, ids: Collection[int]) -> Iterator[tuple[int, Image.Image]]:
    for shard in (shard for task in plan.tasks for group in task for shard in group.shards):
        if rows := [row for row in range(shard.rows) if shard.first_id + row in ids]:
            images = StoredData(plan.data).read(shard, ["image"])["image"]
            yield from ((shard.first_id + row, decode(images[row])) for row in rows)


def _webp(image: Image.Image) -> np.ndarray:
    image.save(file := io.BytesIO(), "WEBP", quality=85, method=2)
    return np.frombuffer(file.getvalue(), np.uint8)
