"""Counts a data set's samples, and finds what would make its accuracies mislead."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from datagen.protocol.source import SPLITS, Census, Flaw, Kind, Place, Split
from datagen.protocol.ties import tied_sets

_LARGEST_RATIO = {"classes": 1.5, "binary": 2.5}
"""Of the largest label to the smallest, in a split. Binary tasks are scored by balanced accuracy anyway."""


class Seen(NamedTuple):
    """One sample, without its image."""

    group: int
    split: Split
    label: int
    digest: str
    """Equal for copies of one image."""
    name: str
    origins: tuple[Hashable, ...] = ()
    """Such as its patient. Samples that share one are not independent."""


def take_census(
    kind: Kind, groups: Sequence[str], samples: Sequence[Seen], more: Iterable[Seen] = ()
) -> Census:
    """`more` are those that a limit on sizes left out. Only copies with another label are looked for there."""
    found = Counter((each.group, each.split, each.label if kind == "binary" else 0) for each in samples)
    labels = range(2 if kind == "binary" else 1)
    counts = [{split: [found[g, split, y] for y in labels] for split in SPLITS} for g in range(len(groups))]
    flaws = [
        *flaws_in(kind, groups, counts),
        *_copies_within_test(kind, samples),
        *_copies(kind, samples, more),
    ]
    ties = _places_tied_by([(_image_key(kind, each), *each.origins) for each in samples], samples)
    copies = _places_tied_by([[_image_key(kind, each)] for each in samples], samples)
    return Census(
        counts, flaws, ties, [places for places in copies if len({split for _, split, _ in places}) > 1]
    )


def _image_key(kind: Kind, sample: Seen) -> tuple[int, str]:
    """Binary tasks ask different questions, so one image may well serve several."""
    return sample.group if kind == "binary" else 0, sample.digest


def _places_tied_by(marks: Sequence[Iterable[Hashable]], samples: Sequence[Seen]) -> list[list[Place]]:
    """`samples` are in the order in which they are stored."""
    rows: Counter[tuple[int, Split]] = Counter()
    places = []
    for each in samples:
        places.append((each.group, each.split, rows[each.group, each.split]))
        rows[each.group, each.split] += 1
    return [[places[position] for position in members] for members in tied_sets(marks) if len(members) > 1]


def _copies_within_test(kind: Kind, samples: Sequence[Seen]) -> list[Flaw]:
    tested = [each for each in samples if each.split == "test"]
    counts = Counter(_image_key(kind, each) for each in tested)
    if not (copied := [each for each in tested if counts[_image_key(kind, each)] > 1]):
        return []
    text = (
        f"The {len(tested):,} test images are only {len(counts):,} different ones: {copied[0].name!r} has a copy, "
        "for one. Copies count once in an interval."
    )
    return [Flaw("copies", text)]


def flaws_in(kind: Kind, groups: Sequence[str], counts: Sequence[dict[Split, list[int]]]) -> list[Flaw]:
    return _of_tasks(groups, counts) if kind == "binary" else _of_classes(groups, counts)


def _of_classes(names: Sequence[str], counts: Sequence[dict[Split, list[int]]]) -> list[Flaw]:
    sizes = {split: [sum(by_split[split]) for by_split in counts] for split in SPLITS}
    totals = [sum(class_sizes) for class_sizes in zip(*sizes.values(), strict=True)]
    for judged in (totals, sizes["train"], sizes["test"]):
        most, least = judged.index(max(judged)), judged.index(min(judged))
        if judged[most] >= _LARGEST_RATIO["classes"] * judged[least] and judged[most] > judged[least] + 1:
            first, second = (
                f"{names[at]!r} has {totals[at]:,} images ({sizes['test'][at]:,} for testing)"
                for at in (most, least)
            )
            text = f"The classes are imbalanced: {first}, and {second}. Read the balanced accuracy."
            return [Flaw("imbalanced", text)]
    return []


def _of_tasks(names: Sequence[str], counts: Sequence[dict[Split, list[int]]]) -> list[Flaw]:
    effects = {
        "train": "They cannot be learned",
        "val": "They do not count in the search",
        "test": "They have no balanced accuracy, and count in no mean",
    }
    flaws = []
    for split in SPLITS:
        if single := [
            name for name, by_split in zip(names, counts, strict=True) if min(by_split[split]) == 0
        ]:
            shown = ", ".join(map(repr, single[:5])) + (f" and {len(single) - 5} more" if single[5:] else "")
            flaws.append(
                Flaw("one_label", f"Tasks with only one label in {split}: {shown}. {effects[split]}.")
            )
    pairs = zip(names, (by_split["train"] for by_split in counts), strict=True)
    if uneven := [
        (name, by_label)
        for name, by_label in pairs
        if 0 < _LARGEST_RATIO["binary"] * min(by_label) <= max(by_label)
    ]:
        name, (negative, positive) = uneven[0]
        such = f"such as {name!r}, with {positive:,} positive and {negative:,} negative"
        flaws.append(
            Flaw("imbalanced", f"Tasks whose training labels are imbalanced: {len(uneven)}, {such}.")
        )
    return flaws


def _copies(kind: Kind, samples: Sequence[Seen], more: Iterable[Seen]) -> list[Flaw]:
    other = "with the other label" if kind == "binary" else "in another class"
    flaws = []
    for field, where, among in (("split", "in another split", samples), ("label", other, [*samples, *more])):
        alike: dict[tuple[int, str], list[Seen]] = defaultdict(list)
        for each in among:
            alike[_image_key(kind, each)].append(each)
        if sets := [
            members for members in alike.values() if len({getattr(each, field) for each in members}) > 1
        ]:
            first = sets[0][0]
            second = next(each for each in sets[0] if getattr(each, field) != getattr(first, field))
            count = sum(map(len, sets))
            text = f"Images with a copy {where}: {count:,}, such as {first.name!r} and {second.name!r}."
            flaws.append(Flaw("copies_across_splits" if field == "split" else "copies", text))
    return flaws
