"""What a result was made with."""

import json
import platform
import subprocess
from collections.abc import Sequence
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

from orchestrator.cluster.capacity import Capacity
from orchestrator.plan import ArmPlan
from orchestrator.stages.concepts import Extraction

_PACKAGES = (
    "concept-orchestrator",
    "torch",
    "ray",
    "optuna",
    "timm",
    "transformers",
    "numpy",
    "pillow",
    "pyswip",
)


def provenance(plans: Sequence[ArmPlan], capacity: Capacity, earlier: dict[str, Any]) -> dict[str, Any]:
    """Today's code and hardware, and each arm's data and models, keeping the arms of `earlier`."""
    arms = {
        plan.arm.name: {
            "data": plan.data.stored.key,
            "models": _models(plan),
            "precision": {"features": plan.features.precision, "training": plan.resources.precision},
            "resources": {
                "workers": plan.resources.workers,
                "cpus": plan.resources.cpus,
                "gpus": plan.resources.gpus,
            },
        }
        for plan in plans
    }
    return {
        "packages": {"python": platform.python_version(), **{name: _version(name) for name in _PACKAGES}},
        "commit": _commit(),
        "hardware": {"platform": platform.platform(), "processor": _processor(), **asdict(capacity)},
        "arms": {**earlier.get("arms", {}), **arms},
    }


def _models(plan: ArmPlan) -> dict[str, str]:
    """The revision of each model that the arm's numbers depend on."""
    models = {plan.model.name: plan.model.revision}
    if plan.text:
        models[plan.text.model.name] = plan.text.model.revision
    if plan.concepts and isinstance(plan.concepts.origin, Extraction):
        models.update(plan.concepts.origin.models)
    return models


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _commit() -> str | None:
    """The checkout's commit, marked if files differ from it, or the commit that pip installed."""
    root = Path(__file__).parents[1]
    try:
        if (root / ".git").exists():
            command = [
                "git",
                "-C",
                str(root),
                "describe",
                "--always",
                "--dirty",
                "--abbrev=40",
                "--exclude=*",
            ]
            return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
        origin = metadata.distribution("concept-orchestrator").read_text("direct_url.json")
        return json.loads(origin or "{}").get("vcs_info", {}).get("commit_id")
    except (OSError, subprocess.CalledProcessError, metadata.PackageNotFoundError):
        return None


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor())
