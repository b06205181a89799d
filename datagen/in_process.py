"""What `pipelines` does on Ray Data, one item after the other in this process. It stores the same bytes."""

from collections.abc import Iterator, Mapping, Sequence

from datagen.features.backbones.hub import ModelRef
from datagen.features.cache import FeatureSet
from datagen.features.text_encoders import embed_texts
from datagen.features.texts import write_texts
from datagen.source import Source
from datagen.storage.data_set import Shard, StoredData
from datagen.storage.folder import Folder
from datagen.work import EmbedImages, Pool, Work, in_order


def write_groups(
    name: str, source: Source, data: StoredData, groups: Sequence[int], *_: object
) -> Iterator[int]:
    for group in groups:
        data.write_group(source, group)
        yield group


def write_features(name: str, lacking: Mapping[Shard, Sequence[FeatureSet]], pool: Pool) -> Iterator[Shard]:
    embed = EmbedImages(work := in_order(lacking), "cuda" if pool.gpus else "cpu")
    for item, (shard, _) in enumerate(work):
        embed(item)
        yield shard


def write_text_features(
    name: str, folder: Folder, texts: Sequence[str], model: ModelRef, aligned: bool
) -> None:
    write_texts(folder, texts, embed_texts(model.name, model.revision, texts, aligned=aligned))


def call_on_actors(name: str, work: Work, items: int, pool: Pool) -> None:
    for item in range(items):
        work(item)
