"""The orthonormal columns on which correlated effects have their default prior.

Independent sds are not invariant to rotation, so the basis must not follow the order in which terms or
levels were written, as Gram and Schmidt's would.
"""

from collections.abc import Sequence

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import ModelError
from rjmcmc.formulas import GroupTerm
from rjmcmc.numerics.orthogonal import orthonormal

_ROUNDING = 1e-9


def prior_basis(terms: Sequence[GroupTerm], columns: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the (row, effect) basis, and the map from its effects to those of `columns`."""
    basis, mapping = orthonormal(columns)
    if basis.shape[1] < len(terms):
        raise ModelError(
            f"A term that varies by {terms[0].grouping} is constant, or made of the others. Leave it out."
        )
    has_constant = np.linalg.norm(basis.mean(axis=0)) > 1 - _ROUNDING
    constant = np.ones((len(columns), int(has_constant)))
    ranked = sorted(range(len(terms)), key=lambda j: (len(terms[j].variables), terms[j].degree))
    targets = np.empty(columns.shape)
    for place, j in enumerate(ranked):  # less its margins, so that no origin matters
        margins = [i for i in ranked[:place] if terms[i].variables <= terms[j].variables]
        targets[:, j] = orthonormal(np.hstack([constant, columns[:, [*margins, j]]]))[0][:, -1]

    # Only the cell means treat three or more levels alike.
    factors = [term.variables for term in terms if term.is_level]
    many = {variables for variables in factors if factors.count(variables) > 1}
    if len(many) == 1:
        levels = [j for j, term in enumerate(terms) if term.is_level and term.variables in many]
        targets[:, levels] = columns[:, levels]
        for j in (j for j, term in enumerate(terms) if not term.degree):
            targets[:, j] = 1 - columns[:, levels].sum(axis=1)

    # Löwdin's symmetric orthogonalisation: the nearest orthonormal columns to the targets.
    left, _, right = np.linalg.svd(basis.T @ (targets / np.linalg.norm(targets, axis=0)))
    return basis @ left @ right, mapping @ left @ right
