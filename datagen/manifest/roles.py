"""The role of every column, in one step. Where a column that varies could have several, the user is asked."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Literal

from datagen.common.errors import UserError
from datagen.files.listing import natural, printable
from datagen.manifest.columns import LIST, ImageColumn, Relation
from datagen.manifest.labels import Label, Labels, open_levels
from datagen.manifest.levels import Levels, holds_masks, is_a_part
from datagen.manifest.lists.finding_tables import FoundTables
from datagen.manifest.lists.joining import Joiner
from datagen.manifest.lists.listings import Listing
from datagen.manifest.questions import QuestionError
from datagen.manifest.settings import Choice, Settings
from datagen.manifest.splits import Splits, session_of, word_choices
from datagen.tables.reading import Column
from datagen.tables.roles import may_hold_splits, with_concepts
from datagen.tables.settings import as_list
from datagen.tables.words import header_key

Role = Literal["domain", "split", "group", "experience"] | None
_FEWEST_GROUPS = 5
_MOST_OPEN_LEVELS = 4
_OF_TASKS = ("domain", "task")


class NoClassesError(UserError):
    """No column may hold the classes."""


@dataclass(frozen=True)
class Assignment:
    label: Label
    domain: ImageColumn | None = None
    experience: ImageColumn | None = None
    group: ImageColumn | None = None
    """That of `data.layout`. The tables' columns of groups are found later."""
    heeded: Sequence[ImageColumn] = field(default_factory=list)
    """The tables' columns that have no role, because they repeat a level or a setting leaves them out."""


@dataclass(frozen=True)
class Evidence:
    """All that is known about the images that are used."""

    root: Path
    levels: Levels | None
    """None where the folders are to say nothing."""
    fields: Mapping[str, ImageColumn]
    tables: FoundTables
    splits: Splits
    settings: Settings

    @cached_property
    def joiner(self) -> Joiner:
        return Joiner(self.tables, self.splits.by_image)

    @cached_property
    def free_levels(self) -> list[ImageColumn]:
        return self.levels.columns if self.levels and not self.settings.layout else []

    @cached_property
    def list_names(self) -> ImageColumn:
        return self.joiner.list_names()

    def stated(self, role: str) -> ImageColumn | None:
        """The column that a setting gives this role."""
        if role in self.fields:
            return self.fields[role].within(self.splits.by_image)
        if getattr(self.settings.columns, role) == LIST:
            return self.list_names
        return next(iter(self.joiner.values(lambda listing: [getattr(listing.roles, role)])), None)


def assign_roles(evidence: Evidence) -> Assignment:
    domain = evidence.stated("domain") or _top_domains(evidence)
    levels = [level for level in evidence.free_levels if level is not domain]
    stated = evidence.stated("label") if "label" in evidence.fields else None
    labels = Labels(evidence.joiner, levels, evidence.splits.by_image, evidence.settings).candidates(stated)
    labels = labels or [_only_class(evidence, levels)]
    rest = [_Rest(evidence, label, levels, domain) for label in labels]
    if len(labels) > 1 or not labels[0].is_likely or rest[0].is_unclear:
        raise _unclear_levels(evidence, rest)
    group = evidence.stated("group") if "group" in evidence.fields else None
    assignment = Assignment(labels[0], domain, evidence.stated("experience"), group)
    return _with_other_columns(evidence, assignment)


def _top_domains(evidence: Evidence) -> ImageColumn | None:
    """`data.top: domains`: the first level that varies. A model may also be taught a single domain."""
    if evidence.settings.top != "domains" or evidence.settings.layout:
        return None
    levels, varying = evidence.free_levels, open_levels(evidence.free_levels)
    if evidence.settings.fewest == 1 and len(varying) == 1 and (at := levels.index(varying[0])):
        return levels[at - 1]
    headed = evidence.joiner.values(lambda listing: _headed(listing, ["domain"]))
    candidates = [*varying, *headed, *levels] if varying[1:] else [*headed, *varying, *levels]
    if not candidates:
        raise UserError(f"{evidence.root} has no domains. Give each a folder, as in sketch/cat/1.jpg.")
    return candidates[0]


def _only_class(evidence: Evidence, levels: Sequence[ImageColumn]) -> Label:
    """A model may be taught a single class, from a folder that is named after it."""
    if evidence.settings.fewest > 1 or evidence.levels is None:
        raise NoClassesError(f"Nothing in {evidence.root} gives its images two or more classes.")
    if levels:
        return Label(levels[-1], levels=levels[-1:])
    name = evidence.root.resolve().name
    return Label(ImageColumn("level", (), dict.fromkeys(evidence.splits.by_image, name)))


@dataclass(frozen=True)
class _Options:
    """What a column may be, beside the classes. The likeliest comes first."""

    column: ImageColumn
    roles: list[Role]
    is_unclear: bool = False
    """Whether leaving it out may give a wrong result."""


