"""The census of a data set whose source took none, from its stored samples."""

import hashlib
from functools import lru_cache
from itertools import chain, compress

from datagen.common.errors import UserError
from datagen.files.digests import Photo
from datagen.files.greys import lone_range
from datagen.files.images import opened
from datagen.files.inspection import Inspection
from datagen.files.survey import Read
from datagen.protocol.census import Seen, take_census
from datagen.protocol.source import Census, Description
from datagen.storage.data_set import Shard, StoredData

_SHARDS_IN_MEMORY = 16


def census_of_stored(data: StoredData, description: Description) -> Census:
    @lru_cache(maxsize=_SHARDS_IN_MEMORY)
    def images_of(shard: Shard) -> list[bytes]:
        return data.read(shard, ["image"])["image"]

    seen, photos = [], []
    places: dict[str, tuple[Shard, int]] = {}
    for group, name in enumerate(description.groups):
        for shard in data.shards(group):
            table, in_shard = data.read(shard, ["label", "scene"]), []
            for row, image in enumerate(images_of(shard)):
                digest = hashlib.sha256(image).hexdigest()
                title = table["scene"][row] or f"{name}, {shard.name}, row {row}"
                places[digest] = shard, row
                in_shard.append(Photo(title, digest, len(image)))
                seen.append(Seen(group, shard.split, table["label"][row], digest, title))
            photos.append(in_shard)

    def read(photo: Photo) -> bytes:
        shard, row = places[photo.digest]
        return images_of(shard)[row]

    images = Inspection(photos, read, data.folder / "inspection")
    _check_one_scale(images, list(chain.from_iterable(photos)), read)
    seen = [each._replace(digest=images.originals.get(each.digest, each.digest)) for each in seen]
    return take_census(description.kind, description.groups, seen)


def _check_one_scale(images: Inspection, photos: list[Photo], read: Read) -> None:
    """Stored images are decoded one at a time, so each one's own range must be that of them all."""
    found = images.of(photos)
    shared = found.grey_range()
    for photo in compress(photos, found.are_deep):
        with opened(read(photo), photo.path) as image:
            if shared and lone_range(image) != shared:
                raise UserError(
                    f"{photo.path}: your source's greys run from {shared[0]:g} to {shared[1]:g}, so its images "
                    "would get wrong scales. Have `read_group` bring them all between 0 and 1, or to 8 bits."
                )
