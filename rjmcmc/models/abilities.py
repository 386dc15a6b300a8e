"""What only some model spaces can do. A space has an ability if it has that protocol's methods.

The function below each protocol is the one place that tests for it, and says what follows without it.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.errors import InputError
from rjmcmc.models.mixture.space import MixtureSpace
from rjmcmc.models.space import NO_LIKELIHOOD_CRITERIA, ModelSpace, NotApplicable
from rjmcmc.records import Conflict, Dataset, Draws

if TYPE_CHECKING:
    from rjmcmc.models.regression.predictors import LinearPredictors
    from rjmcmc.models.regression.specification import Change

NO_SENSITIVITY = "No sensitivity: these models have no coefficients whose priors could be widened."


@runtime_checkable
class Conjugate(Protocol):
    """Evidences and cross-validation in closed form, which take the place of refits."""

    def exact_loo(self, model: int, rows: IntArray, /) -> FloatArray:
        """Return each row's log density given all the others."""

    def held_out(self, model: int, rows: IntArray, /) -> tuple[FloatArray, float]:
        """Return the log densities of some rows given the rest, and the log evidence of the rest."""


def conjugate(space: ModelSpace) -> Conjugate | None:
    return space if isinstance(space, Conjugate) else None


@runtime_checkable
class IntegratedLoo(Protocol):
    """Each row's own group effect can be integrated out (Vehtari et al. 2016).

    Leaving a row out then moves the posterior of what remains far less, so importance sampling seldom fails.
    """

    def integrated_pointwise(self, draws: Draws, rows: IntArray | None, /) -> Iterator[FloatArray]:
        """Yield each row's log density given the other counted rows of its group, in (row, draw) blocks.

        The rows come in the order given. In a refit, only those that have weight are counted.
        """

    def integration_order(self, draws: Draws, /) -> IntArray | None:
        """Return the order of all the rows in which that is quickest; None with nothing to integrate."""


def integration_order(space: ModelSpace, draws: Draws) -> IntArray | None:
    return space.integration_order(draws) if isinstance(space, IntegratedLoo) else None


def left_out_densities(space: ModelSpace, draws: Draws, rows: IntArray) -> Iterator[FloatArray]:
    """Yield, in (row, draw) blocks, the log of the factor by which each row changes the posterior."""
    if isinstance(space, IntegratedLoo) and space.integration_order(draws) is not None:
        return space.integrated_pointwise(draws, rows)
    return space.pointwise(draws, rows)


@runtime_checkable
class MaximumLikelihood(Protocol):
    """What AIC, BIC and likelihood-ratio tests need. The sampler finds the maximum."""

    def free_parameters(self, model: int) -> int:
        """Return the number that AIC and BIC count, or raise NotApplicable."""

    def nested(self, small: int, large: int) -> bool:
        """Say whether one model is known to be a special case of another, off its boundary."""


def maximum_likelihood(space: ModelSpace) -> MaximumLikelihood:
    if not isinstance(space, MaximumLikelihood):
        raise NotApplicable(NO_LIKELIHOOD_CRITERIA)
    return space


@runtime_checkable
class OwnMaximum(Protocol):
    """The space can maximise a likelihood without the sampler's pilots to say where to search."""

    def max_log_likelihood(self, model: int, /) -> float:
        """Return the maximum, which is infinite for an exact fit."""


def own_maximum(space: ModelSpace, model: int) -> float:
    if not isinstance(space, OwnMaximum):
        raise TypeError(f"{type(space).__name__} counts parameters, so it needs `max_log_likelihood` too.")
    return space.max_log_likelihood(model)


@runtime_checkable
class PlugIn(Protocol):
    def deviance_at_mean(self, model: int | None, draws: Draws) -> float:
        """Return what DIC plugs in, or raise NotApplicable."""


def deviance_at_mean(space: ModelSpace, model: int | None, draws: Draws) -> float:
    if not isinstance(space, PlugIn):
        raise NotApplicable("No DIC: these models have no point estimate to plug in.")
    return space.deviance_at_mean(model, draws)


@runtime_checkable
class Rescalable(Protocol):
    def with_prior_scale(self, factor: float) -> ModelSpace:
        """Return the space with its coefficients' priors this many times as wide, or raise NotApplicable."""


def with_prior_scale(space: ModelSpace, factor: float) -> ModelSpace:
    if not isinstance(space, Rescalable):
        raise NotApplicable(NO_SENSITIVITY)
    return space.with_prior_scale(factor)


