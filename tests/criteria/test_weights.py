import numpy as np
import pytest

from rjmcmc.criteria import akaike_weights, elpd_difference, pseudo_bma_weights, stacking_weights
from rjmcmc.errors import InputError


def assert_optimal(elpd, weights):
    """By concavity, no weights score more than the largest gradient above these."""
    assert weights.min() >= 0 and weights.sum() == pytest.approx(1, abs=1e-14)
    density = np.exp(elpd - elpd.max(axis=0))
    assert (density / (weights @ density)).mean(axis=1).max() - 1 < 1e-9


@pytest.mark.parametrize("spread", [1e-6, 1e-2, 1.0, 30.0, 1e4])
@pytest.mark.parametrize(("models", "rows"), [(1, 5), (2, 1), (3, 500), (12, 4), (40, 300)])
def test_stacking_is_optimal(models, rows, spread):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        elpd = spread * (rng.standard_t(3, (models, rows)) + rng.normal(size=(models, 1))) - 1000
        assert_optimal(elpd, stacking_weights(elpd))


def test_stacking_gives_a_model_that_alone_explains_some_rows_their_share():
    owner = np.repeat([0, 1, 2], [1, 999, 9000])
    elpd = np.where(owner == np.arange(4)[:, None], 0.0, -1e4)
    assert stacking_weights(elpd) == pytest.approx([1e-4, 0.0999, 0.9, 0], rel=1e-8)


def test_stacking_shares_weight_among_copies_and_copes_with_mixtures():
    elpd = np.random.default_rng(0).normal(size=(2, 200))
    a, b = stacking_weights(elpd)
    assert stacking_weights(elpd[[0, 1, 0]]) == pytest.approx([a / 2, b, a / 2])
    redundant = np.vstack([elpd, np.logaddexp(*elpd) - np.log(2), elpd[0] + 1e-13])
    assert_optimal(redundant, stacking_weights(redundant))


def test_plain_weights_are_a_softmax():
    assert pseudo_bma_weights([[-1e4, 0], [-1e4, np.log(3)]], bootstrap=False) == pytest.approx([0.25, 0.75])
    assert akaike_weights([1e6 + 2 * np.log(3), 1e6, np.inf]) == pytest.approx([0.25, 0.75, 0])


@pytest.mark.parametrize("rows", [20, 3000])
def test_the_bootstrap_matches_dirichlet_draws(rows):
    rng = np.random.default_rng(rows)
    elpd = rng.normal(size=(4, rows)) * np.array([[1], [2], [3], [1e6]]) / np.sqrt(rows)
    elpd -= elpd.mean(axis=1, keepdims=True) + np.array([[0], [0], [0], [1e7]])
    elpd[1] += 10 / rows
    elpd[1, 7] -= 10  # an outlier, which a normal approximation would miss
    scores = rows * rng.dirichlet(np.ones(rows), 4000) @ elpd.T
    replicates = np.exp(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True))
    miss = pseudo_bma_weights(elpd, replicates=16_000) - replicates.mean(axis=0)
    assert np.all(abs(miss) <= 4 * replicates.std(axis=0) * np.sqrt(1 / 4000 + 1 / 16_000))


def test_the_bootstrap_is_seeded_and_treats_copies_alike():
    elpd = np.random.default_rng(0).normal(size=(2, 1500))[[0, 1, 0]]
    first, again, other = (pseudo_bma_weights(elpd, replicates=300, seed=seed) for seed in (1, 1, 2))
    assert first.tolist() == again.tolist() != other.tolist()
    assert first[0] == pytest.approx(first[2])


def test_a_difference_is_paired():
    shared = np.array([-100.0, -1.0, -30.0])
    assert elpd_difference(shared + np.array([1, 2, 3]), shared) == pytest.approx((6, np.sqrt(3)))


@pytest.mark.parametrize(
    "compare", [stacking_weights, pseudo_bma_weights, lambda pair: elpd_difference(*pair)]
)
def test_models_must_score_the_same_rows(compare):
    with pytest.raises(InputError, match="observations: 3, 2"):
        compare([np.zeros(3), np.zeros(2)])
    with pytest.raises(InputError, match="nan at model 1, observation 0"):
        compare([[0, 0], [np.nan, 0]])
    with pytest.raises(InputError, match=r"shape \(models, observations\)"):
        compare([1.0, 2.0])


@pytest.mark.parametrize("aic", [[], [1, np.nan], [np.inf], [[1, 2]]])
def test_unusable_aics_are_refused(aic):
    with pytest.raises(InputError, match="one AIC for each model"):
        akaike_weights(aic)
