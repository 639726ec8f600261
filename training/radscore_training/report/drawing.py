"""The look that all figures share: a journal's page width and a colour-blind-safe palette."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from radscore_training.report.blocks import Chart
from radscore_training.report.findings import Split

WIDTH = 7.2
# Okabe and Ito's palette.
RED, BLUE, GREY = "#D55E00", "#0072B2", "#8a8a8a"
_COLOURS = (RED, BLUE, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333", "#8c6d31")
_DASHES = ("-", "--", "-.", ":")
_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "axes.titlesize": 8.5,
    "axes.titleweight": "bold",
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.2,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "svg.fonttype": "none",  # Text stays editable.
    "svg.hashsalt": "radscore",  # The same findings give the same bytes.
    "text.parse_math": False,  # A dollar sign in a column's name is only that.
    "axes.formatter.useoffset": False,
}


@contextmanager
def house_style() -> Iterator[None]:
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        # The viewer draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def panels(
    count: int = 1, height: float = 2.8, across: int = 3, width: float | None = None
) -> tuple[Figure, list[Axes]]:
    """Sizes are in inches, and `height` is that of a row."""
    rows = math.ceil(count / across)
    columns = math.ceil(count / rows)
    width = width or min(WIDTH, 3.6 * columns)
    figure = Figure((width, height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def split_panels(splits: Sequence[Split], height: float) -> tuple[Figure, list[Axes]]:
    """A titled panel for each split, two abreast if that comes out even."""
    figure, axes = panels(len(splits), height, across=2 if len(splits) in (2, 4) else 3)
    for panel, split in zip(axes, splits, strict=True):
        panel.set_title(wrap(f"{split.name} (n\xa0=\xa0{len(split.outcomes):,})", 36))
    return figure, axes


def chart(name: str, title: str, caption: str, figure: Figure) -> Chart:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", dpi=200, metadata={"Date": None, "Creator": None})
    return Chart(name, title, caption, buffer.getvalue())


def line_style(index: int) -> dict[str, Any]:
    """Lines differ in dashes too, for print in grey. The first lies on top."""
    colour, dashes = _COLOURS[index % len(_COLOURS)], _DASHES[index % len(_DASHES)]
    return {"color": colour, "linestyle": dashes, "zorder": 2 if index else 3}


def unit_square(axes: Axes, x: str, y: str) -> None:
    ticks = (0, 0.25, 0.5, 0.75, 1)
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.6, linestyle=":")
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=x, ylabel=y, aspect="equal")
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set_yticks(ticks, [f"{tick:g}" for tick in ticks])


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    """Labels rows 0, 1, 2 from the top."""
    axes.set_yticks(range(len(names)), [shorten(name) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)


def shorten(text: str, limit: int = 72) -> str:
    half = limit // 2
    return (
        text if len(text) <= limit else f"{text[: half - 1]}\N{HORIZONTAL ELLIPSIS}{text[-half:]}"
    )


def wrap(text: str, width: int) -> str:
    """At most three lines. Feature names break after an underscore."""
    lines = textwrap.wrap(shorten(text, 2 * width + width // 2).replace("_", "_ "), width)
    return "\n".join(lines).replace("_ ", "_")