@runtime_checkable
class FromFormulas(Protocol):
    """The models are formulas, whose group effects and known standard errors can be told from the rest."""

    def linear_predictors(self) -> Sequence["LinearPredictors"]:
        """Return those of each formula."""

    def respecified(self, change: "Change") -> ModelSpace:
        """Return a space to predict with, whose formulas have only some of these ones' coefficients."""


def from_formulas(space: ModelSpace) -> FromFormulas | None:
    return space if isinstance(space, FromFormulas) else None


def group_effect_labels(space: ModelSpace) -> set[str]:
    """Return the labels that `parameters` gives to single group effects, in any of the models."""
    formulas = from_formulas(space)
    blocks = (
        [block for own in formulas.linear_predictors() for block in own.blocks.values()] if formulas else []
    )
    return {label for block in blocks if block.is_group_effect for label in block.labels}


@runtime_checkable
class Segmented(Protocol):
    """The models cut a series, which is in the order of column `x`, at its changes."""

    x: str

    def changes(self, draws: Draws, /) -> tuple[IntArray, FloatArray]:
        """Return, for every change in every draw, the draw's number and the first x of the new segment."""

    def fitted(self, draws: Draws, x: FloatArray, /) -> FloatArray:
        """Return the mean over the draws of the segments' lines, each put through the middle of its rows."""

    def outlying(self) -> IntArray:
        """Return the places, among the data's rows, of those that were not fitted as they stand."""


def segmented(space: ModelSpace) -> Segmented | None:
    return space if isinstance(space, Segmented) else None


def as_mixture(space: ModelSpace) -> MixtureSpace | None:
    """Only mixtures have clusters."""
    return space if isinstance(space, MixtureSpace) else None


class Signature(NamedTuple):
    """What two candidates share only if they are the same model: the numbers, up to rounding."""

    words: tuple[str, ...]
    numbers: FloatArray


@runtime_checkable
class MayRepeat(Protocol):
    """Two of the candidates could be one model under different names."""

    def signature(self, model: int) -> Signature | None: ...


def signature_of(space: ModelSpace, model: int) -> Signature | None:
    return space.signature(model) if isinstance(space, MayRepeat) else None


@runtime_checkable
class CheckedPriors(Protocol):
    """The user may set priors, which are checked against the data."""

    def conflicts(self, model: int | None, draws: Draws) -> list[Conflict]:
        """Return one model's conflicts; under None, those of a prior that all the models share."""


def conflicts_of(space: ModelSpace, model: int | None, draws: Draws) -> list[Conflict]:
    return space.conflicts(model, draws) if isinstance(space, CheckedPriors) else []


@runtime_checkable
class UserCode(Protocol):
    """The likelihood is a user's code, which an archive does not hold, so draws carry its outputs."""

    @property
    def has_code(self) -> bool: ...

    def wants_processes(self) -> bool:
        """Say whether the code holds Python's global lock for long enough to repay starting processes."""

    def within_calls(self, calls: int) -> ModelSpace:
        """Return the space for a run that may call its likelihoods only so often."""

    def check_size(self, draws: int) -> None:
        """Refuse a number of kept draws whose outputs would not fit."""

    def completed(self, model: int | None, draws: Draws) -> Draws:
        """Add to finished draws whatever scoring will need of the code."""

    def at(self, draws: Draws, data: Dataset) -> Draws:
        """Ready draws for use on these rows, or on blocks of them."""

    def with_code(self, candidates: Callable[[], Any], within: Mapping[int, Draws]) -> ModelSpace:
        """Return the space with the code of `candidates()`, once they are shown to be the fitted ones."""


@dataclass(frozen=True)
class _BuiltIn:
    """The code of a space that is the package's own: always at hand, so nothing need be stored."""

    space: ModelSpace
    has_code = True

    def wants_processes(self) -> bool:
        return False

    def within_calls(self, calls: int) -> ModelSpace:
        raise InputError("max_calls is for your own models, written as functions. Use max_sweeps.")

    def check_size(self, draws: int) -> None:
        pass

    def completed(self, model: int | None, draws: Draws) -> Draws:
        return draws

    def at(self, draws: Draws, data: Dataset) -> Draws:
        return draws

    def with_code(self, candidates: Callable[[], Any], within: Mapping[int, Draws]) -> ModelSpace:
        return self.space


def is_users(space: ModelSpace) -> bool:
    return isinstance(space, UserCode)


def code_of(space: ModelSpace) -> UserCode:
    return space if isinstance(space, UserCode) else _BuiltIn(space)
