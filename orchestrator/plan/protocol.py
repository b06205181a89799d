"""How stored tasks or classes become a stream: their order, and the experiences that they arrive in."""

from collections.abc import Sequence

import numpy as np

from datagen.common.errors import UserError, suggest
from datagen.common.keys import random_stream
from datagen.files.names import name_key
from datagen.protocol.source import Description
from orchestrator.experiment.schema import PROTOCOL, Data

_PYCIL_SEED = 1993


def tasks_of(data: Data, description: Description, seed: int = 0) -> list[list[int]]:
    """The groups of each task, in the order of learning, for the final run with that number."""
    if description.kind != "classes":
        has, unread = ("domains", {"first", "step"}) if description.domains else ("binary tasks", PROTOCOL)
        for key in data.model_dump(include={"experiences", *unread}, exclude_defaults=True):
            raise UserError(f"`data.{key}` is for classes, and this data set has {has}. Remove it.")
    if given := _given_tasks(data, description):
        return [given[at][1] for at in _seeds_order(data, [name for name, _ in given], seed)]
    order = _seeds_order(data, description.groups, seed, description.field_order)
    return [part.tolist() for part in np.split(order, np.cumsum(_sizes(data, len(order)))[:-1])]


def _given_tasks(data: Data, description: Description) -> list[tuple[str, list[int]]]:
    """The name and the groups of each task that the data itself has. Empty where the classes are to be divided."""
    if description.kind == "binary":
        return [(name, [group]) for group, name in enumerate(description.groups)]
    by_domain: dict[str, list[int]] = {}
    for group, domain in enumerate(description.domains):
        by_domain.setdefault(domain, []).append(group)
    experiences = [] if data.step or data.experiences else description.experiences
    return list(by_domain.items()) or [(f"experience {at}", groups) for at, groups in enumerate(experiences)]


def _seeds_order(data: Data, names: list[str], seed: int, field_order: Sequence[int] = ()) -> list[int]:
    order = _order(data, names)
    if data.reorder and seed:
        return random_stream(data.seed, "reorder", seed).permutation(len(order)).tolist()
    return [field_order[at] for at in order] if data.order == "pycil" and field_order else order


def _order(data: Data, names: list[str]) -> list[int]:
    count = len(names)
    if data.order == "given":
        return list(range(count))
    if data.order == "pycil":
        return np.random.RandomState(_PYCIL_SEED).permutation(count).tolist()
    if not isinstance(data.order, list):
        return random_stream(data.order, "order").permutation(count).tolist()
    order = [each if isinstance(each, int) else _position(each, names) for each in data.order]
    if sorted(order) == list(range(count)):
        return order
    if not order or isinstance(data.order[0], int):
        raise UserError(f"`data.order` must list each number from 0 to {count - 1} once, or be a seed.")
    name, times = next((name, order.count(i)) for i, name in enumerate(names) if order.count(i) != 1)
    raise UserError(f"`data.order` has {name!r} {times} times. List each of the {count} names once.")


def _position(name: str, names: list[str]) -> int:
    found = [i for i, known in enumerate(names) if known == name]
    found = found or [i for i, known in enumerate(names) if name_key(known) == name_key(name)]
    if len(found) > 1:
        raise UserError(f"`data.order`: several have the name {name!r}. List numbers, from 0.")
    if not found:
        raise UserError(f"`data.order` has {name!r}, which the data set lacks. {suggest(name, names)}")
    return found[0]


def _sizes(data: Data, classes: int) -> list[int]:
    if data.step:
        first = data.first or data.step
        if first > classes:
            key = "first" if data.first else "step"
            raise UserError(f"`data.{key}` is {first}, and there are {classes} classes. Lower it.")
        whole, rest = divmod(classes - first, data.step)
        sizes = [first] + [data.step] * whole
        return [*sizes, rest] if rest else sizes
    if isinstance(data.experiences, list):
        if (total := sum(data.experiences)) != classes:
            raise UserError(
                f"The sizes in `data.experiences` add up to {total}. Make them the {classes} classes."
            )
        return data.experiences
    count = data.experiences or max(1, min(5, classes // 2))
    if count > classes:
        raise UserError(f"`data.experiences` is {count}, and there are {classes} classes. Lower it.")
    return [len(part) for part in np.array_split(range(classes), count)]
