"""Keep a finished run's `results.json` in `benchmarks/results/`, from which the manual's tables are written.

python -m benchmarks.keep RUN NAME
python -m scripts.reference
"""

import json
import lzma
import sys
from pathlib import Path

from orchestrator.run_folder.results_json import Results

FOLDER = Path(__file__).parent / "results"


def kept(name: str) -> Results:
    return Results.model_validate_json(lzma.decompress((FOLDER / f"{name}.json.xz").read_bytes()))


def main(run: str, name: str) -> None:
    results = json.loads((Path(run) / "results.json").read_bytes())
    for arm, each in results["arms"].items():
        if not each["finished"] or each["evaluated_on"] != "test":
            sys.exit(f"The arm {arm} has not finished its test stage. Run its sweep again.")
    results["command"] = None  # It has the paths of one machine. The manual gives the command.
    (FOLDER / f"{name}.json.xz").write_bytes(lzma.compress(json.dumps(results).encode()))


if __name__ == "__main__":
    main(*sys.argv[1:])
