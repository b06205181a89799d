"""One KANDY-2 run on cached features, against the baseline run and against its own two large matrix products.

    python -m benchmarks.kandy_run

It first fills the default cache with KANDY-2's features, if they are not there.
"""

import torch

from benchmarks.bare_runs import bare_run
from benchmarks.baseline import baseline_seconds
from benchmarks.timing import cpu_seconds
from datagen.storage.folder import Folder
from orchestrator.pipeline.train_once import ready_arm
from trainables.cem.config import CEMConfig

ARMS = ("resnet50-continual", "resnet50-continual-plain")


def products_seconds(config: CEMConfig, width: int) -> float:
    """The projection of a full batch, and the gradient of its weight."""
    rows, outputs = config.batch_size + config.buffer.batch, 2 * config.concepts * config.embedding
    features, weight, gradient = (
        torch.randn(rows, width),
        torch.randn(outputs, width),
        torch.randn(rows, outputs),
    )

    def products() -> None:
        for _ in range(100):
            torch.mm(features, weight.T)
            torch.mm(gradient.T, features)

    return cpu_seconds(products, repeats=3) / 100


def main() -> None:
    plans = [ready_arm("kandy2", arm) for arm in ARMS]
    baseline = baseline_seconds()
    print("| arm | run | of the baseline | step | its two products | ratio |\n" + "|---" * 6 + "|")
    for plan in plans:
        job = plan.job(plan.label, plan.arm.defaults, plan.stream.without_test(), 0, Folder("unused"))
        run = bare_run(job)
        products = products_seconds(CEMConfig.model_validate(job.config), plan.shapes["pooled"][0][0])
        total, step = sum(run.seconds), run.step_seconds()
        print(
            f"| {plan.arm.name} | {total:.1f} s | 1/{baseline / total:,.0f} | {1e3 * step:.1f} ms | "
            f"{1e3 * products:.1f} ms | {step / products:.2f} |"
        )


if __name__ == "__main__":
    main()
