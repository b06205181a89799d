"""One Ray for all the tests that are not about starting it. It ends with the process that is named."""

import subprocess
import sys

import psutil

from orchestrator.engine.cluster.start import ray_session
from tests.commands import environment


def start_cluster(folder, owner):
    """The variables with which a command joins it."""
    with (folder / "errors").open("w") as errors:
        holder = subprocess.Popen(
            [sys.executable, "-m", "tests.ray_cluster", str(owner)],
            cwd=folder,
            env=environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
        )
    with holder.stdout:
        address = holder.stdout.readline().strip()
    assert address, (folder / "errors").read_text()
    return {"RAY_ADDRESS": address, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


if __name__ == "__main__":
    with ray_session("local", name="tests", dashboard=False):
        import ray

        print(ray.get_runtime_context().gcs_address, flush=True)
        psutil.Process(int(sys.argv[1])).wait()
