"""A saved model goes on through the one loop: with new tasks, an old one again, or without some classes."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from datagen.common.errors import UserError
from datagen.common.keys import derive_seed
from datagen.protocol.source import Split
from trainables.jobs.card import Card, Learning
from trainables.jobs.exemplars import ANNOTATIONS, ReaderWithExemplars, not_saved, read_exemplars
from trainables.jobs.export import Confidence, Contents, model_contents
from trainables.jobs.familiarity import Familiarity
from trainables.jobs.job import Job
from trainables.jobs.registry import locate_method
from trainables.jobs.saved import SavedModel
from trainables.jobs.state import load_training
from trainables.samples import FeatureSource, OwnConcepts, Samples, as_stored
from trainables.training.evaluation import evaluate
from trainables.training.loop import DivergedError, Learner, run_tasks
from trainables.training.stream import Stream
from trainables.training.stream_plan import GroupPlan, StreamPlan


def learning_of(saved: SavedModel) -> Learning:
    if saved.card.learning is None:
        raise UserError(
            f"{saved.folder} is a model of format 1, which kept neither its seed nor its exemplars, so it can "
            "predict but not learn. Run its sweep again with --redo final."
        )
    return saved.card.learning


def learned_tasks(saved: SavedModel) -> tuple[tuple[GroupPlan, ...], ...]:
    """Without any data."""
    vocabulary = saved.vocabulary
    rows = [] if vocabulary.table is None else vocabulary.table.bool().tolist()
    lists = {
        name: tuple(concept for concept, has in zip(vocabulary.concepts, row, strict=True) if has)
        for name, row in zip(vocabulary.outputs, rows, strict=False)
    }
    tasks = learning_of(saved).tasks
    return tuple(
        tuple(GroupPlan(name, (), lists.get(name, ()), domain) for name, domain in own) for own in tasks
    )


class _Continued(Stream):
    """Its earlier tasks have no data but the model's exemplars, and the model has the texts that it knows."""

    def __init__(self, plan: StreamPlan, saved: SavedModel) -> None:
        super().__init__(plan, saved.method.needs(saved.method.config))
        self.saved, self.held = saved, read_exemplars(list(saved.card.files or ()), saved.read)

    def texts(self, names: Sequence[str], templates: Sequence[str], of_classes: bool) -> Tensor | None:
        old = self.saved.vocabulary
        known, vectors = (old.outputs, old.class_text) if of_classes else (old.concepts, old.concept_text)
        if vectors is None:
            return None
        by_name = dict(zip(known, vectors, strict=True))
        if new := [name for name in names if name not in by_name]:
            by_name.update(zip(new, super().texts(new, templates, of_classes), strict=True))  # type: ignore[arg-type]
        return torch.stack([by_name[name] for name in names])

    def _load(self, split: Split) -> None:
        plan, held = self.plan, self.held if split == "train" else {}
        shards = [
            shard for task in plan.tasks for group in task for shard in group.shards if shard.split == split
        ]
        shapes = {kind: plan.shapes[kind] for kind in self.kinds}
        variants = 1 + self.saved.card.backbone.views if split == "train" else 1
        source = FeatureSource(
            ReaderWithExemplars(plan.features, shards, held, variants), shapes, self.device, tail=self.tail
        )
        nothing = np.zeros(0, np.int64)
        samples = Samples(nothing, nothing, nothing, np.zeros((0, len(plan.true_concepts)), np.int8), source)
        self._supervised[split] = np.zeros(0, bool)
        if shards:
            super()._load(split)
            samples = self._splits[split]
            source = replace(source, own_concepts=samples.source.own_concepts)
        if held:
            ids, tasks, labels, concepts = (held[name] for name in ANNOTATIONS)
            if not self.needs.true_concepts:  # The new data may have others.
                concepts = np.zeros((len(ids), len(plan.true_concepts)), np.int8)
            old = Samples(ids, tasks, labels, concepts, source)
            if "concept_labels" in held or source.own_concepts:
                source = replace(
                    source,
                    own_concepts=self._all_labels(
                        replace(old, source=replace(source, own_concepts=None)), samples
                    ),
                )
            samples, self._supervised[split] = (
                old + samples,
                np.concatenate([labels >= 0, self._supervised[split]]),
            )
        self._splits[split] = replace(samples, source=source)

    def _all_labels(self, old: Samples, new: Samples) -> OwnConcepts:
        """Every concept's label for each of them, whether that is its own or its class's."""
        table = self.vocabulary(self.plan.steps - 1).table
        assert table is not None
        values = as_stored(torch.cat([old.concept_labels(table), new.concept_labels(table)]))
        if (own := self.held.get("concept_labels")) is not None:
            values[: len(old), : own.shape[1]] = own
        order = np.argsort(ids := np.concatenate([old.ids, new.ids]))
        return OwnConcepts(ids[order], values[order], np.arange(table.shape[1]))


