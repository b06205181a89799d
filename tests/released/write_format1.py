"""Writes `format1.tar.xz`: two run folders and their cache, as release c99f552 stored them.

It only works with that release on PYTHONPATH: `python write_format1.py FOLDER`.
"""

import json
import os
import shutil
import sys
from importlib import import_module
from pathlib import Path

from archives import pack

from orchestrator import run_sweep
from tests.photo_experiment import CLASSES, write_photos
from tests.tiny_text_models import tiny_clip_with_text

# Models are named without a slash, so that no absolute path gets into a key.
KANDY = """
data: {source: kandy, curriculum: kandy2, tasks: 4, train_size: 12, val_size: 4, test_size: 4}
backbone: clip
precision: float32
search: {tasks: 2}
seeds: 2
arms:
  cem:
    method: cem
    fixed: {concepts: 4, embedding: 2, epochs: 3, batch_size: 6, buffer: {size: 8, batch: 4}}
    space: {lr: [0.01, 0.03, 0.003]}
    search: {trials: 2}
  ridge: {method: ridge, seeds: 1}
  own: {method: "replay_mlp:ReplayMLP", hidden: 4, epochs: 2, keep: 2, seeds: 1}
"""
PHOTOS = """
data: {source: folder, path: photos, experiences: 3, val_size: 2}
concepts: {file: concepts.json}
backbone: {name: clip, aligned: true, tokens: 2}
text: clip
precision: float32
search: {tasks: 2}
seeds: 1
fixed: {epochs: 3, batch_size: 8, lr: 0.01, buffer.per_class: 2}
arms:
  mc2: {method: mc2, attention: linear, width: 8, heads: 2, layers: 1}
  mc2-plus: {method: mc2-plus}
  cbm: {method: cbm}
  label-free-cbm: {method: label-free-cbm, elastic_net.iterations: 20}
  labo: {method: labo}
  ncm: {method: ncm}
  ridge: {method: ridge, space: {alpha: [1, 10]}, search: {trials: 1}}
"""


def stop_in_the_second_seed(_name, jobs, resources):
    def progress(status):
        if status["label"].endswith("seed-1") and status["done"] == 2:
            raise KeyboardInterrupt

    for job in jobs:
        import_module("trainables.runs").run_job(job, resources, progress)


def main(home):
    home.mkdir()
    os.chdir(home)
    tiny_clip_with_text(home / "clip")
    write_photos(home / "photos", per_class=8)
    shutil.copy(Path(sys.modules["orchestrator"].__file__).parents[1] / "examples" / "replay_mlp.py", home)
    Path("concepts.json").write_text(json.dumps({name: own for name, (_, own) in CLASSES.items()}))
    Path("kandy.yaml").write_text(KANDY)
    Path("photos.yaml").write_text(PHOTOS)

    run_sweep("photos.yaml", cache="cache")
    run_sweep("kandy.yaml", cache="cache", arms=["ridge", "own"])
    run_sweep("kandy.yaml", cache="cache", until="search")
    shutil.copytree("runs/kandy", "whole")
    Path("kandy-when-finished.json").write_text(
        json.dumps(run_sweep("kandy.yaml", cache="cache", out="whole", until="final").results)
    )
    shutil.rmtree("whole")
    import_module("trainables.launcher").train = stop_in_the_second_seed
    import_module("orchestrator.compute").Compute.connect = lambda _: None
    import_module("orchestrator.compute").Compute.slots = lambda *_: 1
    try:
        run_sweep("kandy.yaml", cache="cache")
    except KeyboardInterrupt:
        print("The KANDY run is stopped.")

    predictions = {
        f"{run}/{arm}": import_module("orchestrator")
        .load_model(f"runs/{run}", arm)
        .predict("photos/frog/0.png")
        for run in ("kandy", "photos")
        for arm in json.loads(Path(f"runs/{run}/run.json").read_text())["arms"]
    }
    Path("frog-predictions.json").write_text(json.dumps({k: v[0].tolist() for k, v in predictions.items()}))
    pack("format1")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
