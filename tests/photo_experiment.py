"""A photo experiment that runs in seconds: a folder of class folders, a concept file and tiny encoders."""

import json

import numpy as np
from PIL import Image

from tests.tiny_text_models import tiny_clip_with_text

CLASSES = {
    "apple": ((220, 30, 30), ["red", "round", "a fruit"]),
    "banana": ((230, 220, 40), ["yellow", "a fruit"]),
    "cloud": ((240, 240, 240), ["white", "in the sky"]),
    "frog": ((30, 180, 40), ["green", "a=b"]),
    "night": ((10, 10, 30), ["dark", "in the sky"]),
    "sea": ((20, 60, 220), ["blue", "wet"]),
}

EXPERIMENT = """
data: {source: folder, path: my photos, experiences: 3, val_size: 2}
concepts: {file: concepts.json}
backbone: {name: ./clip, aligned: true, tokens: 2}
text: ./clip
search: {tasks: 2}
seeds: 1
fixed: {epochs: 20, batch_size: 16, lr: 0.01, buffer.per_class: 3}
arms:
  mc2: {method: mc2, attention: linear, width: 16, heads: 2, probe: {epochs: 20, lr: 0.05, corrected: true}}
  iciap: {method: cbm, all_concepts: true}
  labo: {method: labo, similarity: cosine}  # The random towers give vectors too short for dot products.
  ncm: {method: ncm}
"""


def write_photos(folder, per_class=12):
    rng = np.random.default_rng(0)
    for name, (colour, _) in CLASSES.items():
        (folder / name).mkdir(parents=True)
        for index in range(per_class):
            pixels = (np.array(colour) + rng.normal(0, 12, (32, 32, 3))).clip(0, 255).astype(np.uint8)
            Image.fromarray(pixels).save(folder / name / f"{index}.png")
    return folder


def write_photo_experiment(home):
    write_photos(home / "my photos")
    tiny_clip_with_text(home / "clip")
    (home / "concepts.json").write_text(
        json.dumps({name: concepts for name, (_, concepts) in CLASSES.items()})
    )
    (home / "colours.yaml").write_text(EXPERIMENT)
    return home / "colours.yaml"
