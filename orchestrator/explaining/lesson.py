"""New data for a saved model: read, divided and embedded as a sweep would, in a cache that lasts for one lesson."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from datagen.concepts.files import read_concepts
from datagen.errors import UserError, suggest
from datagen.features.backbones.hub import check_revision
from datagen.features.backbones.spec import Backbone
from datagen.features.cache import FeatureSet, open_extractor, write_shard
from datagen.features.objects.spec import Objects
from datagen.features.reader import Shapes
from datagen.features.text_encoders import embed_texts
from datagen.features.texts import Prompts, filled, write_texts
from datagen.files.class_lists import read_classes
from datagen.files.matching import Classes, spelling
from datagen.files.names import counted, display_name
from datagen.photos.sources import PhotoSource
from datagen.source import Description, Group, Source
from datagen.storage.data_set import StoredData
from datagen.storage.folder import Folder
from orchestrator.experiment.arms import validated
from orchestrator.experiment.dotted import flatten
from orchestrator.experiment.files import flag_settings, read_settings
from orchestrator.experiment.schema import Arm, keys_read_by
from orchestrator.plan.data_set import source_of
from trainables.jobs import lessons
from trainables.jobs.export import Files, SavedModel
from trainables.parts.class_sums import Summed
from trainables.training.stream_plan import GroupPlan, StreamPlan

_SETTABLE = ("data.", "concepts.file", "concepts.threshold")
_UNSETTABLE = {"order", "reorder", "shots", "shots_in", "first", "step", "experiences", "flipped"}


def _say(text: str) -> None:
    print(text, file=sys.stderr)


@dataclass(frozen=True)
class _Shifted:
    """A source's groups under numbers that follow the model's own, so that no two samples share an id."""

    source: Source
    own: dict[int, int]

    def describe(self) -> Description:
        return self.source.describe()

    def read_group(self, index: int) -> Group:
        return self.source.read_group(self.own[index])


@dataclass(frozen=True)
class Lesson:
    data: str | Path | None
    concepts: str | Path | Sequence[str | Path] | None
    overrides: Mapping[str, Any] | Sequence[str] = ()
    all_images: bool = False
    forgets: bool = False

    @contextmanager
    def given_to(self, saved: SavedModel) -> Iterator[Files]:
        """The files of the model after it. `saved` stays as it is."""
        self._check(saved)
        spec, learning = self._spec(saved), saved.card["learning"]
        with TemporaryDirectory(prefix="lesson-") as scratch:
            cache, old = Folder(scratch), lessons.learned_tasks(saved)
            description, groups, features, shapes = None, self._described(saved, spec), cache, _shapes(saved)
            if spec.data.path or spec.data.curriculum:
                description, groups, features, shapes = self._read(saved, spec, cache)
            if self.forgets:
                by_name = {group.title: group.shards for group in groups}
                tasks = tuple(
                    tuple(replace(g, shards=by_name.get(g.title, ())) for g in task) for task in old
                )
            else:
                by_task = groupby(
                    groups, lambda group: id(group) if saved.card["kind"] == "binary" else group.domain
                )
                tasks = (*old, *(tuple(own) for _, own in by_task))
            backbone, prompts = (
                Backbone.model_validate(saved.card["backbone"]),
                Prompts(**learning["prompts"]),
            )
            plan = StreamPlan(
                saved.card["kind"],
                cache / "data",
                features,
                shapes,
                tasks,
                true_concepts=tuple(description.concepts if description else ()),
                given_concepts=saved.vocabulary.concepts,
                text=cache / "texts",
                prompts=prompts,
                labelled_by_sample=bool(description and description.labelled_by_sample),
                tuned=(backbone, saved.card["revision"]) if backbone.tune else None,
            )
            _embed_names(saved, plan)
            whole = [*learning.get("all_images", ()), *(group.title for group in groups if self.all_images)]
            changes = {"next_group": learning["next_group"] + len(groups), "all_images": whole}
            yield (
                lessons.forget(saved, plan, changes)
                if self.forgets
                else lessons.teach(saved, plan, changes, _say)
            )

    def _check(self, saved: SavedModel) -> None:
        card, method = saved.card, saved.method
        if "learning" not in card:
            raise UserError(
                f"{saved.folder} is a model of format 1, which kept neither its seed nor its exemplars, so it can "
                "predict but not learn. Run its sweep again with --redo final."
            )
        if self.forgets and not (isinstance(method, Summed) and card["kind"] == "classes"):
            raise UserError(
                f"This model ({card['method']}) cannot drop a class exactly. Those of grounded, mc2-plus, ridge, "
                "ncm and fecam can, on classes. Train it again without that class."
            )
        if not self.forgets and card["learning"]["joint"] and not isinstance(method, Summed):
            _say("This model learned all its tasks at once and kept no exemplars, so it may forget them.")

    def _spec(self, saved: SavedModel) -> Arm:
        """The model's own way of dividing data, under the lesson's settings."""
        settings = [*flag_settings(data=self.data, concepts=self.concepts), *read_settings(self.overrides)]
        values = {setting.key: setting.value for setting in settings}
        source = values.setdefault("data.source", "kandy" if saved.card["kind"] == "binary" else "folder")
        readable = set(keys_read_by(source)) - _UNSETTABLE
        for setting in settings:
            section, _, key = setting.key.partition(".")
            if not setting.key.startswith(_SETTABLE) or (
                section == "data" and key.partition(".")[0] not in readable
            ):
                known = [*(f"data.{each}" for each in sorted(readable)), *_SETTABLE[1:]]
                raise UserError(
                    f"{setting.origin}: a lesson has no key `{setting.key}`. {suggest(setting.key, known)}"
                )
        own = {key: value for key, value in saved.card["learning"]["data"].items() if key in readable}
        if source == "kandy" and not str(values.get("data.path", ".yml")).lower().endswith((".yml", ".yaml")):
            own.pop("seed", None)  # It drew scenes, and these are finished.
        values = {**flatten({"data": own}), **values, "method": "", "backbone.name": "pixels"}
        values = {key: value for key, value in values.items() if value != {}}
        origins = {setting.key: setting.origin for setting in settings}
        return validated(Arm, values, lambda key: origins.get(key, "--set"))

    def _described(self, saved: SavedModel, spec: Arm) -> list[GroupPlan]:
        """Without data, the new classes of the concept files."""
        if spec.data.path or spec.data.curriculum:
            return []
        if not spec.concepts.file:
            raise UserError("There is nothing to teach. Give --data a folder of the new classes or tasks.")
        if not (saved.method.learns_descriptions and saved.card["kind"] == "classes"):
            raise UserError(
                f"This model ({saved.card['method']}) needs images of a class. Give them with --data."
            )
        files = [spec.concepts.file] if isinstance(spec.concepts.file, str) else spec.concepts.file
        names = list(dict.fromkeys(display_name(name) for file in files for name in read_classes(file)))
        names = [names[at] for at in self._chosen(saved, names)]
        lists = self._lists(saved, spec, Classes(names), None)
        return [GroupPlan(name, (), tuple(lists.get(name, ()))) for name in names]

    def _chosen(self, saved: SavedModel, titles: Sequence[str]) -> list[int]:
        """The positions of those that are new to the model; or to forget, of all."""
        known = {spelling(group.title) for task in lessons.learned_tasks(saved) for group in task}
        new = [at for at, title in enumerate(titles) if spelling(title) not in known]
        if self.forgets:
            if new:
                raise UserError(
                    f"The model has no class {titles[new[0]]!r}. {suggest(titles[new[0]], saved.card['outputs'])}"
                )
            if len(known) - len(titles) < 2:
                raise UserError("The model would be left with fewer than two classes. Drop fewer.")
            return list(range(len(titles)))
        if not new:
            raise UserError(
                f"The model knows {titles[0]!r} already, and all the others. Give the new ones new names."
            )
        for text in counted("Known already, and left out", [t for t in titles if spelling(t) in known]):
            _say(text)
        return new

    def _lists(
        self, saved: SavedModel, spec: Arm, classes: Classes, own: Mapping[str, list[str]] | None
    ) -> Mapping[str, list[str]]:
        if not saved.method.needs(saved.method.config).concepts or not classes.names:
            if spec.concepts.file and self.data:
                _say("The concept file is not read: this model needs no new list.")
            return {}
        if not spec.concepts.file:
            if own is None:
                raise UserError(
                    "The new classes need their concepts. Give --concepts; `orchestrator concepts` asks for them."
                )
            return own
        lists = read_concepts(spec.concepts.file, classes, spec.concepts.threshold)
        for text in lists.skipped:
            _say(text)
        return lists.by_class

    def _read(
        self, saved: SavedModel, spec: Arm, cache: Folder
    ) -> tuple[Description, list[GroupPlan], Folder, Shapes]:
        card, source = saved.card, source_of(spec.data, cache.local_path / "downloads")
        if isinstance(source, PhotoSource):
            source.fewest, source.hold_out = 1, not (self.all_images or self.forgets)
            if self.forgets:  # Each class is divided as it was when it was learned.
                whole = set(map(spelling, card["learning"].get("all_images", ())))
                source.hold_out = not whole.issuperset(map(spelling, source.describe().titles))
        elif self.all_images:
            raise UserError("--all-images is for photographs. Leave it out.")
        if (description := source.describe()).kind != card["kind"]:
            raise UserError(
                f"The model learned {card['kind']}, and {spec.data.path} holds {description.kind}."
            )
        needs = saved.method.needs(saved.method.config)
        if needs.true_concepts and description.concepts != card["true_concepts"]:
            raise UserError(
                "This model is trained on true concepts, and the new data has others. Give it the same."
            )
        flaws = description.census.flaws if description.census and getattr(source, "hold_out", True) else []
        for text in (*description.skipped, *flaws):
            _say(text)

        chosen = self._chosen(saved, description.titles)
        spelled = {spelling(name): name for name in card["outputs"]}
        names = [spelled.get(spelling(description.groups[at]), description.groups[at]) for at in chosen]
        known = {group.name: list(group.concepts) for task in lessons.learned_tasks(saved) for group in task}
        classes = Classes(
            [name for name in names if name not in known], description.aliases, description.numbers
        )
        lists = {**self._lists(saved, spec, classes, description.class_concepts), **known}

        shifted = _Shifted(source, dict(enumerate(chosen, card["learning"]["next_group"])))
        data, groups = StoredData(cache / "data"), []
        for (number, at), name in zip(shifted.own.items(), names, strict=True):
            data.write_group(shifted, number)
            shards = tuple(
                each for each in data.shards(number) if each.split != "test" or not self.all_images
            )
            domain = description.domains[at] if description.domains else ""
            groups.append(GroupPlan(name, shards, tuple(lists.get(name, ())), domain))
        return description, groups, *_embed_images(saved, cache, groups)


def _shapes(saved: SavedModel) -> Shapes:
    return {kind: (tuple(shape), "float32") for kind, shape in saved.card["shapes"].items()}


def _embed_images(saved: SavedModel, cache: Folder, groups: Sequence[GroupPlan]) -> tuple[Folder, Shapes]:
    """In the precision of the model's own features."""
    card, backbone = saved.card, Backbone.model_validate(saved.card["backbone"])
    objects = Objects(**card["objects"]) if "objects" in card else None
    check_revision(backbone.name, card["revision"])
    features = FeatureSet(cache, cache / "data", backbone, card["revision"], card["precision"], objects)
    extract = open_extractor([backbone], card["revision"], objects, precision=card["precision"])
    for shard in (shard for group in groups for shard in group.shards):
        write_shard([features], shard, extract)
    found = {kind: (values.shape[1:], values.dtype.name) for kind, values in extract([])[0].items()}
    return features.folder, _shapes(saved) | found


def _embed_names(saved: SavedModel, plan: StreamPlan) -> None:
    """Those that the model lacks."""
    old, needs = saved.vocabulary, saved.method.needs(saved.method.config)
    classes = [group.name for task in plan.tasks for group in task if group.name not in old.outputs]
    concepts = plan.concepts(len(plan.tasks))[len(old.concepts) :] if needs.concepts else ()
    texts = list(
        dict.fromkeys(filled(classes, plan.prompts.classes) + filled(concepts, plan.prompts.concepts))
    )
    if needs.text and texts and plan.text:
        model = saved.card["text"]
        check_revision(model["name"], model["revision"])
        write_texts(
            plan.text, texts, embed_texts(model["name"], model["revision"], texts, aligned=needs.aligned)
        )
