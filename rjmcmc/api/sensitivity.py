"""How the model probabilities move when the coefficients' priors are narrower or wider."""

from dataclasses import replace

from rjmcmc.api.diagnosis import diagnose
from rjmcmc.api.kinds import sampler_for
from rjmcmc.api.result import Row
from rjmcmc.api.running import Archive, run_rounds
from rjmcmc.api.workers import Workers
from rjmcmc.models.space import NotApplicable, Space
from rjmcmc.records import Run

WIDTHS = {"narrower": 0.1, "wider": 10.0}
_KEYS = [f"probability_{label}{suffix}" for label in WIDTHS for suffix in ("", "_mcse")]


def sensitivity(run: Run, space: Space, workers: Workers) -> tuple[dict[str, Row], Row]:
    """Fit again at each width. Return each model's keys by name, and the winners."""
    if not space.comparable(run.log_prior):
        raise NotApplicable("No sensitivity: these models have no probabilities.")
    rows: dict[str, Row] = {name: dict.fromkeys(_KEYS) for name in run.names}
    outcome: Row = {"converged": True}
    for label, factor in WIDTHS.items():
        sampler = sampler_for(space.widened(factor))
        settings = replace(run.settings, max_sweeps=run.settings.sweeps or sampler.max_sweeps)
        other = run_rounds(sampler, run.state["log_prior"], settings, workers, Archive())
        diagnosis = diagnose(other, other.space)
        assert diagnosis.probabilities, "widening keeps a proper prior proper"
        found = diagnosis.probabilities
        names = space.names_of(other.space)
        for name, share, error in zip(names, found.probability, found.probability_mcse, strict=True):
            rows.get(name, {}).update({f"probability_{label}": share, f"probability_{label}_mcse": error})
        outcome[label] = names[found.best]
        outcome["converged"] &= not diagnosis.failures
    return rows, outcome
