"""Which model do the data support? Reversible-jump MCMC and model comparison."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Imported on first use, so that `rjmcmc --help` need not wait for Numba.
_HOMES = {
    "Components": "models.custom.definition",
    "Model": "models.custom.definition",
    "Mixture": "models.mixture",
    "Polynomial": "models.polynomial",
    "Regression": "models.regression.listing",
    "Subsets": "models.regression.subsets",
    "Run": "records",
    "InputError": "errors",
    "ensemble": "api.combining",
    "export": "api.exporting",
    "load": "storage.reading",
    "power": "api.planning",
    "predict": "api.predicting",
    "read_table": "tables",
    "report": "plots.reporting",
    "resume": "api.sampling",
    "sample": "api.sampling",
    "score": "api.scoring",
    "summary": "api.summarising",
}
_MODULES = ("criteria", "densities", "plots", "priors")
__all__ = [*_HOMES, *_MODULES]

if TYPE_CHECKING:
    from rjmcmc.api.combining import ensemble as ensemble
    from rjmcmc.api.exporting import export as export
    from rjmcmc.api.planning import power as power
    from rjmcmc.api.predicting import predict as predict
    from rjmcmc.api.sampling import resume as resume
    from rjmcmc.api.sampling import sample as sample
    from rjmcmc.api.scoring import score as score
    from rjmcmc.api.summarising import summary as summary
    from rjmcmc.errors import InputError as InputError
    from rjmcmc.models.custom.definition import Components as Components
    from rjmcmc.models.custom.definition import Model as Model
    from rjmcmc.models.mixture import Mixture as Mixture
    from rjmcmc.models.polynomial import Polynomial as Polynomial
    from rjmcmc.models.regression.listing import Regression as Regression
    from rjmcmc.models.regression.subsets import Subsets as Subsets
    from rjmcmc.plots.reporting import report as report
    from rjmcmc.records import Run as Run
    from rjmcmc.storage.reading import load as load
    from rjmcmc.tables import read_table as read_table


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"rjmcmc.{name}")
    if name in _HOMES:
        return getattr(import_module(f"rjmcmc.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'rjmcmc' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
