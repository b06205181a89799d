"""A saved model through an update: its new data is embedded in a cache that lasts as long, and then learned."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby
from tempfile import TemporaryDirectory

from datagen.common.errors import UserError
from datagen.features.backbones.spec import Shapes
from datagen.features.cache import FeatureSet
from datagen.features.extractors import embed_shard, open_extractor
from datagen.features.object_cache import object_warnings
from datagen.features.text_encoders import embed_texts
from datagen.features.texts import filled, write_texts
from datagen.storage.folder import Folder
from orchestrator.model.bundle import BackboneFiles
from orchestrator.model.new_data import NewData, say
from orchestrator.model.outside_code import check_built_in_version
from orchestrator.model.update import Update
from trainables.jobs import updates
from trainables.jobs.card import Card, Division
from trainables.jobs.export import Contents
from trainables.jobs.saved import SavedModel
from trainables.jobs.versions import todays_versions
from trainables.training.stream_plan import GroupPlan, StreamPlan

Tasks = tuple[tuple[GroupPlan, ...], ...]


@contextmanager
def after_update(update: Update, saved: SavedModel, card: Card, files: BackboneFiles) -> Iterator[Contents]:
    """The model after it. `saved` stays as it is, and `card` is its card with any unsaved changes."""
    _check(update, saved)
    new = NewData(update, saved, card.added_outputs)
    with TemporaryDirectory(prefix="update-") as scratch:
        cache = Folder(scratch)
        groups = new.store(cache) if new.has_images else new.described_groups()
        features, shapes = _embed_images(card, files, cache, groups) if new.has_images else (cache, {})
        description = new.description
        plan = StreamPlan(
            card.kind,
            cache / "data",
            features,
            {kind: (shape, "float32") for kind, shape in card.shapes.items()} | shapes,
            _with_data(saved, groups) if update.forgets or update.again else _to_learn(saved, groups),
            true_concepts=tuple(description.concepts if description else ()),
            given_concepts=saved.vocabulary.concepts,
            text=cache / "texts",
            prompts=updates.learning_of(saved).prompts,
            labelled_by_sample=bool(description and description.labelled_by_sample),
            object_words=tuple(saved.vocabulary.object_words.items()),
            tuned=(files.backbone(), card.revision) if card.backbone.tune else None,
        )
        _embed_names(saved, files, plan)
        card = _next_card(saved, card, groups, new.division)
        if update.forgets:
            yield updates.forget(saved, plan, card)
        elif update.again:
            yield updates.learn_again(
                saved, plan, card, saved.card.outputs.index(groups[0].name), update.forbid
            )
        else:
            yield updates.teach(saved, plan, card, say)


def _check(update: Update, saved: SavedModel) -> None:
    learning, keeps_sums = updates.learning_of(saved), saved.method.defines("drop_classes")
    if update.forgets and not (keeps_sums and saved.card.kind == "classes"):
        raise UserError(
            f"This model ({saved.card.method}) cannot drop a class exactly. Those of grounded, mc2-plus, ridge, "
            "ncm and fecam can, on classes. Train it again without that class."
        )
    if update.forgets and learning.folds:
        raise UserError(
            "This model trained on all but one fold, so it cannot tell which images to forget. Train it again "
            "without that class, or without `data.folds`."
        )
    if not (update.forgets or update.again) and learning.joint and not keeps_sums:
        say("This model learned all its tasks at once and kept no exemplars, so it may forget them.")


def _to_learn(saved: SavedModel, groups: Sequence[GroupPlan]) -> Tasks:
    """The model's tasks, and then a new one for each binary task or each domain."""
    by_task = groupby(groups, lambda group: id(group) if saved.card.kind == "binary" else group.domain)
    return (*updates.learned_tasks(saved), *(tuple(own) for _, own in by_task))


def _with_data(saved: SavedModel, groups: Sequence[GroupPlan]) -> Tasks:
    """The model's tasks, with data for those that are to be dropped or learned again."""
    shards = {group.title: group.shards for group in groups}
    return tuple(
        tuple(replace(group, shards=shards.get(group.title, ())) for group in task)
        for task in updates.learned_tasks(saved)
    )


def _next_card(saved: SavedModel, card: Card, groups: Sequence[GroupPlan], division: Division) -> Card:
    """It records how the new classes were divided, so that they can be dropped again."""
    learning = updates.learning_of(saved)
    titles = [group.title for group in groups]
    divisions = {title: own for title, own in learning.divisions.items() if title not in titles}
    if division != Division(data=learning.data):
        divisions |= dict.fromkeys(titles, division)
    changes = {"divisions": divisions, "next_group": learning.next_group + len(groups)}
    return card.model_copy(update={"learning": learning.model_copy(update=changes), "parent": saved.key})


def _embed_images(
    card: Card, files: BackboneFiles, cache: Folder, groups: Sequence[GroupPlan]
) -> tuple[Folder, Shapes]:
    """In the precision of the model's own features."""
    backbone, objects = files.backbone(), files.objects()
    features = FeatureSet(cache, cache / "data", backbone, card.revision, card.precision, objects)
    extract = open_extractor([backbone], card.revision, objects, precision=card.precision)
    for shard in (shard for group in groups for shard in group.shards):
        embed_shard([features], shard, extract)
    for warning in object_warnings(features, [group.shards for group in groups]):
        say(warning)
    # The exemplars of an older model lack the arrays of the views.
    arrays = {kind: own for kind, own in extract([])[0].items() if "." not in kind or kind in card.shapes}
    return features.folder, {kind: (own.shape[1:], own.dtype.name) for kind, own in arrays.items()}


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
