"""What a report is about: the arms of one run, or of several side by side."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from datagen.storage.result import Result
from orchestrator.report.results.collecting import FinalRun, terms_of
from orchestrator.report.results.joining import joined, parts_of
from orchestrator.report.results.over_seeds import comparisons
from orchestrator.run_folder.layout import RunFolder
from orchestrator.run_folder.results_json import ArmResults, Arms, ComparedArms, Results


@dataclass(frozen=True)
class Study:
    runs: dict[str, Results]
    """Each run's results, by its label."""
    results: ComparedArms
    """With several runs that do not join, an arm is `run/arm`."""
    final_runs: dict[str, dict[int, FinalRun]]
    """By arm and seed, as they were when the study was made. A running sweep may name others meanwhile."""
    origins: dict[str, str]
    """The label of each arm's run."""

    @property
    def arms(self) -> Arms:
        return self.results.arms

    @property
    def scored(self) -> Arms:
        return {name: arm for name, arm in self.arms.items() if arm.seeds}

    @property
    def unfinished(self) -> list[str]:
        return [name for name, arm in self.arms.items() if not arm.finished]

    def streams(self) -> Iterator[tuple[str, Arms]]:
        """The scored arms, in groups that share their tasks. Each has a suffix for the names of its files."""
        groups: dict[str, Arms] = {}
        for name, arm in self.scored.items():
            groups.setdefault(repr(arm.tasks), {})[name] = arm
        for number, arms in enumerate(groups.values(), 1):
            yield f"-{number}" if number > 1 else "", arms

    def among(self, names: Sequence[str]) -> ComparedArms:
        """The results of these arms alone, compared with each other."""
        return _compared(self.results.experiment, {name: self.arms[name] for name in names}, self.final_runs)

    def first_seed(self, name: str) -> Result:
        """The final run that the arm's pictures are taken from."""
        return self.final_runs[name][self.arms[name].seeds[0].seed].result


def study_of(runs: Sequence[tuple[RunFolder, Results]]) -> Study:
    experiment = runs[0][1].experiment
    labels = _labels([str(run.folder) for run, _ in runs]) if runs[1:] else [experiment]
    by_label = {label: results for label, (_, results) in zip(labels, runs, strict=True)}
    pools = joined({label: parts_of(*run) for label, run in zip(labels, runs, strict=True)})
    if is_one := len(pools) == 1:
        pools = {experiment: pools[labels[0]]}
    arms, final_runs, origins = {}, {}, {}
    for label, parts in pools.items():
        for name, part in parts.items():
            name = name if is_one else f"{label}/{name}"
            arms[name] = part.results if is_one else _within(label, part.results)
            final_runs[name], origins[name] = part.final_runs, label
    results = _compared(" and ".join(pools), arms, final_runs) if runs[1:] else runs[0][1]
    return Study(by_label, results, final_runs, origins)


def _compared(experiment: str, arms: Arms, final_runs: Mapping[str, Mapping[int, FinalRun]]) -> ComparedArms:
    terms = {name: terms_of(final_runs[name], arm) for name, arm in arms.items()}
    return ComparedArms(experiment=experiment, arms=arms, comparisons=comparisons(arms, terms))


def _within(label: str, arm: ArmResults) -> ArmResults:
    """With the run's label before the names of other arms."""
    arm = arm.model_copy()
    if arm.shuffled_control:
        arm.shuffled_control = f"{label}/{arm.shuffled_control}"
    if arm.varied:
        arm.varied = arm.varied.model_copy(update={"family": f"{label}/{arm.varied.family}"})
    return arm


def _labels(paths: Sequence[str]) -> list[str]:
    """The shortest ends of the paths that tell them apart."""
    for depth in range(1, max(path.count("/") for path in paths) + 1):
        labels = ["/".join(path.split("/")[-depth:]) for path in paths]
        if len(set(labels)) == len(paths):
            return labels
    return list(paths)
