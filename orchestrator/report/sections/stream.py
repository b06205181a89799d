"""After each task: metrics (the CEM paper's Figure 3), MC²'s tables, accuracy matrices and concept drift."""

from typing import Any

import numpy as np

from datagen.storage.result import Result
from orchestrator.report.content.blocks import Block, Fold, Picture, Pictures, TextTable, number
from orchestrator.report.content.glossary import TERMS, title_of
from orchestrator.report.figures.canvas import picture
from orchestrator.report.figures.plots import Line, heatmap, line_plot, mean_and_spread
from orchestrator.report.results.protocols import by_protocol
from orchestrator.report.results.study import Study
from orchestrator.report.sections.curves import accuracy_curves
from orchestrator.run_folder.results_json import ArmResults, Arms, SeedResults
from trainables.evaluation.outputs import read_snapshot, snapshot_name
from trainables.evaluation.sheet import UNTRAINED
from trainables.training.scenarios import SCENARIOS, Scenario

_ACCURACIES = ("last_accuracy", "avg_accuracy")
_DRAWN = (
    *_ACCURACIES,
    *("avg_forgetting", "concept_recovery", "concept_auc", "concept_auc_unseen"),
    *("tas", "tas_published", "diag_s"),
)


def along_the_stream(study: Study) -> list[Block]:
    if not study.scored:
        return []
    found: list[Block] = [
        "Lines are means over seeds, and bands are one standard deviation. A diamond is an arm that learned "
        "all tasks at once."
    ]
    if len(groups := by_protocol(study, study.arms)) > 1:
        found.append(Pictures([accuracy_curves(study, groups, {})], wide=True))
    matrices: list[Picture] = []
    for suffix, arms in study.streams():
        matrices += _matrices(arms, suffix)
        figures = (_curves(study, arms, metric, suffix) for metric in _DRAWN)
        found.append(Pictures(list(filter(None, figures))))
        if _scenario(arms).outputs_grow:
            found += _per_experience(arms, suffix)
        else:
            found.append(Fold("The tasks", [_tasks(arms, suffix)]))
    lead = "Each row is the model after one task, and each column its accuracy on one task. Means over seeds."
    return [*found, Fold("Accuracy matrices", [lead, Pictures(matrices)], open=True)]


def _scenario(arms: Arms) -> Scenario:
    return SCENARIOS[next(iter(arms.values())).kind]


def _curves(study: Study, arms: Arms, metric: str, suffix: str) -> Picture | None:
    lines = []
    unit, first = _scenario(arms).step, 1
    for name, arm in arms.items():
        trained, untrained = (
            [seed.curves[key] for seed in arm.seeds if key in seed.curves]
            for key in (metric, metric + UNTRAINED)
        )
        if trained:
            end, style = first + len(arm.tasks), list(study.arms).index(name)
            lines.append(Line(name, range(end - len(trained[0]), end), trained, style, untrained))
    if not lines:
        return None
    title, meaning = title_of(metric, arms.values()), TERMS[metric].meaning
    floor = _chance_curve(arms, metric) if metric in _ACCURACIES else []
    return picture(
        line_plot(lines, f"after {unit}", title, floor), f"stream-{metric}{suffix}", title, meaning
    )


def _chance_curve(arms: Arms, metric: str) -> list[float]:
    longest = max(arms.values(), key=lambda arm: len(arm.seeds[0].chance_curve))
    return np.mean([seed.chance_after_each_task(metric) for seed in longest.seeds], axis=0).tolist()


def _tasks(arms: Arms, suffix: str) -> TextTable:
    """Each task's name, and each arm's last accuracy on it."""
    last = [_cells([seed.accuracy_matrix[-1] for seed in arm.seeds]) for arm in arms.values()]
    rows = [
        [number(task + 1, digits=0), ", ".join(names), *(cells[task] for cells in last)]
        for task, names in enumerate(next(iter(arms.values())).tasks)
    ]
    return TextTable(
        f"tasks{suffix}", "Accuracy on each task at the end; chance is 0.5", ["task", "name", *arms], rows
    )


def _per_experience(arms: Arms, suffix: str) -> list[Block]:
    """The two halves of Tables A7 to A9 of MC²."""
    accuracy, forgetting = [], []
    count = len(next(iter(arms.values())).tasks)
    for name, arm in arms.items():
        cells = _cells([seed.curves["avg_accuracy"] for seed in arm.seeds])
        accuracy.append([name, *[number(None)] * (count - len(cells)), *cells])
        if len(cells) > 1:
            matrices = np.array([seed.accuracy_matrix for seed in arm.seeds], float)
            forgetting.append([name, *_cells((matrices.diagonal(0, 1, 2) - matrices[:, -1])[:, :-1])])
    floor = _chance_curve(arms, "avg_accuracy")
    accuracy.append(["chance", *[number(None)] * (count - len(floor)), *map(number, floor)])
    header, unit = ["arm", *map(_scenario(arms).named, range(count))], _scenario(arms).step
    after = f"Accuracy over tasks after each {unit}: the mean in which each {unit} counts alike"
    fall = f"Forgetting of each {unit}: its accuracy when learned, minus its accuracy at the end"
    tables: list[Block] = [TextTable(f"experience-accuracy{suffix}", after, header, accuracy)]
    if forgetting:
        tables.append(TextTable(f"experience-forgetting{suffix}", fall, header[:-1], forgetting))
    return tables


