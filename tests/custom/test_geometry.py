"""Many parameters, written non-centred: finding the scales, and sampling without a gradient."""

import numpy as np
import pytest
from scipy.special import logsumexp

import rjmcmc
from rjmcmc.models.candidates import as_candidates
from rjmcmc.models.density import Density
from rjmcmc.numerics.convergence import mcse_mean
from rjmcmc.priors import HalfNormal, LogNormal, Normal
from rjmcmc.samplers.adaptation.scales import find_scales
from rjmcmc.samplers.model_list import sampler
from rjmcmc.samplers.model_list.sweep import HAMILTONIAN
from tests.custom.shared import log_evidence, model
from tests.support import assert_same, assert_within_errors, assert_within_mcse

COUNT = 20
_rng = np.random.default_rng(0)
GROUP = np.arange(3 * COUNT) % COUNT
DATA = {"group": GROUP, "y": 1 + _rng.normal(size=COUNT)[GROUP] + _rng.normal(0, 0.5, len(GROUP))}
PRIORS = {
    "mu": Normal(0, 3),
    "tau": HalfNormal(1),
    "other": LogNormal(-1, 0.3),
    "z": Normal(0, 1, size=COUNT),
}


def grouped(theta, group, form):
    mu, tau, other, z = theta[0], theta[1], theta[2], theta[3:]
    mean, sd = np.empty(len(group)), other if form == 1 else 0.5
    for i, j in enumerate(group):
        mean[i] = mu + tau * z[j]
        if form == 2:  # as the length scale of a Gaussian process
            mean[i] = mu + tau * np.exp(-0.01 * (other * j) ** 2) * z[j]
        if form == 3:  # as a period
            mean[i] = mu + tau * np.sin(i / other) * z[j]
    return mean, sd


def scales(form):
    (member,) = (
        as_candidates(model(grouped, priors=PRIORS)).bind(rjmcmc.read_table(DATA | {"form": form})).members
    )
    return find_scales(np.random.default_rng(0), Density(member.target, member.traits))


def test_scales_are_measured_and_nothing_else_is_taken_for_one():
    found = scales(2)
    assert found.places.tolist() == [1, 2] and found.effects.tolist() == list(range(3, 3 + COUNT))
    (of_tau, of_length), middle = (
        (found.logs[found.pairs[:, 1] == k] for k in (0, 1)),
        len(found.knots[0]) // 2,
    )
    np.testing.assert_allclose(of_tau - found.knots[0] + found.knots[0, middle], 0, atol=0.01)
    exact = -0.01 * (np.exp(-1 + 0.3 * found.knots[1]) * (COUNT - 1)) ** 2
    np.testing.assert_allclose(of_length[-1], exact - exact[middle], atol=0.01)
    assert scales(1).places.tolist() == [1] and scales(3) is None


def exact():
    """Return the log evidence and the mean of tau, by quadrature."""
    taus, design = np.linspace(0.2, 3, 100), np.column_stack([np.ones(len(GROUP)), np.eye(COUNT)[GROUP]])
    logs = np.array([log_evidence(design, DATA["y"], np.append(3, np.full(COUNT, tau)), 0.5) for tau in taus])
    logs += np.log((taus[1] - taus[0]) * np.sqrt(2 / np.pi)) - taus**2 / 2
    return logsumexp(logs), np.exp(logs - logsumexp(logs)) @ taus


@pytest.mark.parametrize("is_standardised", [True, False])
def test_non_centred_effects_give_the_exact_answer(is_standardised, monkeypatch):
    if not is_standardised:
        monkeypatch.setattr(sampler, "standardisation", lambda *_: None)
    run = rjmcmc.sample(model(grouped, priors=PRIORS), DATA | {"form": 0}, seed=1)
    (tuning,), found, tau = (
        run.state["tuning"]["models"],
        rjmcmc.score(run, refits=0),
        run.within[0].variables["tau"],
    )
    assert (
        found.converged
        and tuning["steps"][HAMILTONIAN]
        and bool(tuning["standardisation"]) == is_standardised
    )
    assert_within_mcse(found.rows, "log_evidence", exact()[0], 0.01 if is_standardised else 0.05)
    assert_within_errors(tau.mean(), mcse_mean(tau), exact()[1], 0.01)
    effect = run.within[0].variables["mu"] + tau * run.within[0].variables["z"][..., 0]
    assert abs(effect.mean() - DATA["y"][GROUP == 0].mean()) < 0.15 and 0.24 < effect.std() < 0.32


def test_a_standardised_run_resumes_and_keeps_to_a_limit_on_calls(tmp_path):
    candidate, data, output = model(grouped, priors=PRIORS), DATA | {"form": 0}, tmp_path / "run.h5"
    unbroken = rjmcmc.sample(candidate, data, seed=1, sweeps=200)
    rjmcmc.sample(candidate, data, seed=1, sweeps=100, output=output)
    assert_same(rjmcmc.resume(output, sweeps=200, models=candidate).within, unbroken.within)
    limited = rjmcmc.sample(candidate, data, seed=1, sweeps=10**6, max_calls=10**6)
    assert limited.state["tuning"]["models"][0]["steps"][HAMILTONIAN]
    assert 900_000 < limited.likelihood_calls <= 10**6
