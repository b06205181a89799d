"""Wait until the cluster at RAY_ADDRESS has so many nodes, since a sweep counts them when it starts."""

import sys
import time
from contextlib import suppress

from datagen.common.errors import UserError
from orchestrator.engine.cluster.capacity import live_nodes
from orchestrator.engine.cluster.start import ray_session

_PATIENCE_SECONDS = 300


def wait_for_nodes(count: int) -> int:
    """How many came."""
    deadline, found = time.monotonic() + _PATIENCE_SECONDS, 0
    while found < count and time.monotonic() < deadline:
        with suppress(UserError), ray_session(None, name="arrival"):  # The head may not be up yet.
            while (found := len(live_nodes())) < count and time.monotonic() < deadline:
                time.sleep(1)
        time.sleep(found < count)
    return found


if __name__ == "__main__":
    if (arrived := wait_for_nodes(wanted := int(sys.argv[1]))) < wanted:
        sys.exit(
            f"{arrived} of {wanted} nodes joined in {_PATIENCE_SECONDS} s. They must reach each other on all ports."
        )
