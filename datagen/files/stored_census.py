"""The census of a data set whose source took none, from its stored samples."""

import hashlib
from functools import lru_cache

from datagen.files.digests import Photo
from datagen.files.inspection import Inspection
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
            table, own = data.read(shard, ["label", "scene"]), []
            for row, image in enumerate(images_of(shard)):
                digest = hashlib.sha256(image).hexdigest()
                places[digest], title = (
                    (shard, row),
                    table["scene"][row] or f"{name}, {shard.name}, row {row}",
                )
                own.append(Photo(title, digest, len(image)))
                seen.append(Seen(group, shard.split, table["label"][row], digest, title))
            photos.append(own)

    def read(photo: Photo) -> bytes:
        shard, row = places[photo.digest]
        return images_of(shard)[row]

    originals = Inspection(photos, read, data.folder / "inspection").originals
    seen = [each._replace(digest=originals.get(each.digest, each.digest)) for each in seen]
    return take_census(description.kind, description.groups, seen)
