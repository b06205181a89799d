"""The data set that an arm's `data` section names: its source, its place in the cache and its order."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from itertools import repeat
from pathlib import Path

from datagen.common.errors import UserError
from datagen.common.keys import content_key
from datagen.common.plugins import is_ours, source_hash
from datagen.files.greys import GreyScale
from datagen.files.listing import files_under, is_image
from datagen.files.stored_census import census_of_stored
from datagen.kandy.folder_source import KandyFolder, unpacked
from datagen.kandy.patterns import PatternFolder, find_patterns
from datagen.kandy.source import KandySource
from datagen.manifest.binary_tasks import TaskFeatures, holds_binary_tasks
from datagen.manifest.scene_tables import holds_scene_tables
from datagen.manifest.symbolic_source import SymbolicSource
from datagen.photos.readers import KINDS, holds_rows
from datagen.photos.sources import PhotoSource
from datagen.protocol.source import SPLITS, Census, Description, Flaw, Source
from datagen.storage.data_set import Shard, StoredData
from datagen.storage.folder import Folder
from datagen.storage.result import Result
from orchestrator.experiment.schema import CONCEPT_KEYS, FOLDER_KEYS, PROTOCOL, SIZES, Data, own_source
from trainables.training.scenarios import SCENARIOS
from trainables.training.stream_plan import GroupPlan


class DataSet:
    """Arms with the same data share one. `key` names its content, and `stored` is where the cache holds it.

    Where the data has true rules, fresh scenes are stored too, on which learned rules are compared with those.
    """

    def __init__(self, source: Source, cache: Folder, with_fresh_scenes: bool = True) -> None:
        self.source, self.description, cls = source, source.describe(), type(source)
        if not isinstance(self.description, Description) or not self.description.groups:
            raise UserError(f"`describe` of {cls.__name__} must return a datagen.Description with groups.")
        if (self.description.kind == "domains") != (
            len(self.description.domains) == len(self.description.groups)
        ):
            raise UserError(
                f"{cls.__name__} must give `domains`, one for each group, with the kind `domains` alone."
            )
        self.scenario = SCENARIOS[self.description.kind]
        self._with_fresh_scenes, fingerprint = with_fresh_scenes, self.description.fingerprint
        if not (isinstance(source, KandySource) or is_ours(cls.__module__)):
            fingerprint = content_key(fingerprint, source_hash(cls))  # An edit to it makes its data anew.
        if self.description.labelled_by_sample:
            fingerprint = content_key(fingerprint, "labelled by sample")
        self.stored = StoredData.in_cache(cache, replace(self.description, fingerprint=fingerprint))
        self.key = self.stored.key

    @cached_property
    def rules(self) -> list[str | None]:
        """Each group's true rule, where the data has any."""
        rules = self.source.rules() if isinstance(self.source, KandySource) else []
        return rules if any(rules) else []

    @property
    def groups(self) -> range:
        """The groups to store: the tasks or classes, and then any fresh scenes."""
        count = len(self.description.groups)
        return range(count + 1 if self._with_fresh_scenes and self.rules else count)

    def missing_groups(self) -> list[int]:
        return self.stored.missing_groups(len(self.groups))

    @cached_property
    def shards(self) -> list[list[Shard]]:
        """Each group's shards, once the data stage is done."""
        return [self.stored.shards(group) for group in self.groups]

    @property
    def all_shards(self) -> list[Shard]:
        return [shard for group in self.shards for shard in group]

    def group_plans(self, lists: Mapping[str, Sequence[str]]) -> list[GroupPlan]:
        """With each class's concepts from `lists`."""
        description = self.description
        for title, shards in zip(description.titles, self.shards, strict=False):
            if lacking := [split for split in SPLITS if not any(shard.split == split for shard in shards)]:
                raise UserError(
                    f"{title!r} has no {lacking[0]} sample. Give it more samples, or other splits."
                )
        rows = zip(description.groups, self.shards, description.domains or repeat(""), strict=False)
        return [
            GroupPlan(name, tuple(shards), tuple(lists.get(name, ())), domain)
            for name, shards, domain in rows
        ]

    def notes(self) -> list[str]:
        return [note for group in self.groups for note in self.stored.notes(group)]

    def census(self) -> Census:
        """The source's own. Any other is taken from the stored samples, once, and has no counts before that."""
        description, kept = self.description, Result(self.stored.folder / "census-4")
        if description.census or self.stored.missing_groups(len(description.groups)):
            return description.census or Census([], [])
        if not kept.is_complete():
            kept.write({}, asdict(census_of_stored(self.stored, description)))
        stored = kept.meta()
        places = {key: [list(map(tuple, members)) for members in stored[key]] for key in ("ties", "copies")}
        return Census(stored["counts"], [Flaw(**flaw) for flaw in stored["flaws"]], **places)


