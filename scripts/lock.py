"""Write requirements.lock: the newest versions that pyproject.toml allows, or with `--installed` those in use.

Run it on Linux with the oldest Python that the project supports, so that every node can install what it lists.
"""

import json
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from packaging.utils import canonicalize_name

ROOT = Path(__file__).resolve().parents[1]
_NOT_OURS = {"concept-orchestrator", "pip"}


def main() -> None:
    found = [(each.name, each.version) for each in metadata.distributions()]
    if "--installed" not in sys.argv:
        pip = [
            sys.executable,
            "-m",
            "pip",
            "install",
            "--dry-run",
            "--ignore-installed",
            "--quiet",
            "--report",
            "-",
        ]
        report = json.loads(subprocess.check_output([*pip, f"{ROOT}[dev,aws]"]))
        found = [(each["metadata"]["name"], each["metadata"]["version"]) for each in report["install"]]
    pins = {canonicalize_name(name): version.partition("+")[0] for name, version in found}
    lines = [f"{name}=={version}\n" for name, version in sorted(pins.items()) if name not in _NOT_OURS]
    (ROOT / "requirements.lock").write_text(
        "".join(["# pip's constraints for every node. `make lock` writes them.\n", *lines])
    )


if __name__ == "__main__":
    main()
