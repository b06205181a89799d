"""Writes `format3.tar.xz`: runs, models and a cache as release 3ff4097 stored them, and their answers.

It only works with that release on PYTHONPATH: `python write_format3.py FOLDER`.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
from answers3 import QUESTIONS
from archives import pack
from PIL import Image

from orchestrator import load_model, run_sweep
from tests.photo_experiment import CLASSES
from tests.scenes import BLUE, GREEN, RED, picture
from tests.tiny_text_models import tiny_clip_with_text

# Models are named without a slash, so that no absolute path gets into a key.
WIDE = """
data: {source: folder, path: photos, experiences: 2, val_size: 2}
concepts: {file: concepts.json}
backbone: {name: clip, aligned: true}
text: clip
precision: float32
seeds: 1
fixed: {epochs: 3, batch_size: 8, lr: 0.01}
arms:
  ridge: {method: ridge, space: {alpha: [1, 10]}}
  labo: {method: labo}
  cbm: {method: cbm, buffer.per_class: 2}
  concil: {method: concil, to_concepts.units: 20, to_classes.units: 20}
  fecam: {method: fecam}
  grounded: {method: grounded}
  processor: {method: ncm, backbone.processor: true}
  joint: {method: er, setting: joint, buffer.size: 8}
"""
FOLDS = """
data: {source: folder, path: photos, experiences: 2, val_size: 2, folds: 2}
backbone: {name: clip}
precision: float32
seeds: 1
arms:
  ridge: {method: ridge, space: {alpha: [1, 10]}}
"""
WORDS = """
data: {path: scenes}
objects: {finder: plain, most: 6, words: {kind: [box, ball]}, words_model: clip, look_model: clip, look_size: 32}
precision: float32
seeds: 1
arms:
  rules: {method: objects-rules}
"""


def sweep(name, experiment):
    Path(f"{name}.yaml").write_text(experiment)
    run_sweep(f"{name}.yaml", cache="cache", in_process=True, until="final")


def write_wide_photos(folder, per_class, rng):
    """The sides have another class's colour, so a model that saw them would answer otherwise."""
    colours = [colour for colour, _ in CLASSES.values()]
    for name, colour, beside in zip(CLASSES, colours, [*colours[1:], colours[0]], strict=True):
        (folder / name).mkdir(parents=True)
        for index in range(per_class):
            pixels = np.full((16, 32, 3), beside, float)
            pixels[:, 8:24] = colour
            noisy = (pixels + rng.normal(0, 40, pixels.shape)).clip(0, 255)
            Image.fromarray(noisy.astype(np.uint8)).save(folder / name / f"{index}.png")


def scene(rng, shapes, colours):
    tops = rng.integers(4, 70, len(shapes)).tolist()
    return picture(*zip(shapes, colours, (10, 80, 150), tops, (24,) * 3, strict=False))


def write_scenes(rng):
    """Two tasks on wide images: something is red, and something is round."""
    for split, count in (("train", 10), ("val", 2), ("test", 3)):
        for label, number in np.ndindex(2, count):
            shapes = rng.choice(["square", "circle"], 2).tolist()
            colours = [(GREEN, BLUE, RED)[at] for at in rng.integers(3, size=2)]
            drawn = {
                "red": scene(rng, shapes, [RED if label else GREEN, BLUE]),
                "round": scene(rng, ["circle" if label else "square", "square"], colours),
            }
            for task, image in drawn.items():
                (folder := Path("scenes", task, split, ("false", "true")[label])).mkdir(
                    parents=True, exist_ok=True
                )
                image.save(folder / f"{number}.png")
    Path("scene-probes").mkdir()
    for number in range(8):
        colours = [(GREEN, BLUE, RED)[at] for at in rng.integers(3, size=2)]
        scene(rng, rng.choice(["square", "circle"], 2).tolist(), colours).save(f"scene-probes/{number}.png")


def main(home):
    home.mkdir()
    os.chdir(home)
    rng = np.random.default_rng(0)
    tiny_clip_with_text(Path("clip"))
    write_wide_photos(Path("photos"), 10, rng)
    write_wide_photos(Path("probes"), 1, rng)
    write_scenes(rng)
    Path("new").mkdir()
    for name in ("night", "sea"):
        shutil.move(f"photos/{name}", "new")
    Path("concepts.json").write_text(json.dumps({name: own for name, (_, own) in CLASSES.items()}))
    for name, experiment in {"wide": WIDE, "folds": FOLDS, "words": WORDS}.items():
        sweep(name, experiment)
    load_model("runs/wide", "grounded").learn("new", "concepts.json", out="taught")
    Path("answers.json").write_text(json.dumps({name: ask() for name, ask in QUESTIONS.items()}))
    pack("format3")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
