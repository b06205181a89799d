"""A model's answers for a folder of images, as a table."""

import io
import sys
from pathlib import Path

import pandas as pd

from datagen.errors import UserError
from datagen.files.listing import files_under, is_image, printable
from datagen.files.names import counted
from datagen.files.tables import no_formula
from datagen.storage.folder import Folder, write_file
from orchestrator.explaining.model import Model, distinct, listed


def write_predictions(model: Model, images: Path, out: Path) -> int:
    """Returns the number of rows."""
    if (suffix := out.suffix.lower()) not in (".csv", ".parquet"):
        raise UserError(f"--out {out}: the name must end in .csv or .parquet.")
    Folder(out.parent).check_writable("--out")
    files, root = [Path(str(each)) for each in listed(images)], images if images.is_dir() else images.parent
    others = sorted(file for file in files_under(images) if not is_image(file)) if images.is_dir() else []
    for note in counted(
        "Files that are not read as images", [str(file.relative_to(root)) for file in others]
    ):
        print(note, file=sys.stderr)
    outputs, concepts = model._both(files, None)
    text = no_formula if suffix == ".csv" else str
    columns: dict[str, object] = {
        "file": [text(printable(file.relative_to(root).as_posix())) for file in files]
    }
    if model.card["kind"] != "binary":
        columns |= {
            "prediction": [text(model.outputs[at]) for at in outputs.argmax(1)],
            "probability": outputs.max(1),
        }
    columns |= {f"output: {name}": own for name, own in zip(distinct(model.outputs), outputs.T, strict=True)}
    columns |= {f"concept: {name}": own for name, own in zip(model.concepts, concepts.T, strict=False)}
    frame, content = pd.DataFrame(columns), io.BytesIO()
    (frame.to_csv if suffix == ".csv" else frame.to_parquet)(content, index=False)
    write_file(out, content.getvalue(), "--out")
    return len(files)
