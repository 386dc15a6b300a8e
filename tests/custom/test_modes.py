"""Users' models with several modes, and priors for physical models, against exact answers."""

import math

import numpy as np
import pytest
from scipy import special, stats

import rjmcmc
from calibration.evidence import FIXED, TWO, outcome, sinusoids
from rjmcmc.errors import InputError
from rjmcmc.models.parameters import Parameters
from rjmcmc.models.priors.distributions import prior_from_json
from rjmcmc.models.priors.transforms import log_prior_each, positives
from rjmcmc.priors import Angle, HalfNormal, LogUniform, StudentT, TruncatedNormal, Uniform
from rjmcmc.samplers.adaptation import mode_search
from rjmcmc.samplers.adaptation.coverage import Findings
from rjmcmc.samplers.components.mode_search import ModeSearch
from rjmcmc.samplers.proposal.laplace import laplace_mixture
from tests.support import assert_within_mcse, notes

SHARES = [0.4, 0.3, 0.2, 0.1]


def four_modes():
    problem = FIXED["four-modes-2"]()
    return problem, rjmcmc.score(rjmcmc.sample(problem.candidates, problem.data, seed=1))


def test_modes_are_reported_with_their_shares_and_places():
    problem, found = four_modes()
    modes = found.to_dict()["diagnostics"]["modes"]
    assert found.converged and "has 4 modes" in notes(found, "box")
    assert_within_mcse(found.rows, "log_evidence", problem.log_evidence, 0.01)
    assert_within_mcse(modes, "share", SHARES, 0.015)
    assert list(modes[0]["parameters"].values()) == pytest.approx([4, 4], abs=0.1)


def only_the_largest_mode(findings, rng):
    return laplace_mixture(findings.modes.found[:1])


def test_mass_that_the_proposal_lacks_is_taken_in(monkeypatch):
    monkeypatch.setattr(Findings, "first_proposal", only_the_largest_mode)
    problem, found = four_modes()
    assert_within_mcse(found.rows, "log_evidence", problem.log_evidence, 0.02)


def test_mass_that_cannot_be_taken_in_is_not_converged(monkeypatch):
    monkeypatch.setattr(Findings, "first_proposal", only_the_largest_mode)
    monkeypatch.setattr(Findings, "extended", lambda _, proposal, missed: proposal)
    monkeypatch.setattr(mode_search, "_MUCH_NEW_MASS", 2)
    _, found = four_modes()
    assert not found.converged and "more separate modes" in notes(found)


@pytest.mark.parametrize("as_components", [False, True])
def test_a_short_period_is_found_in_a_forest_of_peaks(as_components):
    found = outcome(sinusoids({1.7: 1.8}, 40, 400.0, as_components), seed=1)
    assert found.converged and not found.is_wrong


def test_two_signals_are_found_though_an_alias_fits_better_than_either(monkeypatch):
    """Backfitting and tempering the whole cell find them only by luck, so those are left out."""
    monkeypatch.setattr(ModeSearch, "_backfit", lambda *_: None)
    monkeypatch.setattr("rjmcmc.samplers.components.mode_search._MOST_TEMPERED", 0)
    monkeypatch.setattr(mode_search, "_MOST_IF_RUGGED", 400_000)
    monkeypatch.setattr("testbed.evidence.sinusoid_evidences", lambda *_: None)  # slow
    problem = sinusoids(*TWO, as_components=True)
    run = rjmcmc.sample(problem.candidates, problem.data, seed=1, sweeps=200)
    assert run.ladder.log == pytest.approx([-113.41, -79.66, -62.31], abs=0.3)


def on_a_torus(theta):
    return 30 * math.cos(theta[0]) + 20 * math.cos(theta[1] + theta[2] * math.pi / 180)


def test_angles_wrap_in_moves_and_summaries():
    """The first lies across its seam. The others fix only their sum, along a line that winds round."""
    priors = {"a": Angle(), "b": Angle(), "c": Angle(360)}
    run = rjmcmc.sample(rjmcmc.Model("torus", log_likelihood=on_a_torus, priors=priors), None, seed=1)
    found, (a, *_) = rjmcmc.score(run), rjmcmc.summary(run).rows
    assert found.converged and len(found.diagnostics["modes"]) == 1
    assert_within_mcse(found.rows, "log_evidence", np.log(special.i0([30, 20])).sum(), 0.01)
    assert abs(math.remainder(a["mean"], 2 * math.pi)) < 4 * a["mean_mcse"]
    assert_within_mcse([a], "sd", stats.vonmises(30).std(), 0.01)
    drawn = run.posterior.variables
    assert 0 <= drawn["c"].min() < 5 and 355 < drawn["c"].max() <= 360


@pytest.mark.parametrize(
    ("prior", "exact"),
    [
        (LogUniform(0.5, 2000), stats.loguniform(0.5, 2000)),
        (TruncatedNormal(1, 2, low=0), stats.truncnorm(-0.5, np.inf, 1, 2)),
        (TruncatedNormal(1, 2, high=-99), stats.truncnorm(-np.inf, -50, 1, 2)),
        (TruncatedNormal(1, 2, 4, 5), stats.truncnorm(1.5, 2, 1, 2)),
        (Angle(360), stats.uniform(0, 360)),
    ],
    ids=lambda each: getattr(each, "label", ""),
)
def test_a_prior_is_drawn_normalised_and_stored_rightly(prior, exact):
    parameters = Parameters({"x": prior_from_json(prior.to_json())})
    drawn = parameters.constrained(parameters.draw(np.random.default_rng(0), 2000))[:, 0]
    assert stats.kstest(drawn, exact.cdf).pvalue > 1e-4
    z = np.linspace(-1.5, 1.5, 3001)[:, None]
    mass = np.trapezoid(np.exp(log_prior_each(parameters.elements, z)), z[:, 0])
    assert mass == pytest.approx(np.ptp(exact.cdf(parameters.constrained(z[[0, -1]]))), rel=1e-4)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: LogUniform(0, 1), "above 0"),
        (lambda: LogUniform(3, 2), "low below high"),
        (lambda: TruncatedNormal(0, 1), "With neither, use Normal"),
        (lambda: TruncatedNormal(0, 1, "a"), "one number"),
        (lambda: Angle(0), "period"),
    ],
)
def test_a_mistaken_prior_is_named(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_a_cheap_model_keeps_to_a_small_limit_on_calls():
    problem = FIXED["four-modes-2"]()
    run = rjmcmc.sample(problem.candidates, problem.data, seed=1, max_calls=10_000)
    assert run.likelihood_calls <= 10_000 and run.has_draws


def test_a_forest_of_peaks_that_was_hardly_searched_is_not_converged():
    problem = sinusoids({1.7: 1.8}, 40, 400.0, as_components=False)
    run = rjmcmc.sample(problem.candidates, problem.data, seed=1, max_calls=60_000)
    assert "more separate modes" in run.failures[0]


def test_a_parameter_is_taken_for_positive_only_if_its_prior_is():
    priors = {"mu": Uniform(1, 5), "tau": HalfNormal(2), "b": StudentT(4, "mu", "tau"), "c": Uniform(-1, 9)}
    assert positives(Parameters(priors).elements).tolist() == [True, True, False, False]
