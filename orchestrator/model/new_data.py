"""New data for a saved model, read and divided as a sweep would."""

import copy
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

from datagen.common import plugins
from datagen.common.errors import UserError, suggest
from datagen.common.records import Config
from datagen.concepts.files import read_concepts
from datagen.features.backbones.spec import FEATURES
from datagen.files.matching import Classes, spelling
from datagen.files.names import counted, display_name, name_key
from datagen.photos.sources import PhotoSource
from datagen.protocol.source import Description, Group, Sample, Source
from datagen.protocol.symbols import Symbols, word_key
from datagen.storage.data_set import Shard, StoredData
from datagen.storage.folder import Folder
from datagen.tables.class_lists import read_classes
from orchestrator.experiment.dotted import flatten
from orchestrator.experiment.files import Setting, flag_settings, read_settings
from orchestrator.experiment.schema import DIVISION, STREAMS, Arm, keys_read_by
from orchestrator.experiment.validating import validated
from orchestrator.model.update import Update
from orchestrator.plan.copies import copies_in, ids_of
from orchestrator.plan.data_set import source_of
from orchestrator.plan.origin import LABELLING
from orchestrator.upgrade.divisions import divided_again
from trainables.saved_model.card import Card, Division, Learning
from trainables.saved_model.digests import digest_of
from trainables.saved_model.loading import SavedModel
from trainables.saved_model.updates import learned_tasks, learning_of
from trainables.training.stream_plan import GroupPlan

_SETTABLE = ("data.", "concepts.file", "concepts.aliases", "concepts.threshold")
_UNSETTABLE = {"order", "reorder", "shots", "shots_in", "first", "step", "experiences", "flipped", "folds"}
_UNSETTABLE |= set(STREAMS)
_REMEMBERED = DIVISION | LABELLING | {"columns"}
"""The keys of `data` that a card may set. None of them names a file or code."""


def say(text: str) -> None:
    print(text, file=sys.stderr)


@dataclass(frozen=True)
class _OneGroup:
    """A group that is stored under a number after the model's own, so that no two samples share an id."""

    description: Description
    group: Group

    def describe(self) -> Description:
        return self.description

    def read_group(self, index: int) -> Group:
        return self.group


