"""A model's named parameters, laid end to end in one vector, theta."""

import math
from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.errors import ModelError
from rjmcmc.models.blocks import Block, BlockLayout
from rjmcmc.models.priors import transforms
from rjmcmc.models.priors.distributions import MAX_PARAMETERS, Angle, Prior

_MOST_SHOWN = 12  # parameters in a message
_TYPICAL_Z = 0.3  # the amplitude of the first typical point; later ones reach further out


class Parameters(BlockLayout):
    """Where each parameter lies in theta, and the table of `elements` that compiled code reads.

    A parameter whose name is in `information` is partly centred (see `transforms.partial_centring_factor`).
    """

    def __init__(
        self, priors: Mapping[str, Prior], information: Mapping[str, FloatArray] | None = None
    ) -> None:
        for name, prior in priors.items():
            if not isinstance(prior, Prior) or not isinstance(name, str):
                raise ModelError(
                    f"The prior of {name!r} is {prior!r}. Use one from rjmcmc.priors, such as Normal(0, 1)."
                )
        count = sum(prior.size or 1 for prior in priors.values())
        if count > MAX_PARAMETERS:
            raise ModelError(f"A model has {count:,} parameters; the most is {MAX_PARAMETERS:,}.")
        super().__init__()
        self.priors = dict(priors)
        for name, prior in priors.items():
            labels = tuple(f"{name}[{j + 1}]" for j in range(prior.size)) if prior.size else (name,)
            self._append(Block(name, labels, self._next(len(labels)), prior.size))
        self.places = {name: block.place for name, block in self.blocks.items()}
        parts = [self._elements(name, (information or {}).get(name, 0.0)) for name in self._parents_first()]
        self.elements = np.concatenate([np.empty(0, transforms.ELEMENT), *parts])

    def join_as_student(self, places: IntArray, nu: float) -> None:
        """Replace some normal priors by one multivariate Student-t of the same centres and scales."""
        is_member = np.isin(self.elements["index"], places)
        run, size = self.elements[is_member], len(places)
        run["kind"], run["arguments"][:, 2], run["constant"] = transforms.MULTIVARIATE_STUDENT, nu, 0.0
        run["run"][-1] = size
        run["constant"][-1] = (
            math.lgamma((nu + size) / 2) - math.lgamma(nu / 2) - size / 2 * math.log(nu * math.pi)
        )
        self.elements = np.concatenate([self.elements[~is_member], run])

    @property
    def hierarchical(self) -> bool:
        return bool(np.any(self.elements["parents"] >= 0))

    def constrained(self, z: FloatArray) -> FloatArray:
        """Return theta for each row of z."""
        theta = np.zeros((len(z), self.count))
        transforms.constrain_each(self.elements, np.ascontiguousarray(z), theta)
        return theta

    def draw(self, rng: Generator, count: int) -> FloatArray:
        """Draw rows of z from the prior."""
        z = np.zeros((count, self.count))
        transforms.draw_prior_each(rng, self.elements, z)
        return z

    def typical(self, count: int) -> FloatArray:
        """Return rows of theta that spread out from the middle of the prior, with no two values tied."""
        turns = np.arange(1, count + 1)[:, None]
        return self.constrained(_TYPICAL_Z * np.sqrt(turns) * np.sin(turns * (1.0 + np.arange(self.count))))

    @property
    def labels(self) -> list[str]:
        return [label for block in self.blocks.values() for label in block.labels]

    def centre(self, theta: FloatArray) -> FloatArray:
        """Return the mean of rows of theta, in logs if it must be positive, and on the circle if an angle."""
        centre = theta.mean(axis=0)
        for name, place in self.places.items():
            prior = self.priors[name]
            if isinstance(prior, Angle):
                centre[place] = [prior.summarised(draws).mean() % prior.period for draws in theta[:, place].T]
            elif prior.positive:
                with np.errstate(divide="ignore"):
                    centre[place] = np.exp(np.log(theta[:, place]).mean(axis=0))
        return centre

    def labelled(
        self, variables: Mapping[str, FloatArray], with_effects: bool = True
    ) -> dict[str, FloatArray]:
        priors = {label: self.priors[name] for name, block in self.blocks.items() for label in block.labels}
        found = super().labelled(variables, with_effects)
        return {label: priors[label].summarised(draws) for label, draws in found.items()}

    def descriptions(self) -> list[str]:
        return [f"{name}{f'[1..{p.size}]' if p.size else ''} ~ {p}" for name, p in self.priors.items()]

    def no_start(self, name: str, z: FloatArray) -> ModelError:
        values = [
            f"{label}={x:.4g}" for label, x in zip(self.labels, self.constrained(z[None])[0], strict=True)
        ]
        return ModelError(
            f"The log-likelihood of {name!r} is NaN or -inf at every start that was tried, such as "
            f"{', '.join(values[:_MOST_SHOWN]) or 'with no parameters'}. Look for a log or root of a "
            "negative number, a scale that is not positive, a matrix that raises LinAlgError, or priors that "
            "exclude all values that could give the data."
        )

    def _parents_first(self) -> list[str]:
        parents = {
            name: [a for a in prior.arguments if isinstance(a, str)] for name, prior in self.priors.items()
        }
        for name, prior in self.priors.items():
            for argument, parent in prior.given.items():
                if isinstance(parent, str):
                    self._check_parent(name, argument, parent)
        try:
            return list(TopologicalSorter(parents).static_order())
        except CycleError as error:
            raise ModelError(f"These priors depend on each other in a circle: {error.args[1]}.") from None

    def _check_parent(self, name: str, argument: str, parent: str) -> None:
        prior, about = self.priors[name], f"The {argument} in the prior of {name!r} is {parent!r}"
        if parent not in self.priors:
            raise ModelError(f"{about}, which is no parameter. They are {', '.join(self.priors)}.")
        source = self.priors[parent]
        if source.size not in (None, prior.size):
            raise ModelError(f"{about}, which has {source.size} elements. Give both the same size.")
        low = source.given.get("low", -1) if source.kind == transforms.UNIFORM else -1
        positive = source.positive or source.kind in (transforms.BETA, transforms.DIRICHLET)
        if argument in prior.must_be_positive and not (positive or isinstance(low, str) or np.min(low) >= 0):
            raise ModelError(f"{about}, which can be negative. Give it a prior such as HalfNormal(1).")

    def _elements(self, name: str, information: FloatArray | float) -> np.ndarray:
        prior, place = self.priors[name], self.places[name]
        elements = np.zeros(place.stop - place.start, transforms.ELEMENT)
        elements["index"], elements["kind"] = np.arange(place.start, place.stop), prior.kind
        elements["parents"], elements["information"] = -1, information
        for j, argument in enumerate(prior.arguments):
            if isinstance(argument, str):
                elements["parents"][:, j] = np.arange(self.count)[self.places[argument]]
            elements["arguments"][:, j] = np.nan if isinstance(argument, str) else argument
        elements["limits"] = prior.limits
        elements["constant"] = [transforms.log_constant(each, *each["arguments"]) for each in elements]
        if prior.kind == transforms.DIRICHLET:
            elements["run"][-1] = len(elements)
        return elements
