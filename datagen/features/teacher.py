"""A teacher: an image-text model that sees a sample of the training images, for a backbone that reads no text."""

from collections.abc import Iterable
from dataclasses import replace

from pydantic import BaseModel, ConfigDict, Field

from datagen.features.backbones.spec import Backbone
from datagen.storage.data_set import SHARD_ROWS, Shard


class Teacher(BaseModel):
    """An image-text model, into whose space the backbone's features are mapped. A bare string is its name."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str = Field(
        min_length=1,
        description="Such as `google/siglip-base-patch16-224`. It also takes the place of `text`. An arm whose "
        "method compares no images with texts ignores it.",
    )
    images: int = Field(20, ge=1, description="How many training images of each class it sees, at most.")

    @property
    def backbone(self) -> Backbone:
        return Backbone(name=self.name, aligned=True, processor=True)


def first_training_rows(shards: Iterable[Shard], count: int) -> list[Shard]:
    """The shards of each group's first `count` training images. Those are stored in a random order."""
    left = ((shard, count - shard.part * SHARD_ROWS) for shard in shards if shard.split == "train")
    return [replace(shard, rows=min(shard.rows, rows)) for shard, rows in left if rows > 0]
