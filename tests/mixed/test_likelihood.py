"""The sparse likelihood of mixed models, and integrated LOO, against dense linear algebra and quadrature."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import rjmcmc
from rjmcmc import InputError, Regression
from rjmcmc.jit.function_pointers import call
from rjmcmc.models.mixed.integrated import IntegratedLikelihood


def table(rows=400, others=5):
    rng = np.random.default_rng(0)
    g = rng.integers(0, 2 * rows // 5, rows)
    columns = {"g": g, "school": g // 2, "h": rng.integers(0, others, rows), "w": rng.uniform(0.5, 2, rows)}
    x, z = rng.normal(size=(2, rows))
    y = 1 + 0.3 * x + rng.normal(0, 0.5, g.max() + 1)[g]
    return columns | {"x": 5 + x, "z": z, "y": rng.normal(y), "count": rng.poisson(np.exp(y))}


def member(formula, data, **options):
    return Regression(formula, **options).bind(rjmcmc.read_table(data)).members[0]


def drawn(model, seed=1):
    """Return a theta away from the mode, with its coefficients and some effects."""
    rng = np.random.default_rng(seed)
    theta = model.parameters.constrained(
        model.mixed.start[None] + rng.normal(0, 0.3, (1, model.parameters.count))
    )
    variables = model.variables(theta) | model.latent(theta, rng.normal(size=(1, model.traits.noise)), True)
    return theta[0], model.theta(variables, 1)


def covariance_of_rows(predictors, coefficients, terms):
    """Return Z Sigma Z' for some terms of one grouping."""
    levels, values = zip(*predictors.mean.design.group_values(predictors.data), strict=True)
    z, level = np.column_stack([values[term] for term in terms]), levels[terms[0]]
    return z @ predictors.mean.covariance(coefficients, terms)[0] @ z.T * (level[:, None] == level)


def log_likelihood(model, theta, noise=(), gradient=None):
    target, work = model.target, model.mixed.density.work()
    work.noise[:] = noise
    gradient = np.zeros(0) if gradient is None else gradient
    return call(target.address, theta, gradient, target.floats, target.ints, work.scratch) + target.offset


@pytest.mark.parametrize(
    ("groups", "others", "storage"),
    [
        ("(1 | g)", 5, "none"),
        ("(x + z | g) + (x | h)", 5, "envelope"),
        ("(x || g) + (1 | school) + (1 | h)", 3, "envelope"),
        ("(z | g) + (z | h)", 45, "dense"),
    ],
)
@pytest.mark.parametrize("left_out", [0, 37])
def test_the_normal_marginal_likelihood_is_that_of_the_dense_covariance(groups, others, storage, left_out):
    data = table(others=others)
    model = member(f"y ~ x + offset(z) + {groups}", data, sigma="offset(log(w))")
    model.row_weights = kept = np.arange(400) >= left_out
    (theta, coefficients), predictors = drawn(model), model.structure
    pattern = model.mixed.model.layout.pattern
    assert ("dense" if len(pattern.lapack) else "envelope" if len(pattern.firsts) else "none") == storage

    values = predictors.named(coefficients[0])
    covariance = np.diag((np.exp(values["log_sigma:Intercept"]) * data["w"]) ** 2)
    for terms in predictors.mean.design.covariances:
        covariance += covariance_of_rows(predictors, coefficients, terms)
    residuals = data["y"] - values["Intercept"] - values["x"] * data["x"] - data["z"]
    exact = stats.multivariate_normal(cov=covariance[np.ix_(kept, kept)]).logpdf(residuals[kept])
    assert log_likelihood(model, theta) == pytest.approx(exact, rel=1e-10)


def test_nested_factors_have_a_narrow_envelope():
    g = np.random.default_rng(0).permutation(4000)
    data = {"g": np.tile(g, 2), "a": np.tile(g * 7 % 2000, 2), "y": np.sin(np.arange(8000.0))}
    layout = member("y ~ (1 | g) + (1 | a) + (1 | b)", data | {"b": data["a"] % 200}).mixed.model.layout
    assert layout.corner_size == 2200 and layout.entries < 30_000


