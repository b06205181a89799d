"""A backbone named `package.module:Name`. `encoders.UserEncoder` gives the contract."""

import hashlib
import importlib
import re
import sys
from pathlib import Path

from datagen.errors import UserError, suggest
from datagen.keys import content_key


def is_class_name(name: str) -> bool:
    """Whether `name` has the form `package.module:Name`."""
    return re.fullmatch(r"\w+(\.\w+)*:\w+", name) is not None


def import_class(name: str) -> type:
    """Import `package.module:Name`, or raise `UserError`."""
    module_name, class_name = name.split(":")
    try:
        module = importlib.import_module(module_name)
    except Exception as error:
        raise UserError(
            f"Cannot import the backbone {name!r} ({type(error).__name__}: {error}). The module must be "
            "installed or on PYTHONPATH, and `import` must succeed."
        ) from error
    classes = {key: value for key, value in vars(module).items() if isinstance(value, type)}
    if class_name not in classes:
        raise UserError(
            f"The module {module_name!r} has no class {class_name!r}. {suggest(class_name, classes)}"
        )
    return classes[class_name]


def source_revision(name: str) -> str:
    """A hash of the files that define the class and its bases, other than torch's."""
    modules = dict.fromkeys(base.__module__ for base in import_class(name).__mro__)
    files = [getattr(sys.modules[m], "__file__", None) for m in modules if m.partition(".")[0] != "torch"]
    return content_key([hashlib.sha256(Path(file).read_bytes()).hexdigest() for file in files if file])
