"""The detector and its views on annotated renders, and what an image costs beside the bare detector.

python -m benchmarks.renders FOLDER

FOLDER has the images and `objects.csv`, with the columns file, x, y, shape and size.
"""

import csv
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from scipy.optimize import linear_sum_assignment
from transformers import AutoModelForZeroShotObjectDetection, AutoProcessor

from datagen.features.backbones.hub import resolve
from datagen.features.objects.extractor import Arrays, ObjectExtractor
from datagen.features.objects.pinning import pin
from datagen.features.objects.reading import Reading
from datagen.features.objects.spec import UNITS, WORDS, Objects
from trainables.explanations import SeenObject
from trainables.rules.config import ObjectRulesConfig
from trainables.rules.method import ObjectRules
from trainables.task import Vocabulary

_SPEC = Objects(
    finder="detector",
    views=("colour", "perspective", "look"),
    words={"shape": ("cube", "sphere", "cylinder")},
)
_TIMED_EVERY = 6

Truth = dict[str, str]


def seen_in(arrays: Arrays) -> list[list[SeenObject]]:
    inputs = {kind: torch.from_numpy(values).float() for kind, values in arrays.items()}
    method = ObjectRules(ObjectRulesConfig(), {kind: tuple(own.shape[1:]) for kind, own in inputs.items()})
    method.grow(Vocabulary("binary", (), object_words=_SPEC.words))
    method.discover_in(inputs)
    return method.seen_objects(inputs)


def matched(seen: list[SeenObject], truths: list[Truth], side: int) -> list[tuple[SeenObject, Truth]]:
    """One to one. A box must hold its object's true centre."""
    boxes = np.reshape([each.box for each in seen], (-1, 1, 4)) * side / UNITS
    points = np.array([[float(each["x"]), float(each["y"])] for each in truths])
    holds = ((boxes[..., :2] <= points) & (points <= boxes[..., 2:])).all(2)
    distances = np.linalg.norm((boxes[..., :2] + boxes[..., 2:]) / 2 - points, axis=2)
    pairs = zip(*linear_sum_assignment(np.where(holds, distances, 1e6)), strict=True)
    return [(seen[box], truths[point]) for box, point in pairs if holds[box, point]]


def purity(found: list[str], true: list[str]) -> float:
    """Each concept counts as its commonest true value. An unknown object is wrong."""
    counts = Counter(zip(found, true, strict=True))
    return sum(max(counts[own, each] for each in set(true)) for own in set(found) - {"unknown"}) / len(true)


def extract_and_time(images: list[Image.Image]) -> tuple[Arrays, float]:
    """Also the cost of an image, in passes of the bare detector. Those are timed in between."""
    spec = pin(_SPEC, resolve)
    name, extractor = spec.models["finder"].name, ObjectExtractor(spec, None)
    processor, model = (
        AutoProcessor.from_pretrained(name),
        AutoModelForZeroShotObjectDetection.from_pretrained(name),
    )
    found, bare, started = [], [], time.process_time()
    for number, image in enumerate(images):
        found += extractor.find([image])
        if number % _TIMED_EVERY == 0:
            before = time.process_time()
            with torch.inference_mode():
                model(**processor(text=[["a photo of an object"]], images=[image], return_tensors="pt"))
            bare.append(time.process_time() - before)
    # As many crops are scored for each image as in `clevr-hans` on 60 images a class.
    arrays = Reading(extractor, spec.words_sample * len(images) // 60, ()).describe(images, found)
    return arrays, float((time.process_time() - started - sum(bare)) / len(images) / np.mean(bare))


def main(folder: Path) -> None:
    torch.set_num_threads(1)
    truths: dict[str, list[Truth]] = {}
    for row in csv.DictReader((folder / "objects.csv").read_text().splitlines()):
        truths.setdefault(row["file"], []).append(row)
    images = [Image.open(next(folder.rglob(name))).convert("RGB") for name in truths]
    arrays, cost = extract_and_time(images)
    seen = seen_in(arrays)
    pairs = [
        pair
        for each in zip(seen, truths.values(), images, strict=True)
        for pair in matched(*each[:2], max(each[2].size))
    ]
    boxes, objects = sum(map(len, seen)), sum(map(len, truths.values()))
    print(f"precision {len(pairs) / boxes:.3f}, recall {len(pairs) / objects:.3f}")
    for view, column in (("shape", "shape"), ("look", "shape"), ("size", "size")):
        found, true = [each.concepts[view] for each, _ in pairs], [each[column] for _, each in pairs]
        shuffled = np.random.default_rng(0).permutation(found).tolist()
        right = f", {np.mean(np.equal(found, true)):.3f} rightly named" if set(true) <= set(found) else ""
        print(
            f"{view}: {len(set(found) - {'unknown'})} concepts, {purity(found, true):.3f} pure in {column} "
            f"(shuffled: {purity(shuffled, true):.3f}){right}"
        )
    scored = (~np.isnan(arrays[f"{WORDS}shape"][..., 0])).sum()
    print(f"An image costs {cost:.2f} passes of the bare detector, with words scored on {scored} crops.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
