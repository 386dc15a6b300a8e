"""How the model probabilities move when the coefficients' priors are narrower or wider."""

from collections.abc import Sequence
from dataclasses import replace

from rjmcmc.comparison import probabilities as posterior_rows
from rjmcmc.comparison.scored_model import ScoredModel
from rjmcmc.inference.checkpoints import Archive
from rjmcmc.inference.executors import Workers
from rjmcmc.inference.rounds import run_rounds
from rjmcmc.inference.stopping import diagnose
from rjmcmc.models.abilities import with_prior_scale
from rjmcmc.models.space import ModelSpace, NotApplicable
from rjmcmc.records import Note, Run
from rjmcmc.registry import sampler_for
from rjmcmc.rows import Row

WIDTHS = {"narrower": 0.1, "wider": 10.0}
# By the least probability: posterior odds of 150, 20 and 3, as in Kass and Raftery (1995).
_STRENGTHS = {"very strong": 150 / 151, "strong": 20 / 21, "positive": 3 / 4, "weak": 0.0}


def sensitivity(
    run: Run, space: ModelSpace, fits: Sequence[ScoredModel], workers: Workers
) -> tuple[Row, list[Note]]:
    """Fit again at each width, and add the probabilities to the rows. Return the winners, and any notes."""
    if not space.comparable(run.log_prior):
        raise NotApplicable("No sensitivity: these models have no probabilities.")
    best, winners, notes = max((fit.row for fit in fits), key=lambda row: row["probability"]), {}, []
    for label, factor in WIDTHS.items():
        sampler = sampler_for(with_prior_scale(space, factor))
        settings = replace(run.settings, max_sweeps=run.settings.sweeps or sampler.max_sweeps)
        other = run_rounds(sampler, run.state["log_prior"], settings, workers, Archive())
        diagnosis = diagnose(other, other.space)
        if diagnosis.failures:
            notes = [
                Note(
                    None,
                    "A fit under another prior width did not converge, so it is rough.",
                    code="not_converged",
                )
            ]
        found = posterior_rows.probabilities(other, other.space, diagnosis.probabilities)[0]
        assert found, "widening keeps a proper prior proper"
        names, key = space.index.names_of(other.space.index), f"probability_{label}"
        shares = dict(zip(names, zip(found.probability, found.probability_mcse, strict=True), strict=True))
        for fit in fits:
            fit.row[key], fit.row[f"{key}_mcse"] = shares.get(fit.name, (None, None))
            if fit.name not in shares:
                fit.remark(
                    "No probability under a prior width at which it is not among the leading models.",
                    key,
                    code="no_probability",
                )
        # A lead within Monte Carlo error is no change.
        winner = names[found.best]
        lead, error = shares[winner]
        is_tied = winner in run.names and best[key] and lead - best[key] < 2 * (error + best[f"{key}_mcse"])
        winners[label] = best["name"] if is_tied else winner
    changes = set(winners.values()) != {best["name"]}
    return winners | {"winner": best["name"], "winner_changes": changes} | _strengths(best), notes


def _strengths(best: Row) -> Row:
    """Grade the evidence for the winner at each width. A move within Monte Carlo error is no change."""
    usual = _strength(best["probability"])
    found = {"strength": usual}
    for label in WIDTHS:
        probability, error = (best[f"probability_{label}{end}"] or 0.0 for end in ("", "_mcse"))
        has_moved = abs(probability - best["probability"]) > 2 * (error + best["probability_mcse"])
        found[f"strength_{label}"] = _strength(probability) if has_moved else usual
    return found | {"strength_changes": len(set(found.values())) > 1}


def _strength(probability: float) -> str:
    return next(word for word, least in _STRENGTHS.items() if probability >= least)
