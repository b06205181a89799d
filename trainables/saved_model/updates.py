"""A saved model goes on through the one loop: with new tasks, an old one again, or without some classes."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from datagen.common.errors import UserError
from datagen.common.keys import derive_seed
from trainables.abilities import Analyses, DropsClasses, discovered_names
from trainables.evaluation.calibration import Calibration, calibration_on
from trainables.registry import locate_method
from trainables.rule_book_protocol import DecidesByRules
from trainables.samples import Samples
from trainables.saved_model.card import Card, Learning
from trainables.saved_model.continued_stream import ContinuedStream
from trainables.saved_model.exemplars import not_saved
from trainables.saved_model.familiarity import Familiarity
from trainables.saved_model.history import History, by_id, digests_of, thinned
from trainables.saved_model.loading import SavedModel, check_teachable
from trainables.saved_model.state import load_training
from trainables.saved_model.writing import Confidence, Contents, Trained, model_contents
from trainables.task import Task
from trainables.training.evaluation import evaluate
from trainables.training.loop import DivergedError, Learner, run_tasks
from trainables.training.stream_plan import GroupPlan, StreamPlan


def learning_of(saved: SavedModel) -> Learning:
    if saved.card.learning is None:
        raise UserError(
            f"{saved.folder} kept neither its seed nor its exemplars, so it can "
            "predict but not learn. Run its sweep again."
        )
    check_teachable(saved)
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
        tuple(GroupPlan(name, (), lists.get(name, ()), domain) for name, domain in task) for task in tasks
    )


def needs_old_images(saved: SavedModel) -> bool:
    """Whether a sweep would fit something on all training images, of which the model kept only some.

    That is so for `analyse`, and for the class means of a backbone that is tuned.
    """
    has_all = len(np.unique(saved.method.exemplars())) >= len(saved.digests().trained_on())
    fits_on_all = isinstance(saved.method, Analyses) or saved.card.backbone.keeps_tuning
    return fits_on_all and not has_all and learning_of(saved).validation_stride is not None


def teach(
    saved: SavedModel,
    plan: StreamPlan,
    card: Card,
    say: Callable[[str], None],
    whole: StreamPlan | None = None,
) -> Contents:
    """The model after the tasks of `plan` that follow its own. Its card starts from `card`.

    `whole` is `plan` with the old training images too, where they were given again.
    """
    learner, stream = _resumed(saved, plan)
    lacks_old = needs_old_images(saved) and whole is None
    try:
        run_tasks(stream, lambda: learner, lambda *_: True)
        everything = _everything(stream if whole is None else _beside(stream, whole), learner)
        if isinstance(learner.method, Analyses):
            torch.manual_seed(derive_seed(learner.seed, "analyse"))
            with torch.no_grad():
                learner.method.analyse(everything)
        if len(test := stream.held_out("test")):
            hits = evaluate(learner.method, test, plan.scenario)["predictions"] == test.labels
            say(f"Right on {hits.sum():,} of the {len(hits):,} new images that were held out for testing.")
    except DivergedError as error:
        raise UserError(f"Diverged: {error}. Nothing was saved.") from None
    except LookupError as error:
        raise not_saved(error) if type(error) is LookupError else error from None
    history = _extended_history(saved, stream, stream.kept_validation())
    familiarity, train = saved.familiarity(), everything.train
    if saved.card.backbone.keeps_tuning and history.stride:  # Tuning has moved the old classes' features.
        can_refuse = plan.scenario.outputs_grow and "pooled" in stream.shapes and not lacks_old
        familiarity = Familiarity.empty(*stream.shapes["pooled"]) if can_refuse else None
    else:
        train = train[train.tasks >= len(learning_of(saved).tasks)]
    card = card.model_copy(update={"lacked_old_images": lacks_old})
    return _Outcome(learner, stream, history, familiarity, train).contents(card)


def learn_again(
    saved: SavedModel, plan: StreamPlan, card: Card, output: int, forbid: Sequence[str]
) -> Contents:
    """The model with a new rule for the one task or class that has data in `plan`."""
    learner, stream = _resumed(saved, plan)
    everything = _everything(stream, learner)
    assert isinstance(learner.method, DecidesByRules)
    learner.method.rule_book().learn_again(output, everything, forbid)
    kept = stream.kept_validation()
    others = kept[(kept.labels if plan.scenario.outputs_grow else kept.tasks) != output]
    history = _extended_history(saved, stream, others)
    contents = _Outcome(learner, stream, history, saved.familiarity(), everything.train[:0]).contents(card)
    # The concepts are the same, and so must be the other tasks' probabilities.
    unchanged = {"concept_likeness": card.concept_likeness, "calibration": card.calibration}
    return replace(contents, card=contents.card.model_copy(update=unchanged))


def forget(saved: SavedModel, plan: StreamPlan, card: Card) -> Contents:
    """The model without the classes that have data in `plan`, and without the concepts that only they had."""
    learner, stream = _resumed(saved, plan)
    method, old = learner.method, saved.vocabulary
    tasks = (tuple(group for group in task if not group.shards) for task in plan.tasks)
    rest = replace(plan, tasks=tuple(filter(None, tasks)), true_concepts=tuple(card.true_concepts))
    wanted = {
        *(learning_of(saved).given_concepts or ()),
        *replace(rest, given_concepts=()).concepts(len(rest.tasks)),
    }
    rest = replace(rest, given_concepts=tuple(concept for concept in old.concepts if concept in wanted))
    after = ContinuedStream(rest, saved)
    vocabulary = after.vocabulary(rest.steps - 1)
    classes, concepts = (
        torch.tensor([name in kept for name in names], dtype=torch.bool)
        for names, kept in ((old.outputs, vocabulary.outputs), (old.concepts, wanted))
    )
    assert isinstance(method, DropsClasses)
    with torch.no_grad():
        method.drop_classes(train := _everything(stream, learner).train, classes, concepts)
        method.grow(vocabulary)
        method.end_task(after.task(rest.steps - 1, learner.seed))
    history, familiarity = _reduced_history(saved, after, classes.numpy()), saved.familiarity()
    return _Outcome(
        learner, after, history, familiarity and familiarity.keeping(classes), train[:0]
    ).contents(card)


def _resumed(saved: SavedModel, plan: StreamPlan) -> tuple[Learner, ContinuedStream]:
    learning, stream = learning_of(saved), ContinuedStream(plan, saved)
    learner = Learner(copy.deepcopy(saved.method), learning.seed, done=len(learning.tasks))
    load_training(learner, stream, saved.read)
    return learner, stream


def _beside(stream: ContinuedStream, whole: StreamPlan) -> ContinuedStream:
    """The stream of `whole`, through the same tuned blocks. The exemplars are among its files."""
    other = ContinuedStream(whole, stream.saved, with_exemplars=False)
    other.tail = stream.tail
    other.freeze_if_adapted()
    return other


def _everything(stream: ContinuedStream, learner: Learner) -> Task:
    return stream.task(stream.plan.steps - 1, learner.seed, everything=True)


def _new_validation(stream: ContinuedStream) -> Samples:
    """Without test images, none was held out: the validation images are training images then."""
    val = stream.held_out("val")
    return val if len(stream.held_out("test")) else val[:0]


def _extended_history(saved: SavedModel, stream: ContinuedStream, kept: Samples) -> History:
    stride = learning_of(saved).validation_stride
    validation = by_id(kept + thinned(_new_validation(stream), stride)) if stride else None
    return History(saved.digests() + digests_of(stream), validation, stride)


def _reduced_history(saved: SavedModel, after: ContinuedStream, classes: np.ndarray) -> History:
    """That of the mask `classes` [K] alone."""
    stride, val = learning_of(saved).validation_stride, after.kept_validation()
    val = val[classes[val.labels]]
    labels = (classes.cumsum() - 1)[val.labels]
    task_of = np.array([task for task, groups in enumerate(after.plan.tasks) for _ in groups])
    validation = replace(val, labels=labels, tasks=task_of[labels]) if stride else None
    return History(saved.digests().keeping(classes), validation, stride)


@dataclass(frozen=True)
class _Outcome:
    """A method after an update. What a final run fits on validation images is still to be fitted again."""

    learner: Learner
    stream: ContinuedStream
    history: History
    familiarity: Familiarity | None
    train: Samples
    """The training samples that `familiarity` lacks."""

    def contents(self, card: Card) -> Contents:
        method, stream, plan = self.learner.method, self.stream, self.stream.plan
        val = self.history.validation or _new_validation(stream)
        outputs = evaluate(method, val, plan.scenario) if len(val) else {}
        confidence = Confidence(self._calibration(card, val, outputs), self._familiarity(val))
        trained = Trained(self.learner, stream, locate_method(card.method), card.config, card)
        contents = model_contents(trained, outputs.get("concepts"), confidence, self.history)
        if outputs or card.concepts:
            return contents
        # Without any validation image, discovered concepts keep their names.
        names = {"concept_names": discovered_names(method) or card.concept_names}
        return replace(contents, card=contents.card.model_copy(update=names))

    def _calibration(self, card: Card, val: Samples, outputs: dict[str, np.ndarray]) -> Calibration | None:
        """A model that kept no validation images has only the new ones. They count if most classes are new."""
        if not (self.history.validation or (card.calibration and outputs and self._is_mostly_new(card))):
            return card.calibration
        return calibration_on(outputs, val.labels, val.tasks, self.stream.plan.scenario)

    def _is_mostly_new(self, card: Card) -> bool:
        return len(self.stream.vocabulary(self.stream.plan.steps - 1).outputs) > 2 * len(card.outputs)

    def _familiarity(self, val: Samples) -> Familiarity | None:
        if not (familiarity := self.familiarity):
            return None
        classes = len(self.stream.vocabulary(self.stream.plan.steps - 1).outputs)
        start = familiarity.without_scores() if self.history.validation else familiarity
        return start.extended(classes, self.train, val)