def _options(column: ImageColumn, label: ImageColumn, splits: Splits) -> _Options:
    relation = Relation(label, column)
    values = relation.seconds
    if all(map(is_a_part, values)) or len(values) == relation.pairs.total():
        return _Options(column, [None])
    if relation.divides_first or relation.pairs.total() < len(label.cells):
        roles = _roles_within_classes(relation, splits)
        return _Options(column, roles, not splits.has_test_split or len(roles) > 1)
    is_an_index = all(len(value) == 1 and value.isalpha() for value in values)  # As in `q/quarry/`.
    are_experiences = 1 < len(values) < len(relation.firsts) and not is_an_index
    return _Options(column, [None, "experience"], True) if are_experiences else _Options(column, [None])


def _roles_within_classes(relation: Relation, splits: Splits) -> list[Role]:
    """For a second column that divides the classes of the first."""
    column, count, crosses = relation.second, len(relation.seconds), relation.divides_second
    in_splits = Relation(column, ImageColumn("level", (), splits.by_image))
    trained = {value for value, split in in_splits.pairs if split == "train"}
    is_drawn, most_are_tested = not splits.has_test_split, 2 * len(trained & _tested(in_splits)) >= count
    may_be_splits = crosses and is_drawn and count in (2, 3)
    possible: list[tuple[Role, bool]] = [
        ("split", may_be_splits and _is_lopsided(column)),
        ("domain", crosses and (is_drawn or most_are_tested)),
        ("group", count >= _FEWEST_GROUPS and not in_splits.divides_first),
        (None, True),
        ("split", may_be_splits and not _is_lopsided(column)),
    ]
    return [role for role, is_possible in possible if is_possible]


def _is_lopsided(column: ImageColumn) -> bool:
    """Whether one value has far the most images, as a training split does."""
    first, second, *_ = sorted([*column.counts.values(), 0, 0], reverse=True)
    return first >= 1.5 * second


def _tested(in_splits: Relation) -> set[str]:
    return {value for value, split in in_splits.pairs if split != "train"}


@dataclass(frozen=True)
class _Rest:
    """The levels that are left, if `label` holds the classes."""

    evidence: Evidence
    label: Label
    levels: Sequence[ImageColumn]
    domain: ImageColumn | None

    @cached_property
    def options(self) -> list[_Options]:
        if self.evidence.settings.top == "classes":
            return []
        labelled = self.label.column.cells
        narrowed = {level.within(labelled): level for level in self.levels}
        rest = [
            narrowed[level]
            for level in open_levels(list(narrowed))
            if narrowed[level] not in self.label.levels
        ]
        if self.domain:
            rest = [level for level in rest if not Relation(level, self.domain).is_repetition]
        return [_options(level, self.label.column, self.evidence.splits) for level in rest]

    @property
    def is_unclear(self) -> bool:
        return not self.evidence.settings.columns.label and any(
            choices.is_unclear for choices in self.options
        )

    def choices(self) -> Iterator[Choice]:
        """The likeliest first."""
        options = self.options[:_MOST_OPEN_LEVELS]
        for roles in product(*(choices.roles for choices in options)):
            taken = [*filter(None, roles), *(["domain"] if self.domain else [])]
            if len(set(taken)) == len(taken) and not {"domain", "experience"} <= set(taken):
                yield from self._choices(
                    {choices.column: role for choices, role in zip(options, roles, strict=True) if role}
                )

    def _choices(self, roles: Mapping[ImageColumn, str]) -> Iterator[Choice]:
        choice = self._naming(roles)
        of_splits = [column for column, role in roles.items() if role == "split"]
        for words in _split_words(of_splits[0], self.evidence.settings) if of_splits else [{}]:
            yield {**choice, **words}

    def _naming(self, roles: Mapping[ImageColumn, str]) -> Choice:
        """The settings that give the label and those levels their roles. Named, a column overrules the levels."""
        evidence, label, choice = self.evidence, self.label, dict[str, list[str]]()
        is_of_a_table = bool(label.of_tables) and not label.levels
        if is_of_a_table and not (roles and any(each.roles.label for each in evidence.tables.listings)):
            choice["columns.label"] = list(label.of_tables[0].names)
        if evidence.levels and evidence.free_levels and (roles or not is_of_a_table):
            domain = {self.domain: "domain"} if self.domain else {}
            choice["layout"] = evidence.levels.layout(
                {**roles, **dict.fromkeys(label.levels, "label"), **domain}
            )
        return choice


def _split_words(column: ImageColumn, settings: Settings) -> list[Choice]:
    """The largest is for training. Two of the same size may be either."""
    words = sorted(column.counts, key=lambda word: (-column.counts[word], natural(word)))
    choices = word_choices(words, [], settings)
    if _is_lopsided(column):
        return [choice for choice in choices if next(iter(choice)) == "splits.train"]
    return choices if len(words) == 2 else []


