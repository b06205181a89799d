"""What a result was made with, and what its reader must be told."""

import json
import platform
import subprocess
from dataclasses import asdict
from importlib import metadata
from itertools import chain
from pathlib import Path

from orchestrator.engine.cluster.capacity import Capacity
from orchestrator.plan.arm import ArmPlan
from orchestrator.plan.vocabulary import Extraction
from orchestrator.run_folder.run_json import ArmProvenance, Provenance

_DISTRIBUTION = "concept-orchestrator"
_PACKAGES = (_DISTRIBUTION, "torch", "ray", "optuna", "timm", "transformers", "numpy", "pillow", "pyswip")


def provenance(capacity: Capacity) -> Provenance:
    """Today's code and hardware."""
    return Provenance(
        packages={"python": platform.python_version(), **{name: _version(name) for name in _PACKAGES}},
        commit=_commit(),
        hardware={"platform": platform.platform(), "processor": _processor(), **asdict(capacity)},
    )


def arm_provenance(plan: ArmPlan) -> ArmProvenance:
    """The data, and the revision of each model, that the arm's numbers depend on."""
    models = {model.name: model.revision for model in plan.models}
    if plan.concepts and isinstance(plan.concepts.origin, Extraction):
        models.update(plan.concepts.origin.models)
    resources = asdict(plan.resources)
    precision = {"features": plan.features.precision, "training": resources.pop("precision")}
    return ArmProvenance(data=plan.data.key, models=models, precision=precision, resources=resources)


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _commit() -> str | None:
    """The checkout's commit, marked if files differ from it, or the commit that pip installed."""
    root = Path(__file__).parents[2]
    try:
        if (root / ".git").exists():
            command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
            return subprocess.check_output(command, cwd=root, stderr=subprocess.DEVNULL, text=True).strip()
        origin = metadata.distribution(_DISTRIBUTION).read_text("direct_url.json")
        return json.loads(origin or "{}").get("vcs_info", {}).get("commit_id")
    except (OSError, subprocess.CalledProcessError, metadata.PackageNotFoundError):
        return None


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor())


def caveats(plan: ArmPlan) -> list[str]:
    """Once the data stage is done. Arms that give the same sentence share one line under the table."""
    arm, spec = plan.arm, plan.arm.spec
    notes = list(plan.data.description.notes)
    if plan.concepts:
        notes.append(plan.concepts.lists.origin)
    notes += _unlike_the_paper(plan)
    if arm.needs.all_concepts:
        notes.append(f"{arm.name} is given the concepts of later classes from the start.")
    if plan.concepts and plan.concepts.shuffle is not None:
        notes.append(f"{arm.name} is a control: each class has the concepts of another.")
    notes += _given_about_objects(plan)
    notes += _about_the_stream(plan)
    if winner := arm.winner:
        notes.append(f"{arm.name} has no search of its own: it takes what {winner} chose.")
    if arm.needs.true_concepts:
        notes.append(f"{arm.name} is trained on the true concepts.")
    return [*notes, spec.note] if spec.note else notes


def _about_the_stream(plan: ArmPlan) -> list[str]:
    arm, spec, notes = plan.arm, plan.arm.spec, []
    if spec.data.flipped:
        notes.append(f"{spec.data.flipped:.0%} of the training labels are flipped.")
    if spec.data.reorder and spec.first_seed + spec.seeds > 1:
        notes.append("Each seed has its own order of classes.")
    if folds := spec.data.folds:
        notes.append(f"With {folds} folds, each seed has a run for each. ± is over all these runs.")
    if shots := spec.data.shots:
        when = " after the first experience" if spec.data.shots_in == "later" else ""
        notes.append(f"{arm.name} has at most {shots} training and validation images of a class{when}.")
    if share := spec.data.blurry:
        notes.append(f"For {arm.name}, {share:.0%} of a class's training images arrive in other experiences.")
    if size := spec.data.one_pass:
        notes.append(f"{arm.name} gets each image once, {size} at a time, whatever its `epochs`.")
    return notes


def _given_about_objects(plan: ArmPlan) -> list[str]:
    if not (objects := plan.features.objects):
        return []
    forbidden, words = plan.arm.defaults.get("rules.forbid"), list(chain(*objects.words.values()))
    given = {
        f"prompts for its detector ({', '.join(objects.prompts or ())})": objects.prompts,
        f"words for its concepts ({', '.join(words)})": words,
        f"{len(objects.labelled):,} labelled objects": objects.labelled,
        "what its rules must not use": forbidden,
    }
    notes = ["An arm on objects has an object finder: a strong prior, which the others lack."] * (
        not objects.symbols
    )
    if told := [what for what, value in given.items() if value]:
        notes.append(f"{plan.arm.name} is given {' and '.join(told)}. That is supervision of a kind.")
    return notes


def _unlike_the_paper(plan: ArmPlan) -> list[str]:
    spec = plan.arm.spec
    if not spec.paper:
        return []
    encoders = {
        "image": (spec.backbone.name, spec.paper.backbone),
        "text": (spec.text if plan.text else None, spec.paper.text),
    }
    return [
        f"The {kind} encoder is {ours}; the paper's is {theirs}."
        for kind, (ours, theirs) in encoders.items()
        if ours and theirs and ours != theirs
    ]
