"""How often a model of birds answers "none of these": to its own test images, and to CIFAR-100's.

    python -m benchmarks.refusal RUN_OF_CUB_SIGLIP CUB_FOLDER CIFAR_FOLDER

It uses the cached features of `cub-siglip` and `cifar100-siglip`, which share their backbone.
"""

import sys

from orchestrator import load_model
from orchestrator.experiment.files import flag_settings
from orchestrator.pipeline.train_once import ready_arm
from trainables.training.stream import Stream

_RATE = 0.05


def main(run: str, birds: str, others: str) -> None:
    familiarity = load_model(run, "grounded").saved.familiarity()
    assert familiarity
    for experiment, data in (("cub-siglip", birds), ("cifar100-siglip", others)):
        plan = ready_arm(experiment, "ncm", flag_settings(data=data))
        pooled = Stream(plan.stream, plan.arm.needs).held_out("test").inputs()["pooled"]
        refused = familiarity.score(pooled) < familiarity.threshold(_RATE)
        print(
            f"{experiment}: {refused.float().mean():.1%} of {len(refused):,} test images, at a rate of {_RATE}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
