"""Fetching a data set's archive: resumed, checked, and unpacked once however many processes ask.

`pooch` cannot resume a broken download, and nor can torchvision's `download_url`. CUB's archive is over a gigabyte.
"""

import hashlib
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import httpx

from datagen.common.errors import UserError
from datagen.files.archives import extract
from datagen.storage.filesystems import explaining_full_disk
from datagen.storage.folder import Folder
from datagen.storage.lock import hold
from datagen.storage.result import keep_intact

_ATTEMPTS = 3


@dataclass(frozen=True)
class Download:
    name: str
    url: str
    bytes: int
    """The archive's size. Unpacking needs about as much again."""
    md5: str
    folder: Path
    """Where the content goes. It exists only once it is complete."""
    timeout: float = 30.0
    """Seconds of silence after which an attempt is given up."""
    pause: float = 5.0
    """Seconds before the second attempt. It doubles."""

    @property
    def by_hand(self) -> Path:
        """Where a user may put the archive."""
        return self.folder.with_name(Path(httpx.URL(self.url).path).name)

    def fetch(self, progress: Callable[[int], None] = lambda done: None) -> None:
        """Download and unpack, unless that is done. `progress` is told the number of bytes so far."""
        work = self.folder.with_name(f"{self.folder.name}.partial")
        try:
            with explaining_full_disk(work), hold(Folder(work), wait=True):
                if self.folder.is_dir():
                    return
                for leftover in filter(Path.is_dir, work.iterdir()):  # From a process killed while unpacking.
                    shutil.rmtree(leftover)
                archive, given = work / "archive", self.by_hand.is_file()
                archive.touch()
                if not given:
                    self._complete(archive, progress)
                elif not self._is_intact(self.by_hand):
                    raise UserError(
                        f"The MD5 checksum of {self.by_hand} is not {self.md5}. Replace or remove it."
                    )
                extract(self.by_hand if given else archive, work / "content")
                keep_intact(work / "content")
                (work / "content").rename(self.folder)
                archive.unlink()
        except OSError as error:
            raise UserError(f"Cannot write {work} ({error}). Choose another folder with --cache.") from error

    def _complete(self, archive: Path, progress: Callable[[int], None]) -> None:
        if self._is_intact(archive):
            progress(archive.stat().st_size)
            return
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                resumed = self._receive(archive, progress)
            except httpx.HTTPError as error:
                if attempt < _ATTEMPTS:
                    time.sleep(self.pause * 2 ** (attempt - 1))
                    continue
                raise self._failed(str(error) or type(error).__name__) from error
            if self._is_intact(archive):
                return
            archive.write_bytes(b"")
            if not resumed:  # Otherwise the fault may lie in the part that was already here.
                break
        raise self._failed(f"its MD5 checksum is not {self.md5}, so it was discarded")

    def _receive(self, archive: Path, progress: Callable[[int], None]) -> bool:
        """Fetch the rest of the archive. Returns whether bytes from before were kept."""
        done = archive.stat().st_size
        headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={done}-"} if done else {})
        request = httpx.stream("GET", self.url, headers=headers, timeout=self.timeout, follow_redirects=True)
        with request as reply:
            if done and reply.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE:
                return True
            answer = f"the server answered {reply.status_code} {reply.reason_phrase}"
            if reply.is_server_error or reply.status_code in (408, 429):
                raise httpx.HTTPError(answer)
            if not reply.is_success:
                raise self._failed(answer)
            resumed = reply.status_code == httpx.codes.PARTIAL_CONTENT
            done = done if resumed else 0
            with archive.open("ab" if resumed else "wb") as file:
                for chunk in reply.iter_raw():
                    done += file.write(chunk)
                    if done > 2 * self.bytes:
                        file.truncate(0)
                        raise self._failed(f"the server sent far more than the {self.bytes:,} bytes expected")
                    progress(done)
        return resumed

    def _is_intact(self, archive: Path) -> bool:
        with archive.open("rb") as file:
            digest = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False))
        return digest.hexdigest() == self.md5

    def _failed(self, reason: str) -> UserError:
        return UserError(
            f"Cannot download {self.name} from {self.url}: {reason}. Run the same command again; or fetch the "
            f"archive yourself and put it at {self.by_hand}, or unpack it and give its folder as --data."
        )
