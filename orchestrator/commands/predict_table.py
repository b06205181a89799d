"""A model's answers for a folder of images, as a table."""

import io
import sys
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from datagen.common.errors import UserError
from datagen.files.listing import files_under, is_image, printable
from datagen.files.names import counted
from datagen.manifest.scene_tables import holds_scene_tables
from datagen.protocol.symbols import SymbolicScene
from datagen.storage.folder import Folder, write_file
from datagen.tables.writing import no_formula
from orchestrator.model.explanation import distinct
from orchestrator.model.model import Model
from orchestrator.model.pictures import Picture, listed
from orchestrator.model.predicting import Answers


def write_predictions(
    model: Model, images: Path, out: Path, overwrite: bool, refuse: float | None = None
) -> None:
    """Images that cannot be read are named, and are an error once the others' rows are written."""
    if out.suffix.lower() not in (".csv", ".parquet"):
        raise UserError(f"--out {out}: the name must end in .csv or .parquet.")
    _check_replaceable(out, overwrite)
    Folder(out.parent).check_writable("--out")
    files, root = listed(images), images if images.is_dir() else images.parent
    if images.is_dir() and not holds_scene_tables(images):
        _mention_other_files(images)
    answers = model.predictor.answers(files, refuse=refuse)
    for problem in answers.problems:
        print(problem, file=sys.stderr)
    if answers.rows:
        names = [_name_of(files[row], row, root) for row in answers.rows]
        _write(_table(model, names, answers, is_csv=out.suffix.lower() == ".csv"), out, overwrite)
        _mention_strange_objects(names, answers)
        print(f"1 row is in {out}." if len(names) == 1 else f"{len(names):,} rows are in {out}.")
    if refuse and answers.is_refused is not None:
        print(
            f"Refused: {answers.is_refused.sum():,}. Of its own classes' images, about {100 * refuse:g}% would be."
        )
    if answers.problems:
        raise UserError(f"{len(answers.problems):,} of the {len(files):,} images, named above, have no row.")


def _name_of(sample: Picture, row: int, root: Path) -> str:
    if isinstance(sample, SymbolicScene):
        return sample.name
    return printable(sample.relative_to(root).as_posix()) if isinstance(sample, Path) else str(row)


def _mention_strange_objects(names: list[str], answers: Answers) -> None:
    strange = [name for name, count in zip(names, answers.unknown_objects or (), strict=False) if count]
    for note in counted(
        "Images with an object that is like no concept, so that their answers are guesses", strange
    ):
        print(note, file=sys.stderr)


def _mention_other_files(folder: Path) -> None:
    others = sorted(str(file.relative_to(folder)) for file in files_under(folder) if not is_image(file))
    for note in counted("Files that are not read as images", others):
        print(note, file=sys.stderr)


def _table(model: Model, files: list[str], answers: Answers, is_csv: bool) -> bytes:
    text, outputs = no_formula if is_csv else str, answers.outputs
    columns: dict[str, object] = {"file": list(map(text, files))}
    if model.saved.card.kind != "binary":
        columns["prediction"] = [text(model.outputs[at]) for at in answers.logits.argmax(1)]
        columns["probability"] = outputs.max(1)
    if (refused := answers.is_refused) is not None:
        columns["prediction"] = np.where(refused, "none of these", np.array(columns["prediction"]))
        columns["probability"], columns["refused"] = np.where(refused, np.nan, outputs.max(1)), refused
    columns |= {
        f"output: {name}": values for name, values in zip(distinct(model.outputs), outputs.T, strict=True)
    }
    columns |= {
        f"concept: {name}": values for name, values in zip(model.concepts, answers.concepts.T, strict=False)
    }
    if answers.unknown_objects:
        columns["unknown objects"] = answers.unknown_objects
    frame, content = pd.DataFrame(columns), io.BytesIO()
    (frame.to_csv if is_csv else frame.to_parquet)(content, index=False)
    return content.getvalue()


def _write(table: bytes, out: Path, overwrite: bool) -> None:
    """Scripts predict into the same file again and again, so an earlier table is set aside and not refused."""
    _check_replaceable(out, overwrite)
    earlier = out.read_bytes() if out.is_file() and not overwrite else b""
    if earlier and earlier != table:
        names = (out.with_name(f"{out.name}.~{number}~") for number in count(1))
        write_file(kept := next(name for name in names if not name.exists()), earlier, "--out")
        print(
            f"{out} held other predictions. They are kept as {kept}; --overwrite keeps none.", file=sys.stderr
        )
    write_file(out, table, "--out")


def _check_replaceable(out: Path, overwrite: bool) -> None:
    if out.is_file() and out.stat().st_size and not (overwrite or _holds_predictions(out)):
        raise UserError(
            f"{out} exists, and holds no predictions. Give --out another name, or add --overwrite."
        )


def _holds_predictions(file: Path) -> bool:
    with suppress(OSError, ValueError):
        is_csv = file.suffix.lower() == ".csv"
        first, *others = pd.read_csv(file, nrows=0).columns if is_csv else pq.read_schema(file).names
        return first == "file" and any(name.startswith("output: ") for name in others)
    return False
