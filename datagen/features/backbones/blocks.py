"""A backbone's blocks, which `tune` counts. A CNN's stage counts as the blocks that it repeats."""

from collections.abc import Sequence

from torch import nn

from datagen.common.errors import UserError, suggest
from datagen.features.backbones.spec import Backbone

_Lists = nn.Sequential | nn.ModuleList


def all_blocks(model: nn.Module, stages: Sequence[str]) -> list[str]:
    """Their paths. timm lists only the last stage of each resolution, so its numbered neighbours are added."""
    every: list[str] = []
    for stage in stages:
        parent, _, number = stage.rpartition(".")
        neighbours = (
            dict(model.get_submodule(parent).named_children()) if parent and number.isdecimal() else {}
        )
        every += [f"{parent}.{name}" for name in neighbours] or [stage]
    return [block for stage in dict.fromkeys(every) for block in _blocks_of(model, stage, any_container=True)]


def frozen_blocks(model: nn.Module, stages: Sequence[str], spec: Backbone) -> list[str]:
    """Without `tune_after`, only the listed stages count."""
    if spec.tune_after is None:
        return before_last(
            [block for stage in stages for block in _blocks_of(model, stage, False)], spec.tune
        )
    if spec.tune_after not in (blocks := all_blocks(model, stages)[:-1]):
        raise UserError(f"`tune_after` is no block before the last. {suggest(spec.tune_after, blocks)}")
    return blocks[: blocks.index(spec.tune_after) + 1]


def before_last(blocks: list[str], tuned: int) -> list[str]:
    if tuned >= len(blocks):
        fix = f"Give at most {len(blocks) - 1}." if blocks[1:] else "Remove `tune`."
        raise UserError(
            f"`tune` is {tuned}, and the backbone has {len(blocks)} blocks that can be told. {fix}"
        )
    return blocks[:-tuned]


def _blocks_of(model: nn.Module, stage: str, any_container: bool) -> list[str]:
    module = model.get_submodule(stage)
    places = {stage: module, **{f"{stage}.{key}": getattr(module, key, None) for key in ("blocks", "layers")}}
    lists = {path: place for path, place in places.items() if isinstance(place, _Lists)}
    is_of_one_kind = len({type(part) for part in module.children()}) == 1
    path = next(iter(lists), stage)
    parts = (
        dict(model.get_submodule(path).named_children())
        if lists or (any_container and is_of_one_kind)
        else {}
    )
    is_repeated = parts and all(list(part.children()) for part in parts.values())
    return [f"{path}.{name}" for name in parts] if is_repeated else [stage]