@pytest.mark.parametrize("family", ["poisson", "negative-binomial"])
def test_the_weight_is_the_joint_density_over_that_of_the_transported_noise(family):
    data = table(60)
    model = member("count ~ x + (z | g) + (1 | h)", data, family=family, priors={"cor": "lkj(2)"})
    (theta, _), mixed, size = drawn(model), model.mixed, model.traits.noise
    noise, gradient = np.random.default_rng(2).normal(size=size), np.zeros(size)
    thetas, mean = np.tile(theta, (size + 2, 1)), model.structure.mean
    variables = model.variables(thetas) | model.latent(
        thetas, np.vstack([noise, np.zeros(size), np.eye(size)]), True
    )
    coefficients = model.theta(variables, size + 2)
    effects = coefficients[:, model.structure.sampled :]
    exact = model.family.log_density(
        data["count"].astype(float), model.outputs(coefficients[:1], model.structure.data)
    ).sum()
    for terms in mean.design.covariances:
        own = np.column_stack([coefficients[0, mean.effects[term].place] for term in terms])
        exact += stats.multivariate_normal(cov=mean.covariance(coefficients, terms)[0]).logpdf(own).sum()
    exact += np.linalg.slogdet(effects[2:] - effects[1])[1] - stats.norm.logpdf(noise).sum()
    assert not mixed.model.is_integrated
    assert log_likelihood(model, theta, noise, gradient) == pytest.approx(exact, rel=1e-9)
    steps = 1e-5 * np.eye(size)
    differences = [
        log_likelihood(model, theta, noise + step) - log_likelihood(model, theta, noise - step)
        for step in steps
    ]
    assert_allclose(gradient, np.divide(differences, 2e-5), atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("left_out", [0, 20])
def test_a_normal_row_is_predicted_from_the_rest_of_its_group(left_out):
    data, kept = table(60), np.arange(60) >= left_out
    model = member("y ~ x + (x | g) + (1 | h)", data)
    coefficients, predictors = drawn(model)[1], model.structure
    values = predictors.named(coefficients[0])
    residuals = data["y"] - values["Intercept"] - values["x"] * data["x"] - values["1|h"][data["h"]]
    covariance = covariance_of_rows(predictors, coefficients, [0, 1]) + values["sigma"] ** 2 * np.eye(60)
    rows, exact = np.random.default_rng(0).permutation(60)[:40], []
    for row in rows:
        rest = kept & (np.arange(60) != row)
        slopes = np.linalg.solve(covariance[np.ix_(rest, rest)], covariance[rest, row])
        sd = np.sqrt(covariance[row, row] - slopes @ covariance[rest, row])
        exact.append(stats.norm.logpdf(residuals[row], slopes @ residuals[rest], sd))
    assert_allclose(IntegratedLikelihood(predictors, coefficients, kept).at(rows)[:, 0], exact, rtol=1e-8)


@pytest.mark.parametrize("scale", [1, 1000])
def test_a_count_is_predicted_by_quadrature_over_its_group_effect(scale):
    data, kept = table(60), np.arange(60) >= 5
    data["count"] = data["count"] * scale
    model = member("count ~ (1 | g)", data, family="poisson")
    coefficients, predictors = drawn(model)[1], model.structure
    values, grid = predictors.named(coefficients[0]), np.linspace(-25, 25, 200_001)
    integrated = IntegratedLikelihood(predictors, coefficients, kept)
    rows = np.flatnonzero(np.isfinite(integrated._directions[:, 0]))[:15]
    exact = []
    for row in rows:
        rest = kept & (data["g"] == data["g"][row]) & (np.arange(60) != row)
        logs = stats.poisson.logpmf(data["count"][np.append(np.flatnonzero(rest), row), None], np.exp(grid))
        given_rest = logs[:-1].sum(axis=0) + stats.norm.logpdf(grid, values["Intercept"], values["sd(g)"])
        exact.append(special.logsumexp(given_rest + logs[-1]) - special.logsumexp(given_rest))
    assert len(rows) == 15
    assert_allclose(integrated.at(rows)[:, 0], exact, atol=2e-3)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ (x | g) + (z | g)", {}, "Join them"),
        ("y ~ (x | g)", {"sigma": "(1 | h)"}, r"Write \(x \|\| g\)"),
        ("y ~ (x + I(2*x) | g)", {}, "made of the others"),
        ("y ~ (x | g)", {"priors": {"cor": "normal(0, 1)"}}, "such as lkj"),
        ("y ~ (x | g)", {"priors": {"cor": "lkj(0)"}}, "above 0"),
        ("y ~ (x || g)", {"priors": {"cor": "lkj(2)"}}, "no such parameter"),
        ("y ~ (poly(x, 10) | g)", {}, "the most is 10"),
    ],
)
def test_what_cannot_be_fitted_is_refused(formula, options, message):
    with pytest.raises(InputError, match=message):
        member(formula, table(), **options)


