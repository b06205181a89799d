"""A saved model's answers on labelled images. Those that it learned from are scored apart."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import numpy as np

from datagen.common.errors import UserError, suggest
from datagen.files.matching import spelling
from datagen.photos.sources import PhotoSource
from datagen.protocol.source import SPLITS, Description, Source
from orchestrator.experiment.files import flag_settings, read_settings
from orchestrator.model.model import Model
from orchestrator.model.new_data import check_same_samples, say, spec_under, with_group
from orchestrator.model.scorer import Answer, Scorer
from orchestrator.plan.data_set import source_of
from trainables.saved_model.card import Card, Learning
from trainables.training.scenarios import SCENARIOS
from trainables.training.stream_plan import GroupPlan

Age = Literal["old", "new"]


@dataclass(frozen=True)
class GroupScore:
    title: str
    age: Age
    """`new` came with the model's last experience."""
    images: int
    right: int
    commonest_mistake: str


@dataclass(frozen=True)
class Evaluation:
    groups: list[GroupScore]
    apart: list[Answer]
    """For the images that do not count."""
    unknown: list[str]
    """The classes or tasks that the model lacks."""
    unrecorded: list[str]
    """Those whose training images it cannot tell, as it has no digests of them."""


def evaluation_of(model: Model, data: str, split: str, overrides: Sequence[str]) -> Evaluation:
    if split not in ("all", *SPLITS):
        raise UserError(f"--split {split}: there is no such split. {suggest(split, ('all', *SPLITS))}")
    card = model.saved.card
    with TemporaryDirectory(prefix="evaluate-") as scratch:
        source, description = _open(card, data, split, overrides, Path(scratch))
        outputs = _outputs(model, description, data)
        for text in description.skipped:
            say(text)
        unrecorded = _unrecorded(model, description.titles)
        if unrecorded and split != "all":
            _check_can_divide(card, description, overrides)
        check_same_samples(card, description, data)
        scorer = Scorer(model, split, is_undivided=isinstance(source, PhotoSource) and split == "all")
        for index, output in enumerate(outputs):
            if output is not None:
                scorer.add(index, output, source.read_group(index).samples)
    answers = scorer.answers(description.census.ties if description.census else [])
    return Evaluation(
        groups=_group_scores(model, description.titles, answers),
        apart=[answer for answer in answers if answer.use],
        unknown=[title for title, output in zip(description.titles, outputs, strict=True) if output is None],
        unrecorded=unrecorded if split == "all" else [],
    )


def _open(
    card: Card, data: str, split: str, overrides: Sequence[str], scratch: Path
) -> tuple[Source, Description]:
    """With the model's column of groups, unless the data cannot be read with it."""
    settings, learning = [*flag_settings(data=data), *read_settings(overrides)], card.learning or Learning()

    def described(division: dict[str, object]) -> tuple[Source, Description]:
        source = source_of(spec_under(settings, division, card.kind).data, scratch, card.greys)
        if isinstance(source, PhotoSource):
            source.fewest, source.hold_out = 1, split != "all"
        return source, source.describe()

    if learning.group:
        with suppress(UserError):
            return described(with_group(learning))
    return described(learning.data)


def _unrecorded(model: Model, titles: Sequence[str]) -> list[str]:
    card, recorded = model.saved.card, set(model.saved.digests().groups.tolist())
    if card.learning is None:
        return list(titles)
    groups = (GroupPlan(name, (), domain=domain) for task in card.learning.tasks for name, domain in task)
    lacking = {spelling(group.title) for position, group in enumerate(groups) if position not in recorded}
    return [title for title in titles if spelling(title) in lacking]


def _check_can_divide(card: Card, description: Description, overrides: Sequence[str]) -> None:
    """For a model without digests, whose splits can only be found by dividing its data again."""
    has_ties = description.census and description.census.ties
    if (card.learning and card.learning.folds) or (has_ties and not overrides):
        raise UserError(
            "This model recorded neither its images nor how folds, groups and "
            "copies were divided, so --split cannot find its splits. Run its sweep again with --redo final."
        )


def _outputs(model: Model, description: Description, data: str) -> list[int | None]:
    """The model's output for each of the data's classes or tasks."""
    if SCENARIOS[description.kind].kind != SCENARIOS[model.saved.card.kind].kind:
        raise UserError(f"The model learned {model.saved.card.kind}, and {data} holds {description.kind}.")
    known = {spelling(name): at for at, name in enumerate(model.outputs)}
    outputs = [known.get(spelling(name)) for name in description.groups]
    if all(output is None for output in outputs):
        first = description.groups[0]
        raise UserError(
            f"The model knows nothing in {data}, such as {first!r}. {suggest(first, model.outputs)}"
        )
    return outputs


def _group_scores(model: Model, titles: Sequence[str], answers: Sequence[Answer]) -> list[GroupScore]:
    by_group = groupby((answer for answer in answers if not answer.use), lambda answer: answer.place[0])
    return [_score(model, titles[index], list(group_answers)) for index, group_answers in by_group]


def _score(model: Model, title: str, answers: Sequence[Answer]) -> GroupScore:
    card, wrong = model.saved.card, [each.said for each in answers if not each.is_right]
    has_classes = SCENARIOS[card.kind].outputs_grow
    mistake = model.outputs[np.bincount(wrong).argmax()] if wrong and has_classes else ""
    age = _age(card, title, answers[0].output)
    return GroupScore(title, age, len(answers), len(answers) - len(wrong), mistake)


def _age(card: Card, title: str, output: int) -> Age:
    """A model without `learning` does not say when it learned what."""
    last = card.learning.tasks[-1] if card.learning else []
    name = [*card.outputs, *card.added_outputs][output]
    is_new = any(
        learned == name and (not domain or title.startswith(f"{domain}/")) for learned, domain in last
    )
    return "new" if is_new else "old"