class NewData:
    """Making one checks the update's settings. `store` reads its files."""

    def __init__(self, update: Update, saved: SavedModel, added_outputs: Sequence[str]) -> None:
        self._added = added_outputs
        self._update, self._saved, self._card = update, saved, saved.card
        self._learning, self._needs = learning_of(saved), saved.method.needs(saved.method.config)
        self._learned = [group for task in learned_tasks(saved) for group in task]
        self._settings = [
            *flag_settings(data=update.data, concepts=update.concepts),
            *read_settings(update.overrides),
        ]
        self._remembered = self._learning.data if update.forgets else with_group(self._learning)
        self._spec = spec_under(self._settings, self._remembered, self._card.kind)
        self._digests = saved.digests()
        self._source: Source | None = None
        self.description: Description | None = None
        self.left_out: tuple[int, ...] = ()
        """After `store`: the held-out samples that are copies of an image in another split, by id."""

    @property
    def has_images(self) -> bool:
        return bool(self._spec.data.path or self._spec.data.curriculum)

    def described_groups(self) -> list[GroupPlan]:
        """Without images, the new classes of the concept files."""
        if not (given := self._spec.concepts.file):
            raise UserError("There is nothing to teach. Give --data a folder of the new classes or tasks.")
        if not (self._saved.method.learns_descriptions and self._card.kind == "classes"):
            raise UserError(
                f"This model ({self._card.method}) needs images of a class. Give them with --data."
            )
        files = [given] if isinstance(given, str) else given
        names = list(dict.fromkeys(display_name(name) for file in files for name in read_classes(file)))
        names = [names[at] for at in self._new_among(names)]
        lists = self._in_subset(self._lists(Classes(names), None))
        return [GroupPlan(name, (), tuple(lists.get(name, ()))) for name in names]

    def store(self, cache: Folder) -> list[GroupPlan]:
        """Put the update's classes or tasks into `cache / "data"`."""
        source, description = self._open(cache.local_path / "downloads")
        titles = description.titles
        chosen = self._chosen_among(titles)
        spelled = {spelling(name): name for name in self._card.outputs}
        names = [spelled.get(spelling(description.groups[at]), description.groups[at]) for at in chosen]
        known = {group.name: list(group.concepts) for group in self._learned}
        unknown = Classes(
            [name for name in names if name not in known], description.aliases, description.numbers
        )
        lists = {**self._in_subset(self._lists(unknown, description.class_concepts)), **known}

        groups, self.left_out = [], self._copies_among(description, chosen)
        for number, (at, name) in enumerate(zip(chosen, names, strict=True), self._learning.next_group):
            group = self._as_learned(source, at, name) if self._update.forgets else source.read_group(at)
            stored = _stored(cache, description, group, number)
            shards = [each for each in stored if each.split != "test" or not self._update.all_images]
            domain = description.domains[at] if description.domains else ""
            groups.append(GroupPlan(name, tuple(shards), tuple(lists.get(name, ())), domain))
        return groups

    def store_old(self, cache: Folder, first_number: int) -> list[GroupPlan] | None:
        """After `store`: all that the model has learned, with its training images. None if the data lacks any."""
        source, description = self._source, self.description
        assert source and description
        index = {spelling(title): at for at, title in enumerate(description.titles)}
        groups = []
        for position, learned in enumerate(self._learned):
            at = index.get(spelling(learned.title))
            if at is None or not (group := _with_digests(source, at, self._digests.trained_on(position))):
                return None
            shards = _stored(cache, description, group, first_number + position)
            groups.append(replace(learned, shards=tuple(shards)))
        return groups

    def _copies_among(self, description: Description, chosen: Sequence[int]) -> tuple[int, ...]:
        if not description.census or self._update.all_images or self._update.forgets:
            return ()
        numbers = {at: number for number, at in enumerate(chosen, self._learning.next_group)}
        places = copies_in(description.census, description, has_folds=False).left_out
        return ids_of([(numbers[at], split, row) for at, split, row in places if at in numbers])

    def _open(self, downloads: Path) -> tuple[Source, Description]:
        card, is_divided = self._card, not (self._update.all_images or self._update.forgets)
        source, description = self._described(downloads, is_divided)
        if description.class_concepts is not None and (labelling := dict(self._learning.labelling)):
            if not is_divided:
                labelling.pop("held_out", None)
            self._spec = spec_under(self._settings, {**self._remembered, **labelling}, card.kind)
            source, description = self._described(downloads, is_divided)
        self._source, self.description = source, description
        if description.kind != card.kind:
            raise UserError(
                f"The model learned {card.kind}, and {self._spec.data.path} holds {description.kind}."
            )
        check_same_samples(card, description, self._spec.data.path)
        if card.objects and card.objects.symbols and description.symbols:
            _check_no_new_symbols(card.objects.symbols, description.symbols, self._spec.data.path)
        if self._needs.true_concepts and description.concepts != card.true_concepts:
            raise UserError(
                "This model is trained on true concepts, and the new data has others. Give it the same."
            )
        flaws = description.census.flaws if description.census and is_divided else []
        for text in (*description.skipped, *(flaw.text for flaw in flaws)):
            say(text)
        return source, description

    def _described(self, downloads: Path, is_divided: bool) -> tuple[Source, Description]:
        source = source_of(self._spec.data, downloads, self._card.greys)
        if isinstance(source, PhotoSource):
            source.fewest, source.hold_out = 1, is_divided
        elif self._update.all_images:
            raise UserError("--all-images is for photographs. Leave it out.")
        try:
            return source, source.describe()
        except UserError as error:
            if not (group := self._remembered.get("columns", {}).get("group")):
                raise
            raise UserError(
                f"{error}\nThis model keeps each {group!r} in one split. If the new data has no such column, "
                "add --set data.columns.group=null."
            ) from None

    def _as_learned(self, source: Source, index: int, name: str) -> Group:
        """A class to forget, with the images that the model learned it from."""
        position = [group.title for group in self._learned].index(name)
        if not (digests := self._digests.trained_on(position)):
            division = self._learning.divisions.get(name, Division(data=self._learning.data))
            data = spec_under(self._settings, division.data, self._card.kind).data
            return divided_again(source, index, name, division, data)
        if not (group := _with_digests(source, index, digests)):
            raise UserError(
                f"These are not the images that the model learned {name!r} from, so it cannot drop it exactly. "
                "Give that class's folder as it was then."
            )
        return group

    def _chosen_among(self, titles: Sequence[str]) -> list[int]:
        if self._update.forgets:
            return self._to_forget(titles)
        if (again := self._update.again) is None:
            return self._new_among(titles)
        if not (found := [at for at, title in enumerate(titles) if spelling(title) == spelling(again)]):
            raise UserError(f"{self._update.data} has no task or class {again!r}. {suggest(again, titles)}")
        return found[:1]

    def _new_among(self, titles: Sequence[str]) -> list[int]:
        added = {spelling(name) for name in self._added}
        if taken := [title for title in titles if spelling(title) in added]:
            raise UserError(
                f"A rule of yours is called {taken[0]!r} already. Give the new task another name."
            )
        known = {spelling(group.title) for group in self._learned}
        if not (new := [at for at, title in enumerate(titles) if spelling(title) not in known]):
            raise UserError(
                f"The model knows {titles[0]!r} already, and all the others. Give the new ones new names."
            )
        for text in counted("Known already, and left out", [t for t in titles if spelling(t) in known]):
            say(text)
        return new

    def _to_forget(self, titles: Sequence[str]) -> list[int]:
        known = {spelling(group.title) for group in self._learned}
        for title in titles:
            if spelling(title) not in known:
                raise UserError(f"The model has no class {title!r}. {suggest(title, self._card.outputs)}")
        if len(known) - len(titles) < 2:
            raise UserError("The model would be left with fewer than two classes. Drop fewer.")
        return list(range(len(titles)))

    def _lists(
        self, classes: Classes, with_the_data: Mapping[str, list[str]] | None
    ) -> Mapping[str, list[str]]:
        """The concepts of the new `classes`. `with_the_data` are those that came with the data."""
        concepts = self._spec.concepts
        if not self._needs.concepts or not classes.names:
            if concepts.file and self._update.data:
                say("The concept file is not read: this model needs no new list.")
            return {}
        if not concepts.file:
            if with_the_data is None:
                raise UserError(
                    "The new classes need their concepts. Give --concepts; `orchestrator concepts` asks for them."
                )
            return with_the_data
        lists = read_concepts(concepts.file, classes, concepts.threshold, concepts.aliases)
        for text in lists.skipped:
            say(text)
        return lists.by_class

    def _in_subset(self, lists: Mapping[str, list[str]]) -> Mapping[str, list[str]]:
        if (subset := self._learning.subset) is None:
            return lists
        wanted = set(map(name_key, subset))
        shortened = {
            name: [each for each in listed if name_key(each) in wanted] for name, listed in lists.items()
        }
        for name, remaining in shortened.items():
            if not remaining:
                raise UserError(
                    f"This model's `concepts.subset` leaves the class {name!r} no concept. List one of the "
                    f"model's own for it, such as {subset[0]!r}."
                )
        return shortened


