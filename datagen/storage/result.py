"""A result: immutable files plus a checksummed manifest, written last."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from typing_extensions import TypedDict

from datagen.common.errors import UserError
from datagen.common.records import Json
from datagen.storage.checksums import file_checksum, first_mismatch
from datagen.storage.folder import Folder
from datagen.storage.lock import is_held

FORMAT = 1
_CHANGED = "is damaged: it does not match its checksum"


class FileEntry(TypedDict):
    """What a manifest records about one file."""

    size: int
    sha256: str


class DamagedResultError(UserError):
    """A stored file is missing, or is not what its manifest recorded."""

    def __init__(self, problem: str, fix: str = "") -> None:
        super().__init__(f"{problem} {fix}".strip())
        self.problem = problem


class Result:
    """The result in `folder`. It exists once its manifest does, so a crash never leaves half of one.

    Call `write`, or `put` for each file (from any process) and then `commit`. Reading a manifest in a
    newer format raises `UserError`, from `is_complete` too.
    """

    def __init__(self, folder: Folder, manifest: str = "manifest.json") -> None:
        self.folder = folder
        self.manifest = manifest

    def write(self, files: Mapping[str, bytes], meta: Json) -> None:
        """Store `files`, then the manifest with `meta` (plain JSON data) in it."""
        json.dumps(meta, allow_nan=False)
        self.folder.delete(self.manifest)
        self.commit({name: self.put(name, data) for name, data in files.items()}, meta)

    def put(self, name: str, data: bytes) -> FileEntry:
        """Store one file, and return its entry for `commit`."""
        if name == self.manifest:
            raise ValueError(f"{name!r} is the manifest's own name")
        self.folder.write(name, data)
        return _entry(data)

    def commit(self, entries: Mapping[str, FileEntry], meta: Json) -> None:
        """Write the manifest, which makes the result complete."""
        files = {name: entries[name] for name in sorted(entries)}
        # The checksum covers what a reader will see, and JSON turns numeric keys into strings.
        body = json.loads(json.dumps({"format": FORMAT, "meta": meta, "files": files}, allow_nan=False))
        self.folder.write_json(self.manifest, {**body, "checksum": _checksum(body)})

    def is_complete(self, deep: bool = False) -> bool:
        """Whether the manifest and each file are intact. See `check`."""
        try:
            self.check(deep=deep)
        except DamagedResultError:
            return False
        return True

    def damage(self) -> str | None:
        """What is wrong with a result that was once complete; None if it still is, or never was."""
        try:
            self.check()
        except DamagedResultError as error:
            return error.problem if self.folder.exists(self.manifest) else None
        return None

    def check(self, entries: Mapping[str, FileEntry] | None = None, deep: bool = False) -> None:
        """Raises `DamagedResultError` unless the manifest's files, or `entries`, are as they were written.

        On object storage, only `deep` looks beyond their sizes; `read` and `local_file` check what they fetch.
        """
        entries = self.entries() if entries is None else entries
        listings: dict[str, dict[str, int]] = {}
        for name, entry in entries.items():
            parent, _, base = name.rpartition("/")
            if parent not in listings:
                listings[parent] = (self.folder / parent).sizes()
            if (size := listings[parent].get(base)) != entry["size"]:
                raise self._damaged(name, "is missing" if size is None else _CHANGED)
        if self.folder.is_local:
            home = self.folder.local_path
            try:
                if path := first_mismatch({home / name: entry["sha256"] for name, entry in entries.items()}):
                    raise self._damaged(path.relative_to(home).as_posix(), _CHANGED)
            except FileNotFoundError as error:
                raise self._damaged(Path(error.filename).name, "is missing") from None
        elif deep:
            for name, entry in entries.items():
                self._verified(name, entry)

    def local_file(self, name: str) -> Path:
        """The file, or this node's copy of it, checked. If it is damaged, the result is no longer complete."""
        checksum = self.entries()[name]["sha256"]
        for _ in range(2):
            try:
                if not first_mismatch({(path := self.folder.local_file(name)): checksum}):
                    return path
            except FileNotFoundError:
                raise self._damaged(name, "is missing") from None
            if self.folder.is_local:
                break
            path.unlink()  # The damage may be the copy's alone.
        else:
            self.folder.delete(self.manifest)
        raise self._damaged(name, _CHANGED)

    def meta(self) -> Json:
        return self._load()["meta"]

    def entries(self) -> dict[str, FileEntry]:
        return self._load()["files"]

    def files(self) -> list[str]:
        return sorted(self.entries())

    def read(self, name: str) -> bytes:
        """The file's bytes, checked against the manifest; otherwise a `DamagedResultError`."""
        entries = self.entries()
        if name not in entries:
            raise self._damaged(name, "is not listed in the manifest")
        return self._verified(name, entries[name])

    def discard(self) -> None:
        """Remove the manifest, then the whole folder. A lock that is held on the folder stays."""
        self.folder.delete(self.manifest)
        self.folder.clear()
        if not is_held(self.folder):
            self.folder.delete()

    def _load(self) -> Json:
        try:
            body = self.folder.read_json(self.manifest)
        except FileNotFoundError:
            raise self._damaged(self.manifest, "is missing") from None
        except ValueError:
            raise self._damaged(self.manifest, "is not valid JSON") from None
        if not isinstance(body, dict) or not isinstance(body.get("format"), int):
            raise self._damaged(self.manifest, "is not a manifest")
        if body["format"] > FORMAT:
            raise UserError(
                f"{self.folder / self.manifest} has format {body['format']}, and this version reads up to "
                f"format {FORMAT}. Upgrade concept-orchestrator, or use another folder."
            )
        if body.pop("checksum", None) != _checksum(body):
            raise self._damaged(self.manifest, _CHANGED)
        return body

    def holds(self, entries: Mapping[str, FileEntry]) -> bool:
        """Whether files that were `put` are still there, unchanged."""
        try:
            self.check(entries)
        except DamagedResultError:
            return False
        return True

    def _verified(self, name: str, entry: FileEntry) -> bytes:
        try:
            data = self.folder.read(name)
        except FileNotFoundError:
            raise self._damaged(name, "is missing") from None
        if _entry(data) != {"size": entry["size"], "sha256": entry["sha256"]}:
            raise self._damaged(name, _CHANGED)
        return data

    def _damaged(self, name: str, problem: str) -> DamagedResultError:
        fix = f"Delete {self.folder} and run the command that made it again."
        return DamagedResultError(f"{self.folder / name} {problem}.", fix)


def keep_intact(folder: Path, pattern: str = "**/*") -> None:
    """For files that a library put into the cache: record their checksums, or check those recorded."""
    result = Result(Folder(folder), ".checksums.json")
    if result.folder.exists(result.manifest):
        return result.check()
    files = (path for path in folder.glob(pattern) if path.is_file() and not path.name.startswith("."))
    entries = {
        path.relative_to(folder).as_posix(): FileEntry(size=path.stat().st_size, sha256=file_checksum(path))
        for path in files
    }
    with suppress(PermissionError):  # A cache that another user filled.
        result.commit(entries, {})
    return None


def _entry(data: bytes) -> FileEntry:
    return FileEntry(size=memoryview(data).nbytes, sha256=hashlib.sha256(data).hexdigest())


def _checksum(body: object) -> str:
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()
