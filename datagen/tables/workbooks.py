"""The cells of an Excel workbook."""

import io
import warnings
from pathlib import Path
from zipfile import ZipFile

from datagen.common.errors import UserError
from datagen.files.digests import read_at_most
from datagen.files.text import MAX_BYTES

WORKBOOKS = (".xlsx", ".xlsm")


def sheets_in(path: Path) -> dict[str, list[list[str]]]:
    """Each sheet's rows as text. A formula gives the value that was saved with it."""
    from openpyxl import load_workbook

    file = io.BytesIO(read_at_most(path, MAX_BYTES, "Save it as CSV."))
    try:
        if sum(part.file_size for part in ZipFile(file).infolist()) > MAX_BYTES:
            raise ValueError(f"unpacked, it is larger than {MAX_BYTES >> 20} MB")
        with warnings.catch_warnings(action="ignore"):  # They are about styles.
            sheets = load_workbook(file, read_only=True, data_only=True).worksheets
            return {
                sheet.title: [
                    ["" if cell is None else str(cell).strip() for cell in row] for row in sheet.values
                ]
                for sheet in sheets
            }
    except Exception as error:  # A damaged workbook can raise nearly any type.
        raise UserError(f"{path} cannot be read as a workbook ({error}). Save it again, or as CSV.") from None
