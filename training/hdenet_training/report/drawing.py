"""What the report's figures share: one panel each, of a phone's width, for a light or dark page."""

import base64
import io
import os
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from hdenet.cells.arrays import Floats

BLUE, ORANGE, GREY = "#4a7be8", "#d9731a", "#8690a3"
COLOURS = [BLUE, ORANGE, "#1b9f80", "#b35fc4", "#d6536a", GREY]

_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "hdenet",
    "text.parse_math": False,  # a dollar sign in a name is not TeX
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "legend.frameon": False,
    "savefig.transparent": True,
}
_TEXT = (
    b"<style>text{fill:#1b2333!important}"
    b"@media(prefers-color-scheme:dark){text{fill:#e6eaf2!important}}</style>"
)
AXIS_CHARACTERS, _LONG_TAIL = 36, 6


@contextmanager
def style() -> Iterator[None]:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser has its own fonts
        yield


def panel(height: float = 2.7) -> Any:
    axes = Figure((3.8, height), layout="constrained").subplots()
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
    return axes


def as_url(axes: Any) -> str:
    """An SVG in a data URL. Its horizontal axis gets as many ticks as there is room for."""
    if isinstance(axes.xaxis.get_major_locator(), MaxNLocator):
        widest = max(len(label.get_text()) for label in axes.get_xticklabels())
        axes.locator_params(axis="x", nbins=min(6, max(2, AXIS_CHARACTERS // (widest + 3))))
    svg = io.BytesIO()
    axes.figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    styled = svg.getvalue().replace(b"<defs>", b"<defs>" + _TEXT, 1)
    return f"data:image/svg+xml;base64,{base64.b64encode(styled).decode()}"


def number(value: float, n_digits: int = 12) -> str:
    """In full, as everywhere on the page."""
    text = np.format_float_positional(round(value, 14) + 0.0, n_digits, fractional=False, trim="-")
    whole, point, fraction = text.removeprefix("-").partition(".")
    return f"{'-' * (text[0] == '-')}{int(whole):,}{point}{fraction}"


def labels(texts: Sequence[str], length: int) -> list[str]:
    """Shortened, but never until two are the same."""
    texts = ["".join(c if c.isprintable() else " " for c in text) for text in texts]
    shared = os.path.commonprefix(texts) if len(texts) > 1 else ""  # noqa: RUF071 (not paths)
    if len(shared) > 3 and max(map(len, texts)) > length:
        texts = [f"…{text[shared.rfind(' ') + 1 or len(shared) :]}" for text in texts]
    half = length // 2
    texts = [t if len(t) <= length else f"{t[:half]}…{t[-half + 1 :]}" for t in texts]
    counts = Counter(texts)
    return [text + f" ({i})" * (counts[text] > 1) for i, text in enumerate(texts, 1)]


def spread_out(axis: Any, values: Floats) -> Floats:
    """Where to draw them. A long tail gets a scale that is logarithmic away from zero."""
    low, middle, high = np.quantile(values, [0.1, 0.5, 0.9])
    if not np.abs(values - middle).max() > _LONG_TAIL * (high - low) > 0:
        return values
    sizes = np.abs(values[values != 0])
    unit = 10 ** np.floor(np.log10(np.quantile(sizes, 0.75)))
    powers = unit * 10.0 ** np.arange(16)
    ticks = np.concatenate([-powers[::-1], [0], powers])
    ticks = ticks[(ticks >= values.min()) & (ticks <= values.max())]
    if len(ticks) < 2:  # far from zero, where that scale would be as flat
        return values
    n_fitting = 7 if axis.axis_name == "y" else AXIS_CHARACTERS // (len(number(ticks[-1])) + 3)
    step, start = -(-len(ticks) // max(2, n_fitting)), int(np.abs(ticks).argmin())
    ticks = ticks[start % step :: step]
    axis.set_ticks(np.arcsinh(ticks / unit), list(map(number, ticks)))
    return np.asarray(np.arcsinh(values / unit))
