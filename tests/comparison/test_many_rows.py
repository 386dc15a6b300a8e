"""With very many rows, the quick way to the criteria agrees with the full one or gives way to it."""

import numpy as np
import pytest
from scipy.special import expit

import rjmcmc
from rjmcmc.comparison import scored_model
from rjmcmc.criteria.landmarks import chosen_landmarks
from rjmcmc.criteria.many_rows import Values, assess_many

ROWS = 6000
KEYS = "lppd p_waic waic p_waic_mean elpd_loo p_loo elpd_is mean_deviance p_v dic loss_g loss_p loss"


def table():
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, ROWS))
    y, rare = x + 0.04 * x**2 + rng.normal(size=ROWS), np.arange(ROWS) % 1000 == 7
    y[11] += 15
    return {"x": x, "z": z, "rare": rare, "y": y, "won": rng.binomial(1, expit(x - z / 2))}


@pytest.mark.parametrize(
    "candidates",
    [rjmcmc.Polynomial("x", "y", 2), rjmcmc.Regression("won ~ x + z + rare")],
    ids=["normal", "logistic"],
)
def test_it_agrees_with_the_full_calculation(candidates, monkeypatch):
    run = rjmcmc.sample(candidates, table(), seed=1, draws=300, sweeps=2000)
    quick = rjmcmc.score(run, refits=0)
    monkeypatch.setattr(scored_model, "assess_many", lambda *_: None)
    full = rjmcmc.score(run, refits=0)
    for name, ours in quick.pointwise.items():
        theirs = full.pointwise[name]
        assert 300 < np.isfinite(ours["pareto_k"]).sum() < ROWS / 5
        np.testing.assert_allclose(ours["elpd_loo"], theirs["elpd_loo"], atol=0.003)
        assert set(ours["high_k"]) == set(theirs["high_k"])
    for ours, theirs in zip([*quick.rows, quick.averaged], [*full.rows, full.averaged], strict=True):
        for key in (key for key in KEYS.split() if theirs[key] is not None):
            error = theirs["loss_mcse" if key.startswith("loss") else f"{key}_mcse"]
            assert abs(ours[key] - theirs[key]) < 0.5 * error + 0.01, key
            assert abs(ours[f"{key}_mcse"] - theirs[f"{key}_mcse"]) < 0.15 * error + 0.01, key
        assert ours["elpd_loo_se"] == pytest.approx(theirs["elpd_loo_se"], rel=1e-4)


@pytest.mark.parametrize(
    "fault", [None, "every row has its own parameter", "one draw in five moves a few rows"]
)
def test_it_gives_way_where_a_few_draws_cannot_stand_for_all(fault):
    rng = np.random.default_rng(0)
    y, mean = rng.normal(size=(ROWS, 1)), rng.normal(0, ROWS**-0.5, 1000)
    values = -0.5 * (y - y.mean() - mean) ** 2
    if fault == "every row has its own parameter":
        values += 0.001 * rng.normal(size=values.shape)
    elif fault:
        values[[5, 4005], ::5] -= 0.1

    def source(rows, draws):
        yield Values(y[rows, 0], values[rows] if draws is None else values[rows][:, draws], None)

    found = assess_many(source, ROWS, 4, 1000)
    if fault == "every row has its own parameter":
        assert found is None
    else:
        np.testing.assert_allclose(
            found.assessment.waic.pointwise_penalty, values.var(axis=1, ddof=1), atol=1e-9
        )


def test_landmarks_span_a_matrix_of_low_rank():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(200, 20)) @ rng.normal(size=(20, 300))
    found = chosen_landmarks(values[:100], 1e-5, 50)
    gaps = values[100:] - values[100:, :1]
    np.testing.assert_allclose(gaps[:, found.draws] @ found.combinations, gaps, atol=1e-8)
    scores, deviations = found.loadings @ gaps[:, found.draws].T, gaps - gaps.mean(axis=1, keepdims=True)
    np.testing.assert_allclose(np.sum(scores**2, axis=0), gaps.var(axis=1))
    np.testing.assert_allclose(found.squares(scores @ scores.T), np.sum(deviations**2, axis=0))
    assert chosen_landmarks(values[:100], 1e-5, 16) is None


def test_a_lone_candidates_loss_is_found_once(monkeypatch):
    run = rjmcmc.sample(rjmcmc.Regression("y ~ x"), {key: each[:40] for key, each in table().items()}, seed=1)
    calls, moments = [], type(run.space).moments
    monkeypatch.setattr(type(run.space), "moments", lambda *given: calls.append(1) or moments(*given))
    found = rjmcmc.score(run, refits=0)
    assert len(calls) == 1 and found.averaged["loss"] == found.rows[0]["loss"]
