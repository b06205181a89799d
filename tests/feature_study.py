"""An experiment on given features, which needs no backbone: six classes that overlap, so that accuracies differ."""

import numpy as np

from tests.without_ray import sweep_here

STUDY = """
data: {source: folder, path: features.npz, experiences: 3, reorder: true}
seeds: 2
arms:
  ridge: {method: ridge, space: {alpha: [0.01, 30]}}
  er: {method: er, epochs: 2, batch_size: 8, space: {lr: [1e-9, 0.02]}}
"""


def write_study(home, text=STUDY, seed=0):
    rng, labels = np.random.default_rng(seed), np.repeat(np.arange(6), 40)
    home.mkdir(exist_ok=True)
    features = rng.normal(size=(6, 8))[labels] + rng.normal(size=(len(labels), 8))
    np.savez(home / "features.npz", features=features.astype(np.float32), labels=labels)
    (home / "study.yaml").write_text(text)
    return home


def sweep(home, out, **options):
    usual = {"cache": home / "cache", "until": "final", "quiet": True}
    return sweep_here(options.pop("experiment", home / "study.yaml"), out=home / out, **usual | options)
