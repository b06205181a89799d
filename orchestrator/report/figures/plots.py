"""The kinds of plot that a report uses: lines over seeds, dots by arm, and heatmaps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Colormap
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from orchestrator.report.figures.canvas import GREY, INK, label, new_axes

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#6a4c93", "#4d4d4d")
_DASHES = ("-", "--", "-.")
_CHANCE: dict[str, Any] = {"color": GREY, "ls": (0, (6, 3)), "lw": 0.9, "zorder": 1}
_MOST_TICKS = 40


@dataclass(frozen=True)
class Line:
    name: str
    x: Sequence[float]
    seeds: Sequence[Sequence[float | None]]
    """A curve for each seed."""
    style: int
    """Lines with the same number look the same, in every figure."""
    untrained: Sequence[Sequence[float | None]] = ()


def colour(style: int) -> str:
    return COLOURS[style % len(COLOURS)]


def mean_and_spread(seeds: Any) -> tuple[np.ndarray, np.ndarray]:
    """Over the first axis, leaving out None. NaN where no value, or for the spread only one, is left."""
    values = np.array(seeds, float)
    counts = (~np.isnan(values)).sum(0)
    mean = np.nansum(values, 0) / np.where(counts > 0, counts, np.nan)
    return mean, np.sqrt(np.nansum((values - mean) ** 2, 0) / np.where(counts > 1, counts - 1, np.nan))


def _defined(x: Sequence[float], seeds: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The positions at which some seed has a value, with their mean and spread."""
    mean, spread = mean_and_spread(seeds)
    kept = ~np.isnan(mean)
    return np.array(x)[kept], mean[kept], spread[kept]


def line_plot(lines: Sequence[Line], x_label: str, y_label: str, chance: Sequence[float | None] = ()) -> Axes:
    """Means with a band of one standard deviation. A line of one point is a diamond.

    `chance` has a value for each position of the longest line, or one for all.
    """
    axes = new_axes()
    legend(axes, draw_lines(axes, lines, x_label, y_label, chance))
    return axes


