"""The arm `resnet50-continual` of KANDY-2 from an empty cache, against 17 baseline runs.

    python -m benchmarks.kandy_arm

The arm is data, features, 12 trials, 5 seeds and the report. Its CPU time is that of every process, Ray's too.
"""

from tempfile import TemporaryDirectory

from benchmarks.baseline import baseline_seconds
from benchmarks.cost import measure_sweep

RUNS = 17


def main() -> None:
    baseline = baseline_seconds()
    with TemporaryDirectory() as home:
        cost = measure_sweep(
            "kandy2", "--arm", "resnet50-continual", "--out", f"{home}/run", "--cache", f"{home}/cache"
        )
    print(f"The arm: {cost}. That is 1/{RUNS * baseline / cost.cpu:,.0f} of {RUNS} baseline runs.")


if __name__ == "__main__":
    main()
