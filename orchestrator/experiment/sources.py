"""The data set that an arm's `data` section names."""

from datagen.errors import UserError, suggest
from datagen.kandy.source import KandySource
from datagen.source import Source
from orchestrator.experiment.schema import Data


def source_of(data: Data) -> Source:
    if data.source != "kandy":
        raise UserError(f"There is no data source {data.source!r}. {suggest(data.source, ['kandy'])}")
    if data.curriculum is None:
        raise UserError("`data.curriculum` is missing. Give kandy1, kandy2 or a curriculum file.")
    sizes = {"train_size": data.train_size, "val_size": data.val_size, "test_size": data.test_size}
    return KandySource(data.curriculum, seed=data.seed, config=data.config, tasks=data.tasks, **sizes)
