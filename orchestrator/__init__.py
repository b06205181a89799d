"""A Ray-based experiment orchestrator for continual learning with concept models.

The names in `__all__` are the public interface. They load on first use, so importing this package is quick.
"""

from importlib import import_module
from typing import Any

_PUBLIC = {
    "Explanation": "orchestrator.explaining.model",
    "Model": "orchestrator.explaining.model",
    "RuleModel": "orchestrator.explaining.rules",
    "load_model": "orchestrator.explaining.loading",
    "Run": "orchestrator.report.run",
    "UserError": "datagen.errors",
    "load_run": "orchestrator.report.run",
    "run_sweep": "orchestrator.sweeping.runner",
}
__all__ = ["Explanation", "Model", "RuleModel", "Run", "UserError", "load_model", "load_run", "run_sweep"]


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_PUBLIC[name]), name)
