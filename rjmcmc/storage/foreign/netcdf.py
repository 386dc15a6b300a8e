"""ArviZ's netCDF files, read as the HDF5 that they are."""

import math
from itertools import product
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.errors import InputError
from rjmcmc.storage.foreign.draws import ForeignDraws
from rjmcmc.storage.safe_hdf5 import DAMAGE, Refused, Vetted, fault, held, opened

_POINTWISE, _OBSERVED, _POSTERIOR = "log_likelihood", "observed_data", "posterior"
_STATISTICS = "sample_stats"  # where early versions of ArviZ kept the log-likelihood
_MOST_SHOWN = 8  # variables in a message


def has_pointwise_group(path: Path) -> bool:
    try:
        with opened(path) as file:
            return held(file, _POINTWISE) or held(file, _STATISTICS)
    except DAMAGE:
        return False


def read(path: Path, variable: str | None) -> ForeignDraws:
    try:
        with opened(path) as file:
            return _read(Vetted(file, path, compressed=True), path, variable)
    except InputError:
        raise
    except Refused as reason:
        raise InputError(f"In {path}, {reason}. Save it again with ArviZ's to_netcdf.") from None
    except DAMAGE as error:
        raise InputError(f"{path} is {fault(error)}. Copy it again from its source.") from error


def _read(source: Vetted, path: Path, variable: str | None) -> ForeignDraws:
    group, names = _POINTWISE, _variables(source, _POINTWISE)
    if not names and _POINTWISE in _variables(source, _STATISTICS):
        group, names = _STATISTICS, [_POINTWISE]
    name = _chosen(names, variable, path)
    values, axes = _with_chains(*_variable(source, group, name))
    others = [axis for axis in axes if axis not in ("chain", "draw")]
    if "draw" not in axes or not others:
        raise InputError(
            f"In {path}, {name!r} has the dimensions ({', '.join(axes)}). Save it with chain, draw and at "
            "least one for the observations."
        )
    values = _draws_first(values, axes)
    shape = values.shape[2:]
    labels = {axis: _labels(source, group, axis, size) for axis, size in zip(others, shape, strict=True)}
    observed, order = _observed(source, name, labels, shape, is_lone=len(names) == 1)
    return ForeignDraws(
        path.stem,
        values.reshape(*values.shape[:2], math.prod(shape)),
        observed,
        files=(path,),
        parameters=_parameters(source),
        labels=list(product(*(each.tolist() for each in labels.values()))) or None,
        response_order=order,
    )


def _with_chains(values: NDArray[Any], axes: list[str]) -> tuple[NDArray[Any], list[str]]:
    return (values, axes) if "chain" in axes else (values[None], ["chain", *axes])


def _draws_first(values: NDArray[Any], axes: list[str]) -> NDArray[Any]:
    return np.moveaxis(values, [axes.index("chain"), axes.index("draw")], [0, 1])


def _parameters(source: Vetted) -> dict[str, NDArray[Any]]:
    found = {}
    for name in _variables(source, _POSTERIOR):
        is_drawn = "draw" in _axes(source, _POSTERIOR, name).values()
        if is_drawn and source.node(f"{_POSTERIOR}/{name}").dtype.kind in "iuf":
            values = _draws_first(*_with_chains(*_variable(source, _POSTERIOR, name)))
            if values.size:
                found[name] = values
    return found


def _chosen(names: list[str], variable: str | None, path: Path) -> str:
    if not names:
        raise InputError(
            f"{path} has no log_likelihood group with a variable in it. Add one and save again: in PyMC, "
            "with pm.compute_log_likelihood."
        )
    if variable in names or (variable is None and len(names) == 1):
        return variable or names[0]
    problem = f"no log-likelihood {variable!r}, only" if variable else "several log-likelihoods:"
    shown = ", ".join(map(repr, names[:_MOST_SHOWN])) + (", ..." if len(names) > _MOST_SHOWN else "")
    raise InputError(f"{path} has {problem} {shown}. Choose one, as in {path}:{names[0]}")


def _observed(
    source: Vetted, name: str, labels: dict[str, NDArray[Any]], shape: tuple[int, ...], is_lone: bool
) -> tuple[FloatArray | None, IntArray | None]:
    """Return the response in the order of the log-likelihood, if the two can be paired.

    If it was stored in another order, also return the indices that put the observations in that one.
    """
    names, axes = _variables(source, _OBSERVED), list(labels)
    if name not in names:
        if len(names) != 1 or not is_lone:
            return None, None
        name = names[0]  # as in Stan, where log_lik goes with y
    if source.node(f"{_OBSERVED}/{name}").dtype.kind not in "iuf":
        return None, None
    values, own = _variable(source, _OBSERVED, name)
    if sorted(own) == sorted(axes):
        values = values.transpose([own.index(axis) for axis in axes])
    if values.shape != shape:
        return None, None
    places = np.arange(values.size).reshape(shape)
    for j, (axis, want) in enumerate(labels.items()):  # either group may have been sorted without the other
        have = _labels(source, _OBSERVED, axis, shape[j])
        if len(have) and sorted(have.tolist()) == sorted(want.tolist()):
            ranks = want.argsort(kind="stable").argsort()
            places = places.take(have.argsort(kind="stable")[ranks], axis=j)
    order = places.ravel()
    is_moved = np.any(order != np.arange(len(order)))
    return values.astype(float).ravel()[order], order.argsort() if is_moved else None


def _variables(source: Vetted, group: str) -> list[str]:
    """Return the names in a group, without its dimensions and other coordinates."""
    if source.file.get(group, getlink=True) is None:
        return []
    nodes = {name: source.node(f"{group}/{name}") for name in source.node(group)}
    names = [name for name, node in nodes.items() if isinstance(node, h5py.Dataset) and not node.is_scale]
    if group == _POINTWISE:  # labels of the observations do not run over the draws
        return [name for name in names if "draw" in _axes(source, group, name).values()] or names
    return names


def _variable(source: Vetted, group: str, name: str) -> tuple[NDArray[Any], list[str]]:
    path = f"{group}/{name}"
    values, attributes = np.asarray(source.array(path)), source.node(path).attrs
    if "scale_factor" in attributes or "add_offset" in attributes:
        raise Refused(f"{path} is packed with a scale or an offset")
    if "_FillValue" in attributes and not np.isnan(fill := attributes["_FillValue"]).all():
        values = np.where(values == fill, np.nan, values)
    axes = _axes(source, group, name)
    return values, [axes.get(j, f"axis {j}") for j in range(values.ndim)]


def _axes(source: Vetted, group: str, name: str) -> dict[int, str]:
    """Ask each dimension whom it serves. `.dims` reads unchecked lists, and can hang on a damaged file."""
    node, axes = source.node(f"{group}/{name}"), {}
    for parent in (source.file, source.node(group)):  # a group may inherit dimensions
        for axis in (axis for axis in parent if held(parent, axis)):
            for reference, position in parent[axis].attrs.get("REFERENCE_LIST", ()):
                if source.file[reference] == node:
                    axes[int(position)] = axis
    return axes


def _labels(source: Vetted, group: str, axis: str, size: int) -> NDArray[Any]:
    """Return a dimension's coordinates, whether numbers or text; none if it has none."""
    path = f"{group}/{axis}"
    try:
        node = source.node(path)
        labels = source.text(path) if h5py.check_string_dtype(node.dtype) else source.array(path)
    except Refused:
        return np.zeros(0)
    return labels if labels.shape == (size,) else np.zeros(0)
