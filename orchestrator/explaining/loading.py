"""Finding a run's final models."""

from pathlib import Path

from datagen.errors import UserError, suggest
from datagen.storage.folder import Folder
from orchestrator.explaining.model import Model
from orchestrator.explaining.rules import RuleModel
from orchestrator.run_folder.layout import RunFolder
from trainables.jobs.export import CARD, read_model
from trainables.rules.method import ObjectRules


def load_model(run: str | Path, arm: str | None = None, seed: int = 0) -> Model:
    """The final model of a run folder's `arm` (by default its first that has one), or a copied model folder."""
    folder = Folder(run)
    if folder.exists(CARD):
        return _opened(folder)
    for name, stored in RunFolder(folder).arms().items():
        if arm in (None, name):
            if damage := stored.damaged_seeds().get(seed):
                raise UserError(damage)
            if stored.models():
                break
    models = final_models(RunFolder(folder))
    if not models:
        raise UserError(f"{folder} has no final model yet. Let the sweep finish its `final` stage.")
    arm = next(iter(models)) if arm is None else arm
    if arm not in models:
        raise UserError(f"{folder} has no final model of an arm {arm!r}. {suggest(arm, models)}")
    if seed not in (seeds := models[arm]):
        raise UserError(f"The arm {arm} has no model for seed {seed}. {suggest(str(seed), map(str, seeds))}")
    return _opened(seeds[seed])


def final_models(run: RunFolder) -> dict[str, dict[int, Folder]]:
    """The model folders of a run, by arm and seed."""
    found = ((name, arm.models()) for name, arm in run.arms().items())
    return {
        name: {seed: each.folder / "model" for seed, each in seeds.items()} for name, seeds in found if seeds
    }


def _opened(folder: Folder) -> Model:
    saved = read_model(folder)
    return (RuleModel if isinstance(saved.method, ObjectRules) else Model)(folder, saved)
