"""Sentences on how the chosen photographs differ from a paper's, or could mislead."""

from collections import defaultdict

from datagen.photos.layout import Pools, Published
from datagen.source import Split


def subset_notes(published: Published | None, chosen: list[Pools]) -> list[str]:
    if published is None:
        return []
    train = sum(len(pools["train"]) + len(pools["val"]) for pools in chosen)
    test = sum(len(pools["test"]) for pools in chosen)
    if len(chosen) >= published.classes and train >= published.train and test >= published.test:
        return []
    classes = "1 class" if len(chosen) == 1 else f"{len(chosen)} classes"
    sizes = f"{_span(chosen, 'train')} training and {_span(chosen, 'test')} test images each"
    return [f"A subset of {published.title}: {classes}, {sizes}."]


def overlap_notes(chosen: list[Pools]) -> list[str]:
    """Copies that dividing a class cannot keep together: across classes, or across the data's own splits."""
    places: dict[str, dict[Split, str]] = defaultdict(dict)
    for pools in chosen:
        for split, photos in pools.items():
            for photo in photos:
                places[photo.digest].setdefault(split, photo.path)
    shared = [list(paths.values()) for paths in places.values() if len(paths) > 1]
    if not shared:
        return []
    first, second = shared[0][:2]
    return [f"Images with a copy in another split: {len(shared)}, such as {first!r} and {second!r}."]


def _span(chosen: list[Pools], split: Split) -> str:
    sizes = [len(pools[split]) for pools in chosen]
    return f"{min(sizes):,}" if min(sizes) == max(sizes) else f"{min(sizes):,} to {max(sizes):,}"
