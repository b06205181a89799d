"""Whether a concept's heatmap points at the part of the bird that it names: a test of the MC² paper's Figure 3.

    python -m benchmarks.parts RUN_OF_CUB200_VIT FOLDER_CUB_200_2011 > benchmarks/results/parts.json

Each test image is asked for its class's attributes that name a visible part. A map hits if its peak lies within
`_REACH` of that part. The paper shows single heads, so each part also gets its best head on training images.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from orchestrator import Model, load_model
from trainables.mc2.method import MC2

_REACH = 0.15
"""As a share of the image's side."""
_IMAGES = 150
"""Of each split."""
_PARTS = {
    "back": (1,),
    "bill": (2,),
    "belly": (3,),
    "breast": (4,),
    "crown": (5,),
    "forehead": (6,),
    "eye": (7, 11),
    "leg": (8, 12),
    "wing": (9, 13),
    "nape": (10,),
    "tail": (14,),
    "throat": (15,),
}
"""The numbers in `parts.txt`, by the word in an attribute's name."""


@dataclass(frozen=True)
class Bird:
    file: Path
    label: int
    places: dict[str, np.ndarray]
    """For each visible part, [1 or 2, 2]: its places across and down the image, from 0 to 1."""

    def is_hit(self, part: str, point: np.ndarray) -> bool:
        return bool(np.linalg.norm(self.places[part] - point, axis=1).min() <= _REACH)


def birds(root: Path, training: bool) -> Iterator[Bird]:
    """The same few, drawn at random. A photograph of its box's size has been cropped to that."""
    files = dict(line.split() for line in (root / "images.txt").read_text().splitlines())
    splits, labels, boxes = (
        np.loadtxt(root / name)[:, 1:]
        for name in ("train_test_split.txt", "image_class_labels.txt", "bounding_boxes.txt")
    )
    parts = np.loadtxt(root / "parts" / "part_locs.txt")[:, 2:].reshape(len(files), -1, 3)
    for row in np.random.default_rng(0).permutation(np.flatnonzero(splits[:, 0] == training))[:_IMAGES]:
        size = np.array(Image.open(file := root / "images" / files[str(row + 1)]).size)
        origin = boxes[row, :2] if (size <= boxes[row, 2:] + 1).all() else 0
        of_part = {part: parts[row, np.subtract(numbers, 1)] for part, numbers in _PARTS.items()}
        places = {part: (each[each[:, 2] > 0, :2] - origin) / size for part, each in of_part.items()}
        yield Bird(file, int(labels[row, 0]) - 1, {part: each for part, each in places.items() if len(each)})


def peak(heatmap: np.ndarray) -> np.ndarray:
    """The middle of its highest cell, across and down, from 0 to 1."""
    down, across = np.unravel_index(heatmap.argmax(), heatmap.shape)
    return (np.array([across, down]) + 0.5) / heatmap.shape[::-1]


def _questions(model: Model, bird: Bird) -> dict[str, str]:
    """The part that each of the class's concepts names, if that is visible."""
    table = model.saved.vocabulary.table
    assert table is not None
    listed = [name for name, has in zip(model.concepts, table[bird.label], strict=True) if has]
    return {name: part for name in listed for part in bird.places if part in name.partition(":")[0].split()}


def _by_head(model: Model, bird: Bird, concepts: Sequence[str]) -> np.ndarray:
    """[concepts, heads, side, side]"""
    method, columns = model.saved.method, [model.concepts.index(name) for name in concepts]
    assert isinstance(method, MC2)
    with torch.no_grad():
        patches = method.attention_by_head(model.predictor.inputs(bird.file))[0, :, columns, 1:]
    side = round(patches.shape[2] ** 0.5)
    return patches.transpose(0, 1).unflatten(2, (side, side)).numpy()


def _best_heads(model: Model, training: Sequence[Bird]) -> dict[str, int]:
    hits = defaultdict(list)
    for bird in training:
        asked = _questions(model, bird)
        for part, heads in zip(asked.values(), _by_head(model, bird, list(asked)), strict=True):
            hits[part].append([bird.is_hit(part, peak(head)) for head in heads])
    return {part: int(np.mean(rows, 0).argmax()) for part, rows in hits.items()}


def main(run: str, folder: str) -> None:
    mc2, cbm = load_model(run, "mc2-5"), load_model(run, "cbm-5")
    training = list(birds(Path(folder), training=True))
    best = _best_heads(mc2, training)
    usual = {part: np.median([b.places[part][0] for b in training if part in b.places], 0) for part in _PARTS}
    rates, questions = defaultdict(list), 0
    for bird in birds(Path(folder), training=False):
        if not (asked := _questions(mc2, bird)):
            continue
        attention, grad_cam = _by_head(mc2, bird, list(asked)), cbm.heatmaps(bird.file, list(asked))
        assert grad_cam is not None
        parts, questions = list(asked.values()), questions + len(asked)
        points = {
            "MC², all heads": [peak(heads.mean(0)) for heads in attention],
            "MC², the part's best head": [
                peak(h[best[part]]) for h, part in zip(attention, parts, strict=True)
            ],
            "Grad-CAM on the CBM": [peak(heatmap) for heatmap in grad_cam],
            "Always the centre": [np.array([0.5, 0.5])] * len(parts),
            "Always the part's usual place": [usual[part] for part in parts],
        }
        for name, pointed in points.items():
            rates[name].append(np.mean(list(map(bird.is_hit, parts, pointed))))
    hits = {
        name: {"mean": np.mean(each), "error": np.std(each, ddof=1) / len(each) ** 0.5}
        for name, each in rates.items()
    }
    images = len(rates["Always the centre"])
    print(json.dumps({"images": images, "questions": questions, "reach": _REACH, "hits": hits}, indent=2))


if __name__ == "__main__":
    main(*sys.argv[1:])
