"""Accuracy against the value of a key, for each family of arms that differ in it alone."""

import json
from typing import Any

from orchestrator.report.canvas import label, picture
from orchestrator.report.page import Block, Picture, Pictures
from orchestrator.report.plots import Line, line_plot
from orchestrator.report.study import Study

_Members = list[tuple[Any, dict[str, Any]]]


def varied_keys(study: Study) -> list[Block]:
    """A figure for each key. A family that varies other keys too has a line for each of their values."""
    by_key: dict[str, dict[str, _Members]] = {}
    for arm in study.scored.values():
        values = arm.get("varied", {}).get("values", {})
        for key, value in values.items():
            others = [f"{other}={_shown(values[other])}" for other in values if other != key]
            line = ", ".join([arm["varied"]["family"], *others])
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
        scores = [{s["seed"]: s["metrics"]["avg_accuracy"] for s in arm["seeds"]} for _, arm in members]
        curves = [[score.get(seed) for score in scores] for seed in sorted(set().union(*scores))]
        lines.append(Line(name, [names.index(_shown(value)) for value, _ in members], curves, style))
    axes = line_plot(lines, label(key), "accuracy")
    axes.set_xticks(range(len(names)), [label(name, max(8, 48 // len(names))) for name in names])
    caption = "The values are evenly spaced. Bands are one standard deviation over seeds."
    return picture(axes, f"varied-{key}", f"Accuracy against {key}", caption)
