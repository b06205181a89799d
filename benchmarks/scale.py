"""A whole cold sweep at ten times KANDY-2's images, ten times its tasks, and ten times the trials.

    python -m benchmarks.scale

Run it from the checkout. Time is the CPU time of every process, and memory the peak of their sum.
"""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.bare_runs import bare_run
from benchmarks.cost import measure_sweep
from datagen.kandy.curriculum import find_curriculum
from datagen.storage.folder import Folder
from orchestrator.experiment.files import read_overrides
from orchestrator.pipeline.train_once import ready_arm

EXPERIMENT = str(Path(__file__).with_name("scale.yaml"))


def repeated_curriculum(path: Path, times: int) -> None:
    """KANDY-2's tasks again and again. Each copy has anchors of its own, and draws other scenes."""
    text = find_curriculum("kandy2").read_text(encoding="utf-8")
    path.write_text(
        "\n".join(re.sub(r"(?<=[\s\[][&*])(\w+)", rf"\1_{copy}", text) for copy in range(times)), "utf-8"
    )


def main() -> None:
    with TemporaryDirectory() as home:
        repeated_curriculum(long := Path(home) / "long.yml", 10)
        cases = {
            "KANDY-2": [],
            "10 times the images": ["data.train_size=1600", "data.val_size=200", "data.test_size=200"],
            "10 times the tasks": [f"data.curriculum={long}"],
            "10 times the trials": ["search.trials=40"],
        }
        print("| | wall | CPU | times | memory | times |\n" + "|---" * 6 + "|")
        costs = []
        for name, settings in cases.items():
            flags = [word for setting in settings for word in ("--set", setting)]
            costs.append(
                cost := measure_sweep(
                    EXPERIMENT, *flags, "--out", f"{home}/{name}", "--cache", f"{home}/{name} cache"
                )
            )
            print(
                f"| {name} | {cost.wall:.0f} s | {cost.cpu:.0f} s | {cost.cpu / costs[0].cpu:.1f} | "
                f"{cost.memory / 1e9:.2f} GB | {cost.memory / costs[0].memory:.2f} |",
                flush=True,
            )
        name = "10 times the tasks"
        plan = ready_arm(
            EXPERIMENT, "cem", read_overrides([*cases[name], "epochs=10"]), f"{home}/{name} cache"
        )
        run = bare_run(
            plan.job(plan.label, plan.arm.defaults, plan.stream.without_test(), 0, Folder("unused"))
        )
    early, late = (run.step_seconds(slice(task - 5, task + 5)) for task in (20, 200))
    print(
        f"A step: {1e3 * early:.2f} ms around task 20, {1e3 * late:.2f} ms around task 200: "
        f"{late / early:.2f} times."
    )


if __name__ == "__main__":
    main()
