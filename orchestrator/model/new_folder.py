"""A new model folder. It ends up whole or can be written again, and it has one writer at a time.

Object storage cannot rename a folder into place. So a mark says that the files are ours and unfinished, and the
card, which makes them a model, comes last.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from datagen.common.errors import UserError
from datagen.storage.folder import Folder
from datagen.storage.lock import hold
from orchestrator.model.bundle import FOLDERS
from orchestrator.upgrade.models import open_card
from trainables.saved_model.card import CARD
from trainables.saved_model.digests import DIGESTS
from trainables.saved_model.exemplars import EXEMPLARS, VALIDATION
from trainables.saved_model.familiarity import FAMILIARITY
from trainables.saved_model.loading import SavedModel
from trainables.saved_model.state import MOMENTS, TUNED, WEIGHTS
from trainables.saved_model.writing import Contents

_UNFINISHED = ".unfinished-model"
_OWN_FOLDERS = {name.rstrip("/") for name in ("artefacts", EXEMPLARS, VALIDATION, *FOLDERS)}
_OWN_NAMES = {_UNFINISHED, WEIGHTS, MOMENTS, TUNED, FAMILIARITY, DIGESTS, *_OWN_FOLDERS}


@contextmanager
def new_model_folder(folder: Folder, old: SavedModel) -> Iterator[Callable[[Contents], None]]:
    """Hold `folder` for a model that is made from `old`, and give the function that writes it.

    A folder that holds that very model already is accepted, so the same command can always be given again.
    """
    if _real(folder).is_relative_to(_real(old.folder)):
        raise UserError(f"{folder} lies in the old model. Give a new folder.")
    _is_written(folder, old)
    is_new = not folder.exists()
    try:
        folder.check_writable("--out")
        with hold(folder, wait=False):
            yield partial(_compare if _is_written(folder, old) else _write, folder)
    finally:
        if is_new and folder.is_local:
            with suppress(OSError):
                folder.local_path.rmdir()  # It fails unless the folder is still empty.


def _is_written(folder: Folder, old: SavedModel) -> bool:
    """Whether `folder` holds a model that was made from `old`. It refuses any other content of a user's."""
    names = set(folder.names())
    if not names or (_UNFINISHED in names and names <= _OWN_NAMES):
        return False
    with suppress(UserError):
        if open_card(folder).parent == old.key:
            return True
    raise UserError(f"{folder} is not empty. Give a new folder.")


def _write(folder: Folder, contents: Contents) -> None:
    try:
        _remove_unfinished(folder)
        folder.write(_UNFINISHED, b"")
        for name, data in contents.with_card():
            folder.write(name, data)
    except BaseException:
        with suppress(OSError):
            _remove_unfinished(folder)
        raise
    folder.delete(_UNFINISHED)


def _remove_unfinished(folder: Folder) -> None:
    """The mark goes last, in case this is cut short too."""
    for name in (CARD, *sorted(_OWN_NAMES - {_UNFINISHED})):
        folder.delete(name)
    folder.remove_unfinished_writes()
    folder.delete(_UNFINISHED)


def _compare(folder: Folder, contents: Contents) -> None:
    for name, data in contents.with_card():
        if not folder.exists(name) or folder.read(name) != data:
            raise UserError(
                f"{folder} holds another model that was made from the same one. Give a new folder; to have both "
                "changes in one model, start from that one."
            )
    folder.delete(_UNFINISHED)


def _real(folder: Folder) -> Path:
    return folder.local_path.resolve() if folder.is_local else Path(folder.uri)
