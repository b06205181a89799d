"""Whether named concepts mean what they say, and how few of them decide a class."""

from matplotlib.ticker import NullLocator, StrMethodFormatter

from orchestrator.report.content.blocks import Block, Picture, Pictures, TextTable, chance, number, summarised
from orchestrator.report.content.glossary import TERMS, title_of
from orchestrator.report.figures.canvas import GREY, new_axes, picture
from orchestrator.report.figures.plots import chance_line, colour, legend
from orchestrator.report.results.study import Study
from orchestrator.run_folder.results_json import Arms

_TESTS = (
    "described_accuracy",
    "concept_auc_unseen",
    "concept_auc_within",
    "oracle_impurity",
    "intervention_auc",
    "concepts_per_class",
    "last_accuracy",
)
_MARKERS = "os^Dv"


def meaning(study: Study) -> list[Block]:
    controls = {arm.shuffled_control for arm in study.scored.values()}
    having = {name: arm for name, arm in study.scored.items() if arm.mean("concept_auc") is not None}
    if not (arms := {name: arm for name, arm in having.items() if name not in controls}):
        return []
    blocks: list[Block] = [
        "Accuracy on learned classes says nothing about meaning: a model can reach it with every class given the "
        "list of another. Classes that it has not learned do.",
        _table(study, arms),
    ]
    streams = (
        (suffix, {n: arm for n, arm in of_stream.items() if n in arms})
        for suffix, of_stream in study.streams()
    )
    if figures := [
        figure for suffix, of_stream in streams if (figure := _sparsity(study, of_stream, suffix))
    ]:
        blocks.append(Pictures(figures))
    return blocks


def _table(study: Study, arms: Arms) -> TextTable:
    """Each arm above its control with shuffled lists."""
    tests = [metric for metric in _TESTS if any(arm.mean(metric) is not None for arm in arms.values())]
    rows = []
    for name, arm in arms.items():
        rows.append([name, "its own", *(summarised(arm, metric) for metric in tests)])
        if control := study.scored.get(arm.shuffled_control or ""):
            rows.append([name, "shuffled", *(summarised(control, metric) for metric in tests)])
    header = ["arm", "lists", *(title_of(metric, arms.values()) for metric in tests)]
    return TextTable("meaning", "", header, rows, _notes(arms, tests))


def _notes(arms: Arms, tests: list[str]) -> list[str]:
    notes = [f"{title_of(metric, arms.values())}: {TERMS[metric].meaning}" for metric in tests]
    for count in sorted({arm.seeds[0].described_classes or 0 for arm in arms.values()} - {0}):
        notes.append(f"Among {count} described classes, chance is {number(1 / count)}.")
    if lacking := [name for name, arm in arms.items() if not arm.shuffled_control]:
        notes.append(
            f"No control for {', '.join(lacking)}. Add a copy of the arm with `concepts.shuffle: 0`."
        )
    return notes


def _sparsity(study: Study, arms: Arms, suffix: str) -> Picture | None:
    """The repeats of a varied arm form a line. Arms with few shots have less data, and are left out."""
    arms = {name: arm for name, arm in arms.items() if arm.mean("concepts_per_class")}
    arms = {name: arm for name, arm in arms.items() if not arm.shots} or arms
    families: dict[str, list[str]] = {}
    for name, arm in arms.items():
        families.setdefault(arm.varied.family if arm.varied else name, []).append(name)
    if not families:
        return None
    axes, keys = new_axes(), []
    for place, (family, names) in enumerate(families.items()):
        points = sorted((arms[n].mean("concepts_per_class"), arms[n].mean("last_accuracy")) for n in names)
        shade, marker = colour(list(study.arms).index(names[0])), _MARKERS[place % len(_MARKERS)]
        (line,) = axes.plot(*zip(*points, strict=True), ms=5, lw=1.2, color=shade, marker=marker)
        keys.append((line, family))
    floors = (arm.seeds[0].random_floor for arm in arms.values())
    if floor := next(filter(None, floors), None):
        (line,) = axes.plot(floor.counts, floor.accuracies, ":", color=GREY)
        keys.append((line, "random directions"))
    keys += chance_line(axes, chance(next(iter(arms.values())), "last_accuracy"))
    axes.set(xlabel="concepts a class", ylabel="accuracy", xscale="log")
    axes.xaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_locator=NullLocator())
    axes.grid(axis="y")
    legend(axes, keys)
    caption = "The floor lets each class choose from as many random directions as there are concepts."
    if floor and floor.skipped:
        caption += f" It skips {', '.join(map(str, floor.skipped))}: {floor.reason}."
    return picture(axes, f"sparsity{suffix}", "Accuracy against concepts a class", caption)
