"""Writes the folder format of the public KANDY generator."""

import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from datagen.errors import UserError
from datagen.source import SPLITS, Sample

COLUMNS = ("filename", "task_id", "label", "supervised", "symbol")


def write_task(out: Path, index: int, samples: Iterable[Sample]) -> None:
    """Writes one task's images as `<split>/<index>/<nnnn>.png`. Tasks may be written in parallel."""
    with _writing(out):
        for filename, sample in _filenames(index, samples):
            path = out / sample.split / filename
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(sample.image)


def write_annotations(
    out: Path, tasks: Sequence[Sequence[Sample]], names: Sequence[str], notes: Iterable[str]
) -> None:
    """Writes each split's `annotations.csv`, and `stats.txt`. The samples' images are not used."""
    with _writing(out):
        for split in SPLITS:
            (out / split).mkdir(parents=True, exist_ok=True)
            with (out / split / "annotations.csv").open("w", encoding="utf-8", newline="") as file:
                table = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
                table.writerow(COLUMNS)
                table.writerows(
                    (
                        filename,
                        index,
                        int(sample.label),
                        int(sample.supervised),
                        repr(json.loads(sample.scene)),
                    )
                    for index, samples in enumerate(tasks)
                    for filename, sample in _filenames(index, samples)
                    if sample.split == split
                )
        (out / "stats.txt").write_text(
            "\n".join([*_statistics(tasks, names), *notes]) + "\n", encoding="utf-8"
        )


def _filenames(index: int, samples: Iterable[Sample]) -> Iterator[tuple[str, Sample]]:
    counts = dict.fromkeys(SPLITS, 0)
    for sample in samples:
        yield f"{index}/{counts[sample.split]:04d}.png", sample
        counts[sample.split] += 1


def _statistics(tasks: Sequence[Sequence[Sample]], names: Sequence[str]) -> Iterator[str]:
    for index, (name, samples) in enumerate(zip(names, tasks, strict=True)):
        yield f"Task {index}: {name}"
        for split in SPLITS:
            own = [sample for sample in samples if sample.split == split]
            positive, supervised = sum(s.label for s in own), sum(s.supervised for s in own)
            yield f"  {split}: {len(own)} samples, {positive} positive, {supervised} supervised"


@contextmanager
def _writing(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"Cannot write to {out} ({error.strerror}). Choose another folder.") from None