def test_too_many_crossed_levels_are_refused():
    rng = np.random.default_rng(0)
    data = {
        "a": rng.integers(9000, size=150_000),
        "b": rng.integers(8000, size=150_000),
        "y": rng.normal(size=150_000),
    }
    with pytest.raises(InputError, match="limit of 5,000"):
        rjmcmc.sample(Regression("y ~ (1 | a) + (1 | b)"), data)


def test_a_nearly_singular_covariance_of_three_effects_gives_the_right_likelihood_or_none():
    """Partial correlations that are each harmless compound, and rounding once made a mode of them."""
    rng, data = np.random.default_rng(0), table(30)
    model = member("y ~ (x + z | g)", data, priors={"Intercept": "normal(0, 1)", "cor": "lkj(1)"})
    z, same = np.column_stack([np.ones(30), data["x"], data["z"]]), data["g"][:, None] == data["g"]
    found, exact = np.zeros((2, 300))
    for s in range(300):
        level, sds, logits = rng.normal(0, 10), np.exp(rng.uniform(-10, 2, 3)), rng.uniform(-26, 26, 3)
        (a, b, c), (left_a, left_b, left_c) = np.tanh(logits / 2), 1 / np.cosh(logits / 2)
        root = z * sds @ [[1, 0, 0], [a, left_a, 0], [b, left_b * c, left_b * left_c]]
        exact[s] = stats.multivariate_normal.logpdf(data["y"] - level, cov=root @ root.T * same + np.eye(30))
        found[s] = log_likelihood(model, np.array([level, *sds, *special.expit(logits), 1.0]))
    is_finite = found > -np.inf
    assert is_finite.sum() > 100
    assert_allclose(found[is_finite], exact[is_finite], rtol=1e-3)


@pytest.mark.parametrize(
    ("family", "others"),
    [
        ("student", np.log([0.3, 3])),
        ("student", np.log([0.1, 1.5])),
        ("contaminated-normal", [-1.6, 1.4, 2.2]),
    ],
)
def test_rows_that_disagree_under_heavy_tails_are_integrated_over_every_mode(family, others):
    data, grid = (
        {"y": np.array([0, 0.1, 0, 8, 5, 7]), "g": np.repeat(range(3), 2)},
        np.linspace(-35, 35, 7001),
    )
    predictors, rng = member("y ~ (1 | g)", data, family=family).structure, np.random.default_rng(0)

    def with_effects(effects):
        return np.column_stack([np.tile([0, np.log(5), *others], (len(effects), 1)), effects])

    outputs = predictors.outputs(with_effects(np.column_stack([grid] * 3)), predictors.data)
    rows = predictors.family.log_density(data["y"], outputs)
    without = stats.norm.logpdf(grid, 0, 5)[:, None] + rows[:, [1, 0, 3, 2, 5, 4]]
    exact = special.logsumexp(without + rows, axis=0) - special.logsumexp(without, axis=0)
    effects = [rng.choice(grid, 50, p=special.softmax(own)) for own in (without + rows).T[::2]]
    found = IntegratedLikelihood(predictors, with_effects(np.transpose(effects)), None).at(np.arange(6))
    assert_allclose(found, np.tile(exact, (50, 1)).T, atol=0.05)