def _resumed(saved: SavedModel, plan: StreamPlan) -> tuple[Learner, _Continued]:
    learning, stream = learning_of(saved), _Continued(plan, saved)
    learner = Learner(copy.deepcopy(saved.method), learning.seed, done=len(learning.tasks))
    load_training(learner, stream, saved.read)
    return learner, stream


def _contents(
    saved: SavedModel, learner: Learner, stream: Stream, card: Card, familiarity: Familiarity | None
) -> Contents:
    """The calibration stays, because the old classes' validation images are gone."""
    method, plan = learner.method, stream.plan
    has_val = len(val := stream.held_out("val")) > 0
    concepts = evaluate(method, val, plan.scenario).get("concepts") if has_val else None
    job = Job("update", locate_method(card.method), card.config, plan, learner.seed, saved.folder, card=card)
    contents = model_contents(learner, job, stream, concepts, Confidence(card.calibration, familiarity))
    if has_val or card.concepts:
        return contents
    # Without new images, discovered concepts keep their names.
    names = {"concept_names": method.discovered_names() or card.concept_names}
    return replace(contents, card=contents.card.model_copy(update=names))


def teach(saved: SavedModel, plan: StreamPlan, card: Card, say: Callable[[str], None]) -> Contents:
    """The model after the tasks of `plan` that follow its own. Its card starts from `card`."""
    learner, stream = _resumed(saved, plan)
    try:
        run_tasks(stream, lambda: learner, lambda *_: True)
        if learner.method.defines("analyse"):
            torch.manual_seed(derive_seed(learner.seed, "analyse"))
            with torch.no_grad():
                learner.method.analyse(stream.task(plan.steps - 1, learner.seed, everything=True))
        if len(test := stream.held_out("test")):
            hits = evaluate(learner.method, test, plan.scenario)["predictions"] == test.labels
            say(f"Right on {hits.sum():,} of the {len(hits):,} new images that were held out for testing.")
    except DivergedError as error:
        raise UserError(f"Diverged: {error}. Nothing was saved.") from None
    except LookupError as error:
        raise not_saved(error) if type(error) is LookupError else error from None
    if familiarity := saved.familiarity():
        taught = stream.task(plan.steps - 1, learner.seed, everything=True)
        classes, has_held_out = len(stream.vocabulary(plan.steps - 1).outputs), len(test) > 0
        familiarity = familiarity.extended(
            classes, taught.train, taught.val if has_held_out else taught.val[:0]
        )
    return _contents(saved, learner, stream, card, familiarity)


def learn_again(
    saved: SavedModel, plan: StreamPlan, card: Card, output: int, forbid: Sequence[str]
) -> Contents:
    """The model with a new rule for the one task or class that has data in `plan`."""
    learner, stream = _resumed(saved, plan)
    book = learner.method.rule_book
    assert book is not None
    book.learn_again(output, stream.task(plan.steps - 1, learner.seed, everything=True), forbid)
    contents = _contents(saved, learner, stream, card, saved.familiarity())
    # One task's scenes say less about what the concepts are like than all the tasks did.
    return replace(
        contents, card=contents.card.model_copy(update={"concept_likeness": card.concept_likeness})
    )


def forget(saved: SavedModel, plan: StreamPlan, card: Card) -> Contents:
    """The model without the classes that have data in `plan`, and without the concepts that only they had."""
    learner, stream = _resumed(saved, plan)
    method, old = learner.method, saved.vocabulary
    tasks = (tuple(group for group in task if not group.shards) for task in plan.tasks)
    rest = replace(plan, tasks=tuple(filter(None, tasks)))
    wanted = {
        *(learning_of(saved).given_concepts or ()),
        *replace(rest, given_concepts=()).concepts(len(rest.tasks)),
    }
    rest = replace(rest, given_concepts=tuple(concept for concept in old.concepts if concept in wanted))
    after = _Continued(rest, saved)
    vocabulary = after.vocabulary(rest.steps - 1)
    classes, concepts = (
        torch.tensor([name in kept for name in names], dtype=torch.bool)
        for names, kept in ((old.outputs, vocabulary.outputs), (old.concepts, wanted))
    )
    with torch.no_grad():
        method.drop_classes(
            stream.task(plan.steps - 1, learner.seed, everything=True).train, classes, concepts
        )
        method.grow(vocabulary)
        method.end_task(after.task(rest.steps - 1, learner.seed))
    familiarity = saved.familiarity()
    return _contents(saved, learner, after, card, familiarity and familiarity.keeping(classes))
