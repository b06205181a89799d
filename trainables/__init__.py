"""From data sets to models and numbers.

The names in `__all__` are what a method of your own is written and checked with. They load torch on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trainables.contract.checks import check_method
    from trainables.explanations import SeenObject
    from trainables.method import Method, MethodConfig, Needs, shuffled_batches
    from trainables.samples import Inputs, Samples
    from trainables.task import Phase, Prediction, Step, Task, Vocabulary

__all__ = [
    "Inputs",
    "Method",
    "MethodConfig",
    "Needs",
    "Phase",
    "Prediction",
    "Samples",
    "SeenObject",
    "Step",
    "Task",
    "Vocabulary",
    "check_method",
    "shuffled_batches",
]
_MODULES = {
    "check_method": "contract.checks",
    "SeenObject": "explanations",
    **dict.fromkeys(("Inputs", "Samples"), "samples"),
    **dict.fromkeys(("Phase", "Prediction", "Step", "Task", "Vocabulary"), "task"),
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"trainables.{_MODULES.get(name, 'method')}"), name)
