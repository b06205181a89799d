"""The work of `orchestrator explain`, and an explanation as lines for a terminal."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from datagen.errors import UserError
from datagen.files.images import Preprocessing
from datagen.storage.folder import Folder
from orchestrator.explaining.loading import final_models, load_model
from orchestrator.explaining.model import ConceptState, Explanation, Model, open_image
from orchestrator.explaining.rule_command import RuleOptions, explain_by_rule
from orchestrator.explaining.rules import RuleModel
from orchestrator.explaining.sheet import heatmap_sheet
from orchestrator.run_folder.layout import RECORD, RunFolder
from trainables.training.scenarios import SCENARIOS

_HEATMAPS = 6
_RUNNERS_UP = 3


def explain_image(
    run: str,
    image: Path,
    arm: str | None,
    seed: int,
    output: str | None,
    assignments: Sequence[str],
    top: int,
    out: Path | None,
    rules: RuleOptions = RuleOptions(),  # noqa: B008 (frozen)
) -> None:
    picture, interventions = open_image(image), parse_interventions(assignments)
    if out and out.exists():
        raise UserError(f"{out} exists. Give --heatmaps a new file, or delete this one.")
    model = load_model(run, arm, seed)
    title = f"{model.card['experiment']}, {model.card['arm']}, seed {model.card['seed']}\n"
    if isinstance(model, RuleModel) and out is None:
        return print("\n".join([title, *explain_by_rule(model, picture, output, interventions, rules)]))
    if rules != RuleOptions():
        raise UserError(
            "--name, --correct, --rule, --picture and --save need an arm of `objects-rules`. Give --arm."
        )
    explanation = model.explain(picture, output=output, interventions=interventions)
    before = model.explain(picture, output=output) if interventions else None
    print(title)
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
        window = Preprocessing(**model.card["preprocessing"]).window(*picture.size)
        heatmap_sheet(picture, window, names, rows).save(out)
    except (OSError, ValueError) as error:
        raise UserError(
            f"Cannot write {out} ({error}). Give --heatmaps a .png file in a folder that exists."
        ) from None
    print(f"\nThe heatmaps are in {out}")


def parse_interventions(assignments: Sequence[str]) -> dict[str, Any]:
    """A concept's name may itself hold `=`, so the last one counts."""
    values: dict[str, int | str] = {}
    for assignment in assignments:
        name, equals, value = assignment.rpartition("=")
        if not equals or not (value := value.strip()):
            raise UserError(f"--intervene {assignment}: write it as CONCEPT=0 or CONCEPT=1, or GROUP=VALUE.")
        values[name] = int(value) if value in ("0", "1") else value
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


def shown_concepts(explanation: Explanation, count: int) -> list[ConceptState]:
    """Those that were set, then the most probable of those that count for the output, up to `count`."""
    states = (state for state in explanation.concepts if state.intervened or state.weight != 0)
    return sorted(states, key=lambda state: (not state.intervened, -state.probability))[:count]


def describe(explanation: Explanation, before: Explanation | None, binary: bool, count: int) -> Iterator[str]:
    """`before` is the explanation without interventions, where there are some."""
    if binary:
        yield "Task" + " " * 4 + ("before   after" if before else "   yes")
        for number, (name, probability) in enumerate(explanation.probabilities.items()):
            earlier = f"{before.probabilities[name]:>8.1%}" if before else ""
            yield f"{number:>4}  {earlier}{probability:>8.1%}  {name}"
    else:
        for label, result in (("Before", before), ("After" if before else "Prediction", explanation)):
            if result:
                yield f"{label + ':':<12}{_best(result.probabilities)}"
            if result and result.probe_probabilities:
                yield f"{'  by probe:':<12}{_best(result.probe_probabilities)}"
    if not explanation.concepts:
        yield "\nThis method has no concepts."
        return
    on = sum(state.on for state in explanation.concepts)
    total = len(explanation.concepts)
    counting = shown_concepts(explanation, total)
    used = sum(state.weight != 0 for state in counting)
    summary = (
        f"{on} of {total} concepts are on" if used == total else f"{used} of {total} concepts count for it"
    )
    yield f"\n{explanation.output}: logit {explanation.logit:+.2f}; {summary}"
    pad = 8 * (explanation.concepts[0].weight is not None)
    yield f"state  probability{'  weight'[:pad]}   share  concept"
    shown = shown_concepts(explanation, count)
    for state in shown:
        share = "" if state.share is None else f"{state.share:+.3f}"
        word = ("on" if state.on else "off") + "*" * state.intervened
        likeness = f" ({state.likeness})" if state.likeness else ""
        weight = "" if state.weight is None else f"{state.weight:>8.2f}"
        yield f"{word:<5}{state.probability:>13.1%}{weight}{share:>8}  {state.name}{likeness}"
    if explanation.bias is not None:
        others = explanation.logit - explanation.bias - sum(state.share or 0 for state in shown)
        if hidden := len(counting) - len(shown):
            yield f"{others:>+{26 + pad}.3f}  the other {hidden} (--top shows more)"
        yield f"{explanation.bias:>+{26 + pad}.3f}  bias"
    if before:
        yield "* set by --intervene"


def _best(probabilities: dict[str, float]) -> str:
    ranked = sorted(probabilities.items(), key=lambda item: -item[1])[:_RUNNERS_UP]
    return ", ".join(f"{name} {probability:.1%}" for name, probability in ranked)
