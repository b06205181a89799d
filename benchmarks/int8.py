"""What `precision: int8` saves and changes, on validation images that are embedded in both precisions.

    python -m benchmarks.int8 RUN CACHE > benchmarks/results/NAME.json

The run's `ridge` names the images from each kind of features. The two are timed in turns, on one thread.
"""

import json
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import torch

from datagen.features.backbones.extractor import Extractor
from datagen.features.backbones.loading import Precision
from datagen.files.images import decode
from datagen.storage.data_set import StoredData
from datagen.storage.folder import Folder
from orchestrator import load_model
from orchestrator.run_folder.results_json import Results

_IMAGES = 600
_PRECISIONS: tuple[Precision, ...] = ("float32", "int8")


def main(run: str, cache: str) -> None:
    torch.set_num_threads(1)
    saved = load_model(run, "ridge").saved
    arm = Results.model_validate_json((Path(run) / "results.json").read_bytes()).arms["ridge"]
    data, card = StoredData(Folder(cache) / "data" / arm.data), saved.card
    extractors = {each: Extractor([card.backbone], card.revision, precision=each) for each in _PRECISIONS}
    features: dict[str, list[np.ndarray]] = {each: [] for each in _PRECISIONS}
    seconds: Counter[str] = Counter()
    for group in range(len(card.outputs)):
        held_out = [sample for sample in data.samples(group) if sample.split == "val"]
        images = [decode(sample.image, sample.scene) for sample in held_out[: _IMAGES // len(card.outputs)]]
        for precision, extract in extractors.items():
            start = time.process_time()
            features[precision].append(extract(images)[0]["pooled"])
            seconds[precision] += time.process_time() - start  # type: ignore[assignment]
    exact, rounded = (torch.from_numpy(np.concatenate(features[each])) for each in _PRECISIONS)
    answers = [saved.method.predict({"pooled": each}).logits.argmax(1) for each in (exact, rounded)]
    found = {
        "images": len(exact),
        "speed_up": seconds["float32"] / seconds["int8"],
        "cosine": torch.cosine_similarity(exact, rounded).mean().item(),
        "answers_changed": int((answers[0] != answers[1]).sum()),
    }
    print(json.dumps(found, indent=2))


if __name__ == "__main__":
    main(*sys.argv[1:])
