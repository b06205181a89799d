"""The record of the modules that this user has run, each by its place and its code.

It lies in the user's own state folder, because a cache or a run folder may be shared or come from a stranger.
"""

import hashlib
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

from datagen.common.keys import content_key
from datagen.common.modules import collect_code, is_ours, places_of

_UNUSABLE = (OSError, RuntimeError, SyntaxError, ValueError)
"""A module that cannot be read, or a home that cannot be written, only means that a model asks for trust."""


def note_as_run(module: str) -> None:
    """For a module that has just been imported."""
    if is_ours(module) or not (places := places_of(module)) or "site-packages" in places[0].parts:
        return
    with suppress(*_UNUSABLE):
        if not (mark := _mark(module, places)).exists():
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.write_text(f"{places[-1]}\n", errors="replace")


def has_run(module: str, places: Sequence[Path]) -> bool:
    """`places` are those of `places_of`. The same code in another folder would find other files beside it."""
    with suppress(*_UNUSABLE):
        return _mark(module, places).exists()
    return False


def note_copies_as_run(files: Mapping[str, bytes]) -> None:
    """For the source files that a run folder keeps, by their paths. They are imported only from a private copy."""
    with suppress(*_UNUSABLE):
        for name, data in files.items():
            (mark := _mark_of_copy(name, data)).parent.mkdir(parents=True, exist_ok=True)
            mark.write_text(f"{name}\n", errors="replace")


def copy_has_run(name: str, data: bytes) -> bool:
    with suppress(*_UNUSABLE):
        return _mark_of_copy(name, data).exists()
    return False


def _mark_of_copy(name: str, data: bytes) -> Path:
    return state_folder() / "trusted" / hashlib.sha256(os.fsencode(name) + b"\0" + data).hexdigest()


def _mark(module: str, places: Sequence[Path]) -> Path:
    code: dict[str, str] = {}
    for name in accumulate(module.split("."), "{}.{}".format):
        collect_code(name, places[0].parent, code)
    key = content_key([str(place.resolve()) for place in places], code)
    return state_folder() / "trusted" / key


def state_folder() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "concept-orchestrator"
