"""Kill a sweep in every stage, and its workers, and show that no number changes and no work is redone.

python -m scripts.faults [--seed N]
"""

import argparse
import random
import shutil
import tempfile
from pathlib import Path

from scripts.faults_sweep import WatchedSweep, require
from tests.commands import numbers

EXPERIMENT = [str(Path(__file__).with_name("small.yaml"))]
MOMENTS = [
    ("data", 0, 1),
    ("data", 1, 3),
    ("features", 1, 4),
    ("features", 1, 6),
    ("search", 1, 8),
    ("search", 4, 8),
    ("final", 1, 4),
    ("final", 2, 4),
    ("final", 1, 4),
    ("report", 0, 0),
]
"""A stage, and the least and the most steps that it may take before the kill."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="chooses the moments")
    rng = random.Random(parser.parse_args().seed)
    home = Path(tempfile.mkdtemp(prefix="faults-"))
    print(f"Working in {home}, which stays if a check fails.", flush=True)
    expected = numbers(WatchedSweep(home / "undisturbed", EXPERIMENT).run())

    sweep = WatchedSweep(home / "driver", EXPERIMENT)
    for stage, least, most in MOMENTS:
        sweep.kill_driver(stage, steps := rng.randint(least, most))
        print(f"Killed the driver {steps} steps into {stage}. Stored: {sweep.stored()}.", flush=True)
    require(numbers(sweep.run()) == expected, "The numbers differ after the driver was killed.")
    print("The same trials, best configs and accuracy matrices. Nothing was redone.", flush=True)

    sweep = WatchedSweep(home / "workers", EXPERIMENT)
    shutil.copytree(home / "undisturbed" / "cache", sweep.home / "cache")
    with sweep.started() as driver:
        for stage, title in (("search", "/trial-"), ("final", "/seed-")):
            killed = sweep.kill_worker(driver, stage, steps := rng.randint(2, 6), title)
            print(f"Killed {killed} {steps} steps into {stage}. Stored: {sweep.stored()}.", flush=True)
        require(numbers(sweep.finish(driver)) == expected, "The numbers differ after workers were killed.")
        require(len(restarts := sweep.restarts()) == 2, f"Two restarts were not announced: {restarts}")
    print("That sweep went on by itself, to the same numbers. Nothing was redone.", flush=True)

    pair = [*EXPERIMENT, "--arm", "two-workers"]
    expected = numbers(WatchedSweep(home / "pair", pair).run())
    sweep = WatchedSweep(home / "disturbed-pair", pair)
    with sweep.started() as driver:
        killed = sweep.kill_worker(driver, "final", steps := rng.randint(2, 6), "RayTrainWorker")
        print(f"Killed {killed}, one of two, {steps} steps into final.", flush=True)
        require(
            numbers(sweep.finish(driver)) == expected, "The numbers differ after a Train worker was killed."
        )
        require(restarts := sweep.restarts(), "The restart was not announced.")
        print(*restarts, sep="\n")
    print("That sweep too went on to the same numbers.")
    shutil.rmtree(home)


if __name__ == "__main__":
    main()
