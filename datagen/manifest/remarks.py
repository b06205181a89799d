"""The card's sentences on how a folder was read, and on what it holds beside its samples."""

from collections.abc import Sequence

from datagen.files.listing import printable
from datagen.files.names import counted
from datagen.manifest.assembling import Assembly
from datagen.manifest.contents import Contents
from datagen.manifest.in_paths import Paths
from datagen.manifest.table import Manifest, Remarks

_MOST_SHOWN = 12


def remarks_on(manifest: Manifest, assembly: Assembly, contents: Contents, paths: Paths) -> Remarks:
    row_lists, of_concepts = assembly.evidence.tables.row_lists, manifest.concepts and manifest.concepts.path
    listings = [listing for listing in assembly.grouped_listings if listing.path != of_concepts]
    followed = list(dict.fromkeys([*(each.name for each in assembly.sorting), *row_lists]))
    columns = [listing.roles.in_words(listing.title + listing.path.suffix) for listing in listings]
    skipped = [text for listing in listings for text in (*listing.skipped, *listing.roles.unread())]
    return Remarks(
        notes=[f"Classes and splits follow {_few(followed)}."] if followed else [],
        columns=[
            *([f"folders: {' or '.join(assembly.layout)}"] if assembly.layout != ["*"] else []),
            *_first(columns, "tables are read"),
            *(f"{name}: the numbers of another table's rows" for name in row_lists),
        ],
        skipped=[
            *_first(skipped, "such remarks are not shown"),
            *paths.skipped,
            *_unused(manifest, assembly, contents),
        ],
    )


def _unused(manifest: Manifest, assembly: Assembly, contents: Contents) -> list[str]:
    """Sentences on the files that give no sample."""
    splits, tables = assembly.evidence.splits, assembly.evidence.tables
    read = {*manifest.classes.read, manifest.concepts and manifest.concepts.path}
    read.update(contents.root / name for name in tables.names)
    counts = {
        "Images without a class": [image for image in splits.by_image if image not in assembly.labels],
        "Images in no list, or in no split": splits.left_out,
        "Images that `data.ignore` leaves out": contents.ignored,
        "Other files, which are not read as images or classes": [
            file for file in contents.others if contents.root / file not in read
        ],
    }
    return [text for what, files in counts.items() for text in counted(what, list(map(printable, files)))]


def _few(names: Sequence[str]) -> str:
    rest = len(names) - _MOST_SHOWN
    return ", ".join(names[:_MOST_SHOWN]) + (f" and {rest:,} more" if rest > 0 else "")


def _first(sentences: Sequence[str], what: str) -> list[str]:
    rest = len(sentences) - _MOST_SHOWN
    return [*sentences[:_MOST_SHOWN], *([f"{rest:,} more {what}."] if rest > 0 else [])]
