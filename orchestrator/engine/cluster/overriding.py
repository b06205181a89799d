"""Changing a part of Ray, or the environment, for the length of a block."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


# Ray leaves no other way. `ray.init` takes no argument for its nodes' ports or for staying on loopback once it is
# imported. `logging_config` sets a level and a format, but no destination, and reaches neither the C++ core's
# messages nor the cluster's notices.
@contextmanager
def replaced(owner: object, name: str, value: object) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


@contextmanager
def variables(**values: str) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
