"""ArviZ's netCDF files, read as the HDF5 that they are."""

import math
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import InputError
from rjmcmc.storage.vetting import DAMAGE, Refused, Vetted, fault, held, opened

_POINTWISE, _OBSERVED = "log_likelihood", "observed_data"


def read(path: Path, variable: str | None) -> tuple[NDArray[Any], FloatArray | None]:
    """Return the (chain, draw, observation) log-likelihood, and the response if the file has it."""
    try:
        with opened(path) as file:
            return _read(Vetted(file, path, compressed=True), path, variable)
    except InputError:
        raise
    except Refused as reason:
        raise InputError(f"In {path}, {reason}. Save it again with ArviZ's to_netcdf.") from None
    except DAMAGE as error:
        raise InputError(f"{path} is {fault(error)}. Copy it again from its source.") from error


def _read(source: Vetted, path: Path, variable: str | None) -> tuple[NDArray[Any], FloatArray | None]:
    name = _chosen(_variables(source, _POINTWISE), variable, path)
    values, axes = _variable(source, _POINTWISE, name)
    if "chain" not in axes:
        values, axes = values[None], ["chain", *axes]
    others = [axis for axis in axes if axis not in ("chain", "draw")]
    if "draw" not in axes or not others:
        raise InputError(
            f"In {path}, {name!r} has the dimensions ({', '.join(axes)}). Save it with chain, draw and at "
            "least one for the observations."
        )
    values = values.transpose([axes.index(axis) for axis in ("chain", "draw", *others)])
    shape = values.shape[2:]
    return values.reshape(*values.shape[:2], math.prod(shape)), _observed(source, name, others, shape)


def _chosen(names: list[str], variable: str | None, path: Path) -> str:
    if not names:
        raise InputError(
            f"{path} has no log_likelihood group with a variable in it. Add one and save again: in PyMC, "
            "with pm.compute_log_likelihood."
        )
    if variable in names or (variable is None and len(names) == 1):
        return variable or names[0]
    problem = f"no log-likelihood {variable!r}, only" if variable else "several log-likelihoods:"
    shown = ", ".join(map(repr, names[:8])) + ", ..." * (len(names) > 8)
    raise InputError(f"{path} has {problem} {shown}. Choose one, as in {path}:{names[0]}")


def _observed(source: Vetted, name: str, axes: list[str], shape: tuple[int, ...]) -> FloatArray | None:
    """Return the response in the order of the log-likelihood, if the two can be paired."""
    names = _variables(source, _OBSERVED)
    if name not in names:
        if len(names) != 1 or len(_variables(source, _POINTWISE)) != 1:
            return None
        name = names[0]  # as in Stan, where log_lik goes with y
    if source.node(f"{_OBSERVED}/{name}").dtype.kind not in "iuf":
        return None
    values, own = _variable(source, _OBSERVED, name)
    if sorted(own) == sorted(axes):
        values = values.transpose([own.index(axis) for axis in axes])
    if values.shape != shape:
        return None
    for j, axis in enumerate(axes):  # either group may have been sorted without the other
        have, want = _labels(source, _OBSERVED, axis), _labels(source, _POINTWISE, axis)
        if len(have) == shape[j] and np.array_equal(np.sort(have), np.sort(want)):
            ranks = want.argsort(kind="stable").argsort()
            values = values.take(have.argsort(kind="stable")[ranks], axis=j)
    return values.astype(float).ravel()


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


def _labels(source: Vetted, group: str, axis: str) -> NDArray[Any]:
    """Return a dimension's coordinates if they are numbers, and otherwise none."""
    try:
        return source.array(f"{group}/{axis}")
    except Refused:
        return np.zeros(0)