def draw_lines(
    axes: Axes, lines: Sequence[Line], x_label: str, y_label: str, chance: Sequence[float | None] = ()
) -> list[tuple[Any, str]]:
    """As `line_plot`. It returns the entries for a legend."""
    keys = []
    for line in lines:
        (x, mean, spread), tint = _defined(line.x, line.seeds), colour(line.style)
        look: dict[str, Any] = {"ls": _DASHES[line.style // len(COLOURS) % len(_DASHES)], "lw": 1.6}
        if len(line.x) == 1:
            look = {"ls": "", "marker": "D", "ms": 5, "zorder": 3}
            axes.vlines(x, mean - np.nan_to_num(spread), mean + np.nan_to_num(spread), color=tint, lw=1)
        else:
            look.update(marker="o", ms=3.5 if len(line.x) <= 12 else 1.2)
            axes.fill_between(x, mean - spread, mean + spread, color=tint, alpha=0.14, lw=0)
        keys.append((axes.plot(x, mean, color=tint, **look)[0], line.name))
        if line.untrained:
            marker = "D" if len(line.x) == 1 else ""
            x, untrained, _ = _defined(line.x, line.untrained)
            axes.plot(x, untrained, color=tint, ls=":", lw=1.2, marker=marker, ms=5, mfc="white")
    if any(line.untrained for line in lines):
        keys.append((Line2D([], [], color=GREY, ls=":"), "untrained (dotted or hollow)"))
    if len(chance) > 1:
        longest = max((line.x for line in lines), key=len)
        keys.append((axes.plot(longest, np.array(chance, float), **_CHANCE)[0], "chance"))
    elif len(chance):
        keys += chance_line(axes, chance[0])
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.grid(axis="y")
    return keys


def chance_line(axes: Axes, chance: float | None) -> list[tuple[Any, str]]:
    """Its entry for the legend."""
    return [] if chance is None else [(axes.axhline(chance, **_CHANCE), "chance")]


def dot_plot(
    rows: Mapping[str, tuple[int, Sequence[float], Sequence[float], float | None]],
    x_label: str,
    dot: str = "trained",
    chance: float | None = None,
) -> Axes:
    """For each name: its style, each seed's value, each seed's untrained value, and the paper's figure."""
    axes = new_axes(3.7, 0.44 * len(rows) + 0.1)
    for y, (name, (style, trained, untrained, paper)) in enumerate(rows.items()):
        axes.text(0.01, y - 0.28, label(name), transform=axes.get_yaxis_transform(), size=8)
        if untrained:
            axes.plot([np.mean(untrained), np.mean(trained)], [y, y], color=GREY, lw=1)
            axes.plot(np.mean(untrained), y, "o", color=GREY, mfc="white", ms=8)
        axes.plot(trained, [y] * len(trained), "|", color=colour(style), ms=9, alpha=0.6)
        axes.plot(np.mean(trained), y, "o", color=colour(style), ms=6)
        if paper is not None:
            axes.plot(paper, y, "*", color=INK, ms=8)
    keys = [(Line2D([], [], ls="", marker="o", color=GREY), dot)]
    if chance is not None:
        keys.append((axes.axvline(chance, **_CHANCE), "chance"))
    if any(row[2] for row in rows.values()):
        keys.append((Line2D([], [], ls="", marker="o", color=GREY, mfc="white", ms=8), "untrained"))
    if any(row[3] is not None for row in rows.values()):
        keys.append((Line2D([], [], ls="", marker="*", color=INK, ms=8), "paper"))
    axes.set(xlabel=x_label, yticks=[], ylim=(len(rows) - 0.6, -0.7))
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    legend(axes, keys, columns=3)
    return axes


def legend(axes: Axes, keys: Sequence[tuple[Any, str]], columns: int | None = None) -> None:
    """Under the axes, where it hides nothing."""
    names = [label(name) for _, name in keys]
    axes.legend(
        [handle for handle, _ in keys],
        names,
        loc="upper left",
        bbox_to_anchor=(-0.03, -0.46 / (axes.bbox.height / axes.figure.dpi)),
        ncols=columns or (2 if max(map(len, names)) <= 28 else 1),
        borderaxespad=0,
        columnspacing=1,
        handlelength=2.4,
        fontsize=8,
    )


def heatmap(
    values: Any,
    x: tuple[str, Sequence[str] | None],
    y: tuple[str, Sequence[str] | None],
    limits: tuple[float, float],
    first: int = 0,
) -> Axes:
    """`x` and `y` are an axis's title, and its names or None to number it from `first`. NaN or None is grey.

    Limits below zero give two colours.
    """
    values = np.array(values, float)
    rows, columns = values.shape
    axes = new_axes(3.5, float(np.clip(max(3.5 * rows / columns, 0.15 * rows if y[1] else 0), 0.8, 3.5)))
    axes.set_facecolor("#b4bcc6" if limits[0] < 0 else "#e9ecf0")
    image = axes.imshow(
        values,
        cmap="RdBu" if limits[0] < 0 else "viridis",
        vmin=limits[0],
        vmax=limits[1],
        aspect="auto",
        interpolation="none",
        extent=(first - 0.5, first + columns - 0.5, first + rows - 0.5, first - 0.5),
    )
    for axis, (title, names), turn in ((axes.xaxis, x, 90), (axes.yaxis, y, 0)):
        axis.set_label_text(title)
        if names is not None and len(names) <= _MOST_TICKS:
            ticks = [label(name, 22) for name in names]
            axis.set_ticks(np.arange(len(names)) + first, ticks, size=8, rotation=turn)
        else:
            axis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    if rows <= 10 and columns <= 10:
        for row, column in np.argwhere(~np.isnan(values)):
            value = values[row, column]
            shade = "white" if np.mean(image.to_rgba(value)[:3]) < 0.48 else INK
            axes.text(column + first, row + first, f"{value:z.2f}", ha="center", va="center", size=8, c=shade)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    _colour_bar(axes, image.get_cmap(), limits)
    return axes


def _colour_bar(axes: Axes, colours: Colormap, limits: tuple[float, float]) -> None:
    bar = axes.inset_axes((1.03, 0, 0.035, 1))
    shades = np.linspace(1, 0, 64)[:, None]
    bar.imshow(shades, cmap=colours, aspect="auto", interpolation="none", extent=(0, 1, *limits))
    bar.set(xticks=[], yticks=[limits[0], sum(limits) / 2, limits[1]])
    bar.tick_params(left=False, labelleft=False, labelright=True, labelsize=8, pad=0)
    bar.spines[:].set_visible(False)
