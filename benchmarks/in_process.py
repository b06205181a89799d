"""The wall time of a small sweep on cached features with `--in-process`, against the same under Ray.

python -m benchmarks.in_process [SWEEP ARGUMENTS]
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.cost import measure_sweep


def main(*arguments: str) -> None:
    arguments = (*(arguments or ("kandy2", "--smoke", "--arm", "resnet50-ridge")), "--seeds", "2")
    with TemporaryDirectory() as home:
        measure_sweep(*arguments, "--until", "features", "--out", f"{home}/warm")
        for until in ("final", "report"):
            seconds, seeds = [], []
            for name, flags in (("ray", ()), ("here", ("--in-process",))):
                out = Path(home, f"{name}-{until}")
                seconds.append(measure_sweep(*arguments, *flags, "--until", until, "--out", str(out)).wall)
                seeds.append(
                    [arm["seeds"] for arm in json.loads((out / "results.json").read_text())["arms"].values()]
                )
            ratio, same = seconds[1] / seconds[0], "equal" if seeds[0] == seeds[1] else "DIFFERENT"
            print(
                f"until {until}: {seconds[1]:.1f} s against {seconds[0]:.1f} s, or {ratio:.2f}; {same} results"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
