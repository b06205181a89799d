"""An arm's features, with all that a sweep needs to give the same numbers from them."""

from pathlib import Path

import numpy as np

from datagen.common.errors import UserError, suggest
from datagen.features.backbones.spec import PIXELS
from datagen.features.reader import FeatureReader
from datagen.manifest.arrays import SUFFIXES, Arrays, as_file
from datagen.storage.folder import Folder, write_file
from orchestrator.experiment.schema import Arm
from orchestrator.pipeline.train_once import ready_arm
from orchestrator.plan.arm import ArmPlan
from orchestrator.plan.folds import ties_of
from orchestrator.run_folder.run_json import ArmRecord
from orchestrator.upgrade.run_folders import open_run


def export_features(
    run: str | Path, out: str | Path, *, arm: str | None = None, cache: str | Path | None = None
) -> tuple[int, int]:
    """Write the features of a run's `arm` to a new file, and return their shape.

    The run's data must still be where it was. Features that `cache` lacks are computed again.
    """
    file = Path(out).expanduser()
    if file.suffix.lower() not in SUFFIXES:
        raise UserError(f"--out {file}: the name must end in {', '.join(SUFFIXES)}.")
    if file.exists():
        raise UserError(f"{file} exists. Give --out a new file, or delete this one.")
    Folder(file.parent).check_writable("--out")
    arrays = _arrays(_plan_of(_entry(Folder(run), arm), cache))
    write_file(file, as_file(arrays, file.suffix.lower()), "--out")
    return arrays["features"].shape


def _entry(run: Folder, arm: str | None) -> ArmRecord:
    if not ((record := open_run(run).read_record()) and (entries := record.arms)):
        raise UserError(f"{run} holds no run. Give the folder that a sweep has written.")
    if (name := arm or next(iter(entries))) not in entries:
        raise UserError(f"{run} has no arm {name!r}. {suggest(name, entries)}")
    spec = entries[name].spec
    if spec.objects or spec.backbone.tune or spec.backbone.name == PIXELS:
        raise UserError(f"The arm {name} has no frozen backbone's features. Choose another with --arm.")
    return entries[name]


def _plan_of(entry: ArmRecord, cache: str | Path | None) -> ArmPlan:
    """That of the simplest method, on the arm's data and backbone."""
    spec, identity = Arm.model_validate(entry.spec.as_json()), entry.identity
    keys = spec.model_dump(mode="json", include={"data", "backbone"}, exclude_defaults=True)
    arm = {**keys, "method": "ridge", "precision": identity["precision"]}
    plan = ready_arm({"arms": {"features": arm}}, None, cache=str(cache) if cache else None)
    is_same_data = identity["data.content"] == plan.data.key
    if not is_same_data or identity["backbone.revision"] != plan.model.revision:
        what = "backbone" if is_same_data else "data"
        raise UserError(
            f"The {what} has changed since the run, so these would be other features. Restore it."
        )
    return plan


def _arrays(plan: ArmPlan) -> Arrays:
    """Without the copies that the run has left out."""
    data, description = plan.data, plan.data.description
    shards = [shard for group in data.shards[: len(description.groups)] for shard in group]
    tables = [data.stored.read(shard, ["id", "label", "supervised", "concepts"]) for shard in shards]
    stored = {key: np.concatenate([table[key] for table in tables]) for key in tables[0]}
    sizes, ids = [shard.rows for shard in shards], stored["id"]
    groups, splits = (
        np.repeat([getattr(shard, key) for shard in shards], sizes) for key in ("group", "split")
    )
    features = np.empty((len(ids), *plan.shapes["pooled"][0]), np.float32)
    FeatureReader(plan.features.folder, shards).read("pooled", ids, features)

    rows: Arrays = {"features": features, "split": splits}
    names: Arrays = {"benchmark": np.array([True])} if description.is_benchmark else {}
    if description.kind == "binary":
        rows |= {"labels": stored["label"], "task": groups, "supervised": stored["supervised"]}
        names["task_names"] = np.array(description.groups)
    else:
        classes = list(dict.fromkeys(description.groups))
        rows |= {"labels": np.array([classes.index(name) for name in description.groups])[groups]}
        rows |= _of_classes(plan, groups) | _ties(plan, ids, splits)
        names["class_names"] = np.array(classes)
    if description.concepts:
        rows["concepts"], names["concept_names"] = (
            stored["concepts"].astype(np.int8),
            np.array(description.concepts),
        )
    is_kept = ~np.isin(ids, plan.stream.left_out)
    return {key: values[is_kept] for key, values in rows.items()} | names


def _of_classes(plan: ArmPlan, groups: np.ndarray) -> Arrays:
    """Each sample's domain or experience, where the data has those."""
    description = plan.data.description
    if description.domains:
        return {"domain": np.array(description.domains)[groups]}
    arrivals = {group: number for number, classes in enumerate(description.experiences) for group in classes}
    return {"experience": np.array([arrivals[group] for group in groups.tolist()])} if arrivals else {}


def _ties(plan: ArmPlan, ids: np.ndarray, splits: np.ndarray) -> Arrays:
    """A group for each set of samples that are not independent. A benchmark's copies may lie in several splits."""
    if not (firsts := ties_of(plan.data.census())):
        return {}
    pairs = zip(ids.tolist(), splits.tolist(), strict=True)
    return {"group": np.array([f"{split} {firsts.get(each, each)}" for each, split in pairs])}
