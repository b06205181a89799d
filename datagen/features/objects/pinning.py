"""From an experiment's `objects:` section to one that names exact models and holds its labels."""

from collections.abc import Callable
from pathlib import Path

from datagen.common.errors import UserError
from datagen.features.backbones.hub import ModelRef
from datagen.features.objects.finders.loader import check_keywords
from datagen.features.objects.labels import read_labels
from datagen.features.objects.spec import (
    EDITION,
    MOST_VIEWS,
    Objects,
    PinnedModel,
    PinnedObjects,
    Role,
    view_name,
)
from datagen.features.objects.symbols import concept_names
from datagen.protocol.symbols import Symbols


def pin(spec: Objects, resolve: Callable[[str], ModelRef], on_solid_squares: bool = False) -> PinnedObjects:
    """It refuses what cannot work, and downloads nothing. `PinnedObjects` explains `on_solid_squares`."""
    check_keywords(spec)
    labelled, named = read_labels(Path(spec.labels), spec.words) if spec.labels else ((), spec.words)
    pinned = PinnedObjects(
        **spec.model_dump(),
        named=named,
        labelled=labelled,
        edition=EDITION,
        on_solid_squares=on_solid_squares and spec.finder == "plain",
    )
    views = {*map(view_name, pinned.chosen), *named}
    if not 1 <= len(views) <= MOST_VIEWS:
        raise UserError(
            f"`objects.views` and the named views are {len(views)} together. Give from 1 to {MOST_VIEWS}."
        )
    names: dict[Role, str | None] = {
        "finder": spec.finder_model(),
        "look": spec.look_model if "look" in pinned.measured.values() else None,
        "words": spec.words_model if spec.words else None,
    }
    models = {
        role: PinnedModel(name=name, revision=resolve(name).revision) for role, name in names.items() if name
    }
    return pinned.model_copy(update={"models": models})


def pin_symbols(spec: Objects, symbols: Symbols) -> PinnedObjects:
    """Of the section, only `most` counts, since nothing is looked for."""
    for key in spec.model_dump(exclude={"finder", "most", "batch"}, exclude_defaults=True):
        raise UserError(f"`objects.{key}` is for images, and the data is tables of symbols. Remove the key.")
    most = max(spec.most, symbols.most)
    return PinnedObjects(most=most, named=concept_names(symbols), symbols=symbols, edition=EDITION)
