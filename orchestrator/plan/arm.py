"""What each arm reads, runs on and is stored under. All of it is settled before any long work."""

import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from pydantic_core import to_jsonable_python

from datagen.common.keys import content_key
from datagen.common.plugins import load, locate, source_hash, without_version
from datagen.common.records import Config
from datagen.features import cache as features
from datagen.features import text_encoders
from datagen.features import texts as text_features
from datagen.features.backbones import spec as backbones
from datagen.features.backbones.hub import ModelRef
from datagen.features.backbones.spec import Shapes
from datagen.features.cache import FeatureSet
from datagen.features.objects.spec import Role
from datagen.files.images import Preprocessing
from datagen.storage.folder import Folder
from orchestrator.engine.assignments import Assignment
from orchestrator.experiment.arms import CheckedArm
from orchestrator.experiment.dotted import flatten, leaves, nest
from orchestrator.experiment.schema import Arm
from orchestrator.plan.copies import Copies, copies_in, ids_of
from orchestrator.plan.data_set import DataSet
from orchestrator.plan.folds import deal, ties_of
from orchestrator.plan.protocol import tasks_of
from orchestrator.plan.vocabulary import ConceptSource, TextSet
from orchestrator.run_folder.run_json import ArmDescription, ArmSettings, CodeVersions
from trainables.jobs.job import Job, Resources
from trainables.registry import locate_method, method_code
from trainables.training.loop import VERSION
from trainables.training.stream_plan import Fold, Shots, StreamPlan

