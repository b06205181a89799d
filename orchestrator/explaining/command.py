"""The work of `orchestrator explain`."""

from collections.abc import Sequence
from pathlib import Path

from datagen.errors import UserError
from datagen.storage.folder import Folder
from orchestrator.explaining.model import Model, final_models, load_model, open_image
from orchestrator.explaining.sheet import heatmap_sheet
from orchestrator.explaining.text import describe, shown_concepts
from orchestrator.run_folder.layout import RECORD, RunFolder
from trainables.training.scenarios import SCENARIOS

_HEATMAPS = 6


def explain_image(
    run: str,
    image: Path,
    arm: str | None,
    seed: int,
    output: str | None,
    assignments: Sequence[str],
    top: int,
    out: Path | None,
) -> None:
    picture, interventions = open_image(image), parse_interventions(assignments)
    if out and out.exists():
        raise UserError(f"{out} exists. Give --heatmaps a new file, or delete this one.")
    model = load_model(run, arm, seed)
    explanation = model.explain(picture, output=output, interventions=interventions)
    before = model.explain(picture, output=output) if interventions else None
    print(f"{model.card['experiment']}, {model.card['arm']}, seed {model.card['seed']}\n")
    has_classes = SCENARIOS[model.card["kind"]].outputs_grow
    print("\n".join(describe(explanation, before, not has_classes, top)))
    if out is None:
        if has_classes and model.concepts:
            print("\n--heatmaps FILE.png shows where these concepts look.")
        return
    names = [state.name for state in shown_concepts(explanation, min(top, _HEATMAPS))]
    maps = ((each, each.heatmaps(picture, names)) for each in [model, *_baseline(run, model, names)])
    rows = {_caption(each): found for each, found in maps if found is not None}
    if not rows:
        raise UserError(
            f"The arm {model.card['arm']} has no heatmaps. Choose an arm with concepts and a backbone."
        )
    try:
        heatmap_sheet(picture, names, rows).save(out)
    except (OSError, ValueError) as error:
        raise UserError(
            f"Cannot write {out} ({error}). Give --heatmaps a .png file in a folder that exists."
        ) from None
    print(f"\nThe heatmaps are in {out}")


def parse_interventions(assignments: Sequence[str]) -> dict[str, int]:
    """A concept's name may itself hold `=`, so the last one counts."""
    values = {}
    for assignment in assignments:
        name, equals, value = assignment.rpartition("=")
        if not equals or value.strip() not in ("0", "1"):
            raise UserError(f"--intervene {assignment}: write it as CONCEPT=0 or CONCEPT=1.")
        values[name] = int(value)
    return values


def _baseline(run: str, model: Model, concepts: Sequence[str]) -> list[Model]:
    """Beside MC², the run's first CBM that knows the same concepts."""
    if model.card["method"] != "mc2" or not Folder(run).exists(RECORD):
        return []
    folder = RunFolder(Folder(run))
    arms = folder.record()["arms"]
    others = (
        Model(next(iter(seeds.values())))
        for name, seeds in final_models(folder).items()
        if arms[name]["spec"]["method"] == "cbm"
    )
    return next(([other] for other in others if set(concepts) <= set(other.concepts)), [])


def _caption(model: Model) -> str:
    return f"{model.card['arm']}: {'attention' if model.card['method'] == 'mc2' else 'Grad-CAM'}"
