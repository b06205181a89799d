"""What a finder saw, as the three tables of symbols that a sweep reads. A user can correct them first."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

import numpy as np

from datagen.files.listing import split_of
from datagen.manifest.scene_tables import BOX, HEADINGS, OBJECTS, RELATIONS, SCENES
from datagen.tables.words import is_flag
from datagen.tables.writing import no_formula
from trainables.explanations import UNKNOWN, SeenObject
from trainables.rules.scenes import Scenes


def symbol_tables(
    titles: Sequence[str], kept: Sequence[int], seen: Sequence[Sequence[SeenObject]], scenes: Scenes
) -> dict[str, str]:
    """By file name. Each scene is called after its image, and its boxes are in thousandths of the longer side."""
    return {
        SCENES: _of_scenes(titles, kept, scenes),
        OBJECTS: _of_objects(titles, kept, seen, scenes),
        RELATIONS: _of_relations(titles, kept, scenes),
    }


def _of_scenes(titles: Sequence[str], kept: Sequence[int], scenes: Scenes) -> str:
    roles = {at: _roles(titles[at]) for at in kept}
    told = {"label", *(name for role in roles.values() for name in role if role[name])}
    headings = [name for name in ("task", "label", "split") if name in told]
    rows = ([titles[at], *map(roles[at].get, headings), *scenes.tables["frame"][:, at]] for at in kept)
    return _as_csv(["scene", *headings, "width", "height"], rows)


def _of_objects(
    titles: Sequence[str], kept: Sequence[int], seen: Sequence[Sequence[SeenObject]], scenes: Scenes
) -> str:
    measures = {name: table for name, table in scenes.own_tables.items() if table.ndim == 2}
    views = next((list(each.concepts) for objects in seen for each in objects), [])
    rows = (
        [
            *(titles[at], each.number, *each.box),
            *("" if word == UNKNOWN else word for word in each.concepts.values()),
            *(f"{table[each.number, at]:.4g}" for table in measures.values()),
        ]
        for at in kept
        for each in seen[at]
    )
    return _as_csv([*HEADINGS[OBJECTS], *BOX, *views, *measures], rows)


def _of_relations(titles: Sequence[str], kept: Sequence[int], scenes: Scenes) -> str:
    relations = {name: table for name, table in scenes.own_tables.items() if table.ndim == 3}
    rows = (
        [titles[at], name, *pair]
        for at in kept
        for name, table in relations.items()
        for pair in np.argwhere(table[..., at])
    )
    return _as_csv(HEADINGS[RELATIONS], rows)


def _roles(title: str) -> dict[str, str]:
    """From folders such as `TASK/train/true` or `train/CLASS`. What they do not tell is left for the user."""
    folders = PurePosixPath(title).parts[:-1]
    split = next((name for name in reversed(folders) if split_of(name)), "")
    *above, label = [name for name in folders if name != split] or [""]
    return {"task": "/".join(above) if is_flag(label) else "", "label": label, "split": split}


def _as_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(header)
    writer.writerows([no_formula(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return text.getvalue()
