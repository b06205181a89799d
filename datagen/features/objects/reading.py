"""A run of images on its way to features: what a single image cannot tell is decided here."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from datagen.features.objects.extractor import Arrays, ObjectExtractor
from datagen.features.objects.review import Tally, tally
from datagen.features.objects.spec import UNITS, WORDS, LabelledObject
from datagen.files.images import ORIGIN
from datagen.protocol.found import Found


class Reading:
    """A refused image does not stop it. The words are scored on `sample` objects of the first images that have any.

    A labelled object has infinity as the score of its concept.
    """

    def __init__(self, extractor: ObjectExtractor, sample: int, labelled: Sequence[LabelledObject]) -> None:
        self._extractor, self._unscored, self._labelled = extractor, sample, labelled
        self.tallies: list[Tally] = []
        self.used_lines: list[int] = []
        """Those of the table of labels."""

    def describe(self, images: Sequence[Image.Image], found: Sequence[Found | str]) -> Arrays:
        found = self._extractor.within_limit(found)
        arrays = self._extractor.describe(images, found)
        self._extractor.score_words(images, found, arrays, self._unscored)
        tallies = list(map(tally, images, found))
        self._unscored = max(0, self._unscored - sum(each.objects for each in tallies))
        self.tallies += tallies
        for at, (image, objects) in enumerate(zip(images, found, strict=True)):
            if isinstance(objects, Found):
                self._write_labels(image, objects, {kind: values[at] for kind, values in arrays.items()})
        return arrays

    def _write_labels(self, image: Image.Image, found: Found, arrays: Arrays) -> None:
        ending = "/" + str(image.info.get(ORIGIN, "")).removeprefix("/")
        for label in (each for each in self._labelled if each.file.endswith(ending)):
            if (slot := object_at(found.boxes * UNITS / max(image.size), label.x, label.y)) is None:
                continue
            self.used_lines.append(label.line)
            for view, concept in label.concepts.items():
                arrays[WORDS + view][slot] = np.nan
                arrays[WORDS + view][slot, self._extractor.spec.named[view].index(concept)] = np.inf


def object_at(boxes: np.ndarray, x: float, y: float) -> int | None:
    """Of the boxes that hold the point, the one whose centre is nearest."""
    holding = np.flatnonzero(((boxes[:, :2] <= (x, y)) & (boxes[:, 2:] >= (x, y))).all(1))
    distances = np.linalg.norm((boxes[holding, :2] + boxes[holding, 2:]) / 2 - (x, y), axis=1)
    return int(holding[distances.argmin()]) if len(holding) else None


def unused_labels(labelled: Sequence[LabelledObject], used_lines: Sequence[int]) -> list[str]:
    """A sentence, or none."""
    if not (lines := sorted({each.line for each in labelled} - set(used_lines))):
        return []
    return [
        f"Of {len(labelled):,} labelled objects, {len(lines):,} are not used, because they lie in no training "
        f"image or in no box. The first is in line {lines[0]} of `objects.labels`."
    ]
