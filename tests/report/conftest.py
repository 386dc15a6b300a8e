"""The report is made of the runs that the figures are."""

from tests.plots.conftest import cars, counts, galaxy, marked_up, subsets, table  # noqa: F401
