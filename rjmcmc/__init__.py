"""Which model do the data support? Reversible-jump MCMC and model comparison."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Imported on first use, so that `rjmcmc --help` need not wait for Numba.
_HOMES = {
    "ChangePoints": "models.changepoints.space",
    "Components": "models.components.definition",
    "Model": "models.custom.definition",
    "Mixture": "models.mixture.candidates",
    "Polynomial": "models.polynomial.space",
    "Regression": "models.regression.space",
    "Spline": "models.splines.space",
    "Subsets": "models.subsets.space",
    "Run": "records",
    "InputError": "errors",
    "check": "api.check",
    "draws": "api.draws",
    "effects": "api.effects",
    "ensemble": "api.ensemble",
    "export": "api.export",
    "load": "api.load",
    "power": "api.power",
    "predict": "api.predict",
    "read_table": "tables",
    "report": "report.page",
    "resume": "api.resume",
    "sample": "api.sample",
    "score": "api.score",
    "summary": "api.summary",
}
_MODULES = ("criteria", "densities", "plots", "priors")
__all__ = [*_HOMES, *_MODULES]

if TYPE_CHECKING:
    from rjmcmc.api.check import check as check
    from rjmcmc.api.draws import draws as draws
    from rjmcmc.api.effects import effects as effects
    from rjmcmc.api.ensemble import ensemble as ensemble
    from rjmcmc.api.export import export as export
    from rjmcmc.api.load import load as load
    from rjmcmc.api.power import power as power
    from rjmcmc.api.predict import predict as predict
    from rjmcmc.api.resume import resume as resume
    from rjmcmc.api.sample import sample as sample
    from rjmcmc.api.score import score as score
    from rjmcmc.api.summary import summary as summary
    from rjmcmc.errors import InputError as InputError
    from rjmcmc.models.changepoints.space import ChangePoints as ChangePoints
    from rjmcmc.models.components.definition import Components as Components
    from rjmcmc.models.custom.definition import Model as Model
    from rjmcmc.models.mixture.candidates import Mixture as Mixture
    from rjmcmc.models.polynomial.space import Polynomial as Polynomial
    from rjmcmc.models.regression.space import Regression as Regression
    from rjmcmc.models.splines.space import Spline as Spline
    from rjmcmc.models.subsets.space import Subsets as Subsets
    from rjmcmc.records import Run as Run
    from rjmcmc.report.page import report as report
    from rjmcmc.tables import read_table as read_table
else:
    # The folder `report` would hide the function when first imported, so that happens here.
    import_module("rjmcmc.report")
    del globals()["report"]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"rjmcmc.{name}")
    if name in _HOMES:
        return getattr(import_module(f"rjmcmc.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'rjmcmc' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
