"""A manifest in words, without a look at any image."""

from collections.abc import Sequence

from datagen.manifest.table import Manifest
from datagen.protocol.source import SPLITS, Split

_NAMES_SHOWN = 5


def some(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMES_SHOWN]) + (", ..." if names[_NAMES_SHOWN:] else "")


def each(least: int, most: int) -> str:
    return f"{least:,} each" if least == most else f"{least:,} to {most:,} each"


def sizes_by_split(manifest: Manifest) -> dict[Split, list[int]]:
    """For each split that the data has, the samples of each class."""
    sizes = {split: [len(cell.files.get(split, ())) for cell in manifest.cells] for split in SPLITS}
    return {split: counts for split, counts in sizes.items() if any(counts)}


def in_one_line(manifest: Manifest) -> str:
    """What tells one reading of a folder from the others."""
    names, parts = manifest.classes.names, []
    parts.append(f"{len(names):,} {'classes' if names[1:] else 'class'} ({some(names)})")
    if domains := manifest.domains:
        parts.append(f"{len(domains):,} domains ({some(domains)})")
    if experiences := manifest.classes_by_experience():
        parts.append(f"{len(experiences):,} experiences")
    parts += [f"{len(set(values.values())):,} groups" for values in manifest.groups.columns.values()]
    sizes = {split: sum(counts) for split, counts in sizes_by_split(manifest).items()}
    if list(sizes) == ["train"]:
        return ", ".join([*parts, f"{sizes['train']:,} images whose splits are drawn"])
    return ", ".join([*parts, *(f"{size:,} {split}" for split, size in sizes.items())]) + " images"


def card_rows(manifest: Manifest) -> list[tuple[str, str]]:
    """Headings and texts."""
    names, sizes = manifest.classes.names, sizes_by_split(manifest)
    rows = [("classes", f"{len(names):,}: {some(names)}")]
    if domains := manifest.domains:
        rows.append(("domains", f"{len(domains):,}: {some(domains)}"))
    if counts := list(map(len, manifest.classes_by_experience())):
        rows.append(("experiences", f"{len(counts):,}, with so many classes: {some(list(map(str, counts)))}"))
    for split in SPLITS:
        of_classes = sizes.get(split)
        held = (
            f"{sum(of_classes):,} {manifest.store.unit}, {each(min(of_classes), max(of_classes))}"
            if of_classes
            else None
        )
        rows.append((split, held or "a sweep holds them out of train"))
    rows += [
        ("groups", f"{len(set(column.values())):,} in {name}")
        for name, column in manifest.groups.columns.items()
    ]
    if concepts := manifest.concepts.concepts if manifest.concepts else manifest.all_concepts:
        rows.append(("concepts", f"{len(concepts):,}: {some(concepts)}"))
    remarks = manifest.remarks
    sentences = {"columns": remarks.columns, "skipped": remarks.skipped, "note": remarks.notes}
    return rows + [(heading, text) for heading, texts in sentences.items() for text in texts]
