"""`sweep RUN --out AGAIN`: the experiment that a run folder holds, read with the same distrust as a model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.machinery import all_suffixes
from pathlib import Path, PurePosixPath

from datagen.common.errors import UserError
from datagen.common.keys import content_key
from datagen.common.trust import copy_has_run, note_copies_as_run, state_folder
from datagen.files.text import read_yaml
from datagen.storage.folder import Folder
from datagen.storage.result import DamagedResultError, Result
from orchestrator.experiment.arms import Experiment, load_experiment
from orchestrator.experiment.files import Setting, built_in_experiments
from orchestrator.model.outside_code import TRUST, admit
from orchestrator.pipeline.keeping_source import named_code
from orchestrator.pipeline.options import Options
from orchestrator.plan.arm import ArmPlan
from orchestrator.run_folder.layout import RECORD, SOURCE
from orchestrator.upgrade.run_folders import open_run

_BY_PLACE = ("concepts", "backbone.name", "teacher.name", "text")
"""These differ for the same content: a model's answers have become a file, and a model may lie elsewhere."""


def is_a_run(experiment: object) -> bool:
    if not isinstance(experiment, str | Path) or experiment in built_in_experiments():
        return False
    return not str(experiment).endswith((".yaml", ".yml")) and Folder(experiment).exists(RECORD)


class Original:
    """The run that is repeated."""

    def __init__(self, path: str, trusted: bool) -> None:
        self._run, self._trusted = open_run(path), trusted
        self._record = self._run.record()
        self._source = Result(self._run.folder / SOURCE)

    @property
    def evaluated_on(self) -> str:
        """A run that has not read its test labels is repeated without them."""
        finals = (arm.read_final() for arm in self._run.arms().values())
        return "val" if any(final and final.scored_on == "val" for final in finals) else "test"

    def experiment(self, options: Options) -> Experiment:
        file = self._private_copy()
        content = read_yaml(file).data
        if not (isinstance(content, dict) and content.keys() == {"description", "arms"}):
            raise UserError(f"{self._source.folder / file.name} was not written by a sweep.")
        if lacking := [name for name in options.arms or self._record.arms if name not in content["arms"]]:
            self._check_holds(lacking)
        for target in named_code(content["arms"]):
            top = target.partition(":")[0].partition(".")[0]
            if not any(file.with_name(name).exists() for name in (top, f"{top}.py")):
                admit("run", "code", target, [], self._trusted)
        settings = [*self._grown(content["arms"]), *options.settings]
        loaded = load_experiment(str(file), smoke=options.smoke, overrides=settings, only=options.arms)
        varied = {name: arm.varied for name, arm in self._record.arms.items()}
        return replace(
            loaded, arms=[replace(arm, varied=arm.varied or varied.get(arm.name)) for arm in loaded.arms]
        )

    def differences(self, plans: Sequence[ArmPlan]) -> Iterator[str]:
        """A sentence for each arm that will not give the same numbers."""
        for plan in plans:
            if not (old := self._record.arms.get(plan.arm.name)):
                continue
            keys = [key for key, value in old.identity.items() if plan.identity.get(key, value) != value]
            found = [f"`{key}`" for key in keys if key not in _BY_PLACE] + ["its code"] * (
                old.code != plan.code
            )
            if found:
                yield f"{plan.arm.name} is no exact repeat of {self._run.folder}: it differs in {', '.join(found)}."

    def _check_holds(self, names: Sequence[str]) -> None:
        if lacking := [name for name in names if name in self._record.arms]:
            raise UserError(
                f"{self._run.folder} does not hold the experiment of {', '.join(lacking)}. Give its own command "
                f"once more, which adds that and repeats no work: {self._record.command}"
            )

    def _grown(self, arms: dict[str, object]) -> Iterator[Setting]:
        """A folder keeps the seeds and trials of earlier commands, also where the last one asked for fewer."""
        for name, arm in self._record.arms.items():
            folder, origin = self._run.arm(name, arm), str(self._run.folder / RECORD)
            if name in arms and (final := folder.read_final()):
                yield Setting(f"arms.{name}.seeds", len(final.seeds) // (arm.spec.data.folds or 1), origin)
            if name in arms and not arm.winner and (budget := folder.read_search().budget):
                yield Setting(f"arms.{name}.search.trials", budget, origin)

    def _private_copy(self) -> Path:
        """The experiment file, in a folder with the checked files alone."""
        if not self._source.folder.exists(self._source.manifest):
            self._check_holds(list(self._record.arms))
        try:
            names, experiment = self._source.files(), self._source.meta().get("experiment")
            if experiment not in names or any(map(_leads_outside, names)):
                raise DamagedResultError(f"{self._source.folder} was not written by a sweep.")
            files = {name: self._source.read(name) for name in names}
        except DamagedResultError as error:
            raise UserError(f"{error.problem} Copy the run again. To change a value, use --set.") from None
        self._admit(
            {name: data for name, data in files.items() if name.lower().endswith(tuple(all_suffixes()))}
        )
        copy = Folder(state_folder() / "runs" / content_key(self._source.entries()))
        for name, data in files.items():
            if not (copy.exists(name) and copy.read(name) == data):
                copy.write(name, data)
        return copy.local_path / experiment

    def _admit(self, code: dict[str, bytes]) -> None:
        folder = self._run.folder
        if self._trusted:
            return note_copies_as_run(code)
        if new := [name for name, data in code.items() if not copy_has_run(name, data)]:
            raise UserError(
                f"{self._source.folder} holds code that you have not run: {', '.join(new)}. Repeating "
                f"the run would import it. Read it, and then give {TRUST}."
            )
        if folder.is_local and Path.cwd().is_relative_to(folder.local_path.resolve()):
            raise UserError(
                f"A sweep imports from the working folder, and that lies in {folder}. Leave that folder first."
            )
        return None


def _leads_outside(name: str) -> bool:
    return PurePosixPath(name).is_absolute() or ".." in name.split("/")
