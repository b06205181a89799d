"""A folder that a user named, which is whole or absent however the command that writes it ends."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from datagen.common.errors import UserError
from datagen.common.keys import content_key
from datagen.storage.folder import TEMPORARY_PREFIX, Folder
from datagen.storage.lock import InUseError, hold


def check_usable(out: Folder, flag: str) -> None:
    """Refuse a folder that `staged_folder` could not write. It is not created."""
    _check_unused(out, flag)
    _home_of_stage(out.local_path.resolve()).check_writable(flag)


def _check_unused(out: Folder, flag: str) -> None:
    if not out.is_local:
        raise UserError(
            f"{out} is not on a local disk. Give {flag} a local folder, and upload it afterwards."
        )
    if out.exists() and not out.local_path.is_dir():
        raise UserError(f"{out} is a file. Give {flag} a new folder.")
    if out.names():
        raise UserError(f"{out} is not empty. Give {flag} a new folder, or delete this one.")


@contextmanager
def staged_folder(out: Folder, flag: str, order: Sequence[str]) -> Iterator[Path]:
    """A hidden folder to write into, which becomes `out` when the block ends. A killed writer's is removed.

    A folder that cannot be replaced, such as a mount point, gets the finished entries one by one. `order` names
    them all, and starts with one that makes a reader ask for the rest.
    """
    check_usable(out, flag)
    target = out.local_path.resolve()
    stage = _home_of_stage(target) / f"{TEMPORARY_PREFIX}{content_key(target.name)}"
    try:
        with _held(stage, out, flag), _emptied(stage) as draft:
            yield draft
            _check_unused(out, flag)
            if not draft.is_relative_to(target):
                _replace(target, draft)
            else:
                for name in order:
                    (draft / name).rename(target / name)
    except OSError as error:
        raise UserError(f"Cannot write to {out} ({error.strerror}). Give {flag} another folder.") from error
    finally:
        with suppress(OSError):
            stage.local_path.rmdir()  # It fails while another process holds it.


@contextmanager
def _held(stage: Folder, out: Folder, flag: str) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            stack.enter_context(hold(stage, wait=False))
        except InUseError:
            raise InUseError(f"Another process is writing {out}. Give {flag} another folder.") from None
        yield


def _home_of_stage(target: Path) -> Folder:
    """Beside the target if that can be replaced. Replacing the working folder would strand the user's shell."""
    if not target.exists():
        return Folder(target.parent)
    is_ours = target.stat().st_uid == os.getuid() and os.access(target.parent, os.W_OK)
    is_replaceable = is_ours and not target.is_mount() and target != Path.cwd()
    return Folder(target.parent if is_replaceable else target)


@contextmanager
def _emptied(stage: Folder) -> Iterator[Path]:
    stage.clear()
    (draft := stage.local_path / "draft").mkdir()
    try:
        yield draft
    finally:
        stage.clear()


def _replace(target: Path, draft: Path) -> None:
    if target.exists():
        Folder(target).remove_unfinished_writes()
        shutil.copymode(target, draft)
    draft.replace(target)
