"""A paper's figure: accuracy after each task, with a panel for each data set or protocol."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from orchestrator.report.content.blocks import Picture
from orchestrator.report.figures.canvas import label, new_axes, picture
from orchestrator.report.figures.plots import Line, draw_lines, legend
from orchestrator.report.results.protocols import Group
from orchestrator.report.results.study import Study
from orchestrator.run_folder.results_json import ArmResults
from trainables.training.scenarios import SCENARIOS

_PANELS_A_ROW = 3
_PANEL = 2.4, 1.8
"""Inches."""
_ACROSS, _DOWN = 1.27, 1.48
"""From one panel to the next, in panels."""


def accuracy_curves(study: Study, groups: Sequence[Group], labels: Mapping[str, str]) -> Picture:
    """A method looks the same in every panel."""
    axes, styles = new_axes(*_PANEL), dict[str, int]()
    panels, keys = [axes], dict[str, Any]()
    for at, group in enumerate(groups):
        row, column = divmod(at, _PANELS_A_ROW)
        panels += [axes.figure.add_axes((column * _ACROSS, -row * _DOWN, 1, 1))] if at else []
        lines = []
        for name, shown in _names(group, labels).items():
            lines.append(_line(shown, arm := study.arms[name], styles.setdefault(shown, len(styles))))
        across = "classes learned" if arm.kind == "classes" else f"after {SCENARIOS[arm.kind].step}"
        drawn = draw_lines(panels[at], lines, across, "" if column else "accuracy")
        keys |= {name: handle for handle, name in drawn if name not in keys}
        panels[at].set_title(label(labels.get(group.title, group.title), 36), size=9)
    bottom_left = panels[(len(groups) - 1) // _PANELS_A_ROW * _PANELS_A_ROW]
    legend(
        bottom_left, [(handle, name) for name, handle in keys.items()], 2 * min(len(groups), _PANELS_A_ROW)
    )
    return picture(
        axes, "curves", "Accuracy under each protocol", "Bands are one standard deviation over seeds."
    )


def _names(group: Group, labels: Mapping[str, str]) -> dict[str, str]:
    """Arms of one panel that would be called the same keep their whole names."""
    names = {name: labels.get(name) or labels.get(row, row) for name, row in group.rows.items()}
    return {name: shown if list(names.values()).count(shown) == 1 else name for name, shown in names.items()}


def _line(name: str, arm: ArmResults, style: int) -> Line:
    curves = [seed.curves.get(arm.headline, [None]) for seed in arm.seeds]
    sizes = [len(task) if arm.kind == "classes" else 1 for task in arm.tasks]
    return Line(name, np.cumsum(sizes)[-len(curves[0]) :].tolist(), curves, style)
