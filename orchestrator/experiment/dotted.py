"""Nested settings as flat maps with dotted keys, and back."""

from collections.abc import Mapping
from typing import Any, get_args

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from datagen.common.records import Config


def flatten(tree: Mapping[str, Any]) -> Config:
    flat = {}
    for key, value in tree.items():
        if isinstance(value, Mapping) and value:
            flat.update({f"{key}.{inner}": leaf for inner, leaf in flatten(value).items()})
        else:
            flat[key] = value
    return flat


def nest(flat: Mapping[str, Any]) -> Config:
    """The reverse of `flatten`. A later key replaces an earlier one that it lies in."""
    tree: Config = {}
    for key, value in flat.items():
        *parents, last = key.split(".")
        node = tree
        for parent in parents:
            node[parent] = dict(node[parent]) if isinstance(node.get(parent), dict) else {}
            node = node[parent]
        node[last] = value
    return tree


def leaves(model: type[BaseModel]) -> dict[str, FieldInfo]:
    """Every dotted key that `model` takes."""
    tree = {}
    for name, field in model.model_fields.items():
        options = (field.annotation, *get_args(field.annotation))
        section = next((o for o in options if isinstance(o, type) and issubclass(o, BaseModel)), None)
        tree.update({f"{name}.{k}": f for k, f in leaves(section).items()} if section else {name: field})
    return tree
