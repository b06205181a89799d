"""What one class order of each closed-form arm costs from cached features, and whether scikit-learn agrees.

    python -m benchmarks.closed_form RUN CACHE EXPERIMENT [THE SWEEP'S OTHER FLAGS] > benchmarks/results/NAME.json

A cost is that of a whole command with the config that RUN chose: its start, checkpoints, metrics and report too,
and the one trial that every sweep runs, on one experience.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.linear_model import RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.preprocessing import normalize

from benchmarks.cost import measure
from orchestrator.pipeline.feature_export import export_features
from orchestrator.run_folder.results_json import ArmResults, Results

_ARMS = ("ncm", "ridge", "fecam", "grounded", "ranpac", "concil")


def cost(name: str, arm: ArmResults, flags: list[str]) -> dict[str, float]:
    chosen = [f"--set={key}={json.dumps(arm.seeds[0].config[key])}" for key in arm.search.space]
    with tempfile.TemporaryDirectory() as out:
        once = ["--arm", name, "--seeds", "1", "--set=search.tasks=1", "--in-process", "--out", f"{out}/run"]
        found = measure([sys.executable, "-m", "orchestrator.sweep", *flags, *once, *chosen], quiet=True)
    if found.exit_code:
        sys.exit(found.exit_code)
    return {"cpu_seconds": round(found.cpu, 1), "gigabytes": round(found.memory / 1e9, 2)}


def by_scikit_learn(results: Results, run: str, cache: str) -> dict[str, dict[str, float | None]]:
    """The last accuracy of the first class order, which is that of one fit to all the training data."""
    with tempfile.TemporaryDirectory() as folder:
        export_features(run, file := Path(folder) / "features.npz", arm="ridge", cache=cache)
        arrays = dict(np.load(file))
    ridge, ncm = (results.arms[name].seeds[0] for name in ("ridge", "ncm"))
    (train, classes), (test, true) = (
        (arrays["features"][rows].astype(float), arrays["labels"][rows])
        for rows in (arrays["split"] == "train", arrays["split"] == results.arms["ridge"].evaluated_on)
    )
    by_ridge = RidgeClassifier(ridge.config["alpha"] * train.var(0).sum()).fit(train, classes)
    is_cosine = ncm.config["normalise"]
    means = NearestCentroid().fit(normalize(train) if is_cosine else train, classes)
    by_mean = KNeighborsClassifier(1, metric="cosine" if is_cosine else "euclidean")
    by_mean.fit(means.centroids_, means.classes_)
    return {
        name: {"ours": ours.metrics["last_accuracy"], "theirs": theirs.score(test, true)}
        for name, ours, theirs in (("ridge", ridge, by_ridge), ("ncm", ncm, by_mean))
    }


def main(run: str, cache: str, *flags: str) -> None:
    results = Results.model_validate_json((Path(run) / "results.json").read_bytes())
    arms = {name: results.arms[name] for name in _ARMS if name in results.arms}
    costs = {name: cost(name, arm, [*flags, "--cache", cache]) for name, arm in arms.items()}
    print(json.dumps({"costs": costs, "scikit_learn": by_scikit_learn(results, run, cache)}, indent=2))


if __name__ == "__main__":
    main(*sys.argv[1:])
