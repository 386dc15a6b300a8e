"""Figures as PNG, SVG and PDF."""

import io
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from rjmcmc.errors import InputError
from rjmcmc.plots.style import STYLE
from rjmcmc.storage.atomic import check_destination, replacing

_UNDATED: dict[str, Any] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
_DPI = 160


def check_figure(output: str | PathLike[str], overwrite: bool, inputs: Iterable[object] = ()) -> None:
    """Refuse, before any work is done, a file that could not be written."""
    check_destination(output, overwrite, inputs)
    if Path(output).suffix[1:].lower() not in _UNDATED:
        raise InputError(f"{output} does not say what to write. End its name with .png, .svg or .pdf.")


def rendered(figure: Figure, form: str) -> bytes:
    out = io.BytesIO()
    with rc_context(STYLE), warnings.catch_warnings():
        if form == "svg":  # whose text is set by the viewer, in any font that has the letters
            warnings.filterwarnings("ignore", "Glyph .* missing from")
        with _laid_out(figure):
            figure.savefig(out, format=form, dpi=_DPI, metadata=_UNDATED[form], facecolor="white")
    return out.getvalue()


@contextmanager
def _laid_out(figure: Figure) -> Iterator[None]:
    """Fix the layout now. `savefig` would draw the whole figure once more to do so."""
    engine, dpi = figure.get_layout_engine(), figure.dpi
    if engine is not None:
        figure.set_dpi(_DPI)  # on which the widths of letters depend a little
        engine.execute(figure)
        figure.set_dpi(dpi)
    with rc_context({"figure.autolayout": False, "figure.constrained_layout.use": False}):
        figure.set_layout_engine(None)
    try:
        yield
    finally:
        figure.set_layout_engine(engine)


def save(figure: Figure, output: str | PathLike[str], overwrite: bool) -> None:
    content = rendered(figure, Path(output).suffix[1:].lower())
    with replacing(output, overwrite) as partial:
        partial.write_bytes(content)
