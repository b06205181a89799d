"""Run folders that share the seeds of the same arms, as one run."""

import json
from collections import ChainMap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePath

from datagen.common.errors import UserError
from datagen.common.records import Config
from orchestrator.report.results.collecting import FinalRun, terms_of
from orchestrator.report.results.over_seeds import above_chance, above_untrained, intervals, summary
from orchestrator.run_folder.layout import RunFolder
from orchestrator.run_folder.results_json import ArmResults, FailedSeed, Results, SeedResults
from orchestrator.run_folder.run_json import ArmRecord

_MODELS = ("backbone.name", "teacher.name", "text")
"""One in a local folder lies elsewhere on another machine. Its revision says what it is."""


@dataclass(frozen=True)
class Part:
    """The seeds of one arm that one or more folders hold."""

    place: str
    record: ArmRecord
    results: ArmResults
    final_runs: dict[int, FinalRun]

    @property
    def ended(self) -> list[SeedResults | FailedSeed]:
        return [*self.results.seeds, *self.results.failed_seeds]

    def design(self) -> Config:
        """All that must be equal for two parts to be one arm."""
        identity = {
            key: value
            for key, value in self.record.identity.items()
            if key != "first_seed" and not (key in _MODELS and PurePath(value).is_absolute())
        }
        return {**identity, "code": self.record.code and self.record.code.as_json()}

    def differences(self, other: "Part") -> list[str]:
        ours, theirs = self.design(), other.design()
        values = {key: (ours.get(key), theirs.get(key)) for key in {**ours, **theirs}}
        once_begun = {
            "search.trials": (self.results.search.budget, other.results.search.budget),
            "--evaluate-on": (self.results.evaluated_on, other.results.evaluated_on),
        }
        values |= {key: pair for key, pair in once_begun.items() if all(pair)}
        return [
            f"`{key}` is {json.dumps(one)} and {json.dumps(two)}"
            for key, (one, two) in values.items()
            if one != two
        ]


Parts = dict[str, Part]
"""By arm."""


def parts_of(run: RunFolder, results: Results) -> Parts:
    records, parts = run.record().arms, {}
    for name, arm in results.arms.items():
        folder = run.arm(name, records[name])
        final_runs = {seed: FinalRun(folder, result) for seed, result in folder.seed_results().items()}
        parts[name] = Part(str(run.folder), records[name], arm, final_runs)
    return parts


def joined(runs: Mapping[str, Parts]) -> dict[str, Parts]:
    """A run joins an earlier one, and takes its label, if they have arms in common and all those are equal."""
    pools: dict[str, list[Parts]] = {}
    for label, run in runs.items():
        fitting = (name for name, pool in pools.items() if _fits(run, pool))
        pools.setdefault(next(fitting, label), []).append(run)
    found = {label: _pooled(pool) for label, pool in pools.items()}
    _check_none_is_left_over(list(found.values()))
    return found


def _namesakes(run: Parts, others: list[Parts]) -> Iterator[tuple[str, Part, Part]]:
    return ((name, other[name], part) for name, part in run.items() for other in others if name in other)


def _fits(run: Parts, pool: list[Parts]) -> bool:
    pairs = list(_namesakes(run, pool))
    return bool(pairs) and not any(first.differences(second) for _, first, second in pairs)


def _check_none_is_left_over(runs: list[Parts]) -> None:
    """Arms that start at the same seed are there to be compared. One that starts later was meant to join."""
    for run in runs:
        pairs = _namesakes(run, [other for other in runs if other is not run])
        unlike = [
            (name, first, second, found)
            for name, first, second in pairs
            if first.record.spec.first_seed < second.record.spec.first_seed
            and (found := first.differences(second))
        ]
        if unlike:
            name, first, second, found = min(unlike, key=lambda each: len(each[-1]))
            raise UserError(
                f"The seeds of {name} in {first.place} and in {second.place} cannot be joined: {'; '.join(found)}. "
                "Run one of them again with the other's settings, or report on each alone."
            )


def _pooled(runs: list[Parts]) -> Parts:
    names = dict.fromkeys(name for run in runs for name in run)
    return {name: _one_arm([run[name] for run in runs if name in run]) for name in names}


def _one_arm(parts: list[Part]) -> Part:
    """A seed that several have is taken from the first."""
    if len(parts) == 1:
        return parts[0]
    owners = {seed.seed: part for part in reversed(parts) for seed in part.ended}
    ended = [seed for part in parts for seed in part.ended if owners[seed.seed] is part]
    ended.sort(key=lambda each: each.seed)
    first, *others = sorted(parts, key=lambda part: (not part.results.seeds, part.record.spec.first_seed))
    arm = first.results.model_copy(deep=True)
    arm.seeds = seeds = [each for each in ended if isinstance(each, SeedResults)]
    arm.failed_seeds = [each for each in ended if isinstance(each, FailedSeed)]
    arm.training_seconds = dict(ChainMap(*(part.results.training_seconds for part in parts)))
    for other in others:
        _add_searches_and_notes(arm, other.results)
    final_runs = {seed: part.final_runs[seed] for seed, part in sorted(owners.items())}
    terms = terms_of(final_runs, arm)
    arm.summary, arm.intervals, arm.own_metrics = summary(seeds), intervals(seeds, terms), terms.own_metrics
    arm.above_untrained, arm.above_chance = above_untrained(seeds), above_chance(seeds, terms, arm.headline)
    return Part(
        first.place, min((p.record for p in parts), key=lambda each: each.spec.first_seed), arm, final_runs
    )


def _add_searches_and_notes(arm: ArmResults, other: ArmResults) -> None:
    """Where all seeds share one search, each folder has run that same one."""
    known = [[trial.val_curve for trial in search.trials] for search in arm.searches]
    arm.search.others += [each for each in other.searches if [t.val_curve for t in each.trials] not in known]
    arm.notes = list(dict.fromkeys([*arm.notes, *other.notes]))
    arm.outdated = list(dict.fromkeys([*arm.outdated, *other.outdated]))
    arm.finished &= other.finished
