"""The work of `orchestrator explain`, and an explanation as lines for a terminal."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from datagen.common.errors import UserError
from datagen.features.backbones.spec import FEATURES
from datagen.storage.folder import Folder
from orchestrator.commands.explain_heatmaps import heatmap_sheet, write_picture
from orchestrator.commands.explain_rules import RuleOptions, explain_by_rule
from orchestrator.model.explanation import ConceptState, Explanation
from orchestrator.model.load_model import final_models, load_model
from orchestrator.model.model import Model
from orchestrator.model.pictures import Picture, open_image, single
from orchestrator.model.rules import RuleModel
from orchestrator.run_folder.layout import RECORD
from orchestrator.upgrade.models import open_card
from orchestrator.upgrade.run_folders import open_run
from trainables.abilities import Attends, SeesObjects
from trainables.registry import BUILT_IN, method_class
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
    trust_code: bool = False,
) -> None:
    interventions = parse_interventions(assignments)
    if out and out.exists():
        raise UserError(f"{out} exists. Give --heatmaps a new file, or delete this one.")
    model = load_model(run, arm, seed, trust_code=trust_code)
    card = model.saved.card
    if card.backbone.name == FEATURES:
        raise UserError(
            "This model takes features, and no image. In Python, give `model.explain` one row of them."
        )
    picture = single(image) if card.objects and card.objects.symbols else open_image(image, greys=card.greys)
    title = f"{card.experiment}, {card.arm}, seed {card.seed}\n"
    if isinstance(model, RuleModel) and out is None:
        print("\n".join([title, *explain_by_rule(model, picture, output, interventions, rules)]))
        return
    if rules != RuleOptions():
        raise UserError(
            "--name, --correct, --rule, --replace, --picture and --save need an arm of `objects-rules`. Give --arm."
        )
    explanation = model.explain(picture, output=output, interventions=interventions)
    before = model.explain(picture, output=output) if interventions else None
    has_classes = SCENARIOS[card.kind].outputs_grow
    print("\n".join([title, *describe(explanation, before, not has_classes, top), *_objects(model, picture)]))
    if out:
        names = [state.name for state in shown_concepts(explanation, min(top, _HEATMAPS))]
        models = [model, *_compared_with(model, run, names, trust_code)]
        _draw_heatmaps(models, open_image(image, greys=card.greys), names, out)
    elif has_classes and model.concepts:
        print("\n--heatmaps FILE.png shows where these concepts look.")


def _objects(model: Model, picture: Picture) -> Iterator[str]:
    if isinstance(model.saved.method, SeesObjects):
        for each in model.objects(picture) or ():
            yield f"object {each.number}: {', '.join(each.concepts.values())}"


def _draw_heatmaps(models: Sequence[Model], picture: Image.Image, names: Sequence[str], out: Path) -> None:
    card = models[0].saved.card
    maps = ((each, each.heatmaps(picture, names)) for each in models)
    rows = {_caption(each): found for each, found in maps if found is not None}
    if not rows:
        raise UserError(f"The arm {card.arm} has no heatmaps. Choose an arm with concepts and a backbone.")
    window = card.preprocessing.window(*picture.size)
    write_picture(heatmap_sheet(picture, window, names, rows), out, "--heatmaps")
    print(f"\nThe heatmaps are in {out}")


def parse_interventions(assignments: Sequence[str]) -> dict[str, Any]:
    """A concept's name may itself hold `=`, so the last one counts."""
    values: dict[str, Any] = {}
    for assignment in assignments:
        name, equals, value = assignment.rpartition("=")
        if not equals or not (value := value.strip()):
            raise UserError(
                f"--intervene {assignment}: write it as CONCEPT=0 or CONCEPT=1, or ATTRIBUTE=VALUE."
            )
        values[name] = int(value) if value in ("0", "1") else value
    return values


