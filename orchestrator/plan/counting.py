"""Counting an arm's images and concepts: for its data card, and for estimates of size."""

from collections.abc import Mapping, Sequence

from datagen.protocol.source import SPLITS, Flaw, Split
from orchestrator.plan.arm import ArmPlan
from orchestrator.run_folder.data_card import Counts, DataCard

_NAMES_SHOWN = 5
_USUAL_SHARES: dict[Split, float] = {"train": 0.7, "val": 0.1, "test": 0.2}
"""For a source that does not tell its splits before it is stored."""


def data_card(plan: ArmPlan) -> DataCard:
    description, census = plan.data.description, plan.data.census()
    lists = plan.concepts.known if plan.concepts else None
    sizes = {split: [sum(counts[split]) for counts in census.counts] for split in SPLITS if census.counts}
    copies = [Flaw("copies", text) for text in plan.copies.in_words()]
    card = DataCard(
        unit=plan.data.scenario.groups,
        groups=len(description.groups),
        first=description.titles[:_NAMES_SHOWN],
        splits={split: _counts(images) for split, images in sizes.items()},
        columns=description.columns or None,
        skipped=[*description.skipped, *(lists.skipped if lists else [])],
        flaws=[*census.flaws, *copies, *(_identical(lists.by_class) if lists else [])],
    )
    if lists and plan.concepts:
        card.concepts = _counts([len(concepts) for concepts in lists.by_class.values()])
        card.concepts.total = len(set(plan.concepts.upfront).union(*lists.by_class.values()))
    return card


def split_sizes(plan: ArmPlan) -> dict[Split, int]:
    """The images of one final run, for estimates of size."""
    counts, images = plan.data.census().counts, plan.data.description.images
    sizes = {
        split: sum(sum(by_split[split]) for by_split in counts) if counts else round(share * images)
        for split, share in _USUAL_SHARES.items()
    }
    if folds := plan.arm.spec.data.folds:
        pooled = sizes["train"] + sizes["test"]
        sizes["train"], sizes["test"] = pooled - pooled // folds, pooled // folds
    return sizes


def _counts(each: Sequence[int]) -> Counts:
    return Counts(total=sum(each), least=min(each), most=max(each))


def _identical(lists: Mapping[str, Sequence[str]]) -> list[Flaw]:
    alike: dict[frozenset[str], list[str]] = {}
    for name, listed in lists.items():
        alike.setdefault(frozenset(listed), []).append(name)
    if not (sets := [names for names in alike.values() if len(names) > 1]):
        return []
    such = f"{sum(map(len, sets))}, such as {sets[0][0]!r} and {sets[0][1]!r}"
    text = f"Classes with identical concept lists, which no bottleneck can tell apart: {such}."
    return [Flaw("identical_concepts", text)]
