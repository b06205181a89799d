"""The data sets of torchvision, read through its own classes. Each is copied into the cache once."""

import inspect
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from datagen.common.errors import UserError, suggest
from datagen.common.keys import content_key
from datagen.files.digests import stamp_of
from datagen.files.listing import files_under
from datagen.manifest.given_table import read_given_table
from datagen.manifest.hub_files import HubDownload
from datagen.manifest.in_memory import stored
from datagen.manifest.settings import Settings
from datagen.manifest.table import Manifest, Remarks
from datagen.storage.folder import Folder

PREFIX = "torchvision:"
_SPLITS = {"train": ("train", "trainval"), "val": ("val", "valid"), "test": ("test",)}
"""What torchvision's classes call each."""
_IDX_SETS = ("MNIST", "FashionMNIST", "KMNIST")
_IDX_IMAGES = "train-images-idx3-ubyte"


def pending_torchvision_download(path: str, downloads: Path) -> HubDownload | None:
    name, _, root = path.removeprefix(PREFIX).partition(":")
    is_pending = path.startswith(PREFIX) and not root and not _copy_of(name, downloads)
    return HubDownload(name, 0) if is_pending else None


def read_by_name(path: str, settings: Settings, downloads: Path) -> Manifest:
    """`torchvision:NAME` downloads the set. `torchvision:NAME:ROOT` reads it where torchvision has stored it."""
    name, _, root = path.removeprefix(PREFIX).partition(":")
    folder = Path(root).expanduser().absolute() if root else downloads / "torchvision" / name
    if root and not folder.is_dir():
        raise UserError(
            f"{folder} is no folder. Write {PREFIX}NAME:ROOT, with the `root` that torchvision was given."
        )
    key = content_key(name, _stamps(folder)) if root else name
    copy = _copy_of(key, downloads) or _copied(key, _splits(name, folder, download=not root), downloads)
    return _manifest(copy, settings, name)


def read_if_there(folder: Path, settings: Settings, downloads: Path) -> Manifest | None:
    """For a folder with MNIST's files, or those of its kin. Only their usual folder tells which they are."""
    found = [file.parent for file in files_under(folder) if file.name == _IDX_IMAGES]
    if not found:
        return None
    if found[1:]:
        raise UserError(
            f"{folder} holds several data sets ({found[0]}, {found[1]}). Give --data one of them."
        )
    raw, name = found[0], found[0].resolve().parent.name
    key = content_key(name, _stamps(raw))
    if not (copy := _copy_of(key, downloads)):
        with TemporaryDirectory() as root:
            (parent := Path(root, name if name in _IDX_SETS else "MNIST")).mkdir()
            (parent / "raw").symlink_to(raw.resolve())
            splits = _splits(parent.name, Path(root), download=False, shown=raw)
        for part in splits.values() if name not in _IDX_SETS else ():
            part.classes = []
        copy = _copied(key, splits, downloads)
    return _manifest(copy, settings, name)


def _stamps(folder: Path) -> list[object]:
    return [[str(file), stamp_of(file)] for file in sorted(files_under(folder))]


def _copy_of(key: str, downloads: Path) -> Path | None:
    with suppress(OSError, ValueError, KeyError):
        copy = downloads / Folder(downloads).read_sealed(f"torchvision/{content_key(key)}.json")["file"]
        return copy if copy.is_file() else None
    return None


def _copied(key: str, splits: dict[str, Any], downloads: Path) -> Path:
    copy = stored(splits, downloads / "given")
    Folder(downloads).write_sealed(
        f"torchvision/{content_key(key)}.json", {"file": str(copy.relative_to(downloads))}
    )
    return copy


def _manifest(copy: Path, settings: Settings, name: str) -> Manifest:
    manifest = read_given_table(copy, settings, lambda _: None)
    remarks = Remarks(skipped=manifest.remarks.skipped, columns=[f"read by torchvision, as {name}"])
    return replace(manifest, remarks=remarks, is_benchmark=settings.splits_from != "seed")


def _splits(name: str, root: Path, download: bool, shown: Path | None = None) -> dict[str, Any]:
    from torchvision import datasets

    if name not in datasets.__all__:
        raise UserError(f"torchvision has no data set {name!r}. {suggest(name, datasets.__all__)}")
    cls = getattr(datasets, name)
    parameters = inspect.signature(cls).parameters
    options = {"download": download} if "download" in parameters else {}
    try:
        if "train" in parameters:
            return {"train": cls(root, train=True, **options), "test": cls(root, train=False, **options)}
        if "split" not in parameters:
            return {"train": cls(root, **options)}
        found = {split: _named_split(cls, root, words, options) for split, words in _SPLITS.items()}
        if found["train"] is None:
            raise ValueError("it has no split called train")
        return {split: part for split, part in found.items() if part is not None}
    except Exception as error:  # Each class raises what it likes.
        cause = " ".join(str(error).split())[:300]
        fix = "Restore its files, or open it in Python and give `run_sweep` its splits."
        raise UserError(f"torchvision cannot read {name} in {shown or root} ({cause}). {fix}") from None


def _named_split(cls: type, root: Path, words: tuple[str, ...], options: dict[str, bool]) -> Any:
    for word in words:
        with suppress(ValueError):  # That is how a class says that it has no such split.
            return cls(root, split=word, **options)
    return None
