"""The feature stage's work for one shard, against a bare float32 loop over ResNet-50. One thread.

    python -m benchmarks.features

The stage reads Parquet, decodes, resizes, embeds and stores. The bare loop is handed finished tensors.
bfloat16 is timed only where the CPU has it.
"""

from collections.abc import Sequence
from functools import partial
from tempfile import TemporaryDirectory

import torch

from benchmarks.baseline import BACKBONE, BATCH, bare_loop
from benchmarks.timing import cpu_seconds
from datagen.features.backbones.extractor import Extractor
from datagen.features.backbones.hub import resolve
from datagen.features.backbones.loading import Precision, best_precision
from datagen.features.backbones.spec import Backbone
from datagen.features.cache import FeatureSet, write_shard
from datagen.kandy.source import KandySource
from datagen.storage.data_set import StoredData
from datagen.storage.folder import Folder

IMAGES = 96
POOLED, MULTISCALE = Backbone(name=BACKBONE), Backbone(name=BACKBONE, taps=(1, 2, 3), pool=("max",))
CASES = {
    "pooled": [POOLED],
    "pooled and multi-scale": [POOLED, MULTISCALE],
    "multi-scale alone": [MULTISCALE],
}


def stage_seconds(cache: Folder, data: StoredData, specs: Sequence[Backbone], precision: Precision) -> float:
    revision = resolve(BACKBONE).revision
    sets = [FeatureSet(cache, data.folder, spec, revision, precision) for spec in specs]
    extractor = Extractor(specs, revision, precision=precision)
    extractor([])
    return sum(cpu_seconds(partial(write_shard, sets, shard, extractor)) for shard in data.shards(0))


def main() -> None:
    loop, images = bare_loop(), torch.randn(IMAGES, 3, 224, 224)
    bare = {size: cpu_seconds(partial(loop, images.split(size))) for size in (BATCH, 1)}
    print(f"| | images a second | against batches of {BATCH} | against single images |\n" + "|---" * 4 + "|")

    def show(name: str, seconds: float) -> None:
        print(f"| {name} | {IMAGES / seconds:.1f} | {bare[BATCH] / seconds:.2f} | {bare[1] / seconds:.2f} |")

    show(f"bare loop, batches of {BATCH}", bare[BATCH])
    show("bare loop, single images", bare[1])
    source = KandySource("kandy2", tasks=1, train_size=IMAGES - 16, val_size=8, test_size=8)
    precisions: list[Precision] = ["float32", best_precision("cpu")]
    with TemporaryDirectory() as home:
        data = StoredData.in_cache(Folder(home), source.describe())
        data.write_group(source, 0)
        for precision in dict.fromkeys(precisions):
            for name, specs in CASES.items():
                show(f"{name}, {precision}", stage_seconds(Folder(home) / name, data, specs, precision))


if __name__ == "__main__":
    main()
