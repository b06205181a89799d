"""From a name and the command line to an experiment's checked arms."""

from collections.abc import Sequence
from dataclasses import dataclass

from datagen.errors import UserError, suggest
from orchestrator.experiment.arms import CheckedArm, check
from orchestrator.experiment.files import Setting, find_experiment, read_lineage
from orchestrator.experiment.layers import apply, apply_smoke, drafts_of
from orchestrator.experiment.studies import repeats


@dataclass(frozen=True)
class Experiment:
    name: str
    description: str
    arms: list[CheckedArm]


def load_experiment(
    name: str, *, smoke: bool = False, overrides: Sequence[Setting] = (), only: Sequence[str] = ()
) -> Experiment:
    """A built-in experiment or a YAML file, with the arms in `only` or with all."""
    files = read_lineage(find_experiment(name))
    file, drafts = files[-1], drafts_of(files)
    if smoke:
        apply_smoke(files, drafts)
    apply(overrides, drafts)
    repeated = {repeat.name: (name, repeat) for name, draft in drafts.items() for repeat in repeats(draft)}
    for arm in only:
        if arm not in drafts and arm not in repeated:
            raise UserError(f"{file.path.stem} has no arm {arm!r}. {suggest(arm, {**drafts, **repeated})}")
    arms = [
        check(draft) for name, (family, draft) in repeated.items() if not only or {name, family} & set(only)
    ]
    arms = [arm for arm in arms if only or not arm.spec.skip]
    if not arms:
        raise UserError(f"{file.path}: every arm has `skip: true`. Name one with --arm.")
    return Experiment(file.path.stem, file.description, arms)
