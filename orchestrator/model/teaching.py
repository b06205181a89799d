"""A saved model through an update: its new data is embedded in a cache that lasts as long, and then learned."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby
from tempfile import TemporaryDirectory

from datagen.features.backbones.spec import FEATURES, Shapes
from datagen.features.cache import FeatureSet
from datagen.features.extractors import embed_shard
from datagen.features.object_cache import object_warnings
from datagen.features.text_encoders import embed_texts
from datagen.features.texts import filled, write_texts
from datagen.protocol.source import Description
from datagen.storage.folder import Folder
from orchestrator.model.bundle import BackboneFiles
from orchestrator.model.new_data import NewData, say
from orchestrator.model.outside_code import check_built_in_version
from orchestrator.model.refusals import check_concepts, check_update
from orchestrator.model.update import Update
from trainables.saved_model import updates
from trainables.saved_model.card import Card
from trainables.saved_model.loading import SavedModel
from trainables.saved_model.versions import todays_versions
from trainables.saved_model.writing import Contents
from trainables.training.stream_plan import GroupPlan, StreamPlan

_WITHOUT_VALIDATION = (
    "This model kept no validation images, so its probabilities cannot be calibrated on "
    "all its classes. To have them so, first run its sweep again with --redo final."
)
Tasks = tuple[tuple[GroupPlan, ...], ...]


@contextmanager
def after_update(update: Update, saved: SavedModel, card: Card, files: BackboneFiles) -> Iterator[Contents]:
    """The model after it. `saved` stays as it is, and `card` is its card with any unsaved changes."""
    check_update(update, saved)
    new = NewData(update, saved, card.added_outputs)
    with TemporaryDirectory(prefix="update-") as scratch:
        cache = Folder(scratch)
        groups = new.store(cache) if new.has_images else new.described_groups()
        check_concepts(saved, groups, new.description)
        card = _next_card(saved, card, groups, new.description)
        is_teaching = not (update.forgets or update.again)
        wants_old = is_teaching and new.has_images and updates.needs_old_images(saved)
        old = new.store_old(cache, updates.learning_of(saved).next_group + len(groups)) if wants_old else None
        stored = [*groups, *(old or ())]
        features, shapes = _embed_images(card, files, cache, stored) if new.has_images else (cache, {})
        tasks = _to_learn(saved, groups) if is_teaching else _with_data(saved, groups)
        plan = StreamPlan(card.kind, cache / "data", features, shapes, tasks, text=cache / "texts")
        plan = _as_trained(plan, saved, files, update, new)
        _embed_names(saved, files, plan)
        if card.calibration and not (update.again or updates.learning_of(saved).validation_stride):
            say(_WITHOUT_VALIDATION)
        if update.forgets:
            yield updates.forget(saved, plan, card)
        elif update.again:
            yield updates.learn_again(
                saved, plan, card, saved.card.outputs.index(groups[0].name), update.forbid
            )
        else:
            yield updates.teach(saved, plan, card, say, _with_old(plan, old) if old else None)


def _as_trained(
    plan: StreamPlan, saved: SavedModel, files: BackboneFiles, update: Update, new: NewData
) -> StreamPlan:
    """`plan` with the settings of the model's own stream."""
    card, learning, description = saved.card, updates.learning_of(saved), new.description
    return replace(
        plan,
        shapes={kind: (shape, "float32") for kind, shape in card.shapes.items()} | plan.shapes,
        true_concepts=tuple(description.concepts if description else ()),
        given_concepts=saved.vocabulary.concepts,
        prompts=learning.prompts,
        shots=None if update.all_images or update.forgets else learning.shots,
        flipped=learning.flipped,
        left_out=new.left_out,
        labelled_by_sample=bool(description and description.labelled_by_sample),
        object_words=tuple(saved.vocabulary.object_words.items()),
        tuned=(files.backbone(), card.revision) if card.backbone.tune else None,
    )


def _with_old(plan: StreamPlan, old: Sequence[GroupPlan]) -> StreamPlan:
    """`old` takes the place of the first groups, which have no data."""
    with_data = iter(old)
    return replace(plan, tasks=tuple(tuple(next(with_data, group) for group in task) for task in plan.tasks))


def _to_learn(saved: SavedModel, groups: Sequence[GroupPlan]) -> Tasks:
    """The model's tasks, and then a new one for each binary task or each domain."""
    by_task = groupby(groups, lambda group: id(group) if saved.card.kind == "binary" else group.domain)
    return (*updates.learned_tasks(saved), *(tuple(members) for _, members in by_task))


def _with_data(saved: SavedModel, groups: Sequence[GroupPlan]) -> Tasks:
    """The model's tasks, with data for those that are to be dropped or learned again."""
    shards = {group.title: group.shards for group in groups}
    return tuple(
        tuple(replace(group, shards=shards.get(group.title, ())) for group in task)
        for task in updates.learned_tasks(saved)
    )


def _next_card(saved: SavedModel, card: Card, groups: Sequence[GroupPlan], data: Description | None) -> Card:
    learning = updates.learning_of(saved)
    learning = learning.model_copy(update={"next_group": learning.next_group + len(groups)})
    greys = card.greys or (data and data.greys)
    return card.model_copy(update={"learning": learning, "greys": greys, "parent": saved.key})


def _embed_images(
    card: Card, files: BackboneFiles, cache: Folder, groups: Sequence[GroupPlan]
) -> tuple[Folder, Shapes]:
    """With the preprocessing and the precision of the model's own features."""
    backbone, objects = files.backbone(), files.objects()
    features = FeatureSet(cache, cache / "data", backbone, card.revision, card.precision, objects)
    extract = files.extractor(precision=card.precision)
    for shard in (shard for group in groups for shard in group.shards):
        embed_shard([features], shard, extract)
    for warning in object_warnings(features, [group.shards for group in groups]):
        say(warning)
    if backbone.name == FEATURES:
        return features.folder, {}
    # New samples join the exemplars, so they get no array that those lack.
    arrays = {kind: array for kind, array in extract([])[0].items() if "." not in kind or kind in card.shapes}
    return features.folder, {kind: (array.shape[1:], array.dtype.name) for kind, array in arrays.items()}


def _embed_names(saved: SavedModel, files: BackboneFiles, plan: StreamPlan) -> None:
    """Those that the model lacks."""
    card, old, needs = saved.card, saved.vocabulary, saved.method.needs(saved.method.config)
    classes = [group.name for task in plan.tasks for group in task if group.name not in old.outputs]
    concepts = plan.concepts(len(plan.tasks))[len(old.concepts) :] if needs.concepts else ()
    texts = filled(classes, plan.prompts.classes) + filled(concepts, plan.prompts.concepts)
    if not (needs.text and texts and plan.text and card.text):
        return
    today = todays_versions(card.method, card.config, card)
    check_built_in_version("text features", card.versions.text or [], today.text or [])
    texts, name = list(dict.fromkeys(texts)), files.name_for(card.text.name, card.text.revision)
    write_texts(plan.text, texts, embed_texts(name, card.text.revision, texts, aligned=needs.aligned))
