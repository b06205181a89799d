"""Which hyperparameters mattered: each arm's trials, and accuracy against each varied key."""

import json
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from orchestrator.report.content.blocks import (
    Block,
    Fold,
    Number,
    Picture,
    Pictures,
    TextTable,
    chance,
    number,
)
from orchestrator.report.figures.canvas import GREY, label, new_axes, picture
from orchestrator.report.figures.plots import Line, colour, line_plot
from orchestrator.report.results.study import Study
from orchestrator.run_folder.layout import safe_name
from orchestrator.run_folder.results_json import (
    ArmResults,
)
from orchestrator.run_folder.search_json import TrialRecord

Groups = dict[str, list[float]]
"""Validation accuracies by a key's value, or range of values."""
_MOST_VALUES, _RANGES = 6, 3
_Members = list[tuple[Any, ArmResults]]


def search(study: Study) -> list[Block]:
    folds: list[Block] = []
    for name, arm in study.arms.items():
        if trials := arm.search.trials:
            inside: list[Block] = []
            if groups := by_effect(trials, list(arm.search.space)):
                inside += [Pictures([_figure(name, groups, arm)], wide=True), _effects(name, groups)]
            count = "1 trial" if len(trials) == 1 else f"{len(trials)} trials"
            tasks = "1 task" if arm.search.tasks == 1 else f"{arm.search.tasks} tasks"
            title = f"{name}: {count} on {tasks}"
            if metric := arm.search.metric:
                inside.insert(
                    0, f"The config was chosen by {metric}, and not by the accuracy that is plotted."
                )
            if others := len(arm.search.others):
                title += f", in each of {others + 1} searches"
                inside.insert(
                    0, "Each class order, draw of shots and fold has its own search. This plots the first."
                )
            folds.append(Fold(title, [*inside, _trials(name, arm)], open=not folds))
    lead = (
        "Trials are scored on validation data. A key's effect is the gap between the mean accuracies of its "
        "best and worst values. With few trials it is a hint: it includes chance, and the other keys that "
        "changed with it."
    )
    return [lead, *folds] if folds else []


def by_effect(trials: list[TrialRecord], keys: list[str]) -> dict[str, Groups]:
    """The keys that took several values in completed trials, with the largest effect first."""
    done = [(trial.config, trial.val_accuracy) for trial in trials if trial.val_accuracy is not None]
    found = {key: _groups([(config.get(key), accuracy) for config, accuracy in done]) for key in keys}
    varying = [key for key in keys if len(found[key]) > 1]
    return {key: found[key] for key in sorted(varying, key=lambda key: -effect(found[key]))}


def effect(groups: Groups) -> float:
    return float(np.ptp([fmean(scores) for scores in groups.values()]))


def _groups(trials: list[tuple[Any, float]]) -> Groups:
    """Many different numbers are cut into ranges that hold about as many of them each."""
    names = {}
    if all(type(value) in (int, float) for value, _ in trials):
        trials = sorted(trials)
        values = sorted({value for value, _ in trials})
        if len(values) > _MOST_VALUES:
            for part in np.array_split(values, _RANGES):
                names.update({repr(float(value)): f"{part[0]:.3g} to {part[-1]:.3g}" for value in part})
    groups: Groups = {}
    for value, score in trials:
        groups.setdefault(names[repr(float(value))] if names else _shown(value), []).append(score)
    return groups


def _figure(name: str, keys: dict[str, Groups], arm: ArmResults) -> Picture:
    axes = new_axes(3.2, 0.22 * sum(len(groups) + 0.6 for groups in keys.values()))
    places, names, y = [], [], 0.0
    for style, (key, groups) in enumerate(keys.items()):
        rows = y + np.arange(len(groups))
        for row, scores in zip(rows, groups.values(), strict=True):
            axes.plot(scores, [row] * len(scores), "|", color=GREY, ms=8)
        axes.plot([fmean(s) for s in groups.values()], rows, "o-", color=colour(style), ms=5, lw=1)
        places += rows.tolist()
        names += [label(f"{key} = {value}", 36) for value in groups]
        y += len(groups) + 0.6
    axes.set_yticks(places, names, size=8)
    axes.set(xlabel="validation accuracy", ylim=(y - 1, -0.6))
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.grid(axis="x")
    caption = "Ticks are trials, and dots their means."
    if arm.seeds:
        curve = arm.seeds[0].chance_after_each_task(arm.headline)
        caption += f" Chance is about {curve[: arm.search.tasks][-1]:.2f}."
    return picture(axes, f"search-{name}", "Accuracy by hyperparameter", caption)


def _effects(name: str, keys: dict[str, Groups]) -> TextTable:
    rows = [
        [key, number(effect(groups)), max(groups.items(), key=lambda group: fmean(group[1]))[0]]
        for key, groups in keys.items()
    ]
    header = ["key", "effect", "best on average"]
    return TextTable(safe_name(f"effects-{name}"), "What mattered", header, rows)


def _trials(name: str, arm: ArmResults) -> TextTable:
    keys, metric = list(arm.search.space), arm.search.metric
    trials = [(search, search.trial_name(trial), trial) for search in arm.searches for trial in search.trials]
    rows = [
        [
            index,
            *(_value(trial.config.get(key)) for key in keys),
            number(trial.val_accuracy),
            *([number(trial.score)] if metric else []),
            number(trial.seconds, digits=1),
            "chosen" if trial.config == search.best_config else trial.status,
        ]
        for search, index, trial in trials
    ]
    notes = [f"Trial {index}: {trial.cause}" for _, index, trial in trials if trial.cause]
    header = ["trial", *keys, "validation accuracy", *([metric] if metric else []), "seconds", "status"]
    return TextTable(safe_name(f"trials-{name}"), "Each trial", header, rows, notes)


def _value(value: Any) -> str:
    return Number(_shown(value), value) if type(value) in (int, float) else _shown(value)


def varied_keys(study: Study) -> list[Block]:
    """A figure for each key. A family that varies other keys too has a line for each of their values."""
    by_key: dict[str, dict[str, _Members]] = {}
    for arm in study.scored.values():
        if not arm.varied:
            continue
        values = arm.varied.values
        for key, value in values.items():
            others = [f"{other}={_shown(values[other])}" for other in values if other != key]
            line = ", ".join([arm.varied.family, *others])
            by_key.setdefault(key, {}).setdefault(line, []).append((value, arm))
    return [Pictures([_against_key(key, lines) for key, lines in by_key.items()])] if by_key else []


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _against_key(key: str, families: dict[str, _Members]) -> Picture:
    values = [value for members in families.values() for value, _ in members]
    numeric = all(type(value) in (int, float) for value in values)
    names = list(dict.fromkeys(map(_shown, sorted(values) if numeric else values)))
    lines = []
    for style, (name, members) in enumerate(families.items()):
        members = sorted(members, key=lambda member: names.index(_shown(member[0])))
        scores = [{s.seed: s.metrics[arm.headline] for s in arm.seeds} for _, arm in members]
        curves = [[score.get(seed) for score in scores] for seed in sorted(set().union(*scores))]
        lines.append(Line(name, [names.index(_shown(value)) for value, _ in members], curves, style))
    axes = line_plot(lines, label(key), "accuracy", [chance(next(iter(families.values()))[0][1])])
    axes.set_xticks(range(len(names)), [label(name, max(8, 48 // len(names))) for name in names])
    caption = "The values are evenly spaced. Bands are one standard deviation over seeds."
    return picture(axes, f"varied-{key}", f"Accuracy against {key}", caption)
