"""State that a method has gained since some of its saved models were written."""

from typing import Any

from torch import nn


def allow_missing_state(module: nn.Module) -> None:
    """Where a saved model lacks the module's buffers, they stay as they were built."""
    module.register_load_state_dict_pre_hook(_fill_in)


def _fill_in(module: nn.Module, state: dict[str, Any], prefix: str, *_: object) -> None:
    for name, built in module.named_buffers():
        state.setdefault(prefix + name, built)
