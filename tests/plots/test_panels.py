"""What is drawn equals the numbers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import rjmcmc
from rjmcmc import plots
from tests.support import EXAMPLES, column


def names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def widths(bars):
    return [bar.get_width() for bar in bars]


def whiskers(errorbar, axis=0):
    return np.array([np.ptp(segment[:, axis]) / 2 for segment in errorbar.lines[2][0].get_segments()])


def edges(band, x):
    points = band.get_paths()[0].vertices
    return np.array([[pick(points[points[:, 0] == at, 1]) for at in x] for pick in (min, max)])


def test_probabilities(cars, ax):
    assert plots.probabilities(cars, ax) is ax
    errors, bars = ax.containers
    assert names(ax) == list(cars.run.names)
    assert_allclose(widths(bars), column(cars.score.rows, "probability"))
    assert_allclose(whiskers(errors), 2 * column(cars.score.rows, "probability_mcse"))


def test_inclusion(subsets, cars, ax):
    plots.inclusion(subsets, ax)
    drawn = dict(zip(names(ax), widths(ax.containers[1]), strict=True))
    assert drawn == pytest.approx(subsets.score.to_dict()["inclusion"])
    with pytest.raises(plots.NothingToDraw, match="fit subsets"):
        plots.inclusion(cars, ax)


def test_the_curve_and_its_band_are_the_predictions(cars, ax):
    plots.fit(cars, ax, level=0.8)
    x, y = ax.lines[0].get_xydata()[::40].T
    rows = rjmcmc.predict(cars.run, {"speed": x}, level=0.8).rows
    assert_allclose(y, column(rows, "mean"))
    for drawn, key in zip(edges(ax.collections[1], x), ("lower", "upper"), strict=True):
        assert np.all(np.abs(drawn - column(rows, key)) < 3 * np.array(column(rows, f"{key}_mcse")))
    assert_allclose(np.ptp(edges(ax.collections[0], x), axis=0), 2.56 * column(rows, "mean_sd"), rtol=0.15)
    assert_allclose(
        ax.lines[1].get_ydata()[::40], column(rjmcmc.predict(cars.run, {"speed": x}, model=1).rows, "mean")
    )
    assert_allclose(ax.lines[-1].get_ydata(), cars.space.observed)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("speed", "dist")


def test_successes_are_drawn_as_shares_of_their_trials(table, ax):
    trials = 1 + table["count"]
    data = {"a": table["a"], "n": trials, "won": np.random.default_rng(0).binomial(trials, 0.3)}
    run = rjmcmc.sample(rjmcmc.Regression("won | trials(n) ~ a"), data, sweeps=200, chains=2, seed=1)
    x, y = plots.fit(run, ax).lines[0].get_xydata()[::40].T
    assert_allclose(10 * y, column(rjmcmc.predict(run, {"a": x, "n": [10] * len(x)}).rows, "mean"))
    assert_allclose(ax.lines[-1].get_ydata(), data["won"] / trials)


def test_a_mixture_has_its_density_over_a_histogram(galaxy, ax):
    x, y = plots.fit(galaxy, ax).lines[0].get_xydata()[::40].T
    assert_allclose(y, column(rjmcmc.predict(galaxy.run, {"velocity": x}).rows, "density"))
    heights, bins, _ = ax.patches[0].get_data()
    assert_allclose(heights * np.diff(bins) * 82, np.histogram(galaxy.space.observed, bins)[0])


def test_several_covariates_give_the_response_against_its_prediction(subsets, ax):
    x, y = plots.fit(subsets, ax).lines[0].get_data()
    assert_allclose(x, column(rjmcmc.predict(subsets.run).rows, "mean"))
    assert_allclose(y, subsets.space.observed)


def test_criteria(cars, ax):
    drawn = {each.get_label(): each for each in plots.criteria(cars.score, ax).containers}
    rows = cars.score.rows
    assert_allclose(drawn["LOO ± se"].lines[0].get_xdata().astype(float), column(rows, "elpd_diff"))
    assert_allclose(whiskers(drawn["LOO ± se"]), column(rows, "elpd_diff_se"))
    assert_allclose(drawn["BIC"].lines[0].get_xdata().astype(float), -column(rows, "bic_diff") / 2)


def test_the_profile_has_one_scale(cars, ax):
    drawn = {line.get_label(): line.get_xdata() for line in plots.profile(cars, ax).lines}
    lppd, penalty, tis = (column(cars.score.rows, key) for key in ("lppd", "p_waic", "elpd_tis"))
    assert_allclose([drawn["lppd"], drawn["WAIC, variance"], drawn["TIS-LOO"]], [lppd, lppd - penalty, tis])


def test_loss(cars, ax):
    g, p = plots.loss(cars, ax).containers
    assert_allclose(widths(g), column(cars.score.rows, "loss_g"))
    assert_allclose([bar.get_x() + bar.get_width() for bar in p], column(cars.score.rows, "loss"))


def test_variances_are_split_at_the_limit(cars, ax):
    *strips, limit = plots.variances(cars, ax).lines
    assert limit.get_xdata()[0] == 0.4
    for row, under, over in zip(cars.score.rows, strips[::2], strips[1::2], strict=True):
        assert len(over.get_xdata()) == row["high_variance"]
        assert under.get_xdata().sum() + over.get_xdata().sum() == pytest.approx(row["p_waic"])


def test_pareto_k_names_the_outlier(marked_up, ax):
    plots.pareto_k(marked_up, ax, model=1)
    last = str(marked_up.run.data.rows[-1])
    assert_allclose(ax.lines[0].get_ydata(), marked_up.score.pointwise["degree 1"]["pareto_k"])
    assert last in [text.get_text() for text in ax.texts]
    assert last in legend(ax)[2]


def test_loo_pit_matches_the_exact_answer(cars):
    # Under flat priors, a normal sample predicts one more value by a Student-t.
    y = cars.space.observed
    rests = [np.delete(y, i) for i in range(len(y))]
    scales = [rest.std(ddof=1) * np.sqrt(1 + 1 / len(rest)) for rest in rests]
    exact = stats.t.cdf(y, len(y) - 2, np.mean(rests, axis=1), scales)
    in_sample = stats.t.cdf(y, len(y) - 1, y.mean(), y.std(ddof=1) * np.sqrt(1 + 1 / len(y)))
    found = plots.loo_pit(cars, model=0)
    assert np.abs(found - exact).mean() < min(0.003, np.abs(found - in_sample).mean())


def test_loo_pit_is_uniform_only_under_a_good_model(counts, galaxy):
    assert stats.kstest(plots.loo_pit(counts), "uniform").pvalue > 1e-3
    assert stats.kstest(plots.loo_pit(galaxy), "uniform").pvalue > 1e-3
    assert plots.loo_pit(counts, model="flat").std() > plots.loo_pit(counts).std()


def test_calibration(counts, ax):
    x, gap = plots.calibration(counts, ax).lines[0].get_data()
    assert_allclose(gap + x, np.mean(plots.loo_pit(counts)[:, None] <= x, axis=0), atol=1e-12)
    assert ax.patches[0].get_height() / 2 == pytest.approx(stats.kstwo.ppf(0.95, 300), rel=0.01)
    assert "_by <i>a</i>" in legend(ax)  # matplotlib would usually drop a name that starts so


def test_traces(cars, subsets, ax):
    drawn = [line.get_ydata() for line in plots.trace(cars, ax, parameter="sigma", model=2).lines]
    assert_allclose(drawn, cars.run.within[2].variables["sigma"])
    for subject in (cars, subsets):
        ax.clear()
        drawn = [line.get_ydata() for line in plots.trace(subject, ax).lines[::2]]
        assert_allclose(np.round(drawn), subject.space.sizes[subject.run.posterior.model])
    with pytest.raises(rjmcmc.InputError, match="Did you mean 'sigma'"):
        plots.trace(cars, ax, parameter="sgima")


def test_running_probabilities_end_at_each_chains_share(cars, ax):
    visits = cars.run.visits.counts.sum(axis=1)
    ends = [line.get_xydata()[-1] for line in plots.running(cars, ax).lines[:4]]
    assert_allclose(ends, np.column_stack([visits.sum(axis=1), visits[:, 1] / visits.sum(axis=1)]))


def test_a_posterior_has_the_summarys_interval(cars, ax):
    interval, median = plots.posterior(cars, ax, parameter="speed").lines
    (row,) = (row for row in rjmcmc.summary(cars.run, model=1).rows if row["parameter"] == "speed")
    assert_allclose([*interval.get_xdata(), *median.get_xdata()], [row["q5"], row["q95"], row["q50"]])


def test_power(table, ax):
    truth = {"Intercept": 0, "a": 0.5, "sigma": 1}
    result = rjmcmc.power(table, "z ~ 1", "z ~ a", truth, sizes=[10, 40], simulations=200, seed=1)
    for drawn, key in zip(plots.power(result, ax).containers, ("power", "false_positive_rate"), strict=True):
        assert_allclose(drawn.lines[0].get_xydata(), [[row["n"], row[key]] for row in result.rows])
        assert_allclose(whiskers(drawn, 1), 2 * column(result.rows, f"{key}_mcse"))


def test_an_ensemble(ax):
    result = rjmcmc.ensemble(EXAMPLES / "forecasts.csv", "observed", "global,regional,local")
    row = result.rows[5]
    total, *members, _, observed = plots.ensemble(result, ax, row=row["row"]).lines
    assert_allclose(sum(line.get_ydata() for line in members[::2]), total.get_ydata())
    assert_allclose(sorted(line.get_xdata()[0] for line in members[1::2]), np.sort(result.cases.forecasts[5]))
    span = ax.collections[0].get_paths()[0].vertices[:, 0]
    assert_allclose(
        [span.min(), span.max(), observed.get_xdata()[0]], [row["lower"], row["upper"], row["observed"]]
    )
    with pytest.raises(rjmcmc.InputError, match="no forecast at row 9999"):
        plots.ensemble(result, ax, row=9999)
