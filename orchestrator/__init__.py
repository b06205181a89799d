"""A Ray-based experiment orchestrator for continual learning with concept models.

The names in `__all__` are the public interface. They load on first use, so importing this package is quick.
"""

from orchestrator import working_folder

working_folder.leave_import_path()  # Before any other import, which that folder could take over.

from importlib import import_module  # noqa: E402
from typing import TYPE_CHECKING, Any  # noqa: E402

if TYPE_CHECKING:
    from datagen.common.errors import MethodError, UserError
    from orchestrator.model.explanation import Explanation
    from orchestrator.model.load_model import load_model
    from orchestrator.model.model import Model
    from orchestrator.model.rules import RuleModel
    from orchestrator.pipeline.feature_export import export_features
    from orchestrator.pipeline.run_sweep import run_sweep
    from orchestrator.report.run import Run, load_run

# `python -m orchestrator.predict` then finds `commands/predict.py`, and likewise for the other verbs.
__path__.append(f"{__path__[0]}/commands")

_PUBLIC = {
    "Explanation": "orchestrator.model.explanation",
    "MethodError": "datagen.common.errors",
    "Model": "orchestrator.model.model",
    "RuleModel": "orchestrator.model.rules",
    "load_model": "orchestrator.model.load_model",
    "Run": "orchestrator.report.run",
    "UserError": "datagen.common.errors",
    "export_features": "orchestrator.pipeline.feature_export",
    "load_run": "orchestrator.report.run",
    "run_sweep": "orchestrator.pipeline.run_sweep",
}
__all__ = [
    "Explanation",
    "MethodError",
    "Model",
    "RuleModel",
    "Run",
    "UserError",
    "export_features",
    "load_model",
    "load_run",
    "run_sweep",
]


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_PUBLIC[name]), name)
