"""Which keys of `data` each source reads."""

import inspect
from collections.abc import Set

from datagen.errors import UserError
from datagen.plugins import load, locate

SIZES = {"seed", "train_size", "val_size", "test_size"}
_ALL = {"source", "order"}
_PHOTOS = _ALL | SIZES | {"path", "experiences", "classes", "val_fraction"}
BUILT_IN = {
    "kandy": _ALL | SIZES | {"path", "curriculum", "config", "tasks"},
    "cifar100": _PHOTOS,
    "cub200": _PHOTOS | {"attribute_threshold"},
    "imagenet100": _PHOTOS | {"test_fraction"},
    "folder": _PHOTOS | {"test_fraction"},
}


def keys_read_by(source: str) -> Set[str]:
    """A user's source reads `options`, and the keys that its constructor names."""
    if source in BUILT_IN:
        return BUILT_IN[source]
    return {*_ALL, "experiences", "options", *inspect.signature(own_source(source)).parameters}


def own_source(name: str) -> type:
    cls = load(locate(name, dict.fromkeys(BUILT_IN, ""), "source"))
    if not all(hasattr(cls, method) for method in ("describe", "read_group")):
        raise UserError(f"{name!r} is no data source. Give it `describe` and `read_group`.")
    return cls