def _unclear_levels(evidence: Evidence, rest: Sequence[_Rest]) -> QuestionError:
    root, label = evidence.root, rest[0].label
    if len(rest) > 1 or (label.of_tables and not label.is_likely):
        problem = f"It is not clear what the classes of {root} are."
    elif not label.is_likely:
        problem = (
            f"The classes of {root} would be folders such as {printable(min(label.column.counts))}. If those are "
            "none, add a table with the columns `file` and `class`."
        )
    else:
        example = min(next(choices for choices in rest[0].options if choices.is_unclear).column.counts)
        problem = f"In {root}, it is not clear what folders such as {printable(example)} stand for."
    masks = sorted({name for level in evidence.free_levels for name in level.counts if holds_masks(name)})
    ignoring: list[Choice] = [{"ignore": [*as_list(evidence.settings.ignore), *masks]}] if masks else []
    return QuestionError(problem, [*ignoring, *_likeliest_first(rest)])


def _likeliest_first(rest: Sequence[_Rest]) -> list[Choice]:
    """The candidates for the classes take turns. Those that join several levels come late."""
    ranked = [
        (at + 2 * (len(other.label.levels) > 1), choice)
        for other in rest
        for at, choice in enumerate(other.choices())
    ]
    return [choice for _, choice in sorted(ranked, key=lambda each: each[0])]


def _headed(listing: Listing, headings: Sequence[str]) -> list[list[Column]]:
    return [[column] for column in listing.roles.free if column.key in headings]


def _with_other_columns(evidence: Evidence, assignment: Assignment) -> Assignment:
    """Lists of sessions are the experiences. Other lists, and some columns of tables, raise a question."""
    label, names, heeded = assignment.label.column, evidence.list_names, []
    has_tasks = assignment.domain or assignment.experience
    if not has_tasks and not _is_refused(names, evidence) and _are_sessions(evidence, label):
        assignment = replace(assignment, experience=names.within(_training(evidence)))
        has_tasks, heeded = assignment.experience, [names]
    known = [
        *(evidence.levels.columns if evidence.levels else ()),
        label,
        assignment.domain,
        assignment.experience,
    ]
    for column in (names, *evidence.joiner.values(lambda listing: _may_need_a_role(listing, evidence))):
        if _is_refused(column, evidence) or any(
            each and Relation(column, each).is_repetition for each in known
        ):
            heeded.append(column)
        elif len(column.counts) > 1 and column not in heeded:
            _check_needs_no_role(evidence, _options(column, label, evidence.splits), bool(has_tasks))
    return replace(assignment, heeded=heeded)


def _is_refused(column: ImageColumn, evidence: Evidence) -> bool:
    return column.kind == "list" and LIST in as_list(evidence.settings.columns.unused)


def _may_need_a_role(listing: Listing, evidence: Evidence) -> list[list[Column]]:
    """The columns that are headed as tasks. Where splits would be drawn, also those that may be splits."""
    settings, found = evidence.settings, _headed(listing, _OF_TASKS)
    if evidence.splits.has_test_split or settings.splits_from == "seed" or not settings.hold_out:
        return found
    concepts = set(with_concepts(listing.roles).concepts if settings.image_concepts else ())
    free = (column for column in listing.roles.free if column not in concepts and column.key not in _OF_TASKS)
    return found + [[column] for column in free if may_hold_splits(column)]


def _check_needs_no_role(evidence: Evidence, options: _Options, has_tasks: bool) -> None:
    column = options.column
    wanted: set[Role] = {"split"}
    if not has_tasks and column.kind == "list":
        wanted |= {"domain"}
    elif not has_tasks and header_key(column.names[0]) in _OF_TASKS:
        wanted |= {"domain", "experience"}
    if not wanted.isdisjoint(options.roles):
        raise _unclear_column(
            evidence, replace(options, roles=[each for each in options.roles if each in {*wanted, None}])
        )


def _training(evidence: Evidence) -> set[str]:
    return {image for image, split in evidence.splits.by_image.items() if split == "train"}


def _are_sessions(evidence: Evidence, label: ImageColumn) -> bool:
    """Whether the lists are named so, and each class trains in one of them."""
    sessions = evidence.list_names.within(_training(evidence))
    are_named_so = len(sessions.counts) > 1 and any(map(session_of, evidence.tables.listings))
    return are_named_so and not Relation(label, sessions).divides_first


def _unclear_column(evidence: Evidence, options: _Options) -> QuestionError:
    column, choices = options.column, list[Choice]()
    for role in options.roles:
        if role is None:
            choices.append({"columns.unused": [*as_list(evidence.settings.columns.unused), *column.names]})
        elif role == "split":
            named = {"columns.split": column.names[0]} if column.kind == "table" else {}
            choices += [{**named, **words} for words in _split_words(column, evidence.settings)]
        else:
            choices.append({f"columns.{role}": column.names[0]})
    what = "the lists" if column.kind == "list" else f"the values of {column.names[0]!r}"
    problem = f"In {evidence.root}, it is not clear what {what}, such as {min(column.counts)!r}, stand for."
    return QuestionError(problem, choices)
