"""Low-rank adapters (Hu et al. 2022), through `peft`."""

import re
from collections.abc import Iterable

from torch import nn

_DOWN = ".lora_A."


def adaptable(model: nn.Module, weights: Iterable[str]) -> list[str]:
    """The paths of the linear layers and the ordinary convolutions that have these weights."""
    layers = (name.removesuffix(".weight") for name in weights if name.endswith(".weight"))
    return [path for path in layers if _can_adapt(model.get_submodule(path))]


def _can_adapt(layer: nn.Module) -> bool:
    return isinstance(layer, nn.Linear) or (isinstance(layer, nn.Conv2d) and layer.groups == 1)


def adapted(weights: Iterable[str]) -> list[str]:
    """The paths of the layers whose adapters have these weights."""
    return [name.partition(_DOWN)[0] for name in weights if _DOWN in name]


def add_adapters(model: nn.Module, layers: Iterable[str], rank: int) -> None:
    """Only the adapters then ask for gradients. They change nothing until they are trained."""
    from peft import LoraConfig, inject_adapter_in_model  # It takes seconds to import.

    pattern = "|".join(map(re.escape, layers))  # A list would match the end of any path.
    inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=rank, target_modules=pattern), model)
    model.eval()


def draw_adapters(model: nn.Module, layers: Iterable[str]) -> None:
    """Start them anew, from torch's generator."""
    for path in layers:
        model.get_submodule(path).reset_lora_parameters("default", True)  # type: ignore[operator]
