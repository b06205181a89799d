"""The work of `orchestrator data`. It opens no image, and loads no torch."""

import sys
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

from datagen.common.errors import UserError, suggest
from datagen.manifest.checks import check_can_be_divided
from datagen.manifest.settings import Settings
from datagen.manifest.summary import card_rows
from datagen.manifest.writing import as_csv
from datagen.photos.readers import KINDS, read_manifest
from datagen.storage.folder import Folder, write_file
from orchestrator.experiment.files import flag_settings, read_settings
from orchestrator.experiment.schema import Data
from orchestrator.experiment.validating import validated
from orchestrator.run_folder.layout import default_cache, downloads_folder

_READING = [each.name for each in fields(Settings) if each.name in Data.model_fields]
_KEYS = ("path", "source", "attribute_threshold", *_READING)


def show_data(
    path: str, overrides: Sequence[str], out: Path | None, overwrite: bool, cache: str | None
) -> None:
    if out and out.suffix.lower() != ".csv":
        raise UserError(f"--out {out}: the name must end in .csv.")
    data, settings = data_and_settings(path, overrides)
    downloads = downloads_folder(Folder(cache) if cache else default_cache()).absolute()
    manifest = read_manifest(data.source, data.path, settings, downloads, data.attribute_threshold)
    for heading, text in card_rows(manifest):
        print(f"{heading:<11} {text}")
    if out:
        _write(as_csv(manifest, out.parent), out, overwrite)
        print(f"\n{len(manifest.rows):,} rows are in {out}. To use them, give --data {out}")
    sys.stdout.flush()
    check_can_be_divided(manifest, settings)


def data_and_settings(path: str, overrides: Sequence[str]) -> tuple[Data, Settings]:
    settings = {
        each.key.removeprefix("data."): each
        for each in (*flag_settings(data=path), *read_settings(overrides))
    }
    for key, setting in settings.items():
        if key.partition(".")[0] not in _KEYS:
            hint = suggest(f"data.{key}", (f"data.{known}" for known in _KEYS))
            raise UserError(f"{setting.origin}: `{setting.key}` does not say how data is read. {hint}")
    values = {"source": "folder", **{key: setting.value for key, setting in settings.items()}}
    data = validated(Data, values, lambda key: settings[key].origin if key in settings else "--set")
    if data.source not in KINDS:
        raise UserError(f"The source `{data.source}` has no manifest. {suggest(data.source, KINDS)}")
    return data, Settings(**{key: getattr(data, key) for key in _READING})


def _write(table: bytes, out: Path, overwrite: bool) -> None:
    if out.is_file() and not overwrite and out.read_bytes() not in (b"", table):
        raise UserError(
            f"{out} exists, and may hold your edits. Give --out another name, or add --overwrite."
        )
    Folder(out.parent).check_writable("--out")
    write_file(out, table, "--out")
