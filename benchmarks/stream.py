"""The CPU time of training one arm's whole stream on cached features, without checkpoints or metrics.

python -m benchmarks.stream EXPERIMENT ARM CACHE [KEY=VALUE ...]
"""

import sys

import torch

from benchmarks.timing import cpu_seconds
from orchestrator.experiment.dotted import nest
from orchestrator.experiment.files import read_overrides
from orchestrator.pipeline.train_once import ready_arm
from trainables.registry import build_method
from trainables.training.loop import Learner, run_tasks
from trainables.training.stream import Stream


def main(experiment: str, arm: str, cache: str, *settings: str) -> None:
    plan = ready_arm(experiment, arm, read_overrides(settings), cache)
    torch.set_num_threads(1)

    def train() -> None:
        stream = Stream(plan.stream.without_test(), plan.arm.needs)
        method = build_method(plan.arm.spec.method, nest(plan.arm.defaults), stream.shapes, 0)
        run_tasks(stream, lambda: Learner(method, 0), lambda *_: True)

    print(f"{arm}: {cpu_seconds(train, repeats=2):.1f} CPU seconds for {len(plan.tasks)} tasks")


if __name__ == "__main__":
    main(*sys.argv[1:])
