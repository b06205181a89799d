"""Finding a class by name, and telling when its code has changed."""

import importlib
import inspect
import re
import sys
import traceback
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from datagen.common.errors import UserError, suggest
from datagen.common.keys import content_key
from datagen.common.modules import collect_code
from datagen.common.modules import is_ours as is_ours
from datagen.common.trust import note_as_run, state_folder

USER_FOLDERS: list[Path] = []
"""The folders that `search_also` has added. Their modules are sent to a cluster's other nodes."""
WRITTEN = re.compile(r"notebook_[0-9a-f]{16}")


def search_also(folders: Iterable[Path]) -> None:
    """Let `load` find the modules in `folders`, after all installed ones."""
    for folder in folders:
        if folder not in USER_FOLDERS:
            USER_FOLDERS.append(folder)
        if str(folder) not in sys.path:
            sys.path.append(str(folder))


def written_modules() -> Path:
    """Where the classes of notebooks and scripts are kept, each version as a module in a folder of its own."""
    return state_folder() / "notebooks"


def without_version(target: str) -> str:
    """An edit to a notebook's class changes its code, and not which class it is."""
    return WRITTEN.sub("notebook", target)


def installed(kind: str) -> dict[str, str]:
    """The entry points in the group `orchestrator.<kind>s`, each as `package.module:Name`."""
    return {point.name: point.value for point in entry_points(group=f"orchestrator.{kind}s")}


def locate(name: str, built_in: Mapping[str, str], kind: str) -> str:
    """`package.module:Name` for a built-in name, an entry point in `orchestrator.<kind>s`, or itself."""
    if name in built_in:
        return built_in[name]
    if ":" in name:
        return name
    if name in (others := installed(kind)):
        return others[name]
    hint = suggest(name, [*built_in, *others])
    raise UserError(f"There is no {kind} {name!r}. {hint} Name your own as package.module:Name.")


def load(target: str) -> Any:
    """The object that `package.module:Name` names."""
    module_name, _, name = target.partition(":")
    if WRITTEN.fullmatch(module_name):
        search_also([written_modules() / module_name])
    try:
        module = importlib.import_module(module_name)
    except SyntaxError as error:
        where = f"{error.filename}, line {error.lineno}"
        raise UserError(f"{where}: {error.msg}. Fix it and run again.") from None
    except Exception as error:
        for frame in traceback.extract_tb(error.__traceback__):
            if frame.name == "<module>":
                cause = f"{frame.filename}, line {frame.lineno}: {type(error).__name__}: {error}"
                raise UserError(f"Cannot import {target!r}. {cause}. Fix it and run again.") from None
        fix = "Put the module in the working folder or beside the experiment file, or install it."
        raise UserError(f"Cannot import {target!r}: {error}. {fix}") from None
    _note_once(module)
    if not hasattr(module, name):
        classes = [
            key for key, value in vars(module).items() if inspect.isclass(value) or inspect.isfunction(value)
        ]
        raise UserError(f"The module {module_name!r} has no {name!r}. {suggest(name, classes)}")
    return getattr(module, name)


@cache
def _note_once(module: ModuleType) -> None:
    """A file that is replaced later in this process has not run."""
    note_as_run(module.__name__)


def source_hash(plugin: Any) -> str:
    return content_key(source_code(plugin))


@cache
def source_code(plugin: Any) -> dict[str, str]:
    """By module, the code of `plugin` and its bases, with the modules that they import from their package.

    It has no comments, docstrings or layout, and nothing of torch's or ours.
    """
    code: dict[str, str] = {}
    for base in getattr(plugin, "__mro__", [plugin]):
        module = sys.modules.get(base.__module__)
        file = getattr(module, "__file__", None)
        if file and file.endswith(".py") and base.__module__.partition(".")[0] != "torch":
            # The running script calls itself `__main__`, which does not lead to its file.
            spec = getattr(module, "__spec__", None)
            name = spec.name if spec else Path(file).stem
            depth = name.count(".") + (Path(file).name == "__init__.py")
            collect_code(name, Path(file).absolute().parents[depth], code)
    return code