def check_same_samples(card: Card, data: Description, path: str | None) -> None:
    """A model knows what it has learned from by its bytes, so it is scored on and taught the same kind."""
    if bool(card.objects and card.objects.symbols) != bool(data.symbols):
        then, now = ("images", "tables of symbols")[:: 1 if data.symbols else -1]
        raise UserError(f"The model learned from {then}, and {path} holds {now}. Give it the same kind.")
    learned = card.shapes["pooled"][0] if card.backbone.name == FEATURES else 0
    if learned != data.features:
        then, now = (
            f"{width} features a sample" if width else "images" for width in (learned, data.features)
        )
        raise UserError(f"The model learned from {then}, and {path} holds {now}. Give it the same kind.")


def _check_no_new_symbols(known: Symbols, given: Symbols, path: str | None) -> None:
    """A rule that needs one could not be found, and nothing would say why."""
    then, now = (
        {*each.measures, *each.properties, *each.relations, *map(word_key, chain(*each.views.values()))}
        for each in (known, given)
    )
    if new := sorted(now - then):
        raise UserError(
            f"{path} has words, columns or relations that the model lacks, such as {new[0]!r}. Remove them, or "
            "run one sweep on all the tables."
        )


def _stored(cache: Folder, description: Description, group: Group, number: int) -> list[Shard]:
    (data := StoredData(cache / "data")).write_group(_OneGroup(description, group), number)
    return data.shards(number)


def _with_digests(source: Source, index: int, digests: Sequence[int]) -> Group | None:
    """A group with just those images, in that order and for training. None if it lacks one."""
    if isinstance(source, PhotoSource):
        source = copy.copy(source)
        source.hold_out, source.held_out = False, []
    group, wanted = source.read_group(index), set(digests)
    found: dict[int, Sample] = {}
    for sample in group.samples:
        if (digest := digest_of(sample.image)) in wanted:
            found.setdefault(digest, replace(sample, split="train"))
    return replace(group, samples=[found[each] for each in digests]) if len(found) == len(wanted) else None


def with_group(learning: Learning) -> Config:
    """The keys of `data` by which the model's own data was divided."""
    return {**learning.data, "columns": {"group": learning.group}} if learning.group else learning.data


def spec_under(settings: Sequence[Setting], division: Mapping[str, Any], kind: str) -> Arm:
    """The settings for a model of that `kind`, over the keys of `data` in `division`."""
    values = {setting.key: setting.value for setting in settings}
    source = values.setdefault("data.source", "kandy" if kind == "binary" else "folder")
    if ":" in str(source):  # The user names a module, which may lie in the working folder.
        plugins.search_also([Path.cwd()])
    readable = set(keys_read_by(source)) - _UNSETTABLE
    for setting in settings:
        _check_settable(setting, readable)
    remembered = {key: value for key, value in division.items() if key in readable & _REMEMBERED}
    if source == "kandy" and not str(values.get("data.path", ".yml")).lower().endswith((".yml", ".yaml")):
        remembered.pop("seed", None)  # It drew scenes, and these are finished.
    if kind == "domains" and "top" in readable:
        remembered["top"] = "domains"
    values = {**flatten({"data": remembered}), **values, "method": "", "backbone.name": "pixels"}
    values = {key: value for key, value in values.items() if value != {}}
    origins = {setting.key: setting.origin for setting in settings}
    return validated(Arm, values, lambda key: origins.get(key, "--set"))


def _check_settable(setting: Setting, readable: set[str]) -> None:
    section, _, key = setting.key.partition(".")
    is_unread = section == "data" and key.partition(".")[0] not in readable
    if is_unread or not setting.key.startswith(_SETTABLE):
        known = [*(f"data.{each}" for each in sorted(readable)), *_SETTABLE[1:]]
        raise UserError(
            f"{setting.origin}: an update has no key `{setting.key}`. {suggest(setting.key, known)}"
        )
