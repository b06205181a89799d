"""Letting workers import what the driver can."""

import site
import sys
from itertools import accumulate
from pathlib import Path

from datagen.plugins import USER_FOLDERS

_PACKAGES = ("orchestrator", "trainables", "datagen", "search_spaces")
_CHECKOUT = Path(__file__).resolve().parents[2]
_LARGEST_UPLOAD_BYTES = 20 << 20


def import_paths() -> list[str]:
    """The driver's import folders beyond its Python installation, for workers that share its disk."""
    folders = [Path(entry).resolve() for entry in (*sys.path, str(_CHECKOUT))]
    return list(dict.fromkeys(str(folder) for folder in folders if not _is_installed(folder)))


def modules_to_upload() -> list[str]:
    """What other nodes may lack: this project's checkout, and the modules here or beside the experiment."""
    found = {} if _is_installed(_CHECKOUT) else {name: _CHECKOUT / name for name in _PACKAGES}
    for folder in reversed([*USER_FOLDERS, Path.cwd()]):
        for path in sorted([*folder.glob("*.py"), *(init.parent for init in folder.glob("*/__init__.py"))]):
            if path.stem.isidentifier() and path.stem not in _PACKAGES and _is_small(path):
                found[path.stem] = path
    return [str(path) for path in found.values() if path.exists()]


def _is_installed(folder: Path) -> bool:
    libraries = [*site.getsitepackages(), site.getusersitepackages(), f"{sys.base_prefix}/lib"]
    return any(folder.is_relative_to(Path(library).resolve()) for library in libraries)


def _is_small(path: Path) -> bool:
    files = filter(Path.is_file, path.rglob("*") if path.is_dir() else [path])
    return all(total <= _LARGEST_UPLOAD_BYTES for total in accumulate(file.stat().st_size for file in files))
