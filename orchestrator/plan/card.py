"""What was read for an arm, as plain data and in words: for `--dry-run`, `results.json` and the report."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from datagen.protocol.source import SPLITS, Split

if TYPE_CHECKING:  # It imports torch, which a report does not need.
    from orchestrator.plan.arm import ArmPlan

Card = dict[str, Any]
_NAMES_SHOWN = 5
_USUAL_SHARES: dict[Split, float] = {"train": 0.7, "val": 0.1, "test": 0.2}
"""For a source that does not tell its splits before it is stored."""


def data_card(plan: "ArmPlan") -> Card:
    description, census = plan.data.description, plan.data.census()
    lists = plan.concepts.known if plan.concepts else None
    sizes = {split: [sum(own[split]) for own in census.counts] for split in SPLITS if census.counts}
    card = {
        "unit": plan.data.scenario.groups,
        "groups": len(description.groups),
        "first": description.titles[:_NAMES_SHOWN],
        "splits": {split: _spread(own) for split, own in sizes.items()},
        "skipped": [*description.skipped, *(lists.skipped if lists else [])],
        "flaws": [*census.flaws, *plan.copies.in_words(), *(_identical(lists.by_class) if lists else [])],
    }
    if description.columns:
        card["columns"] = description.columns
    if lists and plan.concepts:
        distinct = len(set(plan.concepts.upfront).union(*lists.by_class.values()))
        card["concepts"] = {**_spread([len(own) for own in lists.by_class.values()]), "total": distinct}
    return card


def split_sizes(plan: "ArmPlan") -> dict[Split, int]:
    """The images of one final run, for estimates of size."""
    counts, images = plan.data.census().counts, plan.data.description.images
    sizes = {
        split: sum(sum(own[split]) for own in counts) if counts else round(share * images)
        for split, share in _USUAL_SHARES.items()
    }
    if folds := plan.arm.spec.data.folds:
        pooled = sizes["train"] + sizes["test"]
        sizes["train"], sizes["test"] = pooled - pooled // folds, pooled // folds
    return sizes


def _spread(counts: Sequence[int]) -> dict[str, int]:
    return {"total": sum(counts), "least": min(counts), "most": max(counts)}


def _identical(lists: Mapping[str, Sequence[str]]) -> list[str]:
    alike: dict[frozenset[str], list[str]] = {}
    for name, own in lists.items():
        alike.setdefault(frozenset(own), []).append(name)
    if not (sets := [names for names in alike.values() if len(names) > 1]):
        return []
    such = f"{sum(map(len, sets))}, such as {sets[0][0]!r} and {sets[0][1]!r}"
    return [f"Classes with identical concept lists, which no bottleneck can tell apart: {such}."]


def card_rows(cards: Sequence[Card]) -> list[tuple[str, str]]:
    """Headings and texts. What several cards say alike stands once."""
    rows = []
    for card in cards:
        names = ", ".join(card["first"]) + (", ..." if card["groups"] > len(card["first"]) else "")
        rows.append((card["unit"], f"{card['groups']:,}: {names}"))
        rows += [(split, f"{own['total']:,} images, {_each(own)}") for split, own in card["splits"].items()]
        if concepts := card.get("concepts"):
            rows.append(("concepts", f"{concepts['total']:,}, {_each(concepts)}"))
        rows += [("columns", text) for text in card.get("columns", ())]
        rows += [("skipped", text) for text in card["skipped"]] + [("flaw", text) for text in card["flaws"]]
    return list(dict.fromkeys(rows))


def _each(spread: Mapping[str, int]) -> str:
    least, most = spread["least"], spread["most"]
    return f"{least:,} each" if least == most else f"{least:,} to {most:,} each"
