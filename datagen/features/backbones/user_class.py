"""A backbone named `package.module:Name`. `encoders.UserEncoder` gives the contract."""

import hashlib
import re
import sys
from pathlib import Path

from datagen.errors import UserError
from datagen.keys import content_key
from datagen.plugins import load


def is_class_name(name: str) -> bool:
    """Whether `name` has the form `package.module:Name`."""
    return re.fullmatch(r"\w+(\.\w+)*:\w+", name) is not None


def import_class(name: str) -> type:
    """Import `package.module:Name`, or raise `UserError`."""
    if not isinstance(found := load(name), type):
        raise UserError(f"The backbone {name!r} is not a class. Name a subclass of torch.nn.Module.")
    return found


def source_revision(name: str) -> str:
    """A hash of the files that define the class and its bases, other than torch's."""
    modules = dict.fromkeys(base.__module__ for base in import_class(name).__mro__)
    files = [getattr(sys.modules[m], "__file__", None) for m in modules if m.partition(".")[0] != "torch"]
    return content_key([hashlib.sha256(Path(file).read_bytes()).hexdigest() for file in files if file])
