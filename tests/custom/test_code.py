"""Users' functions: their mistakes, the cache, and running without Numba."""

import functools
import math
import re
import subprocess
import sys

import numpy as np
import pytest
from scipy import integrate

import rjmcmc
from rjmcmc.errors import ModelError
from rjmcmc.models.candidates import as_candidates
from rjmcmc.models.custom.fingerprint import Cloner
from tests.custom.shared import LINE, X, model, slope
from tests.support import assert_same, assert_within_mcse, notes


def bound(candidate):
    candidates = as_candidates(candidate)
    return candidates.bind(rjmcmc.read_table(LINE))


def unpacks_three(theta, x):
    a, b, s = theta
    return a + b * x, s


@pytest.mark.parametrize(
    ("candidates", "message"),
    [
        (model(lambda theta, xx: (xx, 1.0)), "'xx' that the data lack.*Did you mean 'x'"),
        (model(lambda theta, x: (x[1:], 1.0)), "19 values for the mean, but the data have 20 rows"),
        (model(lambda theta, x: x), "return mean, sigma"),
        (model(lambda theta, x: (theta[2] * x, 1.0)), r"line \d+ of test_code.py: index 2.*a, s"),
        (model(unpacks_three), r"line \d+ of test_code.py: .*Its theta has 2 values"),
        (model(lambda theta, x: (np.negative(x, x), 1.0)), "in place"),
        (model(lambda theta, group: (theta[0] * (group == "b"), 1.0)), "Write group == 1"),
        (model(priors={"a": rjmcmc.priors.Normal(), "s": rjmcmc.priors.Uniform(-2, -1)}), "NaN.* a=.*s=-1"),
        ([model(), model()], "both called 'm'"),
        ([model(), model(name="other", response="x")], "one response"),
    ],
)
def test_a_mistake_is_explained(candidates, message):
    with pytest.raises(ModelError, match=message):
        rjmcmc.sample(candidates, LINE)


class OwnError(Exception):
    pass


def fragile(theta, x, fault):
    if theta[0] > 2.5 and fault == 1:
        raise OwnError("too steep")
    if theta[0] > 2.5 and fault == 2:
        return theta[7] * x, 1.0
    if theta[0] > 2.5 and fault == 3:
        return x[1:], 1.0
    return math.sqrt(theta[0] - 1) * x, theta[1]  # undefined in the middle of the prior


@pytest.mark.parametrize(("fault", "error"), [(1, OwnError), (2, IndexError), (3, ModelError)])
def test_a_fault_deep_in_the_space_reaches_the_user(fault, error):
    with pytest.raises(error) as caught:
        rjmcmc.sample(model(fragile), LINE | {"fault": fault}, seed=1)
    (note,) = caught.value.__notes__
    assert float(re.fullmatch(r"Model 'm' raised this at a=(\S+), s=\S+\.", note)[1]) > 2.5
    assert fault == 3 or caught.traceback[-1].name == "fragile"


def with_scipy(theta, x):
    one = integrate.trapezoid([1, 1]) if theta[1] > 1e9 else 1.0
    return math.sqrt(theta[0] - one) * x, theta[1]


def test_nan_is_rejected_and_counted_whether_or_not_numba_can_compile():
    compiled, plain = (
        rjmcmc.score(rjmcmc.sample(model(function), LINE | {"fault": 0}, seed=1, draws=200, sweeps=1000))
        for function in (fragile, with_scipy)
    )
    assert "NaN" in notes(compiled, "m") and "NaN" in notes(plain, "m")
    assert "plain Python" not in notes(compiled, "m")
    assert "of test_code.py: one = integrate.trapezoid" in notes(plain, "m")
    row = compiled.rows[0]
    assert_within_mcse(plain.rows, "log_evidence", row["log_evidence"], 0.05, row["log_evidence_mcse"])


def listed(theta, y, power):
    return [-(abs(value - theta[0]) ** power) for value in y]


def test_partials_and_lists_are_compiled():
    space = bound(model(None, log_likelihood=functools.partial(listed, power=3.0)))
    assert not space.notes
    (values,) = space.members[0].outputs(np.ones((1, 2)), space.data)
    np.testing.assert_allclose(values[0], -(np.abs(LINE["y"] - 1) ** 3))


CELL = """
import numpy as np
SCALE, TABLE = 2.0, np.array([1.0, 5.0])
def helper(x):
    return x + 3.0
def make(shift):
    def predictor(theta, x, gain=7.0):
        return gain * SCALE * helper(x) + TABLE[1] + shift - 11.0, 1.0
    return predictor
predictor = make(13.0)
"""


def run_cell(text):
    """Define a function with no file behind it, as a notebook does."""
    namespace = {"__name__": "__main__"}
    exec(text, namespace)
    return namespace["predictor"]


def test_every_edit_changes_the_key_of_the_cache():
    def key(text):
        cloner = Cloner()
        cloner.clone(run_cell(text))
        return cloner.cache_key()

    edited = [CELL.replace(old, "99.0") for old in ("2.0", "5.0", "3.0", "7.0", "11.0", "13.0")]
    assert len({key(text) for text in (CELL, *edited)}) == 7
    assert key(CELL) == key("# a comment\n" + CELL)


def test_an_edited_helper_is_not_served_stale_and_a_second_process_compiles_nothing():
    for offset in (3.0, 4.0):
        space = bound(model(run_cell(CELL.replace("3.0\n", f"{offset}\n"))))
        np.testing.assert_allclose(
            space.members[0].outputs(np.ones((1, 2)), space.data)[0][0], 14 * (X + offset) + 7
        )
    script = f"""{CELL}
import rjmcmc
model = rjmcmc.Model("m", response="y", family="normal", predictor=predictor, priors=dict.fromkeys(
    "as", rjmcmc.priors.Normal()))
print(rjmcmc.sample(model, dict(x=[1, 2], y=[3, 5]), sweeps=20).space.notes)"""
    rjmcmc.sample(model(run_cell(CELL)), LINE, sweeps=20)
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("()\n", "")


def test_the_draws_are_the_same_for_any_jobs():
    one, three = (
        rjmcmc.sample([model(), model(slope, "b")], LINE, seed=1, sweeps=500, jobs=j) for j in (1, 3)
    )
    assert_same([one.posterior, one.within, one.evidence], [three.posterior, three.within, three.evidence])
