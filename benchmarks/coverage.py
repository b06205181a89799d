"""How often the report's 95% interval holds the true difference between two simulated arms.

python -m benchmarks.coverage
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from orchestrator.report.results.bootstrap import bootstrap_interval


@dataclass(frozen=True)
class Case:
    """An arm answers rightly where its skill exceeds the image's difficulty. All spreads are Gaussian."""

    seeds: int = 5
    images: int = 200
    gap: float = 0.2
    own: float = 0.5
    """Of an image's difficulty for one arm alone. The difficulty that both share has spread 1."""
    luck: float = 0.0
    """Of that for one seed alone."""
    skill: float = 0.0
    """Of a seed's skill."""


CASES = {
    "deterministic": Case(),
    "deterministic, nearly alike": Case(gap=0.03, own=0.05),
    "deterministic, 2,000 images": Case(images=2000),
    "noisy, 5 seeds": Case(own=0.3, luck=0.5, skill=0.1),
    "noisy, 3 seeds": Case(seeds=3, own=0.3, luck=0.3, skill=0.1),
    "noisy, luck alone": Case(own=0, luck=0.7),
    "noisy, mostly skill": Case(images=2000, own=0.1, luck=0.1, skill=0.2),
}


def coverage(case: Case, repeats: int) -> float:
    rng, strata, held = np.random.default_rng(0), np.arange(case.images) % 10, 0
    spread = np.sqrt(1 + case.own**2 + case.luck**2 + case.skill**2)
    true = ndtr((0.7 + case.gap) / spread) - ndtr(0.7 / spread)
    for _ in range(repeats):
        shared = rng.normal(size=case.images)
        first, second = (
            skill + rng.normal(0, case.skill, (case.seeds, 1))
            > shared
            + rng.normal(0, case.own, case.images)
            + rng.normal(0, case.luck, (case.seeds, case.images))
            for skill in (0.7 + case.gap, 0.7)
        )
        low, high = bootstrap_interval((1.0 * first - second) / case.images, strata, 1 / case.images)
        held += low <= true <= high
    return held / repeats


if __name__ == "__main__":
    for name, simulated in CASES.items():
        print(f"{name}: {coverage(simulated, 2000):.1%}")
