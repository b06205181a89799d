"""Methods by name."""

import inspect
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from datagen import plugins
from datagen.errors import UserError
from datagen.keys import derive_seed
from trainables.method import Method

BUILT_IN = {
    "cem": "trainables.cem.method:CEM",
    "mc2": "trainables.mc2.method:MC2",
    "mc2-plus": "trainables.mc2.plus:MC2Plus",
    "cbm": "trainables.baselines.cbm:CBM",
    "label-free-cbm": "trainables.baselines.label_free:LabelFreeCBM",
    "labo": "trainables.baselines.labo:LaBo",
    "ncm": "trainables.baselines.ncm:NearestClassMean",
    "ridge": "trainables.baselines.ridge:Ridge",
}


def locate_method(name: str) -> str:
    """`package.module:Name` for any name that an experiment may give a method."""
    return plugins.locate(name, BUILT_IN, "method")


def method_class(name: str) -> type[Method]:
    found = plugins.load(locate_method(name))
    if not (inspect.isclass(found) and issubclass(found, Method)):
        raise UserError(f"{name!r} is no method. Make it a subclass of trainables.Method.")
    return found


def build_method(
    name: str, config: Mapping[str, Any], shapes: Mapping[str, tuple[int, ...]], seed: int
) -> Method:
    """A new, untrained method, whose initial weights depend on `seed` alone."""
    cls = method_class(name)
    torch.manual_seed(derive_seed(seed, "init"))
    return cls(cls.Config.model_validate(config), shapes)


def load_state(method: nn.Module, state: Mapping[str, Tensor]) -> None:
    """`load_state_dict`, for parameters and buffers that may have grown."""
    for name, tensor in method.state_dict(keep_vars=True).items():
        if name in state and tensor.shape != state[name].shape:
            tensor.data = tensor.data.new_empty(state[name].shape)
    method.load_state_dict(state)


def plain_state(method: nn.Module) -> dict[str, Tensor]:
    """The state as safetensors takes it: on the CPU, contiguous, and with no memory shared."""
    state, seen = {}, set()
    for name, tensor in method.state_dict().items():
        tensor = tensor.detach().cpu().contiguous()
        address = tensor.untyped_storage().data_ptr()
        state[name] = tensor.clone() if address in seen else tensor
        seen.add(address)
    return state
