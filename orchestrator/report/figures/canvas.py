"""The figures' common look, and their way into SVG and PDF."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

from orchestrator.report.content.blocks import Picture
from orchestrator.report.figures.fonts import drawable_characters, font_families
from orchestrator.run_folder.layout import safe_name

INK, GREY = "#1f2933", "#8793a1"
_STYLE: dict[str, Any] = {
    "text.parse_math": False,
    "font.size": 9,
    "text.color": INK,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e9ee",
    "legend.frameon": False,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "svg.fonttype": "none",  # The browser draws the text, in any script.
    "svg.hashsalt": "report",
    "pdf.fonttype": 42,
}


@contextmanager
def report_style() -> Iterator[None]:
    """Draw inside this. It sets aside the user's matplotlib settings, and restores them."""
    style = {**_STYLE, "font.family": [*font_families(), "sans-serif"]}
    with matplotlib.style.context(["default", style]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield


def new_axes(width: float = 3.7, height: float = 2.3) -> Axes:
    """Axes of this size in inches. The picture grows around them to hold their labels."""
    figure = Figure((width, height))
    FigureCanvasAgg(figure)
    return figure.add_axes((0, 0, 1, 1))


def label(name: str, longest: int = 48) -> str:
    """A name on one line, with its middle left out if it is long."""
    name = "".join(character if character.isprintable() else " " for character in name)
    return name if len(name) <= longest else f"{name[: longest // 2 - 1]}…{name[-(longest // 2) :]}"


def picture(axes: Axes, name: str, title: str, caption: str = "") -> Picture:
    figure, svg, pdf = axes.figure, io.BytesIO(), io.BytesIO()
    assert isinstance(figure, Figure)
    box = figure.get_tightbbox().padded(0.08)
    figure.savefig(svg, format="svg", bbox_inches=box, metadata={"Date": None})
    if _spell_out_missing(figure):
        box = figure.get_tightbbox().padded(0.08)
    figure.savefig(pdf, format="pdf", bbox_inches=box, metadata={"CreationDate": None})
    return Picture(safe_name(name), title, caption, svg.getvalue(), pdf.getvalue())


def _spell_out_missing(figure: Figure) -> bool:
    """Write the characters that no installed font has as code points. Whether there were any."""

    def spelled(text: str) -> str:
        return "".join(
            c if c.isascii() or ord(c) in drawable_characters() else f"[U+{ord(c):04X}]" for c in text
        )

    missing = [text for text in figure.findobj(Text) if spelled(text.get_text()) != text.get_text()]
    if not missing:
        return False
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        ticks = axis.get_ticklabels()
        if any(tick in missing for tick in ticks):  # Drawing would restore their text.
            axis.set_ticklabels([spelled(tick.get_text()) for tick in ticks])
    for text in missing:
        text.set_text(spelled(text.get_text()))
    return True