def _compared_with(model: Model, run: str, concepts: Sequence[str], trust_code: bool) -> list[Model]:
    """Beside attention maps, the run's first built-in arm that has Grad-CAM for the same concepts."""
    if not isinstance(model.saved.method, Attends) or not Folder(run).exists(RECORD):
        return []
    for arm, seeds in final_models(open_run(run)).items():
        card = open_card(seeds[seed := min(seeds)])
        knows_them = card.method in BUILT_IN and set(concepts) <= set(card.concept_names)
        if knows_them and not issubclass(method_class(card.method), Attends):
            return [load_model(run, arm, seed, trust_code=trust_code)]
    return []


def _caption(model: Model) -> str:
    kind = "attention" if isinstance(model.saved.method, Attends) else "Grad-CAM"
    return f"{model.saved.card.arm}: {kind}"


def shown_concepts(explanation: Explanation, count: int) -> list[ConceptState]:
    """Those that were set, then the most probable of those that count for the output, up to `count`."""
    states = (state for state in explanation.concepts if state.intervened or state.weight != 0)
    return sorted(states, key=lambda state: (not state.intervened, -state.probability))[:count]


def describe(explanation: Explanation, before: Explanation | None, binary: bool, count: int) -> Iterator[str]:
    """`before` is the explanation without interventions, where there are some."""
    yield from _task_lines(explanation, before) if binary else _class_lines(explanation, before)
    if not explanation.concepts:
        yield "\nThis method has no concepts."
        return
    yield f"\n{explanation.output}: logit {explanation.logit:+.2f}; {_concept_summary(explanation)}"
    yield from _concept_table(explanation, count)
    if before:
        yield "* set by --intervene"


def _task_lines(explanation: Explanation, before: Explanation | None) -> Iterator[str]:
    yield "Task    before   after" if before else "Task       yes"
    for number, (name, probability) in enumerate(explanation.probabilities.items()):
        earlier = f"{before.probabilities[name]:>8.1%}" if before else ""
        yield f"{number:>4}  {earlier}{probability:>8.1%}  {name}"


def _class_lines(explanation: Explanation, before: Explanation | None) -> Iterator[str]:
    results = {"Before:": before, "After:": explanation} if before else {"Prediction:": explanation}
    for label, result in results.items():
        yield f"{label:<12}{_best(result.probabilities)}"
        if result.probe_probabilities:
            yield f"{'  by probe:':<12}{_best(result.probe_probabilities)}"


def _concept_summary(explanation: Explanation) -> str:
    total = len(explanation.concepts)
    used = sum(state.weight != 0 for state in explanation.concepts)
    if used < total:
        return f"{used} of {total} concepts count for it"
    return f"{sum(state.on for state in explanation.concepts)} of {total} concepts are on"


def _concept_table(explanation: Explanation, count: int) -> Iterator[str]:
    has_weights = explanation.concepts[0].weight is not None
    heading = "state  probability  weight   share" if has_weights else "state  probability   share"
    yield f"{heading}  concept"
    shown = shown_concepts(explanation, count)
    yield from map(_concept_line, shown)
    if explanation.bias is None:
        return
    if hidden := len(shown_concepts(explanation, len(explanation.concepts))) - len(shown):
        others = explanation.logit - explanation.bias - sum(state.share or 0 for state in shown)
        yield f"{others:>+{len(heading)}.3f}  the other {hidden} (--top shows more)"
    yield f"{explanation.bias:>+{len(heading)}.3f}  bias"


def _concept_line(state: ConceptState) -> str:
    word = ("on" if state.on else "off") + ("*" if state.intervened else "")
    weight = "" if state.weight is None else f"{state.weight:>8.2f}"
    share = "" if state.share is None else f"{state.share:+.3f}"
    likeness = f" ({state.likeness})" if state.likeness else ""
    return f"{word:<5}{state.probability:>13.1%}{weight}{share:>8}  {state.name}{likeness}"


def _best(probabilities: dict[str, float]) -> str:
    ranked = sorted(probabilities.items(), key=lambda item: -item[1])[:_RUNNERS_UP]
    return ", ".join(f"{name} {probability:.1%}" for name, probability in ranked)
