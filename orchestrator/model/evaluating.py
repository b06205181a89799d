"""A saved model's answers on labelled images, class by class or task by task."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import numpy as np

from datagen.common.errors import UserError, suggest
from datagen.files.images import decode
from datagen.files.matching import spelling
from datagen.photos.sources import PhotoSource
from datagen.protocol.source import SPLITS, Description, Sample, Source
from orchestrator.experiment.files import flag_settings, read_settings
from orchestrator.model.model import Model
from orchestrator.model.new_data import say, spec_under
from orchestrator.plan.data_set import source_of
from trainables.jobs.card import Card
from trainables.training.scenarios import SCENARIOS

_AT_ONCE = 64
Age = Literal["old", "new", "unknown"]


@dataclass(frozen=True)
class GroupScore:
    title: str
    age: Age
    """`new` came with the model's last experience, and `unknown` with none."""
    images: int
    right: int
    commonest_mistake: str = ""


def score_groups(model: Model, data: str, split: str, overrides: Sequence[str]) -> list[GroupScore]:
    if split not in ("all", *SPLITS):
        raise UserError(f"--split {split}: there is no such split. {suggest(split, ('all', *SPLITS))}")
    card = model.saved.card
    with TemporaryDirectory(prefix="evaluate-") as scratch:
        source = _source(card, data, split, overrides, Path(scratch))
        description = source.describe()
        outputs = _outputs(model, description, data)
        for text in description.skipped:
            say(text)
        # Undivided photographs are all given for training.
        wanted = (split,) if split != "all" else ("train",) if isinstance(source, PhotoSource) else SPLITS
        scores = []
        for index, (title, output) in enumerate(zip(description.titles, outputs, strict=True)):
            samples = [sample for sample in source.read_group(index).samples if sample.split in wanted]
            scores.append(_score(model, title, output, samples))
    return scores


def _source(card: Card, data: str, split: str, overrides: Sequence[str], scratch: Path) -> Source:
    settings = [*flag_settings(data=data), *read_settings(overrides)]
    division = card.learning.data if card.learning else {}
    if split != "all" and card.learning and card.learning.folds:
        raise UserError(
            "This model trained on all but one fold, so --split cannot find its splits. Leave it out."
        )
    source = source_of(spec_under(settings, division, card.kind).data, scratch)
    if isinstance(source, PhotoSource):
        source.fewest, source.hold_out = 1, split != "all"
    return source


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


def _score(model: Model, title: str, output: int | None, samples: Sequence[Sample]) -> GroupScore:
    if output is None or not samples:
        return GroupScore(title, "unknown", len(samples), 0)
    scenario = SCENARIOS[model.saved.card.kind]
    parts = (samples[start : start + _AT_ONCE] for start in range(0, len(samples), _AT_ONCE))
    logits = np.concatenate([model.logits([decode(each.image, each.scene) for each in own]) for own in parts])
    said = scenario.decide(logits, np.full(len(samples), output))
    wrong = said[said != scenario.labels(np.array([sample.label for sample in samples]), output)]
    mistake = model.outputs[np.bincount(wrong).argmax()] if len(wrong) and scenario.outputs_grow else ""
    return GroupScore(
        title, _age(model.saved.card, title, output), len(samples), len(samples) - len(wrong), mistake
    )


def _age(card: Card, title: str, output: int) -> Age:
    """A model of format 1 does not say when it learned what."""
    last = card.learning.tasks[-1] if card.learning else []
    name = [*card.outputs, *card.added_outputs][output]
    is_new = any(own == name and (not domain or title.startswith(f"{domain}/")) for own, domain in last)
    return "new" if is_new else "old"
