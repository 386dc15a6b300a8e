"""The columns of a score: each one's heading, format and citation, and the groups that they come in."""

import difflib
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from rjmcmc.comparison import between_models, per_model, probabilities
from rjmcmc.errors import InputError
from rjmcmc.rows import Row


class Format(Enum):
    SIGNIFICANT = auto()  # as many digits as the Monte Carlo error allows
    ONE_DECIMAL = auto()
    TWO_DECIMALS = auto()
    PROBABILITY = auto()
    DIFFERENCE = auto()  # with its standard error


class Column(NamedTuple):
    format: Format = Format.SIGNIFICANT
    heading: str | None = None  # by default, its key
    citation: str | None = None  # with which the report's methods name it


def _alike(format: Format, keys: str) -> dict[str, Column]:
    return dict.fromkeys(keys.split(), Column(format))


# A key that is not listed has the defaults.
COLUMNS = {
    "waic": Column(Format.ONE_DECIMAL, "WAIC", "WAIC (Watanabe 2010)"),
    "dic": Column(Format.ONE_DECIMAL, "DIC", "DIC (Spiegelhalter, Best, Carlin and van der Linde 2002)"),
    "loss": Column(citation="posterior predictive loss (Gelfand and Ghosh 1998)"),
    "lrt_p": Column(citation="likelihood-ratio tests (Wilks 1938)"),
    "stacking_weight": Column(
        Format.PROBABILITY, citation="stacking weights (Yao, Vehtari, Simpson and Gelman 2018)"
    ),
    "aic": Column(Format.ONE_DECIMAL, "AIC"),
    "bic": Column(Format.ONE_DECIMAL, "BIC"),
    "log_bayes_factor": Column(Format.TWO_DECIMALS, "log BF"),
    "elpd_diff": Column(Format.DIFFERENCE, "diff ± se"),
    "kfold_diff": Column(Format.DIFFERENCE, "diff ± se"),
    "probability_narrower": Column(Format.PROBABILITY, "narrower"),
    "probability_wider": Column(Format.PROBABILITY, "wider"),
    **_alike(Format.PROBABILITY, "probability prior_probability pseudo_bma_weight akaike_weight bic_weight"),
    **_alike(Format.TWO_DECIMALS, "log_evidence p_dic p_v p_waic p_waic_mean p_loo max_k"),
    **_alike(Format.ONE_DECIMAL, "jump_log_bayes_factor mean_deviance dic_v lppd waic_mean"),
    **_alike(Format.ONE_DECIMAL, "elpd_loo elpd_psis elpd_is elpd_tis elpd_exact elpd_kfold"),
    **_alike(Format.ONE_DECIMAL, "max_log_likelihood aic_diff bic_diff lrt_statistic"),
}

# What --criteria takes beside the keys.
GROUPS = {
    "loo": ("elpd_loo", "elpd_diff", "p_loo", "high_k", "refitted"),
    "likelihood": ("max_log_likelihood", "parameters", "aic", "aic_diff", "bic", "bic_diff", "lrt_p"),
    "weights": ("probability", "stacking_weight", "pseudo_bma_weight", "akaike_weight"),
    "sensitivity": ("probability_narrower", "probability", "probability_wider"),
    "lrt": ("lrt_null", "lrt_statistic", "lrt_df", "lrt_p"),
}

# The default table. A terminal shows as many of the first columns as fit.
_POSTERIOR = ("probability", "probability_narrower", "probability_wider")
_DEVIANCES_AND_LOSS = ("waic", "dic", "loss")
USUAL = (*_POSTERIOR, "log_bayes_factor", "elpd_loo", "elpd_diff", *_DEVIANCES_AND_LOSS)
USUAL_WITH_FOLDS = (
    *_POSTERIOR,
    "elpd_kfold",
    "kfold_diff",
    "elpd_loo",
    "log_bayes_factor",
    *_DEVIANCES_AND_LOSS,
)

# The report's main table, and its others by their titles.
IN_REPORT = (
    *("probability", "log_bayes_factor", "elpd_loo", "elpd_diff", "elpd_kfold", "kfold_diff"),
    *_DEVIANCES_AND_LOSS,
)
MORE_IN_REPORT = {
    "Effective parameters and Pareto k": ("lppd", "p_waic", "p_loo", "p_dic", "high_k", "refitted"),
    "Maximum likelihood": ("max_log_likelihood", "parameters", "aic", "bic", "lrt_p"),
    "Weights and loss": ("stacking_weight", "pseudo_bma_weight", "akaike_weight", "loss_g", "loss_p"),
}


def heading(key: str) -> str:
    return COLUMNS.get(key, Column()).heading or key


def format_of(key: str) -> Format:
    return COLUMNS.get(key, Column()).format


def blank_row() -> Row:
    criteria = [*per_model.CRITERIA, *between_models.CRITERIA]
    return dict.fromkeys((*probabilities.KEYS, *(key for each in criteria for key in each.keys)))


def chosen_columns(criteria: str | Sequence[str] | None) -> tuple[str, ...] | None:
    """Turn what --criteria was given into keys."""
    if criteria is None:
        return None
    known = [
        key for key in blank_row() if key not in ("name", "label") and not key.endswith(("_mcse", "_se"))
    ]
    groups = GROUPS | {"all": tuple(known)}
    columns: list[str] = []
    for typed in criteria.split(",") if isinstance(criteria, str) else criteria:
        name = typed.strip().lower().replace("-", "_")
        if name not in (*known, *groups, *COLUMNS):
            near = difflib.get_close_matches(name, known, 1)
            way_out = f"Did you mean {near[0]!r}?" if near else f"Choose from all, {', '.join(known)}."
            raise InputError(f"There is no criterion {name!r}. {way_out}")
        columns += groups.get(name, [name])
    return tuple(dict.fromkeys(columns))
