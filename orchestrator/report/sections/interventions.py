"""Accuracy against the number of concepts corrected."""

from orchestrator.report.content.blocks import Block, Fold, Picture, Pictures, TextTable, chance, number
from orchestrator.report.figures.canvas import picture
from orchestrator.report.figures.plots import COLOURS, Line, line_plot, mean_and_spread
from orchestrator.report.results.study import Study
from orchestrator.run_folder.results_json import ArmResults
from trainables.evaluation.run_record import InterventionCurves

_ORDERS = {"random": "random order", "uncertain": "most uncertain first"}
_HEADS = {
    "model": "the model",
    "plain_means": "plain means",
    "taught_probe": "taught linear layer",
    "probe": "linear layer",
}
_WAYS = (
    "The linear layer is the paper's way; the taught one also saw corrected concepts in training. The model "
    "itself moves a set concept's embedding, as its `interventions` key says."
)


def interventions(study: Study) -> list[Block]:
    lines, floors = {}, {}
    for name, arm in study.scored.items():
        for (title, unit), seeds in _curves_of(name, arm).items():
            lines[title, unit], floors[title] = _lines(seeds), chance(arm)
    if not lines:
        return []
    rows = [
        [name, line.name, number(count, digits=0), number(float(mean))]
        for (name, _), curves in lines.items()
        for line in curves
        for count, mean in zip(line.x, mean_and_spread(line.seeds)[0], strict=True)
    ]
    return [
        "Concepts are set to their true values, more and more of them. Labels that are given per class "
        "reveal the class: the curves then show whether the model listens to its concepts, not what a person "
        "who does not know the class could achieve.",
        *([Pictures(together)] if (together := _all_arms(study)) else []),
        Pictures([_figure(name, unit, curves, floors[name]) for (name, unit), curves in lines.items()]),
        Fold("As a table", [TextTable("interventions", "", ["arm", "how", "corrected", "accuracy"], rows)]),
    ]


def _all_arms(study: Study) -> list[Picture]:
    """A figure for each stream that several arms share. Their vocabularies may differ, so it goes by shares."""
    figures = []
    for suffix, arms in study.streams():
        found = {name: _curves_of(name, arm).get((name, "concepts")) for name, arm in arms.items()}
        lines = [
            Line(
                name,
                [100 * count / seeds[0].counts[-1] for count in seeds[0].counts],
                [seed.curves["model"]["random"] for seed in seeds],
                list(study.arms).index(name),
            )
            for name, seeds in found.items()
            if seeds
        ]
        if len(lines) > 1:
            axes = line_plot(lines, "concepts corrected (%)", "accuracy")
            caption = "In a random order. The area under a curve is the arm's intervention area."
            figures.append(picture(axes, f"interventions{suffix}", "All arms", caption))
    return figures


def _curves_of(name: str, arm: ArmResults) -> dict[tuple[str, str], list[InterventionCurves]]:
    """Each seed's, by their title and by what is corrected."""
    by_concept = [seed.interventions for seed in arm.seeds if seed.interventions]
    by_attribute = [curves.by_group for curves in by_concept if curves.by_group]
    found = {(name, "concepts"): by_concept, (f"{name}, by attribute", "attributes"): by_attribute}
    return {key: seeds for key, seeds in found.items() if seeds}


def _lines(seeds: list[InterventionCurves]) -> list[Line]:
    heads = seeds[0].curves
    return [
        Line(
            f"{_HEADS.get(head, head)}, {_ORDERS[order]}" if len(heads) > 1 else _ORDERS[order],
            seeds[0].counts,
            [seed.curves[head][order] for seed in seeds],
            tint + dash * len(COLOURS),
        )
        for tint, head in enumerate(heads)
        for dash, order in enumerate(_ORDERS)
    ]


def _figure(name: str, unit: str, lines: list[Line], floor: float | None) -> Picture:
    axes = line_plot(lines, f"{unit} corrected", "accuracy", [floor])
    return picture(axes, f"interventions-{name}", name, _WAYS if len(lines) > len(_ORDERS) else "")
