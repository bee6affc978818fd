"""A plot as an image that a page can hold."""

import warnings
from base64 import b64encode
from collections.abc import Callable
from io import BytesIO

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Text is left for the browser to set, since its fonts cover every script. The salt makes the file repeatable.
_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "elsewise", "font.size": 10}


def svg_address(draw: Callable[[Axes], Axes]) -> str:
    """A `data:` address of what `draw` puts on new axes, whatever matplotlib style the user has set."""
    image = BytesIO()
    with style.context(_SETTINGS, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .* missing from|Matplotlib currently does not support")
        figure = Figure(figsize=(4.6, 3.9), layout="constrained")
        draw(figure.subplots())
        figure.savefig(image, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return f"data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}"
