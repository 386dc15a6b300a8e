"""What `sample` accepts, and when it stops."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from calibration.coverage import misses
from rjmcmc import InputError, Mixture, Polynomial, predict, sample, score, summary
from tests.support import CARS, CARS_CSV, GALAXY, assert_same, column, notes

LINE = Polynomial("speed", "dist", max_degree=2)


def test_a_path_a_frame_and_a_mapping_give_the_same_draws():
    first, *others = (sample(LINE, data, sweeps=50, seed=1) for data in (CARS_CSV, pd.DataFrame(CARS), CARS))
    for other in others:
        assert_same(first.posterior, other.posterior)


def test_a_finer_precision_is_met_by_a_longer_run():
    rough, fine = (score(sample(LINE, CARS, precision=p, draws=200, seed=1)) for p in (0.005, 0.0005))
    assert fine.converged
    assert column(fine.rows, "probability_mcse").max() <= 0.0005
    assert fine.diagnostics["model_ess"] >= 400
    assert column(rough.rows, "probability_mcse").max() > 0.0005


def test_a_run_that_reaches_its_cap_is_marked_in_every_result():
    run = sample(Mixture("velocity"), GALAXY, max_sweeps=500, draws=50, seed=1)
    assert run.sweeps == 4 * 500
    assert not score(run).converged
    for result in (score(run), summary(run, model=5), predict(run, {"velocity": [20]})):
        assert "Not converged" in notes(result) and "--max-sweeps" in notes(result)


def test_a_degree_that_rightly_never_moves_is_converged():
    x = np.linspace(0, 1, 50)
    data = {"x": x, "y": x + 0.05 * np.random.default_rng(0).standard_normal(50)}
    found = score(sample(Polynomial("x", "y", max_degree=1), data, seed=1))
    assert found.converged
    assert found.diagnostics["model_ess"] is None


def test_a_mixture_size_that_rightly_never_moves_is_converged_if_the_evidence_agrees():
    fit = Mixture("velocity", max_components=3), GALAXY
    options = {
        "model_prior": [0.5, 0, 0.5],
        "precision": 0.02,
        "max_sweeps": 100_000,
        "draws": 100,
        "seed": 1,
    }
    found = score(sample(*fit, **options))
    assert found.converged
    assert column(found.rows, "probability") == pytest.approx([0, 0, 1], abs=1e-6)
    assert found.rows[0]["log_bayes_factor"] < -2
    # Without a survey, as in an old archive, a lone chain that never moved may just be stuck.
    lone = sample(*fit, chains=1, **options)
    assert not score(replace(lone, state=lone.state | {"tuning": {}})).converged


def test_jumps_that_contradict_the_evidence_are_not_converged(cars_run):
    wrong = replace(cars_run.evidence, log=cars_run.evidence.log + 0.2 * (np.arange(7) == 3))
    found = score(replace(cars_run, evidence=wrong))
    assert not found.converged
    assert "jumps and evidence differ" in notes(found) and "degree 3" in notes(found)


def test_chains_that_disagree_on_a_parameter_are_not_converged(cars_run):
    draws = cars_run.within[2]
    sigma = draws.variables["sigma"] * np.array([1, 1, 1, 1.2])[:, None]
    within = cars_run.within | {2: replace(draws, variables=draws.variables | {"sigma": sigma})}
    assert "R-hat of sigma in degree 2" in notes(score(replace(cars_run, within=within)))


def assert_honest(found):
    # Few seeds, and estimates that move together, leave only a loose check; calibration has the tight one.
    for label, values in found.items():
        assert 0.55 < np.sqrt(np.mean(values**2)) < 1.6, label


def test_polynomial_errors_are_the_size_of_the_misses():
    assert_honest(misses("polynomial", range(15), sweeps=10_000, draws=200))


def test_mixture_errors_are_the_size_of_the_misses():
    assert_honest(misses("mixture-galaxy", range(10), sweeps=5000, draws=20))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chains": 0}, "chains must be"),
        ({"draws": 2.5}, "draws must be"),
        ({"seed": -1}, "seed must be"),
        ({"jobs": 0}, "jobs must be"),
        ({"precision": float("nan")}, "precision must be"),
        ({"sweeps": 100, "max_sweeps": 200}, "one of them"),
        ({"chains": 64, "draws": 100_000}, "Keep fewer"),
        ({"model_prior": [1, 1]}, "3 candidates"),
        ({"model_prior": [1, -1, 1]}, "none negative"),
        ({"model_prior": [0, 0, 0]}, "one above 0"),
        ({"model_prior": "flat"}, "not 'uniform'"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        sample(LINE, CARS, **options)


def test_swapped_arguments_are_explained():
    with pytest.raises(InputError, match="The data come second"):
        sample(CARS, LINE)


def test_a_run_too_short_to_fill_its_draws_is_not_excused_by_that():
    assert not score(sample(Polynomial("speed", "dist", 0), CARS, sweeps=60, seed=1)).converged