ORDER = "data.order.content"
_TPE_TRIALS = 16
_NAMED_BY_CONTENT = {"path", "curriculum", "config", "image_concepts"}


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
    preprocessing: Preprocessing
    resources: Resources
    concepts: ConceptSource | None = None
    text: TextSet | None = None
    object_models: dict[Role, ModelRef] = field(default_factory=dict)
    on_gpus: bool = False
    """Whether its frozen models run on GPUs. Its training may need none."""
    teacher: "ArmPlan | None" = None
    """The same arm with the teacher as its backbone, which is how the feature stage sees it."""
    backbone_parameters: int | None = None

    @property
    def embedders(self) -> list["ArmPlan"]:
        """One plan for each feature set that the arm reads."""
        return [self, self.teacher] if self.teacher else [self]

    @property
    def label(self) -> str:
        return f"{self.experiment}/{self.arm.name}"

    @property
    def models(self) -> list[ModelRef]:
        return [*self.image_models, *([self.text.model] if self.text else [])]

    @property
    def image_models(self) -> list[ModelRef]:
        return [self.model, *self.object_models.values()]

    @property
    def pass_title(self) -> str:
        """The model that does most to each image."""
        return self.object_models.get("finder", self.model).name

    @property
    def joint(self) -> bool:
        return self.arm.spec.setting == "joint"

    @property
    def own_workers(self) -> bool:
        """Whether even its trials get Ray Train's workers. A short one would take less time than their start."""
        return self.arm.needs.long_runs or self.resources.workers > 1

    @property
    def search_metric(self) -> str | None:
        """None for the validation accuracy, and where there is nothing to choose."""
        metric = self.arm.spec.search.metric
        return metric if metric != "val_accuracy" and self.arm.space.axes else None

    @property
    def search_tasks(self) -> int:
        """Nothing is forgotten within one task, so by default a continual search sees at least two."""
        wanted = self.arm.spec.search.tasks or max(2, -(-len(self.tasks) // 3))
        return len(self.tasks) if self.joint else min(wanted, len(self.tasks))

    @property
    def trials(self) -> int:
        size, asked = self.arm.space.size, self.arm.spec.search.trials
        wanted = asked or (size if self.arm.sampler == "grid" else None) or _TPE_TRIALS
        return min(wanted, size or wanted)

    @cached_property
    def identity(self) -> Config:
        """All that a user can change and that changes a number, by dotted key. More seeds or trials do not."""
        arm, spec = self.arm, self.arm.spec
        search = spec.search.model_dump(exclude={"trials", "sampler", "tasks"})
        identity = {
            "method": without_version(spec.method),
            "setting": spec.setting,
            "seed": spec.seed,
            "first_seed": spec.first_seed,
            **({"from": arm.winner} if arm.winner else {}),
            **flatten({"data": spec.data.model_dump(mode="json", exclude=_NAMED_BY_CONTENT)}),
            "data.content": self.data.key,
            **self._order_identity(),
            **flatten({"backbone": spec.backbone.model_dump(mode="json"), "fixed": arm.defaults}),
            **self._objects_identity(),
            "backbone.revision": self.model.revision,
            **self._teacher_identity(),
            **({"concepts": self.concepts.key} if self.concepts else {}),
            **({"text": spec.text, "text.revision": self.text.model.revision} if self.text else {}),
            **(flatten({"prompts": spec.prompts.model_dump()}) if self.text else {}),
            "precision": self.features.precision,
            **{f"space.{key}": axis for key, axis in arm.space.describe().items()},
            **flatten({"search": {**search, "sampler": arm.sampler, "tasks": self.search_tasks}}),
        }
        return json.loads(json.dumps(identity))

    def _order_identity(self) -> dict[str, str]:
        """The data may say when its classes arrive, or how others number them. That changes no sample."""
        description = self.data.description
        if description.experiences:
            return {ORDER: content_key(self.tasks)}
        is_usual = tasks_of(self.arm.spec.data, replace(description, field_order=[])) == self.tasks
        return {} if is_usual else {ORDER: content_key(self.tasks)}

    def _teacher_identity(self) -> Config:
        """Its revision is that of the text."""
        teacher = self.arm.spec.teacher
        return flatten({"teacher": teacher.model_dump()}) if teacher else {}

    def _objects_identity(self) -> Config:
        if not ((spec := self.arm.spec.objects) and (objects := self.features.objects)):
            return {}
        labels = [each.model_dump(exclude={"line", "file"}) for each in objects.labelled]
        return {
            **flatten({"objects": spec.model_dump(exclude={"batch", "labels"})}),
            **{f"objects.{role}.revision": model.revision for role, model in objects.models.items()},
            **({"objects.labels.content": content_key(labels)} if labels else {}),
        }

    @cached_property
    def usual(self) -> Config:
        """The default of each key that has one. To name a finder at all is a choice."""
        method_keys = {f"fixed.{key}": leaf for key, leaf in leaves(self.arm.method.Config).items()}
        return {
            key: to_jsonable_python(leaf.get_default(call_default_factory=True))
            for key, leaf in (leaves(Arm) | method_keys).items()
            if key in self.identity and not leaf.is_required() and key != "objects.finder"
        }

    @cached_property
    def code(self) -> CodeVersions:
        objects, text, metric = self.features.objects, self.text, self.search_metric
        return CodeVersions(
            loop=VERSION,
            method=method_code(self.arm.method, nest(self.arm.defaults)),
            features=[features.VERSION, backbones.VERSION, *(objects.code() if objects else [])],
            text=[text_features.VERSION, text_encoders.VERSION, *text_encoders.revised(text.model.name)]
            if text
            else None,
            precision=self.resources.precision,
            metric=source_hash(load(locate(metric, {}, "metric"))) if metric and ":" in metric else None,
        )

    @cached_property
    def key(self) -> str:
        """Values at their defaults are left out, so that adding a key does not change this one."""
        chosen = dict(item for item in self.identity.items() if item not in self.usual.items())
        return content_key(chosen, self.code.as_json())

    def describe(self) -> ArmDescription:
        """What a run folder records about the arm."""
        arm, description, titles = self.arm, self.data.description, self.data.description.titles
        return ArmDescription(
            identity=self.identity,
            code=self.code,
            spec=ArmSettings.model_validate(arm.spec.model_dump(mode="json")),
            space=arm.space.describe(),
            varied=arm.varied,
            winner=arm.winner,
            backbone_parameters=self.backbone_parameters,
            kind=description.kind,
            tasks=[[titles[group] for group in groups] for groups in self.tasks],
            true_concepts=description.concepts,
            true_rules=[self.data.rules[group] for (group,) in self.tasks] if self.data.rules else None,
        )

    @cached_property
    def stream(self) -> StreamPlan:
        """The whole stream of the search and of the first seed, once the data stage is done."""
        return self.stream_of(0)

    @property
    def final_runs(self) -> int:
        """Each seed runs on each fold."""
        return self.arm.spec.seeds * (self.arm.spec.data.folds or 1)

    @property
    def first_run(self) -> int:
        return self.arm.spec.first_seed * (self.arm.spec.data.folds or 1)

    @cached_property
    def folds(self) -> list[Fold]:
        """Empty without `data.folds`."""
        data, titles = self.arm.spec.data, self.data.description.titles
        dealt = deal(self.data.census(), titles, data.folds, data.seed) if data.folds else []
        return [Fold(number, tuple(ids)) for number, ids in enumerate(dealt)]

    def final_stream(self, run: int) -> StreamPlan:
        """That of the final run with this number."""
        seed, fold = divmod(run, len(self.folds) or 1)
        return replace(self.stream_of(seed), fold=self.folds[fold] if self.folds else None, ties=self._ties)

    @property
    def copies(self) -> Copies:
        """Of a user's own source, none is known before the data stage."""
        return copies_in(self.data.census(), self.data.description, bool(self.arm.spec.data.folds))

    @cached_property
    def _ties(self) -> tuple[tuple[int, int], ...]:
        return tuple(ties_of(self.data.census()).items())

    def stream_of(self, seed: int) -> StreamPlan:
        """Each seed may have an order and shots of its own."""
        description, data = self.data.description, self.arm.spec.data
        lists = self.concepts.lists.by_class if self.concepts else {}
        groups, copies = self.data.group_plans(lists), self.copies
        return StreamPlan(
            description.kind,
            self.data.stored.folder,
            self.features.folder,
            self.shapes,
            tasks=tuple(tuple(groups[group] for group in task) for task in tasks_of(data, description, seed)),
            joint=self.joint,
            true_concepts=tuple(description.concepts),
            given_concepts=self.concepts.upfront if self.concepts else (),
            text=self.text.folder if self.text else None,
            teacher=self.teacher.features if self.teacher else None,
            prompts=self.arm.spec.prompts,
            flipped=(data.flipped, data.seed),
            blurry=(data.blurry, data.seed),
            one_pass=data.one_pass,
            shots=Shots(data.shots, int(data.shots_in == "later"), (data.seed, seed)) if data.shots else None,
            left_out=ids_of(copies.left_out),
            tested_copies=ids_of(copies.tested),
            labelled_by_sample=description.labelled_by_sample,
            held_out=tuple(map(tuple, description.held_out)),
            object_words=tuple(self.features.objects.named.items()) if self.features.objects else (),
            tuned=(self.arm.spec.backbone, self.model.revision) if self.arm.spec.backbone.tune else None,
        )

    def assignment(
        self,
        kind: Literal["trial", "seed"],
        jobs: list[Job],
        configs: dict[str, Config],
        on_train: bool,
    ) -> Assignment:
        searched = tuple(self.arm.space.axes)
        return Assignment(kind, jobs, configs, searched, self.resources, on_train, self.arm.spec.timeout)

    def job(
        self, label: str, config: Config, stream: StreamPlan, seed: int, folder: Folder, **more: Any
    ) -> Job:
        return Job(label, locate_method(self.arm.spec.method), nest(config), stream, seed, folder, **more)