def source_of(data: Data, downloads: Path, greys: GreyScale | None = None) -> Source:
    """`greys` is the scale of a saved model, which then holds in place of the data's own."""
    source = _named_source(data, downloads)
    if isinstance(source, PhotoSource | PatternFolder):
        source.greys = greys
    return source


def _named_source(data: Data, downloads: Path) -> Source:
    if data.source in ("kandy", "folder") and data.path and holds_binary_tasks(data.path):
        for key in data.model_dump(include=SIZES | {"classes"}, exclude_defaults=True):
            raise UserError(
                f"`data.{key}` chooses samples, and {data.path} holds finished tasks. Remove the key."
            )
        return TaskFeatures(Path(data.path).expanduser().absolute(), data.tasks)
    if data.source in ("kandy", "folder") and data.path and holds_scene_tables(data.path):
        for key in data.model_dump(include={"classes", "config"}, exclude_defaults=True):
            raise UserError(
                f"`data.{key}` is for images, and {data.path} holds tables of symbols. Remove the key."
            )
        sizes = data.train_size, data.val_size, data.test_size
        return SymbolicSource(Path(data.path).expanduser().absolute(), data.seed, data.tasks, sizes)
    if data.source in KINDS:
        keys = SIZES | FOLDER_KEYS | CONCEPT_KEYS | {"classes", "val_fraction", "test_fraction"}
        options = {key: getattr(data, key) for key in keys}
        return PhotoSource(data.source, data.path, downloads=downloads, **options)
    return _kandy(data, downloads) if data.source == "kandy" else _own(data)


def _kandy(data: Data, downloads: Path) -> Source:
    """`path` may be existing data, or a curriculum to draw. Without a curriculum, it may also be class folders."""
    if data.path and holds_rows(data.path):
        if not data.curriculum:
            return _class_folders(data, data.path, downloads)
        raise UserError(
            f"{data.path} holds classes, and this experiment is for KANDY's tasks. Run `photos` on it."
        )
    is_curriculum = (data.path or "").lower().endswith((".yml", ".yaml"))
    curriculum = data.path if is_curriculum else data.curriculum
    if data.path and not is_curriculum:
        sizes = {split: getattr(data, f"{split}_size") for split in SPLITS}
        if patterns := find_patterns(root := unpacked(Path(data.path), downloads)):
            return PatternFolder(root, patterns, downloads, data.seed, data.tasks, sizes)
        if not curriculum and _holds_classes(root):
            return _class_folders(data, root, downloads)
        if data.seed:
            raise UserError(f"`data.seed` draws scenes, and {data.path} holds finished ones. Remove the key.")
        lines = bool(curriculum) and KandySource(str(curriculum)).truth.lines
        return KandyFolder(data.path, downloads, lines, data.config, data.tasks, sizes)
    if curriculum is None:
        raise UserError(
            "`data.curriculum` is missing. Give kandy1, kandy2 or a curriculum file, or give --data."
        )
    return KandySource(curriculum, config=data.config, tasks=data.tasks, **data.model_dump(include=SIZES))


def _holds_classes(root: Path) -> bool:
    files = list(files_under(root)) if root.is_dir() else []
    return any(map(is_image, files)) and not any(file.name == "annotations.csv" for file in files)


def _class_folders(data: Data, root: Path | str, downloads: Path) -> Source:
    for key in data.model_dump(include={"config", "flipped"}, exclude_defaults=True):
        raise UserError(f"`data.{key}` is for binary tasks, and {data.path} holds classes. Remove the key.")
    return PhotoSource("folder", str(root), downloads, data.tasks, **data.model_dump(include=SIZES))


def _own(data: Data) -> Source:
    """The constructor gets `options`, and those other keys of `data` that it names."""
    signature = inspect.signature(cls := own_source(data.source))
    hidden = {"source", "options", *PROTOCOL}
    if not data.image_concepts:
        hidden.add("image_concepts")
    named = data.model_dump(include=set(signature.parameters) - hidden, exclude_none=True)
    try:
        signature.bind(**{**named, **data.options})
    except TypeError as error:
        raise UserError(f"`data.options` does not fit {data.source}{signature}: {error}.") from None
    return cls(**{**named, **data.options})
