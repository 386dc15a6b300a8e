"""What mixtures share, whatever their components."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.checks import whole_number
from rjmcmc.errors import InputError
from rjmcmc.jit.decorators import kernel
from rjmcmc.models.data import complete_rows, require_variation
from rjmcmc.models.index import COMPONENTS, GEOMETRIC, Limit, OrderedIndex
from rjmcmc.models.space import NO_MIXTURE_DIC, ModelSpace, NotApplicable
from rjmcmc.numerics.vector import exp, log
from rjmcmc.records import Dataset, Draws
from rjmcmc.tables import Table
from rjmcmc.words import counted

MAX_COMPONENTS = 100
_FEWEST_VALUES = 3

log_gamma = np.vectorize(math.lgamma, otypes=[float])


class MixtureSpace(ModelSpace):
    """Mixtures of each size on some data. Their weights are uniform on the simplex."""

    # Several components can stand in for one at little cost, so an even prior leaves their number adrift.
    size_prior = GEOMETRIC

    def __init__(self, data: Dataset, response: str, max_components: int) -> None:
        self.data, self.response = data, response
        counts = range(1, whole_number("max_components", max_components, 1, MAX_COMPONENTS) + 1)
        self.index = OrderedIndex(
            tuple(counted(k, "component") for k in counts),
            np.array(counts),
            self.size_prior,
            unit=COMPONENTS,
            limit=Limit("--max-components", MAX_COMPONENTS),
        )

    @abstractmethod
    def log_terms(self, draws: Draws, data: Dataset) -> FloatArray:
        """Return the (draw, component, row) log of weight times density; anything past a draw's size."""

    @abstractmethod
    def pooled(self, draws: Draws, members: FloatArray) -> dict[str, FloatArray]:
        """Describe unions of components: return (chain, draw, union) arrays, whose labels have a {}.

        `members` is (chain, draw, union, component), and holds each component's part in a union's weight.
        """

    @abstractmethod
    def locations(self, draws: Draws) -> FloatArray:
        """Return the (chain, draw, component) number by which components and clusters are put in order."""

    def draw_sizes(self, draws: Draws) -> IntArray:
        """Return the pooled draws' numbers of components, by which compiled code may index."""
        sizes = self.sizes[draws.model.ravel()]
        if sizes.max() > draws.variables["weight"].shape[2]:
            raise InputError("The draws have fewer components than their sizes say. Fit the model again.")
        return sizes

    def shares(self, draws: Draws, data: Dataset) -> FloatArray:
        """Return the (draw, component, row) probability that a row came from a component."""
        terms = self.log_terms(draws, data)
        _to_shares(terms, self.draw_sizes(draws), np.empty((2, len(data))))
        return terms

    def log_likelihood(self, draws: Draws, data: Dataset) -> FloatArray:
        return self.log_sums(draws, self.log_terms(draws, data))

    def log_sums(self, draws: Draws, terms: FloatArray) -> FloatArray:
        """Sum log terms, which it overwrites, over the components. Return a (row, draw) array."""
        out = np.empty(terms.shape[::2])
        fill_log_sums(terms, self.draw_sizes(draws), np.empty(terms.shape[2]), out)
        return np.ascontiguousarray(out.T)

    def deviance_at_mean(self, model: int | None, draws: Draws) -> float:
        raise NotApplicable(NO_MIXTURE_DIC)


def numbered(described: dict[str, FloatArray]) -> dict[str, FloatArray]:
    """Turn what `pooled` returns into (chain, draw) arrays: those of the first union, then the next's."""
    count = next(iter(described.values())).shape[-1]
    return {
        label.replace("{}", str(j + 1), 1): values[..., j]
        for j in range(count)
        for label, values in described.items()
    }


def parameters_in_order(
    model: int | None,
    draws: Draws,
    names: Sequence[str],
    moments: Callable[[Draws], tuple[FloatArray, FloatArray]],
) -> dict[str, FloatArray]:
    """Return a size's parameters, or the overall ones, where components are kept in order of their means."""
    if model is None:
        mean, variance = moments(draws)
        shown = {"overall mean": mean, "overall sd": np.sqrt(variance)}
    else:
        own = names if model else [name for name in names if name != "weight"]
        shown = numbered({name + "[{}]": draws.variables[name][..., : model + 1] for name in own})
    return shown | {"beta": draws.variables["beta"]}


def nearest_in_turn(weights: FloatArray, distances: FloatArray) -> IntArray:
    """Return each draw's component for each target. From the heaviest, a target takes the nearest one left.

    Overwrites `distances`, which is (draw, component, target).
    """
    order = np.empty(distances.shape[:2], dtype=np.int64)
    for target in np.argsort(-weights):
        order[:, target] = distances[:, :, target].argmin(axis=1)
        distances[np.arange(len(order)), order[:, target]] = np.inf
    return order


def varying_columns(table: Table, names: Sequence[str]) -> Dataset:
    for name in names:
        if "~" in str(name) and not table.has(name):
            raise InputError(f"{name!r} looks like a formula. Pass it with -f, or in Python as formula=.")
    data = complete_rows(table, names)
    if len(data) < _FEWEST_VALUES:
        raise InputError(
            f"A mixture needs at least {_FEWEST_VALUES} values, and {names[0]!r} has {len(data)}."
        )
    for name in names:
        require_variation(data, name)
    return data


@kernel
def exponentiate(terms: FloatArray, k: int, peak: FloatArray, total: FloatArray) -> None:
    """Replace k rows of logs by their values relative to each column's `peak`, and find their `total`."""
    for i in range(len(peak)):
        peak[i], total[i] = -math.inf, 0.0
    for j in range(k):
        own = terms[j]
        for i in range(len(peak)):
            peak[i] = own[i] if own[i] > peak[i] else peak[i]
    for j in range(k):
        own = terms[j]
        for i in range(len(peak)):
            own[i] = exp(own[i] - peak[i])
            total[i] += own[i]


@kernel
def fill_log_sums(terms: FloatArray, sizes: IntArray, total: FloatArray, out: FloatArray) -> None:
    for s in range(len(terms)):
        peak = out[s]
        exponentiate(terms[s], sizes[s], peak, total)
        for i in range(len(peak)):
            peak[i] += log(total[i])


@kernel
def _to_shares(terms: FloatArray, sizes: IntArray, scratch: FloatArray) -> None:
    total = scratch[1]
    for s in range(len(terms)):
        exponentiate(terms[s], sizes[s], scratch[0], total)
        for j in range(terms.shape[1]):
            own = terms[s, j]
            for i in range(len(total)):
                own[i] = own[i] / total[i] if j < sizes[s] else 0.0
