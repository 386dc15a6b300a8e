"""Criteria for comparing models: plain arrays in, frozen records out."""

from rjmcmc.criteria.dic import Dic, dic
from rjmcmc.criteria.likelihood import aic, bic, likelihood_ratio_test
from rjmcmc.criteria.loo import Loo, loo, relative_efficiency
from rjmcmc.criteria.loss import PredictiveLoss, predictive_loss
from rjmcmc.criteria.pointwise import Assessment, assess
from rjmcmc.criteria.stacking import stacking_weights
from rjmcmc.criteria.totals import elpd_difference
from rjmcmc.criteria.waic import Waic, waic
from rjmcmc.criteria.weights import akaike_weights, pseudo_bma_weights

__all__ = [
    "Assessment",
    "Dic",
    "Loo",
    "PredictiveLoss",
    "Waic",
    "aic",
    "akaike_weights",
    "assess",
    "bic",
    "dic",
    "elpd_difference",
    "likelihood_ratio_test",
    "loo",
    "predictive_loss",
    "pseudo_bma_weights",
    "relative_efficiency",
    "stacking_weights",
    "waic",
]
