"""What each arm reads, runs on and is stored under. All of it is settled before any long work."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

from datagen.backbones.hub import ModelRef
from datagen.errors import UserError
from datagen.features import FeatureSet
from datagen.keys import content_key
from datagen.plugins import source_hash
from datagen.source import SPLITS, Description, Source
from datagen.storage.folder import Folder
from datagen.store import Shard, StoredData
from orchestrator.experiment.arms import CheckedArm
from orchestrator.experiment.dotted import flatten, nest
from orchestrator.vocabulary import ConceptSource, TextSet
from trainables import plan
from trainables.plan import GroupPlan, Job, Resources, Shapes, StreamPlan
from trainables.registry import locate_method

_TPE_TRIALS = 16


@dataclass(frozen=True)
class DataSet:
    """A source and its place in the cache. Arms with the same data share one."""

    source: Source
    description: Description
    stored: StoredData

    def missing_groups(self) -> list[int]:
        return self.stored.missing_groups(len(self.description.groups))

    @cached_property
    def shards(self) -> list[list[Shard]]:
        """Each group's shards, once the data stage is done."""
        return [self.stored.shards(group) for group in range(len(self.description.groups))]

    def notes(self) -> list[str]:
        return [note for group in range(len(self.description.groups)) for note in self.stored.notes(group)]


@dataclass(frozen=True)
class ArmPlan:
    experiment: str
    arm: CheckedArm
    data: DataSet
    tasks: list[list[int]]
    """The groups of each task, in the order of learning."""
    model: ModelRef
    features: FeatureSet
    shapes: Shapes
    preprocessing: dict[str, Any]
    resources: Resources
    concepts: ConceptSource | None = None
    text: TextSet | None = None

    @property
    def label(self) -> str:
        return f"{self.experiment}/{self.arm.name}"

    @property
    def joint(self) -> bool:
        return self.arm.spec.setting == "joint"

    @property
    def search_tasks(self) -> int:
        wanted = self.arm.spec.search.tasks or -(-len(self.tasks) // 3)
        return len(self.tasks) if self.joint else min(wanted, len(self.tasks))

    @property
    def trials(self) -> int:
        size, asked = self.arm.space.size, self.arm.spec.search.trials
        wanted = asked or (size if self.arm.sampler == "grid" else None) or _TPE_TRIALS
        return min(wanted, size or wanted)

    @cached_property
    def identity(self) -> dict[str, Any]:
        """All that a user can change and that changes a number, by dotted key. More seeds or trials do not."""
        arm, spec = self.arm, self.arm.spec
        fixed = {key: value for key, value in arm.defaults.items() if key not in arm.space.axes}
        search = spec.search.model_dump(exclude={"trials", "sampler", "tasks"})
        return {
            "method": spec.method,
            "setting": spec.setting,
            "seed": spec.seed,
            **flatten({"data": spec.data.model_dump(mode="json", exclude={"path", "curriculum", "config"})}),
            "data.content": self.data.stored.key,
            **flatten({"backbone": spec.backbone.model_dump(mode="json"), "fixed": fixed}),
            "backbone.revision": self.model.revision,
            **({"concepts": self.concepts.key} if self.concepts else {}),
            **({"text": spec.text, "text.revision": self.text.model.revision} if self.text else {}),
            "precision": self.features.precision,
            **{f"space.{key}": axis for key, axis in arm.space.describe().items()},
            **{f"fixed.{key}": arm.defaults[key] for key in arm.space.axes},
            **flatten({"search": {**search, "sampler": arm.sampler, "tasks": self.search_tasks}}),
        }

    @cached_property
    def key(self) -> str:
        """The identity and the code. It is part of the key of each trial and final run."""
        code = (
            plan.VERSION,
            source_hash(cast(Hashable, self.arm.method)),
            self.features.key,
            self.text and self.text.key,
        )
        return content_key(self.identity, code, self.resources.precision)

    @cached_property
    def stream(self) -> StreamPlan:
        """The whole stream, once the data stage is done."""
        description = self.data.description
        for name, shards in zip(description.groups, self.data.shards, strict=True):
            for split in SPLITS:
                if not any(shard.split == split for shard in shards):
                    raise UserError(f"{name!r} has no {split} sample. Give it more samples, or other splits.")
        lists = self.concepts.lists.by_class if self.concepts else {}
        groups = [
            GroupPlan(name, tuple(shards), tuple(lists.get(name, ())))
            for name, shards in zip(description.groups, self.data.shards, strict=True)
        ]
        return StreamPlan(
            description.kind,
            self.data.stored.folder,
            self.features.folder,
            self.shapes,
            tasks=tuple(tuple(groups[group] for group in task) for task in self.tasks),
            joint=self.joint,
            true_concepts=tuple(description.concepts),
            given_concepts=self.concepts.upfront if self.concepts else (),
            text=self.text.folder if self.text else None,
        )

    def job(
        self, label: str, config: dict[str, Any], stream: StreamPlan, seed: int, folder: Folder, **more: Any
    ) -> Job:
        return Job(label, locate_method(self.arm.spec.method), nest(config), stream, seed, folder, **more)
