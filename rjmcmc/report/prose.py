"""The report's words: how to read each figure, and a methods paragraph that says only what was done."""

from contextlib import suppress

from rjmcmc import __version__
from rjmcmc.comparison.columns import COLUMNS
from rjmcmc.models.abilities import conjugate
from rjmcmc.plots.subject import NothingToDraw, Subject
from rjmcmc.registry import KINDS
from rjmcmc.report.command import model_prior
from rjmcmc.words import counted, listed

CAPTIONS = {
    "fit": "The data and the models' predictions. A number in brackets is a model's probability.",
    "effects": "The mean of the response with one column set to each value, averaged over the rows and the "
    "models, for the columns that move it most.",
    "check": "Quantile residuals under a typical draw of the most probable model. They should be standard "
    "normal, with no pattern.",
    "changes": "The series and the fit averaged over its segmentations. The bars give the probability that a "
    "new segment begins at each place.",
    "clusters": "Each row in its likeliest cluster, whose share is in brackets. An ellipse holds 90%.",
    "probabilities": "The posterior probability of each model, with two Monte Carlo standard errors (MCSE).",
    "inclusion": "The probability that each term is in the model. Those past 0.5 make the median model.",
    "criteria": "How far each model is behind the best. An error bar that reaches 0 leaves the order open. "
    "WAIC, DIC, AIC and BIC are halved, to share the scale of LOO.",
    "loss": "Squared error of the predictive means (G) plus the predictive variances (P). Lower is better.",
    "profile": "lppd flatters, since it reuses the data. The other estimates correct it, and should agree.",
    "calibration": "A line that leaves the band shows miscalibration. Above it on the left and below on the "
    "right, the predictions are too narrow; the other way round, too wide.",
    "pareto-k": "Over the limit, importance sampling cannot leave the row out. The notes say what was done.",
    "variances": "Each point is a row. If any pass the line, trust LOO over WAIC.",
    "running": "Each model's lines should meet at its estimate.",
    "trace": "The chains should cover the same values, with no trend.",
    "posterior": "Within the most probable model. The bar holds 90%, and the dot is the median.",
}


def methods(subject: Subject) -> str:
    run, space, scored = subject.run, subject.space, subject.score
    kind, rows = KINDS[space.kind], scored.rows

    def has(key: str) -> bool:
        return any(row.get(key) for row in rows)

    count = len(run.names)
    models = f"one {kind.noun}" if count == 1 else counted(count, kind.noun)
    words = {"models": models, "count": count, "terms": len(space.index.terms)}
    what = kind.fitted.format_map(run.candidates | words)
    data = (
        f" to {len(run.data):,} observations of {listed(space.responses, len(space.responses))}"
        if run.response
        else ""
    )
    parts = [f"We fitted {what}{data}, with rjmcmc {__version__}."]
    if run.data.dropped:
        parts.append(f"Rows with an empty cell ({run.data.dropped:,}) were left out of every model.")
    if len(run.names) == 1:
        parts.append("It was sampled by MCMC.")
    elif subject.diagnosis.probabilities is None:
        parts.append(
            "Each model was sampled alone by MCMC. Not all have an evidence, so none has a probability."
        )
    else:
        prior, weighed = space.index.prior_name(run.state["log_prior"]), "models"
        if prior is None:
            prior, weighed = (
                f"weighted ({model_prior(run, space).replace(',', ', ')})",
                space.index.prior_is_on,
            )
        parts.append(
            "Models and parameters were sampled together by reversible-jump MCMC (Green 1995), in "
            f"{counted(run.settings.chains, 'chain')} of "
            f"{run.sweeps // run.settings.chains:,} sweeps after warm-up, with a {prior} prior on the "
            f"{weighed}."
        )
    if run.evidence and has("log_evidence"):
        exact = "in closed form (Liang et al. 2008)"
        how = exact if conjugate(space) else "by bridge sampling (Meng and Wong 1996)"
        parts.append(f"Marginal likelihoods were found {how}.")
    if run.ladder and has("log_evidence"):
        parts.append(
            "Marginal likelihoods were found by bridge sampling between neighbouring counts "
            "(Bartolucci, Scaccia and Mira 2006)."
        )
    if scored.inclusion:
        parts.append("The median-probability model is that of Barbieri and Berger (2004).")
    if has("elpd_loo"):
        parts.append(
            "Predictive accuracy was estimated by leave-one-out cross-validation (Vehtari, Gelman and Gabry "
            "2017) with Pareto-smoothed importance sampling (Vehtari, Simpson, Gelman, Yao and Gabry 2024)"
            + (", and by refitting at the rows counted as refitted." if has("refitted") else ".")
        )
    if others := [column.citation for key, column in COLUMNS.items() if column.citation and has(key)]:
        parts.append(f"We also computed {listed(others, len(others))}.")
    with suppress(NothingToDraw):
        parts.append(
            f"The fit of {subject.check.label} was checked by posterior predictive p-values (Gelman, Meng "
            "and Stern 1996) of its randomised quantile residuals (Dunn and Smyth 1996)."
        )
    parts.append(
        "Convergence was judged by R-hat and effective sample sizes (Vehtari, Gelman, Simpson, Carpenter and "
        f"Bürkner 2021), and was {'reached' if scored.converged else 'NOT reached'}."
    )
    return " ".join(parts)
