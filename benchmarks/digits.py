"""Scenes of two handwritten digits, and a table that labels ten of each. The digits are scikit-learn's.

python -m benchmarks.digits OUT
orchestrator sweep scenes --data OUT/scenes --set objects.labels=OUT/labels.csv
"""

import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

_TASKS: dict[str, Callable[[int], bool]] = {
    "even sum": lambda total: total % 2 == 0,
    "sum of nine": lambda total: total == 9,
}
_SCENES = {"train": 100, "val": 50, "test": 100}
_LABELS, _SIDE, _DIGIT = 10, 128, 32


def draw(images: np.ndarray, digits: np.ndarray, out: Path) -> None:
    """`images` [n, height, width] are bytes of ink. No image serves twice."""
    rng, labelled, lines = np.random.default_rng(0), Counter[int](), ["file,x,y,digit"]
    unused = [rng.permutation(np.flatnonzero(digits == digit)).tolist() for digit in range(10)]
    for task, holds in _TASKS.items():
        for split, number in ((split, number) for split, count in _SCENES.items() for number in range(count)):
            while holds(sum(pair := rng.integers(10, size=2).tolist())) != bool(number % 2):
                pass
            file, scene = (
                f"scenes/{task}/{split}/{bool(number % 2)}/{number}.png",
                Image.new("L", (_SIDE, _SIDE), 255),
            )
            for half, digit in enumerate(pair):
                left, top = half * _SIDE // 2 + int(rng.integers(4, 28)), int(rng.integers(4, 92))
                ink = Image.fromarray(images[unused[digit].pop()]).resize(
                    (_DIGIT, _DIGIT), Image.Resampling.BICUBIC
                )
                scene.paste(0, (left, top), ink)
                if split == "train" and labelled[digit] < _LABELS:
                    down, across = np.unravel_index(np.asarray(ink).argmax(), (_DIGIT, _DIGIT))
                    lines.append(f"{file},{left + across},{top + down},{digit}")
                    labelled[digit] += 1
            (out / file).parent.mkdir(parents=True, exist_ok=True)
            scene.save(out / file)
    (out / "labels.csv").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    data = load_digits()
    draw((data.images * 255 / 16).astype(np.uint8), data.target, Path(sys.argv[1]))
