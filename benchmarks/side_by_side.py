"""The CPU time of KANDY-2's CEM and ridge arms, against that of another checkout.

    python -m benchmarks.side_by_side OTHER_PYTHON

OTHER_PYTHON is the interpreter of an environment that holds the other checkout. Each starts from an empty cache.
"""

import sys
from tempfile import TemporaryDirectory

from benchmarks.cost import measure

_FIRST = ["--arm", "resnet50-continual"]
_OTHERS = ("resnet50-continual-plain", "resnet50-joint", "resnet50-joint-plain", "resnet50-ridge")
_REST = [word for arm in (*_OTHERS, "multiscale-continual") for word in ("--arm", arm)]
_STEPS = {
    "first features": [*_FIRST, "--until", "features"],
    "first training": [*_FIRST, "--until", "final"],
    "first report": _FIRST,
    "other features": [*_REST, "--until", "features"],
    "other training": [*_REST, "--until", "final"],
    "start": [*_FIRST, "--until", "search", "--trials", "2", "--set", "search.tasks=1", "--out", "short"],
}
_SUMS = {
    "resnet50-continual from an empty cache": ("first features", "first training", "first report"),
    "search and final of six arms": ("first training", "other training"),
    "a command with two trials of one task": ("start",),
}


def main(other: str) -> None:
    seconds: dict[str, list[float]] = {step: [] for step in _STEPS}
    with TemporaryDirectory() as theirs, TemporaryDirectory() as ours:
        for step, flags in _STEPS.items():
            for python, home in ((other, theirs), (sys.executable, ours)):
                command = [
                    python,
                    "-m",
                    "orchestrator.sweep",
                    "kandy2",
                    "--address",
                    "local",
                    "--cache",
                    "cache",
                ]
                if (cost := measure([*command, *flags], quiet=True, folder=home)).exit_code:
                    sys.exit(cost.exit_code)
                seconds[step].append(cost.cpu)
            print(f"{step}: {seconds[step][1]:.0f} s against {seconds[step][0]:.0f} s", flush=True)
    for name, steps in _SUMS.items():
        before, now = (sum(seconds[step][side] for step in steps) for side in (0, 1))
        print(f"{name}: {now:.0f} s against {before:.0f} s, or {now / before:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
