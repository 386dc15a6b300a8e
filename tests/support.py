"""Helpers that tests of any part may use."""

import json

import numpy as np
from click.testing import CliRunner

from rjmcmc.cli import main
from testbed.answers import EXAMPLES, example

CARS, GALAXY = example("cars"), example("galaxy")
CARS_CSV, GALAXY_CSV = EXAMPLES / "cars.csv", EXAMPLES / "galaxy.csv"
MULTIPLES = 4.5  # of a Monte Carlo error; chance passes it once in 150,000, so no seed is special


def column(rows, key):
    """Return one key of every row, with NaN for a blank."""
    return np.array([row[key] for row in rows], dtype=float)


def assert_within_errors(found, errors, exact, largest_error=np.inf):
    """`largest_error` keeps a vague estimate from passing."""
    found, errors = np.asarray(found), np.asarray(errors)
    assert np.all(errors <= largest_error), f"errors {errors} are too large to test anything"
    assert np.all(np.abs(found - exact) <= MULTIPLES * errors + 1e-12 * np.abs(exact)), (
        f"found {found}, expected {exact}, errors {errors}"
    )


def assert_within_mcse(rows, key, exact, largest_error=np.inf, exact_error=0.0):
    errors = np.hypot(column(rows, f"{key}_mcse"), exact_error)
    assert_within_errors(column(rows, key), errors, exact, largest_error)


def assert_mean(series, exact, largest_error=np.inf):
    """Check the means of a (sweep, ...) array, with errors from 100 batches."""
    means = series.reshape(100, -1, *series.shape[1:]).mean(axis=1)
    assert_within_errors(means.mean(axis=0), means.std(axis=0, ddof=1) / 10, exact, largest_error)


def assert_visits(models, exact, largest_error=0.01):
    """Check the share of its sweeps that a chain spent in each model."""
    assert_mean(models[:, None] == np.arange(len(exact)), exact, largest_error)


def assert_same(first, second):
    """Check that two nests of records, containers and arrays are equal to the last bit."""
    if hasattr(first, "__dataclass_fields__"):
        first, second = (vars(each) | {"space": None} for each in (first, second))  # which is never stored
    if isinstance(first, dict):
        assert first.keys() == second.keys()
        first, second = list(first.values()), [second[key] for key in first]
    if isinstance(first, list | tuple):
        for pair in zip(first, second, strict=True):
            assert_same(*pair)
    else:
        np.testing.assert_array_equal(first, second)


def notes(result, model=None):
    """Return the text of the notes on one model, or on the run."""
    return " ".join(note["text"] for note in result.to_dict()["notes"] if note["model"] == model)


def command(*arguments, status=0, stdin=None):
    """Run the command line in this process. An exception that would print a traceback is raised."""
    result = CliRunner().invoke(main, list(map(str, arguments)), input=stdin, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)
