"""A manifest as a CSV file, which gives the same samples when it is read back."""

import csv
import io
import os
import re
from collections.abc import Sequence
from pathlib import Path

from datagen.common.errors import UserError
from datagen.files.listing import natural, printable
from datagen.files.text import is_text
from datagen.manifest.class_names import name_classes
from datagen.manifest.lists.listings import labels_in
from datagen.manifest.table import Manifest, Row
from datagen.protocol.source import NOT_KNOWN
from datagen.protocol.ties import tied_sets
from datagen.tables.reading import Column
from datagen.tables.roles import CONCEPT_PREFIX
from datagen.tables.writing import no_formula

SOURCE = "source"
"""The column of the folder or file in which the samples lie. It starts at the manifest's folder."""
BY_NAME = re.compile(r"(hf|torchvision):")
_CONCEPT_CELLS = {1: "1", 0: "0", NOT_KNOWN: "?"}


def as_csv(manifest: Manifest, folder: Path) -> bytes:
    """For a file in `folder`."""
    rows = sorted(manifest.rows, key=lambda row: row.label)
    for row in (row for row in rows if not is_text(row.file)):
        file = manifest.root / printable(row.file)
        raise UserError(f"{file}: a table cannot hold this name, which is no UTF-8. Rename the file.")
    columns = _columns(manifest, rows, folder)
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow([*columns, *(f"{CONCEPT_PREFIX} {name}" for name in manifest.all_concepts or ())])
    writer.writerows(
        [*cells, *concept_cells]
        for *cells, concept_cells in zip(*columns.values(), _concepts(manifest, rows), strict=True)
    )
    # Without the mark, a spreadsheet takes other letters than ASCII's for those of its own country.
    return text.getvalue().encode("utf-8" if text.getvalue().isascii() else "utf-8-sig")


def _columns(manifest: Manifest, rows: Sequence[Row], folder: Path) -> dict[str, list[str]]:
    """All but the concepts. Where a sweep is to draw the splits, that column is blank."""
    labels, has_splits = list(map(no_formula, _labels(manifest))), any(row.split != "train" for row in rows)
    source = _source(manifest, folder)
    optional = {
        "group": _groups(manifest, rows),
        "domain": [row.domain for row in rows],
        "experience": [manifest.experiences.get(row.label, "") for row in rows],
    }
    return {
        **({} if source == "." else {SOURCE: [_as_path(source)] * len(rows)}),
        "file": [_as_path(row.file) for row in rows],
        "label": [labels[row.label] for row in rows],
        "split": [row.split if has_splits else "" for row in rows],
        **{heading: list(map(no_formula, cells)) for heading, cells in optional.items() if any(cells)},
    }


def _source(manifest: Manifest, folder: Path) -> str:
    if BY_NAME.match(str(manifest.root)):
        return str(manifest.root)
    return Path(os.path.relpath(manifest.root.resolve(), folder.resolve())).as_posix()


def _as_path(path: str) -> str:
    """No formula, and no space that a reader would drop."""
    return path if no_formula(path) == path == path.lstrip() else f"./{path}"


def _labels(manifest: Manifest) -> list[str]:
    """As the data spells them, if that gives their names and their order. Otherwise each gets its number."""
    classes = manifest.classes
    for labels in ([printable(label) for label in classes.labels], classes.names):
        is_in_order = manifest.domains or sorted(labels, key=natural) == labels
        is_read_back = labels_in([Column(0, "", [no_formula(label).strip() for label in labels])]) == labels
        if is_in_order and is_read_back and name_classes(labels, [], {}).names == classes.names:
            return labels
    numbers = [classes.numbers.get(name, -1) for name in classes.names]
    numbers = numbers if sorted(set(numbers) - {-1}) == numbers else list(range(len(numbers)))
    return [f"{number:03}.{name}" for number, name in zip(numbers, classes.names, strict=True)]


def _groups(manifest: Manifest, rows: Sequence[Row]) -> list[str]:
    """Several columns of groups become one, in which groups that share a sample are joined."""
    origins = [manifest.groups.origins.get(row.file, ()) for row in rows]
    if len(manifest.groups.columns) < 2:
        return [origin[0][1] if origin else "" for origin in origins]
    joined, first = [""] * len(rows), next(iter(manifest.groups.columns))
    for tied in tied_sets(origins):
        heading, value = next(iter(origins[tied[0]]), (first, ""))
        name = value if heading == first else f"{heading} {value}"
        for at in tied:
            joined[at] = name
    return joined


def _concepts(manifest: Manifest, rows: Sequence[Row]) -> list[list[str]]:
    """Where only the classes have concepts, a sample has those of its class."""
    if labels := manifest.concepts:
        return [[_CONCEPT_CELLS[value] for value in labels.of(row.file).tolist()] for row in rows]
    lists = [set((manifest.class_concepts or {}).get(name, ())) for name in manifest.classes.names]
    cells = [[str(int(concept in listed)) for concept in manifest.all_concepts or ()] for listed in lists]
    return [cells[row.label] for row in rows]
