"""The `pyarrow.fs` file system behind a location, and what its failures mean to a user."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from pyarrow import fs

from datagen.errors import UserError

LOCAL = fs.LocalFileSystem()
_FULL_ON_S3 = ("quotaexceeded", "quota exceeded", "storagefull", "insufficientstorage", "http status 507")


class DiskFullError(UserError):
    """A write failed for lack of space or quota. It left no partial file."""


def s3(bucket: str) -> fs.S3FileSystem:
    """This process's client for `bucket`, set up from the usual AWS_* variables."""
    env = os.environ
    endpoint = env.get("AWS_ENDPOINT_URL_S3") or env.get("AWS_ENDPOINT_URL")
    region = env.get("AWS_REGION") or env.get("AWS_DEFAULT_REGION")
    return _client(bucket, endpoint, region, (os.getpid(), env.get("AWS_ACCESS_KEY_ID")))


@cache
def _client(bucket: str, endpoint: str | None, region: str | None, _owner: object) -> fs.S3FileSystem:
    region = region or ("us-east-1" if endpoint else fs.resolve_s3_region(bucket))
    # A delayed open sends a small object in one request in place of a multipart upload's three.
    return fs.S3FileSystem(
        endpoint_override=endpoint or None, region=region, connect_timeout=10, allow_delayed_open=True
    )


@contextmanager
def explaining_full_disk(target: object) -> Iterator[None]:
    """Turn "no space" and "quota exceeded" while writing `target` into a `DiskFullError`."""
    try:
        yield
    except OSError as error:
        text = str(error).lower()
        if error.errno in (errno.ENOSPC, errno.EDQUOT) or any(sign in text for sign in _FULL_ON_S3):
            raise DiskFullError(
                f"Cannot write {target}: the disk is full or its quota is used up. Finished work is intact. "
                "Free some space, or choose a folder on another disk, and run the same command again."
            ) from error
        raise
