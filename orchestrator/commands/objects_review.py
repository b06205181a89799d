"""What a finder and its views make of a sample of images, as a sheet and as a table to edit."""

import csv
import io
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image

from datagen.common.errors import UserError
from datagen.common.plugins import search_also
from datagen.features.backbones.hub import resolve
from datagen.features.objects.extractor import Arrays, ObjectExtractor
from datagen.features.objects.labels import PLACE
from datagen.features.objects.pinning import pin
from datagen.features.objects.reading import Reading, unused_labels
from datagen.features.objects.review import warnings_about
from datagen.features.objects.spec import UNITS, Objects, PinnedObjects
from datagen.files.images import ORIGIN
from datagen.files.listing import printable
from datagen.manifest.scene_tables import HEADINGS
from datagen.storage.folder import Folder, write_file
from datagen.tables.writing import no_formula
from orchestrator.commands.explain_heatmaps import write_picture
from orchestrator.commands.objects_tables import symbol_tables
from orchestrator.experiment.files import read_overrides
from orchestrator.experiment.validating import validated
from orchestrator.model.pictures import listed, open_image
from trainables.evaluation.object_sheet import SIDE, Tile, object_sheet
from trainables.explanations import SeenObject
from trainables.rules.config import ObjectRulesConfig
from trainables.rules.method import ObjectRules
from trainables.samples import Inputs
from trainables.task import Vocabulary


@dataclass
class _Sample:
    """The images that could be read."""

    files: list[Path] = field(default_factory=list)
    sizes: list[tuple[int, int]] = field(default_factory=list)
    thumbnails: list[Image.Image] = field(default_factory=list)
    arrays: list[Arrays] = field(default_factory=list)
    are_refused: list[bool] = field(default_factory=list)


class Files(NamedTuple):
    """What to write: `--out`, `--table` and `--tables`."""

    sheet: Path
    labels: Path | None
    tables: Path | None

    def check_free(self, overwrite: bool) -> None:
        for name in HEADINGS if self.tables else ():
            _check_free("--tables", Path(str(self.tables), name), (".csv",), overwrite)
        _check_free("--out", self.sheet, (".png", ".jpg", ".webp", ".pdf"), overwrite)
        if self.labels:
            _check_free("--table", self.labels, (".csv",), overwrite)


def show_objects(images: Path, assignments: Sequence[str], count: int, files: Files, overwrite: bool) -> None:
    out, table, tables = files
    files.check_free(overwrite)
    spec = pin(_spec(assignments), resolve)
    sample, warnings = _read(_chosen(images, None if tables else count, spec), spec)
    for warning in warnings:
        print(warning, file=sys.stderr)
    method, inputs = _concepts(sample.arrays, spec)
    seen = method.seen_objects(inputs)
    root = Path(os.path.normpath((images if images.is_dir() else images.parent).absolute()))
    titles = [printable(os.path.relpath(file, root)) for file in sample.files]
    tiles = list(map(Tile, titles, sample.thumbnails, seen, sample.are_refused))
    shown = np.sort(np.random.default_rng(0).permutation(len(tiles))[: count if tables else None])
    write_picture(object_sheet([tiles[at] for at in shown]), out, "--out")
    if tables:
        kept = [at for at, is_refused in enumerate(sample.are_refused) if not is_refused]
        for name, text in symbol_tables(titles, kept, seen, method.scenes(inputs)).items():
            write_file(tables / name, text.encode(), "--tables")
    if table:
        write_file(table, _table(sample, seen, table.absolute().parent), "--table")
    where = " and ".join(map(str, filter(None, files)))
    print(f"Objects: {sum(map(len, seen)):,}. Images: {len(seen):,}. They are in {where}.")


def _check_free(flag: str, file: Path, suffixes: Sequence[str], overwrite: bool) -> None:
    if file.suffix.lower() not in suffixes:
        raise UserError(f"{flag} {file}: the name must end in {' or '.join(suffixes)}.")
    if file.exists() and not overwrite:
        raise UserError(f"{file} exists. Give {flag} another name, or add --overwrite.")
    Folder(file.parent).check_writable(flag)


def _spec(assignments: Sequence[str]) -> Objects:
    search_also([Path.cwd()])
    settings = read_overrides([f"objects.{each.removeprefix('objects.')}" for each in assignments])
    spec = validated(
        Objects, {each.key.removeprefix("objects."): each.value for each in settings}, lambda _: "--set"
    )
    if spec.crops:
        raise UserError("--set: `crops` needs an arm's backbone. Add `look` to `views` instead.")
    return spec


def _chosen(images: Path, count: int | None, spec: PinnedObjects) -> list[Path]:
    """A random sample, and every image that has a labelled object."""
    if not images.exists():
        raise UserError(f"{images} does not exist. Give a folder of images.")
    files = [Path(os.path.normpath(Path(str(each)).absolute())) for each in listed(images)]
    drawn = (files[at] for at in np.random.default_rng(0).permutation(len(files))[:count])
    return sorted({*drawn, *(Path(each.file) for each in spec.labelled)})


def _read(files: Sequence[Path], spec: PinnedObjects) -> tuple[_Sample, list[str]]:
    """One image at a time is held at its full size. The words are scored on a few objects of each."""
    extractor = ObjectExtractor(spec, None, device="cuda" if torch.cuda.is_available() else "cpu")
    sample, problems, readings = _Sample(), [], []
    for file in files:
        try:
            image = open_image(file)
        except UserError as error:
            problems.append(str(error))
            continue
        image.info[ORIGIN] = printable(file.as_posix())
        readings.append(reading := Reading(extractor, -(-spec.words_sample // len(files)), spec.labelled))
        sample.arrays.append(reading.describe([image], extractor.find([image])))
        sample.are_refused.append(bool(reading.tallies[0].refusal))
        sample.files.append(file)
        sample.sizes.append(image.size)
        image.thumbnail((SIDE, SIDE))
        sample.thumbnails.append(image)
    if not sample.files:
        raise UserError("\n".join(["No image could be read.", *problems]))
    tallies = [each for reading in readings for each in reading.tallies]
    used = [line for reading in readings for line in reading.used_lines]
    return sample, [*problems, *warnings_about([tallies]), *unused_labels(spec.labelled, used)]


def _concepts(arrays: Sequence[Arrays], spec: PinnedObjects) -> tuple[ObjectRules, Inputs]:
    """As `objects-rules` would find them in these images alone."""
    inputs = {
        kind: torch.from_numpy(np.concatenate([each[kind] for each in arrays])).float() for kind in arrays[0]
    }
    method = ObjectRules(
        ObjectRulesConfig(), {kind: tuple(array.shape[1:]) for kind, array in inputs.items()}
    )
    method.grow(Vocabulary("binary", (), object_words=spec.named))
    method.discover_in(inputs)
    return method, inputs


def _table(sample: _Sample, seen: Sequence[Sequence[SeenObject]], folder: Path) -> bytes:
    views = next((list(each.concepts) for objects in seen for each in objects), [])
    writer = csv.writer(text := io.StringIO())
    writer.writerow([*PLACE, *views])
    for file, size, objects in zip(sample.files, sample.sizes, seen, strict=True):
        for each in objects:
            centre = np.reshape(each.box, (2, 2)).mean(0) * max(size) / UNITS
            name = no_formula(printable(Path(os.path.relpath(file, folder)).as_posix()))
            writer.writerow([name, *centre.astype(int).tolist(), *map(no_formula, each.concepts.values())])
    return text.getvalue().encode()
