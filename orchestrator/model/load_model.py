"""Finding a model, in a run folder or its own, and opening it."""

from pathlib import Path

from datagen.common.errors import UserError, suggest
from datagen.storage.folder import Folder
from orchestrator.model.model import Model
from orchestrator.model.outside_code import admit_outside_code, check_versions
from orchestrator.model.rules import RuleModel
from orchestrator.run_folder.layout import SOURCE, RunFolder
from orchestrator.upgrade.models import open_card, open_files
from orchestrator.upgrade.run_folders import open_run
from trainables.rule_book_protocol import DecidesByRules
from trainables.saved_model.card import CARD
from trainables.saved_model.loading import model_from


def load_model(run: str | Path, arm: str | None = None, seed: int = 0, *, trust_code: bool = False) -> Model:
    """The final model of a run folder's `arm` (by default its first that has one), or a copied model folder.

    `trust_code` lets it import code that is not installed and that you have never run, or code that has changed.
    """
    given = Folder(run)
    folder = given if given.exists(CARD) else _final_model(given, arm, seed)
    card = open_card(folder)
    admit_outside_code(card, [folder, given, given / SOURCE], trust_code)
    files = open_files(folder, card)
    check_versions(files.card, trust_code)
    saved = model_from(files)
    return RuleModel(saved) if isinstance(saved.method, DecidesByRules) else Model(saved)


def _final_model(folder: Folder, arm: str | None, seed: int) -> Folder:
    for name, stored in open_run(folder).arms().items():
        if arm in (None, name):
            if damage := stored.damaged_seeds().get(seed):
                raise UserError(damage)
            if stored.models():
                break
    models = final_models(open_run(folder))
    if not models:
        raise UserError(f"{folder} has no final model yet. Let the sweep finish its `final` stage.")
    arm = next(iter(models)) if arm is None else arm
    if arm not in models:
        raise UserError(f"{folder} has no final model of an arm {arm!r}. {suggest(arm, models)}")
    if seed not in (seeds := models[arm]):
        raise UserError(f"The arm {arm} has no model for seed {seed}. {suggest(str(seed), map(str, seeds))}")
    return seeds[seed]


def final_models(run: RunFolder) -> dict[str, dict[int, Folder]]:
    """The model folders of a run, by arm and seed."""
    found = ((name, arm.models()) for name, arm in run.arms().items())
    return {
        name: {seed: each.folder / "model" for seed, each in seeds.items()} for name, seeds in found if seeds
    }
