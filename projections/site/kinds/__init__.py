"""What each kind of view plots, found by `View.layout`. A kind needs no module here."""

from importlib import import_module
from importlib.util import find_spec

from loopledger.projections.site.plots import Plot
from loopledger.reducers.view import View


def plots_of(view: View) -> list[Plot]:
    module = f"{__name__}.{view.layout}"
    plots: list[Plot] = import_module(module).plots(view) if find_spec(module) else []
    return [plot for plot in plots if plot.drawn]
