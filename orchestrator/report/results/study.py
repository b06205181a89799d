"""What a report is about: the arms of one run, or of several side by side."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from datagen.storage.result import Result
from orchestrator.report.results.collecting import terms_of
from orchestrator.report.results.over_seeds import comparisons
from orchestrator.run_folder.layout import ArmFolder, RunFolder
from orchestrator.run_folder.results_json import ArmResults, Arms, ComparedArms, Results


@dataclass(frozen=True)
class Study:
    runs: dict[str, Results]
    """Each run's results, by its label."""
    results: ComparedArms
    """With several runs, an arm is `run/arm`."""
    final_runs: dict[str, dict[int, Result]]
    """By arm and seed, as they were when the study was made. A running sweep may name others meanwhile."""
    folders: dict[str, ArmFolder]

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
        return _compared(self.results.experiment, {name: self.arms[name] for name in names}, self.folders)

    def first_seed(self, name: str) -> Result:
        """The final run that the arm's pictures are taken from."""
        return self.final_runs[name][self.arms[name].seeds[0].seed]


def study_of(runs: Sequence[tuple[RunFolder, Results]]) -> Study:
    if len(runs) == 1:
        ((run, results),) = runs
        folders = run.arms()
        return Study({results.experiment: results}, results, _final_runs(folders), folders)
    labelled = dict(zip(_labels([str(run.folder) for run, _ in runs]), runs, strict=True))
    arms, folders = {}, {}
    for label, (run, results) in labelled.items():
        arms.update({f"{label}/{name}": _within(label, arm) for name, arm in results.arms.items()})
        folders.update({f"{label}/{name}": folder for name, folder in run.arms().items()})
    by_label = {label: results for label, (_, results) in labelled.items()}
    return Study(by_label, _compared(" and ".join(labelled), arms, folders), _final_runs(folders), folders)


def _compared(experiment: str, arms: Arms, folders: Mapping[str, ArmFolder]) -> ComparedArms:
    terms = {name: terms_of(folders[name], arm) for name, arm in arms.items()}
    return ComparedArms(experiment=experiment, arms=arms, comparisons=comparisons(arms, terms))


def _final_runs(folders: Mapping[str, ArmFolder]) -> dict[str, dict[int, Result]]:
    return {name: folder.seed_results() for name, folder in folders.items()}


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
