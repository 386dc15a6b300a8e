"""Figures. Each function draws on `ax`, or on a new pyplot figure, and returns the axes.

`run` is a run, the path of an archive, or a `Subject`, which saves scoring again for each figure.
A figure that has no meaning for a run raises `NothingToDraw`, with the reason.
"""

from rjmcmc.plots.chains import posterior, running, trace
from rjmcmc.plots.choice import inclusion, probabilities
from rjmcmc.plots.comparisons import criteria, loss, profile
from rjmcmc.plots.curves import fit
from rjmcmc.plots.effect_curves import effects
from rjmcmc.plots.figures import KINDS, figure, plot
from rjmcmc.plots.forecasts import ensemble, power
from rjmcmc.plots.membership import clusters
from rjmcmc.plots.pit import calibration, loo_pit
from rjmcmc.plots.pointwise import pareto_k, variances
from rjmcmc.plots.residual_panels import normal_quantiles, residuals
from rjmcmc.plots.series import changes
from rjmcmc.plots.subject import NothingToDraw, Subject

__all__ = [
    "KINDS",
    "NothingToDraw",
    "Subject",
    "calibration",
    "changes",
    "clusters",
    "criteria",
    "effects",
    "ensemble",
    "figure",
    "fit",
    "inclusion",
    "loo_pit",
    "loss",
    "normal_quantiles",
    "pareto_k",
    "plot",
    "posterior",
    "power",
    "probabilities",
    "profile",
    "residuals",
    "running",
    "trace",
    "variances",
]
