"""How often the report's 95% interval holds the true difference between two simulated arms, and one alone is bold.

python -m benchmarks.coverage
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from scipy.special import ndtr

from orchestrator.report.results.bootstrap import bootstrap_interval
from orchestrator.report.results.over_seeds import comparisons, summary
from orchestrator.report.results.terms import Terms
from orchestrator.report.tables.bold import bold_arms
from orchestrator.run_folder.results_json import ArmResults, ComparedArms, SeedResults
from trainables.evaluation.answers import Answers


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


EQUAL = {
    "one seed": Case(seeds=1, images=30, gap=0),
    "one seed, unlike mistakes": Case(seeds=1, images=30, gap=0, own=3),
    "three seeds that agree": Case(seeds=3, images=30, gap=0, own=3),
    "three noisy seeds": Case(seeds=3, images=30, gap=0, own=0.5, luck=0.5, skill=0.1),
}


def _hits(case: Case, rng: np.random.Generator) -> list[np.ndarray]:
    """[seeds, images] for each of two arms."""
    shared = rng.normal(size=case.images)
    return [
        skill + rng.normal(0, case.skill, (case.seeds, 1))
        > shared + rng.normal(0, case.own, case.images) + rng.normal(0, case.luck, (case.seeds, case.images))
        for skill in (0.7 + case.gap, 0.7)
    ]


def lone_bold(case: Case, repeats: int) -> float:
    """The share of tables in which only one of the two arms is bold."""
    rng = np.random.default_rng(0)
    return sum(len(bold_rows(_hits(case, rng))) == 1 for _ in range(repeats)) / repeats


def bold_rows(hits: Sequence[np.ndarray]) -> list[int]:
    """In the report's table of arms with these right answers [seeds, images]."""
    arms, terms = ({str(at): make(own) for at, own in enumerate(hits)} for make in (_arm, _terms))
    results = ComparedArms(experiment="", arms=arms, comparisons=comparisons(arms, terms))
    return sorted(map(int, bold_arms(results, "last_accuracy", lowest=False)))


def _arm(hits: np.ndarray) -> Any:
    """With only the fields that a comparison reads."""
    seed_with, arm_with = cast(Any, SeedResults).model_construct, cast(Any, ArmResults).model_construct
    seeds = [seed_with(seed=seed, metrics={"last_accuracy": row.mean()}) for seed, row in enumerate(hits)]
    return arm_with(
        seeds=seeds,
        summary=summary(seeds),
        headline="last_accuracy",
        data="",
        evaluated_on="test",
        setting="continual",
        tasks=[["all"]],
    )


def _terms(hits: np.ndarray) -> Any:
    ids = np.arange(hits.shape[1])
    answers = [Answers(0 * ids, ids % 10, own[None], hits[:0], ids) for own in hits]
    return Terms("classes", dict(enumerate(answers)), {seed: {} for seed in range(len(hits))})


def coverage(case: Case, repeats: int) -> float:
    rng, strata, held = np.random.default_rng(0), np.arange(case.images) % 10, 0
    spread = np.sqrt(1 + case.own**2 + case.luck**2 + case.skill**2)
    true = ndtr((0.7 + case.gap) / spread) - ndtr(0.7 / spread)
    for _ in range(repeats):
        first, second = _hits(case, rng)
        low, high = bootstrap_interval((1.0 * first - second) / case.images, strata, 1 / case.images)
        held += low <= true <= high
    return held / repeats


if __name__ == "__main__":
    for name, simulated in CASES.items():
        print(f"{name}: {coverage(simulated, 2000):.1%}")
    for name, simulated in EQUAL.items():
        print(f"one of two equal arms is bold alone, {name}: {lone_bold(simulated, 4000):.1%}")