def _cells(seeds: Any) -> list[str]:
    return [
        number(None if np.isnan(mean) else float(mean), None if np.isnan(spread) else float(spread))
        for mean, spread in zip(*mean_and_spread(seeds), strict=True)
    ]


def _matrices(arms: Arms, suffix: str) -> list[Picture]:
    """All on one colour scale. The joint arms, which have one row each, share a figure."""
    unit, first = _scenario(arms).step, 1
    means = {n: mean_and_spread([s.accuracy_matrix for s in arm.seeds])[0] for n, arm in arms.items()}
    limits = (
        np.floor(10 * min(np.fmin.reduce(values, None, initial=0.5) for values in means.values())) / 10,
        1.0,
    )
    caption = f"At the end, chance for a row's mean is {number(_chance_curve(arms, 'avg_accuracy')[-1])}."
    joint = {name: means.pop(name)[0] for name, arm in arms.items() if arm.setting == "joint"}
    columns = (f"accuracy on {unit}", None)
    pictures = [
        picture(
            heatmap(values, columns, (f"after {unit}", None), limits, first),
            f"accuracy-{name}",
            name,
            caption,
        )
        for name, values in means.items()
    ]
    if joint:
        axes = heatmap(list(joint.values()), columns, ("", list(joint)), limits, first)
        pictures.append(picture(axes, f"joint-accuracy{suffix}", "Trained on all tasks at once", caption))
    return pictures


def drift(study: Study) -> list[Block]:
    drawn = (_curves(study, arms, "concept_forgetting", suffix) for suffix, arms in study.streams())
    falls = list(filter(None, drawn))
    folds: list[Block] = []
    for name, arm in study.scored.items():
        seed, pictures = arm.seeds[0], []
        if len(seed.accuracy_matrix) == 1:
            continue
        if seed.concept_matches:
            pictures.append(_recovery(name, arm))
        if seed.mcc:
            pictures.append(_switches(name, seed, study.first_seed(name)))
        if seed.concept_auc_matrix:
            pictures.append(_by_arrival(name, arm))
        folds += [Fold(name, [Pictures(pictures, wide=True)], open=not folds)] if pictures else []
    return [Pictures(falls), *folds] if falls else folds


def _recovery(name: str, arm: ArmResults) -> Picture:
    seeds = [seed.concept_matches for seed in arm.seeds if seed.concept_matches]
    values = mean_and_spread([[match.scores for match in matches] for matches in seeds])[0]
    names = [arm.true_concepts[match.true] + ("" if match.taught else " †") for match in seeds[0]]
    return picture(
        heatmap(values, ("after task", None), ("", names), (0, 1), 1),
        f"drift-recovery-{name}",
        "Recovery of each true concept",
        "Matched anew after each task, on the images of all tasks. Means over seeds. † is no task's label.",
    )


def _switches(name: str, seed: SeedResults, result: Result) -> Picture:
    steps = ["untrained", *map(snapshot_name, range(len(seed.accuracy_matrix)))]
    states = [read_snapshot(result, step)["scored"]["concepts"] > 0 for step in steps]
    shares = np.full((max(state.shape[1] for state in states), len(steps) - 1), np.nan)
    for step in range(len(steps) - 1):
        shared = min(states[step].shape[1], states[step + 1].shape[1])  # A user's model may add concepts.
        shares[:shared, step] = (states[step][:, :shared] != states[step + 1][:, :shared]).mean(0)
    return picture(
        heatmap(
            shares,
            ("during task", None),
            ("discovered concept", [f"c{at}" for at in range(len(shares))]),
            (0, 1),
            1,
        ),
        f"drift-switches-{name}",
        "Images on which a concept changed its answer",
        f"The share of the same images that went from on to off, or back, during a task. Seed {seed.seed}.",
    )


def _by_arrival(name: str, arm: ArmResults) -> Picture:
    values, _ = mean_and_spread([s.concept_auc_matrix for s in arm.seeds if s.concept_auc_matrix])
    limits = (0.0 if (values < 0.5).any() else 0.5, 1)
    axes = heatmap(
        values, ("concepts that came with experience", None), ("after experience", None), limits, 1
    )
    caption = "On the images of the classes seen so far. Means over seeds."
    return picture(axes, f"drift-auc-{name}", "Concept AUC, by when the concepts arrived", caption)
